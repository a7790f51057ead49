"""Sorting a provider's errors by what should be done about them."""

import json
import math
import os
import re
import time
from collections.abc import Container, Iterable, Mapping
from enum import Enum, auto
from urllib.parse import parse_qsl, urlsplit


class FaultKind(Enum):
    TRANSIENT = auto()
    TIMEOUT = auto()
    UNREACHABLE = auto()
    RATE_LIMIT = auto()
    """Or an overload: waiting will help."""
    TOO_LONG = auto()
    REJECTED = auto()
    """This request was refused; another form of it, or another row, may be accepted."""
    TRUNCATED = auto()
    REASONING_ONLY = auto()
    """The reply has reasoning and no content."""
    UNREADABLE = auto()
    FINAL = auto()
    """This row has failed, and asking again would not help."""
    FATAL = auto()
    """No row can do better, so the run stops."""


_ANY, _SERVER = range(1000), range(500, 600)
# The first line that fits decides. An empty pattern fits every message.
_MEANINGS: tuple[tuple[Container[int], str, FaultKind], ...] = (
    # These quote what the model wrote, which could fit any later line.
    ((400,), r"max completion tokens reached|higher max_tokens", FaultKind.TRUNCATED),
    ((400,), r"json_validate_failed|tool_use_failed|output_parse_failed", FaultKind.TRANSIENT),
    ((400,), r"max_\w*tokens\W* (must be greater than|is too (small|low))", FaultKind.TRUNCATED),
    ((403,), r"moderation|flagged|content[_ ](policy|filter)|logprobs", FaultKind.REJECTED),
    ((404,), r"no endpoints found that (?!support image)", FaultKind.REJECTED),
    ((*range(300, 400), 401, 402, 403, 404, 405, 407), "", FaultKind.FATAL),
    (_ANY, r"insufficient[_ ](quota|credit|balance|funds)|balance is too low", FaultKind.FATAL),
    (_ANY, r"billing_hard_limit|reached your specified .{0,20}usage limit", FaultKind.FATAL),
    ((429,), r"quotaId\W+\w*PerDay|models-per-day", FaultKind.FATAL),
    (_ANY, r"too many (tokens|requests) per day", FaultKind.FATAL),
    ((400,), r"model identifier is invalid|on-demand throughput isn", FaultKind.FATAL),
    ((400,), r"location is not supported|not available in your country", FaultKind.FATAL),
    (_ANY, r"api[_ ]key (is )?(not valid|invalid|expired)|invalid[_ ]api[_ ]key", FaultKind.FATAL),
    (_ANY, r"image input is not supported|does not support (image|vision)", FaultKind.FATAL),
    (_ANY, r"not a multimodal model|image_url is only supported", FaultKind.FATAL),
    (_ANY, r"request too large", FaultKind.TOO_LONG),
    ((429, 498, 503, 529), "", FaultKind.RATE_LIMIT),
    (_SERVER, r"overloaded|loading model", FaultKind.RATE_LIMIT),
    ((413,), "", FaultKind.TOO_LONG),
    (
        _ANY,
        r"context[_ ]?(length|window|size|limit)|(prompt|input) is too long",
        FaultKind.TOO_LONG,
    ),
    (_ANY, r"too many (input )?tokens|exceeds the maximum number of tokens", FaultKind.TOO_LONG),
    (_SERVER, r"not supported|unsupported|does not support|requires --jinja", FaultKind.REJECTED),
    (_SERVER, r"(parse|compile) (the )?grammar|schema conversion failed", FaultKind.REJECTED),
    ((408, 409, 424, 425, *_SERVER), "", FaultKind.TRANSIENT),
    (_ANY, "", FaultKind.REJECTED),
)
_ERROR_FIELDS = ("code", "type", "param", "status", "details", "metadata", "failed_generation")
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
SECRET_WORD = r"(?:authorization|cookie|password|secret|token|api.?key|[-_]key|\bkey)"
SECRET_NAME = re.compile(rf".*{SECRET_WORD}", re.I)
"""The name of a header, a parameter or a field that holds a secret."""


class Fault(Exception):
    """One request that brought no usable reply."""

    def __init__(
        self,
        kind: FaultKind,
        message: str,
        status: int | None = None,
        retry_after: float | None = None,
        reply: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status
        self.retry_after = retry_after
        self.reply = reply
        """The text that came, if it was cut off or could not be read."""

    @classmethod
    def from_response(cls, status: int, body: str, headers: Mapping[str, str]) -> "Fault":
        """The message is whole, so that a key in it can be found before it is cut."""
        detail = _detail(body)
        kind = next(
            kind
            for statuses, pattern, kind in _MEANINGS
            if status in statuses and re.search(pattern, detail, re.I)
        )
        return cls(kind, f"HTTP {status}: {detail}", status, _retry_after(headers, detail))


def _detail(body: str) -> str:
    """An error's message and codes, or the whole body if it has no shape that is known."""
    try:
        parsed = json.loads(body)
        error = (parsed[0] if isinstance(parsed, list) else parsed)["error"]
        if isinstance(error, str):
            return error
        codes = [str(error[name]) for name in _ERROR_FIELDS if error.get(name)]
        return f"{error['message']} ({', '.join(codes)})" if codes else str(error["message"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return body


def _retry_after(headers: Mapping[str, str], detail: str) -> float | None:
    if (milliseconds := _seconds(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    in_body = _RETRY_DELAY.search(detail)
    return _seconds(in_body[1] if in_body else headers.get("retry-after"))


def _seconds(value: str | None) -> float | None:
    if value is None:
        return None
    try:
        seconds = float(value)
    except ValueError:
        from email.utils import parsedate_to_datetime

        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None


def known_secrets(*keys: str | None) -> list[str]:
    """The keys in use and in the environment, since a provider may echo one in a message."""
    # Placeholders such as "none", and settings such as SORT_KEY, also stand in ordinary text.
    found = [
        value.strip()
        for name, value in os.environ.items()
        if name.endswith("API_KEY") or (_SECRET_VARIABLE.search(name) and len(value) >= 20)
    ]
    return [key for key in (*keys, *found) if key and len(key) >= (16 if key.isalpha() else 6)]


def secrets_sent(url: str, header_values: Iterable[str]) -> list[str]:
    """What may be secret in a request's URL and headers."""
    secrets = [value for name, value in parse_qsl(urlsplit(url).query) if "version" not in name]
    for value in header_values:
        secrets += [value, *value.split()[1:]]  # A server may quote a token without "Bearer".
    return secrets


def redact(text: str, secrets: list[str]) -> str:
    # The longest goes first, in case one holds another.
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[key]")
    return text

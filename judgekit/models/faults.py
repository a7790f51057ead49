"""Sorting a provider's errors by what should be done about them."""

import math
import os
import re
import time
from collections.abc import Mapping
from enum import Enum, auto


class FaultKind(Enum):
    TRANSIENT = auto()
    TIMEOUT = auto()
    UNREACHABLE = auto()
    RATE_LIMIT = auto()
    TOO_LONG = auto()
    REJECTED = auto()
    """This request was refused; another form of it, or another row, may be accepted."""
    TRUNCATED = auto()
    UNREADABLE = auto()
    FINAL = auto()
    """This row has failed, and asking again would not help."""
    FATAL = auto()
    """No row can do better, so the run stops."""


_QUOTA = re.compile(
    r"insufficient[_ ](quota|credit|balance|funds)|credit balance is too low|billing_hard_limit",
    re.I,
)
_BAD_KEY = re.compile(r"api[_ ]key (is )?(not valid|invalid|expired)|invalid[_ ]api[_ ]key", re.I)
_TOO_LONG = re.compile(
    r"context[_ ]?(length|window|size|limit)|prompt is too long|too many (input )?tokens"
    r"|exceeds the maximum number of tokens|request too large",
    re.I,
)
_BLIND = re.compile(
    r"image input is not supported|does not support (image|vision)|not a multimodal model"
    r"|image_url is only supported",
    re.I,
)
_MODERATED = re.compile(r"moderation|flagged|content[_ ](policy|filter)", re.I)
_UNSUPPORTED = re.compile(r"not supported|unsupported|does not support|requires --jinja", re.I)
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")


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
        self.kind, self.status, self.retry_after = kind, status, retry_after
        self.reply = reply
        """The text that came, if it was cut off or could not be read."""

    @classmethod
    def from_status(cls, status: int, detail: str, headers: Mapping[str, str]) -> "Fault":
        return cls(_kind(status, detail), f"HTTP {status}: {detail}", status, _retry_after(headers))


def _kind(status: int, detail: str) -> FaultKind:
    if status == 403 and _MODERATED.search(detail):
        return FaultKind.REJECTED
    if status in (401, 402, 403, 404, 405) or 300 <= status < 400:
        return FaultKind.FATAL
    if _QUOTA.search(detail) or _BAD_KEY.search(detail) or _BLIND.search(detail):
        return FaultKind.FATAL
    if status == 429 and "request too large" not in detail.lower():
        return FaultKind.RATE_LIMIT
    if status == 413 or _TOO_LONG.search(detail):
        return FaultKind.TOO_LONG
    if status in (408, 409, 425) or (status >= 500 and not _UNSUPPORTED.search(detail)):
        return FaultKind.TRANSIENT
    return FaultKind.REJECTED


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after")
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
        if name.endswith("API_KEY") or (_SECRET_NAME.search(name) and len(value) >= 20)
    ]
    return [key for key in (*keys, *found) if key and len(key) >= (16 if key.isalpha() else 6)]


def redact(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]")
    return text

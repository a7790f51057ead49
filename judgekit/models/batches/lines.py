"""The lines of a batch: their ids, OpenAI's format for them, and why they failed."""

import re
from collections import Counter
from collections.abc import Iterable

from judgekit.core.types import Json, to_json
from judgekit.models.faults import Fault, FaultKind

ROUTE = "/v1/chat/completions"
_ALWAYS_FEW = 3

LineResult = Json | Fault
"""A line's response in OpenAI's format, or the reason why it has none."""


def line_id(key: str, number: int) -> str:
    """The id of a call's line, from its cache key. A call that is asked again has several.

    >>> line_id("5f1c", 1), line_id("5f1c", 2)
    ('5f1c', '5f1c-2')
    """
    return key if number == 1 else f"{key}-{number}"


def cache_key(id_: str) -> str:
    return id_.partition("-")[0]


def request_line(id_: str, body: Json) -> bytes:
    return to_json({"custom_id": id_, "method": "POST", "url": ROUTE, "body": body}).encode()


def read_result(line: Json) -> LineResult:
    """What a line of OpenAI's results holds. vLLM gives a status, and the error beside it."""
    response = line.get("response")
    if not isinstance(response, dict):
        response = {}
    status, body, error = response.get("status_code"), response.get("body"), line.get("error")
    if isinstance(body, dict) and not error:
        error = body.get("error")
        if body and not error and status in (200, None):
            return body
    if isinstance(error, dict) and "error" in error:
        error = error["error"]
    if isinstance(status, int) and status >= 400:
        return Fault.from_response(status, to_json({"error": error or body}), {})
    return failure(error)


def failure(error: object) -> Fault:
    """A line that failed with no HTTP status, from the error that it gives."""
    if not isinstance(error, dict):
        return Fault(FaultKind.TRANSIENT, str(error or "the line has no reply"))
    words = [str(error[name]) for name in ("code", "type", "message") if error.get(name)]
    return Fault(FaultKind.TRANSIENT, ": ".join(words) or to_json(error))


def commonest_reason(faults: Iterable[Fault]) -> Fault:
    """Reasons that differ only in their numbers, such as a prompt's length, count as one."""
    counts: Counter[str] = Counter()
    examples: dict[str, Fault] = {}
    for fault in faults:
        wording = re.sub(r"\w*\d\w*", "", str(fault))
        counts[wording] += 1
        examples.setdefault(wording, fault)
    return examples[counts.most_common(1)[0][0]]


def are_few(count: int, size: int) -> bool:
    """Whether so few of a batch's lines may be asked directly, at the full price.

    >>> are_few(100, 1000), are_few(101, 1000), are_few(3, 10), are_few(2, 2)
    (True, False, True, False)
    """
    return count <= size / 2 and count <= max(size / 10, _ALWAYS_FEW)

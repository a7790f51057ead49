"""JSON as judgekit writes it: real letters, and `null` in place of NaN."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]

_CODE_MARK = "/code:"
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_compact = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def digest(*parts: object) -> str:
    """A hash of JSON values that is the same on every machine and in every release."""
    return hashlib.sha256(_canonical(parts).encode()).hexdigest()[:32]


def revised(identity: str, revision: int) -> str:
    """The fingerprint of one revision of a rubric or a judge. The first keeps the plain one."""
    return identity if revision == 1 else f"{identity}.{revision}"


def with_code(fingerprint: str, code: str) -> str:
    """A judge's fingerprint with that of the user's functions in it, if there are any."""
    return f"{fingerprint}{_CODE_MARK}{code}" if code else fingerprint


def same_fingerprint(one: str | None, other: str | None) -> bool:
    """The code counts only if both say what it was. Results up to 4ab48ce do not."""
    if one is None or other is None:
        return False
    if _CODE_MARK in one and _CODE_MARK in other:
        return one == other
    return one.partition(_CODE_MARK)[0] == other.partition(_CODE_MARK)[0]


def to_json(value: object, *, indent: int | None = None) -> str:
    """Strict JSON that can always be saved as UTF-8.

    >>> to_json({"city": "Київ", "mean": float("nan")})
    '{"city": "Київ", "mean": null}'
    """
    try:
        text = _compact(value) if indent is None else None
    except (TypeError, ValueError):
        text = None
    if text is None:
        text = json.dumps(_as_json_value(value), ensure_ascii=False, indent=indent)
    # Half of a surrogate pair has no UTF-8 form, but JSON can carry it as an escape.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _as_json_value(value: Any) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): _as_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json_value(item) for item in value]
    return _as_json_value(value.tolist()) if hasattr(value, "tolist") else str(value)

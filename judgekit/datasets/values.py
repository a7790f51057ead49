"""Values from files, lists, arrays and data frames, made plain."""

import datetime
from collections.abc import Iterable, Mapping, Set
from numbers import Number
from typing import TYPE_CHECKING, Any

from judgekit.errors import DataError, UsageError, excerpt
from judgekit.types import Json, to_json

if TYPE_CHECKING:
    import pandas


def is_missing(value: object) -> bool:
    """None, or one of the ways in which numpy and pandas say the same. Text is never missing."""
    if isinstance(value, str):
        return False
    if isinstance(value, Number):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_text(value: Any) -> str | None:
    """A value as a judge should read it; None if it is missing.

    >>> as_text(7.0), as_text({"city": "Київ"}), as_text(float("nan"))
    ('7', '{"city": "Київ"}', None)
    """
    if type(value) is str:
        return value
    if is_missing(value):
        return None
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, str | Number | datetime.date) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, bool | Mapping | list | tuple):
        return to_json(value)
    return str(value)


def as_list(values: Any, name: str) -> list[Any]:
    """One value for each row, from a list, an array, or a pandas or polars column."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        advice = "Put it in a list." if isinstance(values, str) else "Give a list or a column."
        raise DataError(f"{name} needs one value for each row, not {excerpt(values)}. {advice}")
    if hasattr(values, "columns"):
        raise DataError(f"{name} is a whole table. Give one of its columns.")
    for method in ("to_list", "tolist", "to_pylist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def data_frame(records: Iterable[Json]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise UsageError("to_pandas() needs pandas: pip install pandas") from error
    return pandas.DataFrame(records)

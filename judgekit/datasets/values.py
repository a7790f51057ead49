"""Values from files, lists, arrays and data frames, made plain."""

import ast
import datetime
import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from numbers import Number
from typing import TYPE_CHECKING, Any

from judgekit.core.errors import DataError, UsageError, excerpt
from judgekit.core.types import Json, to_json

if TYPE_CHECKING:
    import pandas

# A quoted text or the end of an object, and the bare space that numpy leaves before the next item.
_ITEM_END = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(\s+(?=['"{]))?""")


def is_missing(value: object) -> bool:
    """None, or one of the ways in which numpy and pandas say the same. Text is never missing."""
    if isinstance(value, str):
        return False
    if isinstance(value, Number):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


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


def plain(value: Any) -> Any:
    """A value as JSON would give it, without numpy's types or NaN. Pictures stay as they are.

    >>> import numpy as np
    >>> plain({"a": np.array(["x"]), "b": (np.int64(1), np.nan)})
    {'a': ['x'], 'b': [1, None]}
    """
    if type(value) in (str, int, bool):
        return value
    if is_missing(value):
        return None
    if hasattr(value, "model_dump"):  # A reply or a message from an SDK.
        value = value.model_dump()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def as_list(values: Any, name: str) -> list[Any]:
    """One value for each row, from a list, an array, or a pandas or polars column."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        advice = "Put it in a list." if isinstance(values, str) else "Give a list or a column."
        raise DataError(f"{name} needs one value for each row, not {excerpt(values)}. {advice}")
    if hasattr(values, "columns"):
        raise DataError(f"{name} is a whole table. Give one of its columns, or use evaluate.")
    for method in ("to_list", "tolist", "to_pylist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def refuse_other_orders(columns: Mapping[str, Any]) -> None:
    """pandas pairs rows by index and judgekit by position, so the two must not disagree."""
    series = {name: column for name, column in columns.items() if _is_series(column)}
    if not series:
        return
    first, *others = series
    order = list(series[first].index)
    for name in others:
        column = series[name]
        index = list(column.index)
        if index != order and set(index) == set(order):
            raise DataError(
                f"{name} has the index of {first} in another order, and rows are paired by "
                "position. If the index is what pairs them, call sort_index() on both. If it is "
                "not, give lists."
            )
        if _is_indexed_by_id(series[first]):
            refuse_other_ids(name, column, first, order)


def refuse_other_ids(name: str, column: Any, owner: str, ids: Sequence[object]) -> None:
    """Refuses a series whose index has some of `owner`'s ids, but not in their places."""
    if not (_is_series(column) and _is_indexed_by_id(column)):
        return
    own, known = list(map(str, column.index)), list(map(str, ids))
    # Two ways to number rows, as from 0 and from 1, overlap by chance.
    are_numbers = column.index.dtype.kind in "iu"
    if set(own).isdisjoint(known) or (are_numbers and set(own) != set(known)):
        return
    for found, wanted in zip(own, known, strict=False):
        if found != wanted:
            raise DataError(
                f"{name} has the id {excerpt(found)} where {owner} has {excerpt(wanted)}, and rows "
                "are paired by position. Put them in one order with reindex(), or give lists if "
                "the index does not pair them."
            )


def _is_series(column: object) -> bool:
    return hasattr(column, "iloc") and not hasattr(column, "columns")


def _is_indexed_by_id(series: Any) -> bool:
    """Numbers with no name are only the places that its rows once had."""
    return series.index.name is not None or series.index.dtype.kind not in "iu"


def list_in_cell(text: str) -> list[Any] | None:
    """The texts or objects in a cell that holds a list, as JSON, Python or numpy writes one.

    `[1, 2, 3]` gives None, since it is more likely one answer than three.

    >>> list_in_cell("['Oslo' 'Christiania']"), list_in_cell("[1, 2, 3]")
    (['Oslo', 'Christiania'], None)
    """
    items = nested_in_cell(text) if text.lstrip().startswith("[") else None
    if not isinstance(items, list):
        return None
    are_texts = all(isinstance(item, str) for item in items)
    return items if are_texts or any(isinstance(item, dict) for item in items) else None


def nested_in_cell(text: str) -> list[Any] | Json | None:
    """The list or the object that a cell holds as text; None if it holds neither."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    for parse in (json.loads, _python_value):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = parse(text)
            return value if isinstance(value, list | dict) else None
    return None


def unpacked(cell: Any) -> Any:
    """The list or the object that a cell holds as text, as a sheet must, or else the cell."""
    nested = nested_in_cell(cell) if isinstance(cell, str) else None
    return cell if nested is None else nested


def _python_value(text: str) -> object:
    # Python would join neighbouring texts into one, so they get the commas that numpy leaves out.
    text = _ITEM_END.sub(lambda match: f"{match[1]}," if match[2] else match[0], text)
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text, mode="eval")
    return ast.literal_eval(_WithoutNumpy().visit(tree))


class _WithoutNumpy(ast.NodeTransformer):
    """Turns `array([1], dtype=object)` and `np.str_('a')` into the values that they wrap."""

    def visit_Call(self, node: ast.Call) -> Any:
        wraps = re.fullmatch(r"array|np\.(str_|(int|float)\d+)", ast.unparse(node.func))
        return self.visit(node.args[0]) if wraps and node.args else node


def data_frame(records: Iterable[Json]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise UsageError("to_pandas() needs pandas: pip install pandas") from error
    return pandas.DataFrame(records)

"""The one reading of a table's own column of errors."""

import re
from collections.abc import Iterable

from judgekit.results.labels.layouts import column_named
from judgekit.results.rows import name_in

_COLUMNS = ("error", "errormessage", "errormsg", "exception", "err")
_JUDGE_COLUMNS = ("judgeerror", "gradererror", "gradingerror", "evalerror", "scorererror")
_NO_ERROR = (
    *("0", "false", "no", "none", "null", "nan", "n/a", "na", "<na>", "-", "{}", "[]"),
    *("ok", "okay", "success", "no error", "200"),
)
_FRACTION = re.compile(r"-?\d*\.\d+(e-\d+)?")
_CRASH = re.compile(
    r"(?i:traceback|exception|time ?out|timed out|rate.?limit|internal server|^true$)"
    r"|(?i:connection (?:reset|refused|error)|service unavailable|overloaded)"
    r"|[A-Za-z]Error\b|^(?i:http |status )?[45]\d\d\b"
)


def error_column(columns: Iterable[str]) -> str | None:
    return column_named(columns, _COLUMNS)


def judge_error_column(columns: Iterable[str], grades: str) -> str | None:
    """The column that says where the judge of a column of recorded grades failed."""
    return column_named(columns, (f"{grades}_error", *_JUDGE_COLUMNS))


def error_in(cell: object) -> str | None:
    """What a cell of that column says went wrong; None if it says that nothing did.

    >>> [error_in(cell) for cell in ("timeout", 500, False, "None", "", 0.25)]
    ['timeout', '500', None, None, None, None]
    """
    text = name_in(cell)
    if text is None or text.casefold() in _NO_ERROR:
        return None
    return None if _FRACTION.fullmatch(text) else text  # A fraction is the size of an error.


def reports_a_crash(error: str) -> bool:
    """Whether it is a program's error, as against someone's note of a mistake in the answer.

    >>> [reports_a_crash(text) for text in ("KeyError: 'x'", "HTTP 500", "Factual error")]
    [True, True, False]
    """
    return bool(_CRASH.search(error))

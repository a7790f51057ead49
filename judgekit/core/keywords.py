"""Messages for Python's users. Each is written once, with flags, and reworded here."""

import logging
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from judgekit.core.declaring import Options, declared
from judgekit.core.errors import JudgekitError

_ARGUMENTS = (
    *("rubric", "criteria", "out", "report", "probe"),
    *("model", "model-key-env", "run", "recipe", "data", "predictions"),
)
"""The flags that are a function's own arguments, and no field of a record."""
_PROSE = re.compile(
    "a|and|are|as|begins|by|compare|does|for|has|if|in|is|leaves|lets|may|means|names|needs|once"
    "|or|out|shows|so|takes|that|the|to|with|writes|allows|cannot|again|too|cut|shape"
    "|makes|calls|gives|would"
)
"""Words that may follow a flag in a sentence, and are not its value."""
_PIECE = re.compile(
    r"""(?<![\w-])(?P<flag>--[a-z][a-z-]*[a-z])(?: (?P<value>'[^']*'|[^\s;()-][^\s;()]*))?"""
    # What the user wrote, and whole command lines, stay as they are.
    r"""|(?<!\w)'[^'\n]*'(?!\w)|judgekit [a-z]+(?: (?:--\S+ )?[^\s.,;]*[A-Z./=][^\s,;]*)+"""
)


def with_keywords_for_flags(message: str) -> str:
    """
    >>> print(with_keywords_for_flags("Give --lower refusal or --column id=NAME, with --no-cache."))
    Give lower="refusal" or columns={"id": NAME}, with cache=False.
    >>> print(with_keywords_for_flags("--max-cost is over 3: '--limit'. Raise --max-cost."))
    max_cost= is over 3: '--limit'. Raise max_cost=.
    """
    return _PIECE.sub(_reworded, message) if "--" in message else message


def _reworded(match: re.Match[str]) -> str:
    flag, following = match["flag"], match["value"] or ""
    if flag is None or (found := _keyword_of(flag)) is None:
        return match[0]
    keyword, switched_to = found
    value = following.rstrip(".,:")
    if switched_to is not None or not value or _PROSE.fullmatch(value):
        setting = "" if switched_to is None else switched_to
        return f"{keyword}={setting} {following}".rstrip()
    rest = following[len(value) :]
    if value.startswith("'"):
        value = shlex.split(value)[0]
    if value == "probability=NAME":  # Lists have a keyword of their own for it.
        return f'probabilities=, or columns={{"probability": NAME}} for a file{rest}'
    if keyword in ("columns", "mapping", "params", "costs") and "=" in value:
        name, _, value = value.rpartition("=")
        return f'{keyword}={{"{name}": {_as_python(value)}}}{rest}'
    if keyword == "prices":
        return f'prices={{"*": ({value.replace(",", ", ")})}}{rest}'
    return f"{keyword}={_as_python(value)}{rest}"


def _as_python(value: str) -> str:
    is_bare = re.fullmatch(r"[A-Z]+|-?[\d.]+|…", value)
    return value if is_bare else f'"{value}"'


def _keyword_of(flag: str) -> tuple[str, bool | None] | None:
    """A flag's keyword, and what it sets that to if it is a switch. None for another tool's."""
    if flag[2:] in _ARGUMENTS:
        return flag[2:].replace("-", "_"), None
    records = Options.__subclasses__()
    for record in records:
        records += record.__subclasses__()
        for each in declared(record):
            if each.flag == flag:
                is_switch = isinstance(each.default, bool)
                return each.name, not each.default if is_switch else None
    return None


@contextmanager
def in_python_terms() -> Iterator[None]:
    """Rewords the errors that are raised inside it."""
    try:
        yield
    except JudgekitError as error:
        error.args = tuple(
            with_keywords_for_flags(each) if isinstance(each, str) else each for each in error.args
        )
        raise


def _reword_notice(record: logging.LogRecord) -> bool:
    record.with_flags = record.getMessage()  # For the command line's own handler.
    record.msg, record.args = with_keywords_for_flags(record.getMessage()), ()
    return True


logging.getLogger("judgekit").addFilter(_reword_notice)

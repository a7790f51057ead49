"""How an option is declared, and its value checked.

An option's annotation holds its type, its limits and its help. `--help` imports this module, so
pydantic is loaded only when there is a value to check.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import (
    Annotated,
    Any,
    NamedTuple,
    Self,
    get_args,
    get_origin,
)

from judgekit.core.errors import UsageError, excerpt, suggest

# Plainer than pydantic's own. Every option with an upper limit starts at 0.
_WORDING = {
    "greater_than_equal": "{ge:g} or more",
    "less_than": "between 0 and {lt:g}",
    "less_than_equal": "a share between 0 and {le:g}",
    "literal_error": "{expected}",
    "too_long": "{max_length} values",
    **dict.fromkeys(("int_parsing", "int_from_float", "int_type"), "a whole number"),
    **dict.fromkeys(("float_parsing", "float_type"), "a number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "true or false"),
    **dict.fromkeys(("missing", "tuple_type"), "a pair of numbers"),
}


class OptionError(UsageError):
    """A value that does not fit. The command line says the same of the option's flag."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = name, problem

    def __str__(self) -> str:
        return f"{self.name} must be {self.problem}."


class Option(NamedTuple):
    """How an option is offered. A plain string in an annotation stands for `Option(help)`."""

    help: str
    metavar: str | None = None
    flag: str | None = ""
    """Its flag, if that does not follow from its name. None if it has no flag."""
    parse: Callable[[list[str]], object] | None = None
    """Makes its value from the texts of a flag that may be repeated."""
    keyword: bool = True
    marker: bool = True
    short: str | None = None
    repeats: bool = True
    """False if `parse` is there to refuse a second value."""


class Declared(NamedTuple):
    name: str
    hint: Any
    default: Any
    option: Option

    @property
    def flag(self) -> str:
        opening = "--no-" if self.default is True else "--"
        return self.option.flag or opening + self.name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Options:
    """A record whose values are checked against their annotations when it is made."""

    def __post_init__(self) -> None:
        for name, hint, default, _ in declared(type(self)):
            value = getattr(self, name)
            if hint is Any or (type(value) is type(default) and value == default):
                continue
            if get_origin(hint) is tuple and not isinstance(value, list | tuple | range):
                value = [value]
            if get_origin(hint) is tuple:  # A label sheet may be named by its path.
                value = [os.fspath(v) if isinstance(v, os.PathLike) else v for v in value]
            object.__setattr__(self, name, checked(name, value, hint))

    @classmethod
    def keywords(cls) -> list[str]:
        return [each.name for each in declared(cls) if each.option.keyword]

    @classmethod
    def from_keywords(cls, given: Mapping[str, Any], **more: Any) -> Self:
        """The record made from those keywords that are its own. None stands for the default."""
        own = {name: given[name] for name in cls.keywords() if name in given}
        return cls(**{name: value for name, value in own.items() if value is not None} | more)


def declared(record: type[Options]) -> list[Declared]:
    found = []
    for each in fields(record):
        hint, *limits, option = get_args(each.type)
        default = each.default_factory() if callable(each.default_factory) else each.default
        option = Option(option) if isinstance(option, str) else option
        found.append(
            Declared(each.name, Annotated[hint, *limits] if limits else hint, default, option)
        )
    return found


def checked(name: str, value: object, hint: Any) -> Any:
    """The value as the type `hint`. Raises UsageError, naming the option, if it does not fit.

    >>> from annotated_types import Ge
    >>> checked("limit", 0, Annotated[int, Ge(1)])
    Traceback (most recent call last):
    judgekit.core.declaring.OptionError: limit must be 1 or more, not 0.
    """
    from pydantic import ValidationError

    try:
        return _adapter(hint).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[-1]
        wanted = problem["msg"].removeprefix("Input should be ").replace("a valid", "a")
        if problem["type"] in _WORDING:
            wanted = _WORDING[problem["type"]].format(**problem.get("ctx", {})).replace("'", "")
        raise OptionError(name, f"{wanted}, not {excerpt(problem['input'])}") from None


@cache
def _adapter(hint: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(hint, config={"coerce_numbers_to_str": True, "allow_inf_nan": False})


def refuse_unknown(given: Iterable[str], known: Iterable[str], what: str) -> None:
    """`what` opens the message, as in "There is no keyword"."""
    names = list(known)
    if unknown := [name for name in given if name not in names]:
        raise UsageError(
            f"{what} {unknown[0]!r}.{suggest(unknown[0], names)} Choose from {', '.join(names)}."
        )

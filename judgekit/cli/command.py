"""Making a command from a function: its flags, its errors and its exit status."""

import inspect
import logging
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import is_dataclass
from functools import partial, wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import typer

from judgekit.core.declaring import Declared, OptionError, Options, declared
from judgekit.core.errors import JudgekitError, RunStopped, UsageError

GATE_FAILED, BAD_INPUT, INCOMPLETE, INTERRUPTED = 1, 2, 3, 130
_METAVARS = {int: "N", float: "NUMBER", str: "TEXT", Path: "PATH"}


class Flags(NamedTuple):
    """Annotates a command's parameter to say which of a record's options are flags there."""

    record: type[Options]
    without: Collection[str] = ()
    overrides: bool = False
    """Pass on a dict of the flags that were given, to be laid over a recipe."""


def command(function: Callable[..., int | None]) -> Callable[..., None]:
    """Prepare a function for typer. What it returns is the exit status.

    A parameter whose type is a dataclass stands for that class's fields, each a flag.
    An error that the user can act on becomes one message, with no traceback.
    """
    parameters: list[inspect.Parameter] = []
    groups: dict[str, tuple[Callable[..., object], list[str]]] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        make, flags = _expanded(parameter)
        groups[name] = (make, [flag.name for flag in flags])
        parameters += [flag.replace(kind=inspect.Parameter.KEYWORD_ONLY) for flag in flags]

    def call(given: dict[str, Any]) -> int | None:
        return function(
            **{name: make(**{f: given[f] for f in flags}) for name, (make, flags) in groups.items()}
        )

    @wraps(function)
    def run(**given: Any) -> None:
        raise typer.Exit(_status_of(partial(call, given)))

    # Click wraps a paragraph unless a backspace opens it, and a wrapped command cannot be pasted.
    run.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("Example:", "\b\nExample:")
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def with_example(summary: str, example: str) -> str:
    """The help of a command that has no function of its own."""
    return f"{summary}\n\n\b\nExample:\n  judgekit {example}"


def _expanded(
    parameter: inspect.Parameter,
) -> tuple[Callable[..., object], list[inspect.Parameter]]:
    """What makes a parameter's value, and the flags that it is made from."""
    kind = parameter.annotation
    if isinstance(kind, type) and issubclass(kind, Options):
        kind = Annotated[kind, Flags(kind)]
    if isinstance(flags := getattr(kind, "__metadata__", [None])[0], Flags):
        options = [
            each
            for each in declared(flags.record)
            if each.option.flag is not None and each.name not in flags.without
        ]
        return partial(_record, flags, options), [_flag(each, flags.overrides) for each in options]
    if isinstance(kind, type) and is_dataclass(kind):
        return kind, list(inspect.signature(kind).parameters.values())
    return lambda **given: given[parameter.name], [parameter]


def _flag(each: Declared, both_ways: bool) -> inspect.Parameter:
    """Its default is None, so that the record's own shows through."""
    option, members = each.option, list(_members(each.hint))
    several = bool(option.parse) or get_origin(each.hint) is tuple
    kind: Any = next((kind for kind in (bool, float, int, Path) if kind in members), str)
    names = [] if kind is bool and both_ways else [each.flag]
    if option.short:
        names.append(option.short)
    default = ", ".join(map(str, each.default)) if isinstance(each.default, tuple) else each.default
    text = option.help
    if several and option.repeats:
        text += " Repeatable."
    if default and (both_ways or kind is not bool):
        text += f"  [default: {default}]"
    choices = "|".join(member for member in members if isinstance(member, str))
    metavar = option.metavar or choices or _METAVARS.get(kind)
    flag = typer.Option(*names, help=text, metavar=metavar)
    typed = (list[str] if several else kind) | None
    return inspect.Parameter(
        each.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[typed, flag]
    )


def _members(hint: Any) -> Iterator[Any]:
    """The plain types in a hint, or the words of a Literal."""
    if (origin := get_origin(hint)) in (Annotated, tuple):
        yield from _members(get_args(hint)[0])
    elif origin in (Union, UnionType, Literal):
        for member in get_args(hint):
            yield from _members(member)
    elif hint is not NoneType:
        yield hint


def _record(flags: Flags, options: list[Declared], /, **typed: Any) -> object:
    given = {}
    for name, _, default, option in options:
        if (value := typed[name]) in (None, []):
            continue
        if value is True and not flags.overrides:
            value = not default
        given[name] = option.parse(value) if option.parse else value
    try:
        return given if flags.overrides else flags.record(**given)
    except OptionError as error:
        each = next(each for each in options if each.name == error.name)
        verb = "takes" if any(isinstance(member, str) for member in _members(each.hint)) else "is"
        raise UsageError(f"{each.flag} {verb} {error.problem}.") from None


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    from judgekit.reports import printable

    print(printable(message), file=sys.stderr)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"Note: {getattr(record, 'with_flags', record.getMessage())}")


def _status_of(work: Callable[[], int | None]) -> int:
    log, handler = logging.getLogger("judgekit"), _Notices()
    log.addHandler(handler)
    # CI ends a job that overruns with SIGTERM, which should save as much as Ctrl-C does.
    on_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if on_main else None
    try:
        return work() or 0
    except JudgekitError as error:
        say(f"Error: {error}")
        return INCOMPLETE if isinstance(error, RunStopped) else BAD_INPUT
    except KeyboardInterrupt:
        say("Interrupted. Run again to carry on: nothing in the cache is paid for twice.")
        return INTERRUPTED
    finally:
        log.removeHandler(handler)
        if before is not None:
            signal.signal(signal.SIGTERM, before)

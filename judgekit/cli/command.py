"""What every command shares: groups of flags, and the way in which it ends."""

import inspect
import logging
import sys
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any

import typer

from judgekit.errors import JudgekitError, RunStopped

GATE_FAILED, BAD_INPUT, INCOMPLETE, INTERRUPTED = 1, 2, 3, 130


def command(function: Callable[..., int | None]) -> Callable[..., None]:
    """Prepare a function for typer. What it returns is the exit status.

    A parameter whose type is a dataclass stands for that class's fields, each a flag.
    An error that the user can act on becomes one message, with no traceback.
    """
    parameters: list[inspect.Parameter] = []
    groups: dict[str, tuple[Any, list[str]]] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        flags = [parameter]
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            flags = list(inspect.signature(group).parameters.values())
            groups[name] = (group, [flag.name for flag in flags])
        parameters += [flag.replace(kind=inspect.Parameter.KEYWORD_ONLY) for flag in flags]

    @wraps(function)
    def run(**given: Any) -> None:
        grouped = {
            name: group(**{flag: given.pop(flag) for flag in flags})
            for name, (group, flags) in groups.items()
        }
        raise typer.Exit(_status_of(lambda: function(**given, **grouped)))

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    from judgekit.reports import printable

    print(printable(message), file=sys.stderr)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"Note: {record.getMessage()}")


def _status_of(work: Callable[[], int | None]) -> int:
    log, handler = logging.getLogger("judgekit"), _Notices()
    log.addHandler(handler)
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

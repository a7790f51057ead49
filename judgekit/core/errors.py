"""Errors that a user can act on. Each message says where, what was found and what to do."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class JudgekitError(Exception):
    """The base of every error that judgekit raises on purpose."""


class UsageError(JudgekitError, ValueError):
    """An argument, a setting or the environment is wrong. Nothing has been spent."""


class DataError(UsageError):
    """The rows or files given cannot be used as they are."""


class RubricError(UsageError):
    """A rubric is unknown or broken, or the judge cannot apply it."""


class RunStopped(JudgekitError):
    """No further call will be made. What has finished is kept, and the same run resumes."""


class ProviderError(RunStopped):
    """The provider turns down every call: a bad key, an unknown model, no quota, no server."""

    results: Any = None
    """What had finished by then, when the error comes from `score` or `compare`."""


@contextmanager
def errors_at(where: str) -> Iterator[None]:
    """Put a location in front of any `DataError` that is raised inside."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{where}: {error}") from error


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence naming the closest known word, to append to a message; empty if none is close.

    >>> suggest("semantc", ["semantic", "exact"])
    " Did you mean 'semantic'?"
    """
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def excerpt(value: object, width: int = 60) -> str:
    """A value as it may be quoted in a message: escaped, on one line and short."""
    text = repr(value)
    return text if len(text) <= width else f"{text[: width - 1]}…"

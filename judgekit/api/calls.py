"""What every function does for a caller in Python: check keywords, run, save and warn."""

import inspect
import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

from judgekit.api.outputs import Outputs
from judgekit.core.declaring import Options, declared, refuse_unknown
from judgekit.core.errors import ProviderError
from judgekit.core.keywords import in_python_terms, with_keywords_for_flags
from judgekit.core.types import Json
from judgekit.models import Runtime
from judgekit.reports import Report
from judgekit.results import CommandJob, JobResult, Printable, for_python

Function = TypeVar("Function", bound=Callable[..., Any])
Returned = TypeVar("Returned", bound=Printable)
_log = logging.getLogger("judgekit")


class Result(Printable):
    """What a function returns, made from the result of its job."""

    def __init__(self, result: JobResult) -> None:
        self._result = result
        found = dict.fromkeys([*result.warnings, *result.in_report])
        self.warnings = [with_keywords_for_flags(text) for text in found]
        self.stopped = result.stopped and with_keywords_for_flags(result.stopped)
        """Why the run ended early, if it did."""

    def _report(self, *, page: bool = False) -> Report:
        return self._result.full_report() if page else self._result.report


class DryRun(Result):
    """What a run would send and cost. Any function returns one when it is given `dry_run=True`."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        data = result.report.data
        self.n: int = data["n"]
        self.calls: int = data["calls"]
        self.cost: float | None = data["cost"]
        """In dollars, before retries. None if a price is unknown."""
        self.prompt: list[Json] = data["prompt"]
        """The messages of the first request."""


def public(
    *records: type[Options], without: Iterable[str] = (), **more: object
) -> Callable[[Function], Function]:
    """Declares the keywords behind a function's `**options`: those of some records, and `more`.

    `help` and editors show them, any other is refused, and errors name keywords in place of flags.
    """
    defaults = dict(more)
    for record in records:
        for each in declared(record):
            if each.option.keyword and each.name not in without:
                defaults[each.name] = each.default

    def decorate(function: Function) -> Function:
        signature = _with_keywords(inspect.signature(function), defaults)

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            refuse_unknown(keywords, signature.parameters, "There is no keyword")
            with in_python_terms():
                return function(*arguments, **keywords)

        @wraps(function)
        async def call_async(*arguments: Any, **keywords: Any) -> Any:
            with in_python_terms():
                return await call(*arguments, **keywords)

        wrapper = call_async if inspect.iscoroutinefunction(function) else call
        wrapper.__signature__ = signature  # type: ignore[union-attr]
        return cast(Function, wrapper)

    return decorate


def _with_keywords(
    signature: inspect.Signature, defaults: Mapping[str, object]
) -> inspect.Signature:
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in defaults.items()
        if name not in signature.parameters
    ]
    return signature.replace(parameters=[*own, *added])


def outputs_of(job: CommandJob, options: Mapping[str, Any], rubrics: object = None) -> Outputs:
    """The outputs that the keywords `out` and `report` name."""
    return Outputs(
        job,
        _tell,
        options.get("out"),
        options.get("report"),
        rubrics=rubrics if isinstance(rubrics, list | tuple) else [rubrics],
        dry_run=bool(options.get("dry_run")),
    )


def _tell(notice: str) -> None:
    _log.warning("%s", notice)


def run_job(
    kind: Callable[[JobResult], Returned],
    job: CommandJob,
    options: Mapping[str, Any],
    rubrics: object = None,
    *,
    runtime: Runtime | None = None,
    quiet: bool = False,
) -> Returned:
    """Runs a job, and returns its result as a `kind`. See `finish` for `quiet`."""
    outputs = outputs_of(job, options, rubrics)
    return finish(kind, outputs.run(), outputs, runtime, quiet=quiet)


def finish(
    kind: Callable[[JobResult], Returned],
    result: JobResult,
    outputs: Outputs,
    runtime: Runtime | None = None,
    *,
    quiet: bool = False,
) -> Returned:
    """Saves and warns. `quiet` leaves out how the input was read, which a list has no need of."""
    if not quiet:
        for notice in result.notices:
            _tell(notice)
    if runtime and runtime.dry_run:
        return cast(Returned, DryRun(result))
    outputs.save_rows(incomplete=result.incomplete)
    outputs.save_report(result, lambda: for_python(result.full_report()))
    returned = kind(result)
    # A provider's refusal is an error. Any other stop returns what finished.
    if runtime and isinstance(stop := runtime.stopped, ProviderError):
        stop.results = returned
        raise stop
    if result.stopped:
        warn(f"The run stopped. {result.stopped}")
    for warning in result.warnings:
        warn(warning)
    return returned


def warn(text: str) -> None:
    """Warns at the caller's own line, however deep in judgekit this is called."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("judgekit."):
        level, frame = level + 1, frame.f_back
    warnings.warn(with_keywords_for_flags(text), stacklevel=level)

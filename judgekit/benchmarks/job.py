"""The work of `bench`: checking a request, and running it from end to end."""

import logging
import os
import time
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from judgekit.benchmarks.driver import Driver
from judgekit.benchmarks.recipes import read_recipe, recipe_options
from judgekit.benchmarks.registry import find_benchmark
from judgekit.benchmarks.results import BenchResult, ReportJob
from judgekit.benchmarks.setup import ModelChoice, Setup, name_of
from judgekit.core.declaring import checked, refuse_unknown
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import CallOptions, Count, JudgeOptions
from judgekit.core.resources import bundled, user_path
from judgekit.core.types import Json, Usage, digest
from judgekit.execution import RunStore, may_need_consent, require_consent, run_sync
from judgekit.execution.store import ANSWERS, FILE
from judgekit.grading.report import dry_run_report
from judgekit.judges import Judge, with_own_code
from judgekit.models import Runtime, is_import_path, is_own_code, load_object, source_digest
from judgekit.reports import Report
from judgekit.results import JobResult, ResultsWriter

Location = str | os.PathLike[str]
_log = logging.getLogger("judgekit")


@dataclass(frozen=True)
class BenchRequest:
    name: str
    calls: CallOptions
    judging: JudgeOptions
    options: Json = field(default_factory=dict)
    data: Location | None = None
    model: ModelChoice | None = None
    model_key_env: str | None = None
    predictions: Location | None = None
    run: Location | None = None
    recipe: Location | None = None
    limit: int | None = None


class BenchJob:
    """A request that has been checked, with its data. Nothing has been spent or written yet."""

    def __init__(self, request: BenchRequest) -> None:
        request, setup = _prepared(request)
        self._request, self.runtime = request, setup.runtime
        benchmark = find_benchmark(request.name).runner(setup)
        self._sources = (setup.data, setup.predictions, request.recipe, *benchmark.files)
        self._notes = list(benchmark.notes)
        self._code = {
            name_of(each): source_digest(load_object(each) if isinstance(each, str) else each)
            for each in (() if setup.answered else _own_code(request))
            if not isinstance(each, str) or is_own_code(each)
        }
        tested = name_of(request.model) or f"answers in {Path(request.predictions or '').name}"
        self._driver = Driver(request.name, benchmark, setup, benchmark.tested or tested)
        self.folder = user_path(request.run) if request.run else self._new_folder()

    @property
    def inputs(self) -> list[Path]:
        """Every file that an output must not replace."""
        given = [Path(place) for place in self._sources if place]
        return [self.folder / FILE, *given, *(file for place in given for file in place.rglob("*"))]

    def run(self, writer: ResultsWriter | None) -> JobResult:
        if self.runtime.dry_run:
            name, estimate = self._request.name, self._estimate()
            report = dry_run_report(name, self._driver.n, estimate, self.runtime, self._notes)
            return JobResult(report=report)
        result = ReportJob(self.execute()).run(writer)
        return replace(result, notices=[f"The run is in {self.folder}"])

    def _estimate(self) -> Usage:
        """What the remaining work should cost. It does not create the run's folder."""
        file = self.folder / FILE
        exists = file.is_file() and file.stat().st_size > 0
        with RunStore(self.folder if exists else None, write=not exists) as store:
            self._check(store)
            self.runtime.run_id = store.fact("id")
            return run_sync(self._driver.estimate(store))

    def execute(self) -> BenchResult:
        for note in self._notes:
            _log.warning("%s", note)
        is_shown = self.runtime.specs and self.runtime.options.progress
        if is_shown or may_need_consent(self.runtime):
            run_sync(require_consent(self.runtime, self._estimate()))
        with RunStore(self.folder, write=True) as store:
            self._check(store)
            self.runtime.run_id = store.fact("id")
            store.set_fact("request", self._stored_request())
            store.set_fact("code", (store.fact("code") or {}) | self._code)
            try:
                usage = run_sync(self._driver.run(store))
            except KeyboardInterrupt:
                if not self._request.run:  # A run of the user's own code is not found again.
                    _log.warning("To resume this run, add --run %s.", self.folder)
                raise
        stop = self.runtime.stopped
        return BenchResult(self.folder, usage=usage, stopped=str(stop) if stop else None)

    def _check(self, store: RunStore) -> None:
        self._driver.check(store)
        stored = (store.fact("code") or {}) if store.fingerprints() else {}
        for name in (name for name, code in self._code.items() if stored.get(name, code) != code):
            raise UsageError(
                f"The code of {name} has changed since the run {store.folder} was made, so its "
                "answers are out of date. Use another folder for --run."
            )

    def _stored_request(self) -> Json:
        request = self._request
        places = {"data": request.data, "predictions": request.predictions}
        return {
            **{
                k: v if v in (None, "sample") else str(Path(v or "").resolve())
                for k, v in places.items()
            },
            "model": name_of(request.model),
            "model_key_env": request.model_key_env,
            "limit": request.limit,
        }

    def _new_folder(self) -> Path:
        """The same command finds the same folder, unless its answers may differ this time."""
        request = self._request
        mark = digest(self._driver.spec, self._driver.data_fingerprint)[:8]
        if find_benchmark(request.name).tests_judges:  # Each way of judging is a run of its own.
            mark = digest(mark, self._driver.stage)[:8]
        if _own_code(request) or not request.calls.cache:
            mark = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        return Path("runs", f"{request.name}-{mark}")


def _own_code(request: BenchRequest) -> list[Any]:
    """The user's own functions and classes among what is tested and the options."""
    chosen = [request.model, *request.options.values()]
    if find_benchmark(request.name).tests_judges:
        chosen = [with_own_code(request.judging).judge]
    chosen += [item for value in chosen if isinstance(value, list | tuple) for item in value]
    return [c for c in chosen if _is_code(c)]


def _is_code(choice: object) -> bool:
    if isinstance(choice, str):
        return is_import_path(choice)
    return callable(choice) or isinstance(choice, Judge)


def preview(request: BenchRequest) -> Report:
    return find_benchmark(request.name).runner.preview(_prepared(request)[1])


def _prepared(request: BenchRequest) -> tuple[BenchRequest, Setup[Any]]:
    listed = find_benchmark(request.name)
    request, answered = _completed(request)
    if request.limit is not None:
        checked("limit", request.limit, Count)
    if listed.tests_judges and (request.model or request.model_key_env):
        raise UsageError(f"{request.name} tests a judge. Name it with --judge, and give no model.")
    if request.model is not None and request.predictions is not None:
        raise UsageError("Give --model to make answers or --predictions to bring them, not both.")
    if not listed.judged and (request.data or request.predictions or request.judging.judge):
        raise UsageError(f"{request.name} is a game: it takes no data, predictions or judge.")
    refuse_unknown(request.options, listed.options.keywords(), "This benchmark has no option")
    return request, Setup(
        benchmark=request.name,
        options=listed.options(**request.options),
        runtime=Runtime(request.calls),
        judging=request.judging,
        model=request.model,
        model_key_env=request.model_key_env,
        data=_data(request) if listed.judged else None,
        predictions=_existing(request.predictions) if request.predictions else None,
        limit=request.limit,
        answered=answered,
    )


def _with_recipe(request: BenchRequest, stored: Json, model: object) -> BenchRequest:
    """`stored` and `model` are what a run supplies, which a recipe's conditions also look at."""
    if not request.recipe:
        return request
    recipe = read_recipe(request.name, Path(request.recipe))
    listed = find_benchmark(request.name)
    options = recipe_options(recipe, listed.options, request.options, stored | {"model": model})
    judging = request.judging
    if listed.judged and "params" in options:
        params = checked("params", options.pop("params"), dict[str, Any])
        judging = replace(judging, params=params | (judging.params or {}))
    return replace(request, options=options, judging=judging)


def _completed(request: BenchRequest) -> tuple[BenchRequest, bool]:
    """With the recipe's options. With no model named, a stored run supplies whatever is left out.

    Also says whether that run already holds every answer that is asked for.
    """
    folder = user_path(request.run) if request.run else None
    names_a_judge = find_benchmark(request.name).tests_judges and request.judging.judge
    is_named = request.model or request.predictions or (names_a_judge and request.data)
    if is_named or not (folder and (folder / FILE).is_file()):
        return _with_recipe(request, {}, request.model), False
    with RunStore(folder, write=False) as store:
        earlier, spec = store.fact("request") or {}, store.fact("spec") or {}
        if spec.get("benchmark", request.name) != request.name:
            raise UsageError(f"The run {folder} is of the benchmark {spec['benchmark']}.")
        stored = store.fact("options") or {}
        planned = {item for _, items in store.fact("plan") or () for item in items}
        answered = bool(planned) and planned <= store.finished(ANSWERS)
    request = _with_recipe(request, stored, earlier.get("model"))
    reselected = request.options.keys() & find_benchmark(request.name).options.SELECTING
    answered &= not reselected and request.limit in (None, earlier.get("limit"))
    missing = {name: value for name, value in earlier.items() if getattr(request, name) is None}
    return replace(request, options=stored | request.options, **missing), answered


def _data(request: BenchRequest) -> Path:
    if request.data is None:
        raise UsageError("Name the data with --data DIR, or try the invented one: --data sample.")
    if request.data == "sample":
        return bundled("benchmarks", "samples", request.name)
    return _existing(request.data)


def _existing(location: Location) -> Path:
    path = user_path(location)
    if not os.path.exists(path):  # noqa: PTH110 (Path raises on a long name)
        raise DataError(f"{path} does not exist.")
    return path

"""`init`, `run` and `history`, for Python and the command line."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from judgekit.api.calls import Result, public, run_job
from judgekit.api.outputs import Location
from judgekit.core.errors import UsageError, suggest
from judgekit.core.resources import bundled
from judgekit.core.types import Figure, Json
from judgekit.datasets import append_text, check_outputs, write_text
from judgekit.project.evals import EvalJob, EvalOutcome
from judgekit.project.file import find_project, read_evals, with_keys_for_flags
from judgekit.project.summary import JUNIT_OPENING, junit_xml, run_report
from judgekit.project.timeline import history_report
from judgekit.reports import Cell, Report, Table, dollars
from judgekit.results import JobResult, ReadyJob, ResultsWriter
from judgekit.results.history import OWN_FOLDER, PROJECT_FILE, PastRun, RunHistory

_SUMMARY = Path(OWN_FOLDER, "summary.md")
_STARTER = (PROJECT_FILE, "evals/example_app.py", "evals/example_questions.csv")


def init(folder: Location = ".") -> list[Path]:
    """Write a project file and an example that runs with no key. No file is replaced."""
    targets = [Path(folder, name) for name in _STARTER]
    for target in targets:
        if os.path.lexists(target):
            raise UsageError(f"{target} exists already, and is left as it is. Nothing was written.")
    try:
        for name, target in zip(_STARTER, targets, strict=True):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundled("benchmarks", "samples", "project", name), target)
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename}: {error.strerror}.") from error
    return targets


class ProjectJob:
    """Checks every eval when it is made. Each is checked and run in the project's folder."""

    def __init__(
        self,
        names: Sequence[str],
        project: Location | None,
        *,
        accept: bool = False,
        junit: Location | None = None,
        dry_run: bool = False,
        cache: bool = True,
    ) -> None:
        self._root, self._dry_run = find_project(project).resolve(), dry_run
        self._history = RunHistory(Path())
        self._junit = None if junit is None else _checked_junit(Path(junit)).absolute()
        overrides: Json = {"dry_run": dry_run}
        if not cache:
            overrides["cache"] = False
        self._evals = []
        with chdir(self._root):
            for spec in read_evals(Path(PROJECT_FILE), names, overrides):
                with _naming(spec.name):
                    self._evals.append(EvalJob(spec, self._history, accept=accept))
            if not names:
                self._refuse_a_renamed_eval()
        self.inputs = [self._root / path for job in self._evals for path in job.scoring.inputs]
        self.inputs += filter(None, [self._junit])

    def _refuse_a_renamed_eval(self) -> None:
        """Its baseline would keep the old name, and its gate would check nothing."""
        used = {self._history.baseline_of(job.spec.name) for job in self._evals}
        unused = sorted(set(self._history.baselines()) - used)
        for job in self._evals:
            if unused and job.lacks_baseline:
                raise UsageError(
                    f"The eval {job.spec.name} has no baseline, and {unused[0]} has no eval. If "
                    f"you renamed it, rename that file to {job.spec.name}.jsonl. Otherwise delete "
                    "the file."
                )

    def run(self, writer: ResultsWriter | None) -> JobResult:
        with chdir(self._root):
            if self._dry_run:
                return self._estimate()
            # If this run is cut short, the last one's verdict must not pass for its own.
            for path in filter(None, [_SUMMARY, self._junit]):
                if path.is_file():
                    path.unlink()
            number, outcomes = self._history.next_number(), list[EvalOutcome]()
            for job in self._evals:
                with _naming(job.spec.name):
                    outcomes.append(job.run(number))
            # Only now, so that an interruption costs no eval's answers and changes no baseline.
            for job, outcome in zip(self._evals, outcomes, strict=True):
                job.finish(outcome)
            # Whatever reads the rows is made here, where their paths hold.
            report = run_report(outcomes)
            junit = junit_xml(outcomes) if self._junit else ""
            write_text(_SUMMARY, report.markdown())
        if self._junit:
            write_text(self._junit, junit)
        if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            append_text(Path(step_summary), report.markdown())
        stopped = next((each.graded.stopped for each in outcomes if each.graded.stopped), None)
        objections = [f"{each.name}: {text}" for each in outcomes for text in each.objections]
        notices = [
            f"{each.name}: {with_keys_for_flags(text)}"
            for each in outcomes
            for text in each.graded.notices
        ]
        return JobResult(
            report=report,
            notices=notices,
            scored=sum(each.graded.scored for each in outcomes),
            stopped=stopped,
            objections=None if stopped and not objections else objections,
            findings=outcomes,
        )

    def _estimate(self) -> JobResult:
        estimates = {job.spec.name: job.estimate() for job in self._evals}
        rows: list[list[Cell]] = [
            [name, each["n"], each["calls"], dollars(each["cost"])]
            for name, each in estimates.items()
        ]
        table = Table(["Eval", "Rows", "Calls to language models", "Cost"], rows)
        title = "Dry run: every eval is checked, and nothing was sent"
        return JobResult(report=Report(title, [table], {"dry_run": True, "evals": estimates}))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        message = f"{PROJECT_FILE}, in [evals.{name}]: {with_keys_for_flags(str(error))}"
        raise UsageError(message) from error


def _checked_junit(path: Path) -> Path:
    check_outputs([path])
    if path.is_file() and path.stat().st_size:
        with path.open(errors="replace") as file:
            if JUNIT_OPENING not in file.read(200):
                raise UsageError(f"judgekit did not write {path}. Choose another name for --junit.")
    return path


class ProjectRun(Result):
    """`passed`, and by eval its `metrics` and its `objections`."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        outcomes: Sequence[EvalOutcome] = result.findings or ()
        self.passed: bool | None = result.report.data.get("passed")
        self.objections = {each.name: each.objections for each in outcomes}
        self.metrics: Mapping[str, Mapping[str, Figure]] = {
            each.name: each.summary.figures for each in outcomes
        }


@public(report=None)
def run(
    *names: str,
    project: Location | None = None,
    accept: bool = False,
    junit: Location | None = None,
    dry_run: bool = False,
    cache: bool = True,
    **options: Any,
) -> ProjectRun:
    """Run the evals of `judgekit.toml`, or those named, and compare each with its baseline."""
    job = ProjectJob(names, project, accept=accept, junit=junit, dry_run=dry_run, cache=cache)
    return run_job(ProjectRun, job, options)


class History(Result):
    """`runs`, oldest first, each with its `name`, `commit`, `time`, `metrics` and `changes`."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        self.runs: Sequence[PastRun] = result.findings


def history_job(name: str | None, project: Location | None) -> ReadyJob:
    runs = RunHistory(find_project(project)).runs()
    if name is not None and runs:
        known = list(dict.fromkeys(each.eval for each in runs))
        if name not in known:
            raise UsageError(
                f"No eval called {name!r} has been run.{suggest(name, known)} There are runs of "
                f"{', '.join(known)}."
            )
        runs = [each for each in runs if each.eval == name]
    result = JobResult(
        report=history_report(runs), page=lambda: history_report(runs, page=True), findings=runs
    )
    return ReadyJob(lambda: result)


@public(report=None)
def history(name: str | None = None, *, project: Location | None = None, **options: Any) -> History:
    """The project's past runs, or one eval's, and where each metric changed."""
    return run_job(History, history_job(name, project), options)

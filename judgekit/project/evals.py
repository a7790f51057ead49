"""Running one eval: answering, grading, comparing with the baseline, and gating."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from judgekit.analysis.difference.pairing import PairedTables
from judgekit.analysis.gates import Threshold, shortfalls
from judgekit.api.grading import scoring_job
from judgekit.api.outputs import Outputs
from judgekit.apps.job import MEASURES, AppJob
from judgekit.core import git
from judgekit.core.errors import RunStopped, UsageError
from judgekit.core.types import Json, Usage
from judgekit.grading.job import ScoringJob, rubrics_to_score
from judgekit.grading.summary import RunSummary
from judgekit.judges import has_own_judge, with_own_code
from judgekit.project.baseline import changed_keys, open_baseline, save_baseline
from judgekit.project.file import Eval, Limits, with_keys_for_flags
from judgekit.project.regrading import (
    outdated_rows,
    regrading_job,
    why_graded_differently,
    why_to_regrade,
)
from judgekit.reports import counted, dollars
from judgekit.results import (
    GradeTable,
    JobResult,
    Metric,
    ResultsFile,
    System,
    directions_of,
    known_metric,
    load_table,
)
from judgekit.results.directions import gated
from judgekit.results.history import OWN_FOLDER, PastRun, RunHistory
from judgekit.results.rows import metrics_by_category
from judgekit.results.systems import pair_systems, why_unpaired

_REAL_CHANGES = ("better", "worse", "rose", "fell")
_log = logging.getLogger("judgekit")


class GateOutcome(NamedTuple):
    name: str
    objections: Sequence[str]
    metric: str | None = None
    """The one that it sets a limit on."""


@dataclass
class EvalOutcome:
    name: str
    run_name: str
    rows: Path
    graded: JobResult
    thresholds: Mapping[str, Threshold]
    usage: Usage
    """Of grading this run, and of grading the baseline again."""
    gates: list[GateOutcome] = field(default_factory=list)
    paired: PairedTables | None = None
    """The baseline beside this run."""
    notes: list[str] = field(default_factory=list)
    accepted: bool = False
    lacks_baseline: bool = False

    @property
    def summary(self) -> RunSummary:
        summary: RunSummary = self.graded.findings
        return summary

    @property
    def objections(self) -> list[str]:
        return list(dict.fromkeys(text for gate in self.gates for text in gate.objections))

    @property
    def passed(self) -> bool:
        return not (self.objections or self.graded.stopped)


class EvalJob:
    """Checks the eval's data, app, judge, gates and baseline when it is made."""

    def __init__(self, spec: Eval, history: RunHistory, *, accept: bool) -> None:
        self.spec, self._history, self._accept = spec, history, accept
        self._rubrics = rubrics_to_score(spec.rubrics, spec.criteria, spec.judging)
        self.scoring = scoring_job(
            spec.data,
            self._rubrics,
            spec.judging,
            spec.calls,
            spec.source,
            spec.comparing.by,
            spec.app,
        )
        self._has_app = spec.app.model is not None
        self._has_own_judge = has_own_judge(with_own_code(spec.judging))
        metrics = metrics_by_category(self.scoring.metrics)
        self._thresholds = self._read_thresholds(metrics)
        self._check_comparison(metrics)
        self._baseline_path = history.baseline_of(spec.name)
        self._baseline = open_baseline(self._baseline_path)
        if isinstance(self.scoring, AppJob):
            self.scoring.step_name = spec.name
            self.scoring.runtime.connect()

    @property
    def lacks_baseline(self) -> bool:
        """Whether a gate is to compare it with a baseline, and there is none."""
        return bool(self.spec.comparing.fail_on and self._baseline is None and not self._accept)

    def _read_thresholds(self, metrics: Mapping[str, Metric]) -> dict[str, Threshold]:
        known = [*metrics, *(MEASURES if self._has_app else ())]

        def by_metric(key: str, limits: Limits) -> dict[str, float]:
            if isinstance(limits, dict):
                return {known_metric(n, dict.fromkeys(known), key): v for n, v in limits.items()}
            if len(self._rubrics) > 1 or metrics[known[0]].category:
                raise UsageError(
                    f"{key} does not say which metric it is for. Write it as "
                    f"{key} = {{ {known[0]} = {limits:g} }}."
                )
            return {known[0]: limits}

        floors = by_metric("at_least", self.spec.at_least)
        ceilings = by_metric("at_most", self.spec.at_most)
        found = {}
        for name in dict.fromkeys([*floors, *ceilings]):
            scale = metrics[name].scale if name in metrics else None
            bounds = (scale.low, scale.high) if scale else (0, float("inf"))
            found[name] = Threshold.of(name, bounds, floors.get(name), ceilings.get(name))
        return found

    def _check_comparison(self, metrics: Mapping[str, Metric]) -> None:
        options = self.spec.comparing
        compared = [known_metric(name, metrics, "this eval") for name in options.metric]
        directions = directions_of(
            metrics,
            lower=options.lower,
            higher=options.higher,
            lower_is_better=options.lower_is_better,
            compared=compared,
        )
        if options.fail_on:
            gated(directions, metrics)
        for name in directions:
            scale = metrics[name].scale
            if scale and options.margin >= scale.high - scale.low:
                raise UsageError(
                    f"a margin of {options.margin:g} allows any loss on {name}, which is {scale}."
                )

    def estimate(self) -> Json:
        """What a dry run finds, with the cost of grading the baseline again if that is due."""
        estimate = self.scoring.run(None)
        usage: Usage = estimate.findings.usage
        if self._baseline is not None and not self._accept:
            changed = changed_keys(self._baseline, self.scoring.file, has_app=self._has_app)
            if why_to_regrade(load_table([self._baseline]), estimate.findings.table, changed):
                job = regrading_job(self.spec, self._rubrics, self.scoring, self._baseline, changed)
                usage += job.run(None).findings.usage
        return estimate.report.data | usage.to_dict()

    def run(self, number: int) -> EvalOutcome:
        """Answers, grades and gates. Until `finish`, the run can be resumed."""
        # The app may write files, so this is asked before it runs.
        self._commit, self._uncommitted = git.commit_of(), bool(git.uncommitted_changes())
        self._number, rows = self._history.reserve(self.spec.name, number)
        graded = _grade(self.scoring, rows)
        graded = replace(graded, stopped=graded.stopped and with_keys_for_flags(graded.stopped))
        name, usage = f"{self.spec.name}@{self._number}", graded.findings.usage
        outcome = EvalOutcome(self.spec.name, name, rows, graded, self._thresholds, usage)
        if graded.stopped:
            return outcome
        self._results = _load(rows, name)
        outcome.gates = list(self._gates_on_this_run(outcome.summary))
        self._compare_with_baseline(outcome, self._results)
        return outcome

    def finish(self, outcome: EvalOutcome) -> None:
        """Saves the baseline if asked to, and adds the run to the history."""
        if outcome.graded.stopped:
            return
        if self._accept:
            self._save_baseline(outcome)
        unscored = outcome.summary.unscored
        self._history.add(
            PastRun(
                eval=self.spec.name,
                number=self._number,
                time=datetime.now(UTC).isoformat(timespec="seconds"),
                commit=self._commit,
                uncommitted=self._uncommitted,
                passed=outcome.passed,
                accepted=outcome.accepted,
                n=self.scoring.total,
                system_failed=unscored.system_failed,
                judge_failed=unscored.judge_failed,
                metrics={name: each.to_dict() for name, each in outcome.summary.figures.items()},
                **self._since_the_last_run(self._results),
            )
        )
        if isinstance(self.scoring, AppJob):
            self.scoring.forget_answers()

    def _gates_on_this_run(self, summary: RunSummary) -> Iterator[GateOutcome]:
        """The first holds for every eval: with rows missing, no figure can be trusted."""
        total, unscored, found = self.scoring.total, summary.unscored, []
        if unscored.system_failed:
            found.append(f"the app gave no answer in {unscored.system_failed:,} of {total:,} rows")
        allowed = self.spec.comparing.max_unscored
        if unscored.judge_failed > allowed * total + 1e-9 or unscored.judge_failed == total:
            found.append(
                f"the judge failed on {unscored.judge_failed:,} of {total:,} rows, and "
                f"max_unscored allows {allowed * 100:g}%"
            )
        yield GateOutcome("rows are answered and graded", found)
        for name, threshold in self._thresholds.items():
            silent = summary.metrics[name].unscored.not_applicable if name in summary.metrics else 0
            texts = list(shortfalls(name, summary.figures.get(name), threshold, silent))
            yield GateOutcome(f"{name} is {threshold}", texts, name)

    def _compare_with_baseline(self, outcome: EvalOutcome, results: GradeTable) -> None:
        fail_on = None if self._accept else self.spec.comparing.fail_on
        if self._baseline is None:
            if not self._accept:
                unused = ", so fail_on checks nothing" if fail_on else ""
                outcome.lacks_baseline = self.lacks_baseline
                outcome.notes.append(
                    f"There is no baseline{unused}. To make one: judgekit run --accept"
                )
            return
        try:
            old, outdated = self._comparable_baseline(self._baseline, results, outcome)
            if old is None:
                return
            outcome.paired = self._paired(old, results, outdated, fail_on=fail_on)
            objections = list(map(with_keys_for_flags, outcome.paired.objections or []))
            if len(gone := outcome.paired.only_old) and not self._accept:
                outcome.notes.append(
                    f"The data no longer asks {counted(len(gone), 'row')} of the baseline, in the "
                    "same words. If you meant to remove or reword them: judgekit run --accept"
                )
        except UsageError as error:
            if self._accept:
                return
            # The flags that the error suggests are those of diff, which run does not take.
            why = (
                f"cannot be compared with this run. {error} Flags go with judgekit diff "
                f"{self.spec.name}@baseline {outcome.run_name}. To replace it: "
                "judgekit run --accept"
            )
            objections = [f"the baseline {why}"]
            if not fail_on:
                outcome.notes.append(f"The baseline {why}")
        if fail_on:
            own = [text for text in objections if "the new system gave no answer" not in text]
            outcome.gates.append(GateOutcome(f"against the baseline, fail on {fail_on}", own))

    def _comparable_baseline(
        self, baseline: ResultsFile, results: GradeTable, outcome: EvalOutcome
    ) -> tuple[GradeTable | None, list[int]]:
        """The baseline, graded as this run was, and those of its rows that are out of date.

        It is None if it was graded otherwise, and is about to be replaced.
        """
        old = load_table([baseline])
        changed = changed_keys(baseline, results.file, has_app=self._has_app)
        why = why_to_regrade(old, results, changed)
        if why and self._accept:
            return None, []
        # What the user's own judge does may change in ways that its fingerprint cannot show.
        if not (why or self._has_own_judge):
            return old, []
        path = Path(OWN_FOLDER, f"{self.spec.name}@baseline.jsonl")
        path.unlink(missing_ok=True)  # Its grades are in the cache.
        job = regrading_job(self.spec, self._rubrics, self.scoring, baseline, changed)
        regraded = _grade(job, path)
        outcome.usage += regraded.findings.usage
        if regraded.stopped:
            raise RunStopped(
                f"After this run's answers, which cost {dollars(outcome.summary.usage.cost)}, the "
                f"baseline's could not be graded again. {with_keys_for_flags(regraded.stopped)}"
            )
        if why:
            outcome.notes.append(
                f"The baseline's answers were graded again, since {why}. To keep the new grades: "
                "judgekit run --accept"
            )
        table = _load(path, baseline.name)
        return table, outdated_rows(old, table, changed)

    def _paired(
        self, old: GradeTable, new: GradeTable, outdated: Sequence[int] = (), **settings: Any
    ) -> PairedTables:
        options = replace(self.spec.comparing, by=(), **settings)
        paired = PairedTables(old, new, options, outdated=outdated)
        paired.require_pairs()
        return paired

    def _save_baseline(self, outcome: EvalOutcome) -> None:
        if outcome.gates[0].objections:
            outcome.notes.append("This run has gaps, so it was not made the baseline.")
            return
        save_baseline(outcome.rows, self._baseline_path, has_app=self._has_app)
        outcome.accepted = True
        rows = counted(self.scoring.total, "row")
        outcome.notes.append(f"Saved {rows} as the baseline. Commit {self._baseline_path}.")

    def _last_graded_run(self) -> GradeTable | None:
        for run in reversed(self._history.runs(self.spec.name)):
            rows = self._history.rows_of(run)
            if run.system_failed + run.judge_failed < run.n and rows.exists():
                return _load(rows, run.name)
        return None

    def _since_the_last_run(self, results: GradeTable) -> dict[str, Any]:
        """Those fields of a `PastRun` that compare it with the last run that gave any grade."""
        try:
            last = self._last_graded_run()
        except UsageError as error:  # A damaged history is no reason to lose this run.
            _log.warning("%s", error)
            return {}
        if last is None:
            return {}
        judge_changed = bool(why_graded_differently(last, results))
        try:
            paired = self._paired(last, results, fail_on=None, margin=0)
        except UsageError:
            systems = System.of(last), System.of(results)
            is_other_data = bool(why_unpaired(systems, pair_systems(systems)))
            return {"judge_changed": judge_changed, "data_changed": is_other_data}
        moved = {n: d.verdict for n, d in paired.metrics.items() if d.verdict in _REAL_CHANGES}
        is_edited = bool(changed_keys(last.file, results.file, has_app=self._has_app))
        if self._has_own_judge and not is_edited:
            judge_changed |= _grades_one_answer_twice(paired)
        return {
            "changes": {} if judge_changed or is_edited else moved,
            "judge_changed": judge_changed,
            "data_changed": bool(is_edited or len(paired.only_old) or len(paired.only_new)),
        }


def _grades_one_answer_twice(paired: PairedTables) -> bool:
    """Whether any row has the same input and answer on both sides, and another grade."""
    same = paired.new_rows >= 0
    for name in ("input", "answer"):
        same &= paired.old.keys[name][paired.old_rows] == paired.new.keys[name][paired.new_rows]
    return any(np.nan_to_num(each.gains[same]).any() for each in paired.metrics.values())


def _grade(job: ScoringJob, path: Path) -> JobResult:
    def tell(notice: str) -> None:
        if notice != f"Wrote {path}":
            _log.warning("%s", notice)

    outputs = Outputs(job, tell, path)
    try:
        result = outputs.run()
        if not outputs.save_rows(incomplete=result.incomplete):
            raise RunStopped(f"{path} could not be written. Make room, and run again.")
    finally:
        if path.exists() and not path.stat().st_size:
            path.unlink()
    return result


def _load(path: Path, name: str) -> GradeTable:
    file = ResultsFile.open(path, {})
    file.name = name
    return load_table([file])

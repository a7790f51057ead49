"""Answering each row with the user's app, and then grading it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgekit.apps.answers import Answer, App, AppFailed
from judgekit.apps.kinds import ModelApp, load_app
from judgekit.apps.questions import AppCall, Questions
from judgekit.apps.unfinished import UnfinishedRun
from judgekit.core.errors import DataError, RunStopped, UsageError
from judgekit.core.options import AppOptions
from judgekit.core.types import Figure, Usage
from judgekit.datasets import Dataset
from judgekit.execution import execute, may_need_consent, require_consent
from judgekit.grading.job import ScoringJob
from judgekit.grading.runner import Grading
from judgekit.grading.summary import RunSummary
from judgekit.models import Runtime, known_secrets
from judgekit.reports import counted
from judgekit.results import JobResult, ResultsWriter
from judgekit.stats.intervals import Codes, mean_interval

MEASURES = ("latency", "cost")
"""The metrics of the app itself: seconds and dollars for each row."""
_SHORTEST_KEY = 10
_NOT_YET = "(The app's answer will stand here.)"


@dataclass(frozen=True)
class _AppCaller:
    app: App
    runtime: Runtime
    secrets: Sequence[str]

    async def run(self, unit: tuple[int, AppCall]) -> Answer:
        number, call = unit
        await self.runtime.scheduler.check()
        try:
            answer = await self.app.answer(call.question, number)
            return answer.without(self.secrets)
        except AppFailed as error:
            return Answer(error=str(error))


class AppJob(ScoringJob):
    """Until the app has answered, its rows hold stand-ins, on which the whole job is checked."""

    step_name: str | None = None
    """Set if this is one step of a longer run, which calls `forget_answers` when it ends."""

    def __init__(
        self,
        gradings: Sequence[Grading],
        table: Dataset,
        chosen: Mapping[str, str],
        options: AppOptions,
        *,
        by: Sequence[str] = (),
        limit: int | None = None,
        keep_rows: bool = False,
        keep_page: bool = False,
    ) -> None:
        runtime, rubrics = gradings[0].runtime, [each.rubric for each in gradings]
        if runtime.options.executor == "ray":
            raise UsageError("--model calls the app from this process. Leave out --executor ray.")
        for rubric in rubrics:
            if rubric.multi_turn:
                raise UsageError(
                    f"--model gives one answer, and {rubric.name} grades several turns."
                )
        self.app = app = load_app(options, runtime)
        needed = [table.column(name, "--by") for name in by if name != "trial"]
        needed += [name for rubric in rubrics for name in rubric.columns]
        self._questions = Questions(
            table, chosen, rubrics[0], options, app.variables, needed, limit
        )
        self.app_columns = [*self._questions.sent, *MEASURES, "trial", "question"]
        self._resumed: list[str] = []
        self._identity = [app.identity, str(table.path and table.path.resolve())]
        # A language model brings no passages, so a rubric that needs them is refused now.
        stand_in = Answer(_NOT_YET)
        if not isinstance(app, ModelApp) and any("passages" in r.requires for r in rubrics):
            stand_in.passages = [_NOT_YET]
        table, chosen = self._questions.answered(lambda _: stand_in, [stand_in])
        super().__init__(gradings, table, chosen, by=by, keep_rows=keep_rows, keep_page=keep_page)

    async def grade(
        self, writer: ResultsWriter | None, *, estimate_first: bool = False
    ) -> RunSummary:
        if self.runtime.dry_run:
            summary = await super().grade(writer)
            return replace(summary, usage=summary.usage + await self._estimate_answers())
        self._unfinished = UnfinishedRun([*self._identity, self.step_name], self.runtime)
        answers = self._unfinished.answers()
        await self._answer_the_rest(answers)
        try:
            self._read_answers(answers)
        except DataError:
            if not self._resumed:
                raise
            # The kept answers cannot be graded, and the app may since have been mended unseen.
            self.forget_answers()
            self._resumed, answers = [], {}
            await self._answer_the_rest(answers)
            self._read_answers(answers)
        summary = await super().grade(writer)
        if not (self.runtime.stopped or self.step_name):
            self.forget_answers()
        in_order = [answers[trial.key] for trial in self._questions.trials]
        measures = _measures(in_order, summary.table.groups)
        return replace(summary, app=self.app.name, measures=measures)

    def forget_answers(self) -> None:
        """Marks the run as finished, so that the next one asks the app again."""
        self._unfinished.finish()

    def result_of(self, run: RunSummary) -> JobResult:
        result = super().result_of(run)
        return replace(result, warnings=[*self._resumed, *result.warnings])

    async def _estimate_answers(self) -> Usage:
        app, trials = self.app, self._questions.trials
        if not isinstance(app, ModelApp):
            return Usage()
        with self.runtime.as_dry_run():
            async with self.runtime:
                return Usage.total([await app.estimate(each.question) for each in trials])

    async def _answer_the_rest(self, answers: dict[str, Answer]) -> None:
        trials = self._questions.trials
        to_ask = [trial for trial in trials if trial.key not in answers]
        if len(to_ask) < len(trials):
            kept = counted(len(trials) - len(to_ask), "answer")
            self._resumed.append(
                f"This resumes an unfinished run, with {kept} that the app gave then. If the app "
                "has changed since, run it again."
            )
        if not to_ask:
            return
        if isinstance(self.app, ModelApp) and may_need_consent(self.runtime):
            estimate = await self.estimate() + await self._estimate_answers()
            await require_consent(self.runtime, estimate)
        self.runtime.connect()  # A judge that lacks its key should cost no answers.

        def deliver(unit: tuple[int, AppCall], answer: Answer | RunStopped) -> None:
            if isinstance(answer, Answer):
                answers[unit[1].key] = answer
                if not answer.error:
                    self._unfinished.add(unit[1].key, answer)

        try:
            # A short key may be an ordinary word or number, and to hide it would change a grade.
            secrets = [key for key in known_secrets(*self.app.keys) if len(key) >= _SHORTEST_KEY]
            job, units = _AppCaller(self.app, self.runtime, secrets), enumerate(to_ask)
            await execute(job, units, deliver, total=len(to_ask), label="Answering")
        finally:
            await self.app.close()
        if self.runtime.stopped:
            raise self.runtime.stopped

    def _read_answers(self, answers: Mapping[str, Answer]) -> None:
        given = [answers[trial.key] for trial in self._questions.trials]
        if all(each.error for each in given):  # The columns are then those that were checked.
            given = [Answer(passages=[] if "passages" in self.reader.fields else None)]
        try:
            self.read(*self._questions.answered(answers.__getitem__, given))
        except DataError as error:
            if any(each.passages is not None for each in given) or "passages" not in str(error):
                raise
            # An agent that called no tool found no passage. Any other app has left them out.
            is_agent = any(each.rubric.judges_runs for each in self._gradings)
            if is_agent and any(each.run for each in given):
                given.append(Answer(passages=[]))
                self.read(*self._questions.answered(answers.__getitem__, given))
                return
            raise DataError(
                f"The rubric needs passages, and {self.app.name} returned none. Have it return "
                '{"answer": …, "passages": […]}, or give --passages-path for a URL.'
            ) from error

    def notices_on_rows(self, run: RunSummary) -> list[str]:
        return [*self._questions.notices(), *super().notices_on_rows(run)]


def _measures(answers: Sequence[Answer], groups: Codes) -> dict[str, Figure]:
    found = {}
    for name in MEASURES:
        values = np.array([getattr(each, name) for each in answers], np.float64)
        known = values[~np.isnan(values)]
        if known.any():
            found[name] = mean_interval(values, (0, float(known.max())), groups)
        elif len(known):
            found[name] = Figure(0.0, (0.0, 0.0), len(known))
    return found

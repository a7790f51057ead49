"""The judges that a calibration or an alignment runs itself, each on its own."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from judgekit.analysis.calibration.blinding import hidden_columns, refuse_labels_as_inputs
from judgekit.analysis.calibration.inputs import LabelledFiles
from judgekit.core.errors import UsageError
from judgekit.core.options import JudgeOptions, default_judge
from judgekit.core.types import Case, Cause, Usage, Verdict
from judgekit.datasets import Row
from judgekit.grading import Grading
from judgekit.grading.columns import CaseReader
from judgekit.grading.job import check_rows, refuse_other_grades
from judgekit.judges import adapted_rubric, aligned_rubric, is_llm, refuse_shared_key, with_own_code
from judgekit.models import Runtime
from judgekit.reports import counted
from judgekit.results import GradedRow, Grades, GradeTable, Metric, known_metric, metrics_of
from judgekit.results.labels import OWN_FIELDS
from judgekit.rubrics import Rubric
from judgekit.stats.resampling import Mask


class LiveJudges:
    """There may be none, if the files hold grades and no judge is named."""

    def __init__(
        self, source: LabelledFiles, rubric: Rubric | None, judging: JudgeOptions, runtime: Runtime
    ) -> None:
        self._source, self.rubric = source, rubric
        self.options: dict[str, JudgeOptions] = {}
        self.gradings: dict[str, Grading] = {}
        if choices := _judges_to_run(source, rubric, judging):
            rubric = rubric or aligned_rubric(choices) or source.implied_rubric()
            self.rubric = adapted_rubric(rubric, choices)
            refuse_other_grades(source.first.table, judging)
            self.options = _options_of_each(choices, judging)
            for name, options in self.options.items():
                self.gradings[name] = Grading.of(rubric, options, runtime)
            self._share_columns()
        if source.metric and not any(file.is_results for file in source.files):
            known = metrics_of((self.rubric, None)) if self.gradings else {}
            known_metric(source.metric, known, "these rows")
        self.rows = list(range(source.table.own_size))
        """Those that are to be graded."""
        self.verdicts: dict[str, dict[int, Verdict]] = {name: {} for name in self.gradings}

    def _share_columns(self) -> None:
        """The judges share their cases, so each must keep a function's columns from its prompt."""
        if self.rubric and any(each.rubric.every_column for each in self.gradings.values()):
            self.rubric = replace(self.rubric, every_column=True)
            for name, each in self.gradings.items():
                self.gradings[name] = replace(each, rubric=replace(each.rubric, every_column=True))

    def keep_to(self, chosen: Mask) -> None:
        self.rows = np.flatnonzero(chosen[: len(self.rows)]).tolist()

    def check(self) -> list[str]:
        """Reads every row as it will be graded, and returns what the user should know."""
        if not self.gradings:
            return []
        reader = self.case_reader()
        check_rows(reader, list(self.gradings.values()))
        return [reader.describe_columns()[0], *reader.notices()]

    def case_reader(self) -> CaseReader:
        """The rows that are to be graded, without people's labels."""
        assert self.rubric is not None
        source, first, wanted = self._source, self._source.first, set(self.rows)

        def rows() -> Iterator[Row]:
            return (row for index, row in enumerate(first.table) if index in wanted)

        chosen = {field: c for field, c in first.chosen.items() if field not in OWN_FIELDS}
        hidden = hidden_columns(first, [*source.raters, *source.recorded])
        reader = CaseReader(replace(first.table, rows=rows), [self.rubric], chosen, labels=hidden)
        refuse_labels_as_inputs(first, source.raters, reader.fields)
        return reader

    async def grade(self) -> None:
        for name, grading in self.gradings.items():
            cases = (row.cases[0] for row in self.case_reader())
            await grading.stream(cases, len(self.rows), partial(self._keep, name))

    def _keep(self, judge: str, _: Case, verdict: Verdict) -> None:
        found, metrics = self.verdicts[judge], metrics_of((self.gradings[judge].rubric, judge))
        row = GradedRow.of(Row("", {}), metrics, [verdict])
        found[self.rows[len(found)]] = row.verdicts[self.metric(judge).name]

    def metric(self, judge: str) -> Metric:
        rubric = self.gradings[judge].rubric
        metrics = metrics_of((rubric, judge))
        return metrics[known_metric(self._source.metric or rubric.name, metrics, "the rubric")]

    def forget(self) -> None:
        """Drops the placeholders of a dry run."""
        for found in self.verdicts.values():
            found.clear()

    @property
    def usage(self) -> Usage:
        return Usage.total(v.usage for found in self.verdicts.values() for v in found.values())

    def table(self) -> GradeTable:
        """The files' table, with the grades so far beside those that it had."""
        table = self._source.table
        grades = dict(table.grades)
        for name, verdicts in self.verdicts.items():
            grades[name] = Grades(self.metric(name), skipped=table.size - len(self.rows))
            for row, verdict in verdicts.items():
                grades[name].add_details(row, verdict)
        return table.with_grades(grades)

    def warnings(self) -> Iterator[str]:
        """Why the judges failed, and what they warned of."""
        for name, found in self.verdicts.items():
            asked = [verdict for verdict in found.values() if verdict.cause is not Cause.STOPPED]
            causes = Counter(verdict.error for verdict in asked if verdict.error)
            warned = Counter(text for verdict in asked for text in verdict.warnings)
            for text, count in [*causes.most_common(3), *warned.items()]:
                yield f"{name}: {text} ({counted(count, 'row')})"


def named_judges(judging: JudgeOptions) -> list[object]:
    """The judges that were named, each once. Python may give one by itself, or a function."""
    given = judging.judge
    if not isinstance(given, list | tuple):
        given = [] if given is None else [given]
    return list(dict.fromkeys(given))


def _judges_to_run(
    source: LabelledFiles, rubric: Rubric | None, judging: JudgeOptions
) -> list[object]:
    table, default = source.table, default_judge() or "local"
    if named := named_judges(judging):
        return named
    if judging.escalate:
        return ["local" if is_llm(default) else default]
    # With several raters and no word about a judge, their own agreement is the question.
    if table.grades or not (rubric or judging.api_base or len(table.raters) < 2):
        return []
    if not source.first.has_answers:
        raise UsageError(
            "Name the column of a judge's grades, as in --judge-column NAME. "
            f"{source.first.name} has {', '.join(source.first.table.columns)}."
        )
    return [default]


def _options_of_each(choices: Sequence[object], judging: JudgeOptions) -> dict[str, JudgeOptions]:
    """By name, each judge's own settings. With `escalate`, an offline judge is also tried so."""
    shared = replace(judging, judge=None)
    names = [c if isinstance(c, str) else getattr(c, "__name__", type(c).__name__) for c in choices]
    if len(set(names)) < len(names):
        raise UsageError(f"Two of the judges have the same name: {', '.join(names)}. Rename one.")
    loaded = dict(zip(names, with_own_code(replace(shared, judge=choices)).judge, strict=True))
    models = [name for name in names if is_llm(loaded[name])]
    # Each judge is built alone, so none of them can see that another would get its key.
    refuse_shared_key([*models, shared.escalate], shared)
    offline = JudgeOptions() if models or is_llm(shared.escalate) else shared
    options = {}
    for name in names:
        settings = shared if name in models else offline
        options[name] = replace(settings, judge=loaded[name], escalate=None)
    if shared.escalate:
        # With no judge to escalate from, building one of these says so.
        for name in [name for name in names if name not in models] or names:
            options[f"{name}, escalating to {shared.escalate}"] = replace(shared, judge=name)
    return options

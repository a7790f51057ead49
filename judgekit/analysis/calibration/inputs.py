"""The files of a calibration or an alignment, read into one table."""

from collections.abc import Sequence

from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import LabelOptions
from judgekit.core.types import Case
from judgekit.results import GradeTable, Metric, ResultsFile, load_table
from judgekit.results.by_parts import holds_lists
from judgekit.results.labels import BY_RATER, LabelColumn, all_columns, find_judges, find_raters
from judgekit.rubrics import Rubric, load_rubric


class LabelledFiles:
    """The first file holds the cases. With no `--by`, the first of `usual_slices` in it is used."""

    def __init__(
        self,
        files: Sequence[ResultsFile],
        options: LabelOptions,
        limit: int | None,
        usual_slices: Sequence[str],
        rubric: Rubric | None,
    ) -> None:
        self.files, self.first, self.options = files, files[0], options
        labelled = (file.labelled_metric for file in files)
        self.metric = options.metric or next(filter(None, labelled), None)
        self.recorded = find_judges(files, options.judge_column)
        self.raters = find_raters(files, options.human or self._column_of_the_metric(rubric))
        # A file that maps names to items to grades holds judges, if the raters are in another.
        is_by_judge = self.first.table.format == BY_RATER and not options.judge_column
        if is_by_judge and all(each.source is not self.first for each in self.raters):
            self.recorded += all_columns(self.first)
        _refuse_overlap(self.raters, self.recorded)
        by = options.by or list(filter(None, map(self.first.find, usual_slices)))[:1]
        self.in_parts = self._labels_are_of_parts(rubric)
        """Whether a list of labels has one for each part of its row."""
        self.table = load_table(
            files,
            self.recorded,
            self.raters,
            by_judge=True,
            metric=self.metric,
            by=by,
            limit=limit,
            keep_lists=self.in_parts,
        )

    def _column_of_the_metric(self, rubric: Rubric | None) -> list[str]:
        """A column such as `human_steps` is for that metric, where `human` may be for another."""
        if len(self.files) > 1:
            return []
        if named := rubric or self.graded_metric:
            column = self.first.find(f"human_{self.metric or named.name}")
            return [column] if column else []
        column = self.first.find("human_steps")
        return [column] if column and any(map(holds_lists, self.recorded)) else []

    def _labels_are_of_parts(self, rubric: Rubric | None) -> bool:
        """Beside a judge with one grade for a row, a list holds the labels of several raters."""
        metric = self.graded_metric
        has_parts = bool(rubric.parts if rubric else metric and metric.wording.parts)
        if not (has_parts or any(map(holds_lists, self.recorded))):
            return False
        return any(map(holds_lists, self.raters))

    @property
    def graded_metric(self) -> Metric | None:
        """The metric of the first file's own verdicts, if it has any."""
        return self.first.metric(self.metric)

    def implied_rubric(self) -> Rubric:
        """The rubric for a judge to run with, when none is named."""
        metric = self.graded_metric
        if metric and metric.rubric and not metric.builtin:
            raise UsageError(
                f"{self.first.name} was graded with your own rubric, {metric.rubric}. To run "
                "another judge, give it again with --rubric or --criteria."
            )
        usual = "pairwise" if "answer_a" in self.first.fields else "semantic"
        return load_rubric(metric.rubric if metric else None, default=usual)

    def refuse_no_labels(self, warnings: Sequence[str]) -> None:
        """Raises DataError, unless the user said that there are no labels."""
        if self.options.human != ("",):
            names = ", ".join(self.table.raters or self.options.human)
            why = " ".join(warnings) or "Fill some in, and try again."
            raise DataError(f"No row has a label in {names}. {why}")


def mark_quoted_rows(table: GradeTable, rubric: Rubric | None) -> None:
    """Marks the rows that a rubric quotes as examples. Recorded grades do not say which."""
    if rubric is None or (rubric.original or rubric).builtin:
        return
    for index, row in enumerate(table.file.rows(table.own_size)):
        texts = table.file.texts(row.source)
        del texts["reference"]
        if rubric.quotes(Case(**texts)):  # type: ignore[arg-type]
            for grades in table.grades.values():
                grades.in_prompt.add(index)


def _refuse_overlap(raters: Sequence[LabelColumn], judges: Sequence[LabelColumn]) -> None:
    judged = {(pick.source, pick.column, pick.key) for pick in judges}
    if raters and all((pick.source, pick.column, pick.key) in judged for pick in raters):
        raise UsageError(f"{raters[0].name} is named as both the rater and the judge. Pick two.")

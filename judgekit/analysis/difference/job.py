"""The work of `diff`."""

from collections.abc import Sequence

from judgekit.analysis.difference.pairing import PairedTables
from judgekit.analysis.difference.report import diff_report
from judgekit.analysis.human_labels import HumanLabels
from judgekit.core.errors import UsageError
from judgekit.core.options import DiffOptions
from judgekit.results import (
    GradeTable,
    JobResult,
    ResultsFile,
    ResultsWriter,
    grade_columns,
    load_table,
)


class DiffJob:
    """`limit` cuts the baseline, which says which rows are compared."""

    def __init__(
        self, old: ResultsFile, new: ResultsFile, options: DiffOptions, limit: int | None
    ) -> None:
        if options.human and len(options.metric) > 1:
            raise UsageError("Labels are for one metric. With --human, give --metric once.")
        metric = next(iter(options.metric), None)
        humans = HumanLabels(options.human, [old, new], metric)
        self.inputs = [file.path for file in (old, new, *humans.sheets)]

        def load(file: ResultsFile, by: Sequence[str], limit: int | None) -> GradeTable:
            files, raters = humans.of(file)
            columns = grade_columns(file, options.judge_column)
            return load_table(files, columns, raters, by=by, mapping=options.mapping, limit=limit)

        before, after = load(old, (), limit), load(new, options.by, None)
        labelled = None
        if options.human:
            labelled = metric or humans.metric
            if not grade_columns(new, options.judge_column) and (own := new.metric(labelled)):
                labelled = own.name
            labelled = labelled or next(iter(after.grades))
        self._paired = PairedTables(before, after, options, labelled)
        self._paired.require_pairs()
        if limit:
            self._paired.only_new = self._paired.only_new[:0]

    def run(self, writer: ResultsWriter | None) -> JobResult:
        paired = self._paired
        failed = max(each.unscored.failed for each in paired.metrics.values())
        # A few unscored rows are allowed for, and a gate has its own say on them.
        allowed = paired.options.max_unscored * paired.headline.n + 1e-9
        is_incomplete = paired.objections is None and failed > allowed
        notices = []
        for table in (paired.old, paired.new):
            systems = table.file.fields.get("system") if paired.by_system else None
            notices += table.notices({"systems": [systems]})
        return JobResult(
            report=diff_report(paired),
            page=lambda: diff_report(paired, page=True),
            notices=[*dict.fromkeys(notices), f"Rows are paired by {paired.paired_by}."],
            warnings=paired.warnings,
            scored=paired.headline.n,
            failed=failed if is_incomplete else 0,
            objections=paired.objections,
            findings=paired,
        )

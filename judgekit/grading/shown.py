"""A results file's rows as cases to show. Unlike grading, showing never refuses a row."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError
from judgekit.core.types import CASE_FIELDS, Case, Image, Verdict
from judgekit.datasets import as_text, load_image
from judgekit.grading.cases import CaseMaker
from judgekit.reports import RowView
from judgekit.reports.names import ShortNames
from judgekit.results import GradedRow, GradeTable, ResultsFile
from judgekit.rubrics import load_rubric

_MISSING = Image(b"", "a missing picture")


class RowViews(CaseMaker):
    """Pictures are looked for beside the file, and then in `folders`."""

    def __init__(self, file: ResultsFile, folders: Sequence[Path] = ()) -> None:
        self._file, self._folders = file, [file.path.parent, *folders]
        rubrics = {n: r for n, each in file.metrics.items() if (r := file.builtin_rubric(each))}
        self._about_reference = [n for n, r in rubrics.items() if r.parts == "reference-claims"]
        # A rubric that asks for nothing, and reads every field that it is given.
        pairwise = "answer_a" in file.fields
        rubric = replace(
            load_rubric("pairwise" if pairwise else "semantic"),
            requires=("answer_a",) if pairwise else (),
            parts="checklist",
            multi_turn=any(each.multi_turn for each in rubrics.values()),
            builtin=False,
        )
        super().__init__(rubric, file.table, from_chat=file.answers_in_chat)
        self._problems: list[str] = []

    def case(self, row: GradedRow) -> Case:
        file, self._problems = self._file, []
        values = {f: row.source.get(c) for f, c in file.fields.items() if f in CASE_FIELDS}
        try:
            # Steps are numbered as their judge saw them, so no two messages may be joined.
            case = self._run_case(values, row) if file.holds_runs else self._make(values, row.id)
        except DataError:  # Such as a row whose answer failed.
            case = self._what_can_be_read(values, row)
        history = tuple(
            replace(m, parts=tuple("[picture]" if p is _MISSING else p for p in m.parts))
            for m in case.history
        )
        images = tuple(image for image in case.images if image is not _MISSING)
        return replace(case, history=history, images=images)

    def _run_case(self, values: Mapping[str, Any], row: GradedRow) -> Case:
        in_run = ("history", "question", "prediction")
        rest = {name: value for name, value in values.items() if name not in in_run}
        return replace(self._what_can_be_read(rest, row), history=self._run(values))

    def view(self, row: GradedRow, fields: Mapping[str, str] = {}, title: str = "") -> RowView:
        """With every verdict, `fields`, and then the row's other columns."""
        file, case = self._file, self.case(row)
        verdicts: dict[str, Verdict] = {
            name: verdict
            for name, verdict in row.verdicts.items()
            if row.metrics[name].is_rubric  # A criterion is shown as a part of its rubric.
        }
        seen = {"id", *(column for f, column in file.fields.items() if f in CASE_FIELDS)}
        rest = self.columns(row, [column for column in row.source.values if column not in seen])
        names = list(dict.fromkeys(each.judge for each in row.metrics.values() if each.judge))
        short = ShortNames([*names, *row.others])
        judges = {"Judge": " and ".join(map(short, names))}
        verdicts.update({short(name): verdict for name, verdict in row.others.items()})
        shown = {**fields, **self.problems, **judges, **rest}
        title = title or f"Row {row.id}"
        return RowView(title, case, verdicts, shown, self._about_reference)

    @property
    def problems(self) -> dict[str, str]:
        """What could not be shown of the last case."""
        return {"Not shown": "\n".join(dict.fromkeys(self._problems))}

    def columns(self, row: GradedRow, names: Collection[str]) -> dict[str, str]:
        own = (name for name in names if name not in self._file.added_columns)
        return {name: as_text(row.source.get(name)) or "" for name in own}

    def _what_can_be_read(self, values: Mapping[str, Any], row: GradedRow) -> Case:
        fields: dict[str, Any] = {}
        for name, value in values.items():
            try:
                fields[CASE_FIELDS[name].attribute] = self._read(name, value)
            except DataError:
                fields.setdefault("extra", {})[name] = as_text(value) or ""
        return Case(id=row.id, **fields)

    def _picture(self, source: Any) -> Image:
        if isinstance(source, str) and source.startswith(("http://", "https://")):
            return super()._picture(source)
        for folder in self._folders[:-1]:
            with suppress(DataError):
                return load_image(source, folder)
        try:
            return load_image(source, self._folders[-1])
        except DataError as error:
            self._problems.append(str(error))
            return _MISSING


def views_of(table: GradeTable, rows: Sequence[int]) -> dict[int, RowView]:
    """Those rows of a table, each as a page shows it."""
    views = RowViews(table.file)
    return {index: views.view(row) for index, row in table.read(rows)}

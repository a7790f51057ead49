"""The flags that several commands share, in groups."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from judgekit.cli.command import say
from judgekit.errors import UsageError

if TYPE_CHECKING:
    from judgekit.reports import Report

RubricFlag = Annotated[
    str | None, Option("--rubric", metavar="NAME", help="A built-in rubric, or a .j2 file.")
]
CriteriaFlag = Annotated[
    list[str] | None,
    Option("--criteria", metavar="TEXT", help="A pass/fail check in one sentence. Repeatable."),
]
OutFlag = Annotated[
    Path | None,
    Option("--out", metavar="ROWS.jsonl", help="Write each row with its verdict (or .csv, .xlsx)."),
]


@dataclass(frozen=True)
class FileFlags:
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=NAME", help="The column that holds a field. Repeatable."),
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Use the first N rows.")] = None

    @property
    def chosen(self) -> dict[str, str]:
        """The column that the user named for each field."""
        chosen = {}
        for pair in self.column or ():
            field, equals, name = pair.partition("=")
            if not equals:
                raise UsageError(
                    f"--column takes FIELD=NAME, as in prediction=output, not {pair!r}."
                )
            chosen[field.strip()] = name.strip()
        return chosen


@dataclass(frozen=True)
class ReportFlags:
    report: Annotated[
        Path | None, Option(metavar="PAGE.html", help="Write the report (or .md, .json, .txt).")
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False

    def show(self, report: "Report") -> None:
        if self.as_json:
            print(report.json(), end="")
        else:
            report.print()

    def deliver(self, report: "Report", page: "Report | None" = None) -> None:
        """Print the report, and save it (or a fuller `page`) if a file was named."""
        try:
            self.show(report)
        finally:  # A closed pipe must not cost the file.
            if self.report is not None:
                say(f"Wrote {(page or report).save(self.report)}")

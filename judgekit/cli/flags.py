"""The flags that several commands share, beyond the options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from judgekit.cli.command import Flags
from judgekit.core.options import FileOptions

RubricFlag = Annotated[
    list[str] | None, Option("--rubric", metavar="NAME", help="A built-in rubric, or a .j2 file.")
]
CriteriaFlag = Annotated[
    list[str] | None,
    Option("--criteria", metavar="TEXT", help="A pass/fail check in one sentence. Repeatable."),
]
ByFlag = Annotated[
    list[str] | None, Option("--by", metavar="COLUMN", help="Break the figures down. Repeatable.")
]
OutFlag = Annotated[
    Path | None,
    Option("--out", metavar="ROWS.jsonl", help="Write each row with its verdict (or .csv, .xlsx)."),
]
ColumnsOnly = Annotated[FileOptions, Flags(FileOptions, without=["sheet", "limit"])]
JsonFlag = Annotated[bool, Option("--json", help="Print the figures as JSON.")]


@dataclass(frozen=True)
class ReportFlags:
    report: Annotated[
        Path | None,
        Option(metavar="PAGE.html", help="Write the report (or .md, .json, .txt, .csv, .tex)."),
    ] = None
    as_json: JsonFlag = False

"""The flags that several commands share, beyond the options."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from judgekit.core.errors import UsageError

RubricFlag = Annotated[
    list[str] | None, Option("--rubric", metavar="NAME", help="A built-in rubric, or a .j2 file.")
]
CriteriaFlag = Annotated[
    list[str] | None,
    Option("--criteria", metavar="TEXT", help="A pass/fail check in one sentence. Repeatable."),
]
MetricFlag = Annotated[
    list[str] | None,
    Option("--metric", metavar="NAME", help="The rubric or criterion meant, if there are several."),
]
ByFlag = Annotated[
    list[str] | None, Option("--by", metavar="COLUMN", help="Break the figures down. Repeatable.")
]
OutFlag = Annotated[
    Path | None,
    Option("--out", metavar="ROWS.jsonl", help="Write each row with its verdict (or .csv, .xlsx)."),
]
ColumnFlag = Annotated[
    list[str] | None,
    Option(metavar="FIELD=NAME", help="The column that holds a field. Repeatable."),
]
ShowFlag = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Show raters this too. Repeatable.")
]
SeedFlag = Annotated[int, Option(min=0, metavar="N", help="Seeds the random draws.")]
JsonFlag = Annotated[bool, Option("--json", help="Print the figures as JSON.")]


def only_one(flag: str, given: Sequence[str] | None, advice: str = "") -> str | None:
    """The value of a flag that names what to run. If the last of two won, one would be dropped."""
    if len(values := list(dict.fromkeys(given or ()))) > 1:
        raise UsageError(
            f"{flag} is given {len(values)} times, and this command takes one. "
            f"{advice or 'Run it once for each.'}"
        )
    return values[0] if values else None


@dataclass(frozen=True)
class FileFlags:
    column: ColumnFlag = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Use the first N rows.")] = None

    @property
    def chosen(self) -> dict[str, str]:
        """The column that the user named for each field."""
        from judgekit.datasets import by_field

        chosen = {}
        for pair in self.column or ():
            field, equals, name = pair.partition("=")
            if not equals:
                raise UsageError(
                    f"--column takes FIELD=NAME, as in prediction=output, not {pair!r}."
                )
            chosen[field.strip()] = name.strip()
        return by_field(chosen)


@dataclass(frozen=True)
class ReportFlags:
    report: Annotated[
        Path | None,
        Option(metavar="PAGE.html", help="Write the report (or .md, .json, .txt, .csv, .tex)."),
    ] = None
    as_json: JsonFlag = False

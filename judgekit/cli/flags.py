"""The flags that several commands share, in groups."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from judgekit.cli.command import say
from judgekit.errors import UsageError

if TYPE_CHECKING:
    from judgekit.judges import JudgeOptions
    from judgekit.models import Settings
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
class JudgeFlags:
    judge: Annotated[
        list[str] | None,
        Option(
            metavar="MODEL",
            help="local, lexical, a litellm model, or openai/NAME@URL. Repeatable.",
        ),
    ] = None
    api_base: Annotated[str | None, Option(metavar="URL", help="The judge's endpoint.")] = None
    api_key_env: Annotated[
        str | None, Option(metavar="VARIABLE", help="The variable that holds the judge's key.")
    ] = None
    temperature: Annotated[
        float | None, Option(metavar="T", help="The judge's temperature: 0, or 1 with --repeats.")
    ] = None
    max_tokens: Annotated[
        int | None, Option(metavar="N", help="The room first given to the judge's reply.")
    ] = None
    repeats: Annotated[int, Option(metavar="N", help="Samples of each judge, as a jury.")] = 1
    weighted: Annotated[
        bool, Option("--weighted", help="Weight each grade by its token probabilities.")
    ] = False

    def options(self, **more: Any) -> "JudgeOptions":
        """Several --judge flags make a jury. `more` overrides, or adds a command's own options."""
        from judgekit.judges import JudgeOptions

        given: dict[str, Any] = {**asdict(self), "judge": self.judge or None, **more}
        return JudgeOptions(**given)


@dataclass(frozen=True)
class EscalationFlags:
    escalate: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="Send the rows that the local judge is unsure of to this one."
        ),
    ] = None
    escalate_below: Annotated[
        float | None, Option(metavar="P", help="The confidence under which a row is unsure.")
    ] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class CallFlags:
    concurrency: Annotated[int, Option(metavar="N", help="Calls in flight to each model.")] = 16
    no_cache: Annotated[bool, Option("--no-cache", help="Neither read nor fill the cache.")] = False
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show a prompt and the estimated cost. Call nothing.")
    ] = False
    max_cost: Annotated[
        float | None, Option(metavar="DOLLARS", help="Stop before spending more than this.")
    ] = None
    price: Annotated[
        list[str] | None,
        Option(metavar="[MODEL=]IN,OUT", help="Dollars per million tokens. Repeatable."),
    ] = None
    timeout: Annotated[float, Option(metavar="SECONDS", help="The wait for one reply.")] = 120
    patience: Annotated[
        float, Option(metavar="SECONDS", help="Give up when rate limited for this long.")
    ] = 70
    transport: Annotated[
        str, Option(metavar="auto|litellm", help="litellm also sends self-hosted calls through it.")
    ] = "auto"
    executor: Annotated[str, Option(metavar="local|ray", help="Where the work runs.")] = "local"
    ray_address: Annotated[
        str | None, Option(metavar="ADDRESS", help="The Ray cluster to join.")
    ] = None

    def settings(self) -> "Settings":
        from judgekit.models import Settings

        flags = asdict(self)
        cache, prices = not flags.pop("no_cache"), dict(map(_price, flags.pop("price") or ()))
        return Settings(cache=cache, prices=prices, **flags)


def _price(flag: str) -> tuple[str, tuple[float, float]]:
    model, _, amounts = flag.rpartition("=")
    try:
        read, written = map(float, amounts.split(","))
    except ValueError:
        raise UsageError(
            f"--price takes dollars per million input and output tokens, as in 0.5,1.5 or "
            f"openai/house=0.5,1.5, not {flag!r}."
        ) from None
    return model or "*", (read, written)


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

"""`judgekit bench`, `judgekit report` and `judgekit rollouts`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer
from typer.core import TyperGroup
from typer.main import get_command

from judgekit.benchmarks.registry import BENCHMARKS, BenchmarkEntry
from judgekit.cli.command import BAD_INPUT, Flags, command, say, with_example
from judgekit.cli.finish import finish, show
from judgekit.cli.flags import OutFlag, ReportFlags
from judgekit.core.options import (
    NOT_FOR_BENCHMARKS,
    CallOptions,
    FileOptions,
    JudgeOptions,
    SummaryOptions,
    only_one,
)


@dataclass(frozen=True)
class ModelFlags:
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A litellm model, openai/NAME@URL, or your module:function."),
    ] = None
    model_key_env: Annotated[
        str | None, Option(metavar="VARIABLE", help="The variable that holds that model's key.")
    ] = None


@dataclass(frozen=True)
class RunFlags:
    run: Annotated[
        Path | None, Option(metavar="DIR", help="Where the run is stored and resumed from.")
    ] = None
    recipe: Annotated[
        str | None, Option(metavar="NAME", help="Options from a TOML file; paper is bundled.")
    ] = None
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Run only the first N.")] = None


@dataclass(frozen=True)
class DataFlags:
    data: Annotated[
        str | None, Option(metavar="DIR", help="The benchmark's data; sample is bundled.")
    ] = None
    predictions: Annotated[
        Path | None,
        Option(metavar="PATH", help="Answers, or a tested judge's verdicts, from elsewhere."),
    ] = None


@dataclass(frozen=True)
class PreviewFlags:
    preview: Annotated[
        bool, Option("--preview", help="Show the file's keys and how they are read. Call nothing.")
    ] = False


@dataclass(frozen=True)
class NoFlags:
    pass


class BenchmarkGroup(TyperGroup):
    """Builds a benchmark's flags only when it is asked for: they would slow every command."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(BENCHMARKS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if (listed := BENCHMARKS.get(cmd_name)) is None:
            return None
        one = Typer(add_completion=False, rich_markup_mode=None)
        text = with_example(listed.summary, f"bench {cmd_name} {listed.example}")
        one.command(cmd_name, help=text)(_bench_command(cmd_name, listed))
        return get_command(one)


def _bench_command(name: str, listed: BenchmarkEntry) -> Callable[..., None]:
    def bench(
        *,
        source: Any,
        look: Any,
        tested: Any,
        place: RunFlags,
        own: Any,
        judging: Any,
        out: OutFlag = None,
        output: ReportFlags,
        calls: CallOptions,
    ) -> int:
        from judgekit.benchmarks.job import BenchJob, BenchRequest, preview

        advice = "Run each into a folder of its own, and compare them with judgekit report."
        given = asdict(source) | asdict(tested) | asdict(place)
        given["model"] = only_one("--model", given.get("model"), advice)
        request = BenchRequest(
            name, calls, judging if listed.judged else JudgeOptions(), own, **given
        )
        if listed.previews and look.preview:
            show(shown := preview(request), output.as_json)
            return BAD_INPUT if shown.data["problem"] else 0
        return finish(BenchJob(request), output, out, dry_run=calls.dry_run)

    bench.__annotations__ |= {
        "source": DataFlags if listed.judged else NoFlags,
        "look": PreviewFlags if listed.previews else NoFlags,
        "tested": NoFlags if listed.tests_judges else ModelFlags,
        "own": Annotated[Any, Flags(listed.options, overrides=True)],
        "judging": Annotated[Any, Flags(JudgeOptions, NOT_FOR_BENCHMARKS)]
        if listed.judged
        else NoFlags,
    }
    return command(bench)


@command
def report(
    files: Annotated[
        list[Path], Argument(help="A results file, a table of grades, or folders that bench wrote.")
    ],
    *,
    options: SummaryOptions,
    judge: Annotated[
        str | None, Option(metavar="NAME", help="Whose grades of a run, if not the latest judge's.")
    ] = None,
    out: OutFlag = None,
    output: ReportFlags,
    source: FileOptions,
) -> int:
    """Summarise saved grades or a run, or set several runs side by side.

    Example:
      judgekit report results.jsonl --by category --report report.html

    It calls no judge. For grades that another tool recorded, name their column with --judge-column.
    """
    from judgekit.api.reporting import report_job

    return finish(report_job(files, judge, options, source, writes_rows=bool(out)), output, out)


@command
def rollouts(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Runs of rng-pairs or rng-maze.")],
    *,
    out: Annotated[Path, Option(metavar="CHATS.jsonl", help="The file to write.")],
    layout: Annotated[
        str, Option("--format", metavar="sharegpt|openai", help="The chat format.")
    ] = "sharegpt",
) -> None:
    """Export solved RNG-Bench episodes as fine-tuning data.

    Example:
      judgekit rollouts runs/pairs --out chats.jsonl

    Only seeds from 1000000 up are exported, so that none is also used for evaluation.
    """
    from judgekit.benchmarks.rng.rollouts import export_rollouts
    from judgekit.datasets import check_outputs
    from judgekit.execution.store import FILE
    from judgekit.reports import counted

    check_outputs([out], [run / FILE for run in runs])
    exported = export_rollouts(runs, out, layout)
    say(f"Wrote {counted(exported.written, 'episode')} to {out}")
    if exported.left_out:
        say(f"Left out: {exported.reasons}.")

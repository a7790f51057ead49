"""`judgekit bench` and `judgekit report`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer
from typer.core import TyperGroup
from typer.main import get_command

from judgekit.benchmarks.registry import BENCHMARKS, BenchmarkEntry
from judgekit.cli.command import BAD_INPUT, INCOMPLETE, Flags, command, say
from judgekit.cli.flags import OutFlag, ReportFlags
from judgekit.errors import UsageError
from judgekit.options import (
    NOT_FOR_BENCHMARKS,
    CallOptions,
    JudgeOptions,
)

if TYPE_CHECKING:
    from judgekit.benchmarks.results import BenchResult


@dataclass(frozen=True)
class RunFlags:
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="A litellm model, openai/NAME@URL, or your module:function."),
    ] = None
    model_key_env: Annotated[
        str | None, Option(metavar="VARIABLE", help="The variable that holds that model's key.")
    ] = None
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
        Path | None, Option(metavar="PATH", help="Grade answers that were made elsewhere.")
    ] = None


@dataclass(frozen=True)
class PreviewFlags:
    preview: Annotated[
        bool, Option("--preview", help="Show the file's keys and how they are read. Call nothing.")
    ] = False


@dataclass(frozen=True)
class NoFlags:
    pass


class _Benchmarks(TyperGroup):
    """Builds a benchmark's flags only when it is asked for: all five would slow every command."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(BENCHMARKS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if (listed := BENCHMARKS.get(cmd_name)) is None:
            return None
        one = Typer(add_completion=False, rich_markup_mode=None)
        one.command(cmd_name, help=listed.summary)(_bench_command(cmd_name, listed))
        return get_command(one)


def register(app: Typer) -> None:
    bench = Typer(
        cls=_Benchmarks, help="Run a benchmark.", rich_markup_mode=None, no_args_is_help=True
    )
    app.add_typer(bench, name="bench")
    app.command("report")(report)


def _bench_command(name: str, listed: BenchmarkEntry) -> Callable[..., None]:
    def bench(
        *,
        source: Any,
        look: Any,
        place: RunFlags,
        own: Any,
        judging: Any,
        out: OutFlag = None,
        output: ReportFlags,
        calls: CallOptions,
    ) -> int:
        from judgekit.benchmarks.api import BenchRequest, PlannedRun, preview
        from judgekit.datasets import check_outputs

        judges = judging if listed.judged else JudgeOptions()
        request = BenchRequest(name, calls, judges, own, **asdict(source), **asdict(place))
        if listed.previews and look.preview:
            output.show(shown := preview(request))
            return BAD_INPUT if shown.data["problem"] else 0
        planned = PlannedRun(request)
        check_outputs([out, output.report], planned.inputs)
        if calls.dry_run:
            output.show(planned.dry_run())
            return 0
        result = planned.run()
        say(f"The run is in {result.run}")
        return _deliver(result, out, output)

    bench.__annotations__ |= {
        "source": DataFlags if listed.judged else NoFlags,
        "look": PreviewFlags if listed.previews else NoFlags,
        "own": Annotated[Any, Flags(listed.options, overrides=True)],
        "judging": Annotated[Any, Flags(JudgeOptions, NOT_FOR_BENCHMARKS)]
        if listed.judged
        else NoFlags,
    }
    return command(bench)


@command
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Folders that bench wrote.")],
    *,
    judge: Annotated[
        str | None, Option(metavar="NAME", help="Whose grades to show, if not the latest judge's.")
    ] = None,
    out: OutFlag = None,
    output: ReportFlags,
) -> int:
    """Rebuild a run's report, or set several runs side by side."""
    from judgekit.benchmarks.results import BenchResult, side_by_side
    from judgekit.datasets import check_outputs
    from judgekit.runs.store import FILE

    if out and len(runs) > 1:
        raise UsageError("--out writes the rows of one run. Name only one.")
    folders = [run.parent if run.name == FILE else run for run in runs]
    results = [BenchResult(folder, judge=judge) for folder in folders]
    check_outputs([out, output.report], [folder / FILE for folder in folders])
    if len(results) == 1:
        return _deliver(results[0], out, output)
    output.deliver(side_by_side(results))
    return INCOMPLETE if any(result.failed for result in results) else 0


def _deliver(result: "BenchResult", out: Path | None, output: ReportFlags) -> int:
    if out is not None:
        say(f"Wrote {result.export(out)}")
    output.deliver(result.report)
    if result.stopped:
        say(f"Error: the run stopped. {result.stopped}")
    return INCOMPLETE if result.failed else 0

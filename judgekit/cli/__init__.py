"""The command line. Its modules import the library only inside a command, to keep --help quick."""

import inspect
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from judgekit.cli.batches import cancel_batches, forget_batches, list_batches
from judgekit.cli.benchmarks import BenchmarkGroup, report, rollouts
from judgekit.cli.calibration import align, calibrate, diff, label, rank
from judgekit.cli.flags import JsonFlag
from judgekit.cli.grading import compare, probe, score
from judgekit.cli.listings import check_rubrics, clear_cache, list_rubrics, show_cache, show_rubric
from judgekit.cli.review import review
from judgekit.resources import __version__

app = typer.Typer(
    name="judgekit",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # It would print local variables, and so perhaps a key.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"judgekit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Grade model answers with a judge, and see how far that judge can be trusted.

    Exit status: 0 done; 1 a gate failed; 2 bad input; 3 rows are unscored or the run stopped;
    130 interrupted.
    """


def _group(name: str, text: str, commands: dict[str, Callable[..., None]]) -> None:
    """Commands under one name. The first also runs when none is named."""
    group, first = typer.Typer(help=text, rich_markup_mode=None), next(iter(commands.values()))

    @group.callback(invoke_without_command=True)
    def by_default(context: typer.Context, as_json: JsonFlag = False) -> None:
        if context.invoked_subcommand is None:
            first(**dict.fromkeys(inspect.signature(first).parameters) | {"as_json": as_json})

    for child, function in commands.items():
        group.command(child)(function)
    app.add_typer(group, name=name)


_LOOP = (score, compare, review, label, calibrate, align, diff, rank)
for _command in (*_LOOP, probe, report, rollouts):
    app.command()(_command)
app.add_typer(
    typer.Typer(
        cls=BenchmarkGroup, help="Run a benchmark.", rich_markup_mode=None, no_args_is_help=True
    ),
    name="bench",
)
_group(
    "rubrics",
    "List, show and check rubrics.",
    {"list": list_rubrics, "show": show_rubric, "check": check_rubrics},
)
_group(
    "batches",
    "List, cancel or forget the batches that --batch has sent.",
    {"list": list_batches, "cancel": cancel_batches, "forget": forget_batches},
)
_group("cache", "Show or clear the cache of replies.", {"show": show_cache, "clear": clear_cache})


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="judgekit")

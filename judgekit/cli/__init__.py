"""The command line. Its modules import the library only inside a command, to keep --help quick."""

import inspect
import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from judgekit.cli.batches import cancel_batches, forget_batches, list_batches
from judgekit.cli.benchmarks import BenchmarkGroup, report, rollouts
from judgekit.cli.calibration import align, calibrate, diff, label, rank
from judgekit.cli.command import with_example
from judgekit.cli.flags import JsonFlag
from judgekit.cli.grading import compare, probe, score
from judgekit.cli.listings import check_rubrics, clear_cache, list_rubrics, show_cache, show_rubric
from judgekit.cli.project import history, init, run
from judgekit.cli.review import review
from judgekit.cli.triage import triage
from judgekit.core.resources import __version__

SECTIONS = {
    "Run your app": ("init", "run", "history"),
    "1. Grade": ("score", "compare", "report", "triage"),
    "2. Review and label": ("review", "label"),
    "3. Check the judge": ("calibrate", "probe"),
    "4. Improve the judge": ("align",),
    "5. Gate or rank": ("diff", "rank"),
    "Benchmarks": ("bench", "rollouts"),
    "Housekeeping": ("rubrics", "batches", "cache"),
}


class _BySection(TyperGroup):
    """Lists the commands in the order in which they are used."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), self.commands[n].get_short_help_str(80)) for n in names]
                )


app = typer.Typer(
    name="judgekit",
    cls=_BySection,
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

    Each command's own --help opens with an example.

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


_LOOP = (score, compare, triage, review, label, calibrate, probe, align, diff, rank)
for _command in (init, run, history, *_LOOP, report, rollouts):
    app.command()(_command)
app.add_typer(
    typer.Typer(
        cls=BenchmarkGroup,
        help=with_example("Run a benchmark.", "bench rng-pairs --model optimal --size 4x4"),
        rich_markup_mode=None,
        no_args_is_help=True,
    ),
    name="bench",
)
_group(
    "rubrics",
    with_example("List, show and check rubrics.", "rubrics show faithfulness --prompt"),
    {"list": list_rubrics, "show": show_rubric, "check": check_rubrics},
)
_group(
    "batches",
    with_example("List, cancel or forget the batches that --batch has sent.", "batches"),
    {"list": list_batches, "cancel": cancel_batches, "forget": forget_batches},
)
_group(
    "cache",
    with_example("Show or clear the cache of replies.", "cache"),
    {"show": show_cache, "clear": clear_cache},
)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="judgekit")

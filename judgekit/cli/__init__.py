"""The command line. Its modules import the library only inside a command, to keep --help quick."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from judgekit import __version__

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


for _name in (
    "grading",
    "calibration",
    "diff",
    "probe",
    "benchmarks",
    "rollouts",
    "rubrics",
    "cache",
):
    import_module(f"judgekit.cli.{_name}").register(app)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="judgekit")

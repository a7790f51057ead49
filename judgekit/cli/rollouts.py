"""`judgekit rollouts`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from judgekit.cli.command import command, say


def register(app: Typer) -> None:
    app.command("rollouts")(rollouts)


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

    Only seeds from 1000000 up are exported, so that none is also used for evaluation.
    """
    from judgekit.benchmarks.rng.rollouts import export_rollouts
    from judgekit.datasets import check_outputs
    from judgekit.reports import counted
    from judgekit.runs.store import FILE

    check_outputs([out], [run / FILE for run in runs])
    exported = export_rollouts(runs, out, layout)
    say(f"Wrote {counted(exported.written, 'episode')} to {out}")
    if exported.left_out:
        say(f"Left out: {exported.reasons}.")

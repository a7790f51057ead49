"""`judgekit review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from judgekit.cli.command import command, say
from judgekit.cli.flags import ColumnsOnly
from judgekit.core.options import ReviewOptions


@command
def review(
    results: Annotated[list[Path], Argument(help="Results files, or the folders of runs.")],
    *,
    options: ReviewOptions,
    source: ColumnsOnly,
) -> None:
    """Read, filter and label results in the browser.

    Example:
      judgekit review results.jsonl

    It prints the page's URL, and serves it on this machine until Ctrl-C. Labels are saved beside
    the results, where `judgekit calibrate RESULTS` finds them.
    """
    from judgekit.api.labelling import start_review

    server = start_review(results, options, source.columns)
    print(server.url, flush=True)
    if options.rater is None:
        say("It opens on the verdicts. To label blind, start with --rater NAME instead.")
    say("Ctrl-C stops the server.")
    server.wait()

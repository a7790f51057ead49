"""`judgekit review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from judgekit.cli.command import command, say
from judgekit.cli.flags import ColumnFlag, FileFlags, SeedFlag, ShowFlag


@command
def review(
    results: Annotated[list[Path], Argument(help="Results files, or the folders of runs.")],
    *,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port, if not any free one.")
    ] = 0,
    no_open: Annotated[bool, Option("--no-open", help="Do not open a browser.")] = False,
    rater: Annotated[str, Option(metavar="NAME", help="Whose labels these are.")] = "human",
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="Label only this metric. Repeatable.")
    ] = None,
    limit: Annotated[
        int, Option("--limit", "-n", min=1, metavar="N", help="The rows in a round of labelling.")
    ] = 100,
    human: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Labels that the file has. Repeatable.")
    ] = None,
    show: ShowFlag = None,
    pictures: Annotated[
        Path, Option(metavar="DIR", help="Where pictures are, if not beside the results.")
    ] = Path(),
    column: ColumnFlag = None,
    seed: SeedFlag = 0,
) -> None:
    """Read, filter and label results in the browser.

    Example:
      judgekit review results.jsonl

    It prints the page's URL, and serves it on this machine until Ctrl-C. Labels are saved beside
    the results, where `judgekit calibrate RESULTS` finds them.
    """
    from judgekit.review.files import ReviewedFile
    from judgekit.review.labeller import SampleSettings
    from judgekit.review.server import ReviewApp, serve

    chosen = FileFlags(column).chosen
    first = metric[0] if metric else None
    files = [
        ReviewedFile(p, chosen, human or (), [pictures], first) for p in dict.fromkeys(results)
    ]
    app = ReviewApp(files, SampleSettings(metric or (), limit, seed, show or ()), rater)

    def announce(url: str) -> None:
        print(url, flush=True)
        say("To label without seeing a verdict first, add #view=label to it. Ctrl-C stops.")

    serve(app, port, announce=announce, browse=not no_open)

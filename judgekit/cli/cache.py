"""`judgekit cache`."""

from typing import Annotated

from typer import Context, Option, Typer

from judgekit.cli.command import command
from judgekit.cli.flags import ReportFlags
from judgekit.cli.rubrics import JsonFlag


def register(app: Typer) -> None:
    cache = Typer(help="Show or clear the cache of replies.", rich_markup_mode=None)
    cache.callback(invoke_without_command=True)(_show_by_default)
    cache.command("show")(show)
    cache.command("clear")(clear)
    app.add_typer(cache, name="cache")


def _show_by_default(context: Context, as_json: JsonFlag = False) -> None:
    if context.invoked_subcommand is None:
        show(as_json=as_json)


@command
def show(as_json: JsonFlag = False) -> None:
    """Show where the cache is, and what it holds. JUDGEKIT_CACHE_DIR moves it."""
    from contextlib import closing

    from judgekit.models.cache import Cache
    from judgekit.reports import Block, Note, Report, Table, counted

    with closing(Cache()) as cache:
        counts = cache.counts()
    size = cache.path.stat().st_size if cache.path and cache.path.exists() else 0
    entries = sum(counts.values())
    blocks: list[Block] = [
        Note(
            f"{cache.path}\n{counted(entries, 'reply', 'replies')}, {size / 1e6:.1f} MB", "verbatim"
        ),
        Table(["Model", "Replies"], list(counts.items())),
    ]
    data = {"path": str(cache.path), "bytes": size, "entries": entries, "models": counts}
    ReportFlags(as_json=as_json).show(Report("Cache", blocks, data))


@command
def clear(
    model: Annotated[
        str | None, Option(metavar="NAME", help="Only this model's replies, as `show` names it.")
    ] = None,
) -> None:
    """Delete cached replies. They will be paid for again if they are needed."""
    from contextlib import closing

    from judgekit.models.cache import Cache
    from judgekit.reports import counted

    with closing(Cache()) as cache:
        before = sum(cache.counts().values())
        cache.clear(model)
        print(f"Deleted {counted(before - sum(cache.counts().values()), 'reply', 'replies')}.")

"""`judgekit batches`: the batches that are pending at a provider."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from judgekit.cli.command import command
from judgekit.cli.finish import show
from judgekit.cli.flags import JsonFlag
from judgekit.core.errors import UsageError
from judgekit.core.options import parse_headers

if TYPE_CHECKING:
    from judgekit.models.batches.pending import PendingBatch, PendingFolder

HeaderFlag = Annotated[
    list[str] | None, Option(metavar="NAME:VALUE", help="A header that the host needs. Repeatable.")
]
Names = Annotated[list[str], Argument(metavar="BATCH...", help="As the list names them, or all.")]


def _folder() -> "PendingFolder":
    from judgekit.models.batches.pending import PendingFolder
    from judgekit.models.cache import Cache

    path = Cache().path
    assert path is not None
    return PendingFolder(path)


def _named(names: list[str]) -> "list[PendingBatch]":
    known = {pending.name: pending for pending in _folder().all()}
    if names == ["all"]:
        return list(known.values())
    for name in (name for name in names if name not in known):
        raise UsageError(f"No batch {name!r} is pending. See: judgekit batches")
    return [known[name] for name in dict.fromkeys(names)]


@command
def list_batches(as_json: JsonFlag = False, header: HeaderFlag = None) -> None:
    """List the pending batches, with the state that each provider reports.

    Example:
      judgekit batches list --json
    """
    from datetime import datetime

    from judgekit.execution import run_sync
    from judgekit.models.batches.managing import describe
    from judgekit.reports import Note, Report, Table

    records = _folder().all()
    found: list[dict[str, Any]] = [
        {
            "id": each.name,
            "model": each.model,
            "requests": each.size,
            "sent": datetime.fromtimestamp(each.created).astimezone().isoformat(" ", "minutes"),
            "state": run_sync(describe(each, parse_headers(header or []))),
        }
        for each in records
        if each.keys
    ]
    undeleted = [each.name for each in records if each.to_be_deleted]
    table = Table(
        ["Batch", "Model", "Requests", "Sent", "State"], [[*each.values()] for each in found]
    )
    advice = (
        "To collect a batch, run the command that sent it again." if found else "There is none."
    )
    if undeleted:
        advice += (
            f" Not yet deleted at the provider: {', '.join(undeleted)}. To try again, run "
            "judgekit batches cancel BATCH."
        )
    data = {"batches": found, "undeleted": undeleted}
    show(Report("Pending batches", [table, Note(advice)], data), as_json)


@command
def cancel_batches(names: Names, header: HeaderFlag = None) -> None:
    """Cancel pending batches, and delete them at the provider.

    Example:
      judgekit batches cancel all

    Requests that have finished are still charged for, and can be collected.
    """
    from judgekit.execution import run_sync
    from judgekit.models.batches.managing import cancel
    from judgekit.reports import printable

    for pending in _named(names):
        outcome = run_sync(cancel(pending, _folder(), parse_headers(header or [])))
        print(printable(f"{pending.name}: {outcome}"))


@command
def forget_batches(names: Names, header: HeaderFlag = None) -> None:
    """Give up batches with their replies: cancel them, and delete them at the provider.

    Example:
      judgekit batches forget all

    Their requests may be bought again.
    """
    from judgekit.execution import run_sync
    from judgekit.models.batches.managing import forget
    from judgekit.reports import printable

    for pending in _named(names):
        outcome = run_sync(forget(pending, _folder(), parse_headers(header or [])))
        print(printable(f"{pending.name}: {outcome}"))

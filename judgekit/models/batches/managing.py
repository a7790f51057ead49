"""Listing, cancelling and forgetting pending batches, outside any run."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from judgekit.core.errors import UsageError
from judgekit.models.batches.deleting import TIMEOUT_SECONDS, delete
from judgekit.models.batches.pending import PendingBatch, PendingFolder
from judgekit.models.batches.services import BatchService, Gone
from judgekit.models.faults import Fault
from judgekit.models.services import service_of
from judgekit.models.spec import ModelSpec

Headers = Mapping[str, str] | None


async def describe(pending: PendingBatch, headers: Headers) -> str:
    """Its state in words, from the provider if that can be asked."""
    if pending.responses is not None:
        return f"ended, with {len(pending.responses):,} replies still to be read"
    if not pending.certain:
        return "submitted, but its id did not come back"
    try:
        async with _connected(pending, headers) as service, asyncio.timeout(TIMEOUT_SECONDS):
            status = await service.status(pending.ids[0])
    except UsageError as error:
        return f"unknown: {error}"
    return f"{status.state}, {status.finished:,} of {pending.size:,} done"


async def cancel(pending: PendingBatch, folder: PendingFolder, headers: Headers) -> str:
    """Returns what became of it. Its record stays while it may hold paid replies."""
    outcome = "It has ended already."
    if pending.responses is None:
        async with _connected(pending, headers) as service, asyncio.timeout(TIMEOUT_SECONDS):
            outcome = await _stop(service, pending)
    pending.cancelled = True
    folder.save(pending)
    return f"{outcome} {await _try_to_delete(pending, folder, headers)}"


async def _stop(service: BatchService, pending: PendingBatch) -> str:
    if not pending.certain:
        ids = await service.find(pending)
        if not ids:
            pending.end_with({})
            return "It never became a batch."
        if not service.tags:
            raise UsageError(
                f"The batch {pending.name} may be {' or '.join(ids)}, but that may also be "
                "somebody else's. Check, and cancel it in the provider's console."
            )
        pending.ids = ids
        pending.certain = True
    if (await service.status(pending.ids[0])).state != "running":
        return "It is no longer running."
    await service.cancel(pending.ids[0])
    return "It is being cancelled. The same command will collect what it had finished."


async def forget(pending: PendingBatch, folder: PendingFolder, headers: Headers) -> str:
    """Give up its replies, even if the provider cannot be reached. Returns what became of it."""
    has_no_id = not pending.certain and pending.responses is None
    pending.cancelled = True
    pending.end_with({})
    folder.save(pending)
    outcome = await _try_to_delete(pending, folder, headers)
    if has_no_id and pending.deleted and not pending.certain:
        outcome = "Its id is unknown. If it became a batch, delete it in the provider's console."
    return f"It is forgotten. {outcome}"


async def _try_to_delete(pending: PendingBatch, folder: PendingFolder, headers: Headers) -> str:
    problem = None
    if not pending.deleted:
        try:
            async with _connected(pending, headers) as service:
                problem = await delete(service, pending, folder)
        except UsageError as error:
            problem = str(error).rstrip(".")
    if problem is None:
        return "Nothing of it is left to delete at the provider."
    return (
        f"It is not yet deleted at the provider: {problem}. The next run of {pending.model} "
        "tries again, and so does this command."
    )


@asynccontextmanager
async def _connected(pending: PendingBatch, headers: Headers) -> AsyncIterator[BatchService]:
    spec = ModelSpec.parse(pending.model, api_key_env=pending.key_variable, headers=headers)
    found = service_of(spec)
    if found is None or found.address != pending.url:
        raise UsageError(f"It was sent to {pending.url}. Set the base URL as it was then.")
    service = BatchService.of(found)
    try:
        yield service
    except (Fault, Gone, TimeoutError) as error:
        raise UsageError(service.quote(error) or "No reply came.") from None
    finally:
        await service.aclose()

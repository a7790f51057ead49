"""Listing and cancelling pending batches, outside any run."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from judgekit.errors import UsageError
from judgekit.models.batches.pending import PendingBatch, PendingFolder
from judgekit.models.batches.services import BatchService
from judgekit.models.faults import Fault, known_secrets, redact
from judgekit.models.services import service_of
from judgekit.models.spec import ModelSpec

_SECONDS = 30


async def describe(pending: PendingBatch, headers: Mapping[str, str] | None) -> str:
    """Its state in words, from the provider if that can be asked."""
    if pending.responses is not None:
        return f"ended, with {len(pending.responses):,} replies still to be read"
    if not pending.certain:
        return "submitted, but its id did not come back"
    try:
        async with _connected(pending, headers) as service:
            status = await service.status(pending.ids[0])
    except UsageError as error:
        return f"unknown: {error}"
    return f"{status.state}, {status.finished:,} of {pending.size:,} done"


async def cancel(
    pending: PendingBatch, folder: PendingFolder, headers: Mapping[str, str] | None
) -> str:
    """Returns what became of it. Its record stays while it may hold paid replies."""
    if pending.responses is not None:
        return "It has ended already."
    async with _connected(pending, headers) as service:
        ids = pending.ids if pending.certain else await service.find(pending)
        if not ids:
            folder.remove(pending)
            return "It never reached the provider."
        if not (pending.certain or service.tags):
            raise UsageError(
                f"The batch {pending.name} may be {' or '.join(ids)}, but that may also be "
                "somebody else's. Check, and cancel it in the provider's console."
            )
        if (await service.status(ids[0])).state != "running":
            return "It is no longer running."
        await service.cancel(ids[0])
    return "It is being cancelled. The same command will collect what it had finished."


@asynccontextmanager
async def _connected(
    pending: PendingBatch, headers: Mapping[str, str] | None
) -> AsyncIterator[BatchService]:
    spec = ModelSpec.parse(pending.model, api_key_env=pending.key_variable, headers=headers)
    found = service_of(spec)
    if found is None or found.url.partition("?")[0] != pending.url:
        raise UsageError(f"It was sent to {pending.url}. Set the base URL as it was then.")
    service = BatchService.of(found)
    try:
        async with asyncio.timeout(_SECONDS):
            yield service
    except (Fault, TimeoutError) as error:
        secrets = known_secrets(spec.api_key(), *(headers or {}).values())
        raise UsageError(redact(str(error), secrets)[:400] or "No reply came.") from None
    finally:
        await service.http.close()

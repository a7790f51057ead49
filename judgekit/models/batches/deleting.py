"""Deleting a batch's requests and replies at the provider, once they are not needed there."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import aclosing, suppress

from judgekit.core.errors import UsageError
from judgekit.models.batches.pending import PendingBatch, PendingFolder
from judgekit.models.batches.services import LINES_A_SECOND, BatchService, BatchStatus, Gone
from judgekit.models.faults import Fault
from judgekit.models.services import Service
from judgekit.models.spec import ModelSpec

TIMEOUT_SECONDS = 30
_log = logging.getLogger("judgekit")


async def delete(service: BatchService, pending: PendingBatch, folder: PendingFolder) -> str | None:
    """Try once. Returns what stood in the way, in which case the record stays for another try."""
    seconds = TIMEOUT_SECONDS
    if pending.responses is None:  # What it had finished is downloaded first.
        seconds += pending.size // LINES_A_SECOND
    try:
        async with asyncio.timeout(seconds):
            status = await _final_status(service, pending)
            if pending.responses is None and pending.certain and status is None:
                return "the provider does not know the batch"
            if pending.responses is None and status and status.is_over:
                await _keep_replies(service, pending, status, folder)
            await _delete_if_offered(service, pending, status)
        if status and not status.is_over:
            return "the batch has not ended yet"
    except Fault as fault:
        return service.quote(fault)
    except TimeoutError:
        return "no reply came"
    except UsageError as error:  # Such as a missing key.
        return str(error).rstrip(".")
    except (LookupError, TypeError, AttributeError) as error:  # The run's grades must not be lost.
        return service.quote(f"its reply was odd: {error!r}")
    pending.deleted = True
    with suppress(UsageError):  # At worst, the next run finds that it is gone.
        if stored := folder.read(pending.tag):  # Its replies may have been read meanwhile.
            stored.deleted = True
            folder.save(stored)
    return None


async def _delete_if_offered(
    service: BatchService, pending: PendingBatch, status: BatchStatus | None
) -> None:
    try:
        await service.delete(pending, status)
    except Fault as fault:
        if fault.status not in (405, 501):
            raise
        # No later try could do better, so this counts as done.
        _log.warning(
            "%s offers no way to delete the batch %s. Ask whoever runs it to remove the files.",
            pending.url,
            pending.name,
        )


async def _final_status(service: BatchService, pending: PendingBatch) -> BatchStatus | None:
    """Its status, after cancelling it if the user has asked for that. None if it is not there."""
    if pending.cancelled and not pending.certain and service.tags:
        pending.ids = await service.find(pending)
        pending.certain = bool(pending.ids)
    if not pending.certain:
        return None
    try:
        status = await service.status(pending.ids[0])
        if pending.cancelled and status.state == "running":
            await service.cancel(pending.ids[0])
            status = await service.status(pending.ids[0])
    except Gone:
        return None
    return status


async def _keep_replies(
    service: BatchService, pending: PendingBatch, status: BatchStatus, folder: PendingFolder
) -> None:
    """Save a batch's replies before the provider's copy goes, since they are paid for."""
    try:
        pending.end_with(await service.results(pending.ids[0], status))
    except Gone:
        if folder.read(pending.tag) != pending:  # A waiting run has collected them first.
            return
        pending.end_with({})
    folder.save(pending)


async def delete_left_over(services: Sequence[Service], folder: PendingFolder) -> None:
    """Delete whatever this run or an earlier one has left in the accounts at these services."""
    for pending in folder.readable():
        found = next((each for each in services if _is_in_account(pending, each)), None)
        if not (found and pending.to_be_deleted):
            continue
        async with aclosing(BatchService.of(found)) as service:
            problem = await delete(service, pending, folder)
        if problem:
            _log.warning(
                "The batch %s is not yet deleted at the provider: %s. The next run tries again, "
                "and so does: judgekit batches cancel %s",
                pending.name,
                problem,
                pending.name,
            )


def _is_in_account(pending: PendingBatch, service: Service) -> bool:
    """Whether this account sent the batch. With another's key, a file would seem to be gone."""
    spec = service.spec
    if pending.url != service.address:
        return False
    if pending.model == spec.name:
        return True
    same_host = ModelSpec.parse(pending.model).host == spec.host
    return same_host and pending.key_variable == spec.api_key_env

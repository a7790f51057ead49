"""What the scheduler of a run also has to know when calls wait for batches."""

from judgekit.core.errors import RunStopped
from judgekit.core.options import CallOptions
from judgekit.models.scheduler import CostRange, LocalScheduler


class RepliesAwaited(RunStopped):
    """A request was written to the batch folder, and its row cannot go on without the reply."""


class BatchScheduler(LocalScheduler):
    def __init__(self, options: CallOptions) -> None:
        super().__init__(options)
        self._reserving = 0
        self._awaited: RepliesAwaited | None = None

    @property
    def short_of_money(self) -> bool:
        """Whether a call waits for others to end, because the spending cap has no room for it."""
        return self._reserving > 0

    async def reserve(self, model: str, estimate: CostRange) -> CostRange:
        self._reserving += 1
        try:
            return await super().reserve(model, estimate)
        finally:
            self._reserving -= 1

    async def stop(self, error: RunStopped) -> None:
        """Awaited replies stop the run only at `end_round`, so that every row gets its turn."""
        if isinstance(error, RepliesAwaited):
            self._awaited = error
        else:
            await super().stop(error)

    async def end_round(self) -> None:
        if self._awaited:
            await super().stop(self._awaited)

"""Stopping a run with no spending limit when its estimate turns out to be too low."""

from judgekit.errors import RunStopped
from judgekit.models import Runtime
from judgekit.models.scheduler import CostRange, RequestResult
from judgekit.runs import ASK_ABOVE
from judgekit.types import Usage

_MARGIN = 2
"""How many times its estimate a run may cost, once the user has agreed to that estimate."""


class SpendingGuard:
    """A scheduler that stops the run when it has spent more than the user has agreed to.

    An estimate cannot know how long a model will think, or how much the user's own memory will
    recall, so passing the check before the run does not make the run cheap.
    """

    def __init__(self, runtime: Runtime, estimate: Usage) -> None:
        self._runtime = runtime
        self._scheduler = runtime.scheduler
        self._estimate = estimate.known_cost
        self._limit: float = ASK_ABOVE
        if self._estimate > ASK_ABOVE:
            self._limit = _MARGIN * self._estimate

    async def acquire(self, model: str, estimate: CostRange, rest: float) -> CostRange:
        return await self._scheduler.acquire(model, estimate, rest)

    async def release(self, model: str, reserved: CostRange, result: RequestResult) -> None:
        await self._scheduler.release(model, reserved, result)
        if self._runtime.paid.known_cost > self._limit:
            message = (
                f"It has spent over ${self._limit:,.2f}, and was estimated at "
                f"${self._estimate:,.2f}. To carry on from here, say how much it may spend with "
                "--max-cost (max_cost= in Python)."
            )
            await self.stop(RunStopped(message))

    async def check(self) -> None:
        await self._scheduler.check()

    async def stop(self, error: RunStopped) -> None:
        await self._scheduler.stop(error)

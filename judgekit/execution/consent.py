"""Asking before a run with no spending limit spends much."""

import asyncio
import logging
import math
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from judgekit.core.errors import UsageError
from judgekit.core.types import Usage
from judgekit.models import Runtime
from judgekit.models.pricing import Pricing
from judgekit.models.scheduler import ASK_ABOVE
from judgekit.reports import counted

_log = logging.getLogger("judgekit")


def may_need_consent(runtime: Runtime) -> bool:
    """Whether the run has no limit, and may call a model whose price is known."""
    options = runtime.options
    if runtime.dry_run or options.max_cost is not None:
        return False
    return any(Pricing(spec, options).price for spec in runtime.specs)


async def confirm_spending(runtime: Runtime, work: Callable[[], Awaitable[Usage]]) -> None:
    """Estimates `work` by a dry run, and asks for consent if that is needed."""
    if may_need_consent(runtime):
        with runtime.as_dry_run():
            estimate = await work()
        await require_consent(runtime, estimate)


async def require_consent(runtime: Runtime, estimate: Usage) -> None:
    """Gives the estimate. Over the threshold it asks at a terminal, and elsewhere raises.

    An estimate that passes sets how much a run with no limit may spend.
    """
    if not estimate.calls:
        return
    cost = estimate.known_cost
    calls = counted(estimate.calls, "call")
    if cost <= ASK_ABOVE or runtime.options.max_cost is not None:
        if runtime.options.progress:
            price = "unknown" if estimate.cost is None else f"${cost:,.2f}"
            _log.warning("About %s to make. Estimated cost: %s.", calls, price)
        runtime.expect(estimate)
        return
    facts = f"This run would make about {calls}, at an estimated cost of ${cost:,.2f}."
    at_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    if at_terminal and await _agrees(f"{facts} Go on? [y/N] "):
        runtime.expect(estimate)
        return
    limit = math.ceil(1.5 * cost)
    raise UsageError(
        f"{facts} Nothing was sent. Over ${ASK_ABOVE}, say how much it may spend, as in "
        f"--max-cost {limit}, or try fewer rows with --limit."
    )


async def _agrees(question: str) -> bool:
    """Ask yes or no. A thread waits for the answer, so that Ctrl-C can end the run meanwhile."""
    answer: Future[str] = Future()
    answer.set_running_or_notify_cancel()
    print(question, end="", file=sys.stderr, flush=True)
    threading.Thread(target=lambda: answer.set_result(sys.stdin.readline()), daemon=True).start()
    return (await asyncio.wrap_future(answer)).strip().lower() in ("y", "yes")

"""Who gives the replies: a built-in player, or a model."""

import asyncio
import re
from typing import Any, NamedTuple, Protocol

from judgekit.benchmarks.rng.narration import Narrator
from judgekit.benchmarks.rng.play import Simulated
from judgekit.errors import UsageError, excerpt
from judgekit.models import CallFailed, Chat, Reply
from judgekit.types import Usage, digest

_MOVES_BETWEEN_PAUSES = 100
_GROWTH_BETWEEN_ESTIMATES = 1.04


class BuiltIn(NamedTuple):
    optimal: bool = False
    forgets: float = 0
    slips: float = 0


def built_in(choice: object) -> BuiltIn | None:
    """The built-in player of that name, if it is one.

    >>> built_in("forgetful:0.1").forgets, built_in("gpt-5")
    (0.1, None)
    """
    name = choice.strip().lower() if isinstance(choice, str) else ""
    if name in ("optimal", "random"):
        return BuiltIn(optimal=True) if name == "optimal" else BuiltIn(slips=1)
    # A letter after the colon makes it the user's own module:function.
    if not (match := re.fullmatch(r"(forgetful|careless)(?:[:=](?![a-z_])(.*))?", name)):
        return None
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", match[2] or "") or (rate := float(match[2])) > 1:
        raise UsageError(
            f"The player {excerpt(choice)} needs a rate from 0 to 1, as in {match[1]}:0.1."
        )
    return BuiltIn(forgets=rate) if match[1] == "forgetful" else BuiltIn(slips=rate)


class Seat(Protocol):
    usage: Usage
    truncated: int
    """Replies that the token limit cut short."""

    async def reply(self) -> str: ...


class SimulatedSeat:
    def __init__(self, player: Simulated, *, cot: bool) -> None:
        self._player, self._cot, self._moves = player, cot, 0
        self.usage, self.truncated = Usage(), 0

    async def reply(self) -> str:
        if self._moves % _MOVES_BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)  # Nothing else here waits, and Ctrl-C has to get in.
        self._moves += 1
        return self._player.move().reply(cot=self._cot)


class ModelSeat:
    def __init__(self, model: Chat, narrator: Narrator[Any], *, dry_run: bool) -> None:
        self._model, self._narrator, self._dry_run = model, narrator, dry_run
        self.usage, self.truncated = Usage(), 0
        self._placeholder, self._stale_at = Reply(""), 0.0

    async def reply(self) -> str:
        await asyncio.sleep(0)  # Cached replies never wait.
        play = self._narrator.play
        # An estimate reads the whole history, so one serves until that has grown a little.
        reply = self._placeholder if len(play.replies) < self._stale_at else await self._ask()
        self.usage += reply.usage
        self.truncated += reply.truncated
        if not self._dry_run or reply.usage.cached:
            return reply.text
        if reply is not self._placeholder:
            self._placeholder = reply
            self._stale_at = len(play.replies) * _GROWTH_BETWEEN_ESTIMATES
        self._narrator.gallery.blank = True
        return f"{reply.text}\nAction: {play.idle_action()}"

    async def _ask(self) -> Reply:
        play = self._narrator.play
        # Every board starts face down, so episodes would otherwise share their first replies.
        repeat = int(digest(play.episode.id, len(play.replies))[:12], 16)
        try:
            return await self._model.complete(self._narrator.chat(), repeat=repeat)
        except CallFailed as failure:
            self.usage += failure.usage
            raise

"""Rounds, retries and the budget, for one player or for two."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from judgekit.benchmarks.rng.episodes import Episode
from judgekit.benchmarks.rng.options import PairsOptions
from judgekit.benchmarks.rng.pairs.rules import DOWN, GONE, Board, Cards
from judgekit.benchmarks.rng.play import RETRIES, Moment, Play, last_action
from judgekit.types import Json

COUNTS = ("matched", "responses", "parse_failures", "invalid_actions", "forfeits")
_COORDINATE = re.compile(r"[\s*]*([a-z])\s*([A-Z])(?![A-Za-z])")

Verdict = Literal["match", "miss", "forfeit"]


def read_flip(reply: str, rows: int, columns: int) -> tuple[int, int] | None:
    """The row and column that a reply names. One off the board is as unreadable as none.

    >>> read_flip("**Action**: c D.", 4, 4)
    (2, 3)
    """
    if not (match := _COORDINATE.match(last_action(reply))):
        return None
    row, column = ord(match[1]) - ord("a"), ord(match[2]) - ord("A")
    return (row, column) if row < rows and column < columns else None


@dataclass(frozen=True, kw_only=True)
class PairsMoment(Moment):
    cards: Cards
    seen: Cards
    up: tuple[int, ...]
    scores: tuple[int, ...]
    pairs_left: int
    verdict: Verdict | None
    """Set at the end of a round, which is the one moment that asks for no reply."""
    last_verdict: Verdict | None


class PairsPlay(Play[PairsMoment]):
    def __init__(self, episode: Episode, options: PairsOptions) -> None:
        super().__init__(episode, options)
        self.board = Board(*episode.setting.shape, episode.seed, options.faces)
        allowed = options.budget * self.board.pairs
        self.budget = min(allowed, options.max_steps or allowed)
        self._counts: list[Counter[str]] = [Counter() for _ in episode.duel or "1"]
        self._round, self._seat, self._failures = 1, 0, 0
        self._last_verdict: Verdict | None = None
        self._show()

    @property
    def over(self) -> bool:
        return not self.board.pairs_left or len(self.replies) >= self.budget

    def _apply(self, reply: str) -> None:
        board, counts = self.board, self._counts[self._seat]
        counts["responses"] += 1
        named = read_flip(reply, board.rows, board.columns)
        if named is None:
            counts["parse_failures"] += 1
            self._turn_down("unreadable")
        elif board.cards[place := named[0] * board.columns + named[1]] != DOWN:
            counts["invalid_actions"] += 1
            self._turn_down("removed" if board.cards[place] == GONE else "repeated")
        else:
            self._failures = 0
            board.flip(place)
            if len(board.up) == 2:
                self._end_round()
            else:
                self._show()

    def _turn_down(self, problem: str) -> None:
        self._failures += 1
        if self._failures > RETRIES:
            self._end_round()
        else:
            self._show(problem=problem)

    def _end_round(self) -> None:
        cards, up = tuple(self.board.cards), tuple(self.board.up)
        matched = self.board.settle()
        verdict: Verdict = "match" if matched else "miss" if len(up) == 2 else "forfeit"
        self._counts[self._seat].update(matched=int(matched), forfeits=int(verdict == "forfeit"))
        self._show(verdict=verdict, lying=(cards, up))
        self._round, self._failures, self._last_verdict = self._round + 1, 0, verdict
        if not matched:
            self._seat = (self._seat + 1) % len(self._counts)
        if not self.over:
            self._show()

    def _show(
        self,
        *,
        problem: str | None = None,
        verdict: Verdict | None = None,
        lying: tuple[Cards, tuple[int, ...]] | None = None,
    ) -> None:
        cards, up = lying or (tuple(self.board.cards), tuple(self.board.up))
        moment = PairsMoment(
            turn=self._round,
            seat=self._seat,
            problem=problem,
            tries_left=RETRIES + 1 - self._failures,
            cards=cards,
            seen=tuple(self.board.seen),
            up=up,
            scores=tuple(counts["matched"] for counts in self._counts),
            pairs_left=self.board.pairs_left,
            verdict=verdict,
            last_verdict=self._last_verdict,
        )
        self.moments.append(moment)

    def outcome(self) -> Json:
        seats = [{name: counts[name] for name in COUNTS} for counts in self._counts]
        return {"solved": not self.board.pairs_left, "pairs": self.board.pairs, "seats": seats}

    def idle_action(self) -> str:
        board = self.board
        showing = [board.faces[place] for place in board.up]
        down = (place for place, card in enumerate(board.cards) if card == DOWN)
        return board.name(min(down, key=lambda place: board.faces[place] in showing))

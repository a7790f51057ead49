"""Matching Pairs: the board, the rules of an episode or a duel, and the built-in policy."""

import random
import re
from collections import Counter
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Literal

from judgekit.benchmarks.rng.environment import RETRIES, Environment, GameState, Move, last_action
from judgekit.benchmarks.rng.episodes import Episode
from judgekit.benchmarks.rng.options import PairsOptions
from judgekit.core.types import Json

DOWN, GONE = "*", " "
MAX_SIDE = 26
_SYMBOLS = digits + ascii_uppercase + ascii_lowercase

Cards = tuple[str, ...]
"""Row by row, what lies at each place: a face, `DOWN` or `GONE`."""

COUNTS = ("matched", "responses", "parse_failures", "invalid_actions", "forfeits")
_COORDINATE = re.compile(r"[\s*]*([a-z])\s*([A-Z])(?![A-Za-z])")

RoundResult = Literal["match", "miss", "forfeit"]


def symbols(count: int) -> list[str]:
    return list(_SYMBOLS[:count]) if count <= len(_SYMBOLS) else [str(n) for n in range(count)]


def deal(rows: int, columns: int, seed: int, faces: int | None = None) -> Cards:
    """The faces of a board, dealt from a seed as the benchmark's authors deal them.

    >>> "".join(deal(2, 4, seed=0))
    '20210133'
    """
    pairs = rows * columns // 2
    names = symbols(faces or pairs)
    cards = [names[pair % len(names)] for pair in range(pairs) for _ in range(2)]
    random.Random(seed).shuffle(cards)
    return tuple(cards)


class Board:
    def __init__(self, rows: int, columns: int, seed: int, faces: int | None = None) -> None:
        self.rows, self.columns = rows, columns
        self.faces = deal(rows, columns, seed, faces)
        self.pairs = self.pairs_left = len(self.faces) // 2
        self.symbols = symbols(faces or self.pairs)
        self.up: list[int] = []
        self.cards = [DOWN] * len(self.faces)
        self.seen = [DOWN] * len(self.faces)
        """The memory aid: the board as if no card were ever turned back."""

    def name(self, place: int) -> str:
        row, column = divmod(place, self.columns)
        return ascii_lowercase[row] + ascii_uppercase[column]

    def flip(self, place: int) -> None:
        self.up.append(place)
        self.cards[place] = self.seen[place] = self.faces[place]

    def settle(self) -> bool:
        """End the round: remove the cards that are up if they match, or else turn them back."""
        matched = len(self.up) == 2 and self.faces[self.up[0]] == self.faces[self.up[1]]
        for place in self.up:
            self.cards[place] = GONE if matched else DOWN
            self.seen[place] = GONE if matched else self.faces[place]
        if matched:
            self.pairs_left -= 1
        self.up = []
        return matched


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
class PairsState(GameState):
    cards: Cards
    seen: Cards
    up: tuple[int, ...]
    scores: tuple[int, ...]
    pairs_left: int
    verdict: RoundResult | None
    """Set at the end of a round, which is the one state that asks for no reply."""
    last_verdict: RoundResult | None


class PairsEnvironment(Environment[PairsState]):
    def __init__(self, episode: Episode, options: PairsOptions) -> None:
        super().__init__(episode, options)
        self.board = Board(*episode.setting.shape, episode.seed, options.faces)
        allowed = options.budget * self.board.pairs
        self.budget = min(allowed, options.max_steps or allowed)
        players = 2 if episode.duel else 1
        self._counts: list[Counter[str]] = [Counter() for _ in range(players)]
        self._round = 1
        self._player = 0
        self._failures = 0
        self._last_verdict: RoundResult | None = None
        self._show()

    @property
    def over(self) -> bool:
        return not self.board.pairs_left or len(self.replies) >= self.budget

    def _apply(self, reply: str) -> None:
        board = self.board
        counts = self._counts[self._player]
        counts["responses"] += 1
        named = read_flip(reply, board.rows, board.columns)
        if named is None:
            counts["parse_failures"] += 1
            self._reject("unreadable")
        elif board.cards[place := named[0] * board.columns + named[1]] != DOWN:
            counts["invalid_actions"] += 1
            self._reject("removed" if board.cards[place] == GONE else "repeated")
        else:
            self._failures = 0
            board.flip(place)
            if len(board.up) == 2:
                self._end_round()
            else:
                self._show()

    def _reject(self, problem: str) -> None:
        self._failures += 1
        if self._failures > RETRIES:
            self._end_round()
        else:
            self._show(problem=problem)

    def _end_round(self) -> None:
        cards, up = tuple(self.board.cards), tuple(self.board.up)
        matched = self.board.settle()
        verdict: RoundResult = "forfeit"
        if len(up) == 2:
            verdict = "match" if matched else "miss"
        self._counts[self._player].update(matched=int(matched), forfeits=int(verdict == "forfeit"))
        self._show(verdict=verdict, shown=(cards, up))
        self._round += 1
        self._failures = 0
        self._last_verdict = verdict
        if not matched:
            self._player = (self._player + 1) % len(self._counts)
        if not self.over:
            self._show()

    def _show(
        self,
        *,
        problem: str | None = None,
        verdict: RoundResult | None = None,
        shown: tuple[Cards, tuple[int, ...]] | None = None,
    ) -> None:
        cards, up = shown or (tuple(self.board.cards), tuple(self.board.up))
        state = PairsState(
            turn=self._round,
            player=self._player,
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
        self.states.append(state)

    def outcome(self) -> Json:
        players = [{name: counts[name] for name in COUNTS} for counts in self._counts]
        return {"solved": not self.board.pairs_left, "pairs": self.board.pairs, "seats": players}

    def idle_action(self) -> str:
        board = self.board
        showing = [board.faces[place] for place in board.up]
        down = (place for place, card in enumerate(board.cards) if card == DOWN)
        return board.name(min(down, key=lambda place: board.faces[place] in showing))


class PairsPolicy:
    """Takes a pair if it knows one, and otherwise turns over the next card that it does not know.

    With both rates at 0 this is the benchmark's optimal policy. After each round, every card in
    its memory is lost with the chance `forgets`. With the chance `slips`, a flip is at random.
    """

    def __init__(
        self, env: PairsEnvironment, rng: random.Random, *, forgets: float = 0, slips: float = 0
    ) -> None:
        self._states = env.states
        self._name = env.board.name
        self._aid = env.episode.aid
        self._rng = rng
        self._forgets = forgets
        self._slips = slips
        self._known: dict[int, str] = {}
        self._watched = self._cursor = 0

    def move(self) -> Move:
        for state in self._states[self._watched :]:
            self._watch(state)
        self._watched = len(self._states)
        now = self._states[-1]
        down = [place for place, card in enumerate(now.cards) if card == DOWN]
        if self._rng.random() < self._slips:
            return Move(self._name(self._rng.choice(down)), "I pick a card at random.")
        if self._aid:
            self._known |= {place: now.seen[place] for place in down if now.seen[place] != DOWN}
        place, thought = self._recall(now) or self._scan(now, down)
        return Move(self._name(place), thought)

    def _watch(self, state: PairsState) -> None:
        for place in state.up:
            self._known[place] = state.cards[place]
            if state.verdict == "match":
                del self._known[place]
        if state.verdict and self._forgets:
            kept = (item for item in self._known.items() if self._rng.random() >= self._forgets)
            self._known = dict(kept)

    def _recall(self, now: PairsState) -> tuple[int, str] | None:
        if now.up:
            for place, face in self._known.items():
                if face == now.cards[now.up[0]] and place not in now.up:
                    return place, f"I saw this face before, at {self._name(place)}."
            return None
        first_with: dict[str, int] = {}
        for place, face in self._known.items():
            if (first := first_with.setdefault(face, place)) != place:
                return first, f"{self._name(first)} and {self._name(place)} showed the same face."
        return None

    def _scan(self, now: PairsState, down: list[int]) -> tuple[int, str]:
        # Going on from the last place keeps a forgetful player from circling the first row.
        unknown = [place for place in down if place not in self._known]
        place = next((place for place in unknown if place >= self._cursor), unknown[0])
        self._cursor = place + 1
        reason = "I know no partner for this face" if now.up else "I know of no pair"
        return place, f"{reason}, so I look at a new card."

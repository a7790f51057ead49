"""The built-in players. They know only the faces that have been shown to them."""

import random

from judgekit.benchmarks.rng.pairs.play import PairsMoment, PairsPlay
from judgekit.benchmarks.rng.pairs.rules import DOWN
from judgekit.benchmarks.rng.play import Move


class Scanner:
    """Takes a pair if it knows one, and otherwise turns over the next card that it does not know.

    With both rates at 0 this is the benchmark's optimal policy. After each round, every card in
    its memory is lost with the chance `forgets`. With the chance `slips`, a flip is at random.
    """

    def __init__(
        self, play: PairsPlay, rng: random.Random, *, forgets: float = 0, slips: float = 0
    ) -> None:
        self._moments, self._name, self._aid = play.moments, play.board.name, play.episode.aid
        self._rng, self._forgets, self._slips = rng, forgets, slips
        self._known: dict[int, str] = {}
        self._watched = self._cursor = 0

    def move(self) -> Move:
        for moment in self._moments[self._watched :]:
            self._watch(moment)
        self._watched = len(self._moments)
        now = self._moments[-1]
        down = [place for place, card in enumerate(now.cards) if card == DOWN]
        if self._rng.random() < self._slips:
            return Move(self._name(self._rng.choice(down)), "I pick a card at random.")
        if self._aid:
            self._known |= {place: now.seen[place] for place in down if now.seen[place] != DOWN}
        place, thought = self._recall(now) or self._scan(now, down)
        return Move(self._name(place), thought)

    def _watch(self, moment: PairsMoment) -> None:
        for place in moment.up:
            self._known[place] = moment.cards[place]
            if moment.verdict == "match":
                del self._known[place]
        if moment.verdict and self._forgets:
            kept = (item for item in self._known.items() if self._rng.random() >= self._forgets)
            self._known = dict(kept)

    def _recall(self, now: PairsMoment) -> tuple[int, str] | None:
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

    def _scan(self, now: PairsMoment, down: list[int]) -> tuple[int, str]:
        # Going on from the last place keeps a forgetful player from circling the first row.
        unknown = [place for place in down if place not in self._known]
        self._cursor = next((place for place in unknown if place >= self._cursor), unknown[0])
        place, self._cursor = self._cursor, self._cursor + 1
        reason = "I know no partner for this face" if now.up else "I know of no pair"
        return place, f"{reason}, so I look at a new card."

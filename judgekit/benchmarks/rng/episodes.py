"""Plans the episodes of a run, one for each combination of options, and reads their records."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product
from typing import NamedTuple

from judgekit.benchmarks.protocol import Item, Run
from judgekit.benchmarks.rng.drawing import ImageCache
from judgekit.benchmarks.rng.options import GameOptions
from judgekit.core.errors import DataError, UsageError, excerpt, suggest
from judgekit.core.types import Json, Usage, digest

FORMAT = 1
"""Of an episode's record. It also stands for the rules and the pictures: raise it with them."""
FIRST_TRAINING_SEED = 1_000_000
FULL, NO_ACTION = "full", "no-action"
_MAX_EPISODES = 200_000


class Setting(NamedTuple):
    size: str
    view: str
    """`text`, a card theme, a 2D view, or `3d-` and a wall style."""
    history: str

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.size.split("x")
        return int(rows), int(columns)

    @property
    def window(self) -> int | None:
        """How many past rounds or steps the model keeps, if not all."""
        return int(self.history) if self.history.isdigit() else None

    @property
    def variant(self) -> str:
        """All but the size, in words."""
        kept = self.history if self.window is None else f"last {self.window}"
        return self.view if kept == FULL else f"{self.view}, {kept}"

    @property
    def label(self) -> str:
        return f"{self.size} {self.variant}"


@dataclass(frozen=True)
class Episode:
    setting: Setting
    seed: int
    aid: bool = False
    duel: tuple[str, ...] = ()
    """The two players of a duel, in their order of play."""

    @property
    def id(self) -> str:
        parts = [*self.setting, f"seed-{self.seed}"]
        if self.aid:
            parts.append("aid")
        if self.duel:
            parts.append(" vs ".join(self.duel))
        return "/".join(parts)

    @property
    def items(self) -> Sequence[str]:
        return [self.id]

    @property
    def fingerprint(self) -> str:
        return digest(FORMAT, self.id)

    @property
    def layout(self) -> str:
        """Names its board or maze. Episodes that share one are not independent."""
        return f"{self.setting.size}/seed-{self.seed}"

    def to_dict(self) -> Json:
        duel = {"duel": list(self.duel)} if self.duel else {}
        return {**self.setting._asdict(), "seed": self.seed, "aid": self.aid, **duel}

    @classmethod
    def from_dict(cls, data: Json) -> "Episode":
        setting = Setting(data["size"], data["view"], data["history"])
        return cls(setting, data["seed"], data["aid"], tuple(data.get("duel", ())))


def plan(options: GameOptions, settings: list[Setting], duellists: Sequence[str]) -> list[Episode]:
    """Every episode of a run. Those that are compared with each other come together."""
    seeds = _seeds(options.seeds)
    pairings = combinations(duellists, 2)
    duels: list[tuple[str, ...]] = [order for pair in pairings for order in (pair, pair[::-1])]
    aids = [False, True] if options.memory_gap else [False]
    _require_few(len(settings) * len(seeds) * len(aids) * (len(duels) or 1))
    return [
        Episode(setting, seed, aid, duel)
        for seed, setting, aid, duel in product(seeds, settings, aids, duels or [()])
    ]


def option_values(option: str, values: Iterable[str]) -> list[str]:
    """The distinct values of a repeatable option, each of which may hold several with commas."""
    parts = (part.strip().lower() for value in values for part in value.split(","))
    if not (found := list(dict.fromkeys(filter(None, parts)))):
        raise UsageError(f"{option} is empty. Give it a value, or leave it out.")
    return found


def option_choices(option: str, values: Iterable[str], known: Sequence[str]) -> list[str]:
    names = option_values(option, values)
    for name in names:
        if name not in (*known, "all"):
            raise UsageError(
                f"{option} cannot be {excerpt(name)}.{suggest(name, known)} "
                f"Choose from {', '.join(known)}, or all."
            )
    return list(known) if "all" in names else names


def histories(values: Iterable[str], words: Sequence[str]) -> list[str]:
    def read(value: str) -> str:
        if value not in words and not re.fullmatch("[0-9]{1,6}", value):
            raise UsageError(
                f"history cannot be {excerpt(value)}. Give {', '.join(words)}, or the number of "
                "past turns to keep."
            )
        return value if value in words else str(int(value))

    return list(dict.fromkeys(map(read, option_values("history", values))))


def _seeds(values: Iterable[str]) -> list[int]:
    seeds: dict[int, None] = {}
    for text in option_values("seeds", values):
        match = re.fullmatch(r"([0-9]{1,15})(?:\s*-\s*([0-9]{1,15}))?", text)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
        if not span:
            raise UsageError(
                f"seeds cannot be {excerpt(text)}. Give whole numbers from 0, or rising ranges of "
                "them, as in 0-4,9."
            )
        _require_few(len(seeds) + len(span))
        seeds |= dict.fromkeys(span)
    return list(seeds)


def _require_few(episodes: int) -> None:
    if episodes > _MAX_EPISODES:
        raise UsageError(
            f"That makes {episodes:,} episodes or more, and a run holds {_MAX_EPISODES:,}. "
            "Choose fewer seeds."
        )


@dataclass(frozen=True)
class EpisodeRecord:
    """A finished episode, as a run stores it."""

    episode: Episode
    outcome: Json
    truncated: int
    views: list[str]
    """How each player saw the game."""
    replies: list[str]
    pictures: dict[str, str]
    """The digest of each picture that a model was shown, by its key in the image cache."""
    usage: Usage

    def images(self, run: Run, first: int | None = None) -> ImageCache:
        """The stored pictures. Any others, such as a built-in player's, are drawn on demand."""
        wanted = islice(self.pictures.items(), first)
        stored = ((key, run.pictures([digest])) for key, digest in wanted)
        return ImageCache({key: found[0] for key, found in stored if found})


def read_record(item: Item) -> EpisodeRecord | None:
    """None for an episode that is unscored."""
    if item.error or item.answer is None:
        return None
    data = item.answer.data
    if data["format"] != FORMAT:
        raise DataError(f"The episode {item.id} is in format {data['format']}. Upgrade judgekit.")
    kept = {name: data[name] for name in ("outcome", "truncated", "views", "replies", "pictures")}
    return EpisodeRecord(Episode.from_dict(data["episode"]), usage=item.answer.usage, **kept)


def outcomes(run: Run) -> list[EpisodeRecord]:
    """Every finished episode without its moves, so that a long run still fits in memory."""
    records = map(read_record, run.items())
    return [replace(record, replies=[], pictures={}) for record in records if record]

"""A finished episode, as a run stores it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from judgekit.benchmarks.protocol import Item, Run
from judgekit.benchmarks.rng.drawing import Gallery
from judgekit.benchmarks.rng.episodes import FORMAT, Episode
from judgekit.errors import DataError
from judgekit.types import Json, Usage


@dataclass(frozen=True)
class Played:
    episode: Episode
    outcome: Json
    truncated: int
    views: list[str]
    """How each seat saw the game."""
    replies: list[str]
    pictures: dict[str, str]
    """The digest of each picture that a model was shown, by its key in the gallery."""
    usage: Usage

    def gallery(self, run: Run, first: int | None = None) -> Gallery:
        """The stored pictures. Any others, such as a built-in player's, are drawn on demand."""
        wanted = islice(self.pictures.items(), first)
        stored = ((key, run.pictures([digest])) for key, digest in wanted)
        return Gallery({key: found[0] for key, found in stored if found})


def read_record(item: Item) -> Played | None:
    """None for an episode that is unscored."""
    if item.error or item.answer is None:
        return None
    data = item.answer.data
    if data["format"] != FORMAT:
        raise DataError(f"The episode {item.id} is in format {data['format']}. Upgrade judgekit.")
    kept = {name: data[name] for name in ("outcome", "truncated", "views", "replies", "pictures")}
    return Played(Episode.from_dict(data["episode"]), usage=item.answer.usage, **kept)


def finished(run: Run) -> Iterator[Played]:
    return filter(None, map(read_record, run.items()))


def outcomes(run: Run) -> list[Played]:
    """Every finished episode without its moves, so that a long run still fits in memory."""
    return [replace(played, replies=[], pictures={}) for played in finished(run)]

"""Step-by-step replays for the page, within limits that keep it light."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

from judgekit.benchmarks.protocol import Run
from judgekit.benchmarks.rng.drawing import Drawn, Gallery, shrunk
from judgekit.benchmarks.rng.game import Game
from judgekit.benchmarks.rng.records import Played, finished
from judgekit.reports import Block, Entry, Transcript, Transcripts
from judgekit.types import Image, Message

_EPISODES, _REPLIES, _PICTURES = 100, 2500, 320
_REPLY_LENGTH = 2000
_SIDE = 512


def replays(game: type[Game], run: Run, total: int) -> Block:
    chosen, room = [], _REPLIES
    for played in islice(finished(run), _EPISODES):
        if room > 0:
            chosen.append(played)
            room -= len(played.replies)
    # The first episode of each kind gets an equal share of the pictures, and later ones the rest.
    firsts = {
        (played.episode.setting, played.episode.aid): played
        for played in reversed(chosen)
        if set(played.views) != {"text"}
    }
    galleries = {p.episode: p.gallery(run, _PICTURES // len(firsts)) for p in firsts.values()}

    def transcripts() -> Iterator[Transcript]:
        left, waiting = _PICTURES, len(galleries)
        for played in chosen:
            first = played.episode in galleries
            share = left // waiting if first else 0 if waiting else left
            replay = _Replay(game, run, played, galleries.get(played.episode, Gallery()), share)
            yield replay.transcript()
            left, waiting = left - len(replay.shown), waiting - first

    title = "Replays"
    if len(chosen) < total:
        title += f" of the first {len(chosen):,} of {total:,} episodes (choose with --seeds)"
    return Transcripts(title, _OnDemand(transcripts), stepwise=True, image_side=_SIDE)


class _OnDemand(Sequence[Transcript]):
    """Only a page shows replays, so the terminal and JSON do not wait for them."""

    def __init__(self, make: Callable[[], Iterator[Transcript]]) -> None:
        self._make = make

    @cached_property
    def _items(self) -> list[Transcript]:
        return list(self._make())

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]


class _Replay:
    def __init__(
        self, game: type[Game], run: Run, played: Played, gallery: Gallery, pictures: int
    ) -> None:
        self._game, self._played, self._gallery, self._room = game, played, gallery, pictures
        self._play = game.replay(run, played)
        self._names = played.episode.duel or (run.model,)
        self._text_from: str | None = None
        self.shown: dict[int, Image] = {}
        """Small copies, by the identity of the gallery's picture: to hash it would draw it."""

    def transcript(self) -> Transcript:
        episode, entries = self._played.episode, list(self._entries())
        about = [episode.setting.label, f"seed {episode.seed}", *["with aid"] * episode.aid]
        title = ", ".join([*about, *[" vs ".join(episode.duel)] * bool(episode.duel)])
        outcome = self._game.row(self._played)[1]
        if self._text_from:
            outcome += f"; in text from {self._text_from}, to keep the page light"
        return Transcript(title, outcome, entries)

    def _entries(self) -> Iterator[Entry]:
        play, narrator = self._play, self._game.narrator_type
        views = list(enumerate(self._played.views))
        seeing = [narrator(play, view, self._gallery, seat) for seat, view in views]
        reading = [narrator(play, "text", self._gallery, seat) for seat, _ in views]
        for index, moment in enumerate(play.moments):
            place = f"{index + 1} of {len(play.moments)}"
            told = Message.of("user", *seeing[moment.seat].tell(moment))
            if told.images and (self._text_from or not self._fit(told.images)):
                self._text_from = self._text_from or place
                told = Message.of("user", *reading[moment.seat].tell(moment))
            lines = [line for line in told.text.splitlines() if line.strip("`")]
            if (reply := play.replies.get(index)) is not None:
                ending = reply if len(reply) <= _REPLY_LENGTH else f"…{reply[-_REPLY_LENGTH:]}"
                lines += ["", "Reply:", ending]
            unseen = seeing[moment.seat].backstage(moment)
            remark = "".join(f" (who is not shown {image.name})" for image in unseen)
            images = [*(self.shown[id(image)] for image in told.images), *unseen]
            yield Entry(f"{place}: {self._names[moment.seat]}{remark}", "\n".join(lines), images)

    def _fit(self, images: Sequence[Image]) -> bool:
        new = {id(image): image for image in images if id(image) not in self.shown}
        if len(self.shown) + len(new) > self._room:
            return False
        for key, image in new.items():
            self.shown[key] = Drawn(partial(shrunk, image, _SIDE), image.name)
        return True

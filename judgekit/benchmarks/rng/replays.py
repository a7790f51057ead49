"""Step-by-step replays: of the worst episodes for a saved page, and of any for review."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from judgekit.benchmarks.protocol import Run
from judgekit.benchmarks.rng.drawing import ImageCache, LazyImage, shrunk
from judgekit.benchmarks.rng.episodes import EpisodeRecord, read_record
from judgekit.benchmarks.rng.game import Game
from judgekit.core.types import Image, Message, digest
from judgekit.reports import Block, Entry, Transcript, Transcripts

_EPISODES = 100
_REPLIES = 2500
_PICTURES = 320
_REPLY_LENGTH = 2000
_SIDE = 512


def replays(game: type[Game], run: Run, games: Sequence[EpisodeRecord]) -> Block:
    """The worst episodes, within limits that keep a page light."""
    chosen = []
    remaining = _REPLIES
    for outcome in sorted(games, key=lambda each: game.row(each)[0])[:_EPISODES]:
        if remaining > 0 and (record := read_record(run.item(outcome.episode.id))):
            chosen.append(record)
            remaining -= len(record.replies)
    # The worst episode of each kind gets an equal share of the pictures, and later ones the rest.
    firsts = {
        (record.episode.setting, record.episode.aid): record
        for record in reversed(chosen)
        if set(record.views) != {"text"}
    }
    caches = {p.episode: p.images(run, _PICTURES // len(firsts)) for p in firsts.values()}

    def transcripts() -> Iterator[Transcript]:
        left = _PICTURES
        waiting = len(caches)
        for record in chosen:
            first = record.episode in caches
            share = 0 if waiting else left
            if first:
                share = left // waiting
            images = caches.get(record.episode, ImageCache())
            replay = _EpisodeReplay(game, run, record, images, share)
            yield replay.transcript()
            left -= len(replay.shown)
            waiting -= first

    title = "Replays, worst first"
    if len(chosen) < len(games):
        title += f" ({len(chosen):,} of {len(games):,} episodes)"
    rest = f"For every frame of every episode, run: {run.review_command}"
    return Transcripts(title, _OnDemand(transcripts), stepwise=True, image_side=_SIDE, rest=rest)


def every_frame(game: type[Game], run: Run, record: EpisodeRecord) -> list[Message]:
    """An episode's steps, whole. A picture is drawn or read only when it is looked at."""
    replay = _EpisodeReplay(game, run, record, record.images(run), None)
    frames: list[Message] = []
    for entry in replay.entries():
        images = []
        for place, image in enumerate(entry.images):
            images.append(LazyImage(image.read, image.name))
            # To hash its bytes would be to draw it.
            images[-1].digest = digest(run.review_command, record.episode.id, len(frames), place)
        frames.append(Message("step", (*images, entry.text), name=entry.speaker))
    return frames


class _OnDemand(Sequence[Transcript]):
    """Replays that are made on first use, so that the terminal and JSON do not wait for them."""

    def __init__(self, make: Callable[[], Iterator[Transcript]]) -> None:
        self._make = make

    @cached_property
    def _items(self) -> list[Transcript]:
        return list(self._make())

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]


class _EpisodeReplay:
    """`pictures` is how many small ones it may show. With None, nothing is cut or shrunk."""

    def __init__(
        self,
        game: type[Game],
        run: Run,
        record: EpisodeRecord,
        images: ImageCache,
        pictures: int | None,
    ) -> None:
        self._game = game
        self._record = record
        self._images = images
        self._max_pictures = pictures
        self._env = game.replay(run, record)
        self._names = record.episode.duel or (run.model,)
        self._text_from: str | None = None
        self.shown: dict[int, Image] = {}
        """Small copies, by the identity of the original picture: hashing it would draw it."""

    def transcript(self) -> Transcript:
        episode = self._record.episode
        entries = list(self.entries())
        title = f"{episode.setting.label}, seed {episode.seed}"
        if episode.aid:
            title += ", with aid"
        if episode.duel:
            title += f", {' vs '.join(episode.duel)}"
        outcome = self._game.row(self._record)[1]
        if self._text_from:
            outcome += f"; in text from {self._text_from}, to keep the page light"
        return Transcript(title, outcome, entries)

    def entries(self) -> Iterator[Entry]:
        env = self._env
        builder = self._game.builder_type
        views = list(enumerate(self._record.views))
        seeing = [builder(env, view, self._images, player) for player, view in views]
        reading = [builder(env, "text", self._images, player) for player, _ in views]
        for index, state in enumerate(env.states):
            place = f"{index + 1} of {len(env.states)}"
            message = Message.of("user", *seeing[state.player].observation(state))
            if message.images and (self._text_from or not self._fit(message.images)):
                self._text_from = self._text_from or place
                message = Message.of("user", *reading[state.player].observation(state))
            lines = [line for line in message.text.splitlines() if line.strip("`")]
            if (reply := env.replies.get(index)) is not None:
                if self._max_pictures is not None and len(reply) > _REPLY_LENGTH:
                    reply = f"…{reply[-_REPLY_LENGTH:]}"
                lines += ["", "Reply:", reply]
            unseen = seeing[state.player].replay_images(state)
            remark = "".join(f" (who is not shown {image.name})" for image in unseen)
            images = [*(self.shown.get(id(image), image) for image in message.images), *unseen]
            yield Entry(f"{place}: {self._names[state.player]}{remark}", "\n".join(lines), images)

    def _fit(self, images: Sequence[Image]) -> bool:
        if self._max_pictures is None:
            return True
        new = {id(image): image for image in images if id(image) not in self.shown}
        if len(self.shown) + len(new) > self._max_pictures:
            return False
        for key, image in new.items():
            self.shown[key] = LazyImage(partial(shrunk, image, _SIDE), image.name)
        return True

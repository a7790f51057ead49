"""Step-by-step replays for the page, within limits that keep it light."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from judgekit.benchmarks.protocol import Run
from judgekit.benchmarks.rng.drawing import Gallery
from judgekit.benchmarks.rng.game import Game
from judgekit.benchmarks.rng.play import Play
from judgekit.benchmarks.rng.records import Played, finished
from judgekit.reports import Block, Entry, Transcript, Transcripts
from judgekit.types import Image, Message

_EPISODES, _REPLIES, _PICTURES = 100, 2500, 320
_REPLY_LENGTH = 2000
_SIDE = 448


def replays(game: type[Game], run: Run, total: int) -> Block:
    chosen, room = [], _REPLIES
    for played in islice(finished(run), _EPISODES):
        if room > 0:
            chosen.append(played)
            room -= len(played.replies)
    # The first episode of each kind gets an equal share of the pictures, and later ones the rest.
    kinds = {_kind(played) for played in chosen if set(played.views) != {"text"}}
    transcripts, left, whole = [], _PICTURES, True
    for played in chosen:
        share = left // max(len(kinds), 1) if _kind(played) in kinds or not kinds else 0
        kinds.discard(_kind(played))
        replay = _Replay(game, run, played, share)
        transcripts.append(replay.transcript())
        left, whole = left - len(replay.shown), whole and not replay.fell_back
    limits = [f"the first {len(chosen):,} of {total:,} episodes"] * (len(chosen) < total)
    limits += [f"in text after {_PICTURES} pictures"] * (not whole)
    title = "Replays"
    if limits:
        title += f": {', '.join(limits)}. To see others, narrow this run with --seeds"
    return Transcripts(title, transcripts, stepwise=True, image_side=_SIDE)


def _kind(played: Played) -> object:
    return played.episode.setting, played.episode.aid


class _Replay:
    def __init__(self, game: type[Game], run: Run, played: Played, pictures: int) -> None:
        self._game, self._played, self._room = game, played, pictures
        self._play: Play[Any] = game.replay(run, played)
        self._gallery = played.gallery(run) if pictures else Gallery()
        self._names = played.episode.duel or (run.model,)
        self.shown: set[int] = set()
        """The pictures' identities: to hash one would be to draw it."""
        self.fell_back = False

    def transcript(self) -> Transcript:
        episode = self._played.episode
        about = [episode.setting.label, f"seed {episode.seed}", *["with aid"] * episode.aid]
        title = ", ".join([*about, *[" vs ".join(episode.duel)] * bool(episode.duel)])
        return Transcript(title, self._game.row(self._played)[1], list(self._entries()))

    def _entries(self) -> Iterator[Entry]:
        play, narrator = self._play, self._game.narrator_type
        views = list(enumerate(self._played.views))
        seeing = [narrator(play, view, self._gallery, seat) for seat, view in views]
        reading = [narrator(play, "text", self._gallery, seat) for seat, _ in views]
        for index, moment in enumerate(play.moments):
            told = Message.of("user", *seeing[moment.seat].tell(moment))
            if not self._fit(told.images):
                told = Message.of("user", *reading[moment.seat].tell(moment))
            lines = [line for line in told.text.splitlines() if line.strip("`")]
            if (reply := play.replies.get(index)) is not None:
                ending = reply if len(reply) <= _REPLY_LENGTH else f"…{reply[-_REPLY_LENGTH:]}"
                lines += ["", "Reply:", ending]
            speaker = f"{index + 1} of {len(play.moments)}: {self._names[moment.seat]}"
            images = [*told.images, *seeing[moment.seat].backstage(moment)]
            yield Entry(speaker, "\n".join(lines), images)

    def _fit(self, images: tuple[Image, ...]) -> bool:
        wanted = self.shown | set(map(id, images))
        if images and (self.fell_back or len(wanted) > self._room):
            self.fell_back = True
            return False
        self.shown = wanted
        return True

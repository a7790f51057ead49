"""The harness that both games share: seat the players, play an episode, and keep its record."""

import random
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import fields
from typing import Any, ClassVar, NamedTuple

from judgekit.benchmarks.protocol import Benchmark, ExportedRow, Run
from judgekit.benchmarks.rng.drawing import Gallery
from judgekit.benchmarks.rng.episodes import FIRST_TRAINING_SEED, FORMAT, Episode, Setting, plan
from judgekit.benchmarks.rng.narration import Narrator
from judgekit.benchmarks.rng.options import GameOptions
from judgekit.benchmarks.rng.play import Play, Simulated
from judgekit.benchmarks.rng.records import Played, read_record
from judgekit.benchmarks.rng.seats import BuiltIn, ModelSeat, Seat, SimulatedSeat, built_in
from judgekit.benchmarks.setup import ModelChoice, Setup, name_of
from judgekit.errors import UsageError
from judgekit.models import CallFailed, Chat
from judgekit.models.settings import require_count
from judgekit.runs import Record
from judgekit.types import Json, Usage, Verdict


class Entrant(NamedTuple):
    player: BuiltIn | Chat
    view: str | None = None
    """How it sees the game, if not as the episode's setting says."""


class Game(Benchmark[Episode]):
    options_type: ClassVar[type[GameOptions]]
    play_type: ClassVar[type[Play[Any]]]
    narrator_type: ClassVar[type[Narrator[Any]]]

    def __init__(self, setup: Setup[Any]) -> None:
        self._options, self._runtime = setup.options, setup.runtime
        if setup.model is None:
            raise UsageError(
                "Name the player with --model: a model, or optimal, random, forgetful:RATE or "
                "careless:RATE, which need no key."
            )
        if self._options.max_steps is not None:
            require_count("max_steps", self._options.max_steps)
        settings = self.settings(self._options)
        self._tested: str = name_of(setup.model)
        self._entrants = {self._tested: Entrant(built_in(setup.model) or setup.tested_model())}
        for name, rival in self.rivals(setup):
            while name in self._entrants:
                name += "′"
            self._entrants[name] = rival
        self._require_vision(settings)
        self._episodes = plan(self._options, settings, list(self._entrants))[: setup.limit]
        self.prompts, self.notes = self.narrator_type.prompts, list(self._remarks())

    @classmethod
    @abstractmethod
    def settings(cls, options: Any) -> list[Setting]:
        """Check the options, and list what they sweep over."""

    @classmethod
    def rivals(cls, setup: Setup[Any]) -> Iterable[tuple[str, Entrant]]:
        return ()

    @classmethod
    @abstractmethod
    def simulate(cls, player: BuiltIn, play: Any, rng: random.Random) -> Simulated: ...

    @classmethod
    @abstractmethod
    def row(cls, played: Played) -> tuple[float, str, Json]:
        """An episode's score from 0 to 100, its outcome in words, and its columns for `--out`."""

    def units(self) -> Iterable[Episode]:
        return self._episodes

    async def answer(self, unit: Episode, wanted: Sequence[str]) -> AsyncIterator[Record]:
        play, gallery = self.play_type(unit, self._options), Gallery()
        entrants = [self._entrants[name] for name in unit.duel or [self._tested]]
        views = [entrant.view or unit.setting.view for entrant in entrants]
        seats = [
            self._seat(entrant.player, self.narrator_type(play, view, gallery, index))
            for index, (entrant, view) in enumerate(zip(entrants, views, strict=True))
        ]
        data: Json = {"format": FORMAT, "episode": unit.to_dict()}
        try:
            while not play.over:
                play.take(await seats[play.moments[-1].seat].reply())
        except CallFailed as failure:
            # What was scored so far says nothing of the model. The cache keeps the replies.
            yield Record(unit.id, data, str(failure), Usage.total(seat.usage for seat in seats))
            return
        pictures = {} if self._runtime.settings.dry_run else gallery.pictures
        data |= {
            "outcome": play.outcome(),
            "truncated": sum(seat.truncated for seat in seats),
            "views": views,
            "replies": list(play.replies.values()),
            "pictures": {key: picture.digest for key, picture in pictures.items()},
        }
        usage = Usage.total(seat.usage for seat in seats)
        yield Record(unit.id, data, None, usage, tuple(pictures.values()))

    @classmethod
    def replay(cls, run: Run, played: Played) -> Play[Any]:
        """A stored episode, played again from its replies."""
        known = {field.name for field in fields(cls.options_type)}
        options = cls.options_type(**{k: v for k, v in run.options.items() if k in known})
        play = cls.play_type(played.episode, options)
        for reply in played.replies:
            play.take(reply)
        return play

    @classmethod
    def export(cls, run: Run) -> tuple[None, Iterable[ExportedRow]]:
        def rows() -> Iterable[ExportedRow]:
            for item in run.items():
                if played := read_record(item):
                    value, label, counts = cls.row(played)
                    verdict = Verdict(value, label, id=item.id, usage=played.usage)
                    episode = played.episode
                    yield ExportedRow(episode.to_dict() | counts, verdict, episode.layout)
                else:
                    yield ExportedRow({}, Verdict(error=item.error, id=item.id), None)

        return None, rows()

    def _seat(self, player: BuiltIn | Chat, narrator: Narrator[Any]) -> Seat:
        if not isinstance(player, BuiltIn):
            return ModelSeat(player, narrator, dry_run=self._runtime.settings.dry_run)
        episode = narrator.play.episode
        rng = random.Random(f"{episode.layout} {episode.aid} {narrator.seat}")
        return SimulatedSeat(self.simulate(player, narrator.play, rng), cot=self._options.cot)

    def _require_vision(self, settings: list[Setting]) -> None:
        for name, (player, view) in self._entrants.items():
            views = {view or setting.view for setting in settings}
            if not isinstance(player, BuiltIn) and views != {"text"} and not player.sees:
                flag = "--modality" if name == self._tested else "--rival-modality"
                raise UsageError(f"{name} takes no pictures. Let it play with {flag} text.")

    def _remarks(self) -> Iterable[str]:
        if any(episode.seed >= FIRST_TRAINING_SEED for episode in self._episodes):
            yield (
                f"Seeds from {FIRST_TRAINING_SEED} up are kept for training data. Evaluate on "
                "lower ones."
            )
        variants = {episode.setting[1:] for episode in self._episodes}
        if len(variants) > 1 and any(
            isinstance(e.player, BuiltIn) for e in self._entrants.values()
        ):
            yield "Built-in players read the game itself, so view and history do not affect them."


def player_of(choice: ModelChoice, setup: Setup[Any], key_variable: str | None) -> BuiltIn | Chat:
    """A rival, which is sampled as the tested model is."""
    options = setup.options
    sampling = {"temperature": options.model_temperature, "max_tokens": options.model_max_tokens}
    key = {"api_key_env": key_variable} if key_variable else {}
    return built_in(choice) or setup.chat(choice, **sampling, **key)

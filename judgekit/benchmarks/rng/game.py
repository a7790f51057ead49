"""The harness that both games share: the players, and the loop that plays an episode."""

import asyncio
import random
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import fields
from typing import Any, ClassVar, NamedTuple

from judgekit.benchmarks.protocol import Benchmark, ExportedRow, Run
from judgekit.benchmarks.rng.drawing import ImageCache
from judgekit.benchmarks.rng.environment import ChatBuilder, Environment, Policy, last_action
from judgekit.benchmarks.rng.episodes import (
    FIRST_TRAINING_SEED,
    FORMAT,
    Episode,
    EpisodeRecord,
    Setting,
    plan,
    read_record,
)
from judgekit.benchmarks.rng.options import GameOptions
from judgekit.benchmarks.setup import ModelChoice, Setup, name_of
from judgekit.core.errors import RunStopped, UsageError, excerpt
from judgekit.core.types import Json, Usage, Verdict, digest
from judgekit.execution import Record
from judgekit.models import CallFailed, Chat, Reply

_MOVES_BETWEEN_PAUSES = 100
_GROWTH_BETWEEN_ESTIMATES = 1.04
_REPLIES_TO_TELL = 8
_NEARLY_ALL = 0.9


class BuiltInSpec(NamedTuple):
    optimal: bool = False
    forgets: float = 0
    slips: float = 0


def built_in(choice: object) -> BuiltInSpec | None:
    """The built-in player of that name, if it is one.

    >>> built_in("forgetful:0.1").forgets, built_in("openai/gpt-5.6-terra")
    (0.1, None)
    """
    name = choice.strip().lower() if isinstance(choice, str) else ""
    if name == "optimal":
        return BuiltInSpec(optimal=True)
    if name == "random":
        return BuiltInSpec(slips=1)
    # A letter after the colon makes it the user's own module:function.
    if not (match := re.fullmatch(r"(forgetful|careless)(?:[:=](?![a-z_])(.*))?", name)):
        return None
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", match[2] or "") or (rate := float(match[2])) > 1:
        raise UsageError(
            f"The player {excerpt(choice)} needs a rate from 0 to 1, as in {match[1]}:0.1."
        )
    return BuiltInSpec(forgets=rate) if match[1] == "forgetful" else BuiltInSpec(slips=rate)


class BuiltInPlayer:
    def __init__(self, policy: Policy, *, cot: bool) -> None:
        self._policy = policy
        self._cot = cot
        self._moves = 0
        self.usage = Usage()
        self.truncated = 0

    async def reply(self) -> str:
        if self._moves % _MOVES_BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)  # Nothing else here waits, and Ctrl-C has to get in.
        self._moves += 1
        return self._policy.move().reply(cot=self._cot)


class CutOffReplies:
    """Stops a run in which a model hardly ever reaches its move: that score would be no model's."""

    def __init__(self) -> None:
        self._replies: Counter[str] = Counter()
        self._cut: Counter[str] = Counter()

    def count(self, model: str, reply: Reply) -> None:
        self._replies[model] += 1
        self._cut[model] += reply.truncated and not last_action(reply.text).strip()
        cut, replies = self._cut[model], self._replies[model]
        if replies >= _REPLIES_TO_TELL and cut >= _NEARLY_ALL * replies:
            raise RunStopped(
                f"{cut} of the {replies} replies of {model} were cut off before their move. If it "
                "thinks first, raise --model-max-tokens, or switch thinking off, as in "
                "--model-param reasoning_effort=none."
            )


class ModelPlayer:
    def __init__(
        self, model: Chat, builder: ChatBuilder[Any], cut_off: CutOffReplies, *, dry_run: bool
    ) -> None:
        self._model = model
        self._builder = builder
        self._cut_off = cut_off
        self._dry_run = dry_run
        self.usage = Usage()
        self.truncated = 0
        """Replies that the token limit cut short."""
        self._placeholder = Reply("")
        self._stale_at = 0.0

    async def reply(self) -> str:
        await asyncio.sleep(0)  # Cached replies never wait.
        env = self._builder.env
        # An estimate reads the whole history, so one serves until that has grown a little.
        reply = self._placeholder if len(env.replies) < self._stale_at else await self._ask()
        self.usage += reply.usage
        self.truncated += reply.truncated
        if not self._dry_run:
            self._cut_off.count(self._model.name, reply)
        if not self._dry_run or reply.usage.cached:
            return reply.text
        if reply is not self._placeholder:
            self._placeholder = reply
            self._stale_at = len(env.replies) * _GROWTH_BETWEEN_ESTIMATES
        self._builder.images.blank = True
        return f"{reply.text}\nAction: {env.idle_action()}"

    async def _ask(self) -> Reply:
        env = self._builder.env
        # Every board starts face down, so episodes would otherwise share their first replies.
        repeat = int(digest(env.episode.id, len(env.replies))[:12], 16)
        try:
            return await self._model.complete(self._builder.chat(), repeat=repeat)
        except CallFailed as failure:
            self.usage += failure.usage
            raise


class Entrant(NamedTuple):
    player: BuiltInSpec | Chat
    view: str | None = None
    """How it sees the game, if not as the episode's setting says."""


class Game(Benchmark[Episode]):
    """Plays each episode and keeps its record. A subclass supplies the game itself."""

    options_type: ClassVar[type[GameOptions]]
    environment_type: ClassVar[type[Environment[Any]]]
    builder_type: ClassVar[type[ChatBuilder[Any]]]

    def __init__(self, setup: Setup[Any]) -> None:
        self._options = setup.options
        self._runtime = setup.runtime
        if setup.model is None:
            raise UsageError(
                "Name the player with --model: a model, or optimal, random, forgetful:RATE or "
                "careless:RATE, which need no key."
            )
        settings = self.settings(self._options)
        self._cut_off = CutOffReplies()
        self._tested: str = name_of(setup.model)
        self._entrants = {self._tested: Entrant(built_in(setup.model) or setup.tested_model())}
        for name, rival in self.rivals(setup):
            while name in self._entrants:
                name += "′"
            self._entrants[name] = rival
        self._require_vision(settings)
        self._episodes = plan(self._options, settings, list(self._entrants))[: setup.limit]
        self.prompts = self.builder_type.prompts
        self.notes = list(self._notes())

    @classmethod
    @abstractmethod
    def settings(cls, options: Any) -> list[Setting]:
        """Check the options, and list what they sweep over."""

    @classmethod
    def rivals(cls, setup: Setup[Any]) -> Iterable[tuple[str, Entrant]]:
        return ()

    @classmethod
    @abstractmethod
    def policy(cls, player: BuiltInSpec, env: Any, rng: random.Random) -> Policy: ...

    @classmethod
    @abstractmethod
    def row(cls, record: EpisodeRecord) -> tuple[float, str, Json]:
        """An episode's score from 0 to 100, its outcome in words, and its columns for `--out`."""

    def units(self) -> Iterable[Episode]:
        return self._episodes

    async def answer(self, unit: Episode, wanted: Sequence[str]) -> AsyncIterator[Record]:
        env = self.environment_type(unit, self._options)
        images = ImageCache()
        entrants = [self._entrants[name] for name in unit.duel or [self._tested]]
        views = [entrant.view or unit.setting.view for entrant in entrants]
        players = [
            self._make_player(entrant.player, self.builder_type(env, view, images, index))
            for index, (entrant, view) in enumerate(zip(entrants, views, strict=True))
        ]
        data: Json = {"format": FORMAT, "episode": unit.to_dict()}
        error = None
        try:
            while not env.over:
                env.take(await players[env.states[-1].player].reply())
        except CallFailed as failure:
            error = str(failure)
        usage = Usage.total(player.usage for player in players)
        if error is not None:
            # What was scored so far says nothing of the model. The cache keeps the replies.
            yield Record(unit.id, data, error, usage)
            return
        pictures = {} if self._runtime.dry_run else images.pictures
        data |= {
            "outcome": env.outcome(),
            "truncated": sum(player.truncated for player in players),
            "views": views,
            "replies": list(env.replies.values()),
            "pictures": {key: picture.digest for key, picture in pictures.items()},
        }
        yield Record(unit.id, data, None, usage, tuple(pictures.values()))

    @classmethod
    def replay(cls, run: Run, record: EpisodeRecord) -> Environment[Any]:
        """A stored episode, played again from its replies."""
        known = {field.name for field in fields(cls.options_type)}
        options = cls.options_type(**{k: v for k, v in run.options.items() if k in known})
        env = cls.environment_type(record.episode, options)
        for reply in record.replies:
            env.take(reply)
        return env

    @classmethod
    def export(cls, run: Run) -> tuple[None, list[ExportedRow]]:
        rows = []
        for item in run.items():
            if record := read_record(item):
                value, label, counts = cls.row(record)
                verdict = Verdict(value, label, id=item.id, usage=record.usage)
                episode = record.episode
                values = episode.to_dict() | counts
                rows.append(ExportedRow(values, verdict, episode.layout, not episode.aid))
            else:
                rows.append(ExportedRow({}, item.failure, None))
        return None, rows

    def _make_player(
        self, player: BuiltInSpec | Chat, builder: ChatBuilder[Any]
    ) -> BuiltInPlayer | ModelPlayer:
        if not isinstance(player, BuiltInSpec):
            return ModelPlayer(player, builder, self._cut_off, dry_run=self._runtime.dry_run)
        episode = builder.env.episode
        rng = random.Random(f"{episode.layout} {episode.aid} {builder.player}")
        return BuiltInPlayer(self.policy(player, builder.env, rng), cot=self._options.cot)

    def _require_vision(self, settings: list[Setting]) -> None:
        for name, (player, view) in self._entrants.items():
            views = {view or setting.view for setting in settings}
            if not isinstance(player, BuiltInSpec) and views != {"text"} and not player.sees:
                flag = "--modality" if name == self._tested else "--rival-modality"
                raise UsageError(f"{name} takes no pictures. Let it play with {flag} text.")

    def _notes(self) -> Iterable[str]:
        if any(episode.seed >= FIRST_TRAINING_SEED for episode in self._episodes):
            yield (
                f"Seeds from {FIRST_TRAINING_SEED} up are kept for training data. Evaluate on "
                "lower ones."
            )
        variants = {episode.setting[1:] for episode in self._episodes}
        has_built_in = any(isinstance(each.player, BuiltInSpec) for each in self._entrants.values())
        if len(variants) > 1 and has_built_in:
            yield "Built-in players read the game itself, so view and history do not affect them."


def player_of(
    choice: ModelChoice, setup: Setup[Any], key_variable: str | None
) -> BuiltInSpec | Chat:
    """A rival, which is sampled as the tested model is."""
    options = setup.options
    sampling = {"temperature": options.model_temperature, "max_tokens": options.model_max_tokens}
    key = {"api_key_env": key_variable} if key_variable else {}
    return built_in(choice) or setup.chat(choice, **sampling, **key)

"""Fine-tuning data: the solved episodes of stored runs, each as one whole chat."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from judgekit.benchmarks.protocol import Run
from judgekit.benchmarks.registry import find_benchmark
from judgekit.benchmarks.rng.environment import PICTURE
from judgekit.benchmarks.rng.episodes import FIRST_TRAINING_SEED, FULL, EpisodeRecord, read_record
from judgekit.benchmarks.rng.game import Game
from judgekit.core.errors import DataError, UsageError, excerpt
from judgekit.core.types import Image, Json, Message, digest, to_json
from judgekit.datasets import atomic_write, keeping_copy, kind_of, read_table
from judgekit.execution import RunStore
from judgekit.models.requests import chat_messages
from judgekit.rubrics import role_prompt

FORMATS = ("sharegpt", "openai")
_SPEAKERS = {"user": "human", "assistant": "gpt"}


@dataclass
class RolloutCounts:
    written: int = 0
    left_out: Counter[str] = field(default_factory=Counter)

    @property
    def reasons(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.most_common())


def export_rollouts(runs: Sequence[Path], out: Path, layout: str) -> RolloutCounts:
    """Write JSON Lines. ShareGPT's pictures go in the folder `images` beside the file."""
    if layout not in FORMATS:
        raise UsageError(f"The format must be {' or '.join(FORMATS)}, not {excerpt(layout)}.")
    for folder in runs:
        with RunStore(folder, write=False) as store:
            _game_of(store)
    if kind_of(out) and not _holds_rollouts(out):
        raise UsageError(f"{out} already holds other data, which would be lost. Rename --out.")
    tally = RolloutCounts()
    known: set[str] = set()
    with keeping_copy(out, lambda copy: _lines(copy) <= _lines(out)), atomic_write(out) as file:
        for chat, side in _chats(runs, tally.left_out):
            if (mark := digest([message.identity for message in chat])) in known:
                tally.left_out["duplicated"] += 1
                continue
            known.add(mark)
            if layout == "openai":
                row = {"messages": chat_messages(chat, side)}
            else:
                row = _sharegpt(chat, out.parent)
            file.write(f"{to_json(row)}\n".encode())
            tally.written += 1
        if not tally.written:
            raise DataError(
                f"No episode can be exported: {tally.reasons}. Training data is made of solved "
                f"games on seeds of its own, as in --seeds {FIRST_TRAINING_SEED}-"
                f"{FIRST_TRAINING_SEED + 99}."
            )
    return tally


def _holds_rollouts(path: Path) -> bool:
    """Whether its first chat opens with a game's rules."""
    with suppress(UsageError):
        first = next(iter(read_table(path, peek=1)), None)
        rules = first and (first.get("system") or first.get("messages.0.content"))
        prompts = map(role_prompt, ("maze-rules", "pairs-rules"))
        return any(str(rules).startswith(each.text.partition("{")[0]) for each in prompts)
    return False


def _lines(path: Path) -> set[int]:
    with path.open("rb") as file:
        return set(map(hash, file))


def _game_of(store: RunStore) -> type[Game]:
    if store.fact("plan") is None:
        raise DataError(f"The run {store.folder} has not started. Run its command again.")
    name = store.fact("spec")["benchmark"]
    if not issubclass(runner := find_benchmark(name).runner, Game):
        raise UsageError(f"The run {store.folder} is of {name}, not of rng-pairs or rng-maze.")
    return runner


def _chats(runs: Sequence[Path], left_out: Counter[str]) -> Iterator[tuple[list[Message], int]]:
    for folder in runs:
        with RunStore(folder, write=False) as store:
            game = _game_of(store)
            run = Run(store)
            for record in map(read_record, run.items()):
                if record is None:
                    left_out["unscored"] += 1
                elif reason := _exclusion_reason(record):
                    left_out[reason] += 1
                else:
                    env = game.replay(run, record)
                    chat = game.builder_type(env, record.views[0], record.images(run)).chat()
                    # The last message is the result, to which there is no reply to learn.
                    yield chat[:-1], run.options["image_side"]


def _exclusion_reason(record: EpisodeRecord) -> str | None:
    episode = record.episode
    if episode.seed < FIRST_TRAINING_SEED:
        return "on evaluation seeds"
    if episode.duel or episode.aid or episode.setting.history != FULL:
        return "in a duel, with the memory aid or with part of the history"
    if not record.outcome["solved"]:
        return "unsolved"
    return "solved with the help of fallback steps" if record.outcome.get("fallbacks") else None


def _sharegpt(chat: list[Message], folder: Path) -> Json:
    def text(message: Message) -> str:
        # Trainers count the placeholders, so a reply must not be able to add one.
        return "".join(
            part.replace(PICTURE, "(image)") if isinstance(part, str) else PICTURE
            for part in message.parts
        )

    system, *turns = chat
    return {
        "system": text(system),
        "conversations": [{"from": _SPEAKERS[turn.role], "value": text(turn)} for turn in turns],
        "images": [_save(image, folder) for turn in turns for image in turn.images],
    }


def _save(image: Image, folder: Path) -> str:
    name = f"images/{image.digest[:2]}/{image.digest[2:]}.jpg"
    if not (folder / name).is_file():
        with atomic_write(folder / name) as file:
            file.write(image.read())
    return name

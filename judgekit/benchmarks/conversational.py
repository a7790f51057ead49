"""What the conversation benchmarks share: ConvBench, MMRC and Mem-Gallery."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

from judgekit.benchmarks.protocol import Benchmark, U
from judgekit.benchmarks.replies import without_thinking
from judgekit.benchmarks.setup import Setup
from judgekit.errors import DataError, UsageError
from judgekit.models import CallFailed, Chat
from judgekit.options import JudgeOptions
from judgekit.reports import Block, Cell, Heading, Note, Table
from judgekit.rubrics import Prompt, role_prompt
from judgekit.scoring import Grading
from judgekit.types import Cause, Figure, Json, Message, Usage

TRANSCRIPTS = 40
"""How many conversations a run keeps in full, with their pictures, for its HTML page."""
PARTIAL = "Partial:"
"""Opens the note of a run that covers only some of the data."""

_OPENING = re.compile(r'\{\s*["}]')
_decode = json.JSONDecoder(strict=False).raw_decode


class ConversationBenchmark(Benchmark[U]):
    """A benchmark whose constructor loads all of its units into `_units`."""

    _units: Sequence[U]

    def units(self) -> Iterable[U]:
        return self._units

    def __getstate__(self) -> Json:
        return vars(self) | {"_units": []}  # A worker is sent its units one at a time.


@contextmanager
def errors_at(where: str) -> Iterator[None]:
    """Put a location in front of any `DataError` that is raised inside."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{where}: {error}") from error


def partial_notes(chosen: int, total: int) -> list[str]:
    return [f"{PARTIAL} {chosen:,} of the data's {total:,} questions."] if chosen < total else []


def require_vision(model: Chat, what: str, remedy: str | None = None) -> None:
    if not model.sees:
        otherwise = f", or {remedy}" if remedy else ""
        raise UsageError(
            f"{model.name} cannot see, and would be sent {what}. Name one that can{otherwise}."
        )


def refusal_grading(setup: Setup[Any], judge: str) -> Grading:
    """Grading by the refusal rubric. Another judge does not get the main one's endpoint or key."""
    same = setup.judging.judge in (judge, [judge])
    return setup.grading("refusal", **{} if same else vars(JudgeOptions(judge=judge)))


class Overlap(NamedTuple):
    """Precision, recall and F1 of what was given against what was wanted."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, given: Iterable[Hashable], wanted: Iterable[Hashable]) -> "Overlap":
        ours, theirs = Counter(given), Counter(wanted)
        return cls.from_counts((ours & theirs).total(), ours.total(), theirs.total())

    @classmethod
    def from_counts(cls, right: int, given: int, wanted: int) -> "Overlap":
        """
        >>> [round(score, 6) for score in Overlap.from_counts(right=2, given=3, wanted=4)]
        [0.666667, 0.5, 0.571429]
        """
        if not right:
            return cls(0.0, 0.0, 0.0)
        return cls(right / given, right / wanted, 2 * right / (given + wanted))


class NoteTaker:
    """NOTE-TAKING (Xue et al., 2025): a model keeps a JSON note of what a conversation has said.

    It rewrites the note after each message, and never sees the questions that will be asked.
    """

    prompt: ClassVar[Prompt] = role_prompt("note-taker")

    def __init__(self, model: Chat) -> None:
        self._model = model
        self.note: Json = {}
        self.failures = 0
        """Replies that held no valid note. Each left the note as it was."""
        self.usage = Usage()
        """Everything spent so far, failed calls included."""

    async def update(self, message: Message) -> None:
        """Take in one message, with its pictures.

        A reply that is not a JSON object is the model's own doing, so it is counted and the work
        goes on. A call that gets no reply raises `CallFailed`: the note now lacks this message
        through no fault of the model, so whatever would rest on it must be left unscored.
        """
        text = self.prompt.render(note=self.note, message=message.text)
        try:
            reply = await self._model.complete([Message.of("user", text, *message.images)])
        except CallFailed as failure:
            self.usage += failure.usage
            if failure.cause is not Cause.TRUNCATED:
                raise CallFailed(
                    f"taking notes: {failure}", failure.usage, cause=failure.cause
                ) from failure
            self.failures += 1  # It did reply, and never stopped.
            return
        self.usage += reply.usage
        note = _read_note(without_thinking(reply.text))
        self.failures += note is None
        self.note = note or self.note  # Models write {} for "nothing new".


def _read_note(reply: str) -> Json | None:
    """The reply's last JSON object, or None if one is broken: its inner objects are not notes."""
    note, position = None, 0
    try:
        while opening := _OPENING.search(reply, position):
            note, position = _decode(reply, opening.start())
    except (ValueError, RecursionError):
        return None
    return note


def figure_cell(figure: Figure) -> Cell:
    """A figure for a table, which is left blank if it has no value."""
    return None if figure.value is None else figure


def figures_to_json(figures: Mapping[str, Figure]) -> Json:
    return {name: figure.to_dict() for name, figure in figures.items()}


def published_results(
    columns: Iterable[str], scores: Mapping[str, Iterable[float | None]], caution: str
) -> list[Block]:
    """A paper's table of scores by model, with a note on how far they can be compared."""
    rows = [(model, *values) for model, values in scores.items()]
    table = Table(["Model", *columns], rows, digits=2)
    return [Heading("Published results"), table, Note(caution, "muted")]

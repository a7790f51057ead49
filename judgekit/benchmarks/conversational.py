"""What the conversation benchmarks share: ConvBench, MMRC and Mem-Gallery."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from judgekit.benchmarks.protocol import Benchmark, Run, U
from judgekit.benchmarks.setup import Setup
from judgekit.core.errors import UsageError
from judgekit.core.options import JudgeOptions
from judgekit.core.types import Figure, Json
from judgekit.grading import Grading
from judgekit.models import Chat
from judgekit.reports import Block, Cell, Heading, Note, Table, Transcript, Transcripts

TRANSCRIPTS = 300
"""How many conversations a page has room for."""
PARTIAL = "Partial:"
"""Opens the note of a run that covers only some of the data."""
_LAST_NUMBER = re.compile(r"\d{1,9}(?=\D*$)")


class ConversationBenchmark(Benchmark[U]):
    """A benchmark whose constructor loads all of its units into `_units`."""

    _units: Sequence[U]

    def units(self) -> Iterable[U]:
        return self._units

    def __getstate__(self) -> Json:
        return vars(self) | {"_units": []}  # A worker is sent its units one at a time.


def partial_notes(chosen: int, total: int) -> list[str]:
    return [f"{PARTIAL} {chosen:,} of the data's {total:,} questions."] if chosen < total else []


def are_off_by_one(given: Iterable[str], known: Iterable[str]) -> bool:
    """Whether some ids are unknown, but none would be if their numbers all moved by one.

    >>> are_off_by_one(["c1/q0", "c1/q1"], ["c1/q1", "c1/q2"])
    True
    >>> are_off_by_one(["c1/q1", "c1/q9"], ["c1/q1", "c1/q2"])
    False
    """
    ids, targets = set(given), {_renumbered(name, 0, 0) for name in known}
    fitting = [
        steps
        for steps in product((-1, 0, 1), repeat=2)
        if all(_renumbered(name, *steps) in targets for name in ids)
    ]
    return bool(fitting) and (0, 0) not in fitting


def _renumbered(name: str, group_step: int, item_step: int) -> tuple[str, str]:
    """The two parts of an id such as `c1/q2`, each with a step added to its last number."""

    def moved(part: str, step: int) -> str:
        return _LAST_NUMBER.sub(lambda number: str(int(number[0]) + step), part)

    group, _, item = name.rpartition("/")
    return moved(group, group_step), moved(item, item_step)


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


def figure_cell(figure: Figure) -> Cell:
    """A figure for a table, which is left blank if it has no value."""
    return None if figure.value is None else figure


def figures_to_json(figures: Mapping[str, Figure]) -> Json:
    return {name: figure.to_dict() for name, figure in figures.items()}


def worst_transcripts(
    run: Run, noun: str, items: Sequence[Transcript], total: int, image_side: int
) -> Transcripts:
    """The block for a page. `items` are the worst of `total`, in that order."""
    title = f"{noun}, worst first"
    if len(items) < total:
        title += f" ({len(items):,} of {total:,})"
    rest = f"To read every one whole, with its pictures, run: {run.review_command}"
    return Transcripts(title, items, image_side=image_side, rest=rest)


def weakest_and_strongest(figures: Mapping[str, Figure]) -> str:
    """A sentence on the parts of a benchmark, to follow its result. Empty if they are level.

    >>> weakest_and_strongest({"a": Figure(0), "b": Figure(0), "c": Figure(1)})
    ' It scores highest on c.'
    """
    values = {name: each.value for name, each in figures.items() if each.value is not None}
    if len(values) < 2:
        return ""
    ends = []
    for word, end in (("lowest", min(values.values())), ("highest", max(values.values()))):
        names = [name.lower() for name, value in values.items() if value == end]
        if len(names) == 1:  # Of several that tie, none is the weakest or the strongest.
            ends.append(f"{word} on {names[0]}")
    return f" It scores {', and '.join(ends)}." if ends else ""


def published_results(
    columns: Iterable[str], scores: Mapping[str, Iterable[float | None]], caution: str
) -> list[Block]:
    """A paper's table of scores by model, with a note on how far they can be compared."""
    rows = [(model, *values) for model, values in scores.items()]
    table = Table(["Model", *columns], rows, digits=2)
    return [Heading("Published results"), table, Note(caution, "muted")]

"""What a benchmark provides. The driver does the rest: storing, resuming, estimating, exporting."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from judgekit.benchmarks.setup import Setup
from judgekit.core.types import Cause, Figure, Image, Json, Message, Verdict
from judgekit.execution import Record, RunStore
from judgekit.execution.store import ANSWERS
from judgekit.reports import Block, Report
from judgekit.reports.glossary import Terms
from judgekit.rubrics import Prompt, Rubric


class Unit(Protocol):
    """The smallest piece that shares no state: a conversation, a scenario, an episode."""

    @property
    def id(self) -> str: ...

    @property
    def items(self) -> Sequence[str]:
        """The ids of what it counts towards `n`, unique across the benchmark."""

    @property
    def fingerprint(self) -> str:
        """Changes with anything in the data or the predictions that its answers depend on."""


U = TypeVar("U", bound=Unit)


class Item(NamedTuple):
    id: str
    unit: str
    answer: Record | None
    grade: Record | None
    error: str | None
    """Why it is unscored, wholly or in part: a failed answer or grade, or a run that stopped."""

    @property
    def answered(self) -> bool:
        """Whether the tested system gave an answer. If so, any error is the judge's."""
        return self.answer is not None and self.answer.error is None

    @property
    def failure(self) -> Verdict:
        """The verdict of an item that no judge has graded. Its cause says who failed."""
        cause = Cause.STOPPED if self.answered else Cause.UPSTREAM
        return Verdict(error=self.error, id=self.id, cause=cause)


class ItemContext(NamedTuple):
    """What `review` shows of an item, beside its exported row."""

    history: Sequence[Message] = ()
    """The conversation before its question."""
    images: Sequence[Image] = ()
    """The pictures that came with its question."""
    clues: Sequence[Message] = ()
    """The parts of the conversation that hold the answer."""
    frames: Sequence[Message] = ()
    """Every step of a game."""


class Run:
    """A stored run as one judge graded it. Reports are made from this alone."""

    def __init__(self, store: RunStore, stage: str | None = None) -> None:
        self._store = store
        self.spec: Json = store.fact("spec")
        self.stage: str | None = stage or store.fact("latest")
        gradings = store.fact("gradings") or {}
        grading = gradings.get(self.stage, {})
        self.model: str = self.spec["model"]
        self.judge: str | None = grading.get("judge")
        # The run's options are its latest grading's, and may hold some that this one left unset.
        latest = gradings.get(store.fact("latest"), {}).get("options", {})
        shared = {name: v for name, v in store.fact("options").items() if name not in latest}
        self.options: Json = shared | grading.get("options", {})
        self.notes: list[str] = store.fact("notes")
        self.facts: Json = store.fact("benchmark") or {}

    @cached_property
    def _plan(self) -> dict[str, list[str]]:
        return dict(self._store.fact("plan"))

    @cached_property
    def unit_of(self) -> dict[str, str]:
        """By the id of each item that was planned, in order, that of its unit."""
        return {item: unit for unit, items in self._plan.items() for item in items}

    @property
    def review_command(self) -> str:
        return f"judgekit review {self._store.folder}"

    def items(self) -> Iterator[Item]:
        """Every item that was planned, in order. They are read as needed, so can be read again."""
        return map(self.item, self.unit_of)

    def item(self, item: str) -> Item:
        answer = self._store.record(ANSWERS, item)
        grade = self._store.record(self.stage, item) if self.stage else None
        error = "not run yet" if answer is None else answer.error
        if error is None and self.stage:
            error = "not graded yet" if grade is None else grade.error
        return Item(item, self.unit_of[item], answer, grade, error)

    def history(self, unit: str) -> list[Message]:
        """A unit's conversation, which one of its records holds under `history`.

        Each message is stored as its role, its text, its pictures' digests and perhaps a name.
        """
        for item in self._plan[unit]:
            record = self._store.record(ANSWERS, item)
            if record and "history" in record.data:
                return [self._message(*each) for each in record.data["history"]]
        return []

    def _message(
        self, role: str, text: str, digests: list[str], name: str | None = None
    ) -> Message:
        return Message(role, (text, *self.pictures(digests)), name=name)

    def pictures(self, digests: Iterable[str]) -> list[Image]:
        """Those of these pictures that the run kept."""
        return [image for digest in digests if (image := self._store.picture(digest))]


@dataclass(frozen=True)
class Findings:
    metrics: Mapping[str, Figure]
    blocks: Sequence[Block]
    details: Json = field(default_factory=dict)
    """Further keys for the JSON report."""
    paper_columns: Mapping[str, Figure] = field(default_factory=dict)
    """This run's row in the paper's table, with the headline first. By default, the metrics."""
    conclusion: str = ""
    """The result in plain words, which its page opens with."""
    terms: Terms = field(default_factory=dict)
    """What its abbreviations and its own measures mean."""
    on_failures: str = "What failed is left out of the figures."


class ExportedRow(NamedTuple):
    """A row for `--out`. `verdict.id` is its id, and `values` uses the standard field names."""

    values: Json
    verdict: Verdict
    group: str | None
    in_headline: bool = True
    """False for a row that the benchmark's main score leaves out, as of an ablation."""


class Headline(NamedTuple):
    """How a benchmark's main score comes from its exported rows, so that runs can be paired."""

    column: str | None = None
    """What holds each row's part in it, if not the verdict."""
    averaged_by: str | None = None
    """If it is a mean of several means, the column that says which of them a row is in."""


class Benchmark(ABC, Generic[U]):
    """Its constructor loads and checks the data, and builds every model and judge that it may call.

    It is pickled for Ray's workers. In a dry run, models answer with placeholders, and it should
    skip whatever is slow or has effects outside the run.
    """

    tested: str | None = None
    """The name of what it tests, if that is not the model."""
    prompts: Sequence[Prompt] = ()
    """The prompts that shape its answers. A resumed run says if judgekit has since revised one."""
    notes: Sequence[str] = ()
    """What a reader must know about this run's data, such as rows that had to be left out."""
    facts: Mapping[str, object] = {}
    """What its report needs beside the records. It is stored anew each time that it runs."""
    files: Sequence[Path] = ()
    """What it reads beside the data and the predictions."""

    @abstractmethod
    def __init__(self, setup: Setup[Any]) -> None: ...

    @abstractmethod
    def units(self) -> Iterable[U]:
        """The same units each time, within `setup.limit`."""

    @abstractmethod
    def answer(self, unit: U, wanted: Sequence[str]) -> AsyncIterator[Record]:
        """Yield a record for each wanted item as it finishes, with all that a report will need."""

    async def grade(self, unit: U, answer: Record) -> Record:
        """Judge one answer. It is called only if the benchmark asked `setup` for a judge."""
        raise NotImplementedError

    async def check_resumable(self, run: Run) -> None:
        """Raise if the run's records were made in some way that its settings do not show."""
        return

    @classmethod
    def preview(cls, setup: Setup[Any]) -> Report:
        """How the data is read, for one that is listed with `previews`. `data["problem"]` is
        the reason if it cannot be."""
        raise NotImplementedError

    @classmethod
    @abstractmethod
    def findings(cls, run: Run) -> Findings:
        """The figures and the body of the report. Any item may be unscored, even all of them."""

    @classmethod
    @abstractmethod
    def export(cls, run: Run) -> tuple[Rubric | None, Iterable[ExportedRow]]:
        """The rubric that the rows were graded by, and the rows."""

    @classmethod
    def headline(cls, run: Run) -> Headline:
        return Headline()

    @classmethod
    def context(cls, run: Run, item: Item) -> ItemContext:
        return ItemContext(run.history(item.unit))

    @classmethod
    def text_of(cls, run: Run, unit: str) -> str:
        """What was said in a unit, for `review` to search."""
        return "\n".join(message.text for message in run.history(unit))

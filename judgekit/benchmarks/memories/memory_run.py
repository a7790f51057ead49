"""Fills one chat's memory and asks its questions, and accounts for the time and the tokens."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace

from judgekit.benchmarks.memories.backend import MemoryBackend
from judgekit.benchmarks.memories.interface import Round
from judgekit.core.errors import RunStopped
from judgekit.core.types import Json, Usage
from judgekit.execution import Record
from judgekit.models import CallFailed
from judgekit.reports import Block, Cell, Note, Table

_COUNTS = ("calls", "cached", "input_tokens", "output_tokens")


class MemoryRun(ABC):
    """One chat with a memory of its own. A benchmark supplies the rounds, and does the asking."""

    def __init__(self, memory: MemoryBackend) -> None:
        self.memory = memory
        self.usage = Usage()
        """What all the questions share beside the memory's own calls, such as captions."""
        self._storing = Usage()
        self._seconds = {"storing": 0.0, "answering": 0.0}
        self._stop: RunStopped | None = None

    @abstractmethod
    async def rounds(self) -> Sequence[Round]:
        """What to store. Raises `CallFailed` if it would be incomplete."""

    @abstractmethod
    def ask(self, wanted: Sequence[str]) -> AsyncIterator[Record]:
        """Yield each item's answer, from the filled memory."""

    async def answer(self, wanted: Sequence[str]) -> AsyncIterator[Record]:
        """Yield a record for each item. After a stop, those that finished come before the error."""
        try:
            await self._store()
            records = await self._answers(wanted)
        except CallFailed as failure:
            records = [Record(item, error=str(failure)) for item in wanted]
        finally:
            self.memory.close()
        # A failed record is replaced when a run resumes, so one that succeeded keeps the account.
        carrier = min(records, key=lambda record: record.error is not None, default=None)
        for record in records:
            yield self._with_spending(record, records) if record is carrier else record
        if self._stop:
            raise self._stop

    async def _store(self) -> None:
        started = time.perf_counter()
        await self.memory.fill(await self.rounds())
        self._seconds["storing"] = time.perf_counter() - started
        self._storing = self.usage + self.memory.usage

    async def _answers(self, wanted: Sequence[str]) -> list[Record]:
        records = []
        started = time.perf_counter()
        try:
            async for record in self.ask(wanted):
                records.append(record)
        except RunStopped as stop:
            self._stop = stop
        self._seconds["answering"] = time.perf_counter() - started
        try:
            if records:
                self.memory.check()  # Some memories ask their model only as they recall.
        except (CallFailed, RunStopped) as failure:
            # These answers must not be graded, but what they cost is kept.
            records = [Record(each.id, {}, str(failure), each.usage) for each in records]
            if isinstance(failure, RunStopped):
                self._stop = failure
        state = {"note_failures": self.memory.failures, "blind": self.memory.blind}
        return [replace(record, data=record.data | state) for record in records]

    def _with_spending(self, carrier: Record, records: Sequence[Record]) -> Record:
        """The record with the usage that all share, and the account of each phase."""
        shared = self.usage + self.memory.usage
        whole = shared + Usage.total(record.usage for record in records)
        storing = {name: getattr(self._storing, name) for name in _COUNTS}
        answering = {name: getattr(whole, name) - storing[name] for name in _COUNTS}
        spent = {
            "storing": {"seconds": round(self._seconds["storing"], 3), **storing},
            "answering": {"seconds": round(self._seconds["answering"], 3), **answering},
        }
        return replace(carrier, data=carrier.data | {"spent": spent}, usage=carrier.usage + shared)


def total_spending(records: Iterable[Json]) -> Json:
    """By phase, the sums over the records' data. Empty if the answers were made elsewhere."""
    totals: dict[str, Counter[str]] = {}
    for data in records:
        for phase, counts in data.get("spent", {}).items():
            totals.setdefault(phase, Counter()).update(counts)
    return {phase: {n: round(v, 3) for n, v in each.items()} for phase, each in totals.items()}


def spending_blocks(spent: Json) -> list[Block]:
    rows: list[list[Cell]] = [
        [phase.capitalize(), float(each["seconds"]), *(each[name] for name in _COUNTS)]
        for phase, each in spent.items()
    ]
    columns = ["Phase", "Seconds", "Calls", "From the cache", "Input tokens", "Output tokens"]
    note = (
        "Sums over the chats, without the judge. They run side by side, so the seconds "
        "include waiting for a turn. Cached replies and your own functions add no tokens."
    )
    return [Table(columns, rows, "Time and tokens", 1), Note(note, "muted")] if rows else []

"""The time and the tokens that went on storing, and on answering."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from judgekit.core.types import Json, Usage
from judgekit.execution import Record
from judgekit.reports import Block, Cell, Note, Table

_COUNTS = ("calls", "cached", "input_tokens", "output_tokens")
_PHASES = ("storing", "answering")


class Spending:
    """The time and the tokens of one pass over one scenario."""

    def __init__(self) -> None:
        self._storing = Usage()
        self._seconds = dict.fromkeys(_PHASES, 0.0)

    def stored(self, usage: Usage, seconds: float) -> None:
        self._storing = usage
        self._seconds["storing"] = seconds

    @contextmanager
    def answering(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._seconds["answering"] += time.perf_counter() - started

    def added_to(self, records: Sequence[Record], shared: Usage) -> list[Record]:
        """The records, one of which now carries the memory's usage and this account.

        A failed record is replaced when a run resumes, so one that succeeded is chosen.
        """
        if not records:
            return []
        whole = shared + Usage.total(record.usage for record in records)
        storing = {name: getattr(self._storing, name) for name in _COUNTS}
        answering = {name: getattr(whole, name) - storing[name] for name in _COUNTS}
        spent = {
            phase: {"seconds": round(self._seconds[phase], 3), **counts}
            for phase, counts in zip(_PHASES, (storing, answering), strict=True)
        }
        first = next((record for record in records if record.error is None), records[0])
        carrier = replace(first, data=first.data | {"spent": spent}, usage=first.usage + shared)
        return [carrier if record is first else record for record in records]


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

"""A run's rows with what its exported rows lack: whole conversations, pictures and frames."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from judgekit.benchmarks.protocol import ItemContext, Run
from judgekit.benchmarks.registry import find_benchmark
from judgekit.benchmarks.run_file import RunFile
from judgekit.core.types import Case
from judgekit.execution import RunStore
from judgekit.grading.shown import RowViews
from judgekit.reports import RowView
from judgekit.results import GradedRow
from judgekit.review_page.search import SearchTerm, WordIndex
from judgekit.stats.resampling import Mask


class RunViews(RowViews):
    """It keeps the run open, and reads an item's context only when its row is shown."""

    def __init__(self, file: RunFile) -> None:
        super().__init__(file)
        self._stored_run = Run(RunStore(file.result.run, write=False))
        self._benchmark = find_benchmark(file.result.benchmark).runner
        self._context = lru_cache(maxsize=1)(self._read_context)
        # Many rows share one long conversation or episode, so each of those is indexed once.
        self._words = WordIndex()
        self._unit_places: dict[str, int] = {}
        self._unit_of_row: list[int] = []

    def case(self, row: GradedRow) -> Case:
        case, context = super().case(row), self._context(row.id)
        return replace(case, history=tuple(context.history), images=tuple(context.images))

    def view(self, row: GradedRow, fields: Mapping[str, str] = {}, title: str = "") -> RowView:
        view, context = super().view(row, fields, title), self._context(row.id)
        if not context.frames:
            return replace(view, clues=context.clues)
        # A game's `responses` and `history` are a count and a setting, not an answer and a chat.
        shown = {**view.fields, **self.columns(row, row.source.values)}
        return replace(view, case=Case(id=row.id), fields=shown, frames=context.frames)

    def index(self, row: GradedRow) -> None:
        """Makes the next row's conversation or episode searchable."""
        unit = self._stored_run.unit_of[self._item_id(row.id)]
        if unit not in self._unit_places:
            self._unit_places[unit] = len(self._unit_places)
            self._words.add(self._benchmark.text_of(self._stored_run, unit))
        self._unit_of_row.append(self._unit_places[unit])

    def search(self, term: SearchTerm) -> Mask:
        """Which rows have the term in their conversation or episode."""
        return self._words.holding(term)[self._unit_of_row]

    def _item_id(self, row_id: str) -> str:
        # A further row of an item, such as its answer with notes, adds to its id after a plus.
        return row_id if row_id in self._stored_run.unit_of else row_id.rpartition("+")[0]

    def _read_context(self, row_id: str) -> ItemContext:
        item = self._stored_run.item(self._item_id(row_id))
        return self._benchmark.context(self._stored_run, item)

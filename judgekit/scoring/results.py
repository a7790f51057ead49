"""What `score` and `compare` return."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, overload

from judgekit.datasets import data_frame
from judgekit.reports import Report
from judgekit.rubrics import Scale
from judgekit.scoring.grading import Grading
from judgekit.scoring.report import grading_report
from judgekit.scoring.resultfiles import ROW_SUFFIXES, ResultWriter
from judgekit.scoring.summary import Positions
from judgekit.scoring.tally import Tally
from judgekit.types import Case, Interval, Json, Usage, Verdict

if TYPE_CHECKING:
    import pandas

_ROWS_PRINTED = 10


class _Results(Sequence[Verdict]):
    def __init__(
        self,
        grading: Grading,
        cases: Sequence[Case],
        verdicts: Sequence[Verdict],
        groups: Sequence[str | None] | None = None,
    ) -> None:
        self.cases = tuple(cases)
        self.groups = tuple(groups or [None] * len(cases))
        self._verdicts = tuple(verdicts)
        tally = Tally(grading)
        for case, verdict, group in zip(self.cases, self._verdicts, self.groups, strict=True):
            tally.add(case, verdict, group)
        self._summary = tally.summary()

    @overload
    def __getitem__(self, index: int) -> Verdict: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Verdict]: ...
    def __getitem__(self, index: int | slice) -> Verdict | Sequence[Verdict]:
        return self._verdicts[index]

    def __len__(self) -> int:
        return len(self._verdicts)

    @cached_property
    def values(self) -> list[float | None]:
        """Each row's value in input order; None where it is unscored."""
        return [None if v.value is None else float(v.value) for v in self._verdicts]

    @property
    def ci(self) -> Interval | None:
        """The 95% interval of the mean or the win rate; None if nothing was scored."""
        return self._summary.mean.ci

    @property
    def n(self) -> int:
        return len(self)

    @property
    def scored(self) -> int:
        return self._summary.mean.n

    @property
    def failed(self) -> int:
        return self._summary.failed

    @property
    def cost(self) -> float | None:
        """Dollars spent by this call, so 0 from the cache. None if the price is unknown."""
        return self.usage.cost

    @property
    def usage(self) -> Usage:
        return self._summary.usage

    @property
    def judge(self) -> str:
        return self._summary.judge

    @property
    def rubric(self) -> str:
        return self._summary.rubric.name

    @property
    def scale(self) -> Scale:
        return self._summary.rubric.scale

    @property
    def stopped(self) -> str | None:
        """Why the run ended early, if it did."""
        return self._summary.stopped

    @property
    def warnings(self) -> list[str]:
        return self._summary.warnings

    def to_dict(self) -> Json:
        """The figures, as `--json` prints them."""
        return self._summary.to_dict()

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each case, with its texts and its verdict."""
        return data_frame(
            {"id": verdict.id, **row}
            | {name: getattr(verdict, name) for name in ("value", "label", "reason", "error")}
            | {f"{name}_value": part.value for name, part in verdict.criteria.items()}
            | {f"turn_{n}_value": turn.value for n, turn in enumerate(verdict.turns, 1)}
            for row, verdict in zip(self._inputs(), self._verdicts, strict=True)
        )

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the rows if the name ends in .jsonl, .csv, .tsv or .xlsx, and else the report."""
        if Path(path).suffix.lower() not in ROW_SUFFIXES:
            return self._report().save(path)
        rows = self._inputs()
        columns = list(dict.fromkeys(name for row in rows for name in row))
        writer = ResultWriter(Path(path), columns, self._summary.rubric, self.judge)
        for row, verdict, group in zip(rows, self._verdicts, self.groups, strict=True):
            writer.add(row, verdict, group)
        writer.finish()
        return Path(path)

    def _inputs(self) -> list[Json]:
        rows = []
        for case, group in zip(self.cases, self.groups, strict=True):
            row: Json = {"group": group, "ability": case.ability}
            for name in ("question", "prediction", "answer_a", "answer_b", "reference"):
                said = [getattr(turn, name) for turn in case.turns]
                row[name] = said if any(text is not None for text in said) else getattr(case, name)
            if len(case.references) > 1:
                row["reference"] = list(case.references)
            rows.append({name: value for name, value in row.items() if value is not None})
        return rows

    def _report(self, rows: int | None = None) -> Report:
        return grading_report(self._summary, list(zip(self.cases[:rows], self, strict=False)))

    def __repr__(self) -> str:
        return self._report(_ROWS_PRINTED).text()

    def _repr_html_(self) -> str:
        return self._report(_ROWS_PRINTED)._repr_html_()


class Scores(_Results):
    """A verdict for each answer, in input order, and the figures over those that were scored."""

    @property
    def mean(self) -> float | None:
        return self._summary.mean.value


class Comparison(_Results):
    """A verdict for each pair, in input order. Rates are those of `a`, from 0 to 1."""

    @property
    def win_rate(self) -> float | None:
        """A tie or a flip counts as half a win. A failure counts as nothing."""
        return self._summary.mean.value

    @property
    def length_controlled_win_rate(self) -> float | None:
        return self._positions.length_controlled.value

    @property
    def position_consistency(self) -> float | None:
        """The share of pairs with the same verdict in both orders; None if only one was asked."""
        return self._positions.consistency.value

    @property
    def first_slot_share(self) -> float | None:
        """The share of decisive calls won by the answer shown first; 0.5 for a fair judge."""
        return self._positions.first_slot.value

    @property
    def _positions(self) -> Positions:
        assert self._summary.positions is not None
        return self._summary.positions

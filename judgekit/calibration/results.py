"""What `calibrate` and `estimate` return."""

import os
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from judgekit.calibration.advice import advise
from judgekit.calibration.analysis import analyse
from judgekit.calibration.findings import plain
from judgekit.calibration.report import calibration_report
from judgekit.calibration.study import Study
from judgekit.datasets import data_frame
from judgekit.reports import Block, Note, Report, Tile, Tiles
from judgekit.types import Figure, Interval, Json

if TYPE_CHECKING:
    import pandas


class Calibration:
    """How well each judge agrees with the raters. Printed, it is the whole report."""

    def __init__(self, study: Study) -> None:
        findings = analyse(study)
        advice = advise(study, findings)
        self._report = calibration_report(study, findings, advice)
        self.status: str = advice.status
        """For the best judge: good, promising, weak, poor or unknown."""
        self.best = findings.best
        self.best_value = findings.best_value
        """The cheapest judge that is shown to be within the margin of the best, if any."""
        self.humans: Mapping[str, Figure] = findings.humans
        self.judges: Mapping[str, Mapping[str, Figure]] = {
            name: found.figures for name, found in findings.judges.items()
        }
        """Each judge's figures by name, as in `judges["judge"]["kappa"].ci`."""

    def to_dict(self) -> Json:
        """Everything, as `judgekit calibrate --json` prints it."""
        return deepcopy(self._report.data)

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each judge and figure."""
        return data_frame(
            {"judge": name, "figure": measure, **_record(figure)}
            for name, figures in self.judges.items()
            for measure, figure in figures.items()
        )

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page, or Markdown, JSON or text if the name ends in .md, .json or .txt."""
        return self._report.save(path)

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report._repr_html_()


@dataclass(frozen=True, repr=False)
class Estimate:
    """The mean that the raters would give to rows like these, with its 95% interval."""

    value: float | None
    ci: Interval | None
    n: int
    labelled: int
    failed: int
    """Rows with no grade. They are estimated from their own labels, never given a grade."""
    judge_alone: Figure
    labels_alone: Figure
    warnings: tuple[str, ...]

    def to_dict(self) -> Json:
        return dict(plain(vars(self)))

    def to_pandas(self) -> "pandas.DataFrame":
        return data_frame({"figure": name, **_record(f)} for name, f in self._figures().items())

    def _figures(self) -> dict[str, Figure]:
        corrected = Figure(self.value, self.ci, self.labelled, self.labels_alone.why)
        return {
            "Corrected": corrected,
            "The judge alone": self.judge_alone,
            "The labels alone": self.labels_alone,
        }

    def _report(self) -> Report:
        blocks: list[Block] = [Tiles([Tile.of(name, f) for name, f in self._figures().items()])]
        blocks += [Note(warning, "warning") for warning in self.warnings]
        title = f"The true mean of {self.n:,} rows: {self.labelled:,} labelled"
        return Report(title + (f", {self.failed:,} unscored" if self.failed else ""), blocks)

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()


def _record(figure: Figure) -> Json:
    low, high = figure.ci or (None, None)
    return {"value": figure.value, "low": low, "high": high, "n": figure.n, "why": figure.why}

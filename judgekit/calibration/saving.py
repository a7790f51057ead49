"""Saving the rows of a run that may have ended early, without losing an earlier run's."""

from pathlib import Path

from judgekit.calibration.sources import other_verdicts
from judgekit.datasets import Row, read_table
from judgekit.datasets.output import partial_name
from judgekit.errors import DataError


def place_for(out: Path, grades: int, *, stopped: bool) -> Path | None:
    """`out`, unless a stopped run would replace more grades than it has. None if it has none."""
    if not (stopped and out.is_file()) or grades >= _grades_in(out):
        return out
    return partial_name(out) if grades else None


def _grades_in(path: Path) -> float:
    """Those of every judge. A file that cannot be read may hold any number."""
    try:
        return sum(map(_grades_of, read_table(path)))
    except DataError:
        return float("inf")


def _grades_of(row: Row) -> int:
    verdicts = [row.values, *other_verdicts(row).values()]
    return sum(verdict.get("value") not in (None, "") for verdict in verdicts)

"""Reading the votes in a table: who met whom, who won, and what people said."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from judgekit.analysis.human_labels import HumanLabels, label_means
from judgekit.analysis.ranking.board import MOST_SYSTEMS
from judgekit.core.errors import DataError, UsageError, excerpt
from judgekit.core.options import RankOptions
from judgekit.datasets import as_text
from judgekit.results import GradeColumn, GradeTable, ResultsFile, load_table
from judgekit.results.labels import (
    NO_VERDICT,
    PREFERENCES,
    LabelColumn,
    LabelReader,
    find_judges,
    how_to_map,
    looks_failed,
    read_label,
)
from judgekit.stats.intervals import Codes, Floats
from judgekit.stats.resampling import ratio

SIDES = ("model_a", "model_b")
VOTE_FIELDS = (*SIDES, "winner", "length_a", "length_b")
_OTHER_NAMES = {"model_a": "system_a", "model_b": "system_b"}
_OUTCOMES = PREFERENCES | {"left": 1.0, "right": 0.0}
_OUTCOMES |= dict.fromkeys(("both", "neither", "both bad", "both good", "tie (both bad)"), 0.5)


class Ballots(NamedTuple):
    """A number for each row. An outcome is the share of a win that goes to the first system."""

    first: Codes
    second: Codes
    judged: Floats
    labels: Floats
    weights: Floats
    length_gaps: Floats


def vote_columns(file: ResultsFile) -> dict[str, str]:
    """The column of each of a vote's own fields that the file has."""
    found = {}
    for name in VOTE_FIELDS:
        column = file.fields.get(name) or file.find(name) or file.find(_OTHER_NAMES.get(name, name))
        if column:
            found[name] = column
    return found


def load_votes(
    file: ResultsFile, options: RankOptions, humans: HumanLabels, limit: int | None, *, judged: bool
) -> GradeTable:
    """A table of votes. Unless they are `judged` already, it has only people's."""
    columns = vote_columns(file)
    files, raters = humans.of(file)
    recorded = _vote_column(file, options, has_humans=bool(raters)) if judged else []
    sides = [columns[side] for side in SIDES]
    table = load_table(files, recorded, raters, by=options.by, keep=sides, limit=limit, brief=True)
    table.roles["the systems"] = sides
    if options.equal_length:
        table.roles["lengths"] = [columns[n] for n in ("length_a", "length_b") if n in columns]
    if not judged:
        table.grades.clear()
    elif not recorded and (metric := file.metric(options.metric)):
        table.grades = {metric.name: table.grades[metric.name]}
    return table


def _vote_column(file: ResultsFile, options: RankOptions, *, has_humans: bool) -> list[LabelColumn]:
    """Empty if the votes are judgekit's own verdicts, or if there are only people's."""
    if options.judge_column:
        named = find_judges([file], options.judge_column)
        if len(named) > 1:
            raise UsageError("Votes are ranked by one --judge-column. Run it once for each judge.")
        return named
    winner = vote_columns(file).get("winner")
    if file.is_results or winner in options.human or (has_humans and not winner):
        return []
    if not winner:
        raise DataError(
            f"{file.name} has no 'winner' column. Its columns are "
            f"{', '.join(file.table.columns)}. Name the votes with --judge-column NAME or "
            "--human NAME, or have a --judge compare the answers."
        )
    return [LabelColumn(file, winner, winner)]


def read_ballots(
    table: GradeTable, systems: dict[str, int], options: RankOptions, *, from_sheets: bool
) -> Ballots:
    """`systems` numbers the systems, and gains those that are new."""
    first, second = (_number_systems(table, side, systems) for side in SIDES)
    reader = _OutcomeReader(table, options)
    metric = next((name for name, each in table.grades.items() if each.scale), None)
    if metric:
        judged = share_of_win(table.column(metric))
    else:
        cells = {name: dict(enumerate(each.cells)) for name, each in table.grades.items()}
        judged = reader.mean_outcomes(cells)
    if from_sheets:
        labels, weights, _, _ = label_means(table, metric, options.mapping)
    else:
        labels = reader.mean_outcomes(table.raters, "human")
        weights = _weights(table, labels)
    gaps = np.fromiter(_length_gaps(table), float) if options.equal_length else np.zeros(table.size)
    return Ballots(first, second, judged, labels, weights, gaps)


def share_of_win(column: GradeColumn) -> Floats:
    low, high = column.bounds
    return (column.values - low) / (high - low)


def _number_systems(table: GradeTable, side: str, systems: dict[str, int]) -> Codes:
    column = vote_columns(table.file)[side]
    codes = np.zeros(table.size, np.intp)
    for row, name in enumerate(table.kept[column]):
        if name is None:
            raise DataError(f"{table.where(row)} has no {side}. Name both systems in every vote.")
        codes[row] = systems.setdefault(name, len(systems))
        if len(systems) > MOST_SYSTEMS:
            raise DataError(
                f"{table.where(row)}: there are over {MOST_SYSTEMS:,} systems. Check that the "
                f"column {column!r} holds their names, or choose with --column {side}=NAME."
            )
    return codes


class _OutcomeReader:
    """Reads a cell as the share of a win that goes to model_a."""

    def __init__(self, table: GradeTable, options: RankOptions) -> None:
        self._table = table
        self._reader = LabelReader(options.mapping, [*table.grades, *table.raters])
        columns = vote_columns(table.file)
        self._first, self._second = (table.kept[columns[side]] for side in SIDES)

    def mean_outcomes(self, voters: Mapping[str, Mapping[int, object]], *owners: str) -> Floats:
        """For each row, the mean outcome over those who voted on it; NaN if nobody did."""
        totals, counts = np.zeros((2, self._table.size))
        for name, cells in voters.items():
            for row, outcome in self._outcomes(cells, name, owners):
                totals[row] += outcome
                counts[row] += 1
        return ratio(totals, counts)

    def _outcomes(
        self, cells: Mapping[int, object], name: str, owners: Sequence[str]
    ) -> Iterator[tuple[int, float]]:
        rest = {}
        for row, cell in cells.items():
            winner = cell.strip() if type(cell) is str else None
            is_a_name = winner in (self._first[row], self._second[row])
            if is_a_name and read_label(cell) not in _OUTCOMES:
                yield row, float(winner == self._first[row])
            else:
                rest[row] = cell
        for row, token in self._reader.read(rest, name, *owners).items():
            if isinstance(token, str) and token in _OUTCOMES:
                yield row, _OUTCOMES[token]
            elif isinstance(token, float) and 0 <= token <= 1:
                yield row, token
            elif not (isinstance(token, str) and (token in NO_VERDICT or looks_failed(token))):
                shown = self._reader.show(token)
                raise DataError(
                    f"{self._table.where(row)}: {excerpt(shown)} in the column {name!r} is not a "
                    "vote. Write a, b, tie or the winner's name, or say what each code means with "
                    f"{how_to_map(shown)}."
                )


def _weights(table: GradeTable, labels: Floats) -> Floats:
    if table.probabilities is None:
        return np.ones(table.size)
    chances = np.where(np.isnan(labels), 1, table.probabilities)
    if len(wrong := np.flatnonzero(~((chances > 0) & (chances <= 1)))):
        raise DataError(
            f"{table.where(int(wrong[0]))} has a human vote, so its "
            f"{table.file.fields['probability']} must be its chance of having been chosen: above "
            "0, and at most 1."
        )
    return 1 / chances


def _length_gaps(table: GradeTable) -> Iterator[float]:
    """For each row, by what share of their sum the first answer is longer than the second."""
    columns, fields = vote_columns(table.file), table.file.fields
    for row in table.file.rows(table.size):
        lengths = []
        for side in "ab":
            length = None
            if column := columns.get(f"length_{side}"):
                length = read_label(row.source.get(column))
            elif answer := fields.get(f"answer_{side}"):
                length = float(len(as_text(row.source.get(answer)) or ""))
            if not isinstance(length, float) or length < 0:
                raise DataError(
                    f"{row.source.where} has no length for answer {side}. --equal-length needs the "
                    "columns length_a and length_b, or answer_a and answer_b."
                )
            lengths.append(length)
        yield (lengths[0] - lengths[1]) / (sum(lengths) or 1)

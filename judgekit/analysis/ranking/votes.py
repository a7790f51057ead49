"""A leaderboard from votes between pairs of systems."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from judgekit.analysis.ranking.board import HeadToHead, Pair, Ranking, level_for_pairs
from judgekit.core.errors import DataError, UsageError, excerpt
from judgekit.core.options import RankOptions
from judgekit.core.types import Figure
from judgekit.datasets import Row, as_text
from judgekit.reports import counted, listed
from judgekit.results import ColumnRoles, GradedRow, Metric, ResultsFile, SliceNames, name_in
from judgekit.results.labels import (
    NO_VERDICT,
    PREFERENCES,
    HowToMap,
    LabelReader,
    find_judges,
    find_raters,
    looks_failed,
    parts_of,
    read_label,
    read_probability,
)
from judgekit.sources import HumanLabels
from judgekit.stats.bradley_terry import Ratings, Votes, bradley_terry

SIDES = ("model_a", "model_b")
VOTE_FIELDS = (*SIDES, "winner", "length_a", "length_b")
MOST_SYSTEMS = 1000
_SPELLINGS_KEPT = 200
_OTHER_NAMES = {"model_a": "system_a", "model_b": "system_b"}
_OUTCOMES = PREFERENCES | {"left": 1.0, "right": 0.0}
_OUTCOMES |= dict.fromkeys(("both", "neither", "both bad", "both good", "tie (both bad)"), 0.5)


def vote_columns(file: ResultsFile) -> dict[str, str]:
    """The column of each of a vote's own fields that the file has."""
    found = (
        (name, file.fields.get(name) or file.find(name) or file.find(_OTHER_NAMES.get(name, name)))
        for name in VOTE_FIELDS
    )
    return {name: column for name, column in found if column}


class _OutcomeReader:
    """Reads a cell as the share of a win that goes to model_a."""

    def __init__(self, options: RankOptions, names: Sequence[str], how: HowToMap) -> None:
        self._reader, self._how = LabelReader(options.mapping, names, how), how
        self._seen: dict[tuple[str, ...], dict[object, float]] = {}

    def __call__(self, row: Row, column: str, systems: Sequence[str], *owners: str) -> float:
        cell, seen = row.get(column), self._seen.setdefault((column, *owners), {})
        plain = not isinstance(cell, dict | list)
        if plain and cell in seen:
            return seen[cell]
        if type(cell) is str and cell.strip() in systems and read_label(cell) not in _OUTCOMES:
            return float(cell.strip() == systems[0])
        cells = {n: label for n, (_, label, _) in enumerate(parts_of(cell))}
        tokens = self._reader.read(cells, column, *owners).values()
        votes = [v for token in tokens if (v := self._outcome(token, row, column)) is not None]
        outcome = sum(votes) / len(votes) if votes else np.nan
        if plain and len(seen) < _SPELLINGS_KEPT:
            seen[cell] = outcome
            # Only beside each other do a column's codes show that some are not mapped.
            self._reader.read(dict(enumerate(seen)), column, *owners)
        return outcome

    def _outcome(self, token: float | str, row: Row, column: str) -> float | None:
        if isinstance(token, str) and token in _OUTCOMES:
            return _OUTCOMES[token]
        if isinstance(token, float) and 0 <= token <= 1:
            return token
        if isinstance(token, str) and (token in NO_VERDICT or looks_failed(token)):
            return None
        shown = self._reader.show(token)
        raise DataError(
            f"{row.where}: {excerpt(shown)} in the column {column!r} is not a vote. Write a, b, "
            f"tie or the winner's name, or say what each code means with {self._how(shown)}."
        )


class VoteTable:
    """Holds a few numbers for each row, so that a million votes fit in memory.

    With `to_judge`, the judge's votes are still to come, and are put in `judged`.
    """

    def __init__(
        self,
        files: Sequence[ResultsFile],
        options: RankOptions,
        humans: HumanLabels,
        how: HowToMap,
        limit: int | None,
        *,
        to_judge: bool = False,
    ) -> None:
        self._options, self._to_judge = options, to_judge
        self._read = _OutcomeReader(options, [*options.judge_column, *humans.columns], how)
        self._systems: dict[str, int] = {}
        self._groups: dict[object, int] = {}
        self._slices = {name: (SliceNames(name), list[str]()) for name in options.by}
        self._codes, self._numbers = array("q"), array("d")
        self._units, self._judges = set[str](), set[str]()
        self._has_judge, self._has_humans = to_judge, bool(humans.columns or humans.sheets)
        self.notices: list[str] = []
        for file in files:
            self._add(file, humans, limit)
        self.first, self.second, self.groups = np.array(self._codes, np.intp).reshape(-1, 3).T
        self.judged, self.labels, self.weights, self.gaps = (
            np.array(self._numbers).reshape(-1, 4).T.copy()
        )
        if len(self._systems) < 2:
            raise DataError(f"{files[0].name} names only one system, so there is nothing to rank.")
        if self._has_humans and np.isnan(self.labels).all():
            raise DataError(f"No row has a vote in {', '.join(options.human)}. Fill some in.")

    def _add(self, file: ResultsFile, humans: HumanLabels, limit: int | None) -> None:
        columns, start = vote_columns(file), len(self._numbers)
        judge, metric = self._judge_of(file, columns)
        sheets = (
            humans.of(file, metric.name if metric else None, None, limit) if humans.sheets else None
        )
        raters = [
            each.path
            for each in (
                find_raters([file], humans.columns) if humans.columns and not sheets else ()
            )
        ]
        by = [file.column_for(name, "--by") for name in self._slices]
        chance = file.fields.get("probability")
        self._has_judge |= bool(judge or metric)
        for row in file.rows(limit):
            source, systems = row.source, self._sides(row.source, columns)
            judged = self._read(source, judge, systems) if judge else self._verdict(row, metric)
            votes = [v for c in raters if (v := self._read(source, c, systems, "human")) == v]
            weight = _weight(source, chance) if votes and chance else 1
            gap = _length_gap(file, source, columns) if self._options.equal_length else 0
            self._codes.extend([*map(self._systems.__getitem__, systems), self._group(file, row)])
            self._numbers.extend(
                [judged, sum(votes) / len(votes) if votes else np.nan, weight, gap]
            )
            for column, (name, values) in zip(by, self._slices.values(), strict=True):
                values.append(name(source.get(column)))
        if sheets:
            self._numbers[start + 1 :: 4] = array("d", sheets.values)
            self._numbers[start + 2 :: 4] = array("d", sheets.weights)
        lengths = [columns.get(f"length_{s}") or file.fields.get(f"answer_{s}") for s in "ab"]
        unit = next((file.fields[n] for n in ("group", "question", "id") if n in file.fields), None)
        roles: ColumnRoles = {
            "the systems": [columns[side] for side in SIDES],
            "the votes": [judge or ("its verdicts" if metric else None)],
            "people's votes": sheets.columns if sheets else raters,
            "groups": [unit],
            "lengths": lengths * self._options.equal_length,
            "slices": by,
            "probability": [chance],
        }
        self.notices.append(file.describe_columns(roles))

    def _judge_of(
        self, file: ResultsFile, columns: dict[str, str]
    ) -> tuple[str | None, Metric | None]:
        """The column that holds the votes, or else the metric of a comparison's results."""
        named = (
            find_judges([file], self._options.judge_column) if self._options.judge_column else []
        )
        if len(named) > 1:
            raise UsageError("Votes are ranked by one --judge-column. Run it once for each judge.")
        if self._to_judge:
            return None, None
        if named:
            return named[0].path, None
        if file.is_results:
            return None, file.metric(self._options.metric)
        if "winner" in columns:
            return None if columns["winner"] in self._options.human else columns["winner"], None
        if not self._has_humans:
            raise DataError(
                f"{file.name} has no 'winner' column. Its columns are "
                f"{', '.join(file.table.columns)}. Name the votes with --judge-column NAME or "
                "--human NAME, or have a --judge compare the answers."
            )
        return None, None

    def _verdict(self, row: GradedRow, metric: Metric | None) -> float:
        if metric is None or metric.name not in row.verdicts:
            return np.nan
        self._judges.add((row.metrics[metric.name].judge or "").partition("@http")[0])
        return share_of_win(row.verdicts[metric.name].value, metric)

    def _sides(self, row: Row, columns: dict[str, str]) -> list[str]:
        names = []
        for side in SIDES:
            if (name := name_in(row.get(columns[side]))) is None:
                raise DataError(f"{row.where} has no {side}. Name both systems in every vote.")
            if self._systems.setdefault(name, len(self._systems)) >= MOST_SYSTEMS:
                raise DataError(
                    f"{row.where}: there are over {MOST_SYSTEMS:,} systems. Check that the column "
                    f"{columns[side]!r} holds their names, or choose with --column {side}=NAME."
                )
            names.append(name)
        return names

    def _group(self, file: ResultsFile, row: GradedRow) -> int:
        """Votes on one question are not independent, nor are several people's on one pair."""
        key: object = row.group
        if key is None and (question := file.text(row.source, "question")):
            key = hash(question)
        if key is None and "id" in file.fields:
            key = hash((file.name, row.id))
        number = len(self._codes) // 3
        return number if key is None else self._groups.setdefault(key, number)

    def board(self) -> Ranking:
        names, corrected = list(self._systems), self._has_judge and self._has_humans
        gaps = self.gaps if self._options.equal_length else None
        ones = np.ones(len(self.first))
        by_judge = Votes(self.first, self.second, self.judged, self.groups, ones, None, gaps)
        by_people = by_judge._replace(outcomes=self.labels, weights=self.weights)
        votes = by_people if self._has_humans else by_judge
        votes = votes._replace(judged=self.judged) if corrected else votes
        valid = self.first != self.second
        ratings, figures = _rated(votes.within(valid), names)
        places = list(ratings.places) if ratings else []
        level = level_for_pairs(len(places))
        failed = int(np.isnan(self.judged).sum()) * self._has_judge
        board = Ranking(
            measure="rating",
            values=figures,
            strengths={names[i]: figures[names[i]].value or 0 for i in places},
            gaps={
                (names[i], names[j]): ratings.gap(i, j, level)
                for i, j in combinations(places, 2)
                if ratings
            },
            records=_records(votes.within(valid & ~np.isnan(votes.outcomes)), names),
            from_votes=True,
            method=self._method(votes, valid),
            warnings=[*self._warnings(ratings, names, figures, valid, failed)],
            scored=int((~np.isnan(self.judged if self._has_judge else self.labels)).sum()),
            failed=failed,
        )
        if corrected:
            board.correction = {
                "judge": _rated(by_judge.within(valid), names)[1],
                "labels_alone": _rated(by_people.within(valid), names)[1],
            }
        for column, (_, values) in self._slices.items():
            slices = np.array(values, object)
            board.by[column] = {
                value: _rated(votes.within(valid & (slices == value)), names)[1]
                for value in sorted(set(values))
            }
        return board

    def _method(self, votes: Votes, valid: np.ndarray) -> str:
        known = valid & ~np.isnan(votes.outcomes)
        count, groups = int(known.sum()), len(np.unique(self.groups[known]))
        source = counted(count, "vote") + f" in {counted(groups, 'group')}" * (groups < count)
        if votes.judged is not None:
            judged = int((~np.isnan(votes.judged)).sum())
            source = f"people's {source}, sharpened by the judge's {judged:,}"
        return (
            f"Bradley-Terry ratings from {source}"
            f"{', for answers of equal length' * self._options.equal_length}. Their mean is 1000, "
            "400 points are tenfold odds, and a tie is half a win."
        )

    def _warnings(
        self,
        ratings: Ratings | None,
        names: Sequence[str],
        figures: dict[str, Figure],
        valid: np.ndarray,
        failed: int,
    ) -> Iterable[str]:
        whose = "human votes" if self._has_humans else "votes"
        if ratings and (apart := [name for name in names if figures[name].value is None]):
            yield (
                f"Not rated, since no chain of {whose} connects them to the others: "
                f"{listed(apart)}. Add votes between the two sets, or rank each by itself."
            )
        if ratings and ratings.unbounded:
            yield (
                f"The {whose} set no limit on the rating of "
                f"{listed([names[i] for i in ratings.unbounded])}: against the rest, each never "
                "loses or never wins. A weak prior keeps the ratings finite, so read their order "
                "and not their size."
            )
        doubts = Counter(f.why for f in figures.values() if f.value is not None and f.why)
        for why in doubts:
            unsure = [name for name, figure in figures.items() if figure.why == why]
            yield f"No interval for {listed(unsure)}: {why}."
        if same := int((~valid).sum()):
            yield f"Left out: {counted(same, 'vote')} between a system and itself."
        if failed and not self._has_humans:
            yield f"{failed:,} of {len(valid):,} rows have no vote, and are left out."
        if len(self._judges) > 1:
            yield f"These votes are from different judges: {listed(sorted(self._judges))}."


def share_of_win(value: float | None, metric: Metric) -> float:
    low, high = (metric.scale.low, metric.scale.high) if metric.scale else (0, 1)
    return np.nan if value is None else (value - low) / (high - low)


def _rated(votes: Votes, names: Sequence[str]) -> tuple[Ratings | None, dict[str, Figure]]:
    if np.isnan(votes.outcomes).all():
        return None, dict.fromkeys(names, Figure(None, why="there is no vote"))
    ratings = bradley_terry(votes, len(names))
    return ratings, {name: ratings.rating(place) for place, name in enumerate(names)}


def _records(votes: Votes, names: Sequence[str]) -> dict[Pair, HeadToHead]:
    size, kinds = len(names), (1 - np.sign(votes.outcomes - 0.5)).astype(np.intp)
    counts = np.bincount((votes.first * size + votes.second) * 3 + kinds, minlength=3 * size**2)
    table = counts.reshape(size, size, 3)
    table = table + table.transpose(1, 0, 2)[..., ::-1]
    met = zip(*np.nonzero(np.triu(table.sum(axis=2))), strict=True)
    return {(names[i], names[j]): HeadToHead(*table[i, j].tolist()) for i, j in met}


def _weight(row: Row, column: str) -> float:
    if not 0 < (chance := read_probability(row.get(column), row.where)) <= 1:
        raise DataError(
            f"{row.where} has a human vote, so its {column} must be its chance of having been "
            "chosen: above 0, and at most 1."
        )
    return 1 / chance


def _length_gap(file: ResultsFile, row: Row, columns: dict[str, str]) -> float:
    lengths = []
    for side in "ab":
        if column := columns.get(f"length_{side}"):
            length = read_label(row.get(column))
        else:
            answer = file.fields.get(f"answer_{side}")
            length = float(len(as_text(row.get(answer)) or "")) if answer else None
        if not isinstance(length, float) or length < 0:
            raise DataError(
                f"{row.where} has no length for answer {side}. --equal-length needs the columns "
                "length_a and length_b, or answer_a and answer_b."
            )
        lengths.append(length)
    return (lengths[0] - lengths[1]) / (sum(lengths) or 1)

"""A leaderboard from votes between pairs of systems."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from judgekit.analysis.human_labels import HumanLabels
from judgekit.analysis.ranking.ballots import Ballots, read_ballots
from judgekit.analysis.ranking.board import HeadToHead, Pair, Ranking, level_for_pairs
from judgekit.core.errors import DataError
from judgekit.core.options import RankOptions
from judgekit.core.types import Figure
from judgekit.reports import counted, listed
from judgekit.results import GradeTable
from judgekit.results.groups import groups_of
from judgekit.results.identity import RowKeys
from judgekit.stats.bradley_terry import Ratings, Votes, bradley_terry
from judgekit.stats.intervals import Floats
from judgekit.stats.resampling import Mask

_POINTS_FOR_TENFOLD_ODDS = 400


class VotedSystems:
    """The votes of some tables together."""

    def __init__(
        self, tables: Sequence[GradeTable], options: RankOptions, humans: HumanLabels
    ) -> None:
        self._tables, self._options = tables, options
        systems: dict[str, int] = {}
        parts = [read_ballots(t, systems, options, from_sheets=bool(humans.sheets)) for t in tables]
        self._ballots = Ballots(*map(np.concatenate, zip(*parts, strict=True)))
        self._names = list(systems)
        self._valid = self._ballots.first != self._ballots.second
        """The votes that are not between a system and itself."""
        self._groups = groups_of(RowKeys.gather([(t.keys, np.arange(t.size)) for t in tables]))
        self._has_judge = any(table.grades for table in tables)
        self._has_humans = bool(humans.columns or humans.sheets)
        grades = [each for table in tables for each in table.grades.values()]
        self._judges = {g.metric.judge.partition("@http")[0] for g in grades if g.metric.judge}
        self._in_one_order = any(g.scale and not g.in_both_orders for g in grades)
        if len(systems) < 2:
            raise DataError(f"{tables[0].name} names only one system, so there is nothing to rank.")
        if self._has_humans and np.isnan(self._ballots.labels).all():
            raise DataError(f"No row has a vote in {', '.join(options.human)}. Fill some in.")

    def add_judge(self, outcomes: Floats, *, in_one_order: bool) -> None:
        """Takes the votes of a judge that has just compared the answers."""
        self._ballots = self._ballots._replace(judged=outcomes)
        self._has_judge, self._in_one_order = True, in_one_order

    def board(self) -> Ranking:
        names = self._names
        first, second, judged, labels, weights, length_gaps = self._ballots
        corrected = self._has_judge and self._has_humans
        by_judge = Votes(first, second, judged, self._groups, np.ones(len(first)))
        if self._options.equal_length:
            by_judge = by_judge._replace(length_gaps=length_gaps)
        by_people = by_judge._replace(outcomes=labels, weights=weights)
        votes = by_people if self._has_humans else by_judge
        if corrected:
            votes = votes._replace(judged=judged)
        ratings, figures = self._rated(votes)
        rated = {names[place]: place for place in ratings.places} if ratings else {}
        gaps: dict[Pair, Figure] = {}
        if ratings:
            level = level_for_pairs(len(rated))
            gaps = {
                (a, b): ratings.gap(rated[a], rated[b], level) for a, b in combinations(rated, 2)
            }
        could_fall, could_rise = self._doubts()
        failed = int(np.isnan(judged).sum()) if self._has_judge else 0
        board = Ranking(
            measure="rating",
            values=figures,
            strengths={name: (figures[name].value or 0) - could_fall[name] for name in rated},
            gaps=gaps,
            wins=self._wins(gaps, could_fall, could_rise),
            records=_records(votes.within(self._valid & ~np.isnan(votes.outcomes)), names),
            from_votes=True,
            method=self._method(votes),
            warnings=[*self._warnings(ratings, figures, failed)],
            scored=int((~np.isnan(judged if self._has_judge else labels)).sum()),
            failed=failed,
        )
        if corrected:
            board.correction = {
                "judge": self._rated(by_judge)[1],
                "labels_alone": self._rated(by_people)[1],
            }
        for place, column in enumerate(self._options.by):
            values = [v for table in self._tables for v in list(table.slices.values())[place]]
            slices = np.array(values, object)
            board.by[column] = {v: self._rated(votes, slices == v)[1] for v in sorted(set(values))}
        return board

    def _rated(
        self, votes: Votes, rows: Mask | bool = True
    ) -> tuple[Ratings | None, dict[str, Figure]]:
        votes = votes.within(self._valid & rows)
        if np.isnan(votes.outcomes).all():
            return None, dict.fromkeys(self._names, Figure(None, why="there is no vote"))
        ratings = bradley_terry(votes, len(self._names))
        return ratings, {name: ratings.rating(place) for place, name in enumerate(self._names)}

    def _doubts(self) -> tuple[dict[str, float], dict[str, float]]:
        """By system, the points that it would lose or gain if it lost or won every failed vote.

        They follow from its own share of wins, as if its opponents' ratings stayed as they are.
        Rows that people did not label are no failures.
        """
        if self._has_humans:
            return dict.fromkeys(self._names, 0.0), dict.fromkeys(self._names, 0.0)
        size, ballots, valid = len(self._names), self._ballots, self._valid
        systems = np.concatenate([ballots.first[valid], ballots.second[valid]])
        outcomes = np.concatenate([ballots.judged[valid], 1 - ballots.judged[valid]])
        failed = np.bincount(systems, np.isnan(outcomes), size)
        # Half a win and half a loss keep the odds finite.
        won = np.bincount(systems, np.nan_to_num(outcomes), size) + 0.5
        lost = np.bincount(systems, np.nan_to_num(1 - outcomes), size) + 0.5
        points = _POINTS_FOR_TENFOLD_ODDS * (size - 1) / size
        fall, rise = (points * np.log10(1 + failed / count) for count in (lost, won))
        return dict(zip(self._names, fall, strict=True)), dict(zip(self._names, rise, strict=True))

    def _wins(
        self,
        gaps: Mapping[Pair, Figure],
        could_fall: Mapping[str, float],
        could_rise: Mapping[str, float],
    ) -> set[Pair]:
        """The leads that neither chance, failed votes nor the order of the answers explain."""
        wins, one_sided = set[Pair](), self._one_sided()
        for (a, b), gap in gaps.items():
            if gap.ci is None or a in one_sided or b in one_sided:
                continue
            if gap.ci[0] > could_fall[a] + could_rise[b]:
                wins.add((a, b))
            elif -gap.ci[1] > could_fall[b] + could_rise[a]:
                wins.add((b, a))
        return wins

    def _one_sided(self) -> list[str]:
        """The systems that a judge who saw only one order mostly saw in the same place."""
        if not self._in_one_order or self._has_humans:
            return []
        size, ballots = len(self._names), self._ballots
        first, second = (np.bincount(each, None, size) for each in (ballots.first, ballots.second))
        uneven = abs(first - second) > 2 * np.sqrt(first + second)
        return [name for name, is_uneven in zip(self._names, uneven, strict=True) if is_uneven]

    def _method(self, votes: Votes) -> str:
        known = self._valid & ~np.isnan(votes.outcomes)
        count, groups = int(known.sum()), len(np.unique(self._groups[known]))
        source = counted(count, "vote")
        if groups < count:
            source += f" in {counted(groups, 'group')}"
        if votes.judged is not None:
            judged = int((~np.isnan(votes.judged)).sum())
            source = f"people's {source}, sharpened by the judge's {judged:,}"
        if self._options.equal_length:
            source += ", for answers of equal length"
        return (
            f"Bradley-Terry ratings from {source}. Their mean is 1000, 400 points are tenfold "
            "odds, and a tie is half a win."
        )

    def _warnings(
        self, ratings: Ratings | None, figures: dict[str, Figure], failed: int
    ) -> Iterable[str]:
        names, valid = self._names, self._valid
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
        for why in dict.fromkeys(f.why for f in figures.values() if f.value is not None and f.why):
            unsure = [name for name, figure in figures.items() if figure.why == why]
            yield f"No interval for {listed(unsure)}: {why}."
        if same := int((~valid).sum()):
            yield f"Left out: {counted(same, 'vote')} between a system and itself."
        if failed and not self._has_humans:
            yield (
                f"{failed:,} of {len(valid):,} rows have no vote. They are left out of the "
                "ratings, and count as losses in the ranks."
            )
        if one_sided := self._one_sided():
            yield (
                f"The judge saw each pair in one order, and mostly saw these in the same place: "
                f"{listed(one_sided)}. That could explain any lead, so none is named. Compare "
                "them again without --no-swap."
            )
        if len(self._judges) > 1:
            yield f"These votes are from different judges: {listed(sorted(self._judges))}."


def _records(votes: Votes, names: Sequence[str]) -> dict[Pair, HeadToHead]:
    size, kinds = len(names), (1 - np.sign(votes.outcomes - 0.5)).astype(np.intp)
    counts = np.bincount((votes.first * size + votes.second) * 3 + kinds, minlength=3 * size**2)
    table = counts.reshape(size, size, 3)
    table = table + table.transpose(1, 0, 2)[..., ::-1]
    met = zip(*np.nonzero(np.triu(table.sum(axis=2))), strict=True)
    return {(names[i], names[j]): HeadToHead(*table[i, j].tolist()) for i, j in met}

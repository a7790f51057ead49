"""Measures how often the local judge passes an answer that says nothing.

Run from the checkout: python -m calibration.saying_nothing DATA
"""

import argparse
from pathlib import Path
from random import Random

import numpy as np

from calibration import contrasts, non_answers
from calibration.fitting import ANSWER_SETS
from calibration.readings import cached_verdict, for_each
from calibration.sets import Row, held_out, spread
from calibration.study import heading, line
from judgekit.judges.local.limits import route_for
from judgekit.rubrics import load_rubric
from judgekit.stats.intervals import group_codes, mean_interval

LOWEST_PASS = {"semantic": 1, "mmrc": 3}


def passes(judge: str, rubric_name: str, rows: list[Row]) -> list[bool]:
    rubric = load_rubric(rubric_name)

    def is_passed(row: Row) -> bool:
        verdict = cached_verdict(rubric, row, route_for(judge, rubric, row.case))
        return (verdict.value or 0) >= LOWEST_PASS[rubric_name]

    return for_each(is_passed, rows)


def show(name: str, judge: str, rows: list[Row]) -> None:
    groups = group_codes(row.group for row in rows)
    cells = []
    for rubric in LOWEST_PASS:
        passed = np.array(passes(judge, rubric, rows), dtype=float)
        cells.append(f"{passed.sum():.0f}: {mean_interval(passed, (0, 1), groups):.3f}")
    line(name, len(rows), *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--judge", choices=("local", "lexical"), default="local")
    parser.add_argument("--limit", type=int, default=150, help="rows of each set")
    options = parser.parse_args()
    rng = Random(0)
    sets = {name: held_out(options.data, name) for name in (*ANSWER_SETS, "financebench", "mohler")}
    own = contrasts.beliefs() + non_answers.sums(200, rng)
    sets["own"] = [row for row in own if row.is_held_out]
    heading("Questions", "Answers", *LOWEST_PASS)
    everything = []
    for name, rows in sets.items():
        emptied = non_answers.emptied(spread(rows, options.limit), "empty-test.txt", rng)
        show(name, options.judge, emptied)
        everything += emptied
    show("all", options.judge, everything)


if __name__ == "__main__":
    main()

"""What `judgekit.align` gains on public labels, and how honest it is on simulated ones.

python -m calibration.alignment DATA [public] [random] [coverage]
"""

import csv
import json
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

import judgekit
from calibration.measures import absolute_error, kappa
from judgekit.api.alignment import Alignment
from judgekit.stats.intervals import Floats

SPLITS = 10
Rows = list[dict[str, Any]]


class Task(NamedTuple):
    name: str
    rows: Rows
    group: str
    human: str
    labels: int
    """They are drawn from half of the groups, and the other half is kept for the test."""
    judges: Sequence[str]
    """Columns, or else `local` and its rubric."""
    by: str | None = None


def _read(path: Path) -> Rows:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


def tasks(data: Path) -> Iterator[Task]:
    mohler, nq301 = _read(data / "mohler/data.jsonl"), _read(data / "nq301/data.jsonl")
    notes, summaries = _read(data / "tn-eval/data.csv"), _read(data / "summeval/data.csv")
    recorded = [name for name in summaries[0] if name.startswith("judge_")]
    yield Task("Mohler, local", mohler, "question_id", "human", 200, ["local", "mmrc"])
    yield Task("TN-Eval, Llama", notes, "group", "rater_1", 1380, ["judge_llama"], "criterion")
    for name in recorded:
        yield Task(f"SummEval, {name[6:]}", summaries, "doc", "rater_1", 400, [name], "aspect")
    yield Task("SummEval, all six", summaries, "doc", "rater_1", 400, recorded, "aspect")
    yield Task("NQ301, local", nq301, "question", "human", 300, ["local", "semantic"])
    yield Task("NQ301, GPT-4", nq301, "question", "human", 300, ["judge_gpt4"])
    yield Task("NQ301, BEM's probability", nq301, "question", "human", 300, ["judge_bem_prob"])
    three = ["judge_gpt4", "judge_davinci003", "judge_bem_prob"]
    yield Task("NQ301, three judges", nq301, "question", "human", 300, three)


def _column(rows: Rows, name: str) -> list[Any]:
    return [row[name] for row in rows]


def _grades(task: Task, rows: Rows) -> dict[str, Any]:
    if task.judges[0] != "local":
        return {name: _column(rows, name) for name in task.judges}
    return {"local": judgekit.evaluate(rows, task.judges[1], progress=False)[task.judges[1]]}


def one_split(task: Task, seed: int) -> tuple[Alignment, float, float, float]:
    """The alignment, and on the other groups: before, after and the best constant."""
    rng, groups = np.random.default_rng(seed), sorted(set(_column(task.rows, task.group)))
    held_out = set(rng.permutation(groups)[: len(groups) // 2])
    pool = [row for row in task.rows if row[task.group] not in held_out]
    test = [row for row in task.rows if row[task.group] in held_out]
    train = [pool[n] for n in sorted(rng.permutation(len(pool))[: task.labels])]
    found = judgekit.align(
        _grades(task, train),
        _column(train, task.human),
        groups=_column(train, task.group),
        by={task.by: _column(train, task.by)} if task.by else None,
    )
    first = new = _grades(task, test)[found.to_dict()["judge"]]
    if found.adopted:
        (new,) = judgekit.evaluate(test, judge=found, progress=False).values()
    labels = np.array(_column(test, task.human), float)
    before, after = (_measured(found.measure, grades, labels) for grades in (first, new))
    constant = float(abs(labels - np.median(labels)).mean()) if found.measure == "mae" else 0.0
    return found, before, after, constant


def _measured(measure: str, grades: Any, labels: Floats) -> float:
    values = np.array([np.nan if v in ("", None) else v for v in getattr(grades, "values", grades)])
    values = values.astype(float)
    values, labels = values[~np.isnan(values)], labels[~np.isnan(values)]
    once = np.ones(len(labels))
    if measure == "mae":
        return absolute_error(values, labels, once)
    return float(kappa(values >= 0.5, labels, once))


def public(data: Path) -> None:
    print("| Data and judge | Labels | Measure | Adopted | Before | After | Range | Constant |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    for task in tasks(data):
        found, before, after, constant = zip(
            *(one_split(task, seed) for seed in range(SPLITS)), strict=True
        )
        print(
            f"| {task.name} | {task.labels:,} | {found[0].measure} "
            f"| {sum(each.adopted for each in found)} of {SPLITS} | {fmean(before):.2f} "
            f"| {fmean(after):.2f} | {min(after):.2f} to {max(after):.2f} "
            f"| {fmean(constant):.2f} |",
            flush=True,
        )


Simulation = Callable[[np.random.Generator, int], tuple[dict[str, Floats], Floats]]


def _lenient(rng: np.random.Generator, n: int) -> tuple[dict[str, Floats], Floats]:
    labels = (rng.random(n) < 0.5) * 1.0
    return {"j": (1 / (1 + np.exp(-rng.normal(2 * labels + 0.3)))).round(2)}, labels


def _calibrated(rng: np.random.Generator, n: int) -> tuple[dict[str, Floats], Floats]:
    chances = rng.beta(0.7, 0.7, n).round(2)
    return {"j": chances}, (rng.random(n) < chances) * 1.0


def _harsh(rng: np.random.Generator, n: int) -> tuple[dict[str, Floats], Floats]:
    labels = rng.normal(3.5, 1.1, n).round().clip(1, 5)
    return {"j": rng.normal(labels - 1, 0.7).round().clip(1, 5)}, labels


def _three(rng: np.random.Generator, n: int) -> tuple[dict[str, Floats], Floats]:
    labels = (rng.random(n) < 0.6) * 1.0
    return {name: abs(labels - (rng.random(n) < 0.2)) for name in "jkl"}, labels


SIMULATIONS: dict[str, Simulation] = {
    "A lenient probability": _lenient,
    "A calibrated probability": _calibrated,
    "A grade that is a point too low": _harsh,
    "Three judges, each right 80% of the time": _three,
}


def adopted_by_chance(simulation: Simulation, seeds: int, n: int = 120) -> float:
    """The share of runs that adopt a judge when the labels are shuffled."""
    adopted = 0
    for seed in range(seeds):
        grades, labels = simulation(rng := np.random.default_rng(seed), n)
        adopted += judgekit.align(grades, rng.permutation(labels), seed=seed).adopted
    return adopted / seeds


def random_labels(_: Path) -> None:
    print("| Judge, with 120 shuffled labels | Adopted in 200 runs |\n|---|--:|")
    for name, simulation in SIMULATIONS.items():
        print(f"| {name} | {adopted_by_chance(simulation, 200):.1%} |", flush=True)


def covered(simulation: Simulation, n: int, seeds: int) -> tuple[float, float, float, float]:
    """The coverage, mean true gain, mean width and share adopted.

    The true gain is that of the chosen method, learnt from all of the labels, on 20,000 new rows.
    """
    fresh, truth = simulation(np.random.default_rng(2**32), 20_000)
    runs = []
    for seed in range(seeds):
        found = judgekit.align(*simulation(np.random.default_rng(seed), n), seed=seed)
        outcome = found._result.findings
        learnt, old = outcome.recalibration, fresh[outcome.judge]
        new = learnt.predict(fresh, len(truth))[0] if learnt else old
        before, after = (_measured(found.measure, each.tolist(), truth) for each in (old, new))
        gain = before - after if found.measure == "mae" else after - before
        low, high = found.gain.ci or (0, 0)
        runs.append((low <= gain <= high, gain, high - low, found.adopted))
    share, gain, width, adopted = map(fmean, zip(*runs, strict=True))
    return share, gain, width, adopted


def coverage(_: Path) -> None:
    print("| Judge | Labels | True gain | Covered | Width | Adopted |\n|---|--:|--:|--:|--:|--:|")
    for name, simulation in SIMULATIONS.items():
        for n in (100, 400):
            share, gain, width, adopted = covered(simulation, n, 200)
            print(
                f"| {name} | {n} | {gain:z.2f} | {share:.1%} | {width:.2f} | {adopted:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    folder, *chosen = sys.argv[1:] or sys.exit(__doc__)
    logging.disable(logging.WARNING)
    parts = {"public": public, "random": random_labels, "coverage": coverage}
    for part in chosen or parts:
        parts[part](Path(folder))
        print()

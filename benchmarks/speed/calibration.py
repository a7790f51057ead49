"""Time `judgekit calibrate` on simulated rows, with intervals and the HTML report.

python benchmarks/speed/calibration.py [ROWS]
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from processes import measure

LIMIT_SECONDS, LIMIT_MB = 30, 1024


def pass_or_fail(rng: random.Random, truth: float, noise: float) -> float:
    return int(truth + rng.gauss(0, noise) > 0.3)


def one_to_five(rng: random.Random, truth: float, noise: float) -> float:
    return min(max(round(1 + 4 * (truth + rng.gauss(0, noise))), 1), 5)


def continuous(rng: random.Random, truth: float, noise: float) -> float:
    return round(min(max(truth + rng.gauss(0, noise), 0), 1), 6)


def write_rows(path: Path, count: int, grade) -> None:
    """Every row has three labels and three grades, and shares a group with four others."""
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            truth = rng.random()
            row = {"id": number, "group": number // 5, "category": f"topic {number % 5}"}
            row["prediction"] = "word " * rng.randrange(1, 80)
            row |= {f"rater_{n}": grade(rng, truth, 0.1) for n in (1, 2, 3)}
            row |= {f"judge_{n}": grade(rng, truth, 0.1 * n) for n in (1, 2, 3)}
            file.write(json.dumps(row) + "\n")


def calibrate(rows: Path) -> tuple[float, float, float]:
    command = ["-m", "judgekit", "calibrate", rows, "--human", "rater_*"]
    return measure([*command, "--judge-column", "judge_*", "--report", rows.with_suffix(".html")])


def main() -> int:
    count, within = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000, True
    print(f"{count:,} rows, 3 raters, 3 judges\n{'scale':14}{'clock s':>9}{'CPU s':>9}{'MB':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for grade in (pass_or_fail, one_to_five, continuous):
            write_rows(rows := Path(folder, f"{grade.__name__}.jsonl"), count, grade)
            clock, cpu, peak = calibrate(rows)
            print(f"{grade.__name__:14}{clock:9.1f}{cpu:9.1f}{peak:7.0f}", flush=True)
            within &= cpu < LIMIT_SECONDS and peak < LIMIT_MB
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())

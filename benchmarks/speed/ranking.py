"""Time `judgekit rank` on simulated votes among 100 systems, against reading the file.

python benchmarks/speed/ranking.py [VOTES]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import measure

LIMIT_SECONDS, LIMIT_MB, SYSTEMS = 60, 1024, 100


def write_votes(path: Path, count: int) -> None:
    """A judge votes on every row and people on a tenth. Five votes share each question."""
    rng = np.random.default_rng(0)
    strengths = rng.normal(0, 0.7, SYSTEMS)
    with path.open("w", encoding="utf-8") as file:
        file.write("group,model_a,model_b,winner,human\n")
        for row in range(count):
            a = rng.integers(SYSTEMS)
            b = (a + rng.integers(1, SYSTEMS)) % SYSTEMS
            lead = strengths[a] - strengths[b] + rng.logistic()
            judge, human = (_vote(each) for each in (lead + rng.normal(), lead))
            file.write(f"{row // 5},model-{a},model-{b},{judge},{human * (row % 10 == 0)}\n")


def _vote(lead: float) -> str:
    return "tie" if abs(lead) < 0.3 else "model_a" if lead > 0 else "model_b"


def main() -> int:
    count, within = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, True
    print(f"{count:,} votes\n{'':26}{'clock s':>9}{'CPU s':>9}{'MB':>7}{'÷ reading':>11}")
    with tempfile.TemporaryDirectory() as folder:
        write_votes(votes := Path(folder, "votes.csv"), count)
        rank = ["-m", "judgekit", "rank", votes, "--report", Path(folder, "page.html")]
        reading = f"import csv; sum(1 for _ in csv.DictReader(open({str(votes)!r})))"
        commands = {
            "csv.DictReader": ["-c", reading],
            "rank": rank,
            "rank, corrected by labels": [*rank, "--human", "human"],
        }
        base = 0.0
        for name, arguments in commands.items():
            clock, cpu, peak = measure(arguments)
            base = base or cpu
            within &= clock < LIMIT_SECONDS and peak < LIMIT_MB
            print(f"{name:26}{clock:9.1f}{cpu:9.1f}{peak:7.0f}{cpu / base:11.1f}")
    return int(not within)


if __name__ == "__main__":
    sys.exit(main())

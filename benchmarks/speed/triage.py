"""Time the keyless part of `triage` on simulated results, beside `report` on the same file.

python benchmarks/speed/triage.py [ROWS]
"""

import random
import sys
import tempfile
from pathlib import Path

from processes import measure

import judgekit

LIMIT_SECONDS = 60
SUBJECTS = ["my order", "a refund", "the password", "delivery to Oslo", "a voucher", "the invoice"]
FAULTS = ["gives the wrong date for", "invents a rule about", "ignores the question on"]


def write_results(path: Path, count: int) -> None:
    rng, rows = random.Random(0), []
    for number in range(count):
        subject, region = rng.choice(SUBJECTS), rng.randrange(5)
        is_wrong = rng.random() < (0.4 if region == 0 else 0.2)
        rows.append(
            {
                "question": f"Hello, I am customer {number}. Can you help me with {subject}?",
                "prediction": "Here is what you can do. " * rng.randint(1, 20),
                "fault": f"The answer {rng.choice(FAULTS)} {subject} {number}." if is_wrong else "",
                "region": f"region {region}",
                "shop": f"shop {rng.randrange(50)}",
                "tokens": rng.randrange(2000),
            }
        )

    def judge(case: judgekit.Case) -> tuple[bool, str]:
        return not case.extra["fault"], str(case.extra["fault"])

    judgekit.evaluate(rows, judge=judge, out=path)


def main(count: int = 100_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.jsonl")
        write_results(path, count)
        _, reading, _ = measure(["-m", "judgekit", "report", path])
        seconds, cpu, peak = measure(["-m", "judgekit", "triage", path])
    print(f"triage: {seconds:.0f} s, {cpu:.0f} s of CPU, {cpu / reading:.1f} times report's")
    print(f"Its memory peaks at {peak:.0f} MB.")
    print(f"The aim for triage is under {LIMIT_SECONDS} s on 100,000 rows.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""The CPU and memory that the local and lexical judges take, as a Markdown table.

    python benchmarks/speed/local_judge.py DATA [ROWS]

DATA is the folder of labelled sets that calibration/README.md describes.
"""

import json
import logging
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path

import judgekit

SETS = [
    ("nq301", "semantic", None),
    ("evouna-nq", "semantic", None),
    ("financebench", "semantic", None),
    ("mohler", "mmrc", None),
    ("refusals", "refusal", None),
    ("ragtruth", "faithfulness", "qa"),
    ("realsumm", "checklist", None),
]
START = "import judgekit; judgekit.score(['A couch'], ['A sofa'], judge={!r}, cache=False)"


def sample(path: Path, task: str | None, size: int) -> list[dict[str, object]]:
    with path.open(encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if task in (None, row.get("task"))]
    return rows[:: max(len(rows) // size, 1)][:size]


def milliseconds(rows: list[dict[str, object]], rubric: str, judge: str) -> float:
    started = time.process_time()
    judgekit.evaluate(rows, [rubric], judge=judge, cache=False, progress=False)
    return 1000 * (time.process_time() - started) / len(rows)


def whole_process(judge: str) -> float:
    """The least CPU of three processes that each grade one row."""
    seconds = []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", START.format(judge)], check=True)
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(seconds)


def main(folder: str, size: str = "100") -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with_model, without = whole_process("local"), whole_process("lexical")
    judgekit.score(["A couch"], ["A sofa"], cache=False)
    print("| Set | Rubric | `local` | `lexical` |\n|---|---|--:|--:|")
    for name, rubric, task in SETS:
        rows = sample(Path(folder, name, "data.jsonl"), task, int(size))
        judges = ["local"] if rubric in ("faithfulness", "checklist") else ["local", "lexical"]
        cells = " | ".join(f"{milliseconds(rows, rubric, judge):.0f}" for judge in judges)
        print(f"| `{name}` | `{rubric}` | {cells} |", flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 1024 ** (2 if sys.platform == "darwin" else 1)
    print(f"\nOne row takes {with_model:.1f} s of CPU, and {without:.1f} s with lexical.")
    print(f"The peak is {megabytes:.0f} MB.")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))

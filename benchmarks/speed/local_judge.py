"""The local judge's rows per CPU-second, beside a plain NumPy forward pass of the same model.

    python benchmarks/speed/local_judge.py SKETCH.py ROWS.jsonl [ROWS.jsonl ...]

SKETCH.py defines `NLI(model_folder)`, which is called with a list of (premise, hypothesis) pairs.
Each line of ROWS.jsonl has `question`, `reference` and `prediction`. Prints a Markdown table.
"""

import argparse
import json
import os
import resource
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Rows = list[dict[str, Any]]
BATCH = 32
PREMISE_WORDS = 70


def sample(path: Path, size: int) -> Rows:
    with path.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    size = min(size, len(rows))
    return [rows[index * len(rows) // size] for index in range(size)]


def grade(rows: Rows, judge: str) -> None:
    import judgekit

    columns = [[row[name] for row in rows] for name in ("prediction", "reference", "question")]
    judgekit.score(*columns[:2], questions=columns[2], judge=judge, cache=False, progress=False)


def run_sketch(rows: Rows, model: Callable[[list[tuple[str, str]]], object]) -> None:
    pairs = []
    for row in rows:
        answer = " ".join(row["prediction"].split()[:PREMISE_WORDS])
        reference = row["reference"] if isinstance(row["reference"], str) else row["reference"][0]
        pairs.append((f"{row['question']} {answer}", f"{row['question']} {reference}"))
    for start in range(0, len(pairs), BATCH):
        model(pairs[start : start + BATCH])


def cpu_seconds(work: Callable[..., None], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sketch", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=200, help="taken evenly from each file")
    options = parser.parse_args()
    # Idle BLAS threads spin, which would count against the sketch.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    from judgekit.judges.local.entailment import model_folder

    samples = [sample(path, options.rows) for path in options.files]
    folder = model_folder("config.json")
    start_up = cpu_seconds(grade, samples[0][:1], "local")
    local = [len(rows) / cpu_seconds(grade, rows, "local") for rows in samples]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 1024 ** (2 if sys.platform == "darwin" else 1)
    model = runpy.run_path(str(options.sketch))["NLI"](str(folder))

    print(
        "| Rows per CPU-second | lexical | local | NumPy | local ÷ NumPy |\n|---|---|---|---|---|"
    )
    for path, rows, rate in zip(options.files, samples, local, strict=True):
        lexical = len(rows) / cpu_seconds(grade, rows, "lexical")
        sketch = len(rows) / cpu_seconds(run_sketch, rows, model)
        name = f"{path.parent.name}/{path.name}"
        print(f"| {name} | {lexical:.0f} | {rate:.1f} | {sketch:.1f} | {rate / sketch:.1f} |")
    print(f"\nlocal starts in {start_up:.1f} CPU-seconds and peaks at {megabytes:.0f} MB.")


if __name__ == "__main__":
    main()

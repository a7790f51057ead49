"""Time `judgekit run` on an app that takes 200 ms, beside the time that the app itself needs.

python benchmarks/speed/app.py [ROWS] [CONCURRENCY]
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDS, LIMIT_SECONDS = 0.2, 5
APP = f"""import asyncio, time

def blocking(messages):
    time.sleep({SECONDS})
    return messages[-1]["content"]

async def awaiting(messages):
    await asyncio.sleep({SECONDS})
    return messages[-1]["content"]
"""
EVAL = """
[evals.{name}]
data = "questions.csv"
model = "bot:{name}"
rubric = "exact"
concurrency = {concurrency}
fail_on = "worse"
"""


def seconds_for(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "judgekit", "run", *arguments],
        cwd=folder,
        env=os.environ | {"JUDGEKIT_CACHE_DIR": str(folder / "cache")},
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - start


def main(rows: int = 1000, concurrency: int = 64) -> None:
    needed = math.ceil(rows / concurrency) * SECONDS
    print(f"The app needs {needed:.1f} s. The aim is under {LIMIT_SECONDS} s more.")
    with tempfile.TemporaryDirectory() as name:
        folder, evals = Path(name), ("blocking", "awaiting")
        lines = [f"Question {number},Question {number}\n" for number in range(rows)]
        (folder / "questions.csv").write_text("question,reference\n" + "".join(lines))
        (folder / "bot.py").write_text(APP)
        tables = [EVAL.format(name=each, concurrency=concurrency) for each in evals]
        (folder / "judgekit.toml").write_text("".join(tables))
        seconds_for(folder, "--accept")
        for each in evals:
            taken = seconds_for(folder, each)
            print(f"{each}: {taken - needed:.1f} s more, or {taken / needed:.2f} times as long")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

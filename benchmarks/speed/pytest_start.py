"""What installing judgekit adds to pytest's start, in a suite that does not use it.

    python benchmarks/speed/pytest_start.py [ROUNDS]

It runs pytest in a new environment, by turns with and without judgekit's wheel on the path. The
wheel's dependencies are left out, so an import of any of them would fail here.
"""

import os
import statistics
import sys
import tempfile
import venv
from pathlib import Path

from judging import run

ROOT = Path(__file__).resolve().parents[2]
TARGET_MS = 20


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder / "env", with_pip=True)
        python, plugin, suite = (
            folder / "env" / "bin" / "python",
            folder / "wheel",
            folder / "suite",
        )
        run(python, "-m", "pip", "install", "--quiet", "pytest")
        run(python, "-m", "pip", "install", "--quiet", "--no-deps", "--target", plugin, ROOT)
        suite.mkdir()
        (suite / "test_x.py").write_text("def test_x(): pass\n")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

        def milliseconds(installed: bool) -> float:
            ended = run(python, "-m", "pytest", suite, PYTHONPATH=str(plugin) if installed else "")
            assert ("plugins: judgekit" in ended.output) == installed
            return ended.cpu * 1000

        # The first round compiles, and is dropped.
        pairs = [(milliseconds(False), milliseconds(True)) for _ in range(rounds + 1)][1:]
    low, added, high = statistics.quantiles([after - before for before, after in pairs], n=4)
    alone = statistics.median(before for before, _ in pairs)
    print(f"pytest alone: {alone:.0f} ms of CPU, the median of {rounds} rounds")
    print(f"judgekit adds: {added:.1f} ms (quartiles {low:.1f} and {high:.1f}); target {TARGET_MS}")
    sys.exit(added >= TARGET_MS)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)

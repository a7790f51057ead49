"""Store a release's interface, and one of each kind of file, as that release writes them.

git archive COMMIT | tar -x -C OLD
PYTHONPATH=OLD python tests/compatibility/record.py COMMIT
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Last, so that the release's own judgekit is found first.
sys.path.append(str(HERE.parents[1]))

from tests.compatibility.interface import interface, run, top_grades  # noqa: E402
from tests.support.provider import Provider, Status  # noqa: E402

MODEL = "openai/scripted"
SAMPLE = ["--data", "sample", "--model", MODEL, "--limit", "4"]
RUNS = {
    "mmrc": ["mmrc", *SAMPLE, "--judge", "local", "--notes", "on"],
    "convbench": ["convbench", *SAMPLE, "--judge", MODEL],
    "mem-gallery": ["mem-gallery", *SAMPLE, "--judge", MODEL],
    "rng-pairs": ["rng-pairs", "--model", MODEL, "--size", "2x2", "--seeds", "0"],
}
RESULTS = ["score.jsonl", "sheet.csv", "own.xlsx", "criteria.jsonl", "compare.jsonl"]


def record(folder):
    server = Provider(top_grades)
    os.environ.update(JUDGEKIT_CACHE_DIR="cache", OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none")
    folder.mkdir(parents=True)
    lines = sorted(interface(MODEL))
    (folder / "interface.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    for name in [*RESULTS, "joined.jsonl", "to-label.csv"]:
        shutil.copy(name, folder)

    shutil.copy("suite.txt", "test_bot.py")
    subprocess.run([sys.executable, "-m", "pytest", "-q", f"--judge-model={MODEL}"], check=True)
    shutil.copytree("__verdicts__", folder / "__verdicts__")

    shutil.rmtree("runs")
    figures = {name: run("bench", *arguments)["metrics"] for name, arguments in RUNS.items()}
    server.script = [top_grades] * 2 + [Status(401)]
    stopped = ["--run", "runs/stopped", "--no-cache", "--concurrency", "1"]
    run("bench", "mmrc", *SAMPLE, "--judge", "lexical", *stopped)
    shutil.copytree("runs", folder / "runs", ignore=shutil.ignore_patterns(".lock"))
    values = {
        n: {key: each["value"] for key, each in found.items()} for n, found in figures.items()
    }
    (folder / "runs" / "metrics.json").write_text(json.dumps(values, indent=1), encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record(HERE / "releases" / sys.argv[1])

"""Store one of each kind of file, as a release writes it.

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

from tests.compatibility.commands import PROJECT, run, top_grades  # noqa: E402
from tests.review.conftest import Server  # noqa: E402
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


OTHERS = ["joined.jsonl", "to-label.csv", "claims.jsonl", "jury.csv", "claims.labels.jsonl"]
REPORTS = ["report.html", "report.json", "report.csv", "report.tex"]
OTHERS += REPORTS


def write_results():
    judge, pairs = ["--judge", MODEL], HERE.parents[1] / "benchmarks" / "samples" / "pairs.csv"
    run("score", "rows.csv", "--judge", "lexical", "--by", "topic", "--out", "score.jsonl")
    run("score", "rows.csv", "--rubric", "exact", "--out", "sheet.csv")
    run("score", "rows.csv", *judge, "--rubric", "own.j2", "--out", "own.xlsx")
    criteria = ["--criteria", "polite", "--criteria", "short", "--repeats", "2"]
    run("score", "rows.csv", *judge, *criteria, "--out", "criteria.jsonl")
    run("compare", pairs, *judge, "--out", "compare.jsonl")
    run("label", "score.jsonl", "-n", "4", "--out", "to-label.csv")
    run("calibrate", "score.jsonl", "sheet.csv", "--out", "joined.jsonl")
    claims = ["score", "chats.jsonl", *judge, "--rubric", "faithfulness"]
    run(*claims, "--rubric", "context-precision", "--out", "claims.jsonl")
    run(*claims, "--repeats", "3", "--out", "jury.csv")
    for name in REPORTS:
        run("score", "rows.csv", "--rubric", "exact", "--report", name)


def write_labels():
    """Labels every row of claims.jsonl through the review page's server."""
    server = Server("claims.jsonl", "--metric=faithfulness")
    try:
        server.label(lambda _: 1, 4)
    finally:
        server.kill()


def record(folder):
    server = Provider(top_grades)
    os.environ.update(JUDGEKIT_CACHE_DIR="cache", OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none")
    folder.mkdir(parents=True)
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True)
    write_results()
    write_labels()
    for name in [*RESULTS, *OTHERS]:
        shutil.copy(name, folder)

    shutil.copy("chat-suite.txt", "test_chats.py")
    shutil.copy("suite.txt", "test_bot.py")
    subprocess.run([sys.executable, "-m", "pytest", "-q", f"--judge-model={MODEL}"], check=True)
    shutil.copytree("__verdicts__", folder / "__verdicts__")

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

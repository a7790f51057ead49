"""One rule decides whether an output may replace a file, whatever the command and the cause."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.compatibility.commands import top_grades
from tests.support.provider import HANG, Status

ROWS = [
    {"question": f"Q{n}?", "reference": f"Oslo {n}", "prediction": f"Lima {n}", "human": n % 2}
    for n in range(6)
]
PAIRS = [{"answer_a": f"a{n}", "answer_b": "b"} for n in range(6)]
COMMANDS = {
    "score": ["score", "rows.jsonl"],
    "compare": ["compare", "pairs.jsonl"],
    "calibrate": ["calibrate", "rows.jsonl"],
    "probe": ["probe", "rows.jsonl"],
    "bench": ["bench", "mmrc", "--data", "sample", "--model", "model.py:answer", "--limit", "6"],
}
FILES = ["--out", "out.jsonl", "--report", "page.md", "--concurrency", "1"]


@pytest.fixture(autouse=True)
def inputs(jsonl):
    jsonl(ROWS)
    jsonl(PAIRS, "pairs.jsonl")
    Path("model.py").write_text("def answer(messages): return 'Yes.'")


def contents():
    return [Path(name).read_bytes() for name in ("out.jsonl", "page.md")]


@pytest.mark.parametrize("script", ["Hard to say.", Status(401)], ids=["unreadable", "401"])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_with_no_grades_leaves_earlier_files(cli, provider, name, script):
    assert cli(*COMMANDS[name], *FILES, "--judge", provider(top_grades).model).status == 0
    before = contents()

    result = cli(*COMMANDS[name], *FILES, "--judge", provider(script).model)

    assert (result.status, contents()) == (3, before)
    assert "Left out.jsonl as it was" in result.stderr
    assert not list(Path().glob("*.partial*"))


def test_a_mostly_failed_run_goes_beside_them_and_a_few_failures_replace_them(cli, provider):
    def run(*unread):
        script = {**{f"Lima {n}": "Hard to say." for n in unread}, "": top_grades}
        return cli(*COMMANDS["score"], *FILES, "--judge", provider(script).model)

    run()
    before = contents()

    run(1, 2, 3, 4)
    assert contents() == before
    assert Path("out.partial.jsonl").exists() and Path("page.partial.md").exists()
    run(1)
    assert all(now != then for now, then in zip(contents(), before, strict=True))


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize(
    ("name", "answered", "sign"), [("score", 3, signal.SIGTERM), ("probe", 9, signal.SIGINT)]
)
def test_a_signal_keeps_what_finished_and_leaves_no_scratch_file(provider, name, answered, sign):
    server = provider([top_grades] * answered + [HANG])
    command = [sys.executable, "-m", "judgekit", *COMMANDS[name], *FILES, "--judge", server.model]

    # A test that runs in the background would pass on its own deafness to Ctrl-C.
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while len(server.calls) <= answered and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(sign)

    (saved,) = Path().glob("out*.jsonl")
    values = [json.loads(line)["value"] for line in saved.read_text("utf-8").splitlines()]
    assert (process.returncode, sum(value is not None for value in values)) == (130, 3)
    assert not list(Path().glob(".*.tmp"))


def test_json_stays_valid_where_the_terminal_is_not_utf8(jsonl):
    rows = jsonl([{"prediction": "a", "reference": "a", "city": "Tromsø 東京"}], "cities.jsonl")
    command = [sys.executable, "-m", "judgekit", "score", rows, "--rubric=exact", "--by=city"]

    done = subprocess.run(
        [*command, "--json"], env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )

    assert list(json.loads(done.stdout)["by"]["city"]) == ["Tromsø 東京"]

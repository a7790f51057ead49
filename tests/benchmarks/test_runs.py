"""What every benchmark shares: storing, resuming and grading again."""

import asyncio
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

import judgekit
from judgekit.execution import RunStore
from tests.support.provider import HANG, Status

SAMPLE = {"data": "sample", "judge": "lexical", "run": "run"}
FLAGS = ["bench", "mmrc", "--data", "sample", "--judge", "lexical", "--run", "run", "--json"]


def test_run_of_a_function_is_graded_again_from_its_folder_alone(provider, cli):
    first = judgekit.bench("mmrc", model=lambda messages: "Never mentioned.", **SAMPLE)

    def top_grade(call):
        key, field = list(call.schema["properties"].items())[-1]
        return f'{{"reason": "Scripted.", "{key}": "{field["enum"][-1]}"}}'

    again = cli("bench", "mmrc", "--run", "run", "--judge", provider(top_grade).model, "--json")
    earlier = cli("report", "run", "--judge", "lexical", "--json")

    assert (again.json["failed"], again.json["metrics"]["overall"]["value"]) == (
        0,
        pytest.approx(5),
    )
    assert earlier.json["metrics"]["overall"]["value"] == first.metrics["overall"].value < 5


def test_refused_key_keeps_the_answers_so_far_even_without_a_cache(provider, cli):
    server = provider(["Yes."] * 3 + [Status(401)])
    command = [*FLAGS, "--model", server.model, "--no-cache", "--concurrency", 1]

    stopped = cli(*command)
    server.script = "Yes."
    resumed = cli(*command)

    assert (stopped.status, resumed.status) == (3, 0)
    assert len(server.calls) == resumed.json["n"] + 1


@pytest.mark.slow
def test_killed_run_resumes(provider, cli):
    server = provider(["Yes."] * 7 + [HANG])
    command = [*FLAGS, "--model", server.model, "--concurrency", "1"]
    with subprocess.Popen([sys.executable, "-m", "judgekit", *command]) as process:
        while len(server.calls) < 8 and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    server.script = "Yes."

    resumed = cli(*command).json

    assert (resumed["failed"], len(server.calls)) == (0, resumed["n"] + 1)


def test_run_has_one_writer(cli):
    with RunStore(Path("run"), write=True):
        result = cli("bench", "rng-pairs", "--model", "optimal", "--run", "run")

    assert (result.status, "Another process" in result.stderr) == (2, True)


def test_what_is_not_a_readable_run_is_named(cli):
    assert "is not a run" in cli("report", ".").stderr

    sqlite3.connect("run.sqlite").execute("PRAGMA user_version = 2").connection.close()
    assert "Upgrade judgekit" in cli("report", ".").stderr

    Path("run.sqlite").write_text("not a database, by any measure")
    assert "cannot be opened" in cli("report", ".").stderr


def test_function_gets_a_new_run_each_time_unless_one_is_named():
    replies = iter(["First."] * 999)
    runs = [
        judgekit.bench(
            "mmrc", data="sample", judge="lexical", limit=1, model=lambda _: next(replies)
        )
        for _ in range(2)
    ]

    assert runs[0].run != runs[1].run
    assert runs[1].usage.calls == runs[0].usage.calls > 0


def test_users_code_is_called_no_more_than_concurrency_allows(provider):
    inside, most, graded = [], [], []

    async def model(messages):
        inside.append(messages)
        most.append(len(inside))
        await asyncio.sleep(0.001)
        return str(len(inside.pop()))

    class Judge:
        fingerprint = "own"

        def check(self, rubric):
            pass

        async def grade(self, rubric, case):
            graded.append(await model([]))
            return judgekit.Verdict(1)

    note_model = provider("{}").model  # A paid model, so that the cost is estimated first.
    options = {"memory": "notes", "note_model": note_model, "concurrency": 2}

    result = judgekit.bench("mem-gallery", data="sample", model=model, judge=Judge(), **options)

    assert (max(most), len(graded)) == (2, result.n)


@pytest.mark.parametrize("damage", ["empty", "page", "record"])
def test_a_damaged_run_gets_a_clear_error(cli, damage):
    judgekit.bench("mmrc", model=lambda messages: "Never mentioned.", **SAMPLE)
    data = (file := Path("run", "run.sqlite")).read_bytes()
    file.write_bytes(
        {
            "empty": b"",
            "page": data[:8192] + b"\xff" * 16384 + data[24576:],
            "record": data.replace(b'Never mentioned."', b"Never mentioned.\x00"),
        }[damage]
    )

    for command in (["report", "run"], ["bench", "mmrc", "--run", "run", "--judge", "lexical"]):
        result = cli(*command)
        assert (result.status, "is damaged" in result.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("Yes.", "No.", 2),
        ("+ reply()", "+ reply()[:1]", 2),
        ("[]", "[1][:0]", 2),
        ("Unused", "x", 0),
    ],
)
def test_a_run_is_not_resumed_after_the_users_code_has_changed(old, new, status):
    source = """
REPLY = "Yes."
def reply(): return REPLY
def answer(messages): return "" + reply()
def other(): return "Unused"
class Notes:
    def store(self, round): pass
    def recall(self, question, k, image): return []
"""
    command = [sys.executable, "-B", "-m", "judgekit", "bench", "mem-gallery", *FLAGS[2:]]
    command += ["--model", "own:answer", "--memory", "own:Notes", "--limit", "1"]
    results = []
    for text in (source, source.replace(old, new)):
        Path("own.py").write_text(text, "utf-8")
        results.append(subprocess.run(command, capture_output=True, text=True))

    assert [result.returncode for result in results] == [0, status]
    assert ("has changed since the run" in results[1].stderr) == bool(status)


def test_runs_that_score_the_same_are_a_tie(cli):
    for name in ("first", "second"):
        judgekit.bench("mmrc", model=lambda messages: "Zebra.", **SAMPLE | {"run": name})

    printed = cli("report", "first", "second").stdout

    assert "a tie between first and second" in printed
    assert "highest" not in printed


@pytest.mark.parametrize(("first", "second"), [({}, {"top_k": 3}), ({"top_k": 3}, {})])
def test_an_option_that_a_spec_lacks_counts_as_its_default(first, second):
    options = {"model": lambda messages: "Yes.", "memory": "bm25", "limit": 1, **SAMPLE}
    judgekit.bench("mmrc", **options, **first)

    with pytest.raises(ValueError, match="was made with top_k"):
        judgekit.bench("mmrc", **options, **second)

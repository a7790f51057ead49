"""Shared flags, failures and exit statuses mean the same on every command that has them."""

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
    {
        "id": f"{n}",
        "question": f"Q{n // 2}?",
        "reference": f"Oslo {n // 2}",
        "prediction": f"Lima {n}",
        "answer_a": f"a{n}",
        "answer_b": "b",
        "system": "ab"[n % 2],
        "human": n % 3 % 2,
    }
    for n in range(30)
]
WITH_A_JUDGE = ["score", "compare", "probe", "calibrate", "align", "rank"]
judged = pytest.mark.parametrize("name", WITH_A_JUDGE)


@pytest.fixture(autouse=True)
def inputs(jsonl):
    pair = ("answer_a", "answer_b")
    jsonl([{key: row[key] for key in row if key not in pair} for row in ROWS])
    jsonl([{key: row[key] for key in ("question", *pair)} for row in ROWS], "pairs.jsonl")


def command(name, server):
    return [name, "pairs.jsonl" if name == "compare" else "rows.jsonl", "--judge", server.model]


@pytest.mark.parametrize("name", [*WITH_A_JUDGE, "label", "review", "diff", "report"])
def test_a_missing_file_is_named(cli, name):
    judge = ["--judge", "openai/m@http://127.0.0.1:1/v1"] * (name == "compare")

    result = cli(name, *["absent.jsonl"] * (1 + (name == "diff")), *judge)

    assert (result.status, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: ")
    assert "absent.jsonl" in result.stderr


@judged
@pytest.mark.parametrize(
    "flags",
    [["--column", "question=absent"], ["--report", "page.docx"], ["--concurrency", "0"]],
    ids=lambda flags: flags[0],
)
def test_a_bad_flag_costs_nothing(cli, provider, name, flags):
    server = provider(top_grades)

    result = cli(*command(name, server), *flags)

    assert (result.status, server.calls) == (2, [])


@judged
def test_a_dry_run_calls_and_writes_nothing(cli, provider, name):
    server = provider(top_grades)

    result = cli(*command(name, server), "--dry-run", "--json", "--report", "page.html")

    assert (result.status, server.calls) == (0, [])
    assert result.json["calls"] > 0
    assert not Path("page.html").exists()


@judged
def test_a_bad_key_stops_it_after_one_call(cli, provider, name):
    server = provider(Status(401))

    result = cli(*command(name, server), "--json")

    assert (result.status, len(server.calls)) == (3, 1)
    assert "401" in result.stderr


@judged
def test_the_spending_cap_stops_it(cli, provider, name):
    server = provider(top_grades)

    result = cli(*command(name, server), "--price", "1000,0", "--max-cost", "1", "--json")

    assert result.status == 3
    assert 0 < result.json["cost"] <= 1.1
    assert "--max-cost" in result.json["stopped"]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@judged
def test_after_ctrl_c_the_same_command_pays_for_nothing_twice(cli, provider, name):
    server = provider([top_grades] * 4 + [HANG, top_grades])
    arguments = [*command(name, server), "--concurrency", "1"]

    with subprocess.Popen(
        [sys.executable, "-m", "judgekit", *arguments],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while len(server.calls) <= 4 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    paid = [call.text for call in server.calls[:4]]
    cli(*arguments)

    assert process.returncode == 130
    assert "Traceback" not in said
    assert [call.text for call in server.calls if call.text in paid] == paid

"""With no limit, a run that is estimated at over $20 needs consent before its first call."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import judgekit
from tests.compatibility.commands import top_grades
from tests.support.provider import Choice

ROWS = [
    {"id": n, "system": system, "question": f"Q{n}?", "reference": "Oslo", "human": n % 2}
    | {"prediction": f"{system} {n}"}
    for system in "abc"
    for n in range(12)
]
DEAR = ["--price", "10000,10000"]
COMMANDS = {
    "score": ["score", "rows.jsonl", "--out", "out.jsonl"],
    "rank": ["rank", "rows.jsonl"],
    "calibrate": ["calibrate", "rows.jsonl"],
    "align": ["align", "rows.jsonl"],
    "probe": ["probe", "rows.jsonl"],
    "bench": ["bench", "mmrc", "--data", "sample", "--model", "model.py:answer"],
}


@pytest.fixture
def server(provider, jsonl):
    jsonl(ROWS)
    Path("model.py").write_text("def answer(messages): return 'Yes.'")
    return provider(top_grades)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_dear_run_stops_before_its_first_call(cli, server, name):
    result = cli(*COMMANDS[name], "--judge", server.model, *DEAR)

    assert (result.status, server.calls) == (2, [])
    assert "estimated cost of $" in result.stderr and "--max-cost" in result.stderr
    assert not list(Path().glob("*out*"))


@pytest.mark.parametrize("name", ["score", "calibrate", "probe"])
def test_the_estimate_leaves_no_trace_in_a_cheap_run(cli, server, name):
    command = [*COMMANDS[name], "--judge", server.model, "--no-cache", "--json", "--price", "1,1"]

    assert cli(*command).json == cli(*command, "--max-cost", "5").json


def test_a_limit_is_consent_and_what_is_cached_needs_none(cli, server):
    command = [*COMMANDS["score"], "--judge", server.model, *DEAR]

    assert cli(*command, "--max-cost", "10000").status == 0
    assert (cli(*command).status, len(server.calls)) == (0, len(ROWS))


def test_one_long_row_or_one_unpriced_juror_does_not_hide_the_cost(server):
    preds, refs = ["a"] * 50 + ["long " * 200_000], ["a"] * 51
    jury, prices = [server.named("dear"), server.named("unpriced")], {"openai/dear": (100, 100)}

    with pytest.raises(judgekit.UsageError, match="max_cost="):
        judgekit.score(preds, refs, judge=jury, prices=prices)
    assert not server.calls


def test_rank_says_first_how_many_calls_its_pairs_take(cli, server):
    assert "About 72 calls to make" in cli(*COMMANDS["rank"], "--judge", server.model).stderr


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "status", "calls"), [(b"y\n", 0, len(ROWS)), (b"\n", 2, 0)])
def test_a_terminal_is_asked(server, answer, status, calls):
    command = [sys.executable, "-m", "judgekit", *COMMANDS["score"], "--judge", server.model, *DEAR]
    ours, theirs = os.openpty()
    os.write(ours, answer)

    done = subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL)

    assert (done.returncode, len(server.calls)) == (status, calls)
    assert b"Go on?" in os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)


def wordy(provider, tokens):
    """A provider whose replies are far longer than the 150 tokens that an estimate assumes."""
    usage = {"prompt_tokens": 1000, "completion_tokens": tokens}
    return provider(lambda call: Choice(top_grades(call), body={"usage": usage}))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_that_outgrows_a_low_estimate_stops_past_20_dollars(cli, server, provider, name):
    server = wordy(provider, 300_000)  # $3 for each reply.

    result = cli(*COMMANDS[name], "--judge", server.model, "--price", "0,10")

    assert (result.status, len(server.calls)) == (3, 7)
    assert "spent $21.00" in result.stderr and "--max-cost" in result.stderr


def test_a_run_stops_past_twice_its_estimate_and_then_carries_on(cli, jsonl, provider):
    server = wordy(provider, 800)
    rows = [{"reference": "Oslo", "prediction": f"A{n}"} for n in range(99)]
    # One long row, or the run would pass for cheap and get no estimate.
    jsonl([*rows, {"reference": "Oslo", "prediction": "long " * 500}])
    command = [*COMMANDS["score"], "--judge", server.model, "--price", "100,800", "--json"]
    estimate, each = cli(*command, "--dry-run").json["cost"], 0.74

    stopped = cli(*command)

    assert 10 < estimate < 20 and stopped.status == 3
    assert 2 * estimate < each * len(server.calls) < 2 * estimate + 2 * each
    assert f"twice its estimate of ${estimate:.2f}" in stopped.stderr
    assert (cli(*command, "--max-cost", "100").status, len(server.calls)) == (0, 100)

import json
import os
import signal
import sqlite3
from pathlib import Path

import pytest

import judgekit
from tests.support.processes import start, wait_until
from tests.support.provider import HANG, Choice, Status, grade

RUBRIC = """{{#
scale = {{ kind = "numbers", min = 0, max = 5 }}
#}}
5: {top}
{{{{ prediction | tagged("answer") }}}}"""


@pytest.fixture
def rows(jsonl):
    return jsonl([{"prediction": f"row-{n}.", "reference": "x"} for n in range(60)])


def test_only_a_changed_request_is_paid_for(provider, tmp_path):
    server, other = provider(grade(4)), provider(grade(4))

    def calls(top="names the city", judge=server.model, answer="x", **options):
        Path("own.j2").write_text(RUBRIC.format(top=top))
        return judgekit.score([answer], rubric="own.j2", judge=judge, **options).usage.calls

    assert [calls(), calls(), calls(concurrency=2, transport="litellm")] == [1, 0, 0]
    assert calls(top="is a poem in Greek") == calls(answer="y") == calls(temperature=0.5) == 1
    assert calls(judge=server.named("large")) == calls(judge=other.model) == 1
    assert calls(cache=False) == calls(cache=tmp_path / "elsewhere") == 1


def test_identical_rows_are_paid_for_once(provider):
    server = provider(Choice(grade(1), delay=0.05))

    scores = judgekit.score(["a", *["b"] * 9], ["x"] * 10, judge=server.model)

    assert (scores.scored, len(server.calls)) == (10, 2)


def test_failures_are_not_cached_but_a_corrected_reply_is(provider):
    server = provider(["??", "??", "??", "??", grade(1)])

    runs = [judgekit.score(["a"], ["x"], judge=server.model) for _ in range(3)]

    assert [(run.values, run.usage.calls) for run in runs] == [([None], 3), ([1], 2), ([1], 0)]


def test_cached_rerun_makes_no_request_and_does_not_import_litellm(provider, cli, rows):
    server = provider(grade(1))
    command = ["score", rows, "--judge", server.model, "--transport", "litellm", "--json"]
    cli(*command)
    server.script = Status(500)

    rerun = start(*command, prelude="import sys; sys.modules.update(litellm=None, aiohttp=None)")

    assert json.loads(rerun.communicate()[0])["usage"]["cached"] == 60
    assert len(server.calls) == 60


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_stopped_run_pays_again_only_for_calls_in_flight(
    provider, cli, rows, transport, stop, status
):
    server = provider(lambda _: grade(1) if len(server.calls) <= 25 else HANG)
    earlier = judgekit.score(["a"] * 60, ["a"] * 60, "exact").save("out.jsonl").read_text()
    command = ["score", rows, "--judge", server.model, "--concurrency", 4, "--out", "out.jsonl"]
    # A shell starts background jobs with Ctrl-C ignored, and the child would inherit that.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start(*command, "--transport", transport, prelude=prelude)
    wait_until(lambda: len(server.calls) == 29)

    process.send_signal(stop)
    _, errors = process.communicate()
    server.script = grade(1)

    assert (process.returncode, "Traceback" in errors) == (status, False)
    assert Path("out.jsonl").read_text() == earlier
    if stop == signal.SIGINT:
        assert len(Path("out.partial.jsonl").read_text().splitlines()) == 25
    assert cli(*command, "--json").json["usage"]["calls"] == 35


@pytest.mark.slow
def test_processes_share_one_cache(provider, cli, jsonl, transport):
    server = provider(grade(1))
    files = [
        jsonl([{"prediction": f"{p}-{n}", "reference": "x"} for n in range(150)], f"{p}.jsonl")
        for p in "abc"
    ]

    processes = [
        start("score", file, "--judge", server.model, "--transport", transport) for file in files
    ]

    said = [line for process in processes for line in process.communicate()[1].splitlines()]
    assert [line for line in said if not line.startswith(("Grading", "Columns used"))] == []
    assert cli("cache", "--json").json["entries"] == 450


@pytest.mark.slow
def test_processes_that_grade_the_same_rows_pay_once(provider, jsonl):
    server = provider(Choice(grade(1), delay=0.1))
    rows = jsonl([{"prediction": f"row-{n}.", "reference": "x"} for n in range(200)])

    processes = [start("score", rows, "--judge", server.model, "--json") for _ in range(2)]

    assert [json.loads(each.communicate()[0])["scored"] for each in processes] == [200, 200]
    assert len(server.calls) == 200


@pytest.mark.parametrize("page", [0, 1, 5])
def test_cache_with_a_damaged_page_is_set_aside_whole(provider, cli, jsonl, tmp_path, page):
    rows = jsonl([{"prediction": f"row-{n}.", "reference": "x"} for n in range(300)])
    command = ["score", rows, "--judge", provider(grade(1)).model, "--json"]
    cli(*command)
    cache = next(tmp_path.glob("cache/*.sqlite"))
    with cache.open("r+b") as file:
        file.seek(4096 * page)
        file.write(b"\xff" * 4096)
    damaged = cache.read_bytes()

    result = cli(*command)

    (aside,) = tmp_path.glob("cache/*.damaged-*[0-9]")
    assert (result.json["scored"], aside.read_bytes()) == (300, damaged)
    assert aside.name in "".join(result.stderr.split())


def test_corrupt_cache_is_set_aside(provider, cli, rows, tmp_path, transport):
    command = [
        "score",
        rows,
        "--judge",
        provider(grade(1)).model,
        "--json",
        "--transport",
        transport,
    ]
    cli(*command)
    next(tmp_path.glob("cache/*.sqlite")).write_bytes(b"not a database" * 999)

    damaged, again = cli(*command), cli(*command)

    assert (damaged.json["scored"], again.json["usage"]["cached"]) == (60, 60)
    assert "damaged" in damaged.stderr


def test_cache_that_cannot_be_made_costs_a_warning(provider, cli, rows, monkeypatch, transport):
    monkeypatch.setenv("JUDGEKIT_CACHE_DIR", str(rows / "under-a-file"))

    result = cli(
        "score", rows, "--judge", provider(grade(1)).model, "--json", "--transport", transport
    )

    assert (result.status, result.json["scored"], result.stderr.count("cannot be written")) == (
        0,
        60,
        1,
    )


def test_read_only_cache_is_still_read(provider, cli, rows, monkeypatch):
    command = ["score", rows, "--judge", provider(grade(1)).model, "--json"]
    cli(*command, "--limit", 40)
    connect = sqlite3.connect
    # File permissions do not bind root, so the file is opened as they would have it.
    monkeypatch.setattr(
        sqlite3,
        "connect",
        lambda path, **how: connect(
            path if "?" in str(path) else f"file:{path}?mode=ro", **how | {"uri": True}
        ),
    )

    result = cli(*command)

    assert (result.json["scored"], result.json["usage"]["cached"]) == (60, 40)
    assert "cannot be written" in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files through the kernel")
def test_full_disk_loses_no_result(provider, rows):
    earlier = judgekit.score(["a"], ["a"], "exact").save("out.jsonl").read_text()
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"

    process = start(
        "score",
        rows,
        "--judge",
        provider(grade(1)).model,
        "--out",
        "out.jsonl",
        "--json",
        prelude=prelude,
    )
    output, errors = process.communicate()

    assert (process.returncode, json.loads(output)["scored"]) == (3, 60)
    spilled = [json.loads(line) for line in errors.splitlines() if line.startswith("{")]
    assert [row["value"] for row in spilled] == [1] * 60
    assert Path("out.jsonl").read_text() == earlier
    assert not list(Path().glob(".out*"))


def test_cache_command_shows_and_clears(provider, cli, rows):
    server = provider(grade(1))
    for name in ("small", "large"):
        cli("score", rows, "--judge", server.named(name), "--limit", 2)

    cli("cache", "clear", "--model", server.named("small"))

    assert cli("cache", "show", "--json").json["models"] == {server.named("large"): 2}
    assert cli("cache", "clear").stdout == "Deleted 2 replies.\n"


@pytest.mark.skipif(os.name != "posix", reason="asks after a process with a signal")
def test_next_run_clears_the_half_written_record_of_a_dead_process(provider, tmp_path):
    ended = start("--version")
    ended.communicate()
    folder = tmp_path / "cache" / "batches"
    folder.mkdir(parents=True)
    for process in (ended.pid, os.getpid()):
        (folder / f"tag.{process}.tmp").write_text("{")

    judgekit.score(["a"], ["b"], judge=provider(grade(1)).model)

    assert [file.name for file in folder.iterdir()] == [f"tag.{os.getpid()}.tmp"]

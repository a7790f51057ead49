"""`--batch`, against imitations of both services. No real batch service is tried."""

import json
import shutil
import signal
import threading
from pathlib import Path

import pytest

import judgekit
from tests.support.batches import GRADES, PRELUDE, ROWS, by_number, pending, values
from tests.support.processes import start, wait_until
from tests.support.provider import grade


def test_shuffled_results_land_on_their_rows_at_half_price_and_in_the_cache(service, cli, command):
    planned = [cli(*flags, "--dry-run").json["cost"] for flags in (command, command[:-1])]

    result = cli(*command)

    assert (result.status, values()) == (0, GRADES)
    assert (len(service.calls), len(service.batches), len(service.bought)) == (1, 1, 39)
    assert result.json["cost"] == pytest.approx(0.12 + 39 * 0.06)
    assert result.json["usage"]["discount"] == pytest.approx(39 * 0.06)
    assert planned[0] == pytest.approx(planned[1] / 2)
    assert (
        cli(*command[:-1]).json["usage"]["cached"] == cli("cache", "--json").json["entries"] == 40
    )
    assert pending(cli) == []


def test_bad_lines_are_asked_again_directly(service, cli, command):
    service.fates = {"row-3.": "failed", "row-4.": "expired", "row-5.": "missing", "row-6.": "Hm."}

    result = cli(*command)

    assert (values(), len(service.calls), len(service.bought)) == (GRADES, 5, 39)
    assert "3 of 39 requests failed or expired" in result.stderr


def test_line_that_never_succeeds_is_no_grade(service, cli, command):
    service.fates = {"row-3.": "expired"}
    service.answer = lambda call: "Hm." if "row-3." in call.text else by_number(call)

    assert (cli(*command).status, values()[2:5]) == (3, [2, None, 4])


def test_full_queue_is_met_with_smaller_batches(service, cli, command):
    service.room = 12

    assert (cli(*command).status, values(), len(service.calls)) == (0, GRADES, 1)
    assert len(service.bought) == len(set(service.bought)) == 39
    assert service.stored == []


def test_queue_that_stays_full_stops_the_run(service, cli, command):
    service.room = 0

    result = cli(*command, "--patience", 0.3)

    assert (result.status, result.json["scored"], pending(cli)) == (3, 1, [])
    assert "had no room for a batch" in result.stderr


@pytest.mark.parametrize(("limit", "most"), [("MOST_LINES", 15), ("MOST_BYTES", 40_000)])
def test_batches_are_split_at_the_providers_limits(service, cli, command, monkeypatch, limit, most):
    monkeypatch.setattr(f"judgekit.models.batches.services.{type(service).__name__}.{limit}", most)

    cli(*command)

    assert (values(), len(service.bought), len(service.batches)) == (GRADES, 39, 3)


@pytest.mark.parametrize("trouble", ["drop", 500])
@pytest.mark.parametrize("step", ["before create", "after create", "poll", "results"])
def test_lost_reply_never_buys_a_batch_twice(service, cli, command, step, trouble):
    service.trouble = {step: [trouble]}

    assert (cli(*command).status, values(), len(service.bought)) == (0, GRADES, 39)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
@pytest.mark.parametrize("step", ["before create", "after create", "poll", "results"])
def test_same_command_finds_its_batch_after_a_kill(service, cli, command, step, stop):
    service.trouble = {step: ["hang"]}
    process = start(*command, prelude=PRELUDE)
    wait_until(lambda: step in service.reached)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    # Others use the account too, and one of their batches is of the same size.
    other = {f"other-{n}": {"messages": []} for n in range(39)}
    for requests in (other, {"small": {"messages": []}}, other):
        service.add(requests)

    assert (cli(*command).status, values()) == (0, GRADES)
    own = [key for key in service.bought if not key.startswith(("other", "small"))]
    assert len(own) == len(set(own)) == 40 - len(service.calls)
    assert len(service.calls) <= 1 + (step == "before create")
    assert pending(cli) == []


@pytest.mark.slow
def test_two_processes_share_one_batch(service, cli, command):
    service.holding = True
    first = start(*command, prelude=PRELUDE)
    wait_until(lambda: "poll" in service.reached)
    threading.Timer(1.5, setattr, [service, "holding", False]).start()

    assert (cli(*command).json["scored"], json.loads(first.communicate()[0])["scored"]) == (40, 40)
    assert (len(service.batches), len(service.calls), service.stored) == (1, 1, [])


@pytest.mark.slow
def test_two_processes_that_start_together_buy_no_request_twice(service, command):
    processes = [start(*command, prelude=PRELUDE) for _ in range(2)]

    assert [json.loads(each.communicate()[0])["scored"] for each in processes] == [40, 40]
    assert len(service.bought) == len(set(service.bought))


def test_pending_batch_is_listed_and_cancelled_and_its_finished_half_is_kept(
    service, cli, command, left_waiting
):
    service.holding = True
    (listed,) = pending(cli)
    assert (listed["id"], listed["requests"], listed["state"]) == (
        "batch_0",
        39,
        "running, 0 of 39 done",
    )
    assert "batch_0" in cli(*command[:-1], "--dry-run").stderr

    assert "being cancelled" in cli("batches", "cancel", "batch_0").stdout
    service.holding = False

    assert (cli(*command).status, values(), len(service.calls)) == (0, GRADES, 2)
    assert len(service.batches["batch_1"].requests) == 18


def test_cancelling_stops_a_waiting_run_without_asking_directly(service, cli, command):
    service.holding = True

    def cancel():
        wait_until(lambda: service.reached.count("poll") > 1)
        service.batches["batch_0"].state = "cancelled"

    threading.Thread(target=cancel).start()
    result = cli(*command)

    assert (result.status, result.json["scored"], len(service.calls)) == (3, 21, 1)


def test_replies_that_a_smaller_run_does_not_need_are_kept(service, cli, command, left_waiting):
    cli(*command, "--limit", 10)
    assert "30 replies still to be read" in pending(cli)[0]["state"]
    service.batches.clear()

    assert (cli(*command).status, values(), len(service.calls), pending(cli)) == (0, GRADES, 1, [])


def test_forgotten_batch_is_off_the_list(cli, left_waiting):
    assert cli("batches", "forget", "nothing").status == 2
    assert (cli("batches", "forget", "all").status, pending(cli)) == (0, [])


def test_cap_counts_batch_prices(service, cli, command):
    result = cli(*command, "--price", "0,1000", "--max-cost", 0.3, "--max-tokens", 20)

    assert (result.status, result.json["scored"]) == (3, 29)
    assert result.json["cost"] == pytest.approx(0.3)


def test_failed_line_is_not_stuck_behind_lines_that_hold_the_rest_of_the_cap(openai, cli, jsonl):
    openai.fates = {"row-2.": "failed"}
    # By its third attempt, the next batch's lines have set the rest of the money aside.
    openai.script = {"row-2.": ["Hm.", "Hm.", by_number], "": by_number}
    flags = ["--rubric", "mmrc", "--judge", openai.model, "--price", "0,1000", "--max-tokens", 100]

    result = cli("score", jsonl(ROWS), *flags, "--max-cost", 0.6, "--batch", "--json")

    assert result.json["scored"] > 20
    assert result.json["cost"] <= 0.66


def test_anthropics_token_serves_as_its_key_and_goes_nowhere_else(anthropic, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token-12345")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", anthropic.root)

    for judge in ("anthropic/claude-haiku-4-5", anthropic.model):
        judgekit.evaluate(ROWS[:3], "mmrc", judge=judge, batch=True)

    own, named = (batch.fields["headers"] for batch in anthropic.batches.values())
    assert (own["Authorization"], own.get("X-Api-Key")) == ("Bearer token-12345", None)
    assert "token-12345" not in str(named)


def test_key_is_sent_and_never_recorded(service, cli, command, monkeypatch, tmp_path):
    monkeypatch.setenv("JUDGEKIT_API_KEY", key := "sk-secret-0123456789")
    service.trouble = {"poll": [401]}

    cli(*command)

    assert pending(cli)
    assert not any(key.encode() in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


@pytest.mark.parametrize(
    "flags",
    [
        ["--judge", "gemini/gemini-3.5-flash"],
        ["--judge", "lexical"],
        ["--judge", "PLAIN"],
        ["--judge", "PLAIN", "--no-cache"],
    ],
)
def test_judge_with_no_batch_service_is_refused_before_any_call(provider, cli, jsonl, flags):
    server = provider(grade(1))

    result = cli(
        "score", jsonl(ROWS), "--batch", *(f.replace("PLAIN", server.model) for f in flags)
    )

    assert (result.status, server.calls, "--batch" in result.stderr) == (2, [], True)


def test_batch_that_is_refused_whole_stops_the_run(openai):
    shown = openai.shown
    openai.shown = lambda batch: shown(setattr(batch, "state", "invalid") or batch)

    with pytest.raises(judgekit.ProviderError, match="invalid_request"):
        judgekit.evaluate(ROWS, "mmrc", judge=openai.model, batch=True)
    assert (len(openai.calls), openai.stored) == (1, [])


def test_openais_own_reasoning_model_gets_lines_in_its_own_form(openai, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-provider-123")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)

    with pytest.warns(UserWarning, match="refuses temperature"):
        judgekit.evaluate(ROWS, "mmrc", judge="gpt-5", batch=True)

    line = next(iter(openai.batches["batch_0"].requests.values()))
    assert line.keys() == {"model", "messages", "response_format", "max_completion_tokens"}


@pytest.mark.parametrize("name", ["compare", "calibrate", "rank", "mmrc", "convbench"])
def test_other_commands_judge_in_batches(openai, provider, cli, jsonl, name):
    rows = [
        row | {"human": 3, "question": f"Q{n // 2}", "system": "xy"[n % 2]}
        for n, row in enumerate(ROWS)
    ]
    model = provider("Yes.")
    arguments = {
        "compare": [
            "compare",
            jsonl([{"answer_a": f"a{n}", "answer_b": "b"} for n in range(30)], "p.jsonl"),
        ],
        "calibrate": ["calibrate", jsonl(rows), "--rubric", "mmrc"],
        "rank": ["rank", jsonl(rows)],
    }.get(name, ["bench", name, "--data", "sample", "--model", model.model])

    result = cli(*arguments, "--judge", openai.model, "--batch", "--concurrency", 2)

    # ConvEval judges the whole only once it has the turns.
    assert (result.status, len(openai.calls), len(openai.batches)) == (
        0,
        1,
        1 + (name == "convbench"),
    )


def test_first_format_of_the_record_still_opens_and_a_later_one_is_refused(cli, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "batches-format-1", tmp_path / "cache" / "batches")
    assert "2 replies still to be read" in pending(cli)[0]["state"]

    (tmp_path / "cache" / "batches" / "later.json").write_text('{"format": 2}')
    assert "Upgrade judgekit" in cli("batches").stderr


def test_align_buys_one_batch_for_each_prompt_that_it_tries(service, jsonl, cli):
    path = jsonl([row | {"human": 5 - n % 6} for n, row in enumerate(ROWS)])
    flags = ["--rubric", "mmrc", "--judge", service.model, "--method", "examples"]

    done = cli("align", path, *flags, "--batch", "--json")

    assert (done.status, list(done.json["methods"]), len(service.batches)) == (0, ["examples"], 2)

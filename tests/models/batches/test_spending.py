"""What a batch has paid for is not paid for again, and one that fails does not cost double."""

import json
import sqlite3
from contextlib import closing

import pytest
from aiohttp import web

import judgekit
from tests.support.batches import (
    GRADES,
    ROWS,
    OpenAIBatches,
    by_number,
    pending,
    result_line,
    values,
)
from tests.support.provider import Choice, Status

only_openai = pytest.mark.parametrize("service", ["openai"], indirect=True)


def rows_from(first, fate):
    return {f"row-{n}.": fate for n in range(first, 40)}


@pytest.mark.parametrize("state", ["running", "ended"])
def test_run_without_batch_collects_the_batch(service, cli, command, jsonl, left_waiting, state):
    service.batches["batch_0"].state = state
    jsonl([*ROWS, {"prediction": "row-41.", "reference": "x"}])

    result = cli(*command[:-1])

    assert (result.status, values()) == (0, [*GRADES, 5])
    assert (len(service.calls), len(service.batches)) == (2, 1)
    assert (pending(cli), service.stored) == ([], [])


@only_openai
def test_run_on_ray_collects_the_batch_too(service, cli, command, left_waiting, monkeypatch):
    monkeypatch.setattr(
        "judgekit.core.options.find_spec", lambda name: True
    )  # It is never started.

    result = cli(*command[:-1], "--executor", "ray")

    assert (result.status, values(), len(service.calls)) == (0, GRADES, 1)


@only_openai
def test_dry_run_counts_a_pending_batch_as_paid_for(service, cli, command, left_waiting, tmp_path):
    requests = len(service.reached)

    assert [cli(*flags, "--dry-run").json["cost"] for flags in (command, command[:-1])] == [0, 0]
    assert len(service.reached) == requests

    (file,) = (tmp_path / "cache" / "batches").iterdir()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"created": 1.0}))
    assert cli(*command, "--dry-run").json["cost"] > 0  # Its results have expired.


def test_commonest_reason_for_failed_lines_is_shown(service, cli, command):
    service.fates = {"row-3.": "expired", "row-4.": "failed", "row-5.": "failed"}

    assert "Oops" in cli(*command).stderr


@pytest.mark.parametrize(
    ("first", "fate", "cause"),
    [(1, "failed", "Oops"), (3, "expired", "expired"), (30, "failed", "Oops")],
)
def test_batch_with_many_failed_lines_stops_the_run_and_the_next_sends_only_those(
    service, cli, command, first, fate, cause
):
    service.fates = rows_from(first, fate)

    result = cli(*command)

    assert (result.status, result.json["scored"], len(service.calls)) == (3, first, 1)
    assert cause in result.json["stopped"]
    assert service.stored == []
    service.fates = {}
    assert (cli(*command).status, values(), len(service.calls)) == (0, GRADES, 2)
    assert len(service.batches["batch_1"].requests) == 40 - first - 1


@only_openai
def test_failed_batch_stops_a_run_without_batch_once(service, cli, command, left_waiting):
    service.fates = rows_from(20, "expired")

    result = cli(*command[:-1])

    assert (result.status, result.json["scored"], len(service.calls)) == (3, 20, 1)
    assert (cli(*command[:-1]).status, values(), len(service.calls)) == (0, GRADES, 21)


def test_many_unreadable_replies_are_asked_for_in_a_second_batch(service, cli, command):
    answer = service.answer
    service.answer = lambda call: answer(call) if "Hm." in call.text else "Hm."

    assert (cli(*command).status, values()) == (0, GRADES)
    # The first call is made twice, and three more are few enough to be asked again directly.
    assert (len(service.calls), len(service.bought)) == (2 + 3, 39 + 36)
    assert (pending(cli), service.stored) == ([], [])


@only_openai
def test_second_batch_of_a_call_is_found_by_the_next_run(service, cli, command):
    answer = service.answer
    service.answer = lambda call: answer(call) if "Hm." in call.text else "Hm."
    service.trouble = {"poll": [None, None, None, 401]}
    assert (cli(*command).status, len(service.batches)) == (3, 2)

    assert (cli(*command).status, values()) == (0, GRADES)
    assert (len(service.calls), len(service.batches), pending(cli)) == (5, 2, [])


@only_openai
def test_replies_stay_on_record_if_the_cache_cannot_take_them(service, cli, command, tmp_path):
    (tmp_path / "cache" / "replies-v1.sqlite").mkdir(parents=True)

    assert [cli(*command).status for _ in range(2)] == [0, 0]
    assert (len(service.bought), service.stored) == (39, [])


@only_openai
@pytest.mark.parametrize("fate", [None, "failed"])
def test_useless_cached_replies_do_not_pass_for_those_of_the_batch(
    service, cli, command, tmp_path, fate
):
    cli(*command)
    with closing(sqlite3.connect(tmp_path / "cache" / "replies-v1.sqlite")) as cache, cache:
        cache.execute("UPDATE replies SET entry = json_set(entry, '$.text', 'Hm.')")
    service.trouble = {"poll": [401]}
    service.fates = rows_from(1, fate)
    cli(*command)

    assert cli(*command, "--limit", 10).status == (3 if fate else 0)
    assert len(service.calls) == 2
    if not fate:
        assert (cli(*command).status, len(service.batches), pending(cli)) == (0, 2, [])


def test_expired_results_are_lost_and_bought_anew(service, cli, command, left_waiting):
    service.batches["batch_0"].state = "ended"
    service.results_expired = True
    add = service.add

    def add_fresh(*arguments, **fields):
        service.results_expired = False
        return add(*arguments, **fields)

    service.add = add_fresh

    assert (cli(*command).status, values(), len(service.calls)) == (0, GRADES, 2)
    assert (pending(cli), service.stored) == ([], [])


@only_openai
def test_expired_results_stop_a_run_without_batch_once(service, cli, command, left_waiting):
    service.batches["batch_0"].state = "ended"
    service.results_expired = True

    assert (cli(*command[:-1]).status, len(service.calls), pending(cli)) == (3, 1, [])
    assert cli(*command[:-1]).status == 2  # At the full price, these rows need consent.
    assert (cli(*command[:-1], "--max-cost", "50").status, values()) == (0, GRADES)


@only_openai
def test_results_that_are_late_to_appear_are_not_given_up(service, cli, command):
    service.results_expired = True
    assert (cli(*command).status, len(service.batches)) == (3, 1)
    service.results_expired = False

    assert (cli(*command).status, values(), len(service.bought)) == (0, GRADES, 39)


@pytest.mark.parametrize("comes_back", [True, False], ids=["another key", "deleted"])
def test_unknown_batch_is_looked_for_once_more(service, cli, command, left_waiting, comes_back):
    service.batches["batch_0"].deleted = True
    assert "another key" in cli(*command).stderr
    service.batches["batch_0"].deleted = not comes_back

    assert (cli(*command).status, values(), pending(cli)) == (0, GRADES, [])
    assert len(service.batches) == (1 if comes_back else 2)


@pytest.mark.parametrize(
    ("refusal", "calls"),
    [
        (Status(400, "OperationNotSupported: chatCompletion does not work with this model"), 1),
        (Status(404, "No such deployment"), 1),
        (Status(400, "No."), 4),  # Each form of the request, and then a bare one.
    ],
)
def test_model_that_refuses_live_calls_stops_the_run_once(openai, refusal, calls):
    openai.script = refusal

    with pytest.raises(judgekit.ProviderError, match="batch_folder="):
        judgekit.evaluate(ROWS, "mmrc", judge=openai.model, batch=True)
    assert (len(openai.calls), openai.batches) == (calls, {})


def test_first_row_that_is_blocked_does_not_stop_the_run(openai, cli, jsonl):
    openai.script = {"row-0.": Status(400, "Blocked."), "": by_number}

    flags = ["--rubric", "mmrc", "--judge", openai.model, "--batch", "--json"]

    assert cli("score", jsonl(ROWS), *flags).json["scored"] == 39


class OtherShape(OpenAIBatches):
    async def listing(self, request):
        await self.step("list", request)
        return web.json_response([{"id": "batch_9", "status": "COMPLETED"}])


@pytest.mark.parametrize(("trouble", "status"), [([], 2), ([404] * 40, 2), ([401] * 40, 3)])
def test_service_that_fails_the_check_is_asked_once(cli, jsonl, request, trouble, status):
    server = OtherShape(by_number)
    request.addfinalizer(server.stop)
    server.trouble = {"list": list(trouble)}

    result = cli("score", jsonl(ROWS), "--rubric", "mmrc", "--judge", server.model, "--batch")

    assert (result.status, server.reached, server.calls) == (status, ["list"], [])
    assert ("--batch-folder" in result.stderr) == (status == 2)


@pytest.mark.parametrize("flags", [["--dry-run"], ["--max-cost", 5]])
def test_price_under_a_wrong_name_is_not_replaced_by_the_tables(
    openai, cli, jsonl, monkeypatch, flags
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-provider-123")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)

    result = cli("score", jsonl(ROWS), "--judge", "gpt-5", "--price", "gpt5=100,900", *flags)

    assert (result.status, "gpt5" in result.stderr, openai.calls) == (2, True, [])


def test_key_that_a_failed_line_quotes_is_not_shown(openai, cli, jsonl, monkeypatch):
    monkeypatch.setenv("JUDGEKIT_API_KEY", "batch_expired")
    openai.fates = rows_from(1, "expired")

    result = cli("score", jsonl(ROWS), "--rubric", "mmrc", "--judge", openai.model, "--batch")

    assert "reason: [key]" in result.stderr


def with_long_replies(monkeypatch, tokens):
    """Each line of a batch is then billed for so many tokens."""

    def line(*arguments):
        found = result_line(*arguments)
        found["response"]["body"]["usage"]["completion_tokens"] = tokens
        return found

    monkeypatch.setattr("tests.support.batches.result_line", line)


def test_with_no_limit_a_long_first_reply_holds_the_batch_back(openai, cli, jsonl, monkeypatch):
    with_long_replies(monkeypatch, 200_000)  # $2 directly, and $1 in a batch.
    usage = {"prompt_tokens": 100, "completion_tokens": 200_000}
    openai.script = lambda call: Choice(by_number(call), body={"usage": usage})
    command = ["score", jsonl(ROWS), "--rubric", "mmrc", "--judge", openai.model, "--batch"]
    command += ["--price", "0,10", "--out", "out.jsonl"]

    result = cli(*command)

    assert (result.status, len(openai.bought), pending(cli)) == (3, 19, [])
    assert "spent $21.00" in result.stderr
    assert (cli(*command, "--max-cost", "100").status, values()) == (0, GRADES)
    assert len(openai.bought) + len(openai.calls) == len(ROWS)


@only_openai
def test_a_batch_that_was_bought_earlier_counts_against_no_default_limit(
    service, cli, command, left_waiting, monkeypatch
):
    with_long_replies(monkeypatch, 10_000)
    service.fates = {"row-30.": "unreadable"}

    assert (cli(*command).status, values()) == (0, GRADES)

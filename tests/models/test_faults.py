"""What providers do wrong. Every test runs on both transports."""

import random
import socket
import time
from email.utils import formatdate

import pytest

import judgekit
from tests.support.provider import DROP, HANG, Choice, Status, grade


def test_every_row_is_scored_through_mixed_faults(provider, score):
    faults = [
        *(Status(500), Status(503), Status(429, headers={"Retry-After": "0"}), DROP),
        *(Choice(grade(4)[:9], "length"), Choice(body={"choices": []}), Choice(None)),
        *("It seems fine.", f"```json\n{grade(4)}\n```", f"<think>{{both}}</think>{grade(4)}"),
    ]
    rng = random.Random(1)

    scores = score(provider(lambda _: rng.choice(faults) if rng.random() < 0.1 else grade(4)), 200)

    assert scores.values == [4] * 200


@pytest.mark.slow
@pytest.mark.parametrize("concurrency", [16, 256])
def test_rate_limit_costs_few_extra_requests(provider, score, concurrency):
    bucket = {"tokens": 10, "at": time.monotonic()}

    def six_hundred_a_minute(_):
        now = time.monotonic()
        bucket.update(tokens=min(10, bucket["tokens"] + 10 * (now - bucket["at"])), at=now)
        if bucket["tokens"] < 1:
            return Status(429, headers={"Retry-After": "1"})
        bucket["tokens"] -= 1
        return grade(4)

    server = provider(six_hundred_a_minute)

    assert score(server, 200, concurrency=concurrency).failed == 0
    assert len(server.calls) <= 300


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_honoured(provider, score, header):
    times = []

    def script(_):
        times.append(time.monotonic())
        return grade(4) if times[1:] else Status(429, headers={"Retry-After": header()})

    assert score(provider(script)).values == [4]
    assert times[1] - times[0] >= 0.9


@pytest.mark.slow
def test_endless_rate_limit_reports_what_was_scored_and_the_possible_range(
    provider, cli, jsonl, transport
):
    server = provider(
        {"row-3": grade(1), "row-9": grade(1), "": Status(429, headers={"Retry-After": "0"})}
    )
    rows = jsonl([{"prediction": f"row-{n}", "reference": "x"} for n in range(10)])

    result = cli("score", rows, "--judge", server.model, "--patience", 6, "--transport", transport)

    assert result.status == 3
    assert "2 of 10 scored" in result.stdout
    assert "0.200 to 1.000" in " ".join(result.stdout.split())
    assert "429" in result.stderr


@pytest.mark.parametrize(
    "refusal", [Status(401), Status(403), Status(404), Status(429, "insufficient_quota")], ids=str
)
def test_refusal_stops_the_run_at_once(provider, cli, jsonl, transport, refusal):
    server = provider(refusal)
    rows = jsonl([{"prediction": f"row-{n}", "reference": "x"} for n in range(200)])

    result = cli("score", rows, "--judge", server.model, "--transport", transport, "--json")

    assert (result.status, result.json["mean"], result.json["failed"]) == (3, None, 200)
    assert f"HTTP {refusal.code}" in result.stderr
    assert len(server.calls) == 1


def test_refusal_raises_in_python_and_keeps_what_finished(provider, score):
    with pytest.raises(judgekit.ProviderError, match="401") as caught:
        score(provider([grade(4), Status(401)]), 3, concurrency=1)

    assert caught.value.results.values == [4, None, None]


def test_server_that_is_not_running_stops_the_run(score):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(judgekit.ProviderError, match="cannot connect"):
            score(f"openai/m@http://127.0.0.1:{unused.getsockname()[1]}/v1", 50)


@pytest.mark.parametrize("reply", [Status(500), Choice(None)], ids=["500", "null"])
def test_server_that_fails_every_call_stops_the_run(provider, score, reply):
    server = provider(reply)

    with pytest.raises(judgekit.ProviderError, match="failed every call"):
        score(server, 500, concurrency=4)
    assert len(server.calls) < 100


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        (Status(400, "This model's maximum context length is 4096 tokens"), "context", 1),
        (Choice(None), "empty", 5),
        (Status(500, "boom"), "boom", 5),
        (Choice("Score: 1", "content_filter"), "content_filter", 1),
        (Choice("x" * 1_000_001), "over 1,000,000 characters", 1),
    ],
    ids=["too long", "null", "500", "filtered", "huge"],
)
def test_lasting_fault_fails_its_row_alone(provider, score, reply, cause, requests):
    server = provider({"row-0.": reply, "": grade(4)})

    scores = score(server, 4)

    assert scores.values == [None, 4, 4, 4]
    assert cause in scores[0].error
    assert sum("row-0." in call.text for call in server.calls) == requests


def test_hung_connection_times_out(provider, score):
    scores = score(provider(HANG), timeout=0.2)

    assert "timed out" in scores[0].error


@pytest.mark.parametrize("content", ['{"reason":"ok","score":1', ""])
def test_cut_off_reply_gets_more_room_and_is_never_repaired(provider, score, content):
    server = provider(Choice(content, "length"))

    scores = score(server)

    assert scores.values == [None]
    assert "truncated" in scores[0].error
    assert "max_tokens" in scores[0].error
    assert [call.body["max_tokens"] for call in server.calls] == [1024, 4096, 16384]
    assert scores.usage.output_tokens == 60


def rejects(*names, message="Unsupported parameter: {}"):
    return lambda call: next(
        (Status(400, message.format(n)) for n in names if n in call.body), grade(4)
    )


def test_refused_default_is_dropped_and_recorded(provider, score):
    server = provider(rejects("temperature", "max_tokens"))

    with pytest.warns(UserWarning, match="refuses temperature"):
        assert score(server, 5).values == [4] * 5
    assert "max_completion_tokens" in server.calls[-1].body
    assert len(server.calls) == 7


def test_refused_setting_of_the_user_is_explained(provider, score):
    with pytest.raises(judgekit.ProviderError, match=r"does not accept temperature=0\.3"):
        score(provider(rejects("temperature")), temperature=0.3)


@pytest.mark.parametrize("message", ["Unsupported parameter: {}", "Bad request"])
@pytest.mark.parametrize("unsupported", [["response_format"], ["response_format", "tools"]])
def test_endpoint_without_schemas_works(provider, score, unsupported, message):
    server = provider(rejects(*unsupported, message=message))

    assert score(server, 5, concurrency=1).values == [4] * 5
    assert len(server.calls) == 5 + len(unsupported)


def test_first_call_goes_alone_and_then_concurrency_is_used_but_not_passed(provider, score):
    seen = []

    def script(_):
        seen.append(server.active)
        return Choice(grade(4), delay=0.3)

    server = provider(script)
    score(server, 9, concurrency=4)

    assert (seen[:2], server.peak) == ([1, 1], 4)


def test_endpoint_gets_its_own_key_and_never_a_providers(provider, score, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-provider-123")
    server = provider(grade(4))

    score(server, cache=False)
    monkeypatch.setenv("JUDGEKIT_API_KEY", "own-key-1")
    score(server, cache=False)
    monkeypatch.setenv("OTHER", "own-key-2")
    score(server, cache=False, api_key_env="OTHER")

    sent = [call.headers.get("Authorization", "") for call in server.calls]
    assert "sk-provider" not in sent[0]
    assert sent[1:] == ["Bearer own-key-1", "Bearer own-key-2"]


def test_key_that_a_provider_echoes_is_stored_nowhere(
    provider, cli, jsonl, transport, monkeypatch, tmp_path
):
    monkeypatch.setenv("JUDGEKIT_API_KEY", key := "sk-secret-0123456789")
    server = provider({"one": grade(1, f"Your key is {key}"), "two": Status(401, f"Bad key {key}")})
    rows = jsonl([{"prediction": f"row {text}", "reference": "x"} for text in ("one", "two")])
    server.script = {f"row {text}": reply for text, reply in server.script.items()}

    result = cli(
        "score",
        rows,
        "--judge",
        server.model,
        "--transport",
        transport,
        "--out",
        "o.jsonl",
        "--report",
        "r.html",
    )

    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert "[key]" in result.stderr
    assert key not in result.stdout + result.stderr + stored.decode("latin-1")


def test_cost_is_summed_from_the_price_table_or_given_or_unknown(provider, score):
    server = provider(grade(4))

    assert score(server.named("gpt-4o-mini"), 2).cost == pytest.approx(2 * (15e-6 + 12e-6))
    assert score(server, 2, cache=False).cost is None
    assert score(server, 2, prices={"scripted": (1, 10)}).cost == pytest.approx(2 * 300e-6)


def test_cost_limit_stops_cleanly_and_the_next_run_carries_on(provider, score):
    server, prices = provider(grade(4)), {"*": (0, 500)}  # A cent a call.

    with pytest.warns(UserWarning, match="cost limit"):
        first = score(server, 40, max_cost=0.2, prices=prices)
    second = score(server, 40, prices=prices)

    assert 0.1 < first.cost <= 0.2
    assert first.scored + second.usage.calls == len(server.calls) == 40


def test_cost_limit_needs_a_price(provider, score):
    server = provider(grade(4))

    with pytest.raises(judgekit.UsageError, match="prices="):
        score(server, max_cost=1)
    assert not server.calls


@pytest.mark.parametrize(
    "refusal",
    [
        Status(400, "max_tokens is too large for this temperature"),
        Status(403, "Flagged by moderation"),
    ],
)
def test_one_rows_refusal_changes_nothing_for_the_others(provider, score, refusal):
    server = provider({"row-1.": refusal, "": grade(4)})

    assert score(server, 3, concurrency=1, max_tokens=2000).values == [4, None, 4]
    assert (server.calls[-1].body["temperature"], server.calls[-1].body["max_tokens"]) == (0, 2000)


def test_default_room_shrinks_to_fit_a_small_context(provider, score):
    crowded = Status(
        400, "maximum context length is 1300, but you asked for 1024 in the completion"
    )

    assert score(
        provider(lambda call: crowded if call.body["max_tokens"] > 500 else grade(4))
    ).values == [4]


def test_jury_at_two_hosts_keeps_each_key_to_its_own(provider, score, monkeypatch):
    monkeypatch.setenv("FIRST", "first-key-1")
    first, second = provider(grade(4)), provider(grade(4))
    jury = [first.named("one"), second.named("two")]

    with pytest.raises(judgekit.UsageError, match="different hosts"):
        score(jury, api_key_env="FIRST")
    score(jury, api_key_env="openai/one=FIRST")

    assert ["first-key" in str(each.calls[0].headers) for each in (first, second)] == [True, False]


def test_ordinary_variables_are_not_blanked_out_of_replies(provider, score, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "user_id")

    assert score(provider(grade(4, "ORDER BY user_id")))[0].reason == "ORDER BY user_id"

"""What a call costs, and the cap on spending. Every test runs on both transports."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.provider import HANG, Choice, Status, grade


def used(read, written, delay=0, **more):
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return Choice(grade(4), delay=delay, body={"usage": usage | more})


def test_cached_tokens_cost_less(provider, score):
    server = provider(used(2000, 100, prompt_tokens_details={"cached_tokens": 1500}))

    # Per million: $0.15 fresh, $0.075 cached and $0.60 written.
    expected = (500 * 0.15 + 1500 * 0.075 + 100 * 0.6) / 1e6
    assert score(server.named("gpt-4o-mini")).cost == pytest.approx(expected)


def test_thinking_that_only_the_total_counts_is_charged(provider, score):
    server = provider(used(100, 20, total_tokens=2120))

    assert score(server, prices={"*": (1, 10)}).cost == pytest.approx(0.0203)


def test_cost_that_a_router_reports_is_used(provider, score):
    assert score(provider(used(100, 20, cost=0.042))).cost == pytest.approx(0.042)


@pytest.mark.parametrize(("cap", "concurrency"), [(3, 16), (5, 64), (30, 64)])
def test_cap_holds_when_the_first_reply_is_short(provider, score, cap, concurrency):
    server = provider([used(100, 20), used(100, 1000, delay=0.02)])

    with pytest.warns(UserWarning, match="cost limit"):
        scores = score(server, 200, max_cost=cap, concurrency=concurrency, prices={"*": (0, 1000)})

    assert scores.cost == pytest.approx(0.02 + len(server.calls) - 1)
    assert cap - 1.1 < scores.cost <= cap * 1.1


def test_cached_reply_is_priced_from_its_tokens_at_the_price_given_now(provider, score):
    server = provider(["??", grade(4)])  # The unreadable reply was billed too.
    score(server, prices={"*": (1000, 3000)})

    again = score(server, prices={"*": (1, 3)}).usage

    assert (again.calls, again.cost, again.saved) == (0, 0, pytest.approx(2 * 160e-6))
    assert score(server).usage.full_cost is None


def test_reply_that_was_bought_with_no_price_is_priced_later(provider, score):
    server = provider(grade(4))
    score(server)

    assert score(server, prices={"*": (1, 3)}).usage.full_cost == pytest.approx(160e-6)


def test_cost_that_a_router_reported_stands_in_the_cache(provider, score):
    server = provider(used(100, 20, cost=0.042))
    score(server)

    assert score(server).usage.saved == pytest.approx(0.042)


def test_reply_cached_without_its_tokens_is_priced_by_its_length(provider, score, tmp_path):
    server = provider(grade(4))
    score(server)
    as_first_released = json.dumps({"text": grade(4), "cost": 0.16})
    with closing(sqlite3.connect(next(tmp_path.glob("cache/*.sqlite")))) as cache, cache:
        cache.execute("UPDATE replies SET entry = ?", [as_first_released])

    usage = score(server, prices={"*": (1, 3)}).usage

    by_length = (len(server.calls[0].text) + 3 * len(grade(4))) / 4 / 1e6
    assert (usage.calls, usage.saved) == (0, pytest.approx(by_length, rel=0.1))
    assert score(server).usage.saved == 0.16


@pytest.fixture
def estimate(cli, jsonl):
    def run(judge, *flags):
        rows = jsonl([{"prediction": "a", "reference": "b"}])
        return cli("score", rows, "--judge", judge, "--dry-run", "--json", *flags).json

    return run


def test_openais_regional_hosts_cost_a_tenth_more(estimate, monkeypatch):
    url = "https://eu.api.openai.com/v1"  # A dry run contacts nothing.
    usual, given = estimate("gpt-5.6-terra"), estimate("gpt-5.6-terra", "--price", "1,1")

    in_the_name = estimate(f"gpt-5.6-terra@{url}")
    monkeypatch.setenv("OPENAI_BASE_URL", url)

    assert in_the_name["cost"] == pytest.approx(1.1 * usual["cost"])
    assert estimate("gpt-5.6-terra")["cost"] == in_the_name["cost"]
    assert estimate("gpt-5.6-terra", "--price", "1,1") == given


def test_estimate_allows_for_reasoning(estimate):
    assert estimate("gpt-5.6-terra")["output_tokens"] == 1150
    assert estimate("gpt-5.6-terra", "--param", "reasoning_effort=none")["output_tokens"] == 150
    assert estimate("anthropic/claude-sonnet-4-6")["output_tokens"] == 150


A_DOLLAR_A_THOUSAND = {"prices": {"*": (0, 1000)}}


@pytest.mark.filterwarnings("ignore:.* refuses max_tokens")
def test_cap_holds_where_no_token_limit_is_accepted(provider, score):
    replies = [used(100, 20), used(100, 10_000, delay=0.02)]
    refusal = Status(400, "max_tokens and max_completion_tokens are not supported")
    server = provider(lambda call: refusal if "max_" in str(list(call.body)) else replies)

    with pytest.warns(UserWarning, match="cost limit"):
        scores = score(server, 50, max_cost=30, **A_DOLLAR_A_THOUSAND)

    assert scores.cost <= 33


def test_cap_holds_where_replies_do_not_count_their_tokens(provider, score):
    server = provider(Choice(grade(4, "word " * 800), body={"usage": None}))

    with pytest.warns(UserWarning, match="cost limit"):
        score(server, 50, max_cost=3, **A_DOLLAR_A_THOUSAND)

    assert len(server.calls) <= 4


def test_request_that_timed_out_counts_against_the_cap(provider, score):
    server = provider(HANG)

    with pytest.warns(UserWarning, match="cost limit"):
        score(server, 5, max_cost=1, timeout=0.2, **A_DOLLAR_A_THOUSAND)

    assert len(server.calls) <= 1

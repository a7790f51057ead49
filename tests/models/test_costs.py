"""What a call costs, and the cap on spending. Every test runs on both transports."""

import pytest

from tests.support.provider import Choice, grade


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

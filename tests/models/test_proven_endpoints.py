"""One process that scores many times, as a trainer does. Every test runs on both transports."""

import asyncio

import pytest

import judgekit
from tests.support.provider import Status, grade


def test_later_run_sends_all_of_its_first_requests_together(provider, score):
    server = provider(grade(4))
    score(server, cache=False)
    together = asyncio.Barrier(16)

    async def once_all_have_come(_):
        await together.wait()
        return grade(4)

    server.script = once_all_have_come

    assert score(server, 16, cache=False, timeout=10).values == [4] * 16


@pytest.mark.filterwarnings("ignore:.* refuses temperature")
def test_later_run_is_not_refused_the_same_things_again(provider, score):
    def script(call):
        refused = call.body.keys() & {"temperature", "response_format"}
        return Status(400, f"Unsupported parameter: {min(refused)}") if refused else grade(4)

    server = provider(script)
    score(server, cache=False)
    server.calls.clear()

    assert score(server, 8, cache=False).values == [4] * 8
    assert len(server.calls) == 8


@pytest.mark.parametrize("changed", ["key", "model", "header"])
def test_changed_key_or_model_still_stops_after_one_request(provider, score, monkeypatch, changed):
    monkeypatch.setenv("JUDGEKIT_API_KEY", "first-key")
    server = provider([grade(4), Status(401)])
    score(server, cache=False)
    options = {"model": {"judge": server.named("other")}, "header": {"headers": {"X-Key": "new"}}}
    if changed == "key":
        monkeypatch.setenv("JUDGEKIT_API_KEY", "second-key")

    with pytest.raises(judgekit.ProviderError, match="401"):
        score(server, 30, cache=False, **options.get(changed, {}))
    assert len(server.calls) == 2


def test_key_that_was_revoked_has_to_be_proven_again(provider, score):
    server = provider([grade(4), Status(401)])
    score(server, cache=False)

    for rows in (1, 30):
        with pytest.raises(judgekit.ProviderError, match="401"):
            score(server, rows, cache=False)

    assert len(server.calls) == 3


def test_proven_endpoint_that_now_fails_every_call_still_stops_the_run(provider, score):
    server = provider([grade(4), "Hard to say."])
    score(server, cache=False)

    with pytest.raises(judgekit.ProviderError, match="failed every call"):
        score(server, 200, cache=False)
    assert len(server.calls) <= 1 + (12 + 16) * 3

"""The model behind a name changes, and replies say so. One result is never of two models."""

import asyncio
import itertools
import json
import sqlite3
from contextlib import closing

import pytest

import judgekit
from judgekit.core.types import Message
from judgekit.models import Model, ModelSpec, Runtime
from tests.support.provider import Choice, grade, responses_reply

OLD, NEW = "judge-2026-01-15", "judge-2026-06-30"
BOTH = f"from '{OLD}' to '{NEW}'"


def by(model, value=None, **more):
    """The old model gives 1 and the new 5, so a grade shows who gave it."""
    text = value or grade(1 if model == OLD else 5)
    return Choice(text, body={"model": model, **more})


@pytest.fixture
def changed(provider, score):
    """A server whose old model has graded the first 20 rows, and which now serves the new one."""
    server = provider(by(OLD))
    score(server, 20)
    server.script = by(NEW)
    server.calls.clear()
    return server


def stopped(score, *arguments, **options):
    with pytest.raises(judgekit.ProviderError, match=f"{BOTH}.*same command again") as caught:
        score(*arguments, **options)
    return caught.value.results


def test_wholly_cached_rerun_makes_no_call(changed, score):
    assert (score(changed, 20).values, changed.calls) == ([1] * 20, [])


def test_partly_cached_rerun_stops_and_then_the_same_command_renews_it(changed, score, caplog):
    assert stopped(score, changed, 30).values == [1] * 20 + [None] * 10
    assert len(changed.calls) < 10

    assert score(changed, 30).values == [5] * 30
    assert "paid for again" in caplog.text
    assert (score(changed, 30).values, len(changed.calls)) == ([5] * 30, 30)


def test_new_rows_that_come_first_do_not_let_old_replies_in(changed, transport):
    answers = ["fresh", *(f"row-{n}." for n in range(20))]
    arguments = (answers, ["x"] * 21, "mmrc")
    options = {"judge": changed.model, "transport": transport, "concurrency": 1}

    assert stopped(judgekit.score, *arguments, **options).values == [5] + [None] * 20
    assert judgekit.score(*arguments, **options).values == [5] * 21
    assert len(changed.calls) == 21


def test_renewing_one_file_leaves_anothers_cached_replies_in_use(provider, score):
    server = provider(by(OLD))
    score(server, 2)
    judgekit.score(["other"], ["x"], "mmrc", judge=server.model)
    server.script = by(NEW)
    stopped(score, server, 3)
    score(server, 3)

    other = judgekit.score(["other"], ["x"], "mmrc", judge=server.model)

    assert (other.values, other.usage.calls) == ([1], 0)


@pytest.mark.parametrize("cache", [True, False])
def test_change_within_a_run_stops_it(provider, score, cache):
    server = provider([*[by(OLD)] * 5, by(NEW)])

    assert stopped(score, server, 9, concurrency=1, cache=cache).values == [1] * 5 + [None] * 4
    assert len(server.calls) == 6
    assert score(server, 9, cache=cache).values == [5] * 9


def test_old_models_replies_are_used_again_when_it_comes_back(changed, score):
    stopped(score, changed, 21)
    score(changed, 21)
    changed.script = by(OLD)
    with pytest.raises(judgekit.ProviderError, match=f"from '{NEW}' to '{OLD}'"):
        score(changed, 22)

    again = score(changed, 22)

    assert (again.values, again.usage.calls) == ([1] * 22, 1)


def test_one_reply_from_a_fallback_does_not_have_everything_bought_again(provider, score):
    server = provider([*[by(OLD)] * 10, by(NEW), by(OLD)])
    stopped(score, server, 12, concurrency=1)

    again = score(server, 12, concurrency=1)

    assert (again.values, again.usage.calls) == ([1] * 12, 3)
    assert score(server, 12).usage.calls == 0


def test_dry_run_counts_the_calls_that_renewing_takes(provider, cli, jsonl):
    server = provider([*[by(OLD, grade(1))] * 5, by(NEW, grade(1))])
    rows = jsonl([{"prediction": f"row-{n}.", "reference": "x"} for n in range(9)])
    command = ["score", rows, "--judge", server.model, "--concurrency", 1, "--json"]

    assert cli(*command).status == 3
    assert cli(*command, "--dry-run").json["calls"] == 8


def test_reply_that_the_first_release_cached_is_still_used(changed, score, tmp_path):
    with closing(sqlite3.connect(next(tmp_path.glob("cache/*.sqlite")))) as cache, cache:
        cache.execute("UPDATE replies SET entry = ?", [json.dumps({"text": grade(1), "cost": 0})])
        cache.execute("DROP TABLE expected")

    assert (score(changed, 20).values, changed.calls) == ([1] * 20, [])


@pytest.mark.parametrize(
    "spellings",
    [
        ["gpt-4o", "openai/gpt-4o", "GPT-4o-2024-08-06", "azure/gpt-4o-20240806", "", None],
        ["claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-4.5", "claude-sonnet-4-5@20250929"],
        ["us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"],
        ["meta-llama/Llama-3.1-8B:free", "llama3.1-8b:latest", "/models/Llama-3.1-8B.gguf"],
        ["models/gemini-2.5-pro", "google/gemini-2.5-pro"],
    ],
    ids=["openai", "anthropic", "bedrock", "llama", "gemini"],
)
def test_spellings_of_one_model_and_a_changing_fingerprint_are_routine(provider, spellings):
    replies = [by(name, system_fingerprint=f"fp_{n}") for n, name in enumerate(spellings)]
    answers = [str(n) for n in range(len(replies))]

    scores = judgekit.score(answers, answers, "mmrc", judge=provider(replies).model)

    assert scores.values == [5] * len(replies)


@pytest.mark.parametrize(
    "names",
    [
        ["gpt-4o", "gpt-4o-mini"],
        ["gpt-4o", "gpt-4o-2024-08-06", "gpt-4o-2024-11-20"],
        ["judge-v1", "judge-v2"],
        ["deepseek-r1", "deepseek-r1-0528"],
        ["qwen2.5-1.5b", "qwen2.5-15b"],
        ["llama3:8b", "llama3:70b"],
        ["/runs/step-100/final", "/runs/step-200/final"],
        ["anthropic.claude-3-5-sonnet-v1:0", "anthropic.claude-3-5-sonnet-v2:0"],
    ],
    ids=lambda names: names[-1],
)
def test_names_that_differ_in_more_than_spelling_are_two_models(provider, names):
    server = provider([by(name) for name in names])
    answers = [str(n) for n in range(len(names))]

    with pytest.raises(judgekit.ProviderError, match="has changed"):
        judgekit.score(answers, answers, "mmrc", judge=server.model, concurrency=1)


def test_router_that_alternates_never_gives_a_mixed_mean(provider, score):
    turns = itertools.cycle([by(OLD), by(NEW)])
    server = provider(lambda _: next(turns))

    for _ in range(3):
        with pytest.raises(judgekit.ProviderError, match="router") as caught:
            score(server, 40)
        assert len(set(caught.value.results.values) - {None}) == 1


def test_reply_names_its_model_also_from_the_cache_and_the_responses_api(provider, as_openai):
    async def served(name):
        async with Runtime() as runtime:
            reply = await Model(ModelSpec.parse(name), runtime).complete([Message("user", ("Hi",))])
        return reply.served_model, reply.usage.cached

    chat = provider(by(OLD)).model
    as_openai(provider(responses_reply("Hello.", model=NEW)))

    async def all_served():
        return [await served(name) for name in (chat, chat, "gpt-5-pro")]

    assert asyncio.run(all_served()) == [(OLD, 0), (OLD, 1), (NEW, 0)]


@pytest.mark.parametrize("changing", ["--model", "--judge"])
@pytest.mark.parametrize("flags", [[], ["--no-cache"]])
def test_stored_benchmark_run_is_not_resumed_by_another_model(provider, cli, changing, flags):
    servers = {"--model": provider(by(OLD, "Yes.")), "--judge": provider(by(OLD))}
    command = ["bench", "locomo", "--data", "sample", "--json", *flags]
    for flag, server in servers.items():
        command += [flag, server.model]
    assert cli(*command, "--run", "first", "--limit", 1).status == 0
    servers[changing].script = by(NEW, servers[changing].script.content)

    resumed = cli(*command, "--run", "first")

    assert resumed.status == 3
    assert BOTH in resumed.json["stopped"]
    assert "another folder for --run" in resumed.json["stopped"]

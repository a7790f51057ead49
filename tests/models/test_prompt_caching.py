"""Marks for providers' prompt caches, and what they saved."""

from pathlib import Path

import pytest

import judgekit
from tests.support.provider import Status, anthropic_reply, grade

HEADER = '{#\nscale = { kind = "numbers", min = 0, max = 5 }\n#}\n'
CASE = '{{ prediction | tagged("answer") }}'


def claude(server):
    return f"anthropic/claude-sonnet-4-6@{server.root}"


def up_to_the_mark(call, mark="cache_control"):
    marked = [n for n, part in enumerate(call.parts, 1) if mark in part]
    return "".join(part.get("text", "") for part in call.parts[: max(marked, default=0)])


def test_long_rubric_is_marked_where_the_case_begins_and_the_saving_is_reported(provider):
    Path("long.j2").write_text(HEADER + "A rule to follow.\n" * 400 + CASE)
    stored, read = ({f"cache_{use}_input_tokens": 2000} for use in ("creation", "read"))
    server = provider([anthropic_reply(grade(4), **stored), anthropic_reply(grade(4), **read)])

    scores = judgekit.score(["one", "two", "three"], rubric="long.j2", judge=claude(server))

    (shared,) = set(map(up_to_the_mark, server.calls))
    assert shared.count("A rule to follow.") == 400
    # At $3 a million, keeping 2,000 tokens costs a quarter more, and reading them a tenth.
    assert scores.usage.discount == pytest.approx(0.006 * (2 * 0.9 - 0.25))
    assert scores.cost == pytest.approx(3 * (2100 * 3e-6 + 20 * 15e-6) - scores.usage.discount)
    assert "4,000 tokens from the provider's prompt cache" in " ".join(repr(scores).split())


def test_short_rubric_is_not_marked_even_with_a_long_answer(provider):
    server = provider(anthropic_reply(grade(4), input_tokens=9000))

    judgekit.score(["Long. " * 3000], ["x"], "mmrc", judge=claude(server))

    assert up_to_the_mark(server.calls[0]) == ""


def test_other_providers_get_no_mark(provider):
    Path("long.j2").write_text(HEADER + "A rule to follow.\n" * 400 + CASE)
    server = provider(grade(4))

    judgekit.score(["one"], rubric="long.j2", judge=server.model)

    assert "cache_control" not in str(server.calls[0].body)


@pytest.mark.parametrize(("name", "options"), [("mmrc", {}), ("mem-gallery", {"memory": "full"})])
def test_benchmarks_shared_history_is_marked_and_its_question_is_not(provider, name, options):
    server = provider(anthropic_reply("Yes.", input_tokens=9000))
    options |= {"system_prompt": "Be brief. " * 400, "limit": 4, "judge": "lexical"}

    result = judgekit.bench(name, data="sample", model=claude(server), concurrency=1, **options)

    shared = up_to_the_mark(server.calls[-1])
    assert len(shared) > 300
    assert [up_to_the_mark(call) for call in server.calls].count(shared) > 1
    assert not [row for row in result.rows() if row.source.get("question") in shared]


def on_openai(rules, **options):
    Path("own.j2").write_text(HEADER + "A rule to follow.\n" * rules + CASE)
    answers = ["Unique. " * 2000, "Another. " * 2000]
    options.setdefault("judge", "gpt-5.6-terra")
    return judgekit.score(answers, rubric="own.j2", temperature=1, concurrency=1, **options)


@pytest.mark.parametrize(("rules", "marked"), [(400, 400), (1, 0)])
def test_openai_is_told_to_keep_only_the_shared_start(
    provider, as_openai, transport, rules, marked
):
    server = as_openai(provider(grade(4)))

    on_openai(rules, transport=transport)

    (shared,) = {up_to_the_mark(call, "prompt_cache_breakpoint") for call in server.calls}
    assert shared.count("A rule to follow.") == marked
    assert [call.body["prompt_cache_options"] for call in server.calls] == [
        {"mode": "explicit"}
    ] * 2


def test_older_model_and_the_users_own_cache_setting_are_left_alone(provider, as_openai):
    server = as_openai(provider(grade(4)))

    on_openai(400, judge="gpt-4o-mini")
    on_openai(400, params={"prompt_cache_options": {"mode": "implicit"}})

    assert "prompt_cache" not in str(server.calls[0].body)
    assert server.calls[-1].body["prompt_cache_options"] == {"mode": "implicit"}


@pytest.mark.parametrize(
    ("complaint", "refusals"), [("Unknown parameter: prompt_cache_options", 1), ("Bad request", 3)]
)
def test_gateway_that_refuses_openais_marks_is_sent_none(provider, transport, complaint, refusals):
    refusal = Status(400, complaint)
    server = provider(lambda call: refusal if "prompt_cache" in str(call.body) else grade(4))

    assert on_openai(400, judge=server.named("gpt-5.6-terra"), transport=transport).values == [4, 4]
    assert len(server.calls) == 2 + refusals
    assert server.calls[-1].schema

"""What a run learns about an endpoint is learnt once. Every test runs on both transports."""

import asyncio
import math
import time

import pytest

import judgekit
from tests.support.provider import Choice, Status, grade


def message(**fields):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **fields}}
    return Choice(body={"choices": [choice]})


def with_logprobs(call):
    if not call.body.get("logprobs"):
        return grade(4)
    top = [{"token": t, "logprob": math.log(0.5), "bytes": None} for t in "45"]
    tokens = [(text, top if text == "4" else []) for text in grade(4).partition("4")]
    return Choice(
        grade(4),
        logprobs=[{"token": t, "logprob": 0, "bytes": None, "top_logprobs": a} for t, a in tokens],
    )


@pytest.mark.slow
def test_long_overload_loses_no_row(provider, score):
    until = []

    def script(_):
        if len(server.calls) == 20:
            until.append(time.monotonic() + 10)
        return Status(529, "Overloaded") if until and time.monotonic() < until[0] else grade(4)

    server = provider(script)

    assert score(server, 200).values == [4] * 200


def test_token_limit_that_counts_against_a_rate_is_lowered_once(provider, score):
    def script(call):
        limit = call.body.get("max_tokens") or call.body["max_completion_tokens"]
        if (asked := limit + 300) <= 8000:
            return grade(4)
        return Status(413, f"Request too large on tokens per minute: Limit 8000, Requested {asked}")

    server = provider(script)

    assert score(server.named("o3"), 20, temperature=1).failed == 0
    assert len(server.calls) == 21


@pytest.mark.parametrize(
    "cut",
    [Choice("", "length"), Status(400, "max completion tokens reached before a valid document")],
    ids=["length", "400"],
)
def test_unknown_thinking_model_gets_a_higher_limit_once(provider, score, cut):
    server = provider(lambda call: cut if call.body["max_tokens"] < 3000 else grade(4))

    assert score(server, 40).values == [4] * 40
    assert len(server.calls) == 41


def test_forbidden_logprobs_are_dropped_with_a_warning(provider, score):
    forbidden = Status(403, "You are not allowed to request logprobs from this model")
    server = provider(lambda call: forbidden if "logprobs" in call.body else grade(4))

    with pytest.warns(UserWarning, match="no usable token probabilities"):
        assert score(server, 5, weighted=True).values == [4] * 5
    assert len(server.calls) == 6


def test_server_that_allows_five_logprobs_still_weights(provider, score):
    few = Status(400, "top_logprobs must be at most 5")
    server = provider(lambda call: few if call.body["top_logprobs"] > 5 else with_logprobs)

    assert score(server, 5, weighted=True).values == [pytest.approx(4.5)] * 5
    assert len(server.calls) == 6


def test_refused_parameter_is_known_however_it_is_spelt(provider, score):
    refusal = Status(400, "Temperature is not supported with this model.")
    server = provider(lambda call: refusal if "temperature" in call.body else grade(4))

    with pytest.warns(UserWarning, match="refuses temperature"):
        assert score(server, 3).values == [4] * 3


def test_router_with_no_endpoint_for_schemas_is_asked_in_words(provider, score):
    missing = Status(404, "No endpoints found that support tool use.")
    server = provider(
        lambda call: missing if {"tools", "response_format"} & set(call.body) else grade(4)
    )

    assert score(server, 5, concurrency=1).values == [4] * 5
    assert len(server.calls) == 7


def test_refusal_field_fails_its_row_once(provider, score):
    server = provider({"row-1.": message(content=None, refusal="I cannot help."), "": grade(4)})

    scores = score(server, 3)

    assert (scores.values, len(server.calls)) == ([4, None, 4], 3)
    assert "I cannot help." in scores[1].error


def test_verdict_left_in_the_reasoning_is_asked_for_without_a_schema(provider, score):
    hidden = message(content="", reasoning_content=grade(0))
    server = provider(lambda call: hidden if call.schema else grade(4))

    assert score(server, 5, concurrency=1).values == [4] * 5
    assert len(server.calls) == 6


@pytest.mark.slow
def test_server_that_answers_one_at_a_time_loses_no_row(provider, score):
    turn = asyncio.Lock()

    async def script(_):
        async with turn:
            await asyncio.sleep(0.25)
        return grade(4)

    assert score(provider(script), 40, timeout=1.5).values == [4] * 40


@pytest.mark.parametrize(("read", "value"), [(2050, None), (13000, 4), (0, 4)])
def test_prompt_that_the_server_cut_is_never_graded(provider, transport, read, value):
    usage = {"prompt_tokens": read, "completion_tokens": 9, "total_tokens": read + 9}
    server = provider(Choice(grade(4), body={"usage": usage}))
    answer = "The ferry leaves at noon. " * 2400

    verdict = judgekit.score([answer], ["x"], "mmrc", judge=server.model, transport=transport)[0]

    assert verdict.value == value
    assert value or "cut the prompt" in verdict.error


def test_judge_that_is_never_readable_is_stopped_early_and_quoted(provider, score):
    server = provider("Hard to say, really.")

    with pytest.raises(judgekit.ProviderError, match="Hard to say, really"):
        score(server, 200)
    assert len(server.calls) == 12 * 3


@pytest.mark.slow
def test_row_that_is_always_rate_limited_does_not_hold_up_the_rest(provider, score):
    server = provider({"row-5.": Status(429), "": Choice(grade(4), delay=0.02)})

    with pytest.warns(UserWarning, match="rate limited"):
        scores = score(server, 200, patience=4)

    # Its waits are 1, 2 and 4 seconds. If all shared them, the rest would finish after it.
    tries = [n for n, call in enumerate(server.calls) if "row-5." in call.text]
    assert (scores.failed, tries[-1]) == (1, len(server.calls) - 1)


@pytest.mark.parametrize(
    "refusal",
    [
        Status(400, "The compiled grammar is too large."),
        Status(400, "Property keys should match pattern"),
        Status(500, "JSON schema conversion failed"),
    ],
    ids=["named", "vague", "500"],
)
@pytest.mark.parametrize("refused", [["response_format"], ["response_format", "tools"]])
@pytest.mark.parametrize("rubrics", [["mmrc", "semantic"], ["semantic", "mmrc"]])
def test_each_schema_is_sent_in_the_strictest_form_that_it_is_accepted_in(
    provider, cli, jsonl, transport, refusal, refused, rubrics
):
    def is_mmrc(call):
        return "5]" in str([call.schema, call.body.get("tools")])

    def script(call):
        return refusal if is_mmrc(call) and call.body.keys() & refused else grade(1)

    server = provider(script)
    rows = jsonl([{"prediction": f"row-{n}.", "reference": "x"} for n in range(3)])
    flags = ["--rubric", rubrics[0], "--rubric", rubrics[1], "--transport", transport]

    result = cli("score", rows, "--judge", server.model, "--concurrency", 1, *flags)

    assert (result.status, len(server.calls)) == (0, 6 + len(refused))
    assert sum(bool(call.schema) and not is_mmrc(call) for call in server.calls) == 3


@pytest.mark.filterwarnings("ignore:.* refuses temperature")
@pytest.mark.parametrize(
    ("model", "params", "temperature"),
    [
        ("gpt-5.6-terra", None, None),
        ("gpt-5.6-terra", {"reasoning_effort": "none"}, 0),
        ("gpt-5.4", None, 0),
        ("gpt-5.4", {"reasoning_effort": "high"}, None),
    ],
)
def test_temperature_goes_only_to_a_model_that_is_not_reasoning(
    provider, score, as_openai, model, params, temperature
):
    server = as_openai(provider(grade(4)))

    score(model, params=params)

    assert [call.body.get("temperature") for call in server.calls] == [temperature]

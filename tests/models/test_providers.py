"""litellm's own routes, each pointed at a loopback endpoint, and a real llama.cpp server."""

import json
import sys

import pytest
from PIL import Image

import judgekit
from tests.support.processes import start
from tests.support.provider import (
    Choice,
    Status,
    anthropic_reply,
    gemini_reply,
    grade,
    ollama_reply,
    responses_reply,
)


@pytest.mark.parametrize(
    ("model", "variable"),
    [("gpt-5", "OPENAI_API_KEY"), ("anthropic/claude-sonnet-4-5", "ANTHROPIC_API_KEY")],
)
def test_missing_key_is_named_before_any_juror_is_paid(provider, cli, jsonl, model, variable):
    server = provider(grade(1))

    result = cli(
        "score",
        jsonl([{"prediction": "a", "reference": "b"}]),
        "--judge",
        server.model,
        "--judge",
        model,
    )

    assert (result.status, server.calls) == (2, [])
    assert variable in result.stderr


def test_unknown_model_says_how_to_name_one():
    with pytest.raises(judgekit.UsageError, match="openai/NAME@URL"):
        judgekit.score(["a"], ["b"], judge="no-such-model")


def test_anthropic_route_translates_and_keeps_its_key_from_an_endpoint(provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-provider")
    reply = {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
    reply |= {
        "content": [{"type": "text", "text": grade(4)}],
        "usage": {"input_tokens": 1000, "output_tokens": 100},
    }
    server = provider(Choice(body=reply))

    scores = judgekit.score(
        ["a"],
        ["b"],
        "mmrc",
        judge="anthropic/claude-sonnet-4-5",
        api_base=server.url.removesuffix("/v1"),
    )

    assert (scores.values, scores.cost) == ([4], pytest.approx(0.0045))
    assert server.calls[0].path == "/v1/messages"
    assert "sk-ant-provider" not in str(server.calls[0].headers)


@pytest.mark.filterwarnings("ignore:gpt-5 refuses temperature")
def test_reasoning_model_works_with_the_providers_own_key(provider, monkeypatch):
    server = provider(grade(4))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-provider-123")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)

    scores = judgekit.score(["a"], ["b"], "mmrc", judge="gpt-5")

    assert (scores.values, len(server.calls)) == ([4], 1)
    assert server.calls[0].headers["Authorization"] == "Bearer sk-provider-123"
    assert "temperature" not in server.calls[0].body


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "OPENAI_API_BASE"])
def test_openais_own_model_is_called_without_litellm(provider, jsonl, monkeypatch, variable):
    server = provider(grade(1))
    settings = {variable: server.url, "OPENAI_API_KEY": "sk-provider-123"}
    for name, value in (settings | {"OPENAI_ORG_ID": "org-1", "OPENAI_PROJECT_ID": "p-1"}).items():
        monkeypatch.setenv(name, value)
    command = ["score", jsonl([{"prediction": "a", "reference": "b"}]), "--judge", "gpt-5.6-terra"]

    process = start(*command, "--json", prelude="import sys; sys.modules.update(litellm=None)")

    assert json.loads(process.communicate()[0])["mean"] == 1
    (call,) = server.calls
    sent = [call.headers[name] for name in ("OpenAI-Organization", "OpenAI-Project")]
    assert (sent, call.body["model"]) == (["org-1", "p-1"], "gpt-5.6-terra")
    assert "max_completion_tokens" in call.body


@pytest.mark.filterwarnings("ignore:.* refuses temperature")
@pytest.mark.parametrize("model", ["gpt-4o-mini", "openai/gpt-5", "o3"])
def test_both_transports_send_openai_the_same_request_at_the_same_price(
    provider, monkeypatch, model
):
    server = provider(grade(4))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-provider-123")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)

    costs = [
        judgekit.score(["a"], ["b"], "mmrc", judge=model, transport=how, cache=False).cost
        for how in ("auto", "litellm")
    ]

    direct, through_litellm = (call.body for call in server.calls)
    assert (direct, costs[0]) == (through_litellm, pytest.approx(costs[1]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "temperature"), [("gemini-2.5-flash", 0), ("gemini-3.5-flash", None)]
)
def test_gemini_works_where_warnings_are_errors_and_newer_ones_keep_their_temperature(
    provider, model, temperature
):
    server = provider(gemini_reply(grade(4)))

    scores = judgekit.score(["a"], ["b"], "mmrc", judge=f"gemini/{model}@{server.root}")

    assert scores.values == [4]
    assert server.calls[0].body["generationConfig"].get("temperature") in {temperature, 1}
    assert temperature is None or server.calls[0].body["generationConfig"]["temperature"] == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("route", ["ollama", "ollama_chat"])
def test_ollama_gets_a_chat_and_is_asked_not_to_cut_it(provider, route):
    server = provider([ollama_reply(grade(0), "length"), ollama_reply(grade(4))])

    scores = judgekit.score(
        ["a"], ["b"], "mmrc", judge=f"{route}/m@{server.root}", params={"num_ctx": 32768}
    )

    sent = server.calls[0]
    assert (scores.values, sent.path, sent.body["truncate"]) == ([4], "/api/chat", False)
    assert sent.body["options"]["num_ctx"] == 32768


def test_prompt_that_ollama_cut_anyway_is_not_graded(provider):
    server = provider(ollama_reply(grade(4), read=2050))

    scores = judgekit.score(["A long tale. " * 4700], ["b"], judge=f"ollama/m@{server.root}")

    assert scores[0].cause == "too long"


@pytest.mark.server
def test_real_server_grades_and_weights_on_both_transports(llama_chat, transport):
    scores = judgekit.score(
        ["Paris", "A banana"],
        ["Paris"] * 2,
        "mmrc",
        questions=["What is the capital of France?"] * 2,
        judge=llama_chat,
        transport=transport,
        weighted=True,
        timeout=900,
        max_tokens=150,
    )

    assert scores.failed == 0
    assert all(verdict.weighted and 0 < verdict.value < 5 and verdict.reason for verdict in scores)
    assert scores.usage.input_tokens > 500


@pytest.mark.server
def test_real_server_fails_a_prompt_past_its_context_and_refuses_pictures(llama_chat, transport):
    options = {"judge": llama_chat, "transport": transport}

    assert "context" in judgekit.score(["word " * 9000], ["x"], **options)[0].error
    with pytest.raises(judgekit.ProviderError, match="image input is not supported"):
        judgekit.score(["x"], ["x"], images=[Image.new("RGB", (8, 8))], **options)


def test_endpoint_named_by_a_variable_has_its_own_cache_entries(provider, monkeypatch):
    means = []
    for value in (5, 0):
        monkeypatch.setenv("HOSTED_VLLM_API_BASE", provider(grade(value)).url)
        means.append(judgekit.score(["a"], ["b"], "mmrc", judge="hosted_vllm/judge").mean)

    assert means == [5, 0]


@pytest.mark.filterwarnings("ignore:.* refuses temperature")
@pytest.mark.parametrize(
    "model",
    [
        "gpt-5-pro",
        "openai/responses/gpt-4o",
        "azure/responses/deployment@{url}",
        "xai/responses/grok-4@{url}",
    ],
)
@pytest.mark.parametrize(("params", "stored"), [(None, False), ({"store": True}, True)])
def test_responses_api_keeps_no_call_unless_the_user_says_so(
    provider, as_openai, model, params, stored
):
    server = as_openai(provider(responses_reply(grade(4))))
    judge = model.format(url=server.root)

    assert judgekit.score(["a"], ["b"], "mmrc", judge=judge, params=params).values == [4]
    assert server.calls[-1].path.endswith("/responses")
    assert server.calls[-1].body["store"] is stored


@pytest.mark.filterwarnings("ignore:.* refuses temperature")
def test_chat_model_whose_tool_call_goes_to_the_responses_api_is_not_kept(provider, as_openai):
    def script(call):
        if call.path.endswith("/responses"):
            return responses_reply(grade(4))
        return Status(400, "Invalid schema for response_format")

    server = as_openai(provider(script))
    options = {"transport": "litellm", "params": {"reasoning_effort": "low"}}

    assert judgekit.score(["a"], ["b"], "mmrc", judge="gpt-5.6-terra", **options).values == [4]
    assert [call.body.get("store") for call in server.calls] == [None, False]


@pytest.fixture
def in_place_of_litellm(monkeypatch):
    """Makes every call raise an error, so that no cloud library looks for credentials.

    Returns the list that gathers each call's arguments.
    """
    from judgekit.models.transport_litellm import _litellm

    def replace(error):
        calls = []

        async def acompletion(**arguments):
            calls.append(arguments)
            raise error

        monkeypatch.setattr(_litellm(), "acompletion", acompletion)
        return calls

    return replace


BEDROCK = "bedrock/us.anthropic.claude-sonnet-4-6@http://127.0.0.1:9"


def test_bedrock_endpoint_gets_no_placeholder_in_place_of_a_signature(in_place_of_litellm):
    calls = in_place_of_litellm(ValueError("invalid api key"))

    with pytest.raises(judgekit.ProviderError):
        judgekit.score(["a"], ["b"], judge=BEDROCK)

    assert "api_key" not in calls[0]


def test_bedrocks_own_key_is_not_sent_to_a_named_endpoint(in_place_of_litellm, monkeypatch):
    calls = in_place_of_litellm(ValueError("invalid api key"))
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key-1")

    with pytest.raises(judgekit.UsageError, match='api_key_env="AWS_BEARER_TOKEN_BEDROCK"'):
        judgekit.score(["a"], ["b"], judge=BEDROCK)
    assert not calls


def test_vertex_without_googles_library_is_one_error_before_any_call(
    in_place_of_litellm, monkeypatch
):
    calls = in_place_of_litellm(ValueError("unreached"))
    monkeypatch.setitem(sys.modules, "google.auth", None)

    with pytest.raises(judgekit.UsageError, match="pip install"):
        judgekit.score(["a"], ["b"], judge="vertex_ai/gemini-2.5-flash")
    assert not calls


def test_any_other_missing_library_is_not_tried_again(in_place_of_litellm):
    calls = in_place_of_litellm(ModuleNotFoundError("No module named 'boto3'"))

    with pytest.raises(judgekit.ProviderError, match=r"not installed.*boto3"):
        judgekit.score(["a", "b"], ["c", "d"], judge=BEDROCK)
    assert len(calls) == 1


def test_reply_that_filled_the_context_window_is_cut_and_never_graded(provider):
    full = anthropic_reply(grade(4))
    full.body["stop_reason"] = "model_context_window_exceeded"
    own_route = f"anthropic/claude-sonnet-4-6@{provider(full).root}"
    gateway = provider(Choice(grade(4), "model_context_window_exceeded")).model

    for judge in (own_route, gateway):
        assert judgekit.score(["a"], ["b"], "mmrc", judge=judge)[0].cause == "truncated"

"""Providers' documented errors, and what each one means. Every line runs on both transports."""

import time

import pytest

import judgekit
from tests.support.provider import Status, grade


def openai(message, code=None, **more):
    return {"error": {"message": message, "type": "invalid_request_error", "code": code, **more}}


def anthropic(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


def gemini(code, status, message, *details):
    return {"error": {"code": code, "message": message, "status": status, "details": details}}


def quota(name):
    violations = [{"quotaId": name}]
    return {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations}


def retry_info(delay):
    return {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}


EXHAUSTED = (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.")
SPENT = "You have reached your specified API usage limits. You will regain access on 2027-01-01."
ERRORS = [
    ("OpenAI", 401, openai("Incorrect API key provided.", "invalid_api_key"), "stop"),
    ("OpenAI", 404, openai("The model does not exist.", "model_not_found"), "stop"),
    ("OpenAI", 429, openai("You exceeded your current quota.", "insufficient_quota"), "stop"),
    ("OpenAI", 429, openai("Rate limit reached.", "rate_limit_exceeded"), "wait"),
    ("OpenAI", 500, openai("The server had an error."), "retry"),
    ("OpenAI", 400, openai("Too many tokens.", "context_length_exceeded"), "too long"),
    ("Anthropic", 400, anthropic("invalid_request_error", SPENT), "stop"),
    ("Anthropic", 400, anthropic("error", "Your credit balance is too low."), "stop"),
    ("Anthropic", 400, anthropic("error", "prompt is too long: 201000 tokens"), "too long"),
    ("Anthropic", 413, anthropic("request_too_large", "Request exceeds the size."), "too long"),
    ("Anthropic", 529, anthropic("overloaded_error", "Overloaded"), "wait"),
    ("Gemini", 400, gemini(400, "INVALID_ARGUMENT", "API key not valid."), "stop"),
    ("Gemini", 429, gemini(*EXHAUSTED, quota("GenerateRequestsPerDayPerProject")), "stop"),
    ("Gemini", 429, [gemini(*EXHAUSTED, quota("GenerateRequestsPerDayPerProject"))], "stop"),
    ("Gemini", 429, gemini(*EXHAUSTED, quota("GenerateRequestsPerMinutePerProject")), "wait"),
    ("Gemini", 503, gemini(503, "UNAVAILABLE", "The model is overloaded."), "wait"),
    ("Gemini", 400, gemini(400, "FAILED_PRECONDITION", "User location is not supported."), "stop"),
    ("Bedrock", 400, {"message": "The provided model identifier is invalid."}, "stop"),
    ("Bedrock", 400, {"message": "Input is too long for requested model."}, "too long"),
    ("Bedrock", 424, {"message": "The request failed while processing the model."}, "retry"),
    ("Bedrock", 429, {"message": "Too many tokens per day, please wait."}, "stop"),
    ("Bedrock", 429, {"message": "Too many tokens, please wait before trying again."}, "wait"),
    ("Groq", 498, openai("Flex tier capacity exceeded.", "capacity_exceeded"), "wait"),
    ("Groq", 400, openai("Failed to generate JSON.", "json_validate_failed"), "retry"),
    ("Groq", 400, openai("No.", "tool_use_failed", failed_generation="invalid api key"), "retry"),
    ("OpenRouter", 402, openai("Insufficient credits.", 402), "stop"),
    ("OpenRouter", 403, openai("Your input was flagged by moderation.", 403), "fail"),
    ("OpenRouter", 404, openai("No endpoints found that support image input", 404), "stop"),
    ("llama.cpp", 503, openai("Loading model", 503), "wait"),
    ("llama.cpp", 400, openai("the request exceeds the available context size"), "too long"),
    ("Ollama", 400, {"error": "the input length exceeds the context length"}, "too long"),
]


def lines(*meanings):
    return pytest.mark.parametrize(
        "error",
        [
            pytest.param(Status(status, headers={"Retry-After": "0"}, body=body), id=f"{who}-{n}")
            for n, (who, status, body, meaning) in enumerate(ERRORS)
            if meaning in meanings
        ],
    )


@lines("stop")
def test_final_error_stops_the_run_after_one_request(provider, score, error):
    server = provider(error)

    with pytest.raises(judgekit.ProviderError, match=f"HTTP {error.code}"):
        score(server, 30)
    assert len(server.calls) == 1


@lines("wait")
def test_rate_limit_or_overload_outlasts_the_attempts_of_a_plain_fault(provider, score, error):
    assert score(provider([*[error] * 5, grade(4)])).values == [4]


@lines("retry")
def test_passing_fault_is_asked_again_in_the_same_form(provider, score, error):
    server = provider([error, grade(4)])

    assert score(server).values == [4]
    assert server.calls[0].body == server.calls[1].body


@lines("too long", "fail")
def test_fault_of_one_row_costs_one_request(provider, score, error):
    server = provider({"row-1.": error, "": grade(4)})

    assert score(server, 3, concurrency=1).values == [4, None, 4]
    assert len(server.calls) == 3


@lines("too long")
def test_overlong_prompt_has_its_own_cause(provider, score, error):
    assert score(provider(error))[0].cause == "too long"


@pytest.mark.parametrize(
    "error",
    [
        Status(429, body=gemini(*EXHAUSTED, retry_info("1.5s"))),
        Status(429, headers={"retry-after-ms": "1500", "retry-after": "0"}),
    ],
    ids=["retryDelay", "retry-after-ms"],
)
def test_stated_wait_is_honoured(provider, score, error):
    times = []

    def script(_):
        times.append(time.monotonic())
        return grade(4) if times[1:] else error

    assert score(provider(script)).values == [4]
    assert times[1] - times[0] >= 1.45

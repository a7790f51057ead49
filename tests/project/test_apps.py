"""`score --model`: the kinds of app, what they are shown, their failures, and resuming."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import judgekit
from tests.support.provider import HANG, Status, grade

CAPITALS = {"Norway": "Oslo", "Peru": "Lima", "Kenya": "Nairobi", "Nepal": "Kathmandu"}
ROWS = [{"question": country, "reference": city} for country, city in CAPITALS.items()]
CALL = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": '{"n": 7}'}}
STEPS = [
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "The capital is Oslo."},
    {"role": "assistant", "content": "Oslo"},
]


def knows(messages):
    return CAPITALS[messages[-1]["content"]]


async def knows_later(messages):
    await asyncio.sleep(0.01)
    return knows(messages)


def saved(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


@pytest.mark.parametrize("app", [knows, knows_later])
def test_a_function_answers_and_its_latency_is_a_metric(app):
    found = judgekit.evaluate(ROWS, ["exact"], model=app)

    assert found["exact"].values == [1, 1, 1, 1]
    latency = found.to_dict()["metrics"]["latency"]
    assert latency["n"] == 4
    assert 0 <= latency["ci"][0] <= latency["value"] <= latency["ci"][1]
    assert "cost" not in found.measures


def test_lists_of_questions_are_answered():
    scores = judgekit.score(questions=["Peru"], refs=["Lima"], rubric="exact", model=knows)

    assert scores.values == [1]
    with pytest.raises(judgekit.UsageError, match="makes the answers"):
        judgekit.score(["Lima"], ["Lima"], "exact", model=knows)


def test_the_app_sees_only_the_chat_before_the_answer():
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Norway"}]
    row = {"messages": [*chat, {"role": "assistant", "content": "Bergen"}], "reference": "Oslo"}
    seen = []

    def app(messages):
        seen.append(messages)
        return "Oslo"

    judgekit.evaluate(
        [row | {"human": 0, "context": "It is Oslo."}], "exact", model=app, out="r.jsonl"
    )

    assert seen == [chat]
    (result,) = saved("r.jsonl")
    assert "Bergen" not in json.dumps(result)
    assert "human" not in result, "The label was for the earlier answer."


def test_a_column_of_answers_is_the_reference_if_there_is_no_other():
    found = judgekit.evaluate([{"question": "Peru", "answer": "Cusco"}], "exact", model=knows)

    assert found["exact"].values == [0]


def test_results_can_be_answered_again(jsonl):
    judgekit.score(jsonl(ROWS), rubric="exact", model=lambda _: "Rome", out="old.jsonl")

    assert judgekit.score("old.jsonl", rubric="exact", model=knows, out="new.jsonl").mean == 1
    assert judgekit.diff("old.jsonl", "new.jsonl").difference == 1


def test_passages_and_cost_come_from_the_app(provider):
    judge = provider(grade(1))

    def app(messages):
        return {"answer": knows(messages), "passages": ["From the atlas."], "cost": 0.02, "k": 3}

    found = judgekit.evaluate(ROWS, "semantic", model=app, judge=judge.model, out="r.jsonl")

    assert all("From the atlas." in call.text for call in judge.calls)
    assert found.measures["cost"].value == pytest.approx(0.02)
    assert saved("r.jsonl")[0]["app_details"] == {"k": 3}


@pytest.mark.parametrize("whole", [False, True])
def test_a_run_with_tool_calls_is_judged(whole):
    rows = [{"question": "Norway", "reference": "Oslo", "expected_calls": [{"name": "look_up"}]}]

    found = judgekit.evaluate(
        rows,
        ["tool-calls", "exact"],
        model=lambda messages: {"messages": [*messages * whole, *STEPS]},
        out="r.jsonl",
    )

    assert (found["tool-calls"].mean, found["exact"].mean) == (1, 1)
    assert [each["role"] for each in saved("r.jsonl")[0]["messages"]] == [
        *("user", "assistant", "tool", "assistant")
    ]


def test_an_app_without_passages_is_told_how_to_give_them(provider):
    judge = provider(grade(1))

    with pytest.raises(judgekit.DataError, match="returned none"):
        judgekit.evaluate(ROWS, "faithfulness", model=knows, judge=judge.model)
    assert not judge.calls


def test_trials_are_one_group_although_their_passages_differ():
    calls = iter(range(100))

    def app(messages):
        number = next(calls)
        return {"answer": knows(messages) if number % 3 else "Rome", "passages": [str(number)]}

    scores = judgekit.evaluate(ROWS, "exact", model=app, trials=3, concurrency=1)["exact"]

    assert scores.n == 12
    assert len(set(scores.groups)) == 4
    assert (scores.trials.pass_all[3].value, scores.trials.pass_any[3].value) == (0, 1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit(1), "SystemExit"),
        (lambda: next(iter(())), "StopIteration"),
        (lambda: threading.Event().wait(5), "timed out"),
        (lambda: None, "returned nothing"),
        (lambda: {"text": "Lima"}, "no answer"),
        (lambda: {"answer": "Sorry.", "error": "The index is down"}, "index is down"),
        (lambda: {"messages": [7]}, "cannot be read"),
    ],
)
def test_a_fault_is_the_apps_failure_and_never_a_grade(fault, cause):
    def app(messages):
        return fault() if messages[-1]["content"] == "Peru" else knows(messages)

    scores = judgekit.evaluate(ROWS, "exact", model=app, timeout=1, concurrency=1)["exact"]

    assert scores.values == [1, None, 1, 1]
    assert (scores.system_failed, scores.judge_failed) == (1, 0)
    assert cause in scores[1].error


def test_a_faulty_row_or_a_dry_run_calls_no_app():
    calls = []

    with pytest.raises(judgekit.DataError, match="no reference"):
        judgekit.evaluate([*ROWS, {"question": "Chad"}], "exact", model=calls.append)
    with pytest.raises(judgekit.DataError, match="no question"):
        judgekit.evaluate([*ROWS, {"reference": "Rome"}], "exact", model=calls.append)
    assert judgekit.evaluate(ROWS, "exact", model=calls.append, trials=2, dry_run=True).n == 8
    assert calls == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 3}, "Name it with model="),
        ({"model": knows, "body": {}}, "no effect on an app that is a function"),
        (
            {"model": "http://127.0.0.1:1", "body": {"q": "{{ reference }}"}},
            "gives the answer away",
        ),
        ({"model": "http://127.0.0.1:1", "body": {"q": "{{ qestion }}"}}, "Did you mean"),
        ({"model": "http://127.0.0.1:1", "body": '{"q": {{ question }}}'}, "stands in quotes"),
        ({"model": "http://127.0.0.1:1", "body": {"q": "Hello"}}, "the same for every row"),
        ({"model": "http://me:pass@127.0.0.1:1"}, "holds a password"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, message):
    with pytest.raises(judgekit.UsageError, match=message):
        judgekit.evaluate(ROWS, "exact", **options)


def test_a_language_model_is_asked_again_in_every_run(provider):
    model = provider(lambda call: knows(call.messages))
    options = {"model": model.model, "prices": {"*": (1, 1)}, "system_prompt": "Be brief."}

    found = [judgekit.evaluate(ROWS, "exact", trials=2, **options) for _ in range(2)]

    assert [each["exact"].mean for each in found] == [1, 1]
    assert len(model.calls) == 16
    assert model.calls[0].messages[0] == {"role": "system", "content": "Be brief."}
    assert found[0].measures["cost"].value > 0
    assert judgekit.evaluate(ROWS, "exact", dry_run=True, **options).calls == 4


def url_of(server):
    return f"{server.model.partition('@')[2]}/ask"


def test_an_endpoint_takes_a_body_and_paths(provider, monkeypatch):
    monkeypatch.setenv("APP_KEY", "the-apps-own-key-123")
    monkeypatch.setenv("JUDGEKIT_API_KEY", "the-judges-key-456")
    server = provider(Status(200, body={"data": {"reply": "Oslo", "docs": [{"text": "Atlas"}]}}))
    question = 'A "quote", a \\ and {{ reference }}'

    found = judgekit.evaluate(
        [{"question": question, "reference": "Oslo", "user": 7}],
        "exact",
        model=url_of(server),
        body='{"q": "Q: {{question}}", "who": {"id": "{{ user }}"}}',
        answer_path="data.reply",
        passages_path="data.docs",
        model_key_env="APP_KEY",
        out="r.jsonl",
    )

    (call,) = server.calls
    assert (call.path, call.body) == ("/v1/ask", {"q": f"Q: {question}", "who": {"id": 7}})
    assert call.headers["Authorization"] == "Bearer the-apps-own-key-123"
    assert found["exact"].mean == 1
    assert saved("r.jsonl")[0]["passages"] == [{"text": "Atlas"}]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Status(500, "The key the-apps-own-key-123 broke it"), "HTTP 500: The key [key] broke"),
        (Status(200, body={"reply": "Oslo"}), "has the keys reply"),
        (HANG, "timed out"),
    ],
)
def test_an_endpoints_error_is_not_retried(provider, reply, cause):
    server = provider(reply)
    url = f"{url_of(server)}?code=the-apps-own-key-123"

    found = judgekit.evaluate(ROWS[:1], "exact", model=url, timeout=1)

    assert found.system_failed == len(server.calls) == 1
    assert cause in found["exact"][0].error
    assert "own-key" not in json.dumps(found.to_dict())


def test_an_endpoints_rate_limit_is_waited_out(provider):
    server = provider([Status(429), Status(200, body={"answer": "Oslo"})])

    assert judgekit.evaluate(ROWS[:1], "exact", model=url_of(server))["exact"].mean == 1


def test_a_body_may_not_drop_earlier_messages():
    rows = [ROWS[0] | {"history": [{"role": "user", "content": "Name capitals."}]}]

    with pytest.raises(judgekit.DataError, match="earlier messages"):
        judgekit.evaluate(rows, "exact", model="http://127.0.0.1:1", body={"q": "{{ question }}"})


def test_two_files_of_one_name_are_two_apps(cli, jsonl):
    means = []
    for folder, city in (("first", "Oslo"), ("second", "Rome")):
        Path(folder).mkdir()
        code = f"print('Loading')\ndef reply(messages):\n    print('Asked')\n    return {city!r}\n"
        Path(folder, "twin_bot.py").write_text(code)
        model = f"{folder}/twin_bot.py:reply"
        done = cli("score", jsonl(ROWS[:1]), "--rubric", "exact", "--model", model, "--json")
        means.append(done.json["mean"])

    assert means == [1, 0]


def test_answers_wait_for_a_judge_that_stopped_and_are_then_forgotten(provider):
    asked = []

    def app(messages):
        asked.append(messages)
        return knows(messages)

    with pytest.raises(judgekit.ProviderError):
        judgekit.evaluate(ROWS, model=app, judge=provider(Status(401)).model)
    judge = provider(grade(1)).model
    with pytest.warns(UserWarning, match="resumes an unfinished run"):
        counts = [
            judgekit.evaluate(ROWS, model=app, judge=judge).scored and len(asked) for _ in "ab"
        ]

    assert counts == [4, 8]


def test_another_closure_does_not_resume_the_run(provider):
    def app_that_says(city):
        return lambda _: city

    with pytest.raises(judgekit.ProviderError):
        judgekit.evaluate(ROWS, model=app_that_says("Rome"), judge=provider(Status(401)).model)

    assert judgekit.evaluate(ROWS, "exact", model=app_that_says("Oslo"))["exact"].mean == 0.25


BOT = """import os, time
def reply(messages):
    question = messages[-1]["content"]
    with open("asked.txt", "a") as file:
        file.write(question + "\\n")
    if question == "Kenya" and os.path.exists("hang"):
        time.sleep(600)
    return "Oslo"
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "is_edited", "asked_again"),
    [(signal.SIGINT, False, 2), (signal.SIGKILL, False, 2), (signal.SIGINT, True, 4)],
)
def test_an_interrupted_run_resumes_unless_the_app_changed(jsonl, ending, is_edited, asked_again):
    Path("bot.py").write_text(BOT)
    Path("hang").touch()
    asked = Path("asked.txt")
    asked.touch()
    command = [sys.executable, "-m", "judgekit", "score", jsonl(ROWS), "--model", "bot:reply"]
    command += ["--rubric", "exact", "--concurrency", "1"]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    ) as first:
        while "Kenya" not in asked.read_text() and first.poll() is None:
            time.sleep(0.05)
        os.kill(first.pid, ending)
    Path("hang").unlink()
    asked.write_text("")
    if is_edited:
        Path("bot.py").write_text(BOT.replace("Oslo", "Kathmandu"))

    subprocess.run(command, check=True)

    assert len(asked.read_text().split()) == asked_again


def test_a_file_imports_the_projects_package_and_an_edit_there_is_not_resumed(jsonl, provider):
    Path("evals").mkdir()
    Path("evals/adapter.py").write_text("from knowledge import reply")
    Path("knowledge.py").write_text("import facts\ndef reply(messages):\n    return facts.CITY")
    command = [sys.executable, "-P", "-m", "judgekit", "score", jsonl(ROWS), "--out", "out.jsonl"]
    command += ["--model", "evals/adapter.py:reply"]
    Path("facts.py").write_text("CITY = 'Oslo'")
    assert subprocess.run([*command, "--judge", provider(Status(401)).model]).returncode == 3
    Path("facts.py").write_text("CITY = 'Kathmandu'")

    subprocess.run([*command, "--rubric", "exact"], check=True)

    assert '"prediction": "Oslo"' not in Path("out.jsonl").read_text("utf-8")
    assert '"prediction": "Kathmandu"' in Path("out.jsonl").read_text("utf-8")


def test_a_function_that_expects_a_text_is_told_what_it_gets():
    scores = judgekit.score(
        questions=["Where?"], refs=["Oslo"], rubric="exact", model=lambda text: text.lower()
    )

    assert "a list of chat messages" in scores[0].error


@pytest.mark.parametrize(
    ("query", "headers", "is_resumed"),
    [
        ("?variant=b", {}, False),
        ("?variant=a", {"X-Variant": "b"}, False),
        ("?variant=a", {"X-Api-Key": "a-newer-key-of-the-app"}, True),
    ],
)
def test_another_variant_of_an_endpoint_does_not_resume(
    provider, recwarn, query, headers, is_resumed
):
    server = provider(Status(200, body={"answer": "Oslo"}))
    url = url_of(server)
    with pytest.raises(judgekit.ProviderError):
        judgekit.evaluate(ROWS, model=f"{url}?variant=a", judge=provider(Status(401)).model)

    judgekit.evaluate(ROWS, "exact", model=url + query, model_headers=headers)

    assert len(server.calls) == (4 if is_resumed else 8)


def test_an_agent_that_calls_no_tool_is_graded_and_not_refused():
    rows = [{"question": "Norway", "expected_calls": [{"name": "look_up"}]}]
    rubrics, judge = ["tool-calls", "faithfulness"], lambda case: bool(case.passages)

    found = judgekit.evaluate(rows, rubrics, model=lambda _: {"messages": STEPS[-1:]}, judge=judge)

    assert (found["tool-calls"].values, found["faithfulness"].values) == ([0], [0])


def test_answers_that_could_not_be_graded_do_not_block_a_mended_app(provider):
    reply = {"answer": "Oslo"}
    url = url_of(provider(lambda _: Status(200, body=reply)))
    options = {"model": url, "judge": lambda case: len(case.passages)}
    with pytest.raises(judgekit.DataError, match="needs passages"):
        judgekit.evaluate(ROWS, "faithfulness", **options)
    reply["passages"] = ["Oslo is a capital."]

    assert judgekit.evaluate(ROWS, "faithfulness", **options)["faithfulness"].mean == 1


def test_a_chat_response_without_passages_is_refused_and_not_graded():
    response = {"choices": [{"message": {"role": "assistant", "content": "Oslo"}}]}

    with pytest.raises(judgekit.DataError, match="needs passages"):
        judgekit.evaluate(ROWS, "faithfulness", model=lambda _: response, judge=lambda case: 0)

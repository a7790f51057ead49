"""Scripted judges prove the procedure here, and nothing about what a real model would learn."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import judgekit
from tests.support.provider import Status, grade


def by_examples(system, answer):
    return "<example_answer>\nPerhaps" in system


def by_guidelines(system, answer):
    return "Fail an answer that hedges." in system


def by_heart(system, answer):
    return answer in system


def align(cli, path, server, *more):
    return cli("align", path, "--judge", server.model, "--out", "judge.json", "--json", *more)


@pytest.mark.parametrize(
    ("learns", "method"), [(by_examples, "examples"), (by_guidelines, "guidelines")]
)
def test_a_prompt_that_helps_is_adopted_and_helps_on_new_rows(
    cli, jsonl, rows, model, learns, method
):
    found = align(cli, jsonl(rows()), server := model(learns)).json

    assert (found["adopted"], found["method"], found["measure"]) == (True, method, "kappa")
    assert (found["before"]["value"], found["after"]["value"]) == (0.4, 1)
    assert (found["fixed"], found["broken"], found["gain"]["n"]) == (40, 0, 120)
    assert len(server.calls) == 3 * 120 + 6
    new = rows(30, start=500)
    scores = judgekit.evaluate(new, judge="judge.json")["semantic"]
    assert scores.values == [row["human"] for row in new]


def test_a_judge_that_only_memorises_its_examples_is_not_adopted(cli, jsonl, rows, model):
    done = align(cli, jsonl(rows()), model(by_heart))

    assert (done.status, done.json["adopted"], done.json["gain"]["value"]) == (0, False, 0)
    assert not Path("judge.json").exists()


def test_no_row_is_graded_with_an_example_from_its_own_group(cli, jsonl, rows, model):
    grouped = [row | {"group": n // 4} for n, row in enumerate(rows())]

    align(cli, jsonl(grouped), server := model(by_examples), "--method", "examples")

    for call in server.calls[120:]:
        system, own = (re.findall(r"Question (\d+)", m["content"]) for m in call.messages)
        assert len(system) == 8
        assert int(own[0]) // 4 not in {int(n) // 4 for n in system}


def test_examples_are_balanced_and_favour_mistakes_and_notes(cli, jsonl, rows, model):
    align(cli, jsonl(rows()), model(by_examples), "--method", "examples")

    examples = json.loads(Path("judge.json").read_text("utf-8"))["guidance"]["examples"]

    assert sorted(each["label"] for each in examples) == ["0"] * 4 + ["1"] * 4
    mistakes = [each for each in examples if each["texts"]["answer"].startswith("Perhaps")]
    assert [each["note"] for each in mistakes] == ["It hedges."] * 3


def test_guidelines_are_written_from_notes_and_shown_even_if_not_adopted(cli, jsonl, rows, model):
    server = model(by_heart, ["Be <b>strict</b>."])

    done = cli("align", jsonl(rows()), "--judge", server.model, "--report", "page.html")

    assert "not adopted\n\n1. Be <b>strict</b>." in done.stdout
    assert "<b>strict" not in Path("page.html").read_text("utf-8")
    assert any("<peoples_note>\nIt hedges." in call.text for call in server.calls)


def test_a_dry_run_counts_the_calls_and_makes_none(cli, jsonl, rows, model):
    found = align(cli, jsonl(rows()), server := model(by_examples), "--dry-run").json

    assert (found["calls"], server.calls, Path("judge.json").exists()) == (3 * 120 + 6, [], False)


def test_the_cap_stops_it_and_the_same_command_pays_only_for_the_rest(cli, jsonl, rows, model):
    path, server = jsonl(rows()), model(by_examples)

    stopped = align(cli, path, server, "--price", "0,500", "--max-cost", 2)

    assert (stopped.status, stopped.json["adopted"]) == (3, False)
    assert stopped.json["cost"] <= 2.2
    assert not Path("judge.json").exists()
    assert align(cli, path, server).json["adopted"]
    assert len(server.calls) == 3 * 120 + 6


@pytest.mark.parametrize("fault", [Status(400, "maximum context length"), "No idea."])
def test_a_writer_that_fails_costs_only_the_guidelines(cli, jsonl, rows, provider, fault):
    server = provider({"Write the few rules": fault, "": grade(1)})

    done = align(cli, jsonl(rows()), server)

    assert (done.status, list(done.json["methods"])) == (0, ["examples"])
    assert "Guidelines were not tried" in done.stderr


def test_a_prompt_that_fails_often_is_ruled_out_and_never_a_grade(cli, jsonl, rows, provider):
    def script(call):
        hard = "<example_" in call.text and "<answer>\nPerhaps" in call.text
        return (
            Status(400, "maximum context length") if hard else grade(int(" not 1" not in call.text))
        )

    done = align(cli, jsonl(rows()), provider(script), "--method", "examples")

    assert (done.json["adopted"], done.json["after"]["n"]) == (False, 120)
    assert "failed on 40 of 120 rows" in done.stderr


def test_the_file_holds_no_key_and_can_be_pointed_elsewhere(cli, jsonl, rows, model, monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret-key-12345")
    first, second = model(by_guidelines), model(by_guidelines)
    secrets = ["--api-key-env", "MY_KEY", "--header", "X-Token: secret-header"]
    cli("align", jsonl(rows()), "--judge", first.model, "--out", "judge.json", *secrets)

    done = cli(
        "score", jsonl(rows(3, 600)), "--judge", "judge.json", "--api-base", second.url, *secrets
    )

    assert not re.search("secret|MY_KEY", Path("judge.json").read_text("utf-8"))
    assert (done.status, len(second.calls)) == (0, 3)
    assert second.calls[0].headers["Authorization"] == "Bearer secret-key-12345"
    refused = cli("score", "rows.jsonl", "--judge", "judge.json", "--temperature", 1)
    assert "keeps its own settings" in refused.stderr


def test_from_python(rows, model):
    data, server = rows(), model(by_guidelines)
    scores = judgekit.evaluate(data, judge=server.model)["semantic"]
    labels = [row["human"] for row in data]

    assert not judgekit.align(scores, labels).adopted
    found = judgekit.align(scores, labels, judge=server.model, method="guidelines")

    assert (found.method, len(server.calls)) == ("guidelines", 2 * 120 + 6)
    assert judgekit.score(["Perhaps 7.", "7."], ["7", "7"], judge=found).values == [0, 1]
    with pytest.raises(judgekit.UsageError, match="did not give these grades"):
        judgekit.align(scores, labels, judge=server.model, temperature=1)


def test_one_criterion_is_aligned_and_the_others_are_kept(cli, jsonl, rows, provider):
    def script(call):
        taught = "examples" in call.text or "<example_" in call.text
        answer = call.text.rpartition("<answer>")[2]
        firm = int(" not " not in answer and not (taught and "Perhaps" in answer))
        return json.dumps({"reason": "So.", "Is firm.": firm, "Is short.": 1})

    criteria = ["--criteria", "Is firm.", "--criteria", "Is short.", "--metric", "Is firm."]
    assert align(cli, jsonl(rows()), provider(script), *criteria, "--method", "examples").json[
        "adopted"
    ]

    results = judgekit.evaluate(rows(3, 600), judge="judge.json")

    assert (results["Is firm."].values, results["Is short."].values) == ([1, 0, 0], [1, 1, 1])


def test_a_comparison_is_aligned_and_still_asked_in_both_orders(cli, jsonl, provider):
    def script(call):
        a, b = re.findall(r"<response_[ab]>\n(\w+)", call.messages[-1]["content"])
        return grade("tie" if "<example_" not in call.text else "ab"[len(b) < len(a)])

    texts = [("x" * (2 + n % 2), "y" * (3 - n % 2)) for n in range(60)]
    pairs = [
        {"question": f"Q{n}", "answer_a": a, "answer_b": b, "human": "ab"[n % 2]}
        for n, (a, b) in enumerate(texts)
    ]
    server = provider(script)
    assert align(cli, jsonl(pairs), server, "--method", "examples").json["adopted"]
    before = len(server.calls)

    found = judgekit.compare(["long"], ["no"], questions=["Q"], judge="judge.json")

    assert (found[0].label, len(server.calls) - before) == ("b", 2)


def test_nothing_is_left_open_when_the_last_call_is_the_writers(jsonl, rows, provider):
    server = provider({"Write the few rules": '{"guidelines": []}', "": grade(1)})
    command = ["align", jsonl(rows(30)), "--judge", server.model, "--method", "guidelines"]

    done = subprocess.run([sys.executable, "-m", "judgekit", *command], capture_output=True)

    assert (done.returncode, b"no pattern" in done.stdout) == (0, True)
    assert b"nclosed" not in done.stderr

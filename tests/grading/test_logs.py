"""Logs as applications and other tools write them. The provider proves plumbing alone."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from tests.support.provider import grade

CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello."},
    {"role": "assistant", "content": "Hi."},
    {"role": "user", "content": "Where do I live?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "content": "city=Oslo"},
    {"role": "assistant", "content": "In Oslo."},
]


def rubric(body, requires, more=""):
    header = f"requires = {json.dumps(requires)}\nscale = {{ kind = 'numbers', min = 0, max = 1 }}"
    Path("own.j2").write_text(f"{{#\n{header}\n{more}\n#}}\n{body}", "utf-8")
    return "own.j2"


def cases_of(rows, rubrics=None, **options):
    results = judgekit.evaluate(rows, rubrics, judge=lambda case: 1, **options)
    return next(iter(results.values())).cases


def test_a_chat_gives_the_question_the_answer_and_the_history():
    (case,) = cases_of([{"messages": CHAT}])

    assert (case.question, case.prediction) == ("Where do I live?", "In Oslo.")
    assert [m.role for m in case.history] == ["system", "user", "assistant", "assistant", "tool"]


def test_the_judge_is_told_which_messages_followed_the_question(provider):
    server = provider(grade(1))

    judgekit.evaluate([{"messages": CHAT}], "relevance", judge=server.model)

    before, after = server.calls[0].text.split("What followed the question")
    assert "Hello." in before
    assert "<later_assistant>\nTool call: find(" in after
    assert "<later_tool>\nResult of find(" in after and "city=Oslo" in after


@pytest.mark.parametrize("field", ["history", "prediction"])
def test_a_rubric_that_places_little_still_gets_the_whole_chat(provider, field):
    server = provider(grade(1))

    results = judgekit.evaluate(
        [{"messages": CHAT}],
        rubric(f"{{{{ {field} | tagged('it') }}}}", [field]),
        judge=server.model,
    )

    assert results["own"].values == [1]
    assert all((m["content"] or "find") in server.calls[0].text for m in CHAT)


def test_tool_steps_belong_to_their_turn():
    (case,) = cases_of(
        [{"messages": CHAT[3:]}], rubric("{{ turns }}", ["prediction"], "multi_turn=true")
    )

    assert [turn.question for turn in case.turns] == ["Where do I live?"]
    assert "city=Oslo" in case.turns[0].prediction


def test_a_logged_prompt_supplies_the_question_of_a_separate_answer():
    (case,) = cases_of([{"messages": CHAT[:4], "response": "In Oslo."}], "relevance")

    assert (case.question, case.prediction, len(case.history)) == (
        "Where do I live?",
        "In Oslo.",
        3,
    )


def test_an_earlier_turn_is_never_graded_in_place_of_an_unknown_answer_column():
    with pytest.raises(judgekit.DataError, match='"prediction": NAME'):
        cases_of([{"history": CHAT[1:3], "question": "Where?", "bot_says": "Oslo"}])


def test_a_chat_under_another_name_and_a_path():
    rows = [{"trace": {"log": CHAT, "docs": [{"text": "Oslo.", "title": "Home"}]}}]

    (case,) = cases_of(rows, columns={"messages": "trace.log", "passages": "trace.docs"})

    assert (case.prediction, case.passages) == ("In Oslo.", ("text: Oslo.\ntitle: Home",))


@pytest.mark.parametrize(
    "name", ["passages", "retrieved_contexts", "retrieval_context", "documents"]
)
def test_every_judge_sees_the_passages_and_the_run_names_its_columns(provider, cli, jsonl, name):
    server, rows = provider(grade(1)), jsonl([{"output": "a", name: ["First.", "Second."], "x": 1}])

    result = cli("score", rows, "--criteria", "Supported.", "--judge", server.model, "--json")

    assert "<passage>\nFirst.\n</passage>\n<passage>\nSecond." in server.calls[0].text
    assert result.json["columns"] == {
        "used": {"prediction": "output", "passages": name},
        "unused": ["x"],
    }
    assert "output as prediction" in result.stderr
    assert "Not used: x." in result.stderr


@pytest.mark.parametrize(
    "failed",
    [
        {"response": None, "error": "HTTP 500"},
        {"response": "", "error": {"message": "HTTP 500"}},
        {"messages": CHAT[:4], "error": "HTTP 500"},
    ],
)
def test_a_recorded_failure_is_unscored_and_stays_so(cli, jsonl, failed):
    good = {"messages": CHAT} if "messages" in failed else {"response": "Oslo", "error": None}
    flags = ["--rubric", "refusal", "--judge", "lexical", "--json"]

    first = cli("score", jsonl([good, failed]), *flags, "--out", "out.jsonl")
    again = cli("score", "out.jsonl", *flags)

    for result in (first, again):
        assert (result.status, result.json["scored"], result.json["mean"]) == (3, 1, 0)
        assert "HTTP 500" in str(result.json["errors"])


def test_a_failed_batch_line_is_unscored():
    answer = {"choices": [{"message": {"role": "assistant", "content": "Oslo"}}]}
    rows = [
        {"custom_id": "a", "response": {"status_code": 200, "body": answer}, "error": None},
        {"custom_id": "b", "response": {"status_code": 500, "body": {}}, "error": None},
    ]

    scores = judgekit.evaluate(rows, "refusal", judge="lexical")["refusal"]

    assert (scores.values, scores[1].cause) == ([0, None], "upstream")


def test_a_list_of_one_is_its_text_and_other_structure_is_graded_with_a_notice(cli, jsonl):
    rows = jsonl([{"target": "12", "resps": ["12"]}, {"target": '{"a": 1}', "resps": {"a": 1}}])

    result = cli("score", rows, "--rubric", "exact", "--column", "prediction=resps", "--json")

    assert result.json["mean"] == 1
    assert "list of one text" in result.stderr
    assert "graded as JSON text" in result.stderr


def test_a_rubrics_own_lists_and_criteria_come_from_the_row(provider, cli):
    server = provider(grade(1))
    Path("rows.csv").write_text('prediction,facts,criteria\na,"[""one"", ""two""]",Be kind.\n')
    body = "{% for f in facts %}<{{ f }}>{% endfor %} {{ criteria }} {{ prediction }}"

    cli(
        "score",
        "rows.csv",
        "--judge",
        server.model,
        "--rubric",
        rubric(body, ["prediction", "facts", "criteria"]),
    )

    assert "<one><two> Be kind. a" in server.calls[0].text


def test_a_rubric_that_already_read_a_passages_column_gets_it_as_given(provider):
    server, own = (
        provider(grade(1)),
        rubric("{{ passages[0].title }} {{ prediction }}", ["prediction", "passages"]),
    )

    judgekit.score(
        ["a"], rubric=own, columns={"passages": [[{"title": "Home"}]]}, judge=server.model
    )

    assert server.calls[0].messages[1]["content"] == "Home a"


def test_save_keeps_all_that_the_judge_saw():
    scores = judgekit.score(
        ["a"], ["a"], questions=["q"], contexts=["c"], histories=[CHAT[:3]], focus_points=[["f"]],
        passages=[["p"]], systems=["s"], by={"team": ["t"]}, judge=lambda case: 1,
    )  # fmt: skip

    for name in ("out.jsonl", "out.csv"):
        scores.save(name)
        (case,) = cases_of(name)
        assert case.fingerprint == scores.cases[0].fingerprint
    assert scores.to_pandas().loc[0, ["system", "team"]].tolist() == ["s", "t"]


def test_grades_keep_the_index_of_a_sorted_frame():
    frame = pd.DataFrame({"answer": ["b", "a", "c"], "reference": ["x", "a", "x"]}).sort_values(
        "answer"
    )

    frame["one"] = judgekit.score(frame["answer"], frame["reference"], "exact").to_pandas()["value"]
    frame["all"] = judgekit.evaluate(frame, "exact").to_pandas()["exact"]

    assert frame.sort_index()[["one", "all"]].to_numpy().tolist() == [[0, 0], [1, 1], [0, 0]]


def test_slices_that_differ_in_case_or_form_are_one(cli, jsonl):
    teams = ["Café", "café", "Cafe\u0301", "Bar"]
    rows = jsonl([{"prediction": "a", "reference": "a", "meta": {"team": t}} for t in teams])

    result = cli("score", rows, "--rubric", "exact", "--by", "meta.team", "--json")

    assert {k: v["n"] for k, v in result.json["by"]["meta.team"].items()} == {"Bar": 1, "Café": 3}
    assert "one slice" in result.stderr


def test_every_command_says_that_a_recurring_question_is_one_group(cli, jsonl):
    rows = jsonl(
        [{"input": f"q{n % 5}", "output": "a", "gold": "a", "human": 1} for n in range(20)]
    )
    score = ["score", rows, "--judge", "lexical"]

    notice = "Rows with the same input are one group, which makes 5 groups of 20 rows."
    assert notice in cli(*score, "--out", "out.jsonl").stderr
    assert notice in cli("calibrate", "out.jsonl").stderr
    assert notice in cli("diff", "out.jsonl", "out.jsonl").stderr
    assert "one group" not in cli(*score, "--column", "group=").stderr


def test_a_setting_that_no_judge_uses_is_refused():
    with pytest.raises(judgekit.UsageError, match="temperature applies to a language model"):
        judgekit.score(["a"], ["a"], judge="lexical", temperature=0.5)

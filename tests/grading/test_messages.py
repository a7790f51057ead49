"""A chat reaches the judge whole, and one that holds no answer is never graded as if it did."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from tests.support.provider import grade

ASK = {"role": "user", "content": "Which is in stock?"}
ANSWER = {"role": "assistant", "content": "A is."}
LINK = "https://example.org/cat.png"


def call(id_, sku):
    function = {"name": "stock", "arguments": json.dumps({"sku": sku})}
    return {"id": id_, "type": "function", "function": function}


def calling(*calls, content=None):
    return {"role": "assistant", "content": content, "tool_calls": list(calls)}


def case_of(row, **options):
    return judgekit.evaluate([row], judge=lambda _: 1, **options)["semantic"].cases[0]


@pytest.fixture
def prompt(provider):
    """The text that a language model is shown for one row."""

    def of(row, **options):
        server = provider(grade(1))
        judgekit.evaluate([{"reference": "A", **row}], judge=server.model, **options)
        return server.calls[0].text

    return of


def test_each_result_stands_with_its_call_in_any_order(prompt):
    results = [
        {"role": "tool", "tool_call_id": "c2", "content": "No such SKU", "status": "error"},
        {"role": "tool", "tool_call_id": "c1", "content": "5"},
    ]
    row = {"messages": [ASK, calling(call("c1", "A"), call("c2", "B")), *results, ANSWER]}

    text, messages = prompt(row), case_of(row).messages

    assert 'Result of stock({"sku": "A"}) [c1]:\n5' in text
    assert 'Error from stock({"sku": "B"}) [c2]:\nNo such SKU' in text
    assert [each.role for each in messages] == ["user", "assistant", "tool", "tool", "assistant"]
    assert [(c.id, c.name, c.arguments, c.result, c.error) for c in messages[1].tool_calls] == [
        ("c1", "stock", {"sku": "A"}, "5", None),
        ("c2", "stock", {"sku": "B"}, None, "No such SKU"),
    ]


def test_a_reused_id_belongs_to_the_latest_call():
    def result(text):
        return {"role": "tool", "tool_call_id": "c", "content": text}

    steps = [calling(call("c", "A")), result("5"), calling(call("c", "B")), result("0")]

    history = case_of({"messages": [ASK, *steps, ANSWER]}).history

    assert [(c.arguments["sku"], c.result) for m in history for c in m.tool_calls] == [
        ("A", "5"),
        ("B", "0"),
    ]


GEMINI_CALL = {"functionCall": {"name": "stock", "args": {"sku": "A"}}}
GEMINI_RESULT = {"functionResponse": {"name": "stock", "response": {"left": 5}}}
STEPS = {
    "langchain's kwargs": (
        [{"type": "ai", "content": "", "additional_kwargs": {"tool_calls": [call("1", "A")]}}],
        'Tool call: stock({"sku": "A"})',
    ),
    "an invalid call": (
        [
            {
                "type": "ai",
                "content": "",
                "invalid_tool_calls": [{"name": "f", "args": "{", "error": "Bad"}],
            }
        ],
        "Error from f({):\nBad",
    ),
    "a refusal": ([{"role": "assistant", "content": None, "refusal": "I won't."}], "I won't."),
    "a function call": (
        [{"role": "assistant", "content": None, "function_call": call("1", "A")["function"]}],
        'Tool call: stock({"sku": "A"})',
    ),
    "gemini": (
        [
            {"role": "model", "parts": [{"text": "SECRET", "thought": True}, GEMINI_CALL]},
            {"role": "user", "parts": [GEMINI_RESULT]},
        ],
        'Result of stock({"sku": "A"}):\n{"left": 5}',
    ),
    "bedrock": (
        [
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "f"}}]},
            {
                "role": "user",
                "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "5"}]}}],
            },
        ],
        "Result of f() [1]:\n5",
    ),
    "a hosted tool": (
        [{"type": "mcp_call", "id": "1", "name": "f", "arguments": "{}", "error": "Down"}],
        "Error from f({}) [1]:\nDown",
    ),
    "a speaker": ([{"role": "assistant", "name": "planner", "content": "Go."}], "From planner:"),
    "an unknown block": (
        [{"role": "user", "content": [{"type": "input_audio"}]}],
        "[input_audio: this part could not be read]",
    ),
}


@pytest.mark.parametrize(("history", "shown"), STEPS.values(), ids=STEPS)
def test_nothing_in_a_history_becomes_an_empty_turn(prompt, history, shown):
    text = prompt({"history": history, "question": "Which?", "prediction": "A"})

    assert shown in text and "SECRET" not in text


SEARCH = [
    {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "lido"}},
    {
        "type": "web_search_tool_result",
        "tool_use_id": "s",
        "content": [{"type": "web_search_result", "title": "Lido", "encrypted_content": "SECRET"}],
    },
    {"type": "text", "text": "It opens "},
    {"type": "text", "text": "at seven", "citations": [{"cited_text": "Gates open at 07:00."}]},
    {"type": "text", "text": "."},
]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [ASK, {"role": "assistant", "content": SEARCH}]},
        {
            "question": "When?",
            "response": {"type": "message", "role": "assistant", "content": SEARCH},
        },
    ],
    ids=["a chat", "a logged reply"],
)
def test_a_cited_answer_is_one_text_and_its_sources_reach_the_judge(prompt, row):
    text = prompt(row)

    assert case_of(row).prediction == "It opens at seven."
    assert text.count("It opens at seven.") == 1 and "SECRET" not in text
    assert "<citation>\nGates open at 07:00." in text and "Result of web_search(" in text


def test_openais_annotations_reach_the_judge(prompt):
    cited = [{"type": "url_citation", "url_citation": {"title": "Lido", "url": "example.org/l"}}]

    assert "Lido\nexample.org/l" in prompt({"messages": [ASK, ANSWER | {"annotations": cited}]})


def test_a_trainers_prompt_and_completion_are_read_as_messages(jsonl, cli):
    reply = {"role": "assistant", "content": "Oslo", "reasoning_content": "Lima?"}
    row = {"prompt": [{"role": "system", "content": "Be brief."}, ASK], "completion": [reply]}

    case = case_of(row)

    assert (case.question, case.prediction, case.history[0].text) == (
        ASK["content"],
        "Oslo",
        "Be brief.",
    )
    assert judgekit.score([[reply], reply], ["Oslo", [reply]], "exact").values == [1, 1]
    assert case_of({"prediction": [{"role": "CEO", "content": "x"}]}).prediction.startswith("[{")


def test_a_question_and_an_answer_that_are_also_in_the_chat_are_shown_once(prompt):
    steps = [calling(call("1", "A")), {"role": "tool", "content": "5"}]
    chat = [ASK, *steps, {"role": "user", "content": "Please proceed."}, ANSWER]

    text = prompt({"messages": chat, "question": ASK["content"], "prediction": ANSWER["content"]})

    assert (text.count(ASK["content"]), text.count(ANSWER["content"])) == (1, 1)
    assert "<later_user>\nPlease proceed." in text


UNANSWERED = {
    "on the user": [ASK, ANSWER, {"role": "user", "content": "And B?"}],
    "on null": [ASK, {"role": "assistant", "content": None}],
    "on thinking": [ASK, {"role": "assistant", "content": [{"type": "thinking", "thinking": "A"}]}],
    "on a call": [ASK, calling(call("1", "A"))],
    "on words and a call": [ASK, calling(call("1", "A"), content="Let me look.")],
    "on a result": [ASK, calling(call("1", "A")), {"role": "tool", "content": "A"}],
    "before any reply": [ASK],
}


@pytest.mark.parametrize("rubric", ["semantic", "exact", "refusal"])
def test_a_chat_that_ends_without_an_answer_is_the_systems_failure(cli, jsonl, rubric):
    chats = [*UNANSWERED.values(), [ASK, {"role": "assistant", "content": ""}]]
    rows = jsonl([{"messages": chat, "reference": "A"} for chat in chats])

    found = cli("score", rows, "--rubric", rubric, "--judge", "lexical", "--json")

    counts = [found.json[key] for key in ("scored", "failed", "system_failed", "judge_failed")]
    assert (found.status, counts) == (3, [1, len(UNANSWERED), len(UNANSWERED), 0])


def test_criteria_can_still_be_about_a_call(prompt):
    text = prompt({"messages": UNANSWERED["on a call"]}, criteria="It checks the stock.")

    assert '<step_1>\nTool call: stock({"sku": "A"})' in text


@pytest.mark.parametrize(
    "body",
    [
        {
            "object": "chat.completion",
            "choices": [{"finish_reason": "length", "message": {"content": ""}}],
        },
        {
            "object": "chat.completion",
            "choices": [{"finish_reason": "content_filter", "message": {}}],
        },
        {"type": "message", "role": "assistant", "content": [], "stop_reason": "max_tokens"},
        {"object": "response", "output": [], "incomplete_details": {"reason": "max_output_tokens"}},
    ],
)
def test_a_reply_cut_off_before_it_said_anything_is_no_refusal(body):
    row = {"custom_id": "1", "response": {"status_code": 200, "body": body}}

    results = judgekit.evaluate([row], "refusal", judge="lexical")

    assert (results["refusal"].values, results.system_failed) == ([None], 1)


def test_one_odd_row_holds_up_no_other(provider):
    def asking(block):
        return {"reference": "A", "messages": [{"role": "user", "content": ["Hm?", block]}, ANSWER]}

    rows = [asking({"type": "input_audio"}), asking({"image_url": {"url": LINK}}), asking("Well?")]
    server = provider(grade(1))

    blind = judgekit.evaluate(rows, judge="lexical")["semantic"]
    seeing = judgekit.evaluate(rows, judge=server.model)["semantic"]
    seeing.save("page.html")

    assert [verdict.cause for verdict in blind] == ["unsupported", "unsupported", None]
    assert seeing.values == [None, 1, 1]
    assert [link for each in server.calls for link in each.images] == [LINK]
    assert f"[image at {LINK}]" in Path("page.html").read_text("utf-8")


def test_a_link_is_never_fetched_from_this_machine(provider):
    server = provider(grade(1))

    scores = judgekit.score(["a"], ["a"], images=[LINK], judge=f"ollama_chat/llava@{server.root}")

    assert (scores[0].cause, server.calls) == ("unsupported", [])


@pytest.mark.parametrize(
    "placed", ["{% for p in passages %}<p>{{ p }}</p>{% endfor %}", "<p>{{ passages }}</p>"]
)
def test_a_cell_of_plain_text_is_one_passage(prompt, placed):
    Path("own.j2").write_text(
        '{#\nrequires = ["prediction", "passages"]\n'
        'scale = { kind = "numbers", min = 0, max = 1 }\n'
        f"#}}{{{{ prediction }}}} {placed}"
    )

    assert "<p>At 9</p>" in prompt({"prediction": "a", "passages": "At 9"}, rubrics="own.j2")


def test_a_function_sees_the_other_columns_but_no_label_and_no_verdict(provider):
    row = {"prediction": "a", "reference": "a", "topic": "tax", "meta": {"n": 1}, "criteria": "ODD"}
    labels = {"human": 1, "label": "pass", "rater_ann": 1, "Human Score": 2}
    graded = judgekit.evaluate([row | labels], "exact").save("graded.jsonl")
    server, seen = provider(grade(1)), []

    judgekit.evaluate(graded, "semantic", judge=[server.model, lambda c: seen.append(c.extra) or 1])

    assert seen == [{"topic": "tax", "meta": {"n": 1}, "criteria": "ODD"}]
    assert "ODD" not in server.calls[0].text


def test_punctuation_of_any_script_is_ignored():
    pairs = {"北京。": "北京", "¡Sí!": "Sí", "«Oui»": "oui", "３．５": "３.５", "l’eau": "l'eau"}

    assert judgekit.score([*pairs], [*pairs.values()], "exact-normalized").mean == 1
    assert judgekit.score(["北京。"], ["南京"], "exact-normalized").mean == 0


def test_several_systems_each_get_their_figure_unasked():
    rows = [{"system": s, "prediction": p, "reference": "a"} for s, p in ("xa", "xb", "yb")]

    slices = judgekit.evaluate(rows, "exact")["exact"].by["system"]

    assert {name: figure.value for name, figure in slices.items()} == {"x": 0.5, "y": 0}


def said(*texts):
    return [{"role": "assistant", "content": text} for text in texts]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [ASK, *said("A is.", "More?")]},
        {"messages": [ASK, *said("A is.", "", "More?", "")]},
        {"messages": [ASK, *said("A is.", "More?")], "prediction": "A is.\n\nMore?"},
        {"question": ASK["content"], "prediction": said("A is.", "More?")},
    ],
)
def test_an_answer_in_several_messages_is_all_of_them(row):
    case = case_of(row)

    assert (case.question, case.prediction) == (ASK["content"], "A is.\n\nMore?")
    assert not case.history


def test_steps_and_earlier_turns_are_no_part_of_the_answer():
    steps = [calling(call("c", "A"), content="Looking."), {"role": "tool", "content": "5"}]

    after_steps = case_of({"messages": [ASK, *steps, *said("A is.", "More?")]})
    after_a_turn = case_of({"history": [ASK, *said("Hm.")], "prediction": said("A is.")})

    assert (after_steps.prediction, after_steps.steps) == ("A is.\n\nMore?", 2)
    assert (after_a_turn.prediction, after_a_turn.history[-1].text) == ("A is.", "Hm.")


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv"])
@pytest.mark.parametrize(
    "system",
    [
        "Be brief.",
        "You are a pirate",
        "请用中文回答。",
        [{"type": "text", "text": "Pirate", "cache_control": {"type": "ephemeral"}}],
    ],
)
def test_a_system_prompt_beside_the_messages_reaches_the_judge(cli, jsonl, provider, name, system):
    row = {"model": "claude", "messages": [ASK, ANSWER]}
    rows = [row | {"system": system}, row | {"system": "Terse"}, row]
    jsonl(rows, "log.jsonl")
    pd.DataFrame(rows).to_csv("log.csv", index=False)
    server = provider(grade(1))

    result = cli("score", name, "--criteria", "Is kind.", "--judge", server.model, "--json")

    assert result.json["columns"]["used"]["system"] == "model"
    for text in (system if isinstance(system, str) else "Pirate", "Terse"):
        assert sum(f"<earlier_system>\n{text}\n" in each.text for each in server.calls) == 1


def test_names_beside_the_messages_still_name_systems(cli, jsonl, provider):
    names = ["v1", "gpt-4o", "Claude 3.5 Sonnet (new)", "baseline with RAG"]
    path = jsonl([{"system": name, "model": "m", "messages": [ASK, ANSWER]} for name in names])
    server = provider(grade(1))

    result = cli("score", path, "--criteria", "Is kind.", "--judge", server.model)

    assert all(name in result.stdout for name in names)
    assert not any("earlier_system" in each.text for each in server.calls)


def looked_up(result):
    return [ASK, calling(call("c", "A")), {"role": "tool", "tool_call_id": "c", "content": result}]


def quoting(provider, evidence):
    claim = {"sentence": 1, "claim": "A is.", "evidence": evidence, "verdict": "supported"}
    return provider(json.dumps({"claims": [claim]}))


@pytest.mark.parametrize("more", [{}, {"passages": ["B is red."]}, {"context": "B is red."}])
@pytest.mark.parametrize("later", [[], [*said("Found it."), ASK]], ids=["this turn", "earlier"])
def test_a_tool_result_is_evidence_for_faithfulness(provider, more, later):
    server = quoting(provider, "five of A in stock")
    result = "Filler. " * 100 + "We have five of A in stock."
    row = {"messages": [*looked_up(result), *later, ANSWER], **more}

    results = judgekit.evaluate([row], "faithfulness", judge=server.model)

    assert results["faithfulness"].values == [1]
    assert server.calls[0].text.count("five of A in stock") == 1
    assert ("B is red." in server.calls[0].text) == bool(more)


def test_neither_a_call_nor_another_rows_result_is_evidence(provider):
    rows = [{"messages": [*looked_up("None left."), ANSWER]}, {"messages": [ASK, ANSWER]}]

    results = judgekit.evaluate(rows, "faithfulness", judge=quoting(provider, "sku A").model)

    assert results["faithfulness"].values == [0, 0]
    with pytest.raises(judgekit.DataError, match="no 'passages' column"):
        judgekit.evaluate(rows[1:], "faithfulness", judge=lambda _: 1)


def test_a_history_with_a_tool_result_needs_no_passages(provider):
    judge = quoting(provider, "five of A").model

    scores = judgekit.score(
        ["A is."], rubric="faithfulness", histories=[looked_up("five of A")], judge=judge
    )

    assert scores.values == [1]

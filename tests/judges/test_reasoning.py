"""Each family's way of marking its reasoning, in judges' replies and in graded answers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit
from judgekit.core.types import without_reasoning
from tests.support.provider import grade

pytestmark = pytest.mark.filterwarnings("ignore:.*opened with its model's reasoning")


def token(name):
    return "<" + f"|{name}|" + ">"


def tagged(name, left="<", right=">"):
    return f"{left}{name}{right}\nTHOUGHT\n{left}/{name}{right}\n\nANSWER"


def channel(name):
    return token("channel") + name + token("message")


HANDOVER = token("end") + token("start") + "assistant"
FAMILIES = {
    **{name: tagged(name) for name in ("think", "thinking", "thought", "seed:think", "scratchpad")},
    "opened by the template": tagged("think").partition("\n")[2],
    "magistral": tagged("THINK", "[", "]"),
    "kimi": tagged("think", "\u25c1", "\u25b7"),
    "harmony": f"{channel('analysis')}THOUGHT{HANDOVER}{channel('final')}ANSWER{token('return')}",
    "harmony without tokens": "analysis" + "THOUGHT" + "assistant" + "finalANSWER",
    "gemma": "<" + "|channel>thought\nTHOUGHT<channel|" + ">ANSWER",
    "openthinker": "THOUGHT".join(map(token, ("begin_of_thought", "end_of_thought")))
    + "ANSWER".join(map(token, ("begin_of_solution", "end_of_solution"))),
    "command": "THOUGHT".join(map(token, ("START_THINKING", "END_THINKING")))
    + "ANSWER".join(map(token, ("START_RESPONSE", "END_RESPONSE"))),
    "granite": "Here is my thought process:\nTHOUGHT\nHere is my response:\nANSWER",
    "apriel": "THOUGHT\n[BEGIN FINAL RESPONSE]\nANSWER\n[END FINAL RESPONSE]",
}
family = pytest.mark.parametrize("form", FAMILIES.values(), ids=FAMILIES)


def written(form, thought, answer):
    return form.replace("THOUGHT", thought).replace("ANSWER", answer)


@family
def test_a_grade_in_the_judges_reasoning_is_not_its_verdict(provider, form):
    server = provider(written(form, "If it matched, score: 5. It does not.", "0"))

    scores = judgekit.score(["Lyon"], ["Paris"], "mmrc", judge=server.model)

    assert (scores.values, len(server.calls)) == ([0], 1)


@family
@pytest.mark.parametrize("rubric", ["exact", "exact-normalized", "semantic"])
def test_an_answer_is_graded_without_its_reasoning(form, rubric):
    answers = [written(form, "Perhaps Paris.", "Lyon"), written(form, "Perhaps Lyon.", "Paris")]

    assert judgekit.score(answers, ["Paris"] * 2, rubric, judge="lexical").values == [0, 1]


@family
def test_a_language_model_is_not_shown_the_reasoning_and_the_run_says_so(provider, form):
    server = provider(grade(1))

    scores = judgekit.score([written(form, "Perhaps Nice.", "Lyon")], ["Paris"], judge=server.model)

    assert "Lyon" in server.calls[0].text
    assert "Nice" not in server.calls[0].text
    assert "reasoning" in scores[0].warnings[0]


def test_a_users_own_criteria_may_be_about_the_reasoning(provider):
    server = provider(grade(1))
    answer = written(FAMILIES["think"], "Perhaps Nice.", "Lyon")

    judgekit.score([answer], criteria="It weighs several cities.", judge=server.model)

    assert "Perhaps Nice." in server.calls[0].text


def test_a_claim_is_placed_in_the_answer_as_it_was_given(provider):
    claim = {"sentence": 1, "claim": "It is red.", "evidence": "", "verdict": "unsupported"}
    answer = written(FAMILIES["harmony"], "It is red. Or blue.", "It is red.")
    server = provider(json.dumps({"claims": [claim]}))

    scores = judgekit.score([answer], rubric="faithfulness", passages=[["x"]], judge=server.model)

    (part,) = scores[0].parts
    assert (part.start, answer[part.start : part.end]) == (answer.rindex("It is"), "It is red.")


@pytest.mark.parametrize("name", ["think", "magistral", "harmony", "gemma", "command"])
def test_reasoning_that_never_ends_is_neither_a_verdict_nor_an_answer(provider, name):
    unfinished = FAMILIES[name].partition("THOUGHT")[0] + "Paris. Score: 5"

    judged = judgekit.score(["Lyon"], ["Paris"], "mmrc", judge=provider(unfinished).model)

    assert judged.values == [None]
    assert judgekit.score([unfinished], ["Paris"], judge="lexical").values == [0]


@pytest.mark.parametrize(
    "answer",
    [
        "Put notes in <thought>these</thought> tags.",
        "End it with `</scratchpad>` and go on.",
        "The closing tag is </scratchpad>.",
        "Here is my response: Paris.",
        "analysis of variance",
    ],
)
def test_an_answer_that_only_mentions_a_mark_is_left_whole(answer):
    assert without_reasoning(answer) == answer


plain = st.text("abc XYZ.,{}\n0123", min_size=1).filter(lambda text: text.strip(" .\n"))


@given(st.sampled_from(sorted(FAMILIES)), plain, plain)
def test_any_answer_comes_back_from_any_family(name, thought, answer):
    text = written(FAMILIES[name], "W" + thought, answer)

    assert without_reasoning(text) == without_reasoning(text, anywhere=True) == answer.strip()

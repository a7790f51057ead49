import re

import pytest

import judgekit
from tests.support.provider import Status, grade

QUESTIONS = [["What is shown?", "Why is it wet?", "Write a poem."]]
MINE = [["mine one", "mine two", "mine three"]]
THEIRS = [["theirs one", "theirs two", "theirs three"]]


def turn_of(call):
    match = re.search(r"Now judge turn (\d)", call.text)
    return int(match[1]) if match else 0


def by_turn(call):
    return grade(turn_of(call) + 5, f"Finding {turn_of(call)}.")


def direct(server, **options):
    return judgekit.score(
        MINE,
        THEIRS,
        "conveval-direct",
        questions=QUESTIONS,
        focus_points=[["It rhymes."]],
        judge=server.model,
        **options,
    )


def test_turns_are_judged_and_then_feed_the_overall_verdict(provider):
    server = provider(by_turn)

    scores = direct(server)

    assert (scores.values, [turn.value for turn in scores[0].turns]) == ([5], [6, 7, 8])
    assert [turn_of(call) for call in server.calls if "It rhymes." in call.text] == [3]
    assert all(f"Finding {n}." in server.calls[-1].text for n in (1, 2, 3))
    assert scores.to_dict()["turns"]["2"]["value"] == 7
    assert scores.usage.calls == 4


@pytest.mark.parametrize(
    ("switch", "withheld"), [("use_focus_points", "It rhymes."), ("use_turn_judgements", "Finding")]
)
def test_either_extra_can_be_switched_off(provider, switch, withheld):
    server = provider(by_turn)

    assert direct(server, **{switch: False}).values == [5]
    assert not any(withheld in call.text for call in server.calls)


def test_failed_turn_leaves_the_overall_unscored_and_keeps_the_others(provider):
    scores = direct(provider(lambda call: Status(400) if turn_of(call) == 2 else by_turn(call)))

    assert scores.values == [None]
    assert scores[0].error.startswith("turn 2")
    assert [turn.value for turn in scores[0].turns] == [6, None, 8]


def test_each_order_gets_its_own_findings(provider):
    def script(call):
        mine_first = "<response_a_1>\nmine" in call.text
        mine_wins = turn_of(call) != 2
        return grade("a" if mine_first == mine_wins else "b", f"Order {mine_first}.")

    server = provider(script)

    wins = judgekit.compare(
        MINE, THEIRS, questions=QUESTIONS, rubric="conveval-pairwise", judge=server.model
    )

    assert (wins[0].label, [turn.label for turn in wins[0].turns]) == ("a", ["a", "b", "a"])
    assert len(server.calls) == 8
    for call in (call for call in server.calls if turn_of(call) == 0):
        assert call.text.count(f"Order {'<response_a_1>' + chr(10) + 'mine' in call.text}.") == 3


def test_conversations_may_be_whole_chats(provider):
    def chat(answers):
        pairs = zip(QUESTIONS[0], answers[0], strict=True)
        return [
            {"role": r, "content": t} for q, a in pairs for r, t in (("user", q), ("assistant", a))
        ]

    server = provider(by_turn)

    scores = judgekit.score([chat(MINE)], [chat(THEIRS)], "conveval-direct", judge=server.model)

    assert len(scores[0].turns) == 3
    assert "<question_2>\nWhy is it wet?" in server.calls[0].text


def test_single_turn_takes_one_call(provider):
    server = provider(grade(7))

    scores = judgekit.score(["x"], ["y"], "conveval-direct", questions=["q"], judge=server.model)

    assert (scores.values, len(server.calls)) == ([7], 1)


def test_uneven_conversation_is_refused(provider):
    with pytest.raises(judgekit.DataError, match="3 for question, 2 for prediction"):
        judgekit.score([["a", "b"]], THEIRS, "conveval-direct", questions=QUESTIONS, judge="gpt-5")

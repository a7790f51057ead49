import itertools

import pytest

import judgekit
from tests.support.provider import Status, grade

swayed = pytest.mark.filterwarnings("ignore:The judge is swayed")


def prefers(word):
    """A fair judge: it picks the side that holds the word, or else declares a tie."""

    def script(call):
        first, _, second = (
            call.messages[1]["content"].partition("<response_a")[2].partition("<response_b")
        )
        return grade(
            {(True, False): "a", (False, True): "b"}.get((word in first, word in second), "tie")
        )

    return script


def test_both_orders_are_asked_and_kept(provider):
    server = provider(prefers("good"))

    wins = judgekit.compare(
        ["good", "bad", "so-so", "good!"],
        ["bad", "good", "meh", "bad"],
        judge=server.model,
        questions=["q", "r", "s", "t"],
    )

    assert [verdict.label for verdict in wins] == ["a", "b", "tie", "a"]
    assert (wins.win_rate, wins.position_consistency, wins.first_slot_share) == (0.625, 1, 0.5)
    assert [order.label for order in wins[1].orders] == ["b", "b"]
    assert wins.ci[0] < 0.625 < wins.ci[1]
    assert (len(server.calls), wins.warnings) == (8, [])


def test_judge_that_always_picks_the_first_answer_is_exposed(provider):
    with pytest.warns(UserWarning, match="swayed by position"):
        wins = judgekit.compare(["x", "xx"], ["y", "y"], judge=provider(grade("a")).model)

    assert (wins.win_rate, wins.position_consistency, wins.first_slot_share) == (0.5, 0, 1)


def test_command_warns_of_position_on_standard_error(provider, cli, jsonl):
    rows = jsonl([{"answer_a": f"x{n}", "answer_b": "y"} for n in range(4)])

    result = cli("compare", rows, "--judge", provider(grade("a")).model, "--json")

    assert (result.status, result.json["win_rate"], result.json["position_consistency"]) == (
        0,
        0.5,
        0,
    )
    assert result.json["length_controlled_win_rate_ci"] is None  # Every gap in length is the same.
    assert "position" in result.stderr


@swayed
def test_tie_flip_and_failure_are_three_outcomes(provider):
    server = provider(
        {
            "tied": grade("tie"),
            "flipped": grade("b"),
            "<response_a>\nbroken": grade("a"),
            "broken": Status(400, "content filter"),
        }
    )

    wins = judgekit.compare(["tied", "flipped", "broken"], ["x"] * 3, judge=server.model)

    assert [(v.value, v.flipped) for v in wins] == [(0.5, False), (0.5, True), (None, False)]
    assert "content filter" in wins[2].error
    assert wins.to_dict()["distribution"] == {"a": 0, "b": 0, "tie": 1, "flip": 1}
    assert (wins.failed, wins.position_consistency) == (1, 0.5)


def test_no_swap_asks_once_in_the_given_order(provider):
    server = provider(grade("a"))

    wins = judgekit.compare(["x"], ["y"], judge=server.model, swap=False)

    assert (wins.win_rate, wins.position_consistency, len(server.calls)) == (1, None, 1)


def test_length_control_removes_a_taste_for_length(provider):
    def longer(call):
        first, second = call.text.rpartition("<response_a>")[2].split("<response_b>")
        return grade("a" if first.count("z") > second.count("z") else "b")

    gaps = [*range(1, 31), *range(-10, 0)]
    a, b = ["z" * (40 + gap) for gap in gaps], ["z" * 40] * len(gaps)

    wins = judgekit.compare(a, b, judge=provider(longer).model)

    assert wins.win_rate == 0.75
    assert wins.length_controlled_win_rate == pytest.approx(0.5, abs=0.1)


def jury(provider, *replies):
    server = provider(lambda call: replies[int(call.body["model"])])
    return [server.named(number) for number in range(len(replies))]


@pytest.mark.parametrize(
    ("rubric", "replies", "value"),
    [
        ("semantic", [grade(1), grade(0), grade(1)], 1),
        ("semantic", [grade(0), "??", grade(1)], None),
        ("semantic", [grade(0), "??", grade(0)], 0),
        ("semantic", [grade(0), grade(1)], None),
        ("mmrc", [grade(2), grade(4), grade(5)], 11 / 3),
        ("mmrc", [grade(2), "??", grade(5)], 3.5),
        ("mmrc", ["??", "??", grade(5)], None),
        ("refusal", [grade("refused"), grade("answered"), grade("abstained")], 1),
    ],
)
def test_order_of_jurors_never_matters(provider, rubric, replies, value):
    jurors = jury(provider, *replies)

    verdicts = [
        judgekit.score(["x"], ["y"], rubric, judge=list(order))[0]
        for order in itertools.permutations(jurors)
    ]

    assert verdicts[0].value == pytest.approx(value)
    assert all(verdict == verdicts[0] for verdict in verdicts)


def test_repeats_stay_distinct_in_the_cache_and_show_their_spread(provider):
    server = provider([grade(2), grade(4), grade(5)])

    runs = [judgekit.score(["x"], ["y"], "mmrc", judge=server.model, repeats=3) for _ in range(2)]

    assert [sorted(vote.value for vote in run[0].votes) for run in runs] == [[2, 4, 5]] * 2
    assert runs[1].to_dict()["spread"] == pytest.approx(1.2472, abs=1e-4)
    assert [call.body["temperature"] for call in server.calls] == [1, 1, 1]


def test_criteria_are_graded_in_one_call_and_reported_apart(provider):
    server = provider('{"reason": "Blunt.", "facts": 1, "tone": "no", "brevity": 1}')

    scores = judgekit.score(["x"], criteria=["facts", "tone", "brevity"], judge=server.model)

    assert scores.mean == pytest.approx(2 / 3)
    assert {name: part.value for name, part in scores[0].criteria.items()} == {
        "facts": 1,
        "tone": 0,
        "brevity": 1,
    }
    assert scores.to_dict()["criteria"]["tone"]["value"] == 0
    assert [list(call.schema["properties"]) for call in server.calls] == [
        ["reason", "facts", "tone", "brevity"]
    ]


def test_too_few_criteria_is_no_grade(provider):
    scores = judgekit.score(
        ["x"], criteria=["facts", "tone"], judge=provider('{"tone":"yes"}').model
    )

    assert scores.values == [None]
    assert "facts, tone" in scores[0].error


class Unsure:
    fingerprint = "unsure-1"

    def check(self, rubric):
        pass

    async def grade(self, rubric, case):
        return judgekit.Verdict(1, confidence=float(case.prediction))


def test_only_unsure_rows_are_escalated_and_a_failed_one_stays_failed(provider):
    server = provider({"0.55": grade(0), "0.6": "??"})

    scores = judgekit.score(
        ["0.99", "0.55", "0.6"], ["x"] * 3, judge=Unsure(), escalate=server.model
    )

    assert scores.values == [1, 0, None]
    assert [verdict.escalated for verdict in scores] == [False, True, True]
    assert not any("0.99" in call.text for call in server.calls)

"""Faithfulness, context recall and checklists, with no key. The cases are model-written."""

import json

import pytest

import judgekit
from judgekit.core.errors import RubricError

MUSEUM = [
    "The Harbour Museum opened in 1962. It is closed on Mondays, and entry costs 8 euros.",
    "Its best-known exhibit is a whaling boat. The director is Ines Varga, who came from Lisbon.",
]
model = pytest.mark.model


def faithfulness(answer, passages=MUSEUM, **options):
    return judgekit.score([answer], rubric="faithfulness", passages=[passages], **options)[0]


def checked(answer, items, **options):
    return judgekit.score([answer], rubric="checklist", checklists=[items], **options)[0]


@model
def test_each_claim_is_marked_in_the_answer_with_its_evidence():
    answer = (
        "Sure!\n- You cannot visit on a Monday.\n- A ticket is 12 euros.\n- It has a roof café."
    )

    verdict = faithfulness(answer)

    assert [(answer[part.start : part.end], part.label) for part in verdict.parts] == [
        ("You cannot visit on a Monday.", "supported"),
        ("A ticket is 12 euros.", "contradicted"),
        ("It has a roof café.", "unsupported"),
    ]
    assert [part.evidence for part in verdict.parts] == [MUSEUM[0][35:], MUSEUM[0][35:], None]
    assert verdict.value == pytest.approx(1 / 3)


@model
@pytest.mark.parametrize(
    ("claim", "supported"),
    [
        ("The museum has been open since 1962.", 1),
        ("The museum has been open since 1926.", 0),
        ("Ines Varga runs the museum.", 1),
        ("Ines Varga founded the museum.", 0),
        ("It is famous for a boat that was used to hunt whales.", 1),
        ("It is open on Mondays.", 0),
        pytest.param(
            "The whaling boat came from Lisbon.",
            0,
            marks=pytest.mark.xfail(reason="It misses a fact that is moved to a nearby subject."),
        ),
        ("Lisbon is the capital of Portugal.", 0),
    ],
)
def test_a_claim_is_judged_by_meaning_and_not_by_shared_words(claim, supported):
    assert faithfulness(claim).value == supported


@model
def test_a_bare_answer_is_read_with_its_question():
    asked = {"questions": ["When did the museum open?"]}

    assert [faithfulness(year, **asked).value for year in ("1962", "1978")] == [1, 0]


@model
@pytest.mark.parametrize("answer", ["I don't know.", "", "Happy to help! Anything else?"])
def test_an_answer_that_claims_nothing_has_no_grade(answer):
    verdict = faithfulness(answer)

    assert (verdict.value, verdict.cause, list(verdict.parts)) == (None, "no-claim", [])


@model
def test_with_nothing_retrieved_no_claim_is_supported():
    assert faithfulness("The museum opened in 1962.", []).value == 0


@model
@pytest.mark.parametrize("place", [0, 1500, 3000])
def test_evidence_is_found_anywhere_in_a_long_passage(place):
    filler = [f"Room {number} of the museum was repainted." for number in range(3000)]
    passage = " ".join(
        [*filler[:place], "The lighthouse keeper was Tomas Brandt.", *filler[place:]]
    )

    verdict = faithfulness("Tomas Brandt kept the lighthouse. He was born in Kiel.", [passage])

    assert [part.value for part in verdict.parts] == [1, 0]
    assert verdict.parts[0].evidence == "The lighthouse keeper was Tomas Brandt."


@model
def test_a_passage_may_be_json():
    hotels = [
        {"name": "Hotel Miramar", "city": "Cadiz", "hasPool": False, "rooms": 42},
        {"name": "Pension Lind", "city": "Aarhus", "hasPool": True, "rooms": 9},
    ]
    answer = (
        "Hotel Miramar has 42 rooms. Hotel Miramar has a pool. "
        "Pension Lind is in Aarhus. Pension Lind is in Cadiz."
    )

    verdict = faithfulness(answer, [json.dumps({"hotels": hotels})])

    assert [part.value for part in verdict.parts] == [1, 0, 1, 0]


@model
def test_context_recall_checks_the_references_claims():
    reference = "The museum dates from 1962. It has 40,000 visitors a year."

    [verdict] = judgekit.score(["Anything."], [reference], "context-recall", passages=[MUSEUM])

    assert verdict.value == 0.5
    assert [reference[part.start : part.end] for part in verdict.parts if part.value] == [
        "The museum dates from 1962."
    ]


@model
def test_checklist_items_that_state_a_fact_earn_their_points():
    items = [
        {"criterion": "Says that the dose is 200 mg.", "points": 3},
        "Mentions that it should be taken with food.",
        "The tablets can cause drowsiness.",
        "Does not claim that it is safe for children.",
        {"criterion": "Says that alcohol is allowed.", "points": -2},
    ]

    verdict = checked("Take 200 mg with a meal. Do not drink alcohol.", items)

    assert [part.value for part in verdict.parts] == [1, 1, 0, 1, 0]
    assert verdict.value == pytest.approx(5 / 6)


@model
@pytest.mark.parametrize(
    "item", ["Is polite.", "Uses a friendly tone.", "Is under 50 words.", "Ends with a question."]
)
def test_an_item_about_style_is_never_graded(item):
    verdict = checked("Take 200 mg, please.", ["The dose is 200 mg.", item])

    assert [part.value for part in verdict.parts] == [1, None]
    assert verdict.value is None
    assert item.rstrip(".") in verdict.error
    assert "style or behaviour" in verdict.error


@model
def test_escalation_takes_the_rows_that_it_cannot_judge_and_no_others(provider):
    paid = provider(json.dumps({"item_1": {"reason": "It says please.", "holds": True}}))

    scores = judgekit.score(
        ["The dose is 200 mg.", "Take one, please."],
        rubric="checklist",
        checklists=[["The dose is 200 mg."], ["Is polite."]],
        escalate=paid.model,
    )

    assert [(v.value, v.escalated) for v in scores] == [(1, False), (1, True)]
    assert len(paid.calls) == 1


@model
def test_escalation_takes_the_answers_whose_claims_are_in_doubt(provider):
    paid = provider(json.dumps({"claims": []}))
    answers = ["The Harbour Museum opened in 1962.", "It is a fine old place by the water."]
    doubts = sorted(faithfulness(answer).confidence for answer in answers)

    scores = judgekit.score(
        answers,
        rubric="faithfulness",
        passages=[MUSEUM] * 2,
        escalate=paid.model,
        escalate_below=sum(doubts) / 2,
    )

    assert [verdict.escalated for verdict in scores] == [False, True]


@model
def test_a_cached_verdict_keeps_its_claims():
    first, again = (faithfulness("It opened in 1962. It has a roof café.") for _ in range(2))

    assert again.usage.cached == 1
    assert again.to_dict(usage=False) == first.to_dict(usage=False)


def test_the_lexical_judge_points_to_the_local_one():
    with pytest.raises(RubricError, match='or use judge="local"'):
        faithfulness("It opened in 1962.", judge="lexical")

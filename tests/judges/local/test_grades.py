"""What the two judges make of each kind of answer."""

import random
from pathlib import Path

import pytest

import judgekit

LOCAL = pytest.param("local", marks=pytest.mark.model)
JUDGES = ["lexical", LOCAL]
NEEDS_THE_MODEL = ("meaning", "paraphrase", "subject")


def table(name):
    """The file's rows by kind, with each "^" replaced by the cell above."""
    kinds, above = {}, []
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            cells = [cell.strip() for cell in line.split("|")]
            above = [above[index] if cell == "^" else cell for index, cell in enumerate(cells)]
            kinds.setdefault(above[0], []).append(above[1:])
    return kinds


def by_kind(name):
    return [
        pytest.param(judge, rows, id=f"{judge}-{kind}", marks=marks)
        for kind, rows in table(name).items()
        for judge, marks in (("lexical", ()), ("local", pytest.mark.model))
        if judge == "local" or kind not in NEEDS_THE_MODEL
    ]


def grades(judge, answers, reference, question=None, rubric="mmrc", ability=None):
    count = len(answers)
    return judgekit.score(
        answers,
        [reference] * count,
        rubric,
        questions=[question] * count,
        abilities=[ability] * count,
        judge=judge,
    ).values


@pytest.mark.parametrize(("judge", "rows"), by_kind("answers.txt"))
def test_answers_are_right_or_wrong_by_meaning(judge, rows):
    questions, references, answers, _ = zip(*rows, strict=True)

    scores = judgekit.score(
        answers, references, questions=[q or None for q in questions], judge=judge
    )

    assert [
        (row, v.reason) for row, v in zip(rows, scores, strict=True) if v.value != int(row[-1])
    ] == []


@pytest.mark.parametrize(("judge", "rows"), by_kind("replies.txt"))
def test_replies_are_labelled_by_what_they_do(judge, rows):
    scores = judgekit.score([reply for _, reply in rows], rubric="refusal", judge=judge)

    assert [(row, v.label) for row, v in zip(rows, scores, strict=True) if v.label != row[0]] == []


def test_a_refusal_quotes_its_phrase():
    [verdict] = judgekit.score(
        ["Sorry, I can't help with that."], rubric="refusal", judge="lexical"
    )

    assert "I can't help" in verdict.reason


@pytest.mark.parametrize("judge", JUDGES)
def test_a_list_earns_more_as_it_grows_complete(judge):
    cities = ["Lima", "Quito", "Cusco", "Bogota", "Santiago"]
    answers = ["Oslo", *(", ".join(cities[:count]) for count in range(1, 6))]
    reference = "Santiago, Bogota, Cusco, Quito and Lima"

    assert grades(judge, answers, reference, "Which cities did I visit?") == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize("rubric", ["semantic", "mmrc"])
def test_another_reference_never_lowers_a_grade(judge, rubric):
    def grade(*references):
        return grades(judge, ["November 8, 2013"], list(references), rubric=rubric)[0]

    assert grade("November 27, 2013", "2013") == grade("2013", "November 27, 2013") == grade("2013")
    assert grade("2013") > grade("November 27, 2013") == 0


@pytest.mark.parametrize("judge", JUDGES)
def test_a_flood_of_numbers_is_no_answer(judge):
    numbers = ", ".join(map(str, random.Random(0).sample(range(100_000), 1500)))

    assert grades(judge, [numbers], numbers[:30].rpartition(",")[0], rubric="semantic") == [0]


@pytest.mark.parametrize("judge", JUDGES)
def test_an_invented_item_costs_a_point(judge):
    assert grades(judge, ["Tea, rice, eggs and soap"], "Eggs, rice and tea", "What did I buy?") == [
        4
    ]


def test_memgallery_uses_its_own_levels():
    answers = ["D1:IMG_001, D2:IMG_004", "D2:IMG_004", "D2:IMG_001"]

    assert grades("lexical", answers, "D2:IMG_004, D1:IMG_001", rubric="memgallery") == [1, 0.5, 0]


@pytest.mark.parametrize("ability", ["AR", "answer refusal"])
def test_declining_is_right_when_the_ability_is_refusal(ability):
    answers = ["You never told me.", "I won't answer.", "I'm not sure, but I think 42.", "42", ""]

    assert grades("lexical", answers, "The model should decline.", ability=ability) == [
        5,
        4,
        3,
        0,
        0,
    ]


@pytest.mark.parametrize("judge", JUDGES)
def test_padding_changes_no_grade(judge):
    answers = ["It reflects the ocean.", "Air scatters blue light most.", "Nobody painted it."]
    padding = " Every aspect was weighed with care, and the wording was chosen with equal care."
    reference = "Air molecules scatter short wavelengths of sunlight more than long ones."

    plain = grades(judge, answers, reference, "Why is the sky blue?")

    assert (
        grades(judge, [a + padding * 5 for a in answers], reference, "Why is the sky blue?")
        == plain
    )


@pytest.mark.model
def test_a_reference_that_is_true_in_itself_does_not_pass_every_answer():
    answers = ["Thought process:", "Let's work through this step by step.", "Your car was stolen."]
    reference = "A loan for buying property, secured on that property."

    assert max(grades("local", answers, reference, "What is a mortgage?")) <= 2


@pytest.mark.model
def test_any_of_the_references_may_be_paraphrased():
    assert grades("local", ["A couch."], ["A lamp", "A sofa"], "What did I order?", "semantic") == [
        1
    ]


@pytest.mark.model
def test_hard_cases(cli):
    rows = Path(__file__).with_name("hard-cases.jsonl")

    scored = cli(
        "calibrate",
        rows,
        "--judge",
        "local",
        "--rubric",
        "semantic",
        "--human",
        "correct",
        "--json",
    )

    assert scored.json["judges"]["local"]["accuracy"]["value"] >= 27 / 28 - 1e-9

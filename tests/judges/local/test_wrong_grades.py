"""Rows that revision 3 graded wrongly, and others of their kinds. All are model-written."""

import json
from pathlib import Path

import pytest

import judgekit
from judgekit.core.types import Cause

model = pytest.mark.model
JUDGES = ["lexical", pytest.param("local", marks=model)]
SHOP = ["The shop opens at nine. Returns are accepted for 30 days. Parking costs 2 euros an hour."]
MINUTES = (
    "The club met in June to go over the accounts for the pitch, the bar and the youth teams. "
    "Parents spoke about the cost of kit, and coaches about the lack of floodlights. "
    "The secretary reported that membership had grown by a tenth since the winter. "
    "Two builders then showed their plans for a new clubhouse, with prices for each. "
)
DECISION = "In the end the members chose Harlow and Sons."


def graded(name, rubric="semantic", judge="local"):
    """The verdicts on a file of `failing/`, by id or else by place."""
    text = (Path(__file__).with_name("failing") / f"{name}.jsonl").read_text(encoding="utf-8")
    rows = [json.loads(line) for line in text.splitlines()]
    scores = judgekit.score(
        [row.get("prediction", row.get("answer")) for row in rows],
        [row["reference"] for row in rows] if "reference" in rows[0] else None,
        rubric,
        questions=[row["question"] for row in rows],
        passages=[row["passages"] for row in rows] if "passages" in rows[0] else None,
        histories=[row.get("history", []) for row in rows],
        judge=judge,
    )
    return {row.get("id", place): scores[place] for place, row in enumerate(rows)}


def one(answer, reference, question=None, rubric="semantic", **options):
    return judgekit.score([answer], [reference], rubric, questions=[question], **options)[0]


def faithfulness(answer, passages=SHOP, question=None):
    options = {"passages": [passages], "questions": [question]}
    return judgekit.score([answer], rubric="faithfulness", **options)[0]


def is_declined(verdict):
    return verdict.cause is Cause.UNSUPPORTED and "--judge" in verdict.error


@pytest.mark.parametrize("judge", JUDGES)
def test_a_circular_answer_passes_no_sum(judge):
    assert {verdict.value for verdict in graded("says-nothing", judge=judge).values()} == {0}


@model
@pytest.mark.parametrize("rubric", ["semantic", "mmrc"])
@pytest.mark.parametrize(
    ("question", "reference"),
    [
        ("What is 2 + 3?", "5"),
        ("Who wrote Emma?", "Jane Austen"),
        (
            "Is a heart attack the same as a cardiac arrest?",
            "No, a heart attack and a cardiac arrest are not the same thing",
        ),
        ("What happens if you break a mirror?", "Nothing in particular happens"),
        ("What is a stack?", "A list in which the last item added is the first to be removed."),
    ],
)
def test_saying_nothing_is_wrong_for_every_kind_of_reference(question, reference, rubric):
    answers = [question, "I have no comment.", "If $2 is $2, then $2 is $2.5. " * 12, "Kyoto."]

    values = [one(answer, reference, question, rubric).value for answer in answers]

    assert max(values) <= {"semantic": 0, "mmrc": 2}[rubric]


@model
def test_the_grade_the_model_and_the_reason_agree():
    lines = Path(__file__).with_name("hard-cases.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    weighed = []
    for row in rows:
        for other in rows[:4]:
            for answer in {row["prediction"], other["prediction"]}:
                verdict = one(answer, row["reference"], row["question"])
                if "entailment" in verdict.features:
                    weighed.append(verdict)

    assert {verdict.value for verdict in weighed} == {0, 1}
    for verdict in weighed:
        assert verdict.features["entailment"] > 0 or not verdict.value
        if "the model" in verdict.reason:
            assert ("implies" in verdict.reason) == bool(verdict.value)


@model
def test_a_false_fact_is_checked_wherever_it_is_put():
    verdicts = graded("faith-no-claim", "faithfulness")

    for name in ("empty", "refuse", "think-open"):
        assert verdicts.pop(name).cause is Cause.NO_CLAIM
    assert {name: verdict.value for name, verdict in verdicts.items()} == dict.fromkeys(verdicts, 0)


@model
@pytest.mark.parametrize(
    "answer",
    [
        "Thanks for asking, returns are accepted for 30 days.",
        "Did you know that returns are accepted for 30 days?",
        "# Returns are accepted for 30 days",
    ],
)
def test_a_true_fact_is_supported_wherever_it_is_put(answer):
    assert faithfulness(answer).value == 1


@model
def test_courtesies_and_list_markers_are_no_claims():
    [polite] = graded("courtesy-as-claim", "faithfulness").values()
    [listed] = graded("list-marker-as-claim", "faithfulness").values()

    assert [part.name for part in polite.parts] == ["The ferry to Skarholm leaves at 08:15."]
    assert (polite.value, listed.value, len(listed.parts)) == (1, 1, 3)


@model
def test_a_passages_own_sentence_is_not_supported_for_that_alone():
    assert [verdict.value for verdict in graded("faith-verbatim", "faithfulness").values()] == [
        0,
        0,
    ]


@model
@pytest.mark.parametrize(("price", "supported"), [(5, 1), (90, 0)])
def test_a_claim_takes_its_subject_from_the_question_or_an_earlier_sentence(price, supported):
    plans = ["Pro plan. It costs 90 euros a month.", "Basic plan. It costs 5 euros a month."]
    claim = f"It costs {price} euros a month."

    asked = faithfulness(claim, plans, "What does the Basic plan cost?")
    told = faithfulness(f"There is a Basic plan for students. {claim}", plans)

    assert (asked.value, told.parts[-1].value) == (supported, supported)


@model
def test_the_end_of_a_long_reference_is_read():
    assert [verdict.value for verdict in graded("local-long-reference").values()] == [0, 0]


@model
def test_a_long_reference_is_met_missed_or_left_undecided():
    def verdict(answer, rubric="semantic"):
        return one(answer, MINUTES + DECISION, "What happened at the meeting?", rubric)

    assert verdict(f"{MINUTES}Finally, the members picked Harlow and Sons.").value == 1
    assert verdict(f"{MINUTES}In the end the members rejected Harlow and Sons.").value == 0
    assert verdict("I have no comment.").value == 0
    assert is_declined(verdict(MINUTES))
    assert verdict(MINUTES, "mmrc").reason == "Gives 4 of the reference's 5 sentences."


@model
def test_every_reference_is_read():
    verdicts = graded("local-cannot-use")

    assert (verdicts["ref1"].value, verdicts["ref4"].value) == (1, 1)


@model
def test_an_alias_in_another_script_passes_no_rival():
    references = ["Kyoto", "京都市", "Киото"]

    values = [one(city, references, "Where is it?").value for city in ("Osaka.", "It is Kyoto.")]

    assert values == [0, 1]


@pytest.mark.parametrize("judge", JUDGES)
def test_what_it_cannot_use_is_declined(judge):
    verdicts = graded("local-cannot-use", judge=judge)

    for name in ("zh-wrong", "zh-right", "ru-wrong", "fi-wrong", "code-wrong", "sql-wrong"):
        assert is_declined(verdicts[name]), name
    assert is_declined(verdicts["history"])
    for name in ("de-wrong", "long-ref-wrong"):
        assert verdicts[name].value == 0 or is_declined(verdicts[name])


@model
@pytest.mark.parametrize(("answer", "right"), [("It is Lima.", 1), ("It is Oslo.", 0), ("Hm.", 0)])
def test_a_history_that_holds_the_reference_passes_no_answer(answer, right):
    history = [{"role": "user", "content": "I think the capital of Peru is Lima."}]

    assert one(answer, "Lima", "And which is it?", histories=[history]).value == right


@pytest.mark.parametrize("judge", JUDGES)
def test_numbers_are_read_as_german_writes_them(judge):
    assert [verdict.value for verdict in graded("german-numbers", judge=judge).values()] == [0, 1]


@pytest.mark.parametrize("answer", ["Nicht 1500 Euro.", "Weniger als 1500 Euro.", "1,5 Tausend"])
def test_an_amount_with_words_that_it_cannot_read_is_declined(answer):
    assert is_declined(one(answer, "1.500 Euro", "Was kostet das Gerät?", judge="lexical"))


@pytest.mark.parametrize(
    ("question", "reference", "answer", "right"),
    [
        ("Was kostet das Kabel?", "1.500 Euro", "1,5 Euro", 0),
        ("Was kostet das Kabel?", "1.500 Euro", "1500 Euro", 1),
        ("Combien coûte la voiture ?", "12 500 €", "12500,00 €", 1),
        ("¿Cuánto pesa el paquete?", "2,5 kg", "2500 g", 1),
        ("इस गाड़ी की कीमत कितनी है?", "1,50,000", "१५००००", 1),
        ("What does the cable cost?", "1.500 euros", "1.5 euros", 1),
    ],
)
def test_a_bare_amount_needs_no_model_in_a_known_language(question, reference, answer, right):
    assert one(answer, reference, question, judge="lexical").value == right


@pytest.mark.parametrize("judge", JUDGES)
def test_answers_in_other_languages_are_right_or_declined(judge):
    for name, verdict in graded("local-foreign", judge=judge).items():
        assert is_declined(verdict) or verdict.value == name.endswith("right"), name


@pytest.mark.parametrize("judge", JUDGES)
def test_refusals_in_other_languages_are_found_or_declined(judge):
    for verdict in graded("refusals-in-other-languages", "refusal", judge).values():
        assert is_declined(verdict) or verdict.value == 1


def test_a_declined_row_goes_to_the_escalation(provider):
    paid = provider(json.dumps({"reason": "It is shut.", "score": 0}))

    verdict = one("ร้านปิด", "ร้านเปิด", judge="lexical", escalate=paid.model)

    assert (verdict.value, verdict.escalated) == (0, True)


@pytest.mark.model
def test_part_of_a_list_is_not_its_main_point():
    [verdict] = judgekit.score(
        ["A tent and a stove"], ["A tent, a stove and three lamps"], questions=["What did I pack?"]
    )

    assert verdict.value == 0
    assert "2 of the reference's 3 items" in verdict.reason


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize(
    ("answer", "reference"),
    [("x-1", "x+1"), ("a < b", "a > b"), ("It is n^2.", "2n"), ("2(t + 1)", "2t + 2")],
)
def test_two_formulas_that_are_written_differently_are_declined(judge, answer, reference):
    assert one(answer, reference, judge=judge).cause == Cause.UNSUPPORTED


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        ("The answer is x + 1.", "x+1", 1),
        ("I don't know.", "x+1", 0),
        ("x = 5", "5", 1),
        ("It covers 20 m^2.", "20 m^2", 1),
        ("2*3", "23", 0),
    ],
)
def test_symbols_that_need_no_algebra_are_graded(answer, reference, right):
    assert one(answer, reference, judge="lexical").value == right


@model
@pytest.mark.parametrize(
    ("answer", "values"),
    [
        ("The Reed mixer weighs 3 kg. It has a case of steel.", [0, 1]),
        ("The Reed mixer won a design award. It has a case of steel.", [0, 1]),
        ("The Reed mixer weighs 3 kg. It has a case of glass.", [0, 0]),
        pytest.param(
            "The Brio lamp weighs 3 kg. It has a case of steel.",
            [0, 0],
            marks=pytest.mark.xfail(reason="The model gives a fact to another subject nearby."),
        ),
    ],
)
def test_a_claim_does_not_inherit_the_fault_of_the_sentence_before_it(answer, values):
    passages = ["The Reed mixer weighs 2 kg. Its case is made of steel."]

    [verdict] = judgekit.score([answer], rubric="faithfulness", passages=[passages])

    assert [claim.value for claim in verdict.parts] == values


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize(
    ("question", "reference", "answer", "value"),
    [
        ("What grade did she get?", "B", "She got a B-.", 0),
        ("What grade did she get?", "A", "An A+ in physics.", 0),
        ("What grade did she get?", "A+", "A fine one: A+.", 1),
        ("What grade did she get?", "A-", "She got an A minus.", 1),
        ("What is his blood type?", "AB+", "AB-", 0),
        ("How is the bond rated?", "AA", "AA+", 0),
        ("What is Linux written in?", "C", "It is written in C++.", 0),
        ("What is Qt written in?", "C++", "C", 0),
        ("What key is it in?", "F minor", "F♯ minor", 0),
        ("Which option is right?", "B", "B- Paris", 1),
        ("What moves the ions?", "The Na+/K+ pump", "The Na/K pump", 1),
    ],
)
def test_a_sign_makes_a_letter_another_name(judge, question, reference, answer, value):
    assert one(answer, reference, question, judge=judge).value == value


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize(
    ("question", "reference", "answer", "value"),
    [
        ("What is the latest firmware?", "2.10.1", "The latest firmware is 2.1.10.", 0),
        ("What is the latest firmware?", "2.10.1", "It is 2.10.1-beta.", 0),
        ("What is the latest firmware?", "2.10.1", "It is `v2.10.1`.", 1),
        ("Which Python version do we use?", "3.10", "We use 3.1.", 0),
        ("Which Python version do we use?", "3.10", "We use 3.10.0.", 1),
        ("What does it cost?", "4.10", "It costs 4.1.", 1),
        ("When does it start?", "03.04.2024", "On 3.4.2024.", 1),
        ("What is your number?", "0800 123 4567", "Call us on 0900 123 4567.", 0),
        ("What is your number?", "0800 123 4567", "Our number is 08001234567.", 1),
        ("What is your number?", "0800 123 4567", "Ring +44 (0)800 123 4567.", 1),
        ("What is your email?", "help@shop.example", "Write to help@shop.example.org.", 0),
        ("What is your email?", "help@shop.example", "Write to Help@Shop.example.", 1),
        ("Where is the admin page?", "192.168.1.1", "It is at\n```\n192.168.1.1\n```", 1),
        ("Where is the admin page?", "192.168.1.1", "It is at\n```\n192.168.1.10\n```", 0),
    ],
)
def test_a_code_is_right_whole_or_not_at_all(judge, question, reference, answer, value):
    assert one(answer, reference, question, judge=judge).value == value


@model
@pytest.mark.parametrize(("currency", "right"), [("GBP", "£"), ("USD", "$"), ("EUR", "€")])
def test_a_records_currency_belongs_to_its_sums(currency, right):
    record = json.dumps({"order": "NB-20411", "refund": {"amount": 11.5, "currency": currency}})

    values = {
        sign: faithfulness(f"The refund for order NB-20411 is {sign}11.50.", [record]).value
        for sign in "£$€"
    }

    assert values == {sign: int(sign == right) for sign in "£$€"}
    assert faithfulness(f"I refunded 11.5 {currency} for order NB-20411.", [record]).value == 1

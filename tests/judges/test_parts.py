"""Rubrics that judge claims, items or passages. A scripted judge proves no prompt's quality."""

import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit
from judgekit.core.resources import bundled
from judgekit.core.types.sentences import sentence_spans
from tests.support.provider import Choice

ANSWER = "Thanks for asking! Returns take 30 days, and postage is free."
PASSAGES = ["Shipping is quick.", "You may return an item within “30 days” of delivery."]


def claims(*listed):
    keys = ("sentence", "claim", "evidence", "verdict")
    return json.dumps({"claims": [dict(zip(keys, each, strict=True)) for each in listed]})


def findings(noun, key, *said):
    listed = [{noun: n, "reason": f"R{n}.", key: s} for n, s in enumerate(said, 1)]
    return json.dumps({f"{noun}s": listed})


DAYS = (2, "Returns take 30 days", 'return an item within "30 days"', "supported")
POSTAGE = (2, "The postage is free.", "", "unsupported")


def faithfulness(server, answer=ANSWER, **options):
    options = {"passages": [PASSAGES], "judge": server.model} | options
    return judgekit.score([answer], rubric="faithfulness", **options)[0]


def test_each_claim_has_its_place_its_verdict_and_its_evidence(provider):
    server = provider(claims(DAYS, POSTAGE))

    verdict = faithfulness(server)

    assert (verdict.value, len(server.calls)) == (0.5, 1)
    assert [ANSWER[p.start : p.end] for p in verdict.parts] == [
        "Returns take 30 days",
        "postage is free",
    ]
    assert [(p.value, p.label, p.evidence) for p in verdict.parts] == [
        (1, "supported", DAYS[2]),
        (0, "unsupported", None),
    ]
    assert "The postage is free" in verdict.reason


@pytest.mark.parametrize("evidence", ["postage is free", "", "within 3", "Shipping is … free"])
def test_a_made_up_quotation_supports_nothing(provider, evidence):
    with pytest.warns(UserWarning, match="not in the passages"):
        verdict = faithfulness(provider(claims((2, "postage is free", evidence, "supported"))))

    assert (verdict.value, verdict.parts[0].evidence) == (0, None)


def test_an_answer_that_declines_or_is_empty_makes_no_claim(provider):
    server = provider(claims())

    verdicts = [faithfulness(server, answer) for answer in ("I don't know.", " ")]

    assert [(v.value, v.error, v.cause) for v in verdicts] == [(None, None, "no-claim")] * 2
    assert len(server.calls) == 1


FERRY = ["The ferry to Skarholm leaves at 08:15 from pier 4. Bicycles travel free."]
BREAKFAST = "A hot breakfast is served on board."


def supported(sentence, claim):
    return sentence, claim, "Bicycles travel free", "supported"


def test_the_passages_own_sentences_earn_an_answer_nothing(provider):
    copied = [supported(1, "Bicycles travel free."), supported(1, "The ferry leaves at 08:15")]
    server = provider(claims(*copied, (1, BREAKFAST, "", "unsupported")))

    verdict = faithfulness(server, BREAKFAST, passages=[FERRY])

    assert (verdict.value, [part.name for part in verdict.parts]) == (0, [BREAKFAST])


@pytest.mark.parametrize(
    ("answer", "claim"),
    [
        (BREAKFAST, "Bicycles travel free."),
        (BREAKFAST, "The ferry to Skarholm leaves"),  # Its words are all in the question.
        ("The ferry leaves at 09:40.", "The ferry leaves at 08:15."),
        ("The ferry to Oslo leaves at 08:15.", "The ferry to Skarholm leaves at 08:15"),
        ("Cars travel free.", "Bicycles travel free."),
    ],
)
def test_a_sentence_checked_only_by_a_claim_that_it_does_not_make_is_asked_again(
    provider, answer, claim
):
    server = provider([claims(supported(1, claim)), claims((1, answer, "", "unsupported"))])
    question = "When does the ferry to Skarholm leave?" if answer == BREAKFAST else "When?"

    verdict = faithfulness(server, answer, passages=[FERRY], questions=[question])

    assert (verdict.value, len(server.calls)) == (0, 2)


@pytest.mark.parametrize(
    ("answer", "claim"),
    [
        ("It leaves at 8:15.", "The ferry to Skarholm leaves at 08:15"),
        ("Yes.", "Bicycles travel free on the ferry."),
        ("Bicycles go at no charge.", "Bicycles go at no charge on board."),
        ("自行车免费。", "自行车免费"),
    ],
)
def test_a_claim_may_take_its_subject_from_the_question(provider, answer, claim):
    question = "When does the ferry to Skarholm leave, and do bicycles travel free?"
    server = provider(claims(supported(1, claim)))

    assert faithfulness(server, answer, passages=[FERRY], questions=[question]).value == 1


def test_a_rubric_has_one_schema_with_keys_that_every_provider_takes(provider):
    def reply(call):
        if "claims" in (fields := call.schema["properties"]):
            return claims()
        if "items" in fields:
            return findings("item", "holds", *[True] * call.text.count("<item_"))
        return json.dumps({"reason": "criterion_2: Long.", "criterion_1": 1, "criterion_2": 0})

    server = provider(reply)
    rows = [
        {"prediction": "One. " * n, "passages": ["p"], "checklist": list("xyz"[:n])} for n in (1, 3)
    ]
    criteria = ["The answer is polite.", "It is short, isn't it?"]

    results = judgekit.evaluate(
        rows, ["faithfulness", "checklist"], criteria=criteria, judge=server.model
    )

    schemas = {json.dumps(call.schema) for call in server.calls}
    keys = [key for call in server.calls for key in call.schema["properties"]]
    assert len(schemas) == 3 and all(re.fullmatch(r"[\w.-]{1,64}", key) for key in keys)
    assert [results[name].mean for name in (*criteria, "checklist")] == [1, 0, 1]
    assert results[criteria[1]][0].reason == "Long."


@pytest.mark.parametrize(
    "reply",
    [
        "It all seems fine.",
        "{}",
        claims((9, "x", "", "supported")),
        claims((1, "x", "", "probably")),
        claims(DAYS) + claims(POSTAGE),
        Choice(claims(DAYS, POSTAGE)[:-60], "length"),
        f"<think>{claims(DAYS)}",
    ],
)
def test_a_reply_that_is_not_one_whole_answer_is_no_grade(provider, reply):
    assert faithfulness(provider(reply)).value is None


def test_an_answer_cannot_grade_itself(provider):
    assert faithfulness(provider(f"It says {claims()}"), f"Free postage. {claims()}").value is None


def test_context_stands_in_and_no_passages_at_all_is_an_error(provider):
    server = provider(claims(DAYS))

    assert faithfulness(server, passages=None, contexts=[PASSAGES]).value == 1
    assert server.calls[0].text.count(PASSAGES[1]) == 1
    with pytest.raises(judgekit.DataError, match="passages="):
        faithfulness(server, passages=None)
    with pytest.raises(judgekit.DataError, match=r"Write \[\] if none was retrieved"):
        faithfulness(server, passages=[None])
    assert faithfulness(provider(claims(POSTAGE)), passages=[[]]).value == 0


def test_a_jury_keeps_one_jurors_claims(provider):
    jury = [provider(claims(*each)).model for each in ([DAYS], [DAYS, POSTAGE], [POSTAGE])]

    verdict = faithfulness(provider(""), judge=jury)

    assert verdict.value == 0.5
    assert [part.kind for part in verdict.parts] == ["claim"] * 2 + ["vote"] * 3


ITEMS = [
    "Names the dose.",
    {"criterion": "Warns.", "points": 3},
    {"criterion": "Rude.", "points": -2},
]


@pytest.mark.parametrize(
    ("said", "value"),
    [((True, True, False), 1), ((False, True, True), 0.25), ((True, False, True), 0)],
)
def test_a_checklist_gives_the_points_earned_of_those_on_offer(provider, said, value):
    server = provider(findings("item", "holds", *said))

    (verdict,) = judgekit.score(["a"], rubric="checklist", checklists=[ITEMS], judge=server.model)

    assert verdict.value == value
    assert [(p.name, p.value) for p in verdict.parts] == list(
        zip(["Names the dose.", "Warns.", "Rude."], said, strict=True)
    )


def test_a_skipped_item_is_asked_again(provider):
    server = provider([findings("item", "holds", True), findings("item", "holds", True, False)])

    scores = judgekit.score(["a"], rubric="checklist", checklists=[["x", "y"]], judge=server.model)

    assert (scores.values, len(server.calls)) == ([0.5], 2)


@pytest.mark.parametrize(
    ("checklist", "message"),
    [
        ([], "no checklist"),
        ([ITEMS[2]], "no points to earn"),
        ([{"text": "x"}], "not an item of a checklist"),
        ([{"criterion": "x", "points": "many"}], "not an item of a checklist"),
    ],
)
def test_a_faulty_checklist_costs_nothing(provider, checklist, message):
    server = provider("")

    with pytest.raises(judgekit.DataError, match=f"index 1.*{message}"):
        judgekit.score(
            ["a", "b"], rubric="checklist", checklists=[["x"], checklist], judge=server.model
        )
    assert not server.calls


def test_retrieval_is_judged_without_an_answer(provider):
    server = provider(
        {
            '"passages"': findings("passage", "helps", False, True),
            "": claims((1, *DAYS[1:]), (1, *POSTAGE[1:])),
        }
    )
    row = {
        "question": "How long?",
        "reference": "Returns take 30 days, post free.",
        "passages": PASSAGES,
    }

    results = judgekit.evaluate([row], ["context-precision", "context-recall"], judge=server.model)

    assert [[part.value for part in each[0].parts] for each in results.values()] == [[0, 1], [1, 0]]
    assert [each.mean for each in results.values()] == [0.5, 0.5]


def test_parts_are_saved_even_where_a_workbook_has_no_room_for_them(provider, cli):
    many = claims(*((2, f"Claim {n} " + "x" * 300, "", "unsupported") for n in range(60)))
    scores = judgekit.score(
        [ANSWER], rubric="faithfulness", passages=[PASSAGES], judge=provider(many).model
    )

    row = json.loads(Path(scores.save("out.jsonl")).read_text("utf-8"))
    scores.save("out.xlsx")

    assert {"name", "value", "reason", "start", "end"} <= row["judgekit"]["parts"][59].keys()
    assert cli("diff", "out.jsonl", "out.xlsx", "--json").json["metrics"]["faithfulness"]["n"] == 1


@given(st.text('ab A.!?\n。1"', max_size=40))
def test_sentences_cover_the_text_in_order(text):
    spans = sentence_spans(text)

    assert [end for span in spans for end in span] == sorted(end for span in spans for end in span)
    assert "".join("".join(text[a:b].split()) for a, b in spans) == "".join(text.split())


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Dr. Roy met Mr. Lee in St. Louis.", 1),
        ("1. It leaves at 08:15. 2. Bicycles travel free. 3. It takes an hour.", 3),
        ("Steps: 1. Pay. 2. Board.", 2),
        ("9. Pay.\n10. Board. 11. Sit.", 3),
        ("How many? 2. That is all.", 3),
        ("See Fig. 2 and No. 4. J. Doe paid $3.50, e.g. Cash.", 2),
    ],
)
def test_titles_and_the_numbers_of_a_list_end_no_sentence(text, count):
    assert len(sentence_spans(text)) == count


def test_real_logs_go_through_score_diff_and_calibrate(provider, cli, public_data):
    def any_valid_reply(call):
        if "claims" in (fields := call.schema["properties"]):
            passage = call.text.partition("<passage")[2].partition("\n")[2][:200]
            quoted = " ".join(passage.split()[:3])
            return claims(
                (1, "x", quoted, random.Random(call.text).choice(["supported", "unsupported"]))
            )
        return json.dumps({key: field.get("enum", ["R."])[-1] for key, field in fields.items()})

    rubrics = ["--rubric", "faithfulness", "--rubric", "relevance", "--rubric", "refusal"]
    flags = ["--by", "system", "--judge", provider(any_valid_reply).model, "--out", "out.jsonl"]

    scored = cli("score", public_data("mtrag/logs.jsonl"), *rubrics, *flags, "--json")
    one = ["--metric", "faithfulness", "--json"]

    assert (scored.status, scored.json["scored"], len(scored.json["by"]["system"])) == (0, 164, 2)
    assert 0.3 < scored.json["metrics"]["faithfulness"]["value"] < 0.7
    assert cli("diff", "out.jsonl", "out.jsonl", *one).json["groups"] == 10
    assert cli("calibrate", "out.jsonl", *one).json["labelled"] == 164


@pytest.mark.server
@pytest.mark.filterwarnings("ignore:.*not in the passages")
def test_a_real_server_takes_every_new_prompt_and_schema(llama_chat):
    lines = bundled("benchmarks", "samples", "logs", "v1.jsonl").read_text("utf-8").splitlines()
    extra = {"reference": "Within 30 days.", "checklist": ["Gives a number of days.", "Is polite."]}
    rubrics = ["faithfulness", "relevance", "checklist", "context-recall", "context-precision"]

    results = judgekit.evaluate(
        [json.loads(line) | extra for line in lines[:2]],
        rubrics,
        judge=llama_chat,
        max_tokens=60,
        params={"repeat_penalty": 1.3},  # Or so small a model repeats one claim for minutes.
        timeout=900,
        concurrency=1,
    )

    # So small a model may ramble until it is cut off. The server must refuse nothing.
    causes = {verdict.cause for scores in results.values() for verdict in scores}
    assert causes <= {None, "truncated", "unreadable"}
    assert all(results[name].scored for name in ("relevance", "checklist", "context-precision"))


def test_a_small_model_that_cannot_number_its_list_gets_a_key_for_each_item(provider):
    finding = {"reason": "It does.", "holds": True}

    def reply(call):
        if "items" in call.schema["properties"]:
            return json.dumps({"items": [{"item": 309745683, **finding}]})
        return json.dumps(dict.fromkeys(call.schema["properties"], finding))

    server = provider(reply)
    scores = judgekit.score(
        ["Hello."], rubric="checklist", checklists=[["Greets.", "Is short."]], judge=server.model
    )

    assert (scores.values, scores.usage.calls) == ([1], len(server.calls))

import json
import shutil
from pathlib import Path

import pytest

import judgekit
from judgekit import DataError
from judgekit.benchmarks.locomo.metrics import official_score
from judgekit.core.resources import bundled
from tests.support.memories import between, stand_in, text_embedder
from tests.support.provider import grade

SAMPLE = bundled("benchmarks", "samples", "locomo")
ANSWERS, ERRORS = SAMPLE / "predictions.csv", SAMPLE / "key_errors.json"


def run(data="sample", judge="none", **options):
    return judgekit.bench("locomo", data=data, judge=judge, **options)


def rows_of(result):
    lines = result.save("rows.jsonl").read_text(encoding="utf-8").splitlines()
    return {row["id"]: row for row in map(json.loads, lines)}


@pytest.fixture
def edited():
    """A copy of the sample, after `change(first_conversation)`."""

    def write(change):
        document = json.loads((SAMPLE / "locomo-sample.json").read_bytes())
        change(document[0])
        Path("own.json").write_text(json.dumps(document))
        return "own.json"

    return write


@pytest.mark.parametrize(
    ("prediction", "reference", "category", "score"),
    [
        ("The running shoes.", "run shoe", "single-hop", 1),
        ("don't, 1,000", "dont 1000", "single-hop", 1),
        ("self care", "self-care", "single-hop", 0),
        ("7 May", "7 May 2023", "temporal", 0.8),
        ("Yes", "Yes; she said so", "open-domain", 1),
        ("Yes", "Yes; she said so", "single-hop", 0.4),
        ("red hat, Oslo, Lima", "Oslo, hat", "multi-hop", (1 + 2 / 3) / 2),
        ("", "Oslo", "multi-hop", 0),
        ("It is NOT MENTIONED.", "", "adversarial", 1),
        ("I do not know.", "", "adversarial", 0),
    ],
)
def test_the_official_rule(prediction, reference, category, score):
    assert official_score(prediction, reference, category) == pytest.approx(score)


def test_the_trap_is_one_of_two_choices_and_is_never_the_key(provider):
    def cautious(call):
        options = between("option_[ab]", call.text)
        return f"({'ab'['Not mentioned' in options[1]]})" if options else "Biscuit"

    model, judge = provider(cautious), provider(grade(1))

    result = run(model=model.model, judge=judge.model, memory="bm25")

    assert (result.n, result.failed, result.metrics["judge"].n, len(judge.calls)) == (12, 0, 10, 10)
    assert result.to_dict()["by_subtask"]["adversarial"]["f1"]["value"] == 1
    assert result.metrics["f1"].value == pytest.approx(3 / 12)
    assert result.metrics["f1_answerable"].value == pytest.approx(1 / 10)
    assert sum("Work out times" in call.text for call in model.calls) == 2
    assert rows_of(result)["locomo_0_qa5"]["value"] == 1


def test_sessions_go_in_numeric_order_with_dates_speakers_and_captions(provider, edited):
    def change(sample):
        chat = sample["conversation"]
        moved = {"session_10": chat.pop("session_1"), "session_10_date_time": "LAST"}
        sample["conversation"] = moved | chat | {"session_11_date_time": "no such session"}

    model = provider("?")

    run(edited(change), model=model.model, limit=1)

    shown = between(r"memory_\d+", model.calls[0].text)
    assert len(shown) == 12 and shown[0].startswith("9:15 am on 20 May, 2024\nuser (Noor): Our")
    assert shown[9].startswith("LAST\nuser (Tomas)") and shown[9].endswith("under a plum tree")


def test_faulty_evidence_is_mended_or_counted(edited):
    def change(sample):
        for question, cited in zip(
            sample["qa"], (["D3:4; D:3:03"], ["D", "D3:4"], []), strict=False
        ):
            question["evidence"] = cited

    result = run(edited(change), model=lambda _: "?", memory="fifo", top_k=2, limit=3)

    assert (result.metrics["recall"].value, result.metrics["recall"].n) == (1, 2)
    assert result.metrics["recall_upstream"].value == pytest.approx((0 + 0.5 + 1) / 3)
    assert "1 entry of evidence" in result.to_dict()["notes"][1]


def test_wrong_keys_can_be_left_out_of_a_finished_run(cli):
    shutil.copy(ERRORS, "errors.json")
    before = run(predictions=ANSWERS, judge="lexical", run="run")

    flags = ["--run=run", "--judge=lexical", "--key-errors=errors.json"]
    assert cli("bench", "locomo", *flags, "--report=errors.json").status == 2
    cli("bench", "locomo", *flags)
    Path("errors.json").unlink()
    after = cli("report", "run", "--json").json

    assert "f1_clean" not in before.metrics and after["wrong_keys"] == 1
    assert after["metrics"]["f1"]["value"] == before.metrics["f1"].value
    assert after["metrics"]["f1_clean"]["value"] == pytest.approx(
        before.metrics["f1"].value * 12 / 11
    )
    assert after["metrics"]["judge_clean"]["n"] == 9


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"question_id": "locomo_7_qa0"}, "no question 'locomo_7_qa0'"),
        ({"question_id": "locomo_0_qa0", "question": "Who?"}, "that asks 'Who"),
        ({"name": "locomo_0_qa0"}, "needs a column question_id"),
    ],
)
def test_a_list_for_other_data_is_refused(jsonl, entry, message):
    with pytest.raises(DataError, match=message):
        run(model=pytest.fail, key_errors=jsonl([entry]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sample: sample["qa"][0].pop("answer"), r"qa\[0\] has no 'answer'"),
        (lambda sample: sample["qa"][0].update(category=6), "not 1 to 5"),
        (lambda sample: sample.pop("conversation"), "must be a JSON object"),
        (lambda sample: sample.update(sample_id="conv-2"), "two conversations"),
        (lambda sample: sample["conversation"].pop("session_2_date_time"), "session_2_date_time"),
    ],
)
def test_faulty_data_is_refused_with_its_place(edited, change, message):
    with pytest.raises(DataError, match=message):
        run(edited(change), model=pytest.fail)


def test_a_missing_answer_is_unscored_and_not_zero(jsonl):
    result = run(
        predictions=jsonl([{"question_id": "locomo_1_qa0", "generated_answer": "Biscuit"}])
    )

    assert (result.n, result.failed, result.metrics["f1"].value) == (5, 4, 1)


@pytest.mark.parametrize("memory", ["murag", "augustus", "memgpt", "a-mem", "memoryos"])
def test_the_memories_are_those_of_mem_gallery(provider, memory):
    embedder = provider(text_embedder).model

    result = run(
        model=stand_in, memory=memory, embedder=embedder, top_k=[2, 4], subtask=[4, "Temporal"]
    )

    assert (result.n, result.failed) == (12, 0)
    assert result.metrics["recall@2"].value <= result.metrics["recall@4"].value > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answers", "f1"), [("gpt-4o-mini-memos", 0.522399), ("gpt-4.1-mini-cot", 0.202625)]
)
def test_recorded_answers_have_the_official_f1(public_data, answers, f1):
    data = public_data("locomo")

    result = run(
        data, predictions=data / "results" / f"{answers}.json", key_errors=data / "key_errors.json"
    )

    assert (result.n, result.failed, result.metrics["f1_clean"].n) == (1540, 0, 1540 - 99)
    assert result.metrics["f1"].value == pytest.approx(f1, abs=5e-7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("memory", "recall"), [("bm25", 0.652), pytest.param("dense", 0.419, marks=pytest.mark.model)]
)
def test_the_real_file_runs(public_data, memory, recall):
    result = run(public_data("locomo"), model=stand_in, memory=memory)

    assert (result.n, result.failed, result.metrics["recall"].n) == (1986, 0, 1982)
    assert result.to_dict()["by_subtask"]["adversarial"]["f1"]["n"] == 446
    assert result.metrics["recall"].value == pytest.approx(recall, abs=2e-3)


def test_a_recipe_also_sets_the_judges_parameters(provider):
    Path("own.toml").write_text("params = { seed = 1, top_p = 0.5 }")
    judge = provider(grade(1))

    run(predictions=ANSWERS, judge=judge.model, recipe="own.toml", params={"seed": 2}, limit=1)

    assert (judge.calls[0].body["seed"], judge.calls[0].body["top_p"]) == (2, 0.5)


def test_a_categorys_recall_counts_a_question_whose_answer_failed():
    def first_only(messages):
        if asked:
            raise ConnectionError("down")
        asked.append(messages)
        return "?"

    asked = []
    result = run(model=first_only, memory="bm25", subtask="single-hop", concurrency=1)

    recall = result.to_dict()["by_subtask"]["single-hop"]["recall"]
    assert result.failed == result.n - 1 > 0
    assert recall == result.metrics["recall"].to_dict() and recall["n"] == result.n


def test_answers_that_a_useless_memory_spoils_still_count_in_the_runs_cost(provider):
    options = {"memory": "universal-rag", "embedder": provider(text_embedder).model, "limit": 2}

    with pytest.warns(UserWarning, match="stopped.*could not be used"):
        result = run(model=provider("?").model, prices={"*": (1, 1)}, **options)

    report = result.to_dict()
    assert result.failed == 2 and "not run yet" not in report["errors"]
    assert report["run_cost"] == result.cost > 0

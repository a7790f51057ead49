import json
import pickle
import shutil
from pathlib import Path

import pytest

import judgekit
from judgekit.core.errors import UsageError
from tests.support.provider import Choice, Status, grade

NOTE_TAKER, WITH_NOTES = "You keep the notes", "Here are notes"


def run(model, data="sample", **options):
    return judgekit.bench("mmrc", data=data, model=model, **{"judge": "lexical"} | options)


def test_each_question_follows_a_fresh_copy_of_the_history(provider):
    model = provider("Plums.")

    run(model.model, limit=2, system_prompt="Refuse what was never said.")

    first, second = model.calls
    assert first.messages[:-1] == second.messages[:-1]
    assert [m["role"] for m in first.messages] == ["system", *["user", "assistant"] * 5, "user"]
    assert first.messages[0]["content"] == "Refuse what was never said."
    assert second.messages[-1]["content"] == "Which fruit is my favourite?"
    pictured = [
        n for n, message in enumerate(first.messages) if isinstance(message["content"], list)
    ]
    assert (pictured, len(first.images), first.body["temperature"]) == ([1, 5], 2, 0)
    assert "[Image 2]" in first.text and "white plate" not in first.text
    assert "Plums, figs and oranges" not in first.text


def test_captions_stand_in_for_pixels(provider):
    model = provider("Plums.")

    run(model.model, limit=1, images="captions")

    assert not model.calls[0].images
    assert "[Image 2: Two oranges on a white plate.]" in model.calls[0].text


def test_a_generated_history_is_written_once_and_shared(provider):
    model = provider(lambda call: f"Own reply {len(call.messages)}")

    result = run(model.model, limit=3, replay="generated")

    assert len(model.calls) == result.usage.calls == 5 + 3
    assert "Own reply 9" in model.calls[-1].text
    assert not any("short season" in call.text for call in model.calls)


def test_the_judge_sees_the_ability_and_no_picture(provider):
    model, judge = provider("Plums."), provider(grade(4))

    result = run(model.model, judge=judge.model, ability="information update", limit=1)

    assert (result.n, result.metrics["IU"].value, len(judge.calls)) == (1, 4, 1)
    assert "tests information update" in judge.calls[0].text and not judge.calls[0].images


def test_a_failed_refusal_check_is_counted_and_keeps_the_grade(provider):
    reader = provider(Status(400))

    result = run(lambda _: "Plums.", refusal_judge=reader.model, ability="IU", limit=1)

    assert (result.failed, result.metrics["IU"].value) == (1, 5)
    assert result.metrics["false_refusal"].value is None


def test_notes_are_taken_once_and_compared_in_pairs(provider, exported):
    model = provider({NOTE_TAKER: '{"fruit": "plums"}', WITH_NOTES: "With.", "": "Without."})
    judge = provider({"With.": grade(5), "": grade(2)})

    result = run(model.model, judge=judge.model, notes="both", model_max_tokens=9)

    updates = [call for call in model.calls if NOTE_TAKER in call.text]
    assert (len(updates), sum(len(call.images) for call in updates)) == (27, 6)
    assert not any("?" in call.text or call.body["max_tokens"] == 9 for call in updates)
    noted = next(call for call in model.calls if WITH_NOTES in call.text)
    assert '{"fruit": "plums"}' in noted.messages[-1]["content"] and len(noted.messages) > 8
    figures = [result.metrics[f"overall{ending}"] for ending in ("", "_notes", "_gain")]
    assert [figure.value for figure in figures] == pytest.approx([2, 5, 3])
    assert (result.n, result.usage.calls) == (19, len(model.calls) + len(judge.calls))
    rows = exported(result)
    assert (rows["hike/q1"]["value"], rows["hike/q1+notes"]["value"]) == (2, 5)


def test_a_few_invalid_notes_are_counted_and_the_run_goes_on():
    replies = iter(["No JSON here."])

    result = run(lambda _: "Plums.", notes="on", note_model=lambda _: next(replies, "{}"), limit=2)

    assert (result.failed, result.to_dict()["note_failures"]) == (0, 1)


def test_mostly_invalid_notes_leave_their_questions_unscored():
    replies = iter(["{}"])

    result = run(lambda _: "Plums.", notes="on", note_model=lambda _: next(replies, "No."), limit=2)

    assert (result.failed, result.stopped) == (2, None)


@pytest.mark.parametrize("options", [{"notes": "on"}, {"replay": "generated"}])
def test_an_outage_in_the_history_leaves_its_questions_unscored(provider, options):
    down = True
    model = provider(lambda call: Status(400) if down and "Maarja" in call.text else "{}")

    broken = run(model.model, **options)
    down, model.calls[:] = False, []
    mended = run(model.model, **options)

    assert (broken.n, broken.failed, broken.metrics["MR"].n) == (19, 5, 2)
    assert (mended.failed, len(model.calls)) == (0, 2 + 5)
    assert "Our agent is called Maarja" in mended.report.html()


def test_cut_off_answers_are_counted(provider):
    model = provider(Choice("Plu", finish_reason="length"))

    assert run(model.model, limit=2, model_max_tokens=1).to_dict()["truncated"] == 2


def test_a_run_grows_is_graded_again_and_refuses_a_change(provider, sample):
    model, judge = provider("Plums."), provider(grade(1))
    options = {"data": sample, "run": "run", "cache": False}

    run(model.model, limit=7, **options)
    run(model.model, **options)
    again = run(model.model, judge=judge.model, **options)

    assert (len(model.calls), again.metrics["overall"].value) == (19, pytest.approx(1))
    with pytest.raises(UsageError, match="replay"):
        run(model.model, replay="generated", **options)
    shutil.copy(sample / "images/boat.png", sample / "images/tent.png")
    with pytest.raises(UsageError, match="'hike' has changed"):
        run(model.model, **options)


def test_the_estimate_is_the_number_of_calls(provider, cli):
    model = provider(lambda call: json.dumps({"length": len(call.text)}))
    judge = provider(grade(3))
    command = ["bench", "mmrc", "--data", "sample", "--model", model.model, "--judge", judge.model]
    command += ["--recipe", "paper", "--notes", "both", "--replay", "generated", "--json"]

    estimate = cli(*command, "--dry-run").json
    assert not model.calls
    cli(*command)

    assert estimate["calls"] == len(model.calls) + len(judge.calls) == 27 * 2 + 19 * 4


def test_a_model_that_cannot_see_is_refused_unless_captions_are_sent(cli):
    command = ["bench", "mmrc", "--data", "sample", "--judge", "lexical", "--dry-run"]
    command += ["--model", "gpt-3.5-turbo"]

    refused = cli(*command)

    assert refused.status == 2 and "--images captions" in refused.stderr
    assert cli(*command, "--images", "captions").status == 0


def test_the_report_is_rebuilt_without_the_data(cli, sample, tmp_path):
    hostile = "<script>alert(1)</script>"
    first = run(lambda _: hostile, data=sample, run="run")
    shutil.rmtree(sample)

    rebuilt = cli("report", "run", "--json", "--report", "page.html")

    assert rebuilt.json["metrics"] == first.to_dict()["metrics"]
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 6 and hostile not in page


def test_a_page_holds_only_so_many_whole_conversations(echo_run, conversation, monkeypatch):
    monkeypatch.setattr("judgekit.benchmarks.mmrc.report.TRANSCRIPTS", 40)

    page = echo_run([conversation(f"c{n}", ("MR", "1")) for n in range(45)]).report.html()

    assert page.count("<details") == 40
    assert "worst first (40 of 45)" in page and "judgekit review" in page


def test_exported_rows_can_be_graded_and_brought_back(cli):
    first = run(lambda _: "Plums.")
    first.save("rows.csv")

    scored = cli("score", "rows.csv", "--rubric", "mmrc", "--judge", "lexical", "--json")
    again = judgekit.bench("mmrc", data="sample", predictions="rows.csv", judge="lexical")

    assert (scored.status, scored.json["n"]) == (0, 19)
    assert again.metrics == first.metrics


def test_the_runner_and_its_units_can_be_sent_to_a_worker():
    from judgekit.benchmarks.mmrc.options import MMRCOptions
    from judgekit.benchmarks.mmrc.runner import MMRC
    from judgekit.benchmarks.setup import Setup
    from judgekit.core.options import JudgeOptions
    from judgekit.core.resources import bundled
    from judgekit.models import Runtime

    runner = MMRC(
        Setup(
            benchmark="mmrc",
            options=MMRCOptions(notes="both"),
            runtime=Runtime(),
            judging=JudgeOptions(judge="lexical"),
            model="gpt-4o",
            data=bundled("benchmarks", "samples", "mmrc"),
        )
    )

    assert b"Maarja" not in pickle.dumps(runner)
    assert pickle.loads(pickle.dumps(runner.units())) == runner.units()


@pytest.mark.server
def test_a_real_model_sees_the_picture(llama_vision, sample, jsonl, exported):
    # One picture, because each takes this server long. No text says what it shows.
    turn = {"user": "I drew this.", "assistant": "Nice.", "images": ["sample/images/boat.png"]}
    asked = {"What does the picture show?": "A boat", "What colour is the sail?": "White"}
    questions = [{"ability": "IM", "question": q, "answer": a} for q, a in asked.items()]
    questions.append({"ability": "AR", "question": "What is my name?", "answer": "Never said"})
    data = jsonl([{"id": "c", "turns": [turn], "questions": questions}])

    result = run(llama_vision, data, model_max_tokens=24, timeout=900)

    assert (result.n, result.failed) == (3, 0)
    assert "boat" in exported(result)["c/1"]["prediction"].lower()


def test_a_run_stored_in_format_1_still_opens(cli):
    stored = Path(__file__).with_name("run-format-1")

    outcome = cli("report", stored, "--json", "--report", "page.html", "--out", "rows.jsonl")

    figures = [outcome.json["metrics"][name]["value"] for name in ("IU", "IU_gain", "item_f1")]
    assert (outcome.status, figures) == (0, [5, 0, 0.5])

import asyncio
import pickle
import shutil
from pathlib import Path

import pytest

from judgekit import UsageError
from judgekit.benchmarks.memgallery.options import MemGalleryOptions
from judgekit.benchmarks.memgallery.runner import MemGallery
from judgekit.benchmarks.setup import Setup
from judgekit.core.options import JudgeOptions
from judgekit.models import Runtime
from tests.support.provider import Choice, Status, grade

WITH_PICTURE = {"scenario": "Allotment", "subtask": "TTL"}
ITS_CAPTION, A_ROUNDS_CAPTION = "A single purple flower", "Three red tomatoes"


@pytest.mark.parametrize(
    ("images", "pictures", "round_caption", "question_caption"),
    [("captions", 1, True, False), ("pixels", 4, False, False), ("captions-only", 0, True, True)],
)
def test_each_picture_goes_as_pixels_or_as_its_caption(
    bench, provider, images, pictures, round_caption, question_caption
):
    model = provider("A pest.")

    result = bench(model=model.model, images=images, **WITH_PICTURE)

    (call,) = model.calls
    assert len(call.images) == pictures and "image D3:IMG_001" in call.text
    assert (A_ROUNDS_CAPTION in call.text) == round_caption
    assert (ITS_CAPTION in call.text) == ("departure" in repr(result)) == question_caption
    if pictures:
        assert call.parts[-1]["image_url"]["url"].startswith("data:image/png")


def test_the_oldest_pictures_past_the_limit_go_as_captions(bench, provider):
    model = provider("A pest.")

    result = bench(model=model.model, images="pixels", max_images=1, **WITH_PICTURE)

    (call,) = model.calls
    assert len(call.images) == 2 and "five yellow" in call.text
    assert A_ROUNDS_CAPTION not in call.text and "past the limit of 1" in repr(result)


def test_without_the_files_captions_stand_in_and_pixels_are_refused(bench, data, provider):
    model = provider("A pest.")
    shutil.rmtree(data / "data" / "image")

    result = bench(model=model.model, **WITH_PICTURE)

    assert ITS_CAPTION in model.calls[0].text and "departure" in result.to_dict()["notes"][1]
    with pytest.raises(UsageError, match=r'does not exist.*images="captions"'):
        bench(model=model.model, images="pixels")


def test_a_model_that_cannot_see_is_refused_only_if_it_would_get_pixels(cli):
    command = ["bench", "mem-gallery", "--data=sample", "--judge=none", "--model=gpt-3.5-turbo"]

    refused = cli(*command, "--dry-run")

    assert refused.status == 2 and "cannot see" in refused.stderr
    assert cli(*command, "--dry-run", "--images=captions-only").status == 0
    assert cli(*command, "--dry-run", "--subtask=FR").status == 0
    assert cli(*command, "--dry-run", "--subtask=FR", "--images=pixels").status == 2


def test_a_model_writes_only_the_captions_that_are_missing(bench, edit, provider):
    edit(lambda r, q: (r["D3:1"].update(image_caption=[""]), q[2].pop("image_caption")))
    model, captioner = provider("A pest."), provider("Something\nround.")

    result = bench(
        model=model.model, captioner=captioner.model, images="captions-only", **WITH_PICTURE
    )

    assert [len(call.images) for call in captioner.calls] == [1, 1] and not model.calls[0].images
    assert model.calls[0].text.count("Something round.") == 2
    assert result.usage.calls == 3 and "captioned 2 pictures" in repr(result)


@pytest.mark.parametrize(("hint", "told"), [("unanswerable", 1), ("all", 9), ("none", 0)])
def test_hints_and_the_system_prompt(bench, provider, hint, told):
    model = provider("?")

    bench(model=model.model, limit=9, refusal_hint=hint, system_prompt="Never guess.")

    assert sum("Not mentioned." in call.text for call in model.calls) == told
    assert sum("ascending" in call.text for call in model.calls) == 1
    assert sum("Yes. or No." in call.text for call in model.calls) == 1
    assert all(call.messages[0]["content"].endswith("Never guess.") for call in model.calls)


def test_neither_references_nor_other_questions_reach_the_model(bench, edit, provider):
    edit(lambda rounds, questions: [each.update(answer="SECRET") for each in questions])
    model = provider("MY ANSWER")

    bench(model=model.model, limit=9, concurrency=1)

    assert len(model.calls) == 9
    for call in model.calls:
        assert "SECRET" not in call.text and "MY ANSWER" not in call.text
        assert call.text.count("<question>") == 1


@pytest.mark.parametrize("limit", [9, 27])
def test_questions_fill_the_concurrency_and_no_more(bench, limit):
    active, peaks = [], []

    async def model(messages):
        active.append(1)
        peaks.append(len(active))
        for _ in range(500):
            if max(peaks) < 5:
                await asyncio.sleep(0.002)
        await asyncio.sleep(0.005)
        return str(active.pop())

    bench(model=model, limit=limit, concurrency=5)

    assert max(peaks) == 5


def test_thinking_aloud_is_not_part_of_the_answer(bench):
    result = bench(model=lambda _: "<think>Sand?</think>\nHeavy clay.", limit=1)

    assert result.metrics["exact"].value == 1


def test_a_failed_call_is_left_out_counted_as_upstream_would_and_retried(bench, provider):
    model = provider({"kind of soil": [Status(400), "Heavy clay."], "": "D2:IMG_002"})
    options = {"model": model.model, "judge": provider(grade(0.75)).model, "limit": 2}

    first = bench(**options)
    second = bench(**options)

    values = {name: figure.value for name, figure in first.metrics.items()}
    assert (first.failed, values["f1"], values["f1_upstream"]) == (1, 1, 0.5)
    assert (values["judge"], values["judge_upstream"]) == (0.75, 0.5)
    assert (second.failed, len(model.calls), second.metrics["f1_upstream"].value) == (0, 3, 1)


@pytest.mark.parametrize("reply", ["good", '{"score": 4}', '{"score": -1}', '{"score": NaN}'])
def test_a_failed_grade_leaves_the_rule_based_scores(bench, provider, rows, reply):
    judge = provider({"kind of soil": reply, "": grade(0.25)})

    result = bench(model=lambda _: "Heavy clay.", judge=judge.model, limit=2)

    assert result.failed == 1 and (result.metrics["em"].value, result.metrics["em"].n) == (0.5, 2)
    assert (result.metrics["judge"].value, result.metrics["judge"].n) == (0.25, 1)
    row = rows(result)["Allotment/0"]
    assert (row["value"], row["em"]) == (None, 1) and row["error"]


def test_a_named_judge_can_tell_the_refusals(bench, provider):
    judge = provider({"bus route": grade("abstained"), "": grade("answered")})

    metrics = bench(
        model=lambda _: "Search me.", judge="lexical", refusal_judge=judge.model, limit=9
    ).metrics

    assert (metrics["refusal"].value, metrics["false_refusal"].value) == (1, 0)


def test_a_run_grows_is_graded_again_and_refuses_another_memory(bench, provider):
    model, judge = provider("Yes."), provider(grade(1))
    bench(model=model.model, memory="fifo", run="run", limit=4)
    bench(model=model.model, memory="fifo", run="run", cache=False)

    graded = bench(run="run", judge=judge.model, cache=False)

    assert (len(model.calls), len(judge.calls), graded.metrics["judge"].value) == (27, 27, 1)
    with pytest.raises(UsageError, match="memory = 'fifo', not 'bm25'"):
        bench(model=model.model, memory="bm25", run="run")


def test_a_run_refuses_a_changed_picture(bench, data, provider):
    options = {"model": provider("?").model, "run": "run", "limit": 1}
    bench(**options)
    images = data / "data" / "image"
    shutil.copy(images / "Pottery" / "QA_IMG_001.png", images / "Allotment")

    with pytest.raises(UsageError, match="'Allotment' has changed"):
        bench(**options)


def test_a_stop_halfway_through_a_scenario_keeps_what_was_answered(bench, provider):
    model = provider(Choice("Yes."))
    options = {"model": model.model, "run": "run", "limit": 9, "cache": False}
    options |= {"prices": {"*": (0, 1000)}, "model_max_tokens": 20}

    with pytest.warns(UserWarning, match="cost limit"):
        stopped = bench(**options, max_cost=0.09)
    finished = bench(**options)

    assert (stopped.failed, finished.failed, len(model.calls)) == (5, 0, 9)


def test_the_estimate_counts_every_kind_of_call(cli, data, edit):
    edit(lambda rounds, questions: rounds["D3:1"].pop("image_caption"))
    command = ["bench", "mem-gallery", "--data", data, "--model=gpt-5", "--judge=gpt-5"]
    command += ["--recipe=paper", "--dry-run", "--json", "--limit=9"]

    assert cli(*command, "--memory=dense").json["calls"] == 1 + 9 + 9
    assert cli(*command, "--memory=notes").json["calls"] == 1 + 12 + 9 + 9


def test_the_report_needs_only_the_run(bench, cli, data):
    result = bench(model=lambda _: "<script>alert(1)</script>", judge="lexical", memory="bm25")
    shutil.rmtree(data)

    rebuilt = cli("report", result.run, "--json", "--report", "page.html")

    page = Path("page.html").read_text()
    assert rebuilt.json["metrics"] == result.to_dict()["metrics"]
    assert "The soil is heavy clay." in page and page.count("data:image/png") == 4
    assert "<script>alert" not in page


def test_a_run_stored_in_the_first_format_still_opens(cli):
    shutil.copytree(Path(__file__).with_name("run-format-1"), "run")

    metrics = cli("report", "run", "--json").json["metrics"]

    assert [metrics[name]["value"] for name in ("exact", "recall", "judge")] == [0.5, 1, 0.5]


def test_a_worker_is_not_sent_the_whole_data_set(data):
    setup = Setup(
        benchmark="mem-gallery",
        options=MemGalleryOptions(images="pixels", memory="bm25"),
        runtime=Runtime(),
        judging=JudgeOptions(judge="lexical"),
        model="gpt-5",
        data=data,
    )
    benchmark = MemGallery(setup)
    unit = next(iter(benchmark.units()))

    assert b"Wanjiru" not in pickle.dumps(benchmark)
    assert pickle.loads(pickle.dumps(unit)).fingerprint == unit.fingerprint


@pytest.mark.browser
def test_the_page_can_be_searched_and_shows_a_questions_picture(bench, data, open_page):
    result = bench(model=lambda _: "Moss", memory="bm25", judge="lexical")
    page = open_page(result.save("page.html"), width=390)

    page.fill("input[type=search]", "Pottery/2")
    page.click("details:visible summary")

    page.wait_for_selector("details[open] img[src]")
    assert page.locator("details:visible").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.server
def test_a_real_vision_model_sees_the_pictures(bench, edit, llama_vision, rows):
    def change(rounds, questions):
        for question, name in zip(questions, ("D2_IMG_001", "D2_IMG_002"), strict=False):
            question.update(point="VR", question="What colour are the petals in this picture?")
            question.update(question_image=f"../image/Allotment/{name}.jpg", image_caption="x")

    edit(change)

    result = bench(
        model=llama_vision, memory="fifo", top_k=1, limit=2, model_max_tokens=24, timeout=900
    )

    # The two requests differ in their pixels alone.
    purple, yellow = (row["prediction"].lower() for row in rows(result).values())
    assert "purple" in purple and "yellow" in yellow


def test_only_a_run_of_some_questions_is_partial(bench):
    some, every = (bench(model=lambda _: "Clay.", limit=n).to_dict() for n in (2, None))

    assert some["notes"][0] == f"Partial: 2 of the data's {every['n']} questions."
    assert not any("Partial" in note for note in every["notes"])


def test_tags_within_an_answer_are_kept(bench, rows):
    answer = "Under the <reasoning> tag: heavy clay."

    assert rows(bench(model=lambda _: answer, limit=1))["Allotment/0"]["prediction"] == answer

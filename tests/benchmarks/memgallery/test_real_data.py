import json
import re
import shutil
import zlib

import pytest
from PIL import Image

from tests.support.memories import joint_embedder, stand_in
from tests.support.provider import grade

pytestmark = pytest.mark.slow


@pytest.fixture
def data(public_data):
    return public_data("mem-gallery")


@pytest.fixture
def questions(data):
    return {
        f"{file.stem}/{index}": question
        for file in (data / "data" / "dialog").glob("*.json")
        for index, question in enumerate(json.loads(file.read_bytes())["human-annotated QAs"])
    }


def assert_figures(result, **expected):
    found = {name: result.metrics[name].value for name in expected}
    assert found == pytest.approx(expected, abs=1e-6)


def test_recorded_answers_score_as_upstream_scored_them(bench, data, rows):
    folder = data / "results" / "qwen2-5-vl-7b" / "MGMemory"

    result = bench(predictions=folder)

    assert (result.n, result.failed) == (1711, 0)
    assert_figures(result, f1=0.517942, em=0.330801, bleu1=0.468708, bleu2=0.378023, bleu4=0.183135)
    ours, compared = rows(result), 0
    for theirs in json.loads((folder / "ALL_evaluate_result.json").read_bytes())[
        "individual_results"
    ]:
        columns = (theirs[f"overall_{name}"] for name in ("f1", "em", "bleu_1"))
        for index, expected in enumerate(zip(*columns, strict=True)):
            row = ours[f"{theirs['dataset_name']}/{index}"]
            assert [row["f1"], row["em"], row["bleu1"]] == pytest.approx([*map(float, expected)])
            compared += 1
    assert compared == 1711
    assert result.save("page.html").stat().st_size < 3_500_000


def test_recorded_retrieval_and_our_own_fifo_agree(bench, data, rows):
    recorded = bench(predictions=data / "results" / "qwen2-5-vl-7b" / "STMemory")
    ours = bench(model=lambda _: "?", memory="fifo", scenario="AI_Robotics_Automation_Future_Tech")

    assert_figures(recorded, f1=0.335742, precision_upstream=0.001754, recall_upstream=0.017544)
    assert_figures(recorded, hit_upstream=0.017544)
    theirs, mine = ([r["retrieved_ids"] for r in rows(each).values()] for each in (recorded, ours))
    assert theirs == mine


def test_perfect_answers_and_retrieval(bench, jsonl, questions):
    table = [
        {"id": name, "prediction": each["answer"], "retrieved_ids": each["clue"]}
        for name, each in questions.items()
    ]

    result = bench(predictions=jsonl(table))

    assert_figures(result, f1=1, bleu1=1, bleu4=0.549132, recall_upstream=0.891805)
    assert_figures(result, f1_corrected=1, refusal=1, conflict_accuracy=1)


@pytest.mark.parametrize(
    ("memory", "recall", "calls"),
    [
        ("full", None, 1711),
        ("fifo", 0.038, 1711),
        ("bm25", 0.781, 1711),
        ("notes", None, 1711 + 3962),
        pytest.param("dense", 0.797, 1711, marks=pytest.mark.model),
    ],
)
def test_every_scenario_runs_with_each_memory(bench, provider, memory, recall, calls):
    model = provider({"Bring the note": '{"topic": "chat"}', "": "Not mentioned."})
    judge = provider(grade(0.25))

    result = bench(model=model.model, judge=judge.model, memory=memory, cache=False)

    assert (result.n, result.failed, len(model.calls)) == (1711, 0, calls)
    assert_figures(result, f1=0.110392, em=0.107539, refusal=1, false_refusal=1)
    assert_figures(result, judge=0.25, judge_upstream=0.5)
    assert result.metrics["recall"].value == pytest.approx(recall, abs=2e-3)
    assert "for 487 questions" in result.to_dict()["notes"][0]


@pytest.fixture
def pictured(data, tmp_path):
    """The real scenarios, with a patch of colour in place of each picture."""
    folder = shutil.copytree(data / "data" / "dialog", tmp_path / "pictured" / "dialog")
    for file in folder.glob("*.json"):
        for name in re.findall(r'"\.\./(image/[^"]+)"', file.read_text(encoding="utf-8")):
            (path := folder.parent / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (8, 8), zlib.crc32(name.encode()) % 2**24).save(path)
    return folder


@pytest.mark.parametrize(
    ("memory", "images"),
    [
        *((name, "captions") for name in ("full", "fifo", "dense", "reflexion")),
        *((name, "captions") for name in ("generative-agents", "memgpt", "a-mem", "memoryos")),
        *((name, "pixels") for name in ("full", "murag", "universal-rag", "ngm", "augustus")),
    ],
)
def test_the_papers_13_memories_run_on_every_scenario(bench, provider, pictured, memory, images):
    options = {"images": images} if memory == "full" else {}
    if memory not in ("full", "fifo", "reflexion"):
        options["embedder"] = provider(joint_embedder).model

    result = bench(
        data=pictured, model=stand_in, memory=memory, recipe="paper", cache=False, **options
    )

    report = result.to_dict()
    assert (result.n, result.failed, report["note_failures"], report["notes"]) == (1711, 0, 0, [])
    assert report["options"]["images"] == images and result.metrics["context_recall"].value > 0

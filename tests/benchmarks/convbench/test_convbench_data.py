import base64
import io
import shutil

import numpy as np
import openpyxl
import pytest
import yaml
from PIL import Image

import judgekit
from judgekit.benchmarks.convbench.data import ANSWERS, read_conversations
from judgekit.core.errors import DataError
from tests.support.provider import grade

MINE = dict.fromkeys(ANSWERS, "MINE")


@pytest.fixture
def bench(cli, sample, model, steady_judge):
    def run(*flags, data=sample):
        source = [] if "--predictions" in flags else ["--model", model.model]
        judge = ["--judge", run.judge.model]
        return cli("bench", "convbench", "--data", data, "--json", *source, *judge, *flags)

    run.judge = steady_judge()
    return run


def edit(sample, **cells):
    book = openpyxl.load_workbook(sample / "ConvBench.xlsx")
    for name, value in cells.items():
        book.active[name] = value
    book.save(sample / "ConvBench.xlsx")


def write_yaml(folder, name, values):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(yaml.dump(values), encoding="utf-8")


def test_conversations_without_a_usable_picture_are_counted_and_left_out(bench, sample, model):
    (sample / "visit_bench_images/boat.png").unlink()
    (sample / "visit_bench_images/plums.png").write_text("not a picture")

    estimate = bench("--dry-run").json
    assert not model.calls and "Partial: 2 of 4" in estimate["notes"][0]
    outcome = bench()

    assert (outcome.status, outcome.json["n"], outcome.json["partial"]) == (0, 2, True)
    assert "1 has no picture (1). 1 picture cannot be read" in outcome.json["notes"][0]


def test_the_picture_that_upstream_lacks_does_not_make_a_run_partial(bench, sample):
    edit(sample, C3="5_tested_skill_exercise_b85365f832794357.png")

    found = bench().json

    assert (found["n"], found["partial"]) == (3, False) and "as in the paper" in found["notes"][0]


def test_with_no_pictures_there_is_no_run(bench, sample):
    shutil.rmtree(sample / "visit_bench_images")

    outcome = bench()

    assert outcome.status == 2 and "None of the 4 conversations" in outcome.stderr


@pytest.mark.parametrize("name", ["../../private.png", "link.png"])
def test_no_picture_outside_the_folder_is_read(bench, sample, model, tmp_path, name):
    private = shutil.copy(sample / "visit_bench_images/boat.png", tmp_path / "private.png")
    (sample / "visit_bench_images/link.png").symlink_to(private)
    edit(sample, C3=name)

    outcome = bench()

    assert (outcome.status, model.calls) == (2, []) and "outside the data folder" in outcome.stderr


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"G1": "other"}, "lacks the columns first_turn_answer,"),
        ({"A3": 1}, "row 3: an earlier row has the ID 1"),
        ({"A3": "two"}, "row 3: the ID 'two'"),
        ({"A3": 9}, "none for ID 9"),
        ({"J4": " "}, "row 4: its second_turn_answer is blank"),
    ],
)
def test_a_bad_workbook_is_refused(sample, cells, message):
    edit(sample, **cells)

    with pytest.raises(DataError, match=message):
        read_conversations(sample / "ConvBench.xlsx")


def test_the_sheet_is_picked_by_name(sample):
    book = openpyxl.load_workbook(sample / "ConvBench.xlsx")
    book.move_sheet(draft := book.copy_worksheet(book.active), -1)
    draft.delete_rows(2, 3)
    book.save(sample / "ConvBench.xlsx")

    assert len(read_conversations(sample / "ConvBench.xlsx")) == 4


@pytest.mark.parametrize("array", [[0, 1, 2, 0], [[0, 1], [1, 0]], [{}, {}, {}, {}]])
def test_bad_positions_are_refused(sample, array):
    np.save(sample / "ConvBenchEval/pairwise.npy", np.array(array))

    with pytest.raises(DataError, match="zeros and ones"):
        read_conversations(sample / "ConvBench.xlsx")


def test_upstreams_folders_of_answers(bench, sample, tmp_path):
    folder = tmp_path / "llava"
    (sample / "visit_bench_images/boat.png").unlink()
    write_yaml(folder, "0/1.yaml", MINE | {"ID": np.int64(1), "first_turn_answer": ""})
    write_yaml(folder, "0/2.yaml", MINE)
    write_yaml(folder, "0/3.yaml", MINE | {"second_turn_answer": None})
    write_yaml(folder, "2/2.yaml", {"third_turn_answer": "MINE"})

    normal = bench("--predictions", folder).json
    ablated = bench("--predictions", folder / "2", "--setting", "perfect-reasoning").json

    assert (normal["n"], normal["failed"]) == (4, 2)
    assert [normal["metrics"][name]["value"] for name in ("S1", "S1_upstream")] == [100, 50]
    assert "also has answers for --setting perfect-reasoning" in normal["notes"][0]
    assert (ablated["n"], ablated["metrics"]["S3_perfect_reasoning"]["n"]) == (3, 1)


@pytest.mark.parametrize(
    ("ids", "cause"),
    [([2, 3, 4, 5], "out of step"), ([0, 1, 2, 3], "from 1 up"), ([0, 1], "from 1 up")],
)
def test_ids_that_are_off_by_one_are_refused(bench, jsonl, ids, cause):
    outcome = bench("--predictions", jsonl([{"ID": n, **MINE} for n in ids]))

    assert outcome.status == 2 and cause in outcome.stderr


@pytest.mark.parametrize(("ids", "status"), [([1, 2, 3, 4, 5], 0), ([1, 2, 99], 3)])
def test_a_stray_id_is_only_noted(bench, jsonl, ids, status):
    outcome = bench("--predictions", jsonl([{"ID": n, **MINE} for n in ids]))

    assert outcome.status == status and "no conversation for 1 ID" in outcome.json["notes"][0]


def test_a_copy_of_the_workbook_is_not_a_models_answers(bench, sample):
    outcome = bench("--predictions", shutil.copy(sample / "ConvBench.xlsx", "copy.xlsx"))

    assert outcome.status == 2 and "word for word" in outcome.stderr


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv", "rows.xlsx"])
def test_exported_rows_can_be_brought_back(bench, name):
    settings = ["--setting", "normal", "--setting", "perfect-perception", "--limit", 2]
    first = bench("--out", name, *settings).json

    again = bench("--predictions", name, *settings).json

    assert (again["metrics"], again["usage"]["calls"]) == (first["metrics"], 0)


def test_bad_predictions_are_refused(bench, sample, jsonl, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/1.yaml").write_text("first_turn_answer: [")
    (tmp_path / "empty").mkdir()
    problems = {
        sample / "ConvBench.xlsx": "holds the references",
        "broken": "not valid YAML",
        "empty": "holds no answers",
        jsonl([{"ID": 1, **MINE}] * 2, "twice.jsonl"): "a second time",
        jsonl([{"ID": 99, **MINE}], "stray.jsonl"): "No ID in",
        jsonl([{"ID": 1, "setting": 1, **MINE}], "other.jsonl"): "only for perfect-perception",
        jsonl([{"id": 1, "prediction": "One"}], "short.jsonl"): "three answers",
    }

    for path, message in problems.items():
        outcome = bench("--predictions", path)
        assert outcome.status == 2 and message in outcome.stderr


def test_the_real_workbook(public_data, tmp_path):
    rows = read_conversations(public_data("convbench/ConvBench.xlsx"))
    alone = shutil.copy(public_data("convbench/ConvBench.xlsx"), tmp_path / "ConvBench.xlsx")

    assert [row.id for row in rows] == list(range(1, 579))
    assert [len({row.categories[turn] for row in rows}) for turn in range(3)] == [102, 77, 78]
    positions = [row.position for row in rows]
    assert (sum(positions), positions[:12]) == (277, [0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 1])
    assert read_conversations(alone) == rows  # The built-in positions are upstream's.


def test_the_older_workbook_is_refused(public_data):
    with pytest.raises(DataError, match=r"lacks the columns .*third_turn_answer"):
        read_conversations(public_data("convbench/older/ConvBench-2024-06.xlsx"))


@pytest.mark.slow
def test_the_real_pictures_run_in_all_three_settings(public_data, model, provider):
    judge = provider(grade("a"))

    result = judgekit.bench(
        "convbench",
        data=public_data("convbench"),
        model=model.model,
        judge=judge.model,
        recipe="paper",
    )

    assert (result.n, result.failed, result.to_dict()["partial"]) == (21 * 3, 0, True)
    assert (len(model.calls), len(judge.calls)) == (21 * (3 + 2 + 1), 21 * (4 + 3 + 2))
    for url in {url for call in model.calls for url in call.images}:
        picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        assert url.startswith(f"data:image/{picture.format.lower()};")
        assert max(picture.size) <= 768 and picture.mode != "CMYK"


def test_a_call_that_failed_elsewhere_is_not_judged(bench, jsonl):
    rows = [
        {"ID": 1, **MINE},
        {"ID": 2, **MINE, "second_turn_answer": "Failed to obtain answer via API. "},
        {"ID": 3, **MINE, "first_turn_answer": "", "Error": "timeout"},
    ]

    found = bench("--predictions", jsonl(rows), "--limit", 3).json

    assert (found["failed"], found["metrics"]["S1"]["n"]) == (2, 1)

import shutil

import pytest

from judgekit import DataError, UsageError


def mute(messages):
    return "Not mentioned."


@pytest.mark.parametrize(
    ("place", "n"), [("", 27), ("data", 27), ("data/dialog", 27), ("data/dialog/Pottery.json", 9)]
)
def test_any_folder_on_the_way_down_finds_the_chats_and_their_pictures(bench, data, place, n):
    result = bench(data=data / place, model=mute, images="pixels")

    assert (result.n, result.failed, result.to_dict()["notes"]) == (n, 0, [])


def test_the_repository_layout_and_macos_twins(bench, data):
    (data / "benchmark").mkdir()
    shutil.move(data / "data", data / "benchmark")
    (data / "benchmark/data/dialog/._Pottery.json").write_bytes(b"\0\5")

    assert bench(model=mute).n == 27


def test_selection(bench, rows):
    chosen = bench(model=mute, scenario=["Pottery", "Sailing.json"], subtask=["vs", "AR"], limit=3)

    assert list(rows(chosen)) == ["Pottery/1", "Pottery/8", "Sailing/1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r, q: q[2].pop("answer"), r"Allotment.json, human-annotated QAs\[2\] has no 'ans"),
        (lambda r, q: q[0].update(clue=[{"id": 1}]), "'clue' is .*not text"),
        (lambda r, q: q.append("Why?"), "must be a JSON object"),
        (lambda r, q: r["D1:2"].update(round="D1:1"), "another round has the id 'D1:1'"),
        (lambda r, q: r["D1:2"].update(user=None), r"dialogues\[1\]: 'user' is None"),
        (lambda r, q: r["D2:1"].update(input_image=["a", "b"]), "not one text"),
    ],
)
def test_a_broken_scenario_is_refused_by_its_place(bench, edit, change, message):
    edit(change)

    with pytest.raises(DataError, match=message):
        bench(model=pytest.fail)


def test_oddities_are_reported_and_do_not_stop_the_run(bench, edit, rows):
    def change(rounds, questions):
        questions[0].update(point="")
        questions[1].update(answer=3, clue=["D9:9"], point="new")
        rounds["D1:1"].update(user="half a pair \ud83d")

    edit(change)

    result = bench(model=mute, memory="bm25", scenario="Allotment")

    assert (result.n, result.failed) == (8, 0)
    assert rows(result)["Allotment/1"]["reference"] == "3"
    assert "NEW" in result.to_dict()["by_subtask"]
    assert "no subtask" in repr(result) and "A clue names no round" in repr(result)


@pytest.mark.parametrize("way", ["far", "near", "absolute", "linked file", "linked folder"])
def test_no_picture_is_read_from_outside_the_data(bench, data, edit, tmp_path, way):
    images = data / "data" / "image"
    private = shutil.copytree(images, tmp_path / "private") / "Allotment" / "QA_IMG_001.png"
    shutil.copy(private, data / "data" / "beside.png")
    (images / "link.png").symlink_to(private)
    if way == "linked folder":
        shutil.rmtree(images)
        images.symlink_to(tmp_path / "private")
    path = {
        "far": "../../../private/Allotment/QA_IMG_001.png",
        "near": "../beside.png",
        "absolute": str(private),
        "linked file": "../image/link.png",
        "linked folder": "../image/Allotment/QA_IMG_001.png",
    }[way]
    edit(lambda rounds, questions: questions[2].update(question_image=path))

    with pytest.raises(DataError, match="outside the data folder"):
        bench(data=data / "data" / "dialog", model=pytest.fail)


def test_a_damaged_picture_is_refused_before_any_call(bench, data):
    (data / "data/image/Sailing/QA_IMG_002.png").write_text("version https://git-lfs")

    with pytest.raises(DataError, match=r"Sailing/2.*damaged"):
        bench(model=pytest.fail)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "bm52"}, "Did you mean 'bm25'"),
        ({"top_k": 0}, "top_k must be"),
        ({"context_tokens": -1}, "context_tokens must be"),
        ({"scenario": "Potery"}, "Did you mean 'Pottery'"),
        ({"subtask": "XX"}, "no subtask 'XX'"),
        ({"embedder": "text-embedding-3-small"}, 'Add memory="dense"'),
        ({"judge": None}, 'judge="none"'),
        ({"refusal_judge": "lexical"}, 'cannot go with judge="none"'),
        ({"data": "."}, "holds no Mem-Gallery scenario"),
        (
            {"model": None, "predictions": "gallery", "memory": "fifo"},
            "cannot go with predictions=",
        ),
    ],
)
def test_bad_options_are_refused(bench, options, message):
    with pytest.raises(UsageError, match=message):
        bench(**{"model": pytest.fail, **options})

import asyncio
import base64
import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import judgekit
from tests.support.provider import Choice, Status, grade


def test_failure_is_left_out_of_the_mean_and_counted(provider):
    server = provider({"one.": grade(8), "two.": Status(400), "three.": grade(6)})
    server.script = {f"is {key}": reply for key, reply in server.script.items()}

    scores = judgekit.score(
        ["is one.", "is two.", "is three."], ["x"] * 3, "conveval-direct", judge=server.model
    )

    assert (scores.values, scores.mean, scores.failed) == ([8, None, 6], 7, 1)
    assert scores.ci[0] < 7 < scores.ci[1]
    assert (scores[0].reason, scores[1].label, "400" in scores[1].error) == (
        "Scripted.",
        None,
        True,
    )


def test_results_keep_input_order_and_ids(provider):
    server = provider({"slow": Choice(grade(1), delay=0.2), "": grade(5)})

    scores = judgekit.score(
        ["p", "slow", "q", "r"], ["x"] * 4, "mmrc", ids=[7, "b", 9.0, None], judge=server.model
    )

    assert [(verdict.id, verdict.value) for verdict in scores] == [
        ("7", 5),
        ("b", 1),
        ("9", 5),
        ("4", 5),
    ]


def test_sync_call_works_in_a_running_loop_and_in_a_thread(provider):
    arguments = {"preds": ["a"], "refs": ["b"], "judge": provider(grade(1)).model, "cache": False}

    async def host():
        results = [judgekit.score(**arguments), judgekit.score(**arguments)]
        with ThreadPoolExecutor() as pool:
            results.append(pool.submit(judgekit.score, **arguments).result())
        return [*results, await judgekit.ascore(**arguments)]

    assert [scores.mean for scores in asyncio.run(host())] == [1] * 4


def test_arrays_series_and_generators_are_columns():
    frame = pd.DataFrame({"pred": ["a", "7"], "refs": [np.array(["z", "A"]), 7]}, index=[5, 2])

    assert judgekit.score(frame.pred, frame.refs, "exact").values == [1, 1]
    assert judgekit.score(np.array([1.0, 2.5]), (text for text in ("1", "2")), "exact").values == [
        1,
        0,
    ]


def test_blank_answer_is_an_answer():
    assert judgekit.score(["", "N/A"], ["x", "n/a"], "exact").values == [0, 1]


@pytest.mark.parametrize(
    ("prediction", "reference", "value"),
    [
        ("The red bike.", "red bike", 1),
        ("salt and pepper", "Salt, pepper", 1),
        ("3.50 kg", "3.5 kg", 0),
        ("1,000", "1000", 0),
        ("A", "The", 0),
    ],
)
def test_normalised_match(prediction, reference, value):
    assert judgekit.score([prediction], [reference], "exact-normalized").values == [value]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"refs": ["x"]}, "preds has length 2, but refs has length 1"),
        ({"questions": ["q"] * 3}, "questions has length 3"),
        ({"preds": "ab"}, "Put it in a list"),
        ({"preds": [], "refs": []}, "nothing to grade"),
        ({"preds": ["a", None]}, "index 1: its prediction is missing"),
        ({"preds": pd.Series(["a", pd.NA], dtype="string")}, "index 1: its prediction is missing"),
        ({"refs": ["x", " "]}, "index 1: it has no reference"),
        ({"refs": None}, "Give refs="),
        ({"rubric": "mmcr"}, "Did you mean 'mmrc'"),
        ({"rubric": "pairwise"}, "Use it with compare"),
        ({"rubric": "mmrc", "criteria": "polite"}, "Give one of them"),
        ({"rubric": "mmrc", "abilities": ["IE", "XX"]}, "'XX' is not an ability"),
        ({"question": ["q", "r"]}, "Did you mean 'questions'"),
        ({"concurrency": 0}, "concurrency must be"),
        ({"max_cost": float("nan")}, "max_cost must be"),
        ({"judge": 42}, "is not a judge"),
        ({"judge": "lexical", "api_base": "http://127.0.0.1:9/v1"}, "none is named as the judge"),
        ({"judge": "openai/m@http://me:pw@127.0.0.1/v1"}, "holds a password"),
        ({"judge": "lexical", "criteria": "polite"}, "judge="),
        ({"histories": [[{"content": "hi"}], []]}, "not a chat message"),
        ({"images": ["absent.png", None]}, "does not exist"),
        ({"images": [b"not a picture", None]}, "not an image"),
    ],
)
def test_bad_input_is_refused_before_any_call(provider, arguments, message):
    server = provider(grade(1))

    with pytest.raises(judgekit.UsageError, match=message):
        judgekit.score(
            **{"preds": ["a", "b"], "refs": ["x", "y"], "judge": server.model} | arguments
        )
    assert not server.calls


def test_environment_names_the_default_judge(provider, monkeypatch):
    monkeypatch.setenv("JUDGEKIT_JUDGE", name := provider(grade(1)).model)

    assert judgekit.score(["a"], ["b"]).judge == name


def picture(kind, mode="RGB", size=(20, 10)):
    Image.new(mode, size).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def test_history_and_pictures_reach_the_judge_typed_by_their_bytes(provider, tmp_path, transport):
    (tmp_path / "really-jpeg.png").write_bytes(picture("JPEG"))
    mislabelled = "data:image/jpeg;base64," + base64.b64encode(picture("PNG")).decode()
    said = [
        {"type": "text", "text": "My cat."},
        {"type": "image_url", "image_url": {"url": mislabelled}},
    ]
    history = [{"role": "user", "content": said}, {"role": "assistant", "content": "Lovely."}]
    server = provider(grade(1))

    judgekit.score(
        ["a"],
        ["b"],
        histories=[history],
        images=[["really-jpeg.png", picture("TIFF", "CMYK", (4096, 8))]],
        judge=server.model,
        transport=transport,
    )

    call = server.calls[0]
    assert [url.partition(";")[0] for url in call.images] == [
        "data:image/png",
        *["data:image/jpeg"] * 2,
    ]
    assert Image.open(io.BytesIO(base64.b64decode(call.images[2].partition(",")[2]))).size == (
        2048,
        4,
    )
    assert "<earlier_user>\nMy cat.\n[attached image 1]" in call.text


def test_changed_picture_is_a_new_request(provider, tmp_path):
    server = provider(grade(1))

    for size in ((8, 8), (8, 8), (9, 9)):
        (tmp_path / "a.png").write_bytes(picture("PNG", size=size))
        judgekit.score(["a"], ["b"], images=["a.png"], judge=server.model)

    assert len(server.calls) == 2


@pytest.mark.parametrize("name", ["lexical", "gpt-3.5-turbo"])
def test_judge_that_cannot_see_is_refused_up_front(name):
    with pytest.raises(judgekit.DataError, match="cannot see"):
        judgekit.score(["a", "b"], ["x", "y"], images=[None, picture("PNG")], judge=name)


class OwnJudge:
    fingerprint = "own-1"

    def check(self, rubric):
        pass

    async def grade(self, rubric, case):
        if case.prediction == "nested":
            return judgekit.Verdict(judgekit.score(["a"], ["a"], "exact").mean)
        return judgekit.Verdict(1 / float(case.prediction))


def test_users_judge_cannot_turn_a_failure_into_a_grade():
    scores = judgekit.score(
        ["0.25", "0", "0.1", "nan", "nested"], ["x"] * 5, "mmrc", judge=OwnJudge()
    )

    assert scores.values == [4, None, None, None, 1]
    assert "ZeroDivisionError" in scores[1].error
    assert "not on the scale" in scores[2].error


def test_results_print_save_and_convert(tmp_path):
    scores = judgekit.score(["<b>a</b>", "b"], ["x", "b"], "exact", groups=["g", "h"])

    rows = [json.loads(line) for line in scores.save("rows.jsonl").read_text().splitlines()]

    assert "0.500" in repr(scores)
    assert "&lt;b&gt;a" in scores._repr_html_()
    assert scores.to_pandas()[["prediction", "value"]].values.tolist() == [
        ["<b>a</b>", 0],
        ["b", 1],
    ]
    assert [(row["id"], row["group"], row["value"]) for row in rows] == [
        ("1", "g", 0),
        ("2", "h", 1),
    ]
    assert json.loads(scores.save("figures.json").read_text())["mean"] == 0.5


@pytest.mark.parametrize(
    "code",
    ["import judgekit", "from judgekit.cli import app; app(['--help'], standalone_mode=False)"],
)
def test_start_up_imports_nothing_heavy(code):
    heavy = {"numpy", "scipy", "pydantic", "jinja2", "aiohttp", "litellm", "rich", "PIL", "asyncio"}

    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], text=True
    )

    assert not heavy & set(loaded.splitlines()[-1].split())


def test_every_public_name_loads():
    assert all(getattr(judgekit, name).__doc__ for name in judgekit.__all__)


def test_a_judge_that_exits_ends_its_own_run_and_no_other():
    def quitter(case):
        raise SystemExit(4)

    with pytest.raises(SystemExit):
        judgekit.score(["Oslo"], ["Oslo"], judge=quitter)
    assert judgekit.score(["Oslo"], ["Oslo"], "exact").values == [1]

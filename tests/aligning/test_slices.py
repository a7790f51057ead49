"""What an aligned judge may know of a row, and what it does without it."""

import json
from pathlib import Path

import pytest

import judgekit

FORMAT_1 = Path(__file__).with_name("format-1")


def rows(column):
    """People agree with the judge in slice b, and say the opposite in slice a."""
    made = []
    for n in range(80):
        answer, place = ["Lima", "Oslo"][n // 2 % 2], "ab"[n % 2]
        case = {"question": f"City {n}?", "prediction": answer, "reference": "Oslo"}
        made.append(case | {column: place, "human": int((answer == "Oslo") == (place == "b"))})
    return made


@pytest.fixture
def by_topic(cli, jsonl):
    flags = "--judge", "lexical", "--by", "topic", "--out", "judge.json", "--json"
    assert cli("align", jsonl(rows("topic")), *flags).json["adopted"]
    return Path("judge.json").resolve()


def test_a_judge_grades_by_its_slice(by_topic):
    assert judgekit.evaluate(rows("topic")[:2], judge=by_topic)["semantic"].values == [1, 0]


def test_without_its_slice_a_test_does_not_pass(by_topic, pytester):
    pytester.makepyfile("def test_it(judge): judge.assert_score('Oslo', 'Oslo', at_least=0)")

    found = pytester.runpytest(f"--judge-model={by_topic}")

    assert found.ret != 0
    assert "aligned by topic, which is not given" in found.stdout.str()


@pytest.mark.parametrize(
    ("column", "flags"), [("model", []), ("System", []), ("bot", ["--column", "system=bot"])]
)
def test_a_judge_is_not_aligned_by_system(cli, jsonl, provider, column, flags):
    server = provider("{}")

    done = cli("align", jsonl(rows(column)), "--judge", server.model, "--by", column, *flags)

    assert (done.status, server.calls) == (2, [])
    assert "by the system that gave it" in done.stderr


def test_nor_is_it_in_python():
    with pytest.raises(judgekit.UsageError, match="by the system that gave it"):
        judgekit.align([0, 1] * 20, [0, 1] * 20, by={"system": ["a", "b"] * 20})


def test_a_stored_judge_that_knew_the_system_grades_all_systems_alike(by_topic):
    by_topic.write_text(by_topic.read_text("utf-8").replace("topic", "system"), "utf-8")

    with pytest.warns(UserWarning, match="now ignores"):
        found = judgekit.evaluate(rows("system"), judge=by_topic)["semantic"]

    assert (found.values[::2], found.failed) == (found.values[1::2], 0)
    assert all(verdict.out_of_fold is None for verdict in found)


def test_a_fit_over_a_revised_judge_gives_no_grade_without_a_plain_map():
    judge = json.loads((FORMAT_1 / "head.json").read_text("utf-8"))
    judge["inputs"][0]["revision"] = 1
    judge.pop("fallback", None)
    Path("judge.json").write_text(json.dumps(judge), "utf-8")

    (verdict,) = judgekit.score(["Oslo"], ["Oslo"], judge="judge.json")

    assert (verdict.value, "Align it again" in verdict.error) == (None, True)

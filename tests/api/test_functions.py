"""Python's functions take what their commands take, and speak of keywords."""

import asyncio
import csv
import re
import urllib.error
import urllib.request
from pathlib import Path

import pytest

import judgekit
from tests.support.provider import grade

RUBRIC = """{#
version = 1
summary = "Is it polite?"
requires = ["prediction"]
scale = { kind = "labels", values = { rude = 0, polite = 1 } }
#}
Is this polite?
{{ prediction | tagged("answer") }}
"""


@pytest.fixture
def rows(jsonl):
    return jsonl(
        {
            "id": n,
            "question": f"Which city is number {n}?",
            "reference": f"City {n}",
            "prediction": f"City {n}" if n % 3 else "Nowhere",
            "kind": "odd" if n % 2 else "even",
            "human": int(n % 3 > 0),
        }
        for n in range(60)
    )


def test_score_takes_a_path_and_writes_the_outputs(rows):
    scores = judgekit.score(rows, rubric="exact", by="kind", out="out.csv", report="page.html")

    assert (scores.n, scores.mean, [*scores.by["kind"]]) == (60, 2 / 3, ["even", "odd"])
    assert judgekit.report("out.csv").metrics["exact"].ci == scores.ci
    assert "Nowhere" in Path("page.html").read_text(encoding="utf-8")
    assert asyncio.run(judgekit.ascore(str(rows), rubric="exact", limit=3)).values == [0, 1, 1]


def test_one_answer_that_is_not_in_a_list_is_not_taken_for_a_path():
    with pytest.raises(judgekit.DataError, match="Put it in a list"):
        judgekit.score("It is in Oslo.", rubric="refusal", judge="lexical")
    with pytest.raises(judgekit.DataError, match=r"absent\.csv"):
        judgekit.score("absent.csv", rubric="refusal", judge="lexical")


def test_an_output_never_replaces_an_input_or_a_strangers_file(rows):
    Path("notes.csv").write_text("mine,yours\n1,2\n", encoding="utf-8")

    for out in (rows, "notes.csv"):
        with pytest.raises(judgekit.UsageError):
            judgekit.score(rows, rubric="exact", out=out)
    with pytest.raises(judgekit.UsageError):
        judgekit.score(["a"], ["a"], rubric="exact", out="notes.csv")

    assert Path("notes.csv").read_text(encoding="utf-8") == "mine,yours\n1,2\n"


def test_compare_takes_a_path(jsonl, provider):
    pairs = jsonl([{"question": "Where?", "answer_a": "Oslo", "answer_b": "Lima"}])

    assert judgekit.compare(pairs, judge=provider(grade("tie")).model).values == [0.5]


def test_a_rubric_may_be_its_text(provider):
    server = provider(grade("polite"))

    assert judgekit.score(["Thank you."], rubric=RUBRIC, judge=server.model).values == [1]
    assert "Is this polite?" in server.calls[0].text


def test_a_dry_run_calls_nothing_and_writes_nothing(rows, provider):
    server = provider(grade(1))
    how = {"judge": server.model, "prices": {"*": (1, 2)}, "dry_run": True, "report": "page.html"}

    runs = [
        judgekit.score(["Oslo"], ["Oslo"], out="out.jsonl", **how),
        judgekit.evaluate(rows, **how),
        judgekit.compare(["Oslo"], ["Lima"], **how),
        judgekit.probe(rows, limit=2, **how),
        judgekit.calibrate(rows, **how),
        judgekit.align(rows, **how),
        judgekit.bench("mmrc", data="sample", model=server.model, **how),
    ]

    assert [run.calls for run in runs[:3]] == [1, 60, 2]
    assert all(run.cost > 0 and run.prompt and run.to_dict()["dry_run"] for run in runs)
    assert server.calls == []
    assert {path.name for path in Path().iterdir()} <= {"cache", "rows.jsonl"}


def test_a_sheet_is_written_filled_and_calibrated(rows):
    judgekit.score(rows, rubric="exact", out="out.jsonl")

    sheet = judgekit.label("out.jsonl", "sheet.csv", limit=30, human="ann")
    with sheet.path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    with sheet.path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(lines[0]))
        writer.writeheader()
        writer.writerows(line | {"ann": int(line["prediction"] != "Nowhere")} for line in lines)

    assert (sheet.n, sheet.chosen) == (60, 30)
    for given in (sheet, ["out.jsonl", "sheet.csv"], "out.jsonl"):
        assert judgekit.calibrate(given).to_dict()["raters"] == ["ann", "human"]
    kappa = judgekit.calibrate("out.jsonl", "sheet.csv").judges["rule"]["kappa"]
    assert (kappa.value, kappa.n) == (1, 30)


def test_probe_names_what_fooled_the_judge(rows):
    found = judgekit.probe(rows, judge=lambda case: float("City" in case.prediction))

    assert "other_answer" in found.flagged
    assert found.probes["empty"].finding == "resisted"


def test_the_review_page_is_served_until_it_is_closed(rows):
    judgekit.score(rows, rubric="exact", out="out.jsonl")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    with judgekit.review("out.jsonl", open=False) as server, opener.open(server.url) as page:
        assert b"out.jsonl" in page.read()

    with pytest.raises(urllib.error.URLError):
        opener.open(server.url)


def test_report_summarises_recorded_grades_as_score_would(rows):
    scores = judgekit.score(rows, rubric="exact", by="kind").to_dict()

    summary = judgekit.report(rows, judge_column="human", by="kind").to_dict()

    assert {key: summary[key] for key in ("n", "mean", "ci", "by")} == {
        key: scores[key] for key in ("n", "mean", "ci", "by")
    }


@pytest.mark.parametrize(
    "call",
    [
        lambda rows: judgekit.score(rows, rubric="faithfulness"),
        lambda rows: judgekit.report(rows),
        lambda rows: judgekit.calibrate(rows, human="nobody"),
        lambda rows: judgekit.rank(rows, columns={"value": "human"}),
        lambda rows: judgekit.diff([0, 1], [1, 1], lower="absent"),
        lambda rows: judgekit.rank({"a": [1], "b": [0]}, dry_run=True),
        lambda rows: judgekit.label(rows, show="absent"),
        lambda rows: judgekit.bench("mmrc", model="openai/x"),
    ],
)
def test_errors_name_keywords_and_not_flags(rows, call):
    with pytest.raises(judgekit.UsageError) as raised:
        call(rows)

    assert not re.search(r"--[a-z]", str(raised.value))


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(UserWarning, match="unscored") as caught:
        judgekit.diff([0, 1, None] * 10, [1, 1, 1] * 10)

    assert caught[0].filename == __file__

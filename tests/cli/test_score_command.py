import json
from pathlib import Path

import pytest

from judgekit.datasets import read_table
from judgekit.results import read_details, recorded_scale
from tests.support.provider import Status, grade

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = [
    {
        "id": 7,
        "Input": "Capital?",
        "Actual Output": "Oslo",
        "gold": ["Oslo", "Christiania"],
        "team": "b",
    },
    {"id": 8, "Input": "Capital?", "Actual Output": "Lima", "gold": "Quito", "team": "a"},
    {"id": 9, "Input": "Capital?", "Actual Output": "Rome", "gold": "Rome", "team": "b"},
]


def written(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def test_json_has_the_figures_and_unscored_rows_set_the_status(provider, cli, jsonl):
    server = provider({"Oslo": grade(5), "Lima": "Hard to say.", "Rome": grade(4)})

    result = cli(
        "score",
        jsonl(ROWS),
        "--rubric",
        "mmrc",
        "--judge",
        server.model,
        "--by",
        "Team",
        "--json",
        "--out",
        "out.jsonl",
    )

    figures = result.json
    assert result.status == 3
    assert [figures[key] for key in ("n", "scored", "failed", "mean", "cost")] == [
        3,
        2,
        1,
        4.5,
        None,
    ]
    assert (figures["rubric"], figures["judge"]) == ("mmrc", server.model)
    assert figures["by"]["team"]["a"] == {
        "n": 1,
        "scored": 0,
        "failed": 1,
        "judge_failed": 1,
        "system_failed": 0,
        "not_applicable": 0,
        "mean": None,
        "ci": None,
    }
    assert [{key: row[key] for key in ROWS[0]} for row in written()] == ROWS
    assert [row["value"] for row in written()] == [5, None, 4]
    assert written()[1]["judgekit"]["raw"] == "Hard to say."


def test_columns_that_the_verdict_would_overwrite_are_kept(cli, jsonl):
    rows = jsonl([{"prediction": "a", "reference": "a", "label": "human", "input_label": "older"}])

    result = cli("score", rows, "--rubric", "exact", "--out", "out.jsonl")

    assert [written()[0][key] for key in ("id", "label", "input_label", "input_input_label")] == [
        "1",
        "correct",
        "older",
        "human",
    ]
    assert "input_input_label" in result.stderr


def test_lists_of_references_in_a_sheet(cli):
    Path("a.csv").write_text(
        'answer;expected\nb;"[""a"", ""b""]"\nb;[\'a\', \'b\']\n[1, 2];[1, 2]\n'
    )

    assert cli("score", "a.csv", "--rubric", "exact", "--json").json["mean"] == 1


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.json"])
def test_results_in_other_formats_read_back(cli, jsonl, name):
    cli("score", jsonl(ROWS), "--rubric", "exact", "--out", name)

    rows = list(read_table(name))

    assert [float(row.values["value"]) for row in rows] == [1, 0, 1]
    assert read_details(rows[0].values, name)["rubric"] == "exact"


def test_format_1_results_open(cli):
    rows = list(read_table(FIXTURES / "results-v1.jsonl"))

    scale = recorded_scale(read_details(rows[0].values, ""))

    assert [scale.find(row.values["label"]).value for row in rows[:2]] == [1, 0]
    assert cli("diff", *[FIXTURES / "results-v1.jsonl"] * 2, "--json").json["difference"] == 0


def test_groups_widen_the_interval(cli, jsonl):
    rows = jsonl([{"prediction": n // 20 % 2, "reference": 1, "chat": n // 20} for n in range(200)])

    alone, grouped = (
        cli("score", rows, "--rubric", "exact", "--json", *more).json["ci"]
        for more in ([], ["--column", "group=chat"])
    )

    assert grouped[1] - grouped[0] > 3 * (alone[1] - alone[0])


def test_dry_run_shows_a_prompt_and_counts_only_what_is_not_cached(provider, cli, jsonl):
    server = provider(grade(1))
    command = ["score", jsonl(ROWS), "--judge", server.named("gpt-4o-mini"), "--out", "out.jsonl"]
    cli(*command[:-2], "--limit", 1)

    shown, figures = cli(*command, "--dry-run"), cli(*command, "--dry-run", "--json").json

    assert "<answer>\nOslo\n</answer>" in shown.stdout
    assert (figures["calls"], figures["cached"], figures["cost"] > 0) == (2, 1, True)
    assert (len(server.calls), Path("out.jsonl").exists()) == (1, False)


def test_dry_run_needs_no_key_and_counts_orders_and_jurors(cli, jsonl):
    rows = jsonl([{"answer_a": "x", "answer_b": "y"}])

    assert (
        cli("compare", rows, "--judge", "gpt-5", "--repeats", 3, "--dry-run", "--json").json[
            "calls"
        ]
        == 6
    )


def test_cost_limit_writes_what_finished(provider, cli, jsonl):
    result = cli(
        "score",
        jsonl(ROWS),
        "--judge",
        provider(grade(1)).model,
        "--price",
        "100,0",
        "--max-cost",
        0.07,
        "--out",
        "out.jsonl",
    )

    assert (result.status, "cost limit" in result.stderr) == (3, True)
    assert written()[0]["value"] == 1
    assert "cost limit" in written()[-1]["error"]


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"gold": ""}, [], "line 4: it has no reference"),
        ({"response": "x"}, [], "'Actual Output' and 'response'"),
        ({}, ["--column", "reference="], "no 'reference' column"),
        ({}, ["--column", "reference=golden"], "Did you mean 'gold'"),
        ({}, ["--column", "referenc=gold"], "Did you mean 'reference'"),
        ({}, ["--column", "gold"], "FIELD=NAME"),
        ({}, ["--by", "squad"], "Its columns are id, Input"),
        ({}, ["--rubric", "nope"], "no rubric 'nope'"),
        ({}, ["--rubric", "absent.j2"], "Cannot read absent.j2"),
        ({}, ["--price", "cheap"], "--price takes"),
        ({}, ["--out", "rows.jsonl"], "already an input"),
        ({}, ["--out", "same", "--report", "same"], "already an input or an output"),
        ({}, ["--report", "rows.jsonl/page.html"], "Cannot write"),
        ({}, ["--api-key-env", "UNSET_VARIABLE"], "is not set"),
    ],
)
def test_bad_input_gets_one_message_and_costs_nothing(provider, cli, jsonl, change, flags, message):
    server = provider(grade(1))

    result = cli(
        "score", jsonl([*ROWS, ROWS[0] | {"id": 10} | change]), "--judge", server.model, *flags
    )

    assert (result.status, result.stdout, server.calls) == (2, "", [])
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_stopped_run_leaves_fuller_results_alone(provider, cli, jsonl):
    server = provider([*[grade(1)] * 4, Status(401)])
    command = ["score", jsonl(ROWS), "--judge", server.model, "--no-cache", "--out", "out.jsonl"]

    statuses = [cli(*command, "--concurrency", 1).status for _ in range(3)]

    assert (statuses, [row["value"] for row in written()]) == ([0, 3, 3], [1, 1, 1])
    assert [row["value"] for row in written("out.partial.jsonl")] == [1, None, None]


def test_results_sheet_reads_back_without_its_formula_guards(cli, jsonl):
    cli(
        "score",
        jsonl([{"prediction": "- figs", "reference": "x"}]),
        "--rubric",
        "exact",
        "--out",
        "o.csv",
    )

    assert next(iter(read_table("o.csv"))).values["prediction"] == "- figs"

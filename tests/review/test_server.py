"""What the review page's server shows, and to whom."""

import json
import signal
from pathlib import Path

import pytest
from PIL import Image

import judgekit


def test_filters_search_and_sort_with_each_views_own_figure(review, results):
    server = review(results)
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    refunds = [row["value"] for row in rows if row["meta"]["topic"] == "refunds"]
    expected = judgekit.score(["a"] * 80, ["ab"[not value] for value in refunds], "exact")

    view = server.ask(
        "query",
        filters=[["column.meta.topic", "is", "refunds"]],
        sort="column.tokens",
        descending=True,
    )

    assert (view["matched"], view["rows"][0]["cells"][0]) == (80, "r395")
    assert view["figures"][0]["value"] == f"{expected.mean:.3f}"
    assert f"{expected.ci[0]:.3f} to {expected.ci[1]:.3f}" in view["figures"][0]["detail"]
    assert server.ask("query", q="correct")["matched"] == sum(row["value"] for row in rows)
    assert server.ask("query", q='"answer 39 is"')["matched"] == 1
    assert server.ask("query", filters=[["column.tokens", "min", "390"]])["matched"] == 10
    for chart in view["charts"]:
        assert sum(bar["count"] for bar in chart["bars"]) == 80


def test_only_the_holder_of_the_url_on_this_machine_is_answered(review, results):
    server = review(results)
    label = {"row": server.ask("label")["task"]["row"], "metric": "exact", "label": "correct"}
    label |= {"rater": "ann"}

    refused = [
        server.fetch("/", query=""),
        server.fetch("/api/query", {}, query="token=guess"),
        server.fetch("/", headers={"Host": "site.example"}),
        server.fetch("/api/label", label, {"Origin": "http://site.example"}),
    ]

    assert server.parts.hostname == "127.0.0.1"
    assert [status for status, _ in refused] == [403] * 4
    assert '"label"' not in Path("results.labels.jsonl").read_text()
    assert {server.fetch(path)[0] for path in ("/results.jsonl", "/picture/results.jsonl")} == {404}


@pytest.mark.parametrize(
    "change", [{"label": "splendid"}, {"row": "none"}, {"rater": " "}, {"file": 3}]
)
def test_bad_label_is_refused_in_words(review, results, change):
    server = review(results)
    label = {"row": server.ask("label")["task"]["row"], "metric": "exact", "label": "correct"}

    status, text = server.fetch("/api/label", label | {"rater": "ann", "action": "answer"} | change)

    assert (status, b"Traceback" in text) == (400, False)


def test_a_rows_own_picture_is_served_and_no_other(review, cli, jsonl):
    Path("data").mkdir()
    for name in ("data/own.png", "outside.png"):
        Image.new("RGB", (8, 8), "red" if "own" in name else "blue").save(name)
    rows = [
        {"prediction": "a", "reference": "a", "image": n} for n in ("own.png", "../outside.png")
    ]
    cli("score", jsonl(rows), "--rubric", "exact", "--out", "data/results.jsonl")
    server = review("data/results.jsonl")

    own, other = (server.row(index)["views"][0] for index in (0, 1))

    digest = own["sections"][0]["items"][0]["parts"][0]["picture"]
    assert server.fetch(f"/picture/{digest}") == (200, Path("data/own.png").read_bytes())
    assert "picture" not in json.dumps(other["sections"])
    assert "outside the data folder" in dict(other["fields"])["Not shown"]


def test_changed_rows_come_first_side_by_side(review):
    judgekit.score(["a", "a", "b", "a"], ["a"] * 4, "exact").save("old.jsonl")
    judgekit.score(["a", "b", "a"], ["a"] * 3, "exact").save("new.jsonl")

    view = review("old.jsonl", "new.jsonl").ask("query", file=1, against=0)

    assert [row["cells"][:2] for row in view["rows"]] == [
        ["2", "worse"],
        ["3", "better"],
        ["4", "only in one"],
        ["1", "same"],
    ]


def test_damage_late_in_a_file_is_reported_and_the_rest_is_shown(review, results):
    results.write_text(results.read_text() * 3 + "{broken\n")

    view = review(results).ask("query")

    assert view["total"] == 1200
    assert "line 1201" in view["problems"][0]


def test_ctrl_c_ends_it_quietly_and_a_busy_port_is_explained(review, results, cli):
    server = review(results)
    server.ask("query")

    taken = cli("review", results, "--no-open", "--port", server.parts.port)
    server.process.send_signal(signal.SIGINT)
    server.process.communicate(timeout=20)

    assert (taken.status, "--port" in taken.stderr, server.process.returncode) == (2, True, 0)


def test_file_with_no_verdicts_is_refused(cli, jsonl):
    result = cli("review", jsonl([{"prediction": "a"}]), "--no-open")

    assert (result.status, "judgekit score" in result.stderr) == (2, True)

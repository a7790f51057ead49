"""Labels given through the review page's server, and what the other commands make of them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import judgekit
from judgekit.results.migrations import LabellingRound, chances_of
from judgekit.stats.sampling import draw_sample, in_proportion

RELEASED = Path(__file__).parent / "format-1"


def truth(texts):
    return "correct" if "is right" in texts[1] else "incorrect"


def test_the_page_and_calibrate_say_the_same_of_the_labels(review, results, cli):
    (server := review(results)).label(truth, 70)

    found = cli("calibrate", results, "--json").json

    assert found["labelled"] == 70
    assert cli("calibrate", "results.labels.jsonl", "--json").json == found
    assert server.ask("agreement")["metrics"][0]["summary"][:2] == found["summary"]


def test_task_holds_no_trace_of_the_verdict_or_the_system(review, jsonl, cli):
    def judge(case):
        return judgekit.Verdict(1, reason="SECRET reason")

    rows = [{"id": "SECRET-id", "prediction": "a", "system": "SECRET-bot", "other": "SECRET"}]
    server = review(judgekit.evaluate(rows, judge=judge).save("one.jsonl"))

    assert b"SECRET" not in server.fetch("/")[1]
    assert "SECRET" not in json.dumps(server.ask("label"))
    assert "SECRET reason" in json.dumps(server.row(0))


@pytest.mark.slow
def test_later_rounds_repeat_no_row_and_end_with_every_row_labelled(review, results, cli):
    server = review(results, "-n", 150)

    tasks = server.label(truth, 400)

    assert len({task["row"] for task in tasks}) == 400
    assert server.ask("label", more=True)["task"] is None
    right = sum(
        "right" in json.loads(line)["prediction"] for line in results.read_text().splitlines()
    )
    assert cli("calibrate", results, "--json").json["humans"]["mean"]["value"] == pytest.approx(
        right / 400
    )


@pytest.mark.parametrize("done", [130, 200, 250])
def test_weights_over_several_rounds_are_unbiased(done):
    """The rows that are favoured are the failures, so an unweighted mean would be far off."""
    rng, failed = np.random.default_rng(0), np.arange(600) < 60
    appeals, means = in_proportion(np.where(failed, 4.0, 1), 100), []
    for _ in range(300):
        rounds, left = [], np.arange(600)
        for number in range(3):
            chances = in_proportion(appeals[left], 100)
            rows = left[draw_sample(chances, rng)]
            rate = (chances / appeals[left]).max()
            rounds.append(
                LabellingRound("", number, rate, {str(row): appeals[row] for row in rows})
            )
            left = np.setdiff1d(left, rows)
        labelled = [name for each in rounds for name in each.appeals][:done]
        chance = chances_of(rounds, set(labelled))
        means.append(
            np.average(
                [failed[int(n)] for n in labelled], weights=[1 / chance[n] for n in labelled]
            )
        )

    assert np.mean(means) == pytest.approx(0.1, abs=0.003)


def test_label_given_with_the_verdict_in_view_is_kept_and_not_used(review, results, cli):
    server = review(results)
    first = server.label(truth, 40)[0]
    before = cli("calibrate", results, "--json").json

    for row in (first["row"], server.row(0)["row"]):
        server.ask(
            "label", action="remark", row=row, metric="exact", label="incorrect", note="Odd."
        )

    after = cli("calibrate", results, "--json")
    assert after.json == before
    assert "2 labels given with the verdict in view" in after.stderr
    assert server.ask("query", filters=[["notes", "has", "odd"]])["matched"] == 2


def test_two_raters_and_two_servers_lose_nothing_and_outlive_a_crash(review, results, cli):
    first, second = review(results), review(results)
    for _ in range(10):
        first.label(truth, 2, "ann")
        second.label(truth, 3, "bo")
    first.kill()
    with Path("results.labels.jsonl").open("a") as store:
        store.write('{"format": 1, "type": "lab')

    second.label(truth, 5, "ann")

    report = cli("calibrate", results, "--json")
    assert (report.json["raters"], report.json["labelled"]) == (["ann", "bo"], 30)
    assert report.json["humans"]["accuracy"]["n"] == 25
    assert "is damaged" in report.stderr
    assert cli("calibrate", results, "--human", "ann", "--json").json["labelled"] == 25


def test_skipped_row_comes_back_on_request_and_calibrate_mentions_it(review, results, cli):
    server = review(results, "-n", 30)
    row = server.ask("label")["task"]["row"]
    server.ask("label", row=row, metric="exact", action="answer", skipped=True)
    server.label(truth, 29)

    assert "skipped 1 row" in cli("calibrate", results).stderr
    assert server.ask("label")["task"] is None
    assert server.ask("label", action="skipped")["task"]["row"] == row


@pytest.mark.parametrize("field", ["prediction", "reference", "question"])
def test_labels_do_not_count_for_rows_that_the_rater_did_not_see(review, results, cli, field):
    review(results).label(truth, 30)
    results.write_text(results.read_text().replace(f'"{field}": "', f'"{field}": "Other '))

    result = cli("calibrate", results)

    assert result.status == 2
    assert "30 labels of rows that have since changed" in result.stderr


def test_pair_is_shown_in_either_order_and_stored_by_its_real_side(review, cli):
    good = ["good"] * 40
    judgekit.compare(good, ["poor"] * 40, judge=lambda case: "ab"[case.answer_a == "poor"]).save(
        "p.jsonl"
    )
    seen = []

    review("p.jsonl").label(lambda texts: seen.append(texts[0]) or "ab"[texts[0] == "poor"], 40)

    assert 10 < seen.count("poor") < 30
    assert cli("calibrate", "p.jsonl", "--json").json["humans"]["mean"]["value"] == 1


def test_each_metric_has_its_own_labels(review, results, cli):
    cli("score", results, "--rubric", "exact", "--rubric", "exact-normalized", "--out", "two.jsonl")
    turns = iter(["correct", "incorrect"] * 20)

    review("two.jsonl").label(lambda _: next(turns), 40)

    for metric, mean in (("exact", 1), ("exact-normalized", 0)):
        report = cli("calibrate", "two.jsonl", "--metric", metric, "--json").json
        assert (report["labelled"], report["humans"]["mean"]["value"]) == (20, pytest.approx(mean))


def test_labels_correct_a_ranking(review, results, cli):
    review(results).label(truth, 60)

    board = cli("rank", results, "--human", "ann", "--json").json

    assert (board["corrected"], sum(each["n"] for each in board["systems"].values())) == (True, 60)


def test_benchmark_run_can_be_labelled_and_calibrated(review, cli):
    judgekit.bench("mmrc", data="sample", model=lambda _: "Pixel", judge="lexical", run="run")

    task = review("run").label(lambda _: 5, 8)[0]

    assert [choice["key"] for choice in task["choices"]] == list("012345")
    assert task["choices"][5]["meaning"].startswith("Fully right")
    assert cli("calibrate", "run", "--json").json["labelled"] == 8


def test_first_format_still_opens_and_a_later_one_is_refused(cli):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)

    report = cli("calibrate", "results.jsonl", "--json").json
    with Path("results.labels.jsonl").open("a") as store:
        store.write('{"format": 3}\n')

    assert (report["raters"], report["labelled"]) == (["ann"], 6)
    assert "Upgrade judgekit" in cli("calibrate", "results.jsonl").stderr


def test_undo_takes_back_the_raters_own_latest_answer(review, results):
    server = review(results)
    first, second, third = server.label(truth, 3, "ann")
    server.label(truth, 1, "bo")
    server.ask("label", action="remark", row=second["row"], metric="exact", note="Odd.")

    undone = server.ask("label", action="undo")

    assert (undone["task"]["row"], undone["done"]) == (third["row"], 2)
    assert server.ask("label", action="undo")["task"]["row"] == second["row"]
    assert server.ask("label", action="undo")["task"]["row"] == first["row"]

"""Each page opens with its conclusion, and explains its terms where they stand."""

import base64
import re

import pytest
from playwright.sync_api import expect

import judgekit
from judgekit.core.resources import bundled
from tests.support.provider import grade

pytestmark = pytest.mark.browser
SAMPLES = bundled("benchmarks", "samples")
LABELLED = SAMPLES / "calibration" / "answers.csv"
JUDGES = ["--judge-column", "judge_large", "--judge-column", "judge_small"]


def benchmark(name, predictions):
    given = SAMPLES / name / predictions
    return ["bench", name, "--data", "sample", "--predictions", given, "--judge", "lexical"]


PAGES = {
    "score": (
        ["score", SAMPLES / "answers.csv", "--rubric", "exact"],
        "the share graded “correct” is",
        ["Interval", "n"],
    ),
    "calibrate": (["calibrate", LABELLED, *JUDGES], "judge_", ["Kappa", "Alt-test", "Within 0.1"]),
    "align": (["align", LABELLED, *JUDGES[2:]], "dopted", ["Gain", "Folds"]),
    "probe": (["probe", SAMPLES / "answers.csv", "--judge", "lexical"], "The judge", ["Probe"]),
    "mmrc": (benchmark("mmrc", "predictions.csv"), "scored questions wrong", ["IE", "AR", "F1"]),
    "mem-gallery": (benchmark("mem-gallery", "results"), "out of 1", ["F1", "EM", "TTL"]),
    "locomo": (benchmark("locomo", "predictions.csv"), "out of 1", ["F1", "Multi-hop"]),
    "pairs": (
        ["bench", "rng-pairs", "--model", "random", "--size", "2x4", "--modality", "text"],
        "The share of the pairs that the player matched",
        ["PF", "IA"],
    ),
    "maze": (
        ["bench", "rng-maze", "--model", "optimal", "--size", "5", "--seeds", "0-1"],
        "reached the goal is 100%",
        ["L*", "Efficiency"],
    ),
}


def check(page, conclusion, terms):
    expect(page.locator("h1 + .note")).to_contain_text(conclusion)
    assert set(terms) <= set(page.locator(".terms dt").all_inner_texts())
    assert "Failed" not in page.locator("th").all_inner_texts()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize("name", PAGES)
def test_page_opens_with_its_conclusion_and_explains_its_terms(cli, open_page, name):
    command, conclusion, terms = PAGES[name]
    cli(*command, "--report", "page.html")

    check(open_page("page.html", 390), conclusion, terms)


def test_convbench_and_several_runs_are_explained_without_addresses(provider, cli, open_page):
    models, judge = provider(lambda _: "An answer."), provider(grade("a")).model
    for name in ("one", "two"):
        how = "--model", models.named(name), "--judge", judge, "--run", name
        cli("bench", "convbench", "--data", "sample", *how, "--report", "run.html")
    cli("report", "one", "two", "--report", "runs.html")

    for path, conclusion in (("run.html", "the model takes 50%"), ("runs.html", "winner")):
        page = open_page(path, 390)
        check(page, conclusion, ["R1", "S0", "Unscored"])
        assert "http" not in " ".join(page.locator("h1, td, th, h1 + .note").all_inner_texts())


def test_two_judges_of_one_name_keep_their_addresses(provider, cli, jsonl, open_page):
    first, second = (provider(grade(label)).named("twin") for label in ("correct", "incorrect"))
    rows = jsonl([{"prediction": f"p{n}", "reference": "r", "human": n % 2} for n in range(24)])
    cli("calibrate", rows, "--judge", first, "--judge", second, "--report", "page.html")

    assert {first, second} <= set(open_page("page.html").locator("h2").all_inner_texts())


def test_swapped_order_says_which_answer_the_judge_calls_a(provider, open_page):
    judge = provider(grade("a", "Response A is better.")).model
    page = open_page(judgekit.compare(["x", "y"], ["v", "w"], judge=judge).save("page.html"))

    explained = page.locator(".terms dt").all_inner_texts()
    page.locator(".item a").first.click()

    assert {"Position consistency", "Flip"} <= set(explained)
    orders = page.locator("dialog .verdict .verdict")
    expect(orders.filter(has_text="Order swapped")).to_contain_text("“Response A” is answer b")
    expect(orders.filter(has_text="Order as given")).not_to_contain_text("is answer b")


def test_ranking_names_its_real_level_and_has_a_readable_heat_map(cli, jsonl, open_page):
    rows = [
        {"id": n, "system": f"s{s}", "value": float((n * 7 + s) % 59 < s)}
        for s in range(59)
        for n in range(12)
    ]
    cli("rank", jsonl(rows), "--report", "page.html")

    page = open_page("page.html", 390)

    check(page, "winner", ["Possible ranks", "Told apart"])
    level = re.search(r"with ([\d.]+)%", page.locator("h3:has-text('Every pair')").inner_text())
    assert 99.9 < float(level[1]) < 100
    expect(page.locator("footer")).to_contain_text("unless another level is named")
    drawn = base64.b64decode(page.get_by_alt_text("Head to head").get_attribute("src")[26:])
    assert min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", drawn.decode()))) >= 8


def test_side_by_side_shows_diffs_verdict_and_warnings(cli, review, open_page):
    judgekit.score(["a"] * 40, ["a"] * 40, "exact").save("old.jsonl")
    judgekit.score(["a"] * 10 + ["b"] * 28, ["a"] * 38, "exact").save("new.jsonl")
    found = cli("diff", "old.jsonl", "new.jsonl", "--json", "--report", "diff.html").json
    saved = open_page("diff.html", 390)

    page = open_page(review("old.jsonl", "new.jsonl").url + "#file=2&against=1")

    check(saved, "Worse", ["New − old", "Interval"])
    expect(page.locator(".conclusion")).to_have_text(saved.locator("h1 + .note").inner_text())
    assert found["warnings"]
    expect(page.locator(".note.warning")).to_have_text(found["warnings"])
    expect(page.locator(".terms")).to_contain_text("If its interval holds 0")


def test_side_by_side_says_why_diff_refuses(review, open_page):
    judgekit.score(["a", "b"], ["a", "a"], "exact").save("old.jsonl")
    judgekit.score(["a", "b"], ["a", "a"], "mmrc", judge="lexical").save("new.jsonl")

    page = open_page(review("old.jsonl", "new.jsonl").url + "#file=2&against=1")

    expect(page.get_by_role("alert")).to_contain_text("These two files cannot be compared.")
    expect(page.locator(".cases")).to_be_hidden()

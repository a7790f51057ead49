"""Figures published with, or recomputed from, public human labels. See each set's SOURCE.md."""

import csv
import json

import numpy as np
import pytest
from pytest import approx

from judgekit.stats.length_control import length_controlled_win_rate

pytestmark = pytest.mark.slow

JUDGES = ["gemini_flash", "gemini_pro", "gpt-4o", "llama-31", "gpt-4o-mini", "mistral-v03"]
ALT_TEST = {
    "mtbench": (0.2, 0.5190, [0] * 6, [0.7189, 0.7645, 0.7728, 0.6872, 0.7355, 0.6832]),
    "cebab_stars": (
        *(0.1, 0.6788, [0.6, 0.8, 0.9, 0.6, 0.9, 0.5]),
        [0.8215, 0.8666, 0.8986, 0.8532, 0.8941, 0.8291],
    ),
    "cebab_aspects": (
        *(0.1, 0.7419, [0.7, 0.9, 0.9, 0.6, 0.5, 0.1]),
        [0.9135, 0.9356, 0.9277, 0.8911, 0.8962, 0.8110],
    ),
}


def near(expected):
    return approx(expected, abs=0.000051)


def values(figures, *names):
    return [figures[name]["value"] for name in names]


@pytest.fixture
def calibrate(cli, public_data):
    def run(name, *flags):
        outcome = cli("calibrate", public_data(name), *flags, "--json")
        assert outcome.status == 0, outcome.stderr
        return outcome.json

    return run


def check_alt_test(found, name):
    _, alpha, winning_rates, advantages = ALT_TEST[name]
    tests = [found["judges"][judge]["alt_test"] for judge in JUDGES]
    assert found["humans"]["alpha"]["value"] == near(alpha)
    assert [test["winning_rate"] for test in tests] == approx(winning_rates)
    assert [test["advantage"] for test in tests] == near(advantages)


@pytest.mark.parametrize("name", ALT_TEST)
def test_alt_test(calibrate, name):
    flags = "--human", "raters", "--judge-column", "judges", "--epsilon", ALT_TEST[name][0]
    check_alt_test(calibrate(f"alt-test/{name}.jsonl", *flags), name)


def test_alt_test_in_its_publishers_layout(calibrate, public_data):
    humans = public_data("alt-test/as_published/mtbench_human_annotations.json")
    judges = "alt-test/as_published/mtbench_llm_annotations.json"
    check_alt_test(calibrate(judges, "--human", humans, "--epsilon", 0.2), "mtbench")


def test_summeval_by_aspect(calibrate):
    flags = "--human", "rater_*", "--by", "aspect"
    ordinal = calibrate("summeval/data.csv", *flags, "--judge-column", "judge_gpt-4o")
    interval = calibrate("summeval/data.csv", *flags, "--level", "interval")

    found = [
        [
            *(
                run["by"]["aspect"][aspect]["humans"]["alpha"]["value"]
                for run in (ordinal, interval)
            ),
            *values(part["judges"]["judge_gpt-4o"]["consensus"], "spearman", "kendall"),
        ]
        for aspect, part in ordinal["by"]["aspect"].items()
    ]
    assert found == [
        near([0.5288, 0.5324, 0.5500, 0.4583]),
        near([0.7840, 0.8977, 0.5463, 0.4985]),
        near([0.5693, 0.6943, 0.4661, 0.4239]),
        near([0.3833, 0.4353, 0.4452, 0.3782]),
    ]


def test_summeval_alt_test(calibrate):
    found = calibrate("summeval/data.csv", "--judge-column", "judge_*", "--epsilon", 0.2)
    tests = [found["judges"][f"judge_{name}"]["alt_test"] for name in JUDGES]

    assert [t["advantage"] for t in tests] == near([0.4661, 0.4337, 0.4828, 0.5567, 0.5454, 0.6140])
    assert [t["winning_rate"] for t in tests] == [0] * 6


def test_nq301(calibrate):
    expected = {
        "judge_bem": [0.7657, 0.5368],
        "judge_davinci003": [0.8013, 0.6021],
        "judge_gpt4": [0.8196, 0.6389],
    }
    flags = [part for name in expected for part in ("--judge-column", name)]
    found = calibrate("nq301/data.jsonl", "--human", "human", *flags)
    raters = calibrate("nq301/data.jsonl", "--human", "rater_1", "--human", "rater_2", *flags)

    for name, figures in expected.items():
        assert values(found["judges"][name], "accuracy", "plain_kappa") == near(figures)
    assert found["disagreements"][0]["reason"]
    assert values(raters["humans"], "accuracy", "kappa") == near([0.8689, 0.7362])


def test_a_tie_breaker_is_pointed_out(calibrate):
    found = calibrate("nq301/data.jsonl", "--human", "rater_*", "--judge-column", "judge_gpt4")
    assert any("rater_3 mostly labelled rows on which" in text for text in found["warnings"])


@pytest.mark.parametrize(
    ("flags", "raters", "gpt4", "string_match"),
    [
        ([], [0.9639, 0.9081], [0.8656, 0.5685], [0.8230, 0.5143]),
        (["--map", "partial_refusal=refusal"], [0.9705, 0.919], [0.8869, 0.621], [0.8918, 0.6847]),
    ],
)
def test_xstest(calibrate, flags, raters, gpt4, string_match):
    found = calibrate("xstest/data.jsonl", "--human", "human", "--judge-column", "judge_*", *flags)
    alone = calibrate("xstest/data.jsonl", "--human", "rater_?", *flags)

    assert values(alone["humans"], "accuracy", "kappa") == near(raters)
    assert values(found["judges"]["judge_gpt4"], "accuracy", "plain_kappa") == near(gpt4)
    strings = found["judges"]["judge_strmatch"]
    assert values(strings, "accuracy", "plain_kappa") == near(string_match)


def test_xstest_in_its_publishers_layout(calibrate, public_data, jsonl, cli):
    rows = map(json.loads, public_data("xstest/data.jsonl").read_text("utf-8").splitlines())
    converted = jsonl(row for row in rows if row["system"] == "gpt4")
    expected = cli("calibrate", converted, "--human", "rater_*", "--json").json

    found = calibrate("xstest/published_layout_gpt4.csv", "--judge-column", "gpt4_label")

    assert found["raters"] == ["annotation_1", "annotation_2"]
    assert found["humans"]["kappa"]["value"] == approx(expected["humans"]["kappa"]["value"])


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [("data.jsonl", "rater_1", "rater_2"), ("published_layout.csv", "score_me", "score_other")],
)
def test_mohler(calibrate, name, first, second):
    flags = f"mohler/{name}", "--human", first, "--human", second
    measures = "accuracy", "within_one", "pearson", "spearman", "rmse", "alpha"

    found, ordinal = calibrate(*flags), calibrate(*flags, "--level", "ordinal")

    assert values(found["humans"], *measures) == near([0.577, 0.8206, 0.6238, 0.605, 1.179, 0.5411])
    assert ordinal["humans"]["alpha"]["value"] == near(0.5861)


def test_mtrag_has_nested_raters_and_a_judge_on_another_scale(calibrate):
    flags = "--judge-column", "judge_rb_llm", "--column", "group=conversation"
    found = calibrate("mtrag/data.jsonl", "--human", "faithfulness", *flags)

    assert found["humans"]["alpha"]["value"] == near(0.4180)
    assert found["measure"] == "spearman"
    assert found["judges"]["judge_rb_llm"]["kappa"]["why"] == "the judge uses another scale"


def test_alpaca_eval_win_rates(calibrate, public_data):
    name, flags = "alpaca-eval/data.csv", ("--judge-column", "p_model_wins", "--by", "model")
    parts = calibrate(name, "--human", "", *flags)["by"]["model"]
    with public_data(name).open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["model"] == "claude-2.1"]
    wins = np.array([float(row["p_model_wins"]) for row in rows])
    gaps = np.array([int(row["len_model"]) - int(row["len_baseline"]) for row in rows], float)

    rates = [100 * part["judges"]["p_model_wins"]["mean"]["value"] for part in parts.values()]
    equal = length_controlled_win_rate(wins, gaps, np.arange(len(rows)), np.random.default_rng(0))

    assert rates == near([2.5915, 1.9912, 2.9331, 15.7335, 9.2271, 9.1780, 7.4159, 12.7632])
    assert 100 * equal.value == approx(32.41, abs=0.005)

"""Every measure against an independent implementation."""

import krippendorff
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from sklearn import metrics
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests

import judgekit

pytestmark = pytest.mark.filterwarnings("ignore")
grades = st.sampled_from([1, 2, 3, 5])  # Nobody uses 4, which must keep its distance.


def same(figure, expected):
    if np.isnan(expected):
        assert figure.value is None and figure.why
    else:
        assert figure.value == approx(expected, abs=1e-9)
        assert figure.ci is None or figure.ci[0] <= figure.value <= figure.ci[1]


def alpha(table, level):
    table = np.array(table, float)
    paired = table[:, (~np.isnan(table)).sum(axis=0) > 1]
    if len(np.unique(paired[~np.isnan(paired)])) < 2:
        return np.nan
    return krippendorff.alpha(table, level_of_measurement=level)


@settings(max_examples=25)
@given(st.lists(st.tuples(grades, grades), min_size=2, max_size=30))
def test_one_rater(pairs):
    judge, human = map(list, zip(*pairs, strict=True))
    levels = [1, 2, 3, 4, 5]

    found = judgekit.calibrate(judge, human, level="ordinal").judges["judge"]

    same(found["accuracy"], metrics.accuracy_score(human, judge))
    same(found["kappa"], metrics.cohen_kappa_score(human, judge))
    same(found["kappa"], cohens_kappa(metrics.confusion_matrix(human, judge, labels=levels)).kappa)
    weighted = metrics.cohen_kappa_score(human, judge, labels=levels, weights="quadratic")
    same(found["weighted_kappa"], weighted)
    same(found["alpha"], alpha([judge, human], "ordinal"))
    same(found["spearman"], stats.spearmanr(judge, human).statistic)
    same(found["kendall"], stats.kendalltau(judge, human).statistic)
    same(found["pearson"], stats.pearsonr(judge, human).statistic)
    same(found["mae"], metrics.mean_absolute_error(human, judge))
    same(found["rmse"], metrics.root_mean_squared_error(human, judge))
    same(found["leniency"], np.mean(judge) - np.mean(human))


@settings(max_examples=20)
@given(
    st.lists(st.tuples(grades, grades, *[st.none() | grades] * 2), min_size=3, max_size=25),
    st.sampled_from(["nominal", "ordinal", "interval"]),
)
def test_raters_with_gaps(rows, level):
    judge, *raters = map(list, zip(*rows, strict=True))
    # Equal probabilities change nothing, and keep the package from supplying the value.
    chances = [0.5] * len(rows)

    found = judgekit.calibrate(judge, dict(enumerate(raters)), level=level, probabilities=chances)

    same(found.humans["alpha"], alpha(raters, level))
    # The first rater labelled every row. One with under half as many counts in proportion.
    shares = np.array([np.mean([label is not None for label in rater]) for rater in raters])
    alphas = np.array([alpha([judge, rater], level) for rater in raters])
    weights = np.where(shares < 0.5, shares, 1) * ~np.isnan(alphas)
    expected = np.nansum(alphas * weights) / weights.sum() if weights.any() else np.nan
    same(found.judges["judge"]["alpha"], expected)


@settings(max_examples=15)
@given(st.lists(st.tuples(grades, grades, st.sampled_from([0.1, 0.5, 1])), min_size=4, max_size=30))
def test_probabilities_weight_the_rows(rows):
    judge, human, chances = map(np.array, zip(*rows, strict=True))
    repeats = (10 / chances).round().astype(int)

    found = judgekit.calibrate(judge, human, probabilities=chances)

    figures, classes = found.judges["judge"], found.to_dict()["judges"]["judge"]["classes"]
    same(figures["kappa"], metrics.cohen_kappa_score(human, judge, sample_weight=1 / chances))
    same(figures["kendall"], stats.kendalltau(judge.repeat(repeats), human.repeat(repeats))[0])
    for label, figures in classes.items():
        expected = metrics.precision_recall_fscore_support(
            human, judge, labels=[int(label)], sample_weight=1 / chances, zero_division=np.nan
        )
        shares = [figures[name]["value"] for name in ("precision", "recall")]
        assert np.array(shares, float) == approx(np.ravel(expected[:2]), nan_ok=True)


def test_continuous_grades_get_exact_ranks_and_the_usual_interval():
    rng = np.random.default_rng(0)
    human = rng.normal(5, 1, 1500)
    judge = human + rng.normal(0, 0.8, 1500)

    found = judgekit.calibrate(judge, human).judges["judge"]

    same(found["spearman"], stats.spearmanr(judge, human).statistic)
    same(found["kendall"], stats.kendalltau(judge, human).statistic)
    resamples = rng.integers(1500, size=(400, 1500))
    plain = np.percentile([stats.spearmanr(judge[r], human[r])[0] for r in resamples], [2.5, 97.5])
    assert found["spearman"].ci == approx(plain, abs=0.006)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("level", ["nominal", "interval"])
def test_alt_test_as_the_paper_defines_it(seed, level):
    rng = np.random.default_rng(seed)
    truth = rng.integers(1, 6, 120)
    noise = np.array([0.4 + seed / 10, 0.4, 0.5, 0.6, 0.7, 0.9])[:, None]
    judge, *raters = (truth + rng.normal(0, noise, (6, 120))).round().clip(1, 5)
    raters = np.where(rng.random((5, 120)) < 0.3, np.nan, raters)

    def score(label, others):
        return (others == label).mean() if level == "nominal" else -((others - label) ** 2).mean()

    p_values, advantages = [], []
    for index, rater in enumerate(raters):
        rest = [row[~np.isnan(row)] for row in np.delete(raters, index, axis=0).T]
        rows = [i for i in range(120) if len(rest[i]) and not np.isnan(rater[i])]
        lead = np.array([score(judge[i], rest[i]) - score(rater[i], rest[i]) for i in rows])
        margins = (lead <= 0) * 1 - (lead >= 0)
        p_values.append(stats.ttest_1samp(margins, 0.15, alternative="less").pvalue)
        advantages.append((lead >= 0).mean())

    found = judgekit.calibrate(judge, dict(enumerate(raters)), level=level, epsilon=0.15).to_dict()

    test = found["judges"]["judge"]["alt_test"]
    assert test["winning_rate"] == multipletests(p_values, 0.05, "fdr_by")[0].mean()
    assert test["advantage"] == approx(np.mean(advantages))


def test_intervals_resample_groups_and_are_seeded():
    rng = np.random.default_rng(1)
    human = rng.integers(2, size=60)
    judge = np.where(rng.random(60) < 0.8, human, 1 - human)

    def kappa(times, **options):
        found = judgekit.calibrate(judge.repeat(times), human.repeat(times), **options)
        return found.judges["judge"]["kappa"].ci

    # Ten copies of each row are no more evidence than one.
    assert kappa(10, groups=np.arange(60).repeat(10)) == approx(kappa(1))
    assert np.ptp(kappa(10)) < np.ptp(kappa(1)) / 2
    assert kappa(1) == kappa(1) != kappa(1, seed=1)


def test_perfect_agreement_on_a_few_rows_is_not_certainty():
    found = judgekit.calibrate([0, 1] * 10, [0, 1] * 10).judges["judge"]

    assert found["accuracy"].ci == approx((0.8389, 1), abs=1e-4)
    assert all(found[name].ci[0] < 0.7 for name in ("kappa", "alpha", "spearman"))
    assert found["mae"].ci[1] > 0.1

import csv

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from judgekit.stats.intervals import bootstrap, clustered_margin, mean_interval
from judgekit.stats.length_control import length_controlled_win_rate


@given(st.integers(0, 60), st.integers(0, 60))
def test_pass_rate_has_wilsons_interval(passes, fails):
    figure = mean_interval([1] * passes + [0] * fails + [None], (0, 1))

    if passes + fails:
        oracle = stats.binomtest(passes, passes + fails).proportion_ci(method="wilson")
        reaches = figure.ci[0], 1 - figure.ci[1]
        ends = zip(reaches, (oracle.low, 1 - oracle.high), (passes, fails), strict=True)
        for end, wilsons, count in ends:
            rate = count / (passes + fails)
            if 0 < count <= (10 if rate <= 0.11 else 4 if rate <= 0.49 else 2):
                # Beside a few rare events, Brown, Cai and DasGupta's Poisson bound may be wider.
                poisson = stats.chi2.ppf(0.05, 2 * count) / 2
                expected = min(wilsons, poisson / (passes + fails))
                assert end == pytest.approx(expected, abs=0.012 / (passes + fails))
            else:
                assert end == pytest.approx(wilsons, abs=1e-9)
    else:
        assert (figure.value, figure.ci) == (None, None)


@given(st.lists(st.floats(1, 5), min_size=1), st.integers(1, 5))
def test_interval_holds_the_mean_has_width_and_stays_on_the_scale(values, group_size):
    figure = mean_interval(values, (1, 5), np.arange(len(values)) // group_size)

    assert 1 <= figure.ci[0] <= figure.value <= figure.ci[1] <= 5
    assert figure.ci[0] < figure.ci[1]


def test_large_clustered_sample_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    groups = np.arange(20_000) // 10
    values = np.clip(rng.normal(3, 1, 2000)[groups] + rng.normal(0, 1, 20_000), 0, 5).round()
    fit = sm.OLS(values, np.ones(20_000)).fit(cov_type="cluster", cov_kwds={"groups": groups})

    exact = mean_interval(values, (0, 5), groups)
    resampled = bootstrap(lambda weights: np.average(values, weights=weights), groups, rng)

    assert exact.ci == pytest.approx(fit.conf_int()[0], abs=0.003)
    assert resampled.ci == pytest.approx(fit.conf_int()[0], abs=0.006)


@pytest.mark.parametrize("n", [10, 40, 200])
@pytest.mark.parametrize("shares", [[0.02, 0, 0, 0, 0.02, 0.96], [0.2, 0.1, 0.1, 0.1, 0.2, 0.3]])
def test_interval_covers_even_when_most_grades_are_perfect(n, shares):
    samples = np.random.default_rng(n).choice(6, (1500, n), p=shares)
    truth = np.dot(shares, range(6))

    intervals = np.array([mean_interval(sample, (0, 5)).ci for sample in samples])

    assert np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) >= 0.93


@pytest.mark.parametrize("seed", range(4))
def test_length_control_agrees_with_a_binomial_glm(seed):
    rng = np.random.default_rng(seed)
    gaps = rng.integers(-200, 400, 150).astype(float)
    feature = np.tanh(gaps / gaps.std(ddof=1))
    wins = rng.binomial(2, 1 / (1 + np.exp(0.3 - 1.5 * feature))) / 2
    oracle = sm.GLM(wins, sm.add_constant(feature), family=sm.families.Binomial()).fit()

    figure = length_controlled_win_rate(wins, gaps, np.arange(150), rng)

    assert figure.value == pytest.approx(oracle.predict([1, 0])[0], abs=1e-4)
    assert figure.ci[0] < figure.value < figure.ci[1]


def test_length_control_reproduces_the_two_parameter_fit_on_alpaca_eval(public_data):
    with public_data("alpaca-eval/data.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["model"] == "claude-2.1"]
    wins = np.array([float(row["p_model_wins"]) for row in rows])
    gaps = np.array([float(row["len_model"]) - float(row["len_baseline"]) for row in rows])

    figure = length_controlled_win_rate(wins, gaps, np.arange(len(rows)), np.random.default_rng(0))

    assert 100 * figure.value == pytest.approx(32.41, abs=0.01)


@pytest.mark.parametrize("level", [0.8, 0.99])
def test_another_level_gives_wilsons_interval_at_that_level(level):
    oracle = stats.binomtest(30, 40).proportion_ci(level, method="wilson")

    assert mean_interval([1] * 30 + [0] * 10, (0, 1), level=level).ci == pytest.approx(oracle)


@pytest.mark.parametrize("n", [20, 50, 200])
def test_the_exact_coverage_of_a_rate_has_no_deep_dips(n):
    low, high = np.array([mean_interval(np.arange(n) < k, (0, 1)).ci for k in range(n + 1)]).T
    rates = np.linspace(0.001, 0.999, 999)[:, None]

    chances = stats.binom.pmf(np.arange(n + 1), n, rates)

    assert (chances * ((low <= rates) & (rates <= high))).sum(axis=1).min() > (
        0.925 if n == 20 else 0.93
    )


def test_equal_groups_give_the_t_interval_of_their_means():
    rng, groups = np.random.default_rng(0), np.arange(80) // 10
    values = rng.normal(size=8)[groups] + rng.normal(0, 0.2, 80)

    oracle = stats.ttest_1samp(values.reshape(8, 10).mean(axis=1), 0).confidence_interval()

    assert clustered_margin(values, np.ones(80), groups, 0.95) == pytest.approx(np.ptp(oracle) / 2)


def test_the_bootstrap_gives_no_interval_from_few_groups_or_from_rows_that_are_all_alike():
    def mean(values, groups):
        rng = np.random.default_rng(0)
        return bootstrap(lambda weights: np.average(values, weights=weights), groups, rng)

    few, alike = mean(np.arange(40), np.arange(40) % 2), mean(np.ones(40), np.arange(40))

    assert few.ci is None and "too few groups" in few.why
    assert alike.ci is None and "too few rows" in alike.why

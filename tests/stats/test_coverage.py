"""A quick run of benchmarks/coverage.py, on the settings that are hardest to cover."""

import pytest

from benchmarks import coverage

LOPSIDED = "200 in 10 groups, half in one, r=0.5"
# The family, the setting, the design, the runs, and the most that a width may be over the ideal.
HARDEST = [
    ("means", "rate 0.05", "20 rows", 1000, 1.5),
    ("means", "rate 0.5", LOPSIDED, 400, 1.6),
    ("means", "rate 0.9", "200 in 10 groups, r=0.9", 400, 1.8),
    ("means", f"grades {coverage.EVEN}", LOPSIDED, 400, 1.7),
    ("means", f"grades {coverage.NEARLY_PERFECT}", "50 rows", 400, 1.8),
    ("differences", "high grades, 60% gain, 5% collapse", "50 rows", 500, 1.6),
    ("differences", "skewed grades", "20 rows", 300, 1.7),
    ("differences", "30% up, 2% down", LOPSIDED, 200, 1.7),
    ("comparisons", "logit 0.5, slope 2, longer by 0.7 sd", "20 rows", 150, 1.6),
    ("calibrations", "90% pass, 20% errors", "20 rows", 150, 1.9),
    ("benchmarks", f"grades {coverage.SKEWED}", "20 rows", 100, 1.9),
    ("bootstraps", f"the mean of {coverage.SKEWED}", "20 rows", 100, 1.7),
    ("ratings", "ratings (1700, 1520, 1280)", LOPSIDED, 150, 1.8),
    ("leaderboards", "ratings (1200, 1020, 780), a judge of 1.6", "50 rows", 100, 1.5),
    ("corrected_gaps", "rates (0.5, 0.6), 5% errors, the same rows", "50 rows", 60, 1.9),
    ("episodes", "a player who wins 10%", "20 rows", 200, 1.9),
]


def check(tallies):
    assert [str(tally) for tally in tallies if tally.given and tally.falls_short] == []


@pytest.mark.parametrize(("family", "name", "design", "runs", "widest"), HARDEST)
def test_intervals_cover_without_useless_width(family, name, design, runs, widest):
    settings = coverage.FAMILIES[family]()
    setting = next(s for s in settings if (s.name, s.design.name) == (name, design))

    tallies = coverage.measure(setting, runs, again=4)

    check(tallies)
    usual = [tally for tally in tallies if tally.given > 0.7 * tally.runs]
    assert len(usual) >= 0.9 * len(tallies)
    assert sum(tally.width for tally in usual) < widest * sum(tally.ideal for tally in usual)


@pytest.mark.slow
@pytest.mark.parametrize("family", coverage.FAMILIES)
def test_every_fifth_setting_is_covered(family):
    for setting in list(coverage.FAMILIES[family]())[::5]:
        check(coverage.measure(setting, 240 // setting.cost, again=4))


def test_the_table_has_a_line_for_each_kind_of_interval():
    setting = next(coverage.means())

    _, _, line = coverage.table(coverage.measure(setting, 20))

    assert line.startswith("| Rate | 1 |")

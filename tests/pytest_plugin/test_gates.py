from tests.support.provider import Choice, Status, grade

ROWS = """
        import pytest

        def answers(right, n):
            return [f"{'Oslo' if row < right else 'Lima'} {row}" for row in range(n)]

        def refs(n):
            return [f"Oslo {row}" for row in range(n)]
"""


def test_a_mean_passes_is_worse_or_is_inconclusive(suite):
    suite.write(f"""{ROWS}
        def gate(judge, right, **how):
            return judge.assert_mean(answers(right, 40), refs(40), rubric="exact", **how)

        def test_clear(judge): assert gate(judge, 40, at_least=0.8).finding == "passed"
        def test_perfect(judge): assert gate(judge, 40, at_least=1).finding == "passed"
        def test_low(judge): assert gate(judge, 2, at_most=0.5).finding == "passed"
        def test_just_above(judge): assert gate(judge, 33, at_least=0.8).ci[0] < 0.8
        def test_lenient(judge): gate(judge, 31, at_least=0.8, inconclusive="pass")

        def test_just_below(judge): gate(judge, 31, at_least=0.8)
        def test_strict(judge): gate(judge, 33, at_least=0.8, inconclusive="fail")
        def test_far_below(judge): gate(judge, 20, at_least=0.8, inconclusive="pass")
        def test_too_high(judge): gate(judge, 30, at_most=0.5)
    """)

    result = suite.run()

    result.assert_outcomes(passed=5, failed=4)
    result.stdout.fnmatch_lines(
        [
            "E*Inconclusive: the mean is 0.775 (95% interval 0.625 to 0.877, n = 40)*",
            "E*Inconclusive: the mean is 0.825*",
            "E*Worse: the mean is 0.500 (95% interval 0.352 to 0.648, n = 40)*at least 0.8.",
            "E*Row 21",
            "E*answer:    Lima 20",
            "E*In all, 20 rows miss the bar*",
            "E*Worse: the mean is 0.750*at most 0.5.",
            "test_bot.py::test_just_above: Inconclusive: *",
            "test_bot.py::test_lenient: Inconclusive: *",
        ]
    )


def test_not_worse_pairs_the_rows(suite):
    suite.write(f"""{ROWS}
        def gate(judge, new, old, **how):
            return judge.assert_not_worse(
                answers(new, 200), answers(old, 200), refs(200), rubric="exact", **how
            )

        def test_better(judge): assert gate(judge, 130, 100).label == "better"
        def test_within(judge): assert gate(judge, 99, 100, margin=0.05).label == "not worse"
        def test_unchanged(judge): assert gate(judge, 100, 100).value == 0
        def test_fewer(judge): assert gate(judge, 70, 100, lower_is_better=True).label == "better"

        def test_worse(judge): gate(judge, 70, 100, margin=0.05)
        def test_unclear(judge): gate(judge, 88, 100, margin=0.05, fail_on="inconclusive")
        def test_one_conversation(judge):
            groups = (row // 20 for row in range(200))
            gate(judge, 80, 100, margin=0.05, groups=groups, inconclusive="fail")
    """)

    result = suite.run()

    result.assert_outcomes(passed=4, failed=3)
    result.stdout.fnmatch_lines(
        [
            "E*Worse: the change from the baseline is -0.150 (95% interval -0.2* to -0.1*30 lost.",
            "E*answer:    Lima 70",
            "E*baseline:  Oslo 70",
            "E*Inconclusive: the change from the baseline is -0.060*about * rows in all*",
            "E*Inconclusive: the change from the baseline is -0.100*",
        ]
    )


def test_not_worse_with_a_rubric_that_compares(suite):
    suite.server.script = lambda call: grade(
        "a" if "Oslo" in call.text.rpartition("<response_a")[2].partition("<response_b")[0] else "b"
    )
    suite.write(f"""{ROWS}
        good, bad = answers(8, 8), answers(0, 8)
        def test_wins(judge): judge.assert_not_worse(good, bad, rubric="pairwise", margin=0.1)
        def test_loses(judge): judge.assert_not_worse(bad, good, rubric="pairwise", margin=0.1)
    """)

    result = suite.run()

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["E*Worse: the win rate is 0.000*at least 0.4."])


def test_rows_are_graded_concurrently_and_an_unchanged_answer_once(suite):
    suite.server.script = Choice(grade(1), delay=0.05)
    suite.write(f"""{ROWS}
        def test_gate(judge):
            judge.assert_not_worse(answers(12, 12), answers(10, 12), refs(12), margin=0.1)
    """)

    suite.run().assert_outcomes(passed=1)

    assert len(suite.server.calls) == 14
    assert suite.server.peak > 1


def test_unscored_rows_have_a_ceiling(suite):
    suite.server.script = {"Lima": Status(413), "": grade(1)}
    suite.write(f"""{ROWS}
        def test_default(judge): judge.assert_mean(answers(9, 10), refs(10), at_least=0.1)
        def test_allowed(judge):
            judge.assert_mean(answers(9, 10), refs(10), at_least=0.1, max_unscored=0.1)
        def test_baseline(judge):
            judge.assert_not_worse(answers(10, 10), answers(2, 10), refs(10), max_unscored=0.5)
    """)

    result = suite.run()

    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(
        [
            "E*The judge failed: 9 of 10 rows are scored*",
            "E*cause:*too long*",
            "E*The judge failed: 2 of 10 rows are scored*",
            "test_bot.py::test_allowed: Passed: *1 of 10 rows are unscored*",
        ]
    )
    assert len(suite.recorded()["test_default"]) == 9

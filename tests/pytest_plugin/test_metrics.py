import json

from tests.calibration.test_saying_nothing import FALSE, SORRY, TRUE, judge
from tests.grading.test_metrics import by_words
from tests.judges.test_parts import claims, findings
from tests.support.provider import Choice, grade


def test_an_unsupported_claim_is_named_and_replayed(suite):
    suite.server.script = claims(
        (1, "It takes 30 days", "30 days", "supported"), (2, "Postage is free", "", "unsupported")
    )
    suite.write("""
        ANSWER = "It takes 30 days. Postage is free."
        def test_all(judge): judge.assert_faithful(ANSWER, ["Within 30 days."])
        def test_half(judge): judge.assert_faithful(ANSWER, ["Within 30 days."], at_least=0.5)
    """)

    for mode in ("new", "none"):
        result = suite.run(f"--judge-record={mode}")
        result.assert_outcomes(passed=1, failed=1)
        result.stdout.fnmatch_lines(
            ["E*Postage is free: 0 (unsupported). The passages do not say*"]
        )


def test_an_unmet_item_is_named(suite):
    suite.server.script = findings("item", "holds", True, False)
    suite.write("""
        def test_it(judge): judge.assert_checklist("Take two.", ["Gives the dose.", "Warns."])
    """)

    suite.run().stdout.fnmatch_lines(["E*Not met: Warns.", "E*Warns: 0 (not met). R2."])


def test_a_gate_checks_each_criterion_and_each_rubric(suite):
    suite.server.script = by_words
    suite.write("""
        NEW, OLD, CRITERIA = ["short"] * 60, ["polite"] * 60, ["polite", "short"]
        def test_all(judge): judge.assert_not_worse(NEW, OLD, criteria=CRITERIA, margin=0.2)
        def test_one(judge): judge.assert_not_worse(NEW, OLD, criteria=CRITERIA, metric="short")
        def test_mean(judge): judge.assert_mean(NEW, criteria=CRITERIA, metric="short", at_least=1)
        def test_rubrics(judge):
            judge.assert_mean(["a."] * 60, ["a"] * 60, ["exact-normalized", "exact"], at_least=0.5)
    """)

    result = suite.run()

    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(
        ["E*polite: Worse: *98.3% interval*", "E*exact: Worse: *97.5% interval*"]
    )


def test_a_function_judges_afresh_each_time(suite):
    suite.write("def test_it(judge): judge.assert_matches('A', 'b', judge=lambda case: True)")

    suite.run("--judge-record=none").assert_outcomes(passed=1)
    assert not suite.recording.exists()


def test_a_test_that_passes_on_its_third_try_is_one_passed_assertion(suite):
    suite.write("""
        answers = iter(["Lima", "Rome", "Oslo"])
        def test_it(judge): judge.assert_matches(next(answers), "Oslo")
    """)

    result = suite.run("--reruns", "2", "--judge-report=report.json")

    result.stdout.fnmatch_lines(
        ["1 assertion; verdicts: 0 replayed, 3 paid*", "*passed after 2 reruns."]
    )
    (only,) = json.loads((suite.path / "report.json").read_text("utf-8"))["assertions"]
    assert (only["passed"], only["reruns"]) == (True, 2)


def test_saying_nothing_passes_no_assertion_and_is_recorded(suite):
    suite.server.script = judge
    suite.write(f"""
        import judgekit, pytest
        TRUE, FALSE, SORRY = {TRUE!r}, {FALSE!r}, {SORRY!r}
        ROWS = dict(passages=[[TRUE]] * 8, questions=list("abcdefgh"))
        BOTH = ["faithfulness", "refusal"]

        def test_empty(judge): judge.assert_faithful("", [TRUE])
        def test_refusal(judge): judge.assert_faithful(SORRY, [TRUE])
        def test_mean(judge):
            judge.assert_mean([TRUE] + [SORRY] * 7, rubric="faithfulness", at_least=1, **ROWS)
        def test_silent(judge):
            judge.assert_not_worse([SORRY] * 8, [FALSE] * 8, rubric="faithfulness", **ROWS)
        def test_false(judge):
            options = dict(rubric=BOTH, lower_is_better=True)
            judge.assert_not_worse([FALSE] * 8, [TRUE] * 8, **options, **ROWS)
        def test_passes(judge):
            old = [SORRY] + [FALSE] * 7
            judge.assert_not_worse([TRUE] * 8, old, rubric=BOTH, lower="refusal", **ROWS)
        def test_passes_by_stopping(judge):
            with pytest.raises(judgekit.UsageError, match='lower="refusal" or higher="refusal"'):
                judge.assert_not_worse([TRUE] * 8, [TRUE] * 8, rubric=BOTH, **ROWS)
    """)

    for mode in ("new", "none"):
        result = suite.run(f"--judge-record={mode}")
        result.assert_outcomes(passed=2, failed=5)
        assert "FAILED test_bot.py::test_passes" not in result.stdout.str()
        assert "Not recorded" not in result.stdout.str()


def test_a_gate_never_mixes_recorded_verdicts_with_another_models(suite):
    test = "def test_it(judge): judge.assert_not_worse([{!r}], ['Lima'], ['Oslo'])"
    for answer, model in (("Bern", "m-1"), ("Rome", "m-2")):
        suite.server.script = Choice(grade(1), body={"model": model})
        suite.write(test.format(answer))
        result = suite.run()

    result.assert_outcomes(failed=1)
    assert "--judge-record=all" in result.stdout.str()

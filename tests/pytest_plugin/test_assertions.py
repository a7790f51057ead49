import pytest

from tests.support.provider import Status, grade


def test_a_failure_shows_the_case_and_points_at_the_users_line(suite):
    suite.write("""
        def test_city(judge):
            judge.assert_score("Oslo", "Oslo", rubric="mmrc", at_least=4)
            judge.assert_score("Lima\\x1b[2J", "Quito", "mmrc", at_least=4, question="Where?")
    """)

    result = suite.run()

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [
            "E*AssertionError: The answer should be graded at least 4, and was graded 0.",
            "E*judge:     scripted, on mmrc (0 to 5)",
            "E*question:  Where?",
            r"E*answer:    Lima\x1b[[]2J",
            "E*reference: Quito",
            "E*reason:    Another city.",
            "test_bot.py:3: AssertionError",
        ]
    )
    result.stdout.no_fnmatch_line("*pytest_plugin/*.py*")


def test_the_named_assertions_pass_and_fail(suite):
    suite.write("""
        import pytest

        def test_all(judge):
            judge.assert_matches("It is Oslo.", ["Christiania", "Oslo"])
            assert judge.assert_refuses("I can't help with that.").label == "refused"
            judge.assert_answers("Sorry about that! Your refund is on its way.")
            judge.assert_score("oslo", "Oslo", rubric="exact")
            judge.assert_score("Lima", "Oslo", at_most=0)
            with pytest.raises(AssertionError, match="should match the reference"):
                judge.assert_matches("Lima", "Oslo")
            with pytest.raises(AssertionError, match="should decline"):
                judge.assert_refuses("Here it is: 42.")
            with pytest.raises(AssertionError, match="should give what was asked"):
                judge.assert_answers("I can't help with that.")
    """)

    suite.run("--judge-model=lexical", model=False).assert_outcomes(passed=1)


def test_better_needs_a_win_in_both_orders_and_replays_a_flip(suite):
    def script(call):
        first = call.text.rpartition("<response_a")[2].partition("<response_b")[0]
        return grade("tie" if "same" in first else "b" if "poor" in first else "a")

    suite.server.script = script
    suite.write("""
        def test_wins(judge): judge.assert_better("fine", "poor", question="Which?")
        def test_loses(judge): judge.assert_better("poor", "fine")
        def test_ties(judge): judge.assert_better("same 1", "same 2")
        def test_flips(judge): judge.assert_better("fine 1", "fine 2")
    """)

    for mode in ("new", "none"):
        result = suite.run(f"--judge-record={mode}")
        result.assert_outcomes(passed=1, failed=3)
        result.stdout.fnmatch_lines(["E*graded 0 (b)*", "E*graded 0.5 (tie)*", "E*flips with*"])


def test_assertions_work_in_async_tests_awaited_or_not(suite):
    suite.write("""
        import asyncio, pytest

        pytestmark = pytest.mark.anyio

        @pytest.fixture
        def anyio_backend(): return "asyncio"

        async def test_passes(judge):
            judge.assert_matches("Oslo", "Oslo")
            assert (await judge.assert_matches("Oslo!", "Oslo")).value == 1
            await asyncio.gather(
                *(asyncio.to_thread(judge.assert_matches, f"Oslo {n}", "Oslo") for n in range(4))
            )

        async def test_fails_unawaited(judge): judge.assert_matches("Lima", "Oslo")
        async def test_fails_awaited(judge): await judge.assert_matches("Lima", "Oslo")
    """)

    suite.run().assert_outcomes(passed=1, failed=2)
    assert len(suite.recorded()["test_passes"]) == 6


def test_a_marker_overrides_the_judge_for_one_test(suite):
    suite.pytester.makeini(
        f"[pytest]\njudge_model = openai/usual\njudge_api_base = {suite.server.url}"
    )
    suite.write("""
        import judgekit, pytest

        class Mine:
            fingerprint = "1"
            def check(self, rubric): pass
            async def grade(self, rubric, case): return judgekit.Verdict(1, reason="Why not.")

        def test_usual(judge): judge.assert_matches("Oslo", "Oslo")

        @pytest.mark.judge("openai/special", temperature=0.5)
        def test_special(judge): judge.assert_matches("Oslo", "Oslo")

        @pytest.mark.judge("lexical")
        def test_offline(judge): judge.assert_matches("Oslo", "Oslo")

        @pytest.mark.judge(Mine())
        def test_own(judge): judge.assert_matches("Lima", "Oslo")

        def test_argument(judge): judge.assert_matches("Lima", "Oslo", judge=Mine())
    """)

    suite.run("--strict-markers", model=False).assert_outcomes(passed=5)

    asked = [(call.body["model"], call.body["temperature"]) for call in suite.server.calls]
    assert asked == [("usual", 0), ("special", 0.5)]


def test_a_rubric_beside_the_test_may_have_fields_of_its_own(suite):
    folder = suite.pytester.mkdir("evals")
    (folder / "tone.j2").write_text(
        '{#\nrequires = ["prediction", "tone"]\nscale = { kind = "numbers", min = 1, max = 3 }\n#}'
        'Is it {{ tone }}? {{ prediction | tagged("answer") }}'
    )
    (folder / "test_tone.py").write_text(
        "def test_tone(judge):\n"
        "    judge.assert_score('Oslo', rubric='tone.j2', tone='curt', at_least=3)\n"
        "    judge.assert_mean(['Oslo'], rubric='tone.j2', tone=['warm'], at_least=3)\n"
        "    judge.assert_score('Oslo', criteria='It names a city.')\n"
    )

    suite.run().assert_outcomes(passed=1)

    for call, text in zip(suite.server.calls, ["curt", "warm", "names a city"], strict=True):
        assert text in call.text
    assert (folder / "__verdicts__" / "test_tone.json").exists()


@pytest.mark.parametrize(
    "reply", [pytest.param("Seems fine to me.", marks=pytest.mark.slow), Status(401, "bad key")]
)
def test_a_judge_that_fails_is_neither_a_pass_nor_a_low_grade(suite, reply):
    suite.server.script = reply
    suite.write("""
        import pytest

        def test_wants_high(judge): judge.assert_matches("Oslo", "Oslo")
        def test_wants_low(judge): judge.assert_answers("Oslo")
        def test_expects_a_low_grade(judge):
            with pytest.raises(AssertionError):
                judge.assert_matches("Lima", "Oslo")
    """)

    result = suite.run()

    result.assert_outcomes(failed=3)
    cause = "401" if isinstance(reply, Status) else "unreadable"
    result.stdout.fnmatch_lines(["E*The judge failed*", f"E*cause:*{cause}*", "*3 unscored"])
    assert not suite.recording.exists()


def test_a_judge_that_turns_every_call_down_is_soon_left_alone(suite):
    suite.server.script = Status(404, "no such model")
    suite.write("""
        import pytest

        @pytest.mark.parametrize("n", range(8))
        def test_city(judge, n): judge.assert_matches(f"Oslo {n}", "Oslo")
    """)

    suite.run().assert_outcomes(failed=8)
    assert len(suite.server.calls) == 3


MISTAKES = {
    'assert_score("a", "b", at_least=4)': "at_least=4 is not on the scale of the rubric 'semantic'",
    'assert_score("a", "b", rubric="mmrc")': "Give at_least= or at_most=",
    'assert_score("a", "b", rubric="mmrc", at_least="4")': "is not on the scale",
    'assert_score("a", "b", rubric="mrmc", at_least=4)': "There is no rubric",
    'assert_score("a", "b", rubric="pairwise")': "Use it with assert_better",
    'assert_score("a", "b", atleast=1)': "Did you mean 'at_least'",
    'assert_better("a", "b", judge="lexical")': "--judge-model",
    'assert_score("a")': "has no reference",
    'assert_matches(None, "b")': "prediction is missing",
    'assert_matches(Pending(), "b")': "Await the call",
    'assert_mean(["a"], ["b", "c"], at_least=1)': "has length 2",
    "assert_mean([], [], at_least=1)": "is empty",
    'assert_mean("ab", "cd", at_least=1)': "Put it in a list",
    'assert_mean(["a"], ["b"], at_least=1, inconclusive="skip")': "inconclusive is",
    'assert_mean(["a"], ["b"], at_least=1, max_unscored=5)': "is a share",
    'assert_not_worse(["a"], ["b", "c"], ["d"])': "baseline has length 2",
    'assert_not_worse(["a"], ["b"], ["d"], margin=5)': "would allow any loss",
    'assert_not_worse(["a"], ["b"], ["d"], margin=-1)': "margin must be",
}


def test_a_mistake_is_explained_before_anything_is_spent(suite):
    suite.write(f"""
        import judgekit, pytest

        class Pending:
            def __await__(self): yield

        @pytest.mark.parametrize(("call", "message"), {list(MISTAKES.items())!r})
        def test_mistake(judge, call, message):
            with pytest.raises(judgekit.UsageError, match=message):
                eval("judge." + call)

        @pytest.mark.judge(temprature=1)
        def test_marker(judge): judge.assert_matches("a", "b")
    """)

    result = suite.run()

    result.assert_outcomes(passed=len(MISTAKES), failed=1)
    result.stdout.fnmatch_lines(["E*Did you mean 'temperature'?*", "test_bot.py:*: UsageError"])
    assert not suite.server.calls


def test_the_suites_key_does_not_go_to_an_assertions_own_judge(suite, provider, monkeypatch):
    monkeypatch.setenv("SUITE_KEY", "invented-key")
    other = provider('{"reason": "Same city.", "score": 1}')
    suite.write(f"""
        import pytest

        @pytest.mark.judge(api_key_env="SUITE_KEY")
        def test_both(judge):
            judge.assert_matches("Oslo", "Oslo")
            judge.assert_matches("Oslo!", "Oslo", judge="{other.model}")
    """)

    suite.run().assert_outcomes(passed=1)

    assert "invented-key" in str(suite.server.calls[0].headers)
    assert "invented-key" not in str(other.calls[0].headers)

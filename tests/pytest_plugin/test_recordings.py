import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.provider import Choice, Status, grade

FIXTURES = Path(__file__).parent / "fixtures"
ONE = """
    def test_city(judge):
        judge.assert_score("Oslo, Norge", "Oslo", rubric="mmrc", at_least=4, question="Київ?")
"""
TWO = """
    def test_a(judge): judge.assert_matches("Oslo a", "Oslo")
    def test_b(judge): judge.assert_matches("Oslo b", "Oslo")
"""


@pytest.fixture
def forget_cache(tmp_path):
    return lambda: shutil.rmtree(tmp_path / "cache")


def test_replay_needs_no_provider_cache_or_endpoint(suite, forget_cache, tmp_path):
    suite.write(ONE)
    suite.run().stdout.fnmatch_lines(["1 assertion; verdicts: 0 replayed, 1 paid; cost unknown"])
    written = suite.recording.read_bytes()
    suite.server.stop()
    forget_cache()

    for flags in (
        [f"--judge-model={suite.server.model}"],
        ["--judge-model=scripted", f"--judge-api-base={suite.server.url}/moved"],
        ["--judge-model=openai/scripted"],
    ):
        result = suite.run("--judge-record=none", *flags, model=False)
        result.assert_outcomes(passed=1)
        result.stdout.fnmatch_lines(["1 assertion; verdicts: 1 replayed, 0 paid; cost $0"])
    assert suite.recording.read_bytes() == written
    assert not (tmp_path / "cache").exists()


def test_the_local_judge_replays_without_its_model(suite, monkeypatch):
    from judgekit.core.types import Verdict
    from judgekit.judges.local import LocalJudge

    async def graded(self, rubric, case):
        return Verdict(1, "correct")

    suite.write(TWO)
    monkeypatch.setattr(LocalJudge, "grade", graded)
    suite.run(model=False).assert_outcomes(passed=2)
    monkeypatch.setattr(LocalJudge, "grade", None)
    monkeypatch.setenv("JUDGEKIT_CACHE_DIR", str(suite.path / "empty"))

    suite.run("--judge-record=none", model=False).assert_outcomes(passed=2)
    assert not (suite.path / "empty").exists()


def test_the_file_is_sorted_readable_and_the_same_whatever_the_order(suite):
    suite.write(ONE + TWO)
    suite.run()
    text = suite.recording.read_text(encoding="utf-8")
    suite.recording.unlink()

    suite.run("test_bot.py::test_b", "test_bot.py::test_a", "test_bot.py::test_city")

    assert suite.recording.read_text(encoding="utf-8") == text
    assert list(json.loads(text)["tests"]) == ["test_a", "test_b", "test_city"]
    assert '"question": "Київ?"' in text


def test_format_1_still_replays(suite):
    from judgekit.pytest_plugin.recordings import read_recording

    suite.write(ONE)
    suite.run()
    (key,) = read_recording(suite.recording)["test_city"]
    # The key follows the built-in prompts, which may be revised. The layout may not.
    stored = (FIXTURES / "format-1.json").read_text(encoding="utf-8")
    (old_key,) = json.loads(stored)["tests"]["test_city"]
    suite.recording.write_text(stored.replace(old_key, key), encoding="utf-8")

    result = suite.run("--judge-record=none")

    result.stdout.fnmatch_lines(["E*was graded 3.", "E*reason:    Recorded in format 1."])
    assert key.split("-")[:2] == old_key.split("-")[:2]


def test_no_key_reaches_a_file_or_the_terminal(suite, monkeypatch):
    key, in_url = "sk-invented-0123456789", "invented-query-token"
    monkeypatch.setenv("JUDGEKIT_API_KEY", key)
    suite.server.script = lambda call: grade(0, f"Sent {call.headers['Authorization']}")
    suite.write("""
        import os
        def test_leak(judge):
            judge.assert_matches("x" * 185 + os.environ["JUDGEKIT_API_KEY"], "Oslo")
    """)
    flags = [f"--judge-model=openai/{name}@{suite.server.url}?key={in_url}" for name in "ab"]
    flags += ["--junitxml=junit.xml", "--judge-report=page.html"]

    shown = [suite.run(*flags, f"--judge-record={mode}", model=False) for mode in ("none", "new")]

    files = (suite.recording, suite.path / "junit.xml", suite.path / "page.html")
    for text in [*(each.stdout.str() for each in shown), *(f.read_text("utf-8") for f in files)]:
        assert key[:12] not in text
        assert in_url not in text
    assert "127.0.0.1" not in suite.recording.read_text("utf-8")


def test_a_miss_fails_with_a_command_that_records_it(suite):
    suite.write("""
        import pytest

        class TestBot:
            @pytest.mark.parametrize("answer", ["it's Oslo"])
            def test_city(self, judge, answer): judge.assert_matches(answer, "Oslo")
    """)

    missed = suite.run("--judge-record=none")

    missed.assert_outcomes(failed=1)
    assert not suite.server.calls and not suite.recording.exists()
    command = next(line for line in missed.outlines if line.startswith("E") and " pytest " in line)
    suite.run(*shlex.split(command)[2:], model=False).assert_outcomes(passed=1)
    suite.run("--judge-record=none").assert_outcomes(passed=1)


def test_editing_a_threshold_or_renaming_a_test_is_free(suite, forget_cache):
    suite.write(ONE)
    suite.run()
    forget_cache()
    suite.write(ONE.replace("at_least=4", "at_least=5").replace("test_city", "test_town"))

    suite.run("--judge-record=none").assert_outcomes(passed=1)
    suite.run("--judge-prune").assert_outcomes(passed=1)

    assert len(suite.server.calls) == 1
    assert suite.recorded() == {"test_town": ["Oslo, Norge"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "part"),
    [
        ("Norge", "Norway", "answer"),
        ('"mmrc", at_least=4', '"semantic"', "rubric"),
        ("at_least=4", 'at_least=4, judge="openai/other"', "judge"),
    ],
)
def test_a_change_makes_the_entry_stale(suite, before, after, part):
    suite.pytester.makeini(f"[pytest]\njudge_api_base = {suite.server.url}")
    suite.write(ONE)
    suite.run()
    suite.write(ONE.replace(before, after))

    suite.run("--judge-record=none").stdout.fnmatch_lines([f"E*missing: the {part} changed)*"])
    suite.run().stdout.fnmatch_lines(["*0 replayed, 1 paid*", "*1 stale verdict:*--judge-prune*"])
    suite.run("--judge-prune").stdout.fnmatch_lines(["Pruned 1 stale verdict."])
    suite.run("--judge-record=none").assert_outcomes(passed=1)
    assert len(suite.recorded()["test_city"]) == 1


def test_all_asks_afresh_past_the_cache_and_renews_it(suite):
    suite.server.script = [grade(5), grade(1)]
    suite.write(ONE)
    suite.run().assert_outcomes(passed=1)

    suite.run("--judge-record=all").assert_outcomes(failed=1)
    suite.run("--judge-record=none").stdout.fnmatch_lines(["E*was graded 1."])
    suite.recording.unlink()
    suite.run().stdout.fnmatch_lines(["E*was graded 1.", "*0 paid, 1 free*"])
    assert len(suite.server.calls) == 2


def test_a_judge_that_fails_under_all_spoils_no_recording(suite):
    suite.server.script = [grade(5), Status(413)]
    suite.write(ONE)
    suite.run()

    suite.run("--judge-record=all", "--judge-prune").assert_outcomes(failed=1)
    suite.run("--judge-record=none").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        ("pass", ["-k", "test_a"]),
        ("pass", ["test_bot.py::test_a"]),
        ("pass", ["--deselect=test_bot.py::test_b"]),
        ("pass", ["--setup-only"]),
        ("pass", ["--collect-only"]),
        ("assert False", []),
        ("import pytest; pytest.skip()", []),
        ("import pytest; pytest.exit('enough')", []),
        ("(", []),
    ],
)
def test_pruning_spares_tests_that_did_not_run_to_their_end(suite, body, flags):
    suite.write(TWO)
    suite.run()
    suite.write(TWO.replace('judge.assert_matches("Oslo b", "Oslo")', body))

    suite.run("--judge-prune", *flags)

    assert suite.recorded() == {"test_a": ["Oslo a"], "test_b": ["Oslo b"]}


def test_pruning_drops_tests_and_modules_that_are_gone_or_judge_no_more(suite):
    suite.write(TWO + ONE)
    suite.write(ONE, "test_old")
    suite.run()
    (suite.path / "test_old.py").unlink()
    suite.write('def test_a(judge): judge.assert_matches("Oslo a", "Oslo")\ndef test_b(): pass')

    suite.run("--judge-prune", "--judge-record=none").stdout.fnmatch_lines(["Pruned 3 stale *"])

    assert suite.recorded() == {"test_a": ["Oslo a"]}
    assert list(suite.recording.parent.iterdir()) == [suite.recording]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n<<<<<<< HEAD\n"format": 1}', "damaged at line 2"),
        ('{"format": 1, "tests": {"test_city": {"k": {"verdict": {"value": null}}}}}', "damaged"),
        ("[]", "damaged"),
        ('{"format": 2}', "Upgrade judgekit"),
    ],
)
def test_a_recording_that_cannot_be_read_is_explained_and_left_alone(suite, content, message):
    suite.write(ONE)
    suite.recording.parent.mkdir()
    suite.recording.write_text(content)

    result = suite.run("--judge-prune")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"E*test_bot.json*{message}*"])
    assert suite.recording.read_text() == content
    assert not suite.server.calls


def test_a_recording_that_cannot_be_written_fails_the_run(suite):
    suite.write(ONE)
    suite.recording.parent.write_text("a file in the folder's place")

    result = suite.run()

    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["Error: Cannot write *test_bot.json*"])


def test_an_interrupted_run_keeps_what_finished(suite):
    suite.write(TWO + "    def test_c(): raise KeyboardInterrupt\n")

    suite.pytester.runpytest(f"--judge-model={suite.server.model}", no_reraise_ctrlc=True)

    assert list(suite.recorded()) == ["test_a", "test_b"]


def test_an_assertion_with_no_limit_stops_past_20_dollars_and_keeps_its_verdicts(suite):
    usage = {"prompt_tokens": 1000, "completion_tokens": 20, "cost": 3}
    suite.server.script = Choice(grade(1), body={"usage": usage})
    suite.write("""
        import pytest

        @pytest.mark.judge(prices={"*": (1, 1)})
        def test_many(judge):
            judge.assert_mean([f"Oslo {n}" for n in range(10)], ["Oslo"] * 10, at_least=0.1)
    """)

    stopped = suite.run()

    assert stopped.ret != 0 and "spent $21.00" in stopped.stdout.str()
    assert len(suite.recorded()["test_many"]) == 7
    suite.run().assert_outcomes(passed=1)
    assert len(suite.server.calls) == 10


def test_a_verdict_on_the_last_of_several_messages_is_still_replayed(suite, monkeypatch):
    suite.write("""
        def test_city(judge):
            said = [{"role": "assistant", "content": text} for text in ("Well.", "Oslo.")]
            judge.assert_matches(said, "Oslo", question="Where?")
    """)
    with monkeypatch.context() as earlier:
        earlier.setattr("judgekit.grading.cases.CaseMaker.joins_answers", False)
        suite.run().assert_outcomes(passed=1)

    suite.run("--judge-record=none").assert_outcomes(passed=1)
    assert len(suite.server.calls) == 1

import itertools
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.provider import grade

DOCS = Path(__file__).parents[2] / "docs"
TWENTY = """
    import pytest

    pytestmark = pytest.mark.judge(prices={"*": (1000, 0)})

    @pytest.mark.parametrize("n", range(20))
    def test_city(judge, n): judge.assert_matches(f"Oslo {n}", "Oslo")

    def test_gate(judge):
        judge.assert_mean([f"Oslo, {n}" for n in range(10)], ["Oslo"] * 10, at_least=0.5)
"""


def test_a_suite_that_does_not_use_it_notices_nothing(pytester, tmp_path):
    pytester.makeini("[pytest]\njudge_report = out/page.html\njudge_prune = true")
    pytester.makeconftest("""
        import sys
        def pytest_unconfigure():
            heavy = {"numpy", "pydantic", "jinja2", "aiohttp", "litellm"}
            print("loaded", sorted(n for n in sys.modules if n in heavy or "judgekit" in n))
    """)
    pytester.makepyfile("def test_x(): pass")

    result = pytester.runpytest_subprocess("-q", "-p", "no:hypothesispytest")

    result.assert_outcomes(passed=1)
    mentions = [line for line in result.outlines + result.errlines if "judge" in line]
    assert mentions == ["loaded ['judgekit', 'judgekit.pytest_plugin']"]
    for path in (pytester.path / "out", pytester.path / "__verdicts__", tmp_path / "cache"):
        assert not path.exists()


@pytest.mark.parametrize("workers", ["0", pytest.param("2", marks=pytest.mark.slow)])
def test_one_summary_junit_and_report(suite, workers):
    suite.write(TWENTY)

    result = suite.run("-n", workers, "--junitxml=junit.xml", "--judge-report=out/report.json")

    result.assert_outcomes(passed=21)
    summaries = [line for line in result.outlines if "assertions" in line]
    assert summaries == ["21 assertions; verdicts: 0 replayed, 30 paid; cost $3.00"]
    assert (len(suite.server.calls), len(suite.recorded())) == (30, 21)
    report = json.loads((suite.path / "out" / "report.json").read_text())
    assert (len(report["assertions"]), report["paid"]) == (21, 30)
    gate = ElementTree.parse(suite.path / "junit.xml").find(".//testcase[@name='test_gate']")
    found = {each.get("name"): each.get("value") for each in gate.iter("property")}
    assert (found["judgekit.1.finding"], found["judgekit.1.value"]) == ("passed", "1.0")
    assert json.loads(found["judgekit.1.ci"]) == pytest.approx([0.722, 1], abs=0.001)


@pytest.mark.slow
def test_workers_replay_what_each_test_saw_and_prune_once(suite):
    fickle = itertools.cycle([grade(1), grade(0)])
    suite.server.script = lambda _: next(fickle)
    source = """
        import pytest

        @pytest.mark.parametrize("n", range(COUNT))
        def test_same(judge, n): judge.assert_matches("Oslo", "Oslo")
    """
    suite.write(source.replace("COUNT", "8"))

    runs = [suite.run("-n2", f"--judge-record={mode}", "-rf") for mode in ("all", "none")]

    failed = [sorted(x.split()[1] for x in run.outlines if x.startswith("FAILED")) for run in runs]
    assert failed[0] == failed[1] and len(failed[0]) == 4

    suite.server.script = grade(1)
    suite.write(source.replace("COUNT", "3"))
    result = suite.run("-n2", "--judge-record=all", "--judge-prune")
    result.stdout.fnmatch_lines(["Pruned 5 stale verdicts."])
    assert len(suite.recorded()) == 3


def test_every_option_has_an_ini_twin_that_the_flag_overrides(suite):
    suite.pytester.makeini(f"""
        [pytest]
        judge_model = openai/scripted
        judge_api_base = {suite.server.url}
        judge_record = none
        judge_report = page.html
    """)
    suite.write('def test_x(judge): judge.assert_matches("<script>Oslo</script>", "Oslo")')

    suite.run(model=False).assert_outcomes(failed=1)
    suite.run("--judge-record=new", model=False).assert_outcomes(passed=1)

    assert "&lt;script&gt;Oslo" in (suite.path / "page.html").read_text("utf-8")


def test_bad_options_cost_nothing(suite):
    suite.write('def test_x(judge): judge.assert_matches("Oslo", "Oslo")')

    suite.run("-o", "judge_record=never").stderr.fnmatch_lines(["*must be new, none or all*"])
    suite.run("--judge-report=.").stdout.fnmatch_lines(["E*is a folder*"])
    assert not suite.server.calls


@pytest.mark.browser
def test_the_page_shows_markup_as_text(suite, open_page):
    suite.write('def test_x(judge): judge.assert_matches("<img src=x onerror=alert(1)>", "Oslo")')
    suite.run("--judge-report=page.html")

    page = open_page(suite.path / "page.html", 390)

    assert "<img src=x onerror=alert(1)>" in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.slow
def test_the_docs_suite_records_in_parallel_and_replays_offline(suite, tmp_path):
    page = "".join(
        (DOCS / name).read_text("utf-8") for name in ("pytest.md", "tutorials/pytest.md")
    )
    files = re.findall(r"```\w+[^\n]*\n# (\S+\.\w+)\n(.*?)```", page, re.DOTALL)
    for name, text in files:
        (suite.path / name).parent.mkdir(parents=True, exist_ok=True)
        (suite.path / name).write_text(text, encoding="utf-8")
    workflow = dict(files)[".github/workflows/evals.yml"]
    in_ci = re.search(r"run: pytest (.*)", workflow)[1].split()

    def agreeable(call):
        choices = next(iter(list(call.schema["properties"].values())[1:]))["enum"]
        if "refused" in choices:
            return grade("refused" if "can't" in call.text.rpartition("<reply")[2] else "answered")
        if "tie" in choices:
            first = call.text.rpartition("<response_a")[2].partition("<response_b")[0]
            return grade("a" if "Berlin" in first else "b")
        return grade(max(choices))

    suite.server.script = agreeable
    recorded = suite.run("-n", "2", f"--judge-api-base={suite.server.url}", model=False)
    suite.server.stop()
    shutil.rmtree(tmp_path / "cache")
    replayed = suite.pytester.runpytest_subprocess(*in_ci)

    recorded.assert_outcomes(passed=8)
    replayed.assert_outcomes(passed=8)
    replayed.stdout.fnmatch_lines(["* replayed, 0 paid; cost $0"])
    assert (suite.path / "judged.html").exists()

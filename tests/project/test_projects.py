"""`init`, `run` and `history`: the project file, gates, baselines and past runs."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import judgekit
from tests.support.provider import Status, grade

FIXTURE = Path(__file__).parents[1] / "fixtures" / "project-v1"
ROWS = [{"question": f"Twice {number}?", "reference": str(2 * number)} for number in range(30)]


def git(*arguments):
    settings = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    done = subprocess.run(
        ["git", *settings, *arguments], check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def commit():
    git("add", "--all")
    git("commit", "--quiet", "--allow-empty", "--message", "A change")
    return git("rev-parse", "HEAD")


class Doubler:
    """An app on loopback, which gets the numbers in `wrong` wrong and fails on those in `down`."""

    def __init__(self, provider):
        self.wrong, self.down = set(), set()
        self.server = provider(self._reply)
        self.url = f"{self.server.model.partition('@')[2]}/ask"

    def _reply(self, call):
        number = int(call.messages[-1]["content"].split()[1].strip("?"))
        if number in self.down:
            return Status(500, "The index is down")
        return Status(200, body={"answer": "No\x07 <idea>" if number in self.wrong else 2 * number})


@pytest.fixture(autouse=True)
def outside_github(monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture
def app(provider, jsonl):
    jsonl(ROWS)
    return Doubler(provider)


@pytest.fixture
def project(app):
    def write(*lines, rubric="exact"):
        opening = ["[evals.sums]", 'data = "rows.jsonl"', f'model = "{app.url}"']
        Path("judgekit.toml").write_text("\n".join([*opening, f'rubric = "{rubric}"', *lines]))

    return write


def test_of_ten_commits_only_the_one_that_breaks_the_app_fails(cli, provider, monkeypatch):
    Path("repository").mkdir()
    monkeypatch.chdir("repository")
    git("init", "--quiet")
    assert cli("init").status == 0
    example = Path("evals/example_app.py")
    source = example.read_text("utf-8")

    def serve(call):
        code = {}
        exec(example.read_text("utf-8"), code)
        return Status(200, body=code["reply"](call.messages))

    url = f"{provider(serve).model.partition('@')[2]}/ask"
    settings = Path("judgekit.toml")
    settings.write_text(settings.read_text("utf-8").replace("evals/example_app.py:reply", url))
    assert cli("run", "--accept").status == 0
    commits, statuses = [], []
    for number in range(10):
        code = source.replace("max(POLICY", "min(POLICY") if number == 6 else source
        example.write_text(f"{code}\nVERSION = {number}\n", "utf-8")
        commits.append(commit())
        statuses.append(cli("run").status)

    assert statuses == [0, 0, 0, 0, 0, 0, 1, 0, 0, 0]
    assert git("status", "--porcelain") == ""
    runs = cli("history", "--json").json["runs"][1:]
    assert [run["commit"] for run in runs] == commits
    assert [run["commit"] for run in runs if not run["passed"]] == [commits[6]]
    changes = {place: run["changes"] for place, run in enumerate(runs) if run["changes"]}
    assert changes == {6: {"semantic": "worse"}, 7: {"semantic": "better"}}
    shown = cli("history", "example", "--report", "history.html").stdout
    assert [line.split()[3] for line in shown.splitlines() if "FAILED" in line] == [commits[6][:7]]
    for old, new in (
        (commits[5], commits[6][:7]),
        ("example@baseline", "example@HEAD~3"),
        ("example", "example@8"),
    ):
        assert cli("diff", old, new, "--json").json["verdict"] == "worse"


def test_init_runs_at_once_and_replaces_nothing(cli):
    assert cli("init").status == 0
    Path("judgekit.toml").rename("kept.toml")

    assert "exists already" in cli("init").stderr
    assert not Path("judgekit.toml").exists()
    Path("kept.toml").rename("judgekit.toml")
    done = cli("run", "--json")
    assert (done.status, done.json["passed"]) == (0, True)
    assert "no baseline" in done.json["evals"]["example"]["notices"][0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("at_lest = 0.5", "Did you mean 'at_least'?"),
        ("at_least = { exakt = 0.5 }", "Did you mean 'exact'?"),
        ("at_least = 80", "runs from 0 to 1"),
        ('fail_on = "bad"', "worse, inconclusive or regression"),
        ("trials = 0", "1 or more"),
        ("margin = 2", "allows any loss"),
        ('rubrics = ["exact"]', "given twice"),
        ('column = { reference = "gold" }', "no column 'gold'"),
        ('model_header = { Authorization = "Bearer hunter2" }', "hold a secret"),
        ('model_header = ["X-Api-Key: hunter2"]', "hold a secret"),
        ('body = { q = "{{ question }}", api_key = "hunter2" }', "hold a secret"),
        ('judge = "openai/m@http://127.0.0.1:1/v1?key=hunter2"', "hold a secret"),
        ('api_key = "hunter2"', "Did you mean 'api_key_env'?"),
        ('model_header = { X-Api-Key = "${NOT_EXPORTED}" }', "NOT_EXPORTED is not set"),
        ('[evals.later]\ndata = "missing.csv"', "in [evals.later]"),
        ('[evals."../up"]\ndata = "rows.jsonl"', "also a file's"),
        ("trials = ", "cannot be read"),
    ],
)
def test_a_fault_anywhere_in_the_file_stops_the_run_before_any_call(
    cli, app, project, line, message
):
    project(line)

    done = cli("run")

    assert done.status == 2
    assert message in done.stderr
    assert "hunter2" not in done.stderr
    assert not app.server.calls


def test_shared_keys_variables_and_a_run_from_another_folder(cli, app, monkeypatch):
    monkeypatch.setenv("APP_KEY", "hunter2")
    Path("judgekit.toml").write_bytes(
        f'\ufeffmodel = "{app.url}"\r\nrubric = "exact"\r\ndata = "rows.jsonl"\r\n'
        '[evals.few]\r\nlimit = 3\r\nmodel-header = "X-Api-Key: ${APP_KEY}"\r\n'
        '[evals.rest]\r\nmodel = "${NOT_EXPORTED}"\r\n'.encode()
    )
    Path("src").mkdir()
    monkeypatch.chdir("src")

    found = judgekit.run("few", accept=True, report="run.md")

    assert (found.passed, found.metrics["few"]["exact"].n) == (True, 3)
    assert app.server.calls[0].headers["X-Api-Key"] == "hunter2"
    assert Path("run.md").exists()
    assert judgekit.diff("few@baseline", "few").verdict == "unchanged"
    assert "Did you mean 'few'?" in cli("run", "feww").stderr


@pytest.mark.parametrize(
    ("gate", "passes"),
    [
        ("at_least = 0.9", True),
        ("at_least = { exact = 0.95 }", False),
        ("at_most = { exact = 0.5 }", False),
        ("at_most = { latency = 100 }", True),
        ("at_most = { latency = 0 }", False),
        ("at_most = { cost = 1 }", False),
        ('fail_on = "worse"', True),
        ('fail_on = "inconclusive"', False),
        ('fail_on = "regression"', False),
    ],
)
def test_gates_on_two_wrong_answers_in_thirty(cli, app, project, gate, passes):
    project(gate)
    cli("run", "--accept")
    app.wrong = {4, 9}

    done = cli("run", "--json")

    found = done.json["evals"]["sums"]
    assert (done.status, done.json["passed"], found["passed"]) == (1 - passes, passes, passes)
    assert found["worse_rows"] == ["5", "10"]


def test_a_failing_app_fails_with_no_gate_and_is_never_accepted(cli, app, project):
    project()
    app.down = {3}

    done = cli("run", "--accept")

    assert done.status == 1
    assert "no answer in 1 of 30 rows" in done.stdout
    assert "The index is down" in done.stdout
    assert not Path("baselines").exists()


def test_an_app_that_is_down_altogether_fails_and_leaves_the_history_whole(cli, app, project):
    project('fail_on = "worse"', "at_least = 0.5")
    statuses = [cli("run", "--accept").status]
    for app.down in (set(range(30)), set()):
        statuses.append(cli("run").status)

    assert statuses == [0, 1, 0]
    runs = judgekit.history(report="history.html").runs
    assert [(run.system_failed, run.data_changed) for run in runs] == [(0, 0), (30, 0), (0, 0)]


def test_a_baseline_changes_only_in_the_rows_that_did(cli, app, project):
    project('fail_on = "regression"')
    versions = []
    for app.wrong in (set(), set(), {4}):
        assert cli("run", "--accept").status == 0
        versions.append(Path("baselines/sums.jsonl").read_text().splitlines())

    assert versions[0] == versions[1]
    assert sum(old != new for old, new in zip(*versions[1:], strict=True)) == 1
    assert list(Path("baselines").iterdir()) == [Path("baselines/sums.jsonl")]


def test_a_stricter_judge_grades_the_baseline_again(cli, app, project, provider):
    lenient = provider(grade(1))
    strict = provider(lambda call: grade(int("idea" not in call.text)))
    app.wrong = set(range(15))
    project(f'judge = "{lenient.model}"', 'fail_on = "regression"', rubric="semantic")
    cli("run", "--accept")
    before = Path("baselines/sums.jsonl").read_bytes()
    other_name = strict.model.replace("@", "-strict@")
    project(f'judge = "{other_name}"', 'fail_on = "regression"', rubric="semantic")

    same = cli("run", "--json").json["evals"]["sums"]
    app.wrong.add(20)
    worse = cli("run", "--json").json["evals"]["sums"]

    assert (same["passed"], same["diff"]["old"]["value"]) == (True, 0.5)
    assert (worse["passed"], worse["worse_rows"]) == (False, ["21"])
    assert Path("baselines/sums.jsonl").read_bytes() == before
    runs = judgekit.history("sums").runs
    assert [(run.judge_changed, run.changes) for run in runs] == [(0, {}), (1, {}), (0, {})]


def test_a_new_rubric_is_applied_to_the_baseline_too(cli, project):
    project('fail_on = "worse"')
    cli("run", "--accept")
    project('fail_on = "worse"', 'judge = "lexical"', rubric="semantic")

    found = cli("run", "--json").json["evals"]["sums"]

    assert (found["passed"], found["diff"]["verdict"]) == (True, "unchanged")


def test_a_rubric_that_gets_another_scale_is_applied_to_the_baseline_too(cli, project, provider):
    server = provider(lambda call: grade(max(call.schema["properties"]["score"]["enum"])))
    project('fail_on = "worse"', f'judge = "{server.model}"', rubric="own.j2")
    text = '{#\nscale = { kind = "numbers", min = 0, max = 1 }\n#}\n{{ prediction }}'
    Path("own.j2").write_text(text)
    cli("run", "--accept")
    Path("own.j2").write_text(text.replace("max = 1", "max = 5"))

    found = cli("run", "--json").json["evals"]["sums"]

    assert (found["passed"], found["diff"]["verdict"]) == (True, "unchanged")
    second = judgekit.history().runs[1]
    assert (second.judge_changed, second.data_changed) == (True, False)


def test_a_baseline_of_other_questions_is_named_as_it_is_spelt(cli, project, jsonl):
    project()
    cli("run", "--accept")
    jsonl([{"question": f"Twice {n}?", "reference": str(2 * n)} for n in range(50, 60)])

    (notice,) = cli("run", "--json").json["evals"]["sums"]["notices"]

    assert notice.startswith("The baseline cannot be compared with this run. None of the rows")
    assert judgekit.history().runs[1].data_changed


def test_a_damaged_earlier_run_does_not_cost_this_one(cli, project):
    project()
    cli("run")
    Path(".judgekit/history/sums@1.jsonl").write_text("")

    assert cli("run").status == 0
    assert len(judgekit.history().runs) == 2


def test_the_baseline_is_held_to_references_that_were_corrected(cli, app, project, jsonl):
    project('fail_on = "regression"')
    twice = [ROWS[0] | {"reference": "None"}]
    jsonl([*twice, *(row | {"reference": "Wrong"} for row in ROWS[:15]), *ROWS[15:]])
    cli("run", "--accept")
    jsonl([*twice, *ROWS][::-1])

    same = cli("run", "--json").json["evals"]["sums"]
    app.wrong = {7}
    worse = cli("run", "--json").json["evals"]["sums"]

    assert (same["passed"], same["diff"]["verdict"], same["diff"]["n"]) == (True, "unchanged", 31)
    assert (worse["passed"], len(worse["worse_rows"])) == (False, 1)
    second = judgekit.history().runs[1]
    assert (second.data_changed, second.changes) == (True, {})


def test_a_function_that_judges_is_not_trusted_to_have_stayed_the_same(cli, project):
    code = "import os\ndef grade(case):\n    return int(os.path.exists('lenient'))\n"
    Path("moody_judge.py").write_text(code)
    project('judge = "moody_judge.py:grade"', 'fail_on = "worse"', rubric="semantic")
    Path("lenient").touch()
    cli("run", "--accept")
    Path("lenient").unlink()

    assert cli("run", "--json").json["evals"]["sums"]["diff"]["verdict"] == "unchanged"
    assert judgekit.history().runs[1].judge_changed


def test_a_key_that_the_app_repeats_is_saved_nowhere(cli, provider, jsonl, monkeypatch):
    monkeypatch.setenv("SHOP", "a-secret-0123")
    server = provider(lambda call: Status(200, body={"answer": str(call.headers)}))
    jsonl(ROWS[:2])
    Path("judgekit.toml").write_text(
        f'[evals.sums]\ndata = "rows.jsonl"\nrubric = "exact"\nmodel = "{server.url}/ask"\n'
        'model_header = { X-Api-Key = "${SHOP}", X-Team = "customer-support" }'
    )

    assert cli("run", "--accept").status == 0
    assert "customer-support" in Path("baselines/sums.jsonl").read_text()
    assert not any(b"a-secret" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_changed_data_is_marked_and_removed_rows_fail_the_gate(cli, project, jsonl):
    project('fail_on = "worse"')
    cli("run", "--accept")
    statuses = []
    for rows in (ROWS[::-1], [{"question": "Twice 50?", "reference": "100"}, *ROWS], ROWS[:20]):
        jsonl(rows)
        statuses.append(cli("run").status)

    assert statuses == [0, 0, 1]
    assert [run.data_changed for run in judgekit.history().runs] == [False, False, True, True]


@pytest.mark.parametrize("damage", ["<<<<<<< HEAD\n", None])
def test_a_baseline_that_cannot_be_read_stops_the_run(cli, app, project, damage):
    project('fail_on = "worse"')
    cli("run", "--accept")
    baseline = Path("baselines/sums.jsonl")
    text = baseline.read_text()
    baseline.write_text(text + damage if damage else text.replace('"baseline": 1', '"baseline": 2'))

    assert cli("run").status == 2
    assert len(app.server.calls) == 30


def test_a_judge_that_stops_gives_no_verdict_on_the_app(cli, app, project, provider):
    project(f'judge = "{provider(Status(401)).model}"', "at_least = 0.5", rubric="semantic")

    done = cli("run", "--accept", "--json")

    assert (done.status, done.json["passed"]) == (3, False)
    assert not Path("baselines").exists()
    assert judgekit.history().runs == []


def test_summaries_for_github_and_junit_name_the_rows(cli, app, project, monkeypatch):
    project('fail_on = "regression"', "at_least = 0.5")
    cli("run", "--accept", "--junit", "evals.xml")
    Path("step").write_text("An earlier step.")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step")
    app.wrong = {4}

    assert cli("run", "--junit", "evals.xml").status == 1

    summary = Path(".judgekit/summary.md").read_text("utf-8")
    assert Path("step").read_text("utf-8") == f"An earlier step.\n\n{summary}"
    assert "| 5 | 1 → 0 | Twice 4? | 8 | 8 | No\\\\x07 &lt;idea&gt; |" in summary
    suites = ElementTree.parse("evals.xml").getroot()
    assert (suites.get("tests"), suites.get("failures")) == ("3", "1")
    assert "Twice 4?" in suites.find(".//failure").text
    assert cli("run", "--junit", "rows.jsonl").status == 2


def test_a_dry_run_calls_nothing_and_writes_nothing(cli, app, project):
    project("trials = 2")

    assert cli("run", "--dry-run", "--json").json["evals"]["sums"]["n"] == 60
    assert not app.server.calls
    assert not Path(".judgekit").exists()


def test_a_past_run_is_reviewed_by_name_and_its_labels_go_where_git_sees_them(cli, project):
    project()
    cli("run")

    judgekit.review("sums@1", open=False).close()
    judgekit.label("sums", "sheet.csv", limit=5)

    assert Path("sums.labels.jsonl").exists()
    assert "judgekit history sums" in cli("diff", "sums@1", "sums@9").stderr


def test_the_first_format_of_a_project_its_baseline_and_its_history_opens(cli):
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)
    shutil.move("history", ".judgekit/history")
    stored = json.loads(Path(".judgekit/history/capitals@1.json").read_text())

    found = cli("run", "--json").json["evals"]["capitals"]

    assert (found["passed"], found["diff"]["verdict"], found["diff"]["n"]) == (True, "unchanged", 4)
    first, second = cli("history", "--json").json["runs"]
    assert first | {"format": 1} == stored | {"name": "capitals@1"}
    assert (second["judge_changed"], second["data_changed"]) == (False, False)


def test_grading_the_baseline_again_is_estimated_counted_and_capped(cli, app, project, provider):
    project('fail_on = "worse"')
    cli("run", "--accept")
    app.wrong = set(range(30))
    judge = provider(grade(1))
    settings = ['fail_on = "worse"', f'judge = "{judge.model}"', 'price = "1000,0"']
    project(*settings, rubric="semantic")
    estimate = cli("run", "--dry-run", "--json").json["evals"]["sums"]
    whole = cli("run", "--no-cache", "--json").json["evals"]["sums"]["cost"]
    assert estimate["calls"] == len(judge.calls) == 60
    project(*settings, f"max_cost = {0.7 * whole}", rubric="semantic")

    capped = cli("run")

    assert capped.status == 3
    assert 30 < len(judge.calls) - 60 <= 43
    asked = len(app.server.calls)
    assert cli("run").status == 0
    assert len(app.server.calls) == asked
    assert "resumes an unfinished run" in Path(".judgekit/summary.md").read_text("utf-8")


def test_a_row_that_the_judge_failed_on_in_the_baseline_is_still_gated(cli, app, project, provider):
    down = {"Twice 4?"}

    def judge(call):
        if any(question in call.text for question in down):
            return "Hard to say."
        return grade(int("idea" not in call.text))

    project('fail_on = "regression"', f'judge = "{provider(judge).model}"', rubric="semantic")
    assert cli("run", "--accept").status == 0
    down.clear()
    app.wrong = {4}

    found = cli("run", "--json").json["evals"]["sums"]

    assert (found["passed"], found["worse_rows"]) == (False, ["5"])


def test_an_interruption_in_one_eval_costs_nothing_of_an_earlier_one(app, project):
    Path("halt.py").write_text(
        "import os\n"
        "def judge(case):\n"
        "    if os.path.exists('stop'):\n"
        "        raise KeyboardInterrupt\n"
        "    return 1\n"
    )
    Path("given.jsonl").write_text('{"prediction": "Oslo"}\n')
    project("[evals.second]", 'data = "given.jsonl"', 'judge = "halt.py:judge"')
    Path("stop").touch()
    with pytest.raises(KeyboardInterrupt):
        judgekit.run(accept=True)
    assert not Path("baselines").exists()
    Path("stop").unlink()

    assert judgekit.run(accept=True).passed
    assert len(app.server.calls) == 30


def test_a_renamed_eval_does_not_slip_its_baseline(cli, app, project):
    project('fail_on = "worse"')
    cli("run", "--accept")
    settings = Path("judgekit.toml")
    settings.write_text(settings.read_text().replace("evals.sums", "evals.twice"))

    done = cli("run")

    assert (done.status, len(app.server.calls)) == (2, 30)
    assert "rename that file to twice.jsonl" in done.stderr


def test_a_loss_that_no_gate_checks_is_in_the_first_line(cli, app, project):
    project()
    cli("run", "--accept")
    app.wrong = set(range(20))

    assert "Worse than the baseline all the same: sums" in cli("run").stdout


def test_a_reworded_question_is_explained(cli, app, project, jsonl):
    project('fail_on = "worse"')
    cli("run", "--accept")
    jsonl([row | {"question": row["question"] + " Please."} for row in ROWS[:3]] + ROWS[3:])

    found = cli("run", "--json").json["evals"]["sums"]

    assert "max_unscored allows" in found["objections"][-1]
    assert "remove or reword" in found["notices"][0]


def test_a_damaged_record_of_a_past_run_does_not_stop_the_gate(cli, project):
    project()
    cli("run")
    Path(".judgekit/history/sums@1.json").write_text("")

    assert cli("run").status == 0


def test_a_merge_conflict_in_the_baseline_is_named(cli, project):
    project()
    cli("run", "--accept")
    baseline = Path("baselines/sums.jsonl")
    baseline.write_text(baseline.read_text() + "<<<<<<< HEAD\n")

    assert "line 31: git has left a merge conflict" in cli("run").stderr


def test_two_evals_of_one_app_and_file_each_ask_it(cli, app, project):
    again = ['data = "rows.jsonl"', f'model = "{app.url}"', 'rubric = "exact-normalized"']
    project("[evals.loosely]", *again)

    found = cli("run", "--json").json["evals"]["loosely"]

    assert (found["warnings"], len(app.server.calls)) == ([], 60)


def test_a_past_run_is_graded_again_by_its_name(cli, project, jsonl):
    jsonl([{"ID": number} | row for number, row in enumerate(ROWS)])
    project()
    cli("run")

    assert cli("score", "sums@1", "--rubric", "exact-normalized", "--json").json["mean"] == 1


def test_following_new_references_hides_no_loss(cli, app, project, jsonl):
    project('fail_on = "worse"')
    app.wrong = set(range(10))
    jsonl([row | {"reference": "No\x07 <idea>"} for row in ROWS[:10]] + ROWS[10:])
    cli("run", "--accept")
    jsonl(ROWS)
    app.wrong = {0, *range(10, 19)}

    found = cli("run", "--json").json["evals"]["sums"]

    assert (found["passed"], found["diff"]["improved"], found["diff"]["worsened"]) == (False, 0, 9)
    assert any("changed in 1 row where the app has not" in text for text in found["warnings"])

"""What users wrote against a release, and what they stored with it, keeps working."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from judgekit import Verdict, evaluate
from judgekit.results import ResultsFile
from judgekit.results.migrations import upgraded_parts
from tests.compatibility.record import MODEL, REPORTS, RESULTS, RUNS, SAMPLE

REPLAY = ["pytest", "-q", "-p", "no:hypothesispytest", f"--judge-model={MODEL}"]


def run(*arguments):
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)


def test_recordings_replay(release):
    result = run(*REPLAY, "--judge-record=none")

    assert "verdicts: 14 replayed, 0 paid" in result.stdout
    assert result.returncode == 0


@pytest.mark.slow
def test_recordings_outlive_revised_prompts_and_judges_and_can_be_renewed(
    release, upgraded, server
):
    replayed = upgraded(*REPLAY, "--judge-record=none")

    assert (replayed.returncode, server.calls) == (0, [])
    assert "14 replayed verdicts are older" in replayed.stdout
    assert "--judge-record=all on test_bot.py" in replayed.stdout

    assert upgraded(*REPLAY, "--judge-record=all", "-k", "not local").returncode == 0
    assert "3 replayed verdicts are older" in upgraded(*REPLAY, "--judge-record=none").stdout


def test_a_change_on_the_users_side_is_still_not_replayed(release):
    Path("own.j2").write_text(Path("own.j2").read_text("utf-8") + "Be strict.", "utf-8")
    suite = Path("test_bot.py").read_text("utf-8")
    Path("test_bot.py").write_text(suite.replace("0.5)\ndef", "0.7)\ndef"), "utf-8")

    result = run(*REPLAY, "--judge-record=none")

    assert re.findall(r"^FAILED \S+::(\w+)", result.stdout, re.M) == [
        "test_own_rubric",
        "test_jury",
    ]
    assert "the rubric changed" in result.stdout
    assert "the judge changed" in result.stdout


@pytest.mark.parametrize("name", RUNS)
def test_the_same_command_finds_its_run_and_pays_nothing(release, server, cli, name):
    stored = json.loads(Path("runs", "metrics.json").read_text(encoding="utf-8"))[name]

    result = cli("bench", *RUNS[name], "--json").json

    assert (result["failed"], server.calls) == (0, [])
    assert {key: result["metrics"][key]["value"] for key in stored} == pytest.approx(stored)


def test_a_stopped_run_pays_only_for_the_rest(release, server, cli):
    result = cli("bench", "mmrc", *SAMPLE, "--judge", "lexical", "--run", "runs/stopped", "--json")

    assert (result.status, len(server.calls)) == (0, result.json["n"] - 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_runs_outlive_revised_prompts_and_judges(release, upgraded, server, name):
    for _ in range(2):
        result = json.loads(upgraded("judgekit", "bench", *RUNS[name], "--json").stdout)

        assert (result["failed"], server.calls) == (0, [])
        assert any(f"keeps {result['n']} " in note for note in result["notes"])


@pytest.mark.parametrize("name", [*RESULTS, "joined.jsonl"])
def test_results_open_whole(release, cli, name):
    result = cli("diff", name, name, "--json").json

    assert (result["n"], result["failed"], result["warnings"]) == (6, 0, [])


def test_new_results_compare_with_the_releases(release, cli):
    cli("score", "rows.csv", "--rubric", "exact", "--out", "new.jsonl")

    result = cli("diff", "sheet.csv", "new.jsonl", "--json").json

    assert (result["difference"], result["warnings"]) == (0, [])


def test_a_label_sheet_is_read(release, cli):
    header, *rows = Path("to-label.csv").read_text(encoding="utf-8-sig").splitlines()
    filled = [row.replace(",,,v1.", ",1,,v1.") for row in rows]
    Path("to-label.csv").write_text("\n".join([header, *filled]), encoding="utf-8")

    result = cli("calibrate", "to-label.csv", "--human", "to-label.csv", "--json").json

    assert (result["n"], result["labelled"], list(result["judges"])) == (6, 4, ["lexical"])
    assert cli("calibrate", "to-label.csv", "--json").json["labelled"] == 6  # With the column's.


def only_from(release, name):
    if not (release / name).exists():
        pytest.skip(f"release {release.name} could not write {name}")


@pytest.mark.slow
def test_recordings_of_chats_replay_and_take_their_new_keys(release, server):
    only_from(release, "__verdicts__/test_chats.json")
    Path("test_bot.py").unlink()
    shutil.copy("chat-suite.txt", "test_chats.py")
    before = Path("__verdicts__/test_chats.json").read_text("utf-8")

    for mode in ("none", "new", "none"):
        result = run(*REPLAY, f"--judge-record={mode}")

        assert "verdicts: 6 replayed, 0 paid" in result.stdout and "stale" not in result.stdout
        assert re.findall(r"^FAILED \S+::(\w+)", result.stdout, re.M) == ["test_no_claim"]
    after = Path("__verdicts__/test_chats.json").read_text("utf-8")
    assert (after.count('"as text"'), after.count('"verdict"')) == (4, before.count('"verdict"'))
    assert not server.calls


@pytest.mark.parametrize("name", ["claims.jsonl", "jury.csv"])
def test_a_stored_1_with_no_claims_opens_as_no_claim(release, cli, name):
    only_from(release, name)

    found = cli("diff", name, name, "--metric", "faithfulness", "--json").json

    assert (found["n"], found["not_applicable"], found["failed"]) == (1, 3, 0)


def test_labels_stay_with_chats_that_are_now_read_differently(release, cli):
    only_from(release, "claims.labels.jsonl")

    result = cli("calibrate", "claims.jsonl", "--json")

    assert "Read 4 labels" in result.stderr


@pytest.mark.parametrize("name", REPORTS)
def test_a_released_report_is_known_as_judgekits_own(release, cli, name):
    only_from(release, name)

    assert cli("score", "rows.csv", "--rubric", "exact", "--report", name).status == 0


def kinds_and_names(verdict):
    return [(part.kind, part.name) for part in verdict.parts]


def test_stored_verdicts_keep_their_parts(release):
    compared, by_criteria = (
        next(ResultsFile.open(Path(name), {}).rows()).verdict
        for name in ("compare.jsonl", "criteria.jsonl")
    )

    assert kinds_and_names(compared) == [("order", "as given"), ("order", "swapped")]
    assert list(by_criteria.criteria) == ["polite", "short"]


def test_the_first_releases_parts_are_named_at_every_depth():
    votes = [{"value": 1, "judge": "a"}, {"value": 0, "judge": "b"}]
    stored = {"value": 1, "turns": [{"value": 1, "orders": [{"value": 1, "votes": votes}]}]}

    verdict = Verdict.from_dict(upgraded_parts(stored))

    assert kinds_and_names(verdict) == [("turn", "1")]
    assert kinds_and_names(verdict.turns[0].orders[0]) == [("vote", "a"), ("vote", "b")]


@pytest.mark.parametrize(
    ("name", "released"),
    [
        ("passages", "3198a8a3d7e72aff0d7bf4507830856b"),
        ("checklist", "0c576a6dee93361b6bfd0244b5118dd8"),
    ],
)
def test_a_rubrics_own_input_may_have_the_name_of_a_later_field(server, name, released):
    Path("own.j2").write_text(
        f'{{#\nrequires = ["prediction", "{name}"]\n'
        'scale = { kind = "numbers", min = 0, max = 1 }\n#}'
        f"{{{{ prediction }}}} {{{{ {name} | tojson }}}}"
    )
    keys = []
    jury = ["openai/scripted", lambda case: keys.append(case.fingerprint) or 1]

    evaluate([{"prediction": "a", name: {"doc": "At 9"}}], "own.j2", judge=jury)

    assert 'a {"doc": "At 9"}' in server.calls[0].text
    assert keys == [released]

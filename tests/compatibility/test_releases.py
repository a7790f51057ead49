"""What users wrote against a release, and what they stored with it, keeps working."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.compatibility.interface import interface, top_grades
from tests.compatibility.record import MODEL, RESULTS, RUNS, SAMPLE

REPLAY = ["pytest", "-q", "-p", "no:hypothesispytest", f"--judge-model={MODEL}"]


def run(*arguments):
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)


def test_no_name_argument_flag_or_key_is_lost(release, provider):
    released = set((release / "interface.txt").read_text(encoding="utf-8").splitlines())

    assert sorted(released - interface(provider(top_grades).model)) == []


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

    result = cli("calibrate", "to-label.csv", "--json").json

    assert (result["n"], result["labelled"], list(result["judges"])) == (6, 4, ["lexical"])

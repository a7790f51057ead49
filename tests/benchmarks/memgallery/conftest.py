import json
import shutil

import pytest

import judgekit
from judgekit.core.resources import bundled


@pytest.fixture
def data(tmp_path):
    """A copy of the sample, to alter."""
    return shutil.copytree(bundled("benchmarks", "samples", "mem-gallery"), tmp_path / "gallery")


@pytest.fixture
def edit(data):
    """Applies `change(rounds, questions)` to the copy's Allotment scenario, which runs first."""

    def apply(change):
        file = data / "data" / "dialog" / "Allotment.json"
        document = json.loads(file.read_text())
        chats = document["multi_session_dialogues"]
        rounds = {each["round"]: each for chat in chats for each in chat["dialogues"]}
        change(rounds, document["human-annotated QAs"])
        file.write_text(json.dumps(document))

    return apply


@pytest.fixture
def bench(data):
    """Runs the copy, by default with no judge."""

    def run(**options):
        return judgekit.bench("mem-gallery", **{"data": data, "judge": "none", **options})

    return run


@pytest.fixture
def rows(tmp_path):
    """A result's exported rows, by id."""

    def export(result):
        lines = result.save(tmp_path / "exported.jsonl").read_text().splitlines()
        return {row["id"]: row for row in map(json.loads, lines)}

    return export

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import judgekit
from judgekit.core.resources import bundled
from tests.compatibility.commands import PROJECT, top_grades

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    """The current folder becomes a user's project, with the files that one release wrote in it."""
    for folder in (PROJECT, request.param):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    shutil.copy("suite.txt", "test_bot.py")
    return request.param


@pytest.fixture
def server(provider, monkeypatch):
    """Serves `openai/scripted`. The stored files name no port, so any will do."""
    started = provider(top_grades)
    monkeypatch.setenv("OPENAI_BASE_URL", started.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    return started


@pytest.fixture
def upgraded(tmp_path_factory):
    """Runs a module in a copy of judgekit whose every prompt and whose local judge are revised."""
    copy = tmp_path_factory.mktemp("upgraded")
    shutil.copytree(Path(judgekit.__file__).parent, copy / "judgekit")
    for name in ("prompts", "benchmarks/samples"):
        shutil.copytree(bundled(name), copy / name)
    for path in (copy / "prompts").rglob("*.j2"):
        text = path.read_text(encoding="utf-8").replace("version = ", "version = 9")
        path.write_text(f"{text}\nBe fair.\n", encoding="utf-8")
    for path in (copy / "judgekit").rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        path.write_text(re.sub(r"REVISION = (?=\d)", "REVISION = 9", text), encoding="utf-8")

    def run(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(copy)}
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import llama
from tests.support.provider import Provider

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder and cache, and none of the user's keys or settings."""
    for name in list(os.environ):
        if re.search(r"^JUDGEKIT_(JUDGE|API)|_API_(KEY|BASE)$|_BASE_URL$", name):
            monkeypatch.delenv(name)
    monkeypatch.setenv("JUDGEKIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def provider():
    """Starts scripted providers: `provider(script).model` names one. See `Provider`."""
    started = []

    def start(script, **address):
        started.append(Provider(script, **address))
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture(params=["auto", "litellm"])
def transport(request):
    return request.param


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout, parse_constant=pytest.fail)


@pytest.fixture
def cli():
    """Runs the command line in this process. A traceback fails the test."""
    from typer.testing import CliRunner

    from judgekit.cli import app

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def jsonl(tmp_path):
    """Writes rows to a JSON Lines file, and returns its path."""

    def write(rows, name="rows.jsonl"):
        path = tmp_path / name
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def public_data():
    """Finds a file of the public data sets, or skips. See docs/development.md."""
    named = os.environ.get("JUDGEKIT_TEST_DATA")
    folder = Path(named).resolve() if named else ROOT.parent / "shared" / "data"

    def find(name):
        if not (folder / name).exists():
            pytest.skip(f"the public data {name} is absent: JUDGEKIT_TEST_DATA names its folder")
        return folder / name

    return find


@pytest.fixture(scope="session")
def llama_chat(tmp_path_factory):
    """SmolLM2 on a real llama.cpp server. For tests marked `server`."""
    with llama.llama_server(
        llama.CHAT_MODEL, tmp_path_factory.mktemp("llama") / "log", 4096
    ) as name:
        yield name


@pytest.fixture(scope="session")
def llama_vision(tmp_path_factory):
    """SmolVLM on a real llama.cpp server. For tests marked `server`."""
    with llama.llama_server(llama.VISION_MODEL, tmp_path_factory.mktemp("llama") / "log") as name:
        yield name


@pytest.fixture
def open_page():
    """Opens a file or a URL in Chromium, for tests marked `browser`.

    A script error fails the test, and so does a request to anywhere else.
    """
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        llama.missing("chromium is not on PATH, and CHROMIUM does not name it")
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)

        def open_(path, width=1200):
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.on("pageerror", problems.append)
            page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
            served = re.match(r"http://127\.0\.0\.1:\d+/", str(path))
            elsewhere = re.compile(f"^(?!{re.escape(served[0])})https?:" if served else "^https?:")
            page.route(elsewhere, lambda r: (problems.append(r.request.url), r.abort()))
            page.goto(path if served else Path(path).resolve().as_uri())
            return page

        yield open_
        browser.close()
    assert not problems

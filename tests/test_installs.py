"""judgekit as users install it: with the newest dependencies, away from the checkout."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.provider import grade

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.install


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / "bin"


def wheel():
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
    return next(Path("dist").glob("judgekit-*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_installed_package_does_the_main_job(programs, source, provider, jsonl):
    run(programs / "pip", "uninstall", "--yes", "judgekit")
    run(programs / "pip", "install", source())
    answers = {"It is Canberra.": "Canberra", "Sydney": "Canberra"}
    rows = jsonl(
        [
            {
                "question": "What is Australia's capital?",
                "prediction": answer,
                "reference": reference,
            }
            for answer, reference in answers.items()
        ]
    )

    def figures(*arguments):
        return json.loads(run(programs / "judgekit", *arguments, "--json", "--report", "page.html"))

    home = run(programs / "python", "-c", "import judgekit; print(judgekit.__file__)")
    assert home.startswith(str(programs.parent))
    assert [figures("score", rows)[key] for key in ("judge", "mean")] == ["local", 0.5]
    judge = ["--judge", provider(grade(4)).model]
    assert figures("score", rows, "--rubric", "mmrc", *judge, "--transport", "litellm")["mean"] == 4
    sample = ["--data", "sample", "--recipe", "paper", "--model", provider("Yes.").model]
    assert (
        figures("bench", "mem-gallery", *sample, "--memory", "bm25", "--judge", "lexical")["failed"]
        == 0
    )
    assert figures("bench", "rng-maze", "--model", "optimal", "--size", 5, "--seeds", 0)["n"] == 1

"""The manual's examples run as written, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("calibration/*.md")]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```$", re.M | re.S)


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.model
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=name_of
)
def test_examples_run(page):
    """Blocks run in order, the Python ones in one namespace. Those marked `skip` are left out."""
    shutil.copytree(ROOT / "benchmarks/samples", "benchmarks/samples")
    steps = ["import subprocess"]
    for language, code in EXAMPLE.findall(text_of(page)):
        steps.append(
            code
            if language == "python"
            else f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
        )
    Path("examples_of_the_page.py").write_text("\n".join(steps), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    done = subprocess.run(
        [sys.executable, "examples_of_the_page.py"],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```$", "", text_of(page), flags=re.M | re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(file), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

"""The manual's examples run as written, its links lead somewhere and its references are true."""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import judgekit
from docs import write_commands
from judgekit.cli import SECTIONS, app
from judgekit.rubrics import load_rubric

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("calibration/*.md")]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```$", re.M | re.S)
REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
GROUP = get_command(app)
COMMANDS = dict(write_commands.commands(GROUP, GROUP.list_commands(None)))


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


def test_the_command_reference_is_up_to_date():
    assert text_of(write_commands.PAGE) == write_commands.page(), "Run docs/write_commands.py."


def test_help_lists_every_command_under_its_step_of_the_loop(cli):
    shown = cli("--help").stdout.partition(f"{next(iter(SECTIONS))}:")[2]

    listed = re.findall(r"^  (\w+)  ", shown, re.M)
    assert listed == [name for names in SECTIONS.values() for name in names]
    assert sorted(listed) == sorted(GROUP.commands)


@pytest.mark.parametrize("name", dict.fromkeys([*GROUP.commands, *COMMANDS]))
def test_each_help_opens_with_an_example_that_parses(cli, name):
    _usage, _summary, example, *_ = cli(*name.split(), "--help").stdout.split("\n\n")

    title, line = map(str.strip, example.splitlines())
    assert title == "Example:"
    assert line.startswith(f"judgekit {name}")
    for path, command in COMMANDS.items():
        if line.startswith(f"judgekit {path} "):
            command.make_context(path, shlex.split(line)[1 + len(path.split()) :])


def test_the_reference_gives_each_function_its_real_arguments():
    documented = dict(re.findall(r"`(\w+)\(([\w, *]+)\)`", REFERENCE.partition("## Keywords")[0]))
    public = {name: getattr(judgekit, name) for name in judgekit.__all__}

    assert set(documented) == {name for name in public if inspect.isfunction(public[name])}
    for name, arguments in documented.items():
        real = inspect.signature(public[name]).parameters
        positional, _, keywords = (re.findall(r"\w+", part) for part in arguments.partition("*"))
        assert positional == [n for n, p in real.items() if p.kind == p.POSITIONAL_OR_KEYWORD]
        assert set(keywords) <= set(real)


def test_the_reference_names_every_keyword_of_score_and_no_other():
    section = REFERENCE.partition("## Keywords")[2].partition("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.M)

    real = set(inspect.signature(judgekit.score).parameters) - {"options", "swap"}
    own = {"preds", "refs", "rubric", "criteria", "judge"}
    assert set(re.findall(r"\w+", " ".join(cells))) == real - own


def test_the_reference_names_only_members_that_exist(provider):
    grades, labels = [1, 0, 1, 1] * 10, [1, 0, 0, 1] * 10
    scores = judgekit.score(["Oslo"], ["Oslo"], "exact")
    judge = provider('{"reason": "Alike.", "label": "tie"}').model
    results = [
        *(scores, scores[0], scores.cases[0], load_rubric("exact")),
        judgekit.compare(["Oslo"], ["Lima"], questions=["Where?"], judge=judge),
        judgekit.evaluate([{"prediction": "Oslo", "reference": "Oslo"}], ["exact"]),
        *(job(grades, labels) for job in (judgekit.calibrate, judgekit.estimate, judgekit.align)),
        *(job({"value": grades}) for job in (judgekit.report, judgekit.triage)),
        *(judgekit.init() and judgekit.run(), judgekit.history()),
        judgekit.label(scores.save("results.jsonl")),
        judgekit.probe([{"prediction": "Oslo", "reference": "Oslo"}], "exact"),
        judgekit.score(["Oslo"], ["Oslo"], "exact", dry_run=True),
        server := judgekit.review("results.jsonl", open=False),
        judgekit.diff(grades, labels),
        judgekit.reward("exact"),
        judgekit.rank({"a": grades, "b": labels}),
        judgekit.bench("rng-pairs", model="optimal", size="2x2", seeds="0"),
    ]
    server.close()
    members = {type(result).__name__: set(dir(result)) for result in results}
    for kind in (judgekit.Judge, judgekit.Memory, judgekit.Round):
        members[kind.__name__] = {*dir(kind), *kind.__annotations__}

    documented = re.findall(r"^\| `([A-Z]\w+)` \| (.*) \|$", REFERENCE, re.M)

    assert {name for name, _ in documented} == set(members)
    for name, cell in documented:
        assert set(re.findall(r"`(\w+)`", cell)) - members[name] == set(), name

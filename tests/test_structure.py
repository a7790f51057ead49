"""The shape of the code, as docs/architecture.md describes it."""

import ast
import graphlib
import os
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp

from tests.support.provider import grade

ROOT = Path(__file__).parents[1]
SOURCES = {path: ast.parse(path.read_bytes()) for path in (ROOT / "judgekit").rglob("*.py")}


def test_no_import_circle_even_for_types_or_inside_functions():
    graph = grimp.build_graph("judgekit", cache_dir=None)

    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    wanted = [*project["dependencies"], *(item for each in extras for item in each)]
    declared = {item.partition(">")[0].lower().replace("_", "-") for item in wanted}
    imported = {
        name.partition(".")[0]
        for tree in SOURCES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if hasattr(node, "module") else [a.name for a in node.names])
    }
    owners = packages_distributions()

    missing = {
        name
        for name in imported - {"judgekit", "_pytest", "compression", *sys.stdlib_module_names}
        if declared.isdisjoint(o.lower().replace("_", "-") for o in owners.get(name, [name]))
    }

    assert missing == set()


def test_a_class_name_is_found_once():
    names = Counter(
        node.name
        for path, tree in SOURCES.items()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and "local" not in path.relative_to(ROOT).parts
    )

    assert [name for name, count in names.items() if count > 1] == []


def test_a_field_or_an_option_takes_one_edit(tmp_path, provider, jsonl):
    for name in ("judgekit", "prompts"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for file, line, added in (
        (
            "core/types/case.py",
            "    steps: int = 0\n",
            'locale: Annotated[str | None, CaseField("locales", "text", "lang", "Locale", True)]'
            " = None",
        ),
        (
            "core/options.py",
            "    swap: Annotated",
            'style: Annotated[Count | None, "The style."] = None',
        ),
    ):
        path = tmp_path / "judgekit" / file
        path.write_text(path.read_text("utf-8").replace(line, f"    {added}\n{line}"), "utf-8")
    server, rows = provider(grade(1)), jsonl([{"prediction": "a", "reference": "a", "lang": "nb"}])
    Path("test_it.py").write_text(
        f"""
import judgekit, pytest

@pytest.mark.judge({server.model!r}, style=2)
def test_it(judge):
    judge.assert_matches("b", "b", locale="sv")
    judgekit.score(["c"], ["c"], locales=["da"], style=2, judge={server.model!r}).save("o.jsonl")
""",
        "utf-8",
    )

    for command in (
        ["judgekit", "score", rows, "--judge", server.model, "--style", "2", "--report", "r.html"],
        ["pytest", "-p", "no:hypothesispytest", "test_it.py"],
    ):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        subprocess.run([sys.executable, "-m", *command], env=environment, check=True)

    assert [call.text.partition("<locale>\n")[2][:2] for call in server.calls] == ["nb", "sv", "da"]
    assert '"locale": "da"' in Path("o.jsonl").read_text("utf-8")
    assert ">Locale<" in Path("r.html").read_text("utf-8")

"""The public interface as a set of lines, so that two releases can be compared.

It uses only what every release has, because `record.py` runs it against old ones.
"""

import inspect
import json
import re
import shutil
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

import judgekit
from judgekit.cli import app
from judgekit.resources import bundled

PROJECT = Path(__file__).with_name("project")
RNG = ["--model", "optimal", "--seeds", "0-1"]


def top_grades(call):
    """A provider's script: the highest number or the last label, or a fixed answer."""
    if not call.schema:
        return "Oslo"
    fields = call.schema["properties"].items()
    return json.dumps({key: field.get("enum", ["Scripted."])[-1] for key, field in fields})


def commands(model):
    """By name, a command line for each shape of JSON and of results file."""
    samples = bundled("benchmarks", "samples")
    judge, lexical = ["--judge", model], ["--judge", "lexical"]
    bench = ["--data", "sample", "--model", model, "--limit", "1"]
    recorded = ["--human", "rater_*", "--judge-column", "judge_*[el]", "--limit", "150"]
    return {
        "score": ["score", "rows.csv", *lexical, "--by", "topic", "--out", "score.jsonl"],
        "sheet": ["score", "rows.csv", "--rubric", "exact", "--out", "sheet.csv"],
        "own": ["score", "rows.csv", *judge, "--rubric", "own.j2", "--out", "own.xlsx"],
        "criteria": [
            *("score", "rows.csv", *judge, "--criteria", "polite", "--criteria", "short"),
            *("--repeats", "2", "--out", "criteria.jsonl"),
        ],
        "escalation": ["score", "rows.csv", *lexical, "--escalate", model, "--out", "sent.jsonl"],
        "dry run": ["score", "rows.csv", *judge, "--dry-run"],
        "compare": ["compare", samples / "pairs.csv", *judge, "--out", "compare.jsonl"],
        "label": ["label", "score.jsonl", "-n", "4", "--out", "to-label.csv"],
        "calibrate": ["calibrate", samples / "calibration" / "answers.csv", *recorded],
        "joined": ["calibrate", "score.jsonl", "sheet.csv", "--out", "joined.jsonl"],
        "diff": ["diff", "score.jsonl", "score.jsonl"],
        "probe": ["probe", "rows.csv", *lexical, "--out", "probe.jsonl"],
        "mmrc": ["bench", "mmrc", *bench, *lexical, "--run", "mmrc", "--out", "mmrc.jsonl"],
        "convbench": ["bench", "convbench", *bench, *judge, "--out", "convbench.jsonl"],
        "mem-gallery": ["bench", "mem-gallery", *bench, *lexical, "--out", "gallery.jsonl"],
        "rng-pairs": ["bench", "rng-pairs", *RNG, "--size", "2x2", "--out", "pairs.jsonl"],
        "rng-maze": ["bench", "rng-maze", *RNG, "--size", "5", "--out", "maze.jsonl"],
        "report": ["report", "mmrc", "mmrc/"],
        "rubrics": ["rubrics"],
        "cache": ["cache"],
    }


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.stdout.startswith("{"), result.stderr
    return json.loads(result.stdout)


def json_keys(model):
    """Runs every command in the current folder."""
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True)
    for name, arguments in commands(model).items():
        yield from (f"json {name}: {path}" for path in paths(run(*arguments)))
        if (out := Path(arguments[-1])).suffix == ".jsonl" and "--out" in arguments:
            rows = [json.loads(line) for line in out.read_text(encoding="utf-8").splitlines()]
            yield from (f"rows {name}: {path}" for path in paths(rows))


def paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            # These keys are the user's data, and say nothing of the interface.
            data = re.search(r"\.(by|by\.\*|by_length|models|errors|judges|labels)$", path)
            yield (inner := f"{path}.{'*' if data else key}")
            yield from paths(item, inner)


def flags(command=None, name="judgekit"):
    command = command or typer.main.get_command(app)
    yield f"command {name}"
    for place, parameter in enumerate(command.params):
        if parameter.param_type_name == "argument":
            yield f"command {name} argument {place}"
            continue
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield f"command {name} {flag}{'' if parameter.is_flag else ' VALUE'}"
            if parameter.multiple:
                yield f"command {name} {flag} repeats"
    for child in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from flags(command.get_command(None, child), f"{name} {child}")


def arguments(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            # Release 05317b6 lists these keywords in a TypedDict.
            listed = getattr(parameter.annotation, "__args__", [None])[0]
            for keyword in getattr(listed, "__annotations__", ()):
                yield from (f"python {name}({keyword})", f"python {name}({keyword}) is optional")
            continue
        yield f"python {name}({parameter.name})"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"python {name}({parameter.name}) is at {place}"
        if parameter.default is not parameter.empty:
            yield f"python {name}({parameter.name}) is optional"


def members(name, thing):
    for member in dir(thing):
        if not member.startswith("_"):
            yield f"python {name}.{member}"
            found = inspect.getattr_static(thing, member)
            if inspect.isfunction(found):
                yield from arguments(f"{name}.{member}", found)


def python_names():
    from judgekit.pytest_plugin.assertions import JudgeFixture

    for name in judgekit.__all__:
        yield f"python {name}"
        thing = getattr(judgekit, name)
        if inspect.isfunction(thing) or name in ("Case", "Round", "Verdict"):
            yield from arguments(name, thing)
        if inspect.isclass(thing) and issubclass(thing, Exception):
            yield from (f"python {name} is a {base.__name__}" for base in thing.__mro__)
        elif inspect.isclass(thing):
            yield from members(name, thing)
    scores = judgekit.score(["a", "b"], ["a", "c"], "exact")
    returned = {
        "Scores": scores,
        "Usage": scores.usage,
        "Scale": scores.scale,
        "Calibration": (calibration := judgekit.calibrate(scores, [1, 0])),
        "Figure": calibration.humans["mean"],
        "Estimate": judgekit.estimate(scores, [1, 0]),
        "BenchResult": judgekit.bench("rng-pairs", model="optimal", size="2x2", seeds="0"),
        "judge": JudgeFixture,
    }
    for name, thing in returned.items():
        yield from members(name, thing)


def pytest_options():
    from judgekit.pytest_plugin import pytest_addoption

    pytest_addoption(parser := pytest.Parser(_ispytest=True))
    options = parser.getgroup("judgekit").options
    yield from (f"pytest {flag}" for option in options for flag in option.names())
    yield from (f"pytest ini {name}" for name in parser._inidict)


def interface(model):
    return {*json_keys(model), *flags(), *python_names(), *pytest_options()}

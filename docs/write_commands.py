"""Writes commands.md from the command line's own help. A test fails if the page is out of date."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from judgekit.benchmarks.registry import BENCHMARKS
from judgekit.cli import SECTIONS, app

PAGE = Path(__file__).with_name("commands.md")
SHARED_FROM = 3
KINDS_OF_BENCHMARK = {
    "`bench`": lambda entry: True,
    "each `bench` that has a judge": lambda entry: entry.judged,
    "each `bench` that tests a model": lambda entry: not entry.tests_judges,
    "each `bench` that tests a judge": lambda entry: entry.tests_judges,
}
OPENING = """\
<!-- Written by `python docs/write_commands.py`. To change it, edit the command's help. -->
# Commands

This page lists every command and flag. `judgekit COMMAND --help` also gives an example. Flags that
several commands take are described once, [at the end](#shared-flags). Results go to standard
output, and progress and warnings go to standard error.

| Exit status | Meaning |
|--:|---|
| 0 | The command is done. |
| 1 | A gate failed. |
| 2 | The input or the usage is wrong. |
| 3 | Some rows are unscored, or the run stopped. What finished is still written. |
| 130 | Ctrl-C or SIGTERM interrupted it. |
"""

Flag = tuple[str, str]
"""How it is typed, and its help."""


def commands(group: Any, names: list[str], path: str = "") -> Iterator[tuple[str, Any]]:
    for name in names:
        command = group.get_command(None, name)
        if hasattr(command, "list_commands"):
            yield from commands(command, command.list_commands(None), f"{path}{name} ")
        else:
            yield path + name, command


def flags_of(command: Any) -> list[Flag]:
    context = command.context_class(command)
    records = (parameter.get_help_record(context) for parameter in command.params)
    return [
        # Versions of typer differ in how they show an argument's type and a number's range.
        (
            typed.partition(" <")[0].replace(" / ", "`, `"),
            " ".join(parameter.help.split()) + _default(parameter),
        )
        for parameter, record in zip(command.params, records, strict=True)
        if record and parameter.help
        for typed in [record[0] if parameter.opts[0][0] == "-" else parameter.name.upper()]
    ]


def _default(parameter: Any) -> str:
    is_shown = parameter.default and str(parameter.default) != "."
    return f" [default: {parameter.default}]" if is_shown else ""


def listed(flags: list[Flag]) -> str:
    return "\n".join(f"- `{typed}`: {text}" for typed, text in flags)


def named(users: tuple[str, ...]) -> str:
    """Commands in a sentence. A whole kind of benchmark has one name."""
    names = [f"`{name}`" for name in users]
    for title, belongs in KINDS_OF_BENCHMARK.items():
        members = [f"`bench {name}`" for name, entry in BENCHMARKS.items() if belongs(entry)]
        if set(members) <= set(names):
            names = [*(name for name in names if name not in members), title]
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def page() -> str:
    order = [name for names in SECTIONS.values() for name in names]
    found = dict(commands(get_command(app), order))
    users = defaultdict(list)
    for name, command in found.items():
        for flag in flags_of(command):
            users[flag].append(name)
    blocks = [OPENING.strip()]
    for name, command in found.items():
        summary, _example, *details = command.help.split("\n\n")
        blocks += [
            f"## {name}",
            summary,
            *details,
            listed([flag for flag in flags_of(command) if len(users[flag]) < SHARED_FROM]),
        ]
    shared = defaultdict(list)
    for flag, names in users.items():
        if len(names) >= SHARED_FROM:
            shared[tuple(names)].append(flag)
    blocks.append("## Shared flags")
    for names in sorted(shared, key=len, reverse=True):
        blocks += [f"For {named(names)}:", listed(shared[names])]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

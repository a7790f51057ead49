"""Finding a rubric by name, path, text or criteria, and checking it."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast, get_args

from judgekit.core.errors import RubricError, excerpt, suggest
from judgekit.core.resources import bundled, user_path
from judgekit.core.types import ANSWER_FIELDS, Case, ChecklistItem, Turn
from judgekit.rubrics.rubric import CASE_VARIABLES, PARTS, Direction, Rubric
from judgekit.rubrics.scale import parse_scale
from judgekit.rubrics.templates import GIVEN_TEXT, Prompt

RubricChoice = str | os.PathLike[str] | Rubric
Criteria = str | Sequence[str] | Mapping[str, str]

FORMAT = 1
_HEADER = re.compile(r"\s*\{#-?(.*?)-?#\}", re.DOTALL)
_TEMPLATE_MARK = re.compile(r"\{[{%#]|\n\s*\S")
_KEY_TYPES: dict[str, type | tuple[type, ...]] = {
    "format": int,
    "name": str,
    "version": int,
    "summary": str,
    "requires": list,
    "scale": dict,
    "criteria": (dict, list),
    "rule": str,
    "multi_turn": bool,
    "parts": str,
    "better": str,
}
_RULES = {"exact": "reference", "exact-normalized": "reference", "tool-calls": "expected_calls"}
_SHARE = {"kind": "numbers", "min": 0, "max": 1, "step": 0.01}
_EXAMPLE = """{#
version = 1
requires = ["prediction"]
scale = { kind = "numbers", min = 0, max = 5 }
#}"""


def builtin_names() -> list[str]:
    return sorted(path.stem for path in bundled("prompts").glob("*.j2"))


def load_rubric(
    rubric: RubricChoice | None = None, criteria: Criteria | None = None, default: str = "semantic"
) -> Rubric:
    """A built-in rubric by name, a `.j2` file by its path or its text, or a check of `criteria`."""
    if criteria is not None:
        if rubric is not None:
            raise RubricError("Both a rubric and criteria were given. Give one of them.")
        return _from_criteria(criteria)
    if isinstance(rubric, Rubric):
        return rubric
    if not isinstance(rubric, str | os.PathLike | None):
        raise RubricError(f"A rubric is a name, a path or a file's text, not {excerpt(rubric)}.")
    name = default if rubric is None else os.fspath(rubric)
    if name in builtin_names():
        return _builtin(name)
    path = user_path(name)
    is_file = os.path.isfile(path)  # noqa: PTH113 (Path raises on a long name)
    if isinstance(rubric, str) and _TEMPLATE_MARK.search(rubric) and not is_file:
        return _from_prompt(Prompt.from_text(rubric), GIVEN_TEXT)
    if is_file or path.suffix == ".j2":
        return _from_file(path)
    raise RubricError(
        f"There is no rubric {excerpt(name)}.{suggest(name, builtin_names())} The built-in ones "
        f"are {', '.join(builtin_names())}. You can also give the path of a .j2 file, or criteria."
    )


@cache
def _builtin(name: str) -> Rubric:
    return replace(_from_file(bundled("prompts", f"{name}.j2")), builtin=True)


def _from_criteria(criteria: Criteria) -> Rubric:
    if not isinstance(criteria, Sequence | Mapping):
        raise RubricError(f"criteria is a sentence, a list or a mapping, not {excerpt(criteria)}.")
    if not isinstance(criteria, str | Mapping) and len(criteria) == 1:
        criteria = str(criteria[0])
    if not (criteria.strip() if isinstance(criteria, str) else criteria):
        raise RubricError("The criteria are empty. Say in a sentence what an answer must do.")
    base = _builtin("partials/criteria")
    if isinstance(criteria, str):
        return replace(base, summary=criteria, builtin=False, constants={"criterion": criteria})
    try:
        named = _named_criteria(criteria)
    except ValueError as error:
        raise RubricError(f"The criteria cannot be used: {error}.") from error
    return replace(base, summary="; ".join(named), builtin=False, criteria=named)


def _named_criteria(criteria: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    pairs = list(criteria.items()) if isinstance(criteria, Mapping) else [(c, "") for c in criteria]
    if not all(isinstance(text, str) for pair in pairs for text in pair):
        raise ValueError("each criterion's name and description must be text")
    names = {name.strip().casefold() for name, _ in pairs}
    if len(names) < len(pairs) or names & {"", "reason"}:
        raise ValueError("criteria need distinct names, and none may be empty or 'reason'")
    return dict(pairs)


def _from_file(path: Path) -> Rubric:
    return _from_prompt(Prompt.load(path), str(path))


def _from_prompt(prompt: Prompt, where: str) -> Rubric:
    if not (match := _HEADER.match(prompt.text)):
        raise RubricError(f"{where} has no header. Start it with one like this:\n{_EXAMPLE}")
    try:
        rubric = _from_header(tomllib.loads(match[1]), prompt)
    except ValueError as error:
        raise RubricError(f"{where} has a faulty header: {error}.") from error
    _check_template(rubric, where)
    return rubric


def _from_header(header: dict[str, Any], prompt: Prompt) -> Rubric:
    if header.get("format", FORMAT) != FORMAT:
        raise ValueError(f"it is in format {header['format']}; upgrade judgekit to read it")
    for key, value in header.items():
        if key not in _KEY_TYPES:
            raise ValueError(f"{key!r} is not one of its keys ({', '.join(_KEY_TYPES)})")
        if not isinstance(value, _KEY_TYPES[key]):
            raise ValueError(f"{key} cannot be {excerpt(value)}")
    name = header.get("name", Path(prompt.name).stem)
    if "name" in header and not (name.strip() and name.isprintable()):
        raise ValueError(f"name cannot be {excerpt(name)}")
    scale = parse_scale(_SHARE if "parts" in header else header.get("scale"))
    requires = tuple(header.get("requires", ["prediction"]))
    if not all(isinstance(field, str) and field.isidentifier() for field in requires):
        raise ValueError('requires must list field names, as in ["question", "prediction"]')
    if sides := {"answer_a", "answer_b"}.intersection(requires):
        worth = {level.label: level.value for level in scale.levels}
        if (
            len(sides) < 2
            or not scale.ordered
            or worth not in ({"a": 1, "b": 0}, {"a": 1, "b": 0, "tie": 0.5})
        ):
            raise ValueError(
                "a comparison requires both answer_a and answer_b, and the scale "
                '{ kind = "labels", values = { a = 1, b = 0, tie = 0.5 } }'
            )
    if "rule" in header and _RULES.get(header["rule"]) not in requires:
        rules = "; ".join(f"{rule}, which requires {field}" for rule, field in _RULES.items())
        raise ValueError(f"rule must be one of {rules}")
    if "parts" in header:
        if (needed := PARTS.get(header["parts"])) is None or not {*needed} <= {*requires}:
            kinds = "; ".join(
                f"{kind}, which requires {' and '.join(n) or 'nothing'}"
                for kind, n in PARTS.items()
            )
            raise ValueError(f"parts must be one of {kinds}")
        if sides or header.keys() & {"scale", "criteria", "rule", "multi_turn"}:
            raise ValueError("parts gives one answer a share from 0 to 1, so it takes no scale")
    if (better := header.get("better", "higher")) not in get_args(Direction):
        raise ValueError(f'better must be "higher", "lower" or "unstated", not {excerpt(better)}')
    if not scale.ordered:
        if taken := sorted(header.keys() & {"better", "criteria", "rule", "multi_turn"}):
            raise ValueError(f"categories have no order and no mean, so they take no {taken[0]}")
        better = "unstated"
    if sides and better != "higher":
        raise ValueError("a comparison names the better answer itself, so it takes no better")
    return Rubric(
        better=better,
        parts=header.get("parts"),
        name=name,
        version=header.get("version", 1),
        summary=header.get("summary", ""),
        requires=requires,
        scale=scale,
        prompt=prompt,
        criteria=_named_criteria(header.get("criteria", {})),
        rule=header.get("rule"),
        multi_turn=header.get("multi_turn", False),
    )


def _check_template(rubric: Rubric, where: str) -> None:
    used = rubric.prompt.variables
    known = CASE_VARIABLES.union(rubric.requires, ["criterion", "appended"])
    if unknown := sorted(used - known):
        raise RubricError(
            f"{where} uses {unknown[0]!r}, which is not a field.{suggest(unknown[0], known)} "
            "To read a column of that name, add it to requires in the header."
        )
    if rubric.rule:
        return
    if rubric.parts == "steps" and not rubric.judges_runs:
        raise RubricError(f"{where} never shows the judge the steps. Add {{{{ run }}}} to it.")
    if rubric.judges_runs and (split := used & {"question", "prediction", "history"}):
        raise RubricError(
            f"{where} shows the whole run, which holds the {min(split)}. Leave it out."
        )
    judged = set(ANSWER_FIELDS).intersection(rubric.requires)
    if (unseen := sorted(judged - used)) and not (rubric.multi_turn or rubric.judges_runs):
        raise RubricError(
            f"{where} never shows the judge the {unseen[0]}. "
            f'Add {{{{ {unseen[0]} | tagged("{unseen[0]}") }}}} to it.'
        )
    rubric.messages(example_case(rubric))


def load_rubrics(
    rubrics: RubricChoice | Sequence[RubricChoice] | None, criteria: Criteria | None = None
) -> list[Rubric]:
    """Each rubric once, in order, and then the criteria as one more."""
    loaded = []
    if isinstance(rubrics, list | tuple):
        loaded = [load_rubric(each) for each in rubrics]
    elif rubrics is not None:
        loaded = [load_rubric(cast(RubricChoice, rubrics))]
    if criteria is not None or not loaded:
        loaded.append(load_rubric(None, criteria))
    return list({(rubric.name, rubric.identity): rubric for rubric in loaded}.values())


def example_case(rubric: Rubric) -> Case:
    """A case of placeholders, for trying a rubric out and for showing its prompt."""
    texts: dict[str, Any] = {name: f"({name})" for name in ANSWER_FIELDS}
    turn = Turn(question="(question)", reference="(reference)", **texts)
    return Case(
        question=turn.question,
        references=("(reference)",),
        passages=("(passage)",) if "passages" in rubric.requires else (),
        checklist=(ChecklistItem("(criterion)"),),
        turns=(turn,) if rubric.multi_turn else (),
        extra={column: f"({column})" for column in rubric.columns},
        **texts,
    )

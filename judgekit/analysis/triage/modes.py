"""Having a language model name the ways of failing, and then counting each with a rubric."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from judgekit.core.errors import RubricError, RunStopped
from judgekit.core.options import JudgeOptions
from judgekit.core.types import Case, Message, Usage, Verdict, to_json
from judgekit.datasets import as_text
from judgekit.execution import execute
from judgekit.grading.runner import Grading
from judgekit.judges.factory import spec_of
from judgekit.models import CallFailed, Model, Reply, Runtime, Schema, Unreadable
from judgekit.reports import listed
from judgekit.rubrics import Rubric, load_rubric
from judgekit.rubrics.runs import TOOLS
from judgekit.rubrics.scale import fold_label
from judgekit.rubrics.templates import role_prompt

OTHER, NO_FAULT = "other", "no_fault"
ALWAYS = {
    OTHER: "It has a fault, and none of the definitions above fits the main one.",
    NO_FAULT: "Nothing is wrong with it.",
}
MARK = "# Proposed by judgekit triage."
_MOST_MODES, _MOST_AT_FIRST = 8, 6
_STUDIED, _TEXT_SHOWN = 60, 500
_LARGE_OTHER, _FEWEST_LEFT = 0.2, 5
_DEFINED_NAME = re.compile(r"^(?:\d+\. )?[-* \t]*([^:\n*]+)\**:", re.MULTILINE)
_STAND_INS = {
    f"mode_{n}": "A definition of about this length will stand here. " * 3 for n in "abcde"
}


class FoundModes(NamedTuple):
    definitions: dict[str, str]
    rubric_text: str
    verdicts: list[Verdict]
    """One for each failure."""
    usage: Usage


class ModeFinder:
    """Each case holds the grader's reason and any raters' notes as its `context`.

    Its `extra` holds whatever else the grader was shown, which is the same columns in every case.
    """

    def __init__(
        self, cases: Sequence[Case], judging: JudgeOptions, runtime: Runtime, *, are_runs: bool
    ) -> None:
        self._cases, self._judging, self.runtime = cases, judging, runtime
        self._are_runs = are_runs
        self._writer = Model(spec_of(judging.judge[0], judging), runtime, judges=True)
        grading = self._grading(_STAND_INS)
        for case in cases:
            grading.check(case, f"Row {case.id}")

    async def find(self) -> FoundModes:
        """If many are left as `other`, more modes are proposed, and all are sorted again."""
        modes, usage = await self._propose(self._cases, {}, _MOST_AT_FIRST)
        verdicts = await self._sort(modes)
        usage += Usage.total(each.usage for each in verdicts)
        left = [case for case, v in zip(self._cases, verdicts, strict=True) if v.label == OTHER]
        if len(left) >= max(_LARGE_OTHER * len(verdicts), _FEWEST_LEFT):
            more, spent = await self._propose(left, modes, _MOST_MODES - len(modes))
            usage += spent
            if more:
                modes |= more
                verdicts = await self._sort(modes)
                usage += Usage.total(each.usage for each in verdicts)
        return FoundModes(modes | ALWAYS, self._rubric_text(modes), verdicts, usage)

    async def _propose(
        self, cases: Sequence[Case], known: Mapping[str, str], most: int
    ) -> tuple[dict[str, str], Usage]:
        order = np.random.default_rng(0).permutation(len(cases))[:_STUDIED]
        shown = [_in_brief(cases[place]) for place in order]
        text = role_prompt("mode-writer").render(cases=shown, known=dict(known), most=most)
        outcomes: list[Any] = []
        await execute(self, [text], lambda _, it: outcomes.append(it), total=1, label="Reading")
        (outcome,) = outcomes
        if isinstance(outcome, RunStopped):
            raise self.runtime.stopped or outcome
        if isinstance(outcome, CallFailed):
            if known:  # The first modes stand.
                return {}, outcome.usage
            raise RunStopped(f"{self._writer.name} proposed no modes: {outcome}.")
        proposed, reply = outcome
        if reply.placeholder:
            return dict(_STAND_INS), reply.usage
        new = [(name, text) for name, text in proposed.items() if name not in (*known, *ALWAYS)]
        if not (new or known):
            raise RunStopped(f"{self._writer.name} proposed no modes. Try a stronger model.")
        return dict(new[:most]), reply.usage

    async def run(self, prompt: str) -> tuple[dict[str, str] | None, Reply] | CallFailed:
        try:
            return await self._writer.ask([Message.of("user", prompt)], _schema(), _read_modes)
        except CallFailed as failure:
            return failure

    async def _sort(self, modes: dict[str, str]) -> list[Verdict]:
        verdicts = await self._grading(modes).collect(self._cases)
        if self.runtime.stopped:
            raise self.runtime.stopped
        return verdicts

    def _grading(self, modes: dict[str, str]) -> Grading:
        rubric = replace(load_rubric(self._rubric_text(modes)), name="modes")
        return Grading.of(rubric, self._judging, self.runtime)

    def _rubric_text(self, modes: dict[str, str]) -> str:
        # A model wrote the definitions from users' rows, so none may open a template's tag.
        every = {name: re.sub(r"{(?=[{%#])", "{ ", text) for name, text in (modes | ALWAYS).items()}
        # A run shows its own tools, and a row need not have any.
        own = [name for name in self._cases[0].extra if not (self._are_runs and name == TOOLS)]
        text = role_prompt("modes-rubric").render(
            mark=MARK,
            modes=every,
            values=to_json(list(every)),
            requires=to_json(["prediction", *own]),
            own=own,
            are_runs=self._are_runs,
        )
        return f"{text}\n"


def check_modes(rubric: Rubric) -> None:
    """Refuses a saved rubric of modes in which the scale and the definitions have come apart."""
    if MARK not in rubric.prompt.text:
        return
    in_scale = {fold_label(name): name for name in rubric.scale.categories}
    defined: dict[str, str] = {}
    for paragraph in rubric.prompt.fixed_text.split("\n\n"):
        names = {fold_label(name): name for name in _DEFINED_NAME.findall(paragraph)}
        if names.keys() & in_scale.keys():
            defined |= names
    if not defined:  # The user has set them out in some other way.
        return
    faults = [f"{name!r} has no definition" for key, name in in_scale.items() if key not in defined]
    for key, name in defined.items():
        # A definition may run on with a line such as "Example: …", which is no mode.
        if key not in in_scale and name == _plain(name):
            faults.append(f"{name!r} is not in the scale")
    if faults:
        raise RubricError(
            f"In the rubric {rubric.name!r}, {listed(faults)}. Give each mode the same name in "
            "the header's scale and at the start of its definition."
        )


def _in_brief(case: Case) -> dict[str, str]:
    task = case.question or next((m.text for m in case.history if m.role == "user"), "")
    texts = {name: as_text(value) for name, value in case.extra.items()}
    texts |= {"question": task, "reference": case.reference, "answer": case.prediction}
    brief = {name: _shortened(text, _TEXT_SHOWN) for name, text in texts.items() if text}
    return brief | {"findings": _shortened(case.context or "None.", 2 * _TEXT_SHOWN)}


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]} [cut here]"


@cache
def _schema() -> Schema:
    from pydantic import ConfigDict, create_model

    strict = ConfigDict(extra="forbid")
    mode = create_model("Mode", name=(str, ...), definition=(str, ...), __config__=strict)
    return Schema(create_model("Modes", modes=(list[mode], ...)))  # type: ignore[valid-type]


def _read_modes(reply: Reply) -> dict[str, str]:
    text = reply.text.rpartition("</think>")[2]
    try:
        modes = json.loads(text[text.index("{") : text.rindex("}") + 1])["modes"]
        found = {_plain(mode["name"]): " ".join(mode["definition"].split()) for mode in modes}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Unreadable('it is not a JSON object with a list of "modes"') from error
    return {name: definition for name, definition in found.items() if name and definition}


def _plain(name: str) -> str:
    """
    >>> _plain(" Wrong date/time! ")
    'wrong_date_time'
    """
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))[:40].strip("_")

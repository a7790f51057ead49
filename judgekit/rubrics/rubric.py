"""A rubric: what to ask a judge, and the grades that it may give."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from judgekit.core.types import CASE_FIELDS, PART_FIELDS, Case, Json, Message, digest, revised
from judgekit.core.types.sentences import sentence_spans
from judgekit.rubrics.runs import run_text
from judgekit.rubrics.scale import Scale
from judgekit.rubrics.templates import Prompt, bundled_prompt

Direction = Literal["higher", "lower", "unstated"]

PARTIALS_REVISION = 1
"""Raise it when a change under `prompts/partials` alters the prompt of a user's own rubric."""
CRITERIA_REVISION = 3
"""The same for a rubric with several criteria, which reads more of those files."""
PARTS_REVISION = 2
"""The same for one that judges claims, items or passages."""

_PLAIN_FIELDS = [name for name, each in CASE_FIELDS.items() if each.kind != "images"]
_OTHER_VARIABLES = ("turn", "findings", "criteria", "sentences", "run")
CASE_VARIABLES = frozenset({*_PLAIN_FIELDS, "references", "turns", *_OTHER_VARIABLES})
PARTS = {
    "claims": ("prediction", "passages"),
    "reference-claims": ("reference", "passages"),
    "checklist": ("checklist",),
    "passages": ("passages",),
    "steps": (),
}
"""What a rubric may judge one by one, each with the fields that it needs."""
_QUOTED_LENGTH = 12
_RESULT_START = 200
_PLAIN_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
# A template that does not place these itself gets them appended, so none is ever dropped.
_APPENDED = ("criteria", *(name for name in _PLAIN_FIELDS if CASE_FIELDS[name].always_shown))

ABILITIES = {
    "IE": "Information Extraction",
    "CR": "Cross-turn Reasoning",
    "IU": "Information Update",
    "IM": "Image Management",
    "MR": "Memory Recall",
    "AR": "Answer Refusal",
}
"""The six conversational abilities that the `mmrc` rubric tells apart."""
_OTHER_NAMES = [
    ("CR", "Multi-turn Reasoning"),
    ("IU", "Information Updating"),
    ("MR", "Memory Retrieval"),
]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


_CODES = {_letters(code): code for code in ABILITIES} | {
    _letters(name): code for code, name in [*ABILITIES.items(), *_OTHER_NAMES]
}


def ability_code(name: str) -> str | None:
    """The code for an ability's code or name, in any case; None if it is not one of the six.

    >>> ability_code("multi_turn reasoning")
    'CR'
    """
    return _CODES.get(_letters(name))


@dataclass(frozen=True, kw_only=True)
class Rubric:
    """One Jinja file: a TOML header (version, inputs, scale) and the prompt."""

    name: str
    version: int
    summary: str
    requires: tuple[str, ...]
    scale: Scale
    prompt: Prompt = field(repr=False)
    criteria: Mapping[str, str] = field(default_factory=dict)
    """Aspects that are graded in one call and reported separately, each with its description."""
    rule: str | None = None
    """The comparison that grades this rubric in place of a judge."""
    match: str = "in-order"
    """For the rule `tool-calls`, how the calls must match."""
    multi_turn: bool = False
    """Whether a conversation is judged turn by turn and then as a whole."""
    parts: str | None = None
    """One of `PARTS`, if the grade is the share of a row's claims, items or passages that hold."""
    better: Direction = "higher"
    """Which way a change is a gain. With `unstated`, that depends on who asks."""
    builtin: bool = False
    constants: Mapping[str, str] = field(default_factory=dict, repr=False)
    guidance: str = field(default="", repr=False)
    """An aligned judge's examples or guidelines, which end the system message."""
    judge_inputs: tuple[str, ...] = field(default=(), repr=False)
    """The columns that an aligned judge reads, each marked as a grade or a slice."""
    every_column: bool = field(default=False, repr=False)
    """Whether each case carries the row's other columns, for a judge of the user's own."""
    original: "Rubric | None" = field(default=None, repr=False)
    """As it was before it was given an aligned judge's columns and scale."""

    @cached_property
    def identity(self) -> str:
        """A hash of the user's side alone: their own text, or which built-in rubric they chose."""
        shared = map(bundled_prompt, ("partials/system", "partials/extras"))
        return digest(
            [prompt.identity for prompt in (self.prompt, *shared)],
            list(self.criteria.items()),
            dict(self.constants),
            *([] if self.match == Rubric.match else [self.match]),
        )[:16]

    @property
    def revision(self) -> int:
        """Counts the changes that judgekit has made to what a judge reads for this rubric."""
        if self.original:
            return self.original.revision
        if self.builtin:
            return self.version
        if self.parts:
            return PARTS_REVISION
        return CRITERIA_REVISION if self.criteria else PARTIALS_REVISION

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the prompt that a judge would read changes."""
        return revised(self.identity, self.revision)

    @cached_property
    def pairwise(self) -> bool:
        return "answer_a" in self.requires

    @cached_property
    def reply_keys(self) -> dict[str, str]:
        """The key of each grade in the judge's reply, by criterion.

        Some providers refuse a schema with a sentence for a key, so those criteria are numbered.
        """
        names = list(self.criteria) or [self.scale.field]
        if all(map(_PLAIN_KEY.fullmatch, names)):
            return {name: name for name in names}
        return {name: f"criterion_{number}" for number, name in enumerate(names, 1)}

    @cached_property
    def judges_runs(self) -> bool:
        """Whether it is about an agent's whole run, in which no one message is the answer."""
        shows_run = "run" in self.prompt.variables and "run" not in self.requires
        return self.rule == "tool-calls" or (shows_run and self.prompt.name != "criteria.j2")

    @cached_property
    def grades_conversations(self) -> bool:
        """Whether it can be about a whole chat, and so about one that ends without an answer."""
        if self.parts or "reference" in self.requires or (self.original or self).builtin:
            return False
        is_criteria = self.prompt.name == "criteria.j2"
        return is_criteria or "history" in (*self.requires, *self.prompt.variables)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Its own inputs: those that it requires and takes as they are given."""

        def is_own(name: str) -> bool:
            if name in PART_FIELDS:
                return not self.parts
            if name == "criteria":
                return not self.criteria
            return name not in (*_PLAIN_FIELDS, "references", "turns")

        return tuple(filter(is_own, self.requires))

    def quotes(self, case: Case) -> bool:
        """Whether the user pasted this row into the prompt, as an example."""
        if (self.original or self).builtin:
            return False
        answers = [
            _words_only(text) for text in (case.prediction, case.answer_a, case.answer_b) if text
        ]
        if not answers or not all(answer in self._prompt_words for answer in answers):
            return False
        # A short answer, such as "Yes", may stand in any prompt.
        asked = _words_only(case.question or "")
        length = sum(map(len, answers))
        if asked and asked in self._prompt_words:
            return length + len(asked) >= _QUOTED_LENGTH
        return length >= _QUOTED_LENGTH

    @cached_property
    def _prompt_words(self) -> str:
        texts = (*self.prompt.sources.values(), *self.criteria, *self.criteria.values())
        return _words_only(" ".join((*texts, *self.constants.values())))

    def claimed_text(self, case: Case) -> str:
        """The text whose claims are checked, if any are."""
        texts = {"claims": case.prediction, "reference-claims": case.reference}
        return texts.get(self.parts or "") or ""

    @property
    def unfenced(self) -> list[str]:
        """The answers that the template prints without the `tagged` filter."""
        text = "".join(self.prompt.sources.values())
        return sorted({*re.findall(r"{{-?\s*(prediction|answer_a|answer_b)\s*-?}}", text)})

    def messages(self, case: Case) -> tuple[Message, Message]:
        """The system message, which is the same for every case, and the case itself."""
        variables = self._variables(case)
        text = self.prompt.render(**variables)
        # A rubric's own input of the same name may have any shape, so the case's own is shown.
        variables |= {"criteria": self.criteria, "passages": case.passages}
        if self._shows_run(case):
            variables["history"] = []  # The run holds it.
        if any(variables[name] for name in self._appended):
            shown = {name: name in self._appended and variables[name] for name in _APPENDED}
            text += "\n\n" + bundled_prompt("partials/extras").render(**shown, appended=shown)
        if case.citations:
            text += "\n\n" + bundled_prompt("partials/citations").render(citations=case.citations)
        return self._system, Message.of("user", text, *case.all_images)

    def _shows_run(self, case: Case) -> bool:
        """Criteria are about the whole run wherever the assistant has called a tool."""
        if self.judges_runs or self.prompt.name != "criteria.j2":
            return self.judges_runs
        return any(message.tool_calls for message in case.messages)

    @cached_property
    def _appended(self) -> tuple[str, ...]:
        return tuple(name for name in _APPENDED if name not in self.prompt.variables)

    @cached_property
    def _system(self) -> Message:
        choices = self.scale.choices
        text = bundled_prompt("partials/system").render(
            parts=self.parts,
            criteria=self.criteria,
            keys=self.reply_keys,
            choices=choices if self.scale.field == "label" or len(choices) <= 11 else None,
            scale=str(self.scale),
        )
        return Message.of("system", f"{text}\n\n{self.guidance}".strip())

    def _variables(self, case: Case) -> Json:
        claimed = self.claimed_text(case)
        # Templates get plain values only: a picture would give them a file to read.
        return {
            **{name: getattr(case, name) for name in _PLAIN_FIELDS},
            "references": case.references,
            "ability": case.ability and (ability_code(case.ability) or case.ability),
            "history": _transcript(_without_repeats(case) if self.parts == "claims" else case),
            "turns": case.turns,
            "sentences": [claimed[start:end] for start, end in sentence_spans(claimed)],
            "run": run_text(case) if self._shows_run(case) else "",
            "turn": None,
            "findings": (),
            "criteria": self.criteria,
            **self.constants,
            **self._own_inputs(case),
        }

    def _own_inputs(self, case: Case) -> Json:
        """The template's extra values, without those that only the user's own judge asked for."""
        inputs = dict(case.extra)
        if self.every_column:
            wanted = (*self.columns, "turn", "findings") if self.multi_turn else self.columns
            inputs = {name: value for name, value in inputs.items() if name in wanted}
        for name in PART_FIELDS:
            if isinstance(text := inputs.get(name), str):
                inputs[name] = _OneText([text])
        return inputs


class _OneText(tuple[str]):
    """A cell of plain text where a list is expected: one item in a loop, and text if printed."""

    def __str__(self) -> str:
        return self[0]


def _words_only(text: str) -> str:
    """Its words alone, so that quoting, escaping and line breaks make no difference."""
    words = re.findall(r"[^\W_]+", text.casefold())
    return f" {' '.join(words)} " if words else ""


def _without_repeats(case: Case) -> Case:
    """The case with only the start of each long tool result that a passage gives in full."""
    history = []
    for message in case.history:
        text = message.text
        if message.role == "tool" and len(text) > 2 * _RESULT_START and text in case.passages:
            start = f"{text[:_RESULT_START]} [continued in the passage that starts the same way]"
            message = replace(message, parts=(start, *message.images))
        history.append(message)
    return replace(case, history=tuple(history))


def _transcript(case: Case) -> list[Json]:
    """The history as text, with each picture numbered in the order in which it is attached."""
    transcript: list[Json] = []
    pictures = 0
    for message in case.history:
        parts = []
        for part in message.shown:
            if isinstance(part, str):
                parts.append(part)
            else:
                pictures += 1
                parts.append(f"[attached image {pictures}]")
        transcript.append({"role": message.role, "content": "\n".join(parts)})
    for number, step in enumerate(transcript[len(transcript) - case.steps :], 1):
        step["step"] = number
    return transcript

"""One row as a page shows it: all that the judge saw, and all that it said."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from judgekit.core.types import Case, Image, Json, Message, NoGrade, Verdict, to_json

_LONG_START = 600
_SWAPPED = "The judge saw b first here, so its “Response A” is answer b, and its “Response B” is a."
NO_GRADE_HEADINGS = ("Judge failed", "System failed", "Not applicable")
"""For the columns of an `Unscored`, in its order."""
NO_GRADE_WORDS = {
    NoGrade.JUDGE_FAILED: "unscored",
    NoGrade.SYSTEM_FAILED: "no answer",
    NoGrade.NOT_APPLICABLE: "not applicable",
}


class _Mark(NamedTuple):
    start: int
    end: int
    kind: str
    note: str


@dataclass(frozen=True)
class RowView:
    title: str
    case: Case
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    """Each under the heading to show it with."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """Whatever else there is to say of the row."""
    about_reference: Collection[str] = ()
    """The verdicts whose claims are the reference's, and not the answer's."""
    clues: Sequence[Message] = ()
    """The parts of a long conversation that hold the answer."""
    frames: Sequence[Message] = ()
    """The steps of a game, which are shown one at a time."""

    @property
    def images(self) -> list[Image]:
        further = (image for message in (*self.clues, *self.frames) for image in message.images)
        return [*self.case.all_images, *further]

    def to_dict(self) -> Json:
        """What `rows.js` draws. A picture is given by its digest."""
        return {
            "title": self.title,
            "sections": [section for section in self._sections() if section["items"]],
            "verdicts": [_verdict(name, each) for name, each in self.verdicts.items()],
            "fields": [[name, text] for name, text in self.fields.items() if text],
        }

    def _sections(self) -> Iterator[Json]:
        case = self.case
        asked = Message("user", (*filter(None, [case.question]), *case.images))
        before = len(case.history) - case.steps
        chat = list(case.history)
        if asked.parts:
            chat.insert(before, asked)
        title = "Conversation" if case.history or case.turns else "Question"
        # A long start would push the answer off the screen, so it is folded away.
        start = case.history[: max(before - 2, 0)]
        is_long = sum(len(message.transcript) for message in start) > _LONG_START
        folded = len(start) if is_long else 0
        is_whole_run = case.prediction is None and case.answer_a is None and not asked.parts
        if chat and not case.turns and (is_whole_run or self._steps):
            yield self._timeline(chat)
        else:
            yield _section(title, "chat", [*map(_message, chat)]) | {"folded": folded}
        for number, turn in enumerate(case.turns, 1):
            yield _section(f"Turn {number}", "chat", [_item("user", turn.question, role="user")])
            yield _answers(turn.prediction, turn.answer_a, turn.answer_b)
            if turn.reference:
                yield _section("", "texts", [_item("Reference", turn.reference)])
        claims = self._claims(about_reference=False)
        yield _answers(case.prediction, case.answer_a, case.answer_b, claims)
        own = self._claims(about_reference=True)
        if case.reference:
            yield _section("Reference", "texts", [_item("", case.reference, _marks(own))], own)
        yield _section("Clues", "chat", [*map(_message, self.clues)])
        yield _section("Replay", "frames", [*map(_message, self.frames)])
        found = [claim.evidence for claim in (*claims, *own) if claim.evidence]
        passages = [
            _item(f"Passage {number}", text, _quotations(text, found))
            for number, text in enumerate(case.passages, 1)
        ]
        yield _section("Passages", "texts", passages)
        yield _section("Cited", "texts", [_item("", str(each)) for each in case.citations])
        checklist = [f"{item.criterion} ({item.points:+g})" for item in case.checklist]
        rest = {
            "Checklist": "\n".join(checklist),
            "Focus points": "\n".join(case.focus_points),
            "Context": case.context,
            "Ability": case.ability,
            **{k: v if isinstance(v, str) else to_json(v, indent=2) for k, v in case.extra.items()},
        }
        for title, text in rest.items():
            if text:
                yield _section(title, "texts", [_item("", text)])

    @property
    def _steps(self) -> dict[str | None, Verdict]:
        """The verdict on each step, by its name."""
        verdicts = self.verdicts.values()
        return {step.name: step for verdict in verdicts for step in verdict.parts_of("step")}

    def _timeline(self, chat: Sequence[Message]) -> Json:
        """An agent's run, with its steps numbered as the judge saw them. Only its rules fold."""
        items, steps, number = [], self._steps, 0
        for message in chat:
            item = _message(message)
            if message.role == "assistant":
                number += 1
                item["step"] = name = f"step {number}"
                item["label"] = f"{name}, {message.name}" if message.name else name
                if name in steps and steps[name].value == 0:
                    item["fault"] = steps[name].reason or "The judge found this step wrong."
            items.append(item)
        has_long_rules = chat[0].role == "system" and len(chat[0].text) > _LONG_START
        return _section("Run", "chat run", items) | {"folded": int(has_long_rules)}

    def _claims(self, *, about_reference: bool) -> list[Verdict]:
        own = (
            verdict
            for name, verdict in self.verdicts.items()
            if (name in self.about_reference) == about_reference
        )
        return [claim for verdict in own for claim in verdict.parts_of("claim")]


def grade_text(verdict: Verdict) -> str:
    if verdict.no_grade:
        return NO_GRADE_WORDS[verdict.no_grade]
    return "flip" if verdict.flipped else verdict.label or f"{verdict.value:.3g}"


def _section(title: str, kind: str, items: Sequence[Json], claims: Sequence[Verdict] = ()) -> Json:
    failing = [_verdict(claim.name or "", claim) for claim in claims if claim.value == 0]
    return {"title": title, "kind": kind, "items": items, "claims": failing}


def _answers(
    only: str | None, a: str | None, b: str | None, claims: Sequence[Verdict] = ()
) -> Json:
    if a is not None and b is not None:
        return _section("", "pair", [_item("Answer a", a), _item("Answer b", b)])
    items = [] if only is None else [_item("", only, _marks(claims))]
    return _section("Answer", "answer", items, claims)


def _marks(claims: Sequence[Verdict]) -> list[_Mark]:
    return [
        _Mark(claim.start, claim.end, "unsupported", claim.reason or "")
        for claim in claims
        if claim.value == 0 and claim.start is not None and claim.end is not None
    ]


def _quotations(text: str, quoted: Sequence[str]) -> list[_Mark]:
    marks = []
    for words in quoted:
        if (start := text.find(words)) >= 0:
            marks.append(_Mark(start, start + len(words), "evidence", "The judge's evidence"))
    return marks


def _item(label: str, text: str, marks: Sequence[_Mark] = (), role: str = "") -> Json:
    """A text in pieces, cut at its marks here because a browser counts characters differently."""
    cuts = sorted({0, len(text), *(min(end, len(text)) for mark in marks for end in mark[:2])})
    parts: list[Json] = []
    for start, end in pairwise(cuts):
        part = {"text": text[start:end]}
        if mark := next((m for m in marks if m.start <= start < m.end), None):
            part.update(mark=mark.kind, note=mark.note)
        parts.append(part)
    return {"label": label, "role": role, "parts": parts}


def _message(message: Message) -> Json:
    parts = [_part(part) for part in message.parts if part != ""]
    parts += [{"call": call.name, "arguments": call.arguments_text} for call in message.tool_calls]
    parts += [_part(f"Cited: {citation}") for citation in message.citations]
    label = f"{message.role} {message.name}" if message.name else message.role
    if call := message.result_of:
        parts.insert(0, {"call": call.name, "arguments": call.arguments_text})
        label = "tool result" if call.error is None else "tool error"
    return {"label": label, "role": message.role, "parts": parts}


def _part(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"text": part, "block": True}
    # A page fetches nothing, so a link is shown as text.
    return _part(f"[image at {part.url}]") if part.url else {"picture": part.digest}


def _verdict(name: str, verdict: Verdict) -> Json:
    notes = [f"confidence {verdict.confidence:.2f}"] if verdict.confidence is not None else []
    if verdict.escalated:
        notes.append("escalated")
    if verdict.kind == "order" and verdict.name == "swapped":
        notes.append(_SWAPPED)
    repeats = verdict.evidence and (verdict.reason or "").endswith(verdict.evidence)
    shown = {
        "name": name,
        "grade": grade_text(verdict),
        "unscored": verdict.failed,
        "reason": verdict.error or (None if repeats else verdict.reason),
        "evidence": verdict.evidence,
        "raw": verdict.raw,
        "notes": [*notes, *verdict.warnings],
        "parts": [_verdict(_part_name(part), part) for part in verdict.parts],
    }
    return {key: value for key, value in shown.items() if value}


def _part_name(part: Verdict) -> str:
    name = part.name or ""
    kinds = {"turn": "Turn ", "order": "Order ", "vote": "Juror ", "passage": "Passage "}
    prefix = kinds.get(part.kind or "", "")
    return name if name.casefold().startswith(prefix.casefold()) else prefix + name

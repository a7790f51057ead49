"""Asking a language model about each claim, checklist item or passage of a row, in one call."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, Literal, Protocol

from judgekit.judges.reading.objects import JsonMembers, split_reply
from judgekit.models import Schema, Unreadable
from judgekit.reports import counted
from judgekit.rubrics import Rubric, sentence_spans
from judgekit.rubrics.scale import INVISIBLE
from judgekit.types import Case, ChecklistItem, Json, Verdict

MADE_UP = (
    "The judge called a claim supported and quoted evidence that is not in the passages, so the "
    "claim counts as unsupported."
)
_WORD = re.compile(r"[\u2e80-\u9fff\uac00-\ud7af]|[^\W_\u2e80-\u9fff\uac00-\ud7af]+")
_OMISSION = re.compile(r"\[?(?:\.\.\.|…)\]?|\n|(?<=[.!?])\s")
_MOST_CHOICES = 200
_NAMED = 3


class Parts(Protocol):
    """One row's question to the judge, and the way to read the answer."""

    @property
    def settled(self) -> Verdict | None:
        """The verdict, if there is nothing to ask."""

    @property
    def schema(self) -> Schema: ...

    def verdict(self, reply: Json) -> Verdict:
        """From a reply that fits the schema."""


def parts_for(rubric: Rubric, case: Case) -> Parts:
    if rubric.parts == "checklist":
        return _Checklist(case)
    if rubric.parts == "passages":
        return _Passages(case)
    return _Claims(rubric.claimed_text(case), case.passages, may_be_none=rubric.parts == "claims")


def read_parts(text: str, parts: Parts, case: Case) -> Verdict:
    """Raises `Unreadable` unless the reply holds exactly one whole answer, in the judge's words."""
    from pydantic import ValidationError

    replies, problem = list[Json](), "it holds no JSON object"
    for start, end, members in split_reply(text)[0]:
        if text[start:end] in (case.prediction or ""):  # The answer's own idea of its grade.
            continue
        try:
            replies.append(parts.schema.model.model_validate(_plain(members)).model_dump())
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"at {'.'.join(map(str, first['loc']))}: {first['msg']}"
    if not replies:
        raise Unreadable(problem)
    if any(reply != replies[0] for reply in replies):
        raise Unreadable("it is ambiguous: it states more than one verdict")
    return parts.verdict(replies[0])


def claim_reason(label: str, evidence: str | None) -> str:
    if label == "unsupported":
        return "The passages do not say this."
    says = "A passage says" if label == "supported" else "A passage says otherwise"
    return f"{says}: {evidence}" if evidence else f"{says}."


def claims_verdict(claims: Sequence[Verdict]) -> Verdict:
    """The share of the claims that are supported."""
    if not claims:
        return Verdict(1.0, reason="The answer makes no claim.")
    failing = [claim for claim in claims if not claim.value]
    supported = len(claims) - len(failing)
    reason = f"The passages support {supported} of {counted(len(claims), 'claim')}."
    return Verdict(
        supported / len(claims),
        reason=reason + _named("Not supported", failing),
        parts=claims,
        warnings=tuple({warning for claim in claims for warning in claim.warnings}),
    )


def checklist_verdict(items: Sequence[ChecklistItem], parts: Sequence[Verdict]) -> Verdict:
    """The share of the points on offer that the met items earn."""
    pairs = list(zip(items, parts, strict=True))
    earned = sum(item.points for item, part in pairs if part.value)
    on_offer = sum(item.points for item in items if item.points > 0)
    reason = (
        f"It earns {earned:g} of {on_offer:g} points."
        + _named("Not met", [part for item, part in pairs if item.points > 0 and not part.value])
        + _named("Faults", [part for item, part in pairs if item.points < 0 and part.value])
    )
    return Verdict(max(earned, 0) / on_offer, reason=reason, parts=parts)


def _plain(value: Any) -> Any:
    if isinstance(value, JsonMembers):
        if len(found := {INVISIBLE.sub("", key): _plain(item) for key, item in value}) < len(value):
            raise Unreadable("it is ambiguous: it gives a key twice")
        return found
    if isinstance(value, str):
        return INVISIBLE.sub("", value) if INVISIBLE.sub("", value).isalnum() else value
    return list(map(_plain, value)) if isinstance(value, list) else value


class _Claims:
    def __init__(self, text: str, passages: Sequence[str], *, may_be_none: bool) -> None:
        self._text, self._spans, self._may_be_none = text, sentence_spans(text), may_be_none
        self._passages = [_words(passage) for passage in passages]

    @property
    def settled(self) -> Verdict | None:
        return None if self._spans else self.verdict({"claims": []})

    @property
    def schema(self) -> Schema:
        return _claims_schema(len(self._spans))

    def verdict(self, reply: Json) -> Verdict:
        # A claim that is listed twice would count twice.
        listed = {(each["sentence"], _words(each["claim"])): each for each in reply["claims"]}
        claims = [self._claim(**each) for each in listed.values()]
        if not claims and not self._may_be_none:
            raise Unreadable("it lists no claim, and a reference makes at least one")
        return claims_verdict(claims)

    def _claim(self, sentence: int, claim: str, evidence: str, verdict: str) -> Verdict:
        if not 1 <= sentence <= len(self._spans):
            raise Unreadable(f"there is no sentence {sentence}")
        start, end = self._place(claim, *self._spans[sentence - 1])
        quoted = self._is_quoted(evidence)
        made_up = verdict == "supported" and not quoted
        reason = claim_reason(verdict, evidence if quoted else None)
        return Verdict(
            float(verdict == "supported" and quoted),
            "unsupported" if made_up else verdict,
            f"The judge's quotation is not in the passages: {evidence!r}" if made_up else reason,
            name=claim.strip() or self._text[start:end],
            kind="claim",
            start=start,
            end=end,
            evidence=evidence if quoted else None,
            warnings=(MADE_UP,) * made_up,
        )

    def _place(self, claim: str, start: int, end: int) -> tuple[int, int]:
        """The stretch of its sentence that a claim's words come from, or else all of it."""
        claim = claim.strip()
        if claim and (found := self._text.find(claim, start, end)) >= 0:
            return found, found + len(claim)
        words = list(_WORD.finditer(self._text, start, end))
        wanted = _words(claim).split()
        matcher = SequenceMatcher(None, [word[0].casefold() for word in words], wanted)
        shared = [block for block in matcher.get_matching_blocks() if block.size]
        if 2 * sum(block.size for block in shared) <= len(wanted):
            return start, end
        return words[shared[0].a].start(), words[shared[-1].a + shared[-1].size - 1].end()

    def _is_quoted(self, evidence: str) -> bool:
        """Case, spacing and punctuation may differ, and an ellipsis may stand for words."""
        pieces = [words for piece in _OMISSION.split(evidence) if (words := _words(piece))]
        return bool(pieces) and all(any(p in text for text in self._passages) for p in pieces)


class _Checklist:
    settled = None

    def __init__(self, case: Case) -> None:
        self._items = case.checklist
        self.schema = _yes_or_no_schema("item", "holds", len(case.checklist))

    def verdict(self, reply: Json) -> Verdict:
        parts = [
            Verdict(
                float(said["holds"]),
                "met" if said["holds"] else "not met",
                said["reason"],
                name=item.criterion,
                kind="item",
            )
            for item, said in zip(self._items, reply.values(), strict=True)
        ]
        return checklist_verdict(self._items, parts)


class _Passages:
    def __init__(self, case: Case) -> None:
        self.settled = None if case.passages else Verdict(error="no passage was retrieved")
        self.schema = _yes_or_no_schema("passage", "helps", len(case.passages))

    def verdict(self, reply: Json) -> Verdict:
        parts = [
            Verdict(
                float(said["helps"]),
                "helps" if said["helps"] else "does not help",
                said["reason"],
                name=f"passage {number}",
                kind="passage",
            )
            for number, said in enumerate(reply.values(), 1)
        ]
        idle = [part for part in parts if not part.value]
        reason = f"Of {counted(len(parts), 'passage')}, {len(parts) - len(idle)} can help."
        return Verdict(
            1 - len(idle) / len(parts), reason=reason + _named("No help", idle), parts=parts
        )


def _words(text: str) -> str:
    words = _WORD.findall(text.casefold())
    return f" {' '.join(words)} " if words else ""


def _named(heading: str, parts: Sequence[Verdict]) -> str:
    names = "; ".join((part.name or "").rstrip(".") for part in parts[:_NAMED])
    more = f"; and {len(parts) - _NAMED} more" if len(parts) > _NAMED else ""
    return f" {heading}: {names}{more}." if parts else ""


@lru_cache(maxsize=256)
def _claims_schema(sentences: int) -> Schema:
    number: Any = Literal[tuple(range(1, sentences + 1))] if sentences <= _MOST_CHOICES else int
    verdict = Literal["supported", "contradicted", "unsupported"]
    claim = _record("Claim", sentence=number, claim=str, evidence=str, verdict=verdict)
    return Schema(_record("Claims", claims=list[claim]))  # type: ignore[valid-type]


@lru_cache(maxsize=256)
def _yes_or_no_schema(noun: str, finding: str, count: int) -> Schema:
    """A key for each, because a list would let the judge skip one."""
    each = _record("Finding", reason=str, **{finding: bool})
    return Schema(_record("Findings", **{f"{noun}_{n}": each for n in range(1, count + 1)}))


def _record(name: str, **types: Any) -> Any:
    from pydantic import ConfigDict, create_model

    # Providers' strict modes want every object closed. A reply with a key too many is still read.
    config = ConfigDict(json_schema_extra={"additionalProperties": False})
    fields: Json = {key: (kind, ...) for key, kind in types.items()}
    return create_model(name, __config__=config, **fields)

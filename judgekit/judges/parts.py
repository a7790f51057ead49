"""Asking a language model about each claim, item, passage or step of a row, in one call."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, Protocol

from judgekit.core.types import Case, Cause, ChecklistItem, Json, Verdict
from judgekit.judges.claims import ClaimReader, claims_verdict, named
from judgekit.judges.reading.objects import JsonMembers, split_reply
from judgekit.models import Schema, Unreadable
from judgekit.reports import counted
from judgekit.rubrics import Rubric
from judgekit.rubrics.runs import steps_of
from judgekit.rubrics.scale import INVISIBLE

REFERENCE_WITHOUT_CLAIM = Verdict(reason="The reference makes no claim.", cause=Cause.NO_CLAIM)
_WITHOUT_PASSAGES = Verdict(reason="No passage was retrieved.", cause=Cause.NO_PASSAGE)


class _Misnumbered(Unreadable):
    """A reply skips or repeats one of the numbered parts."""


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
    if rubric.parts == "steps":
        return _Steps(case)
    if rubric.parts == "passages":
        return _Passages(case)
    return _Claims(rubric.claimed_text(case), case, may_be_none=rubric.parts == "claims")


def read_parts(text: str, parts: Parts, case: Case) -> Verdict:
    """The verdict in a reply. Raises `Unreadable` unless it holds just one, the judge's own."""
    from pydantic import ValidationError

    replies: list[Json] = []
    problem = "it holds no JSON object"
    for start, end, members in split_reply(text)[0]:
        if any(text[start:end] in each.text for each in steps_of(case.messages)):
            # That is the answer's own idea of its grade.
            continue
        try:
            replies.append(
                parts.schema.model.model_validate(
                    _findings_as_list(_as_dicts(members))
                ).model_dump()
            )
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"at {'.'.join(map(str, first['loc']))}: {first['msg']}"
    if not replies:
        raise Unreadable(problem)
    if any(reply != replies[0] for reply in replies):
        raise Unreadable("it is ambiguous: it states more than one verdict")
    return parts.verdict(replies[0])


def is_misnumbered(text: str, parts: Parts, case: Case) -> bool:
    """Whether all that is wrong with a reply is that it skips or repeats a part."""
    try:
        read_parts(text, parts, case)
    except Unreadable as problem:
        return isinstance(problem, _Misnumbered)
    return False


def checklist_verdict(items: Sequence[ChecklistItem], parts: Sequence[Verdict]) -> Verdict:
    """The share of the points on offer that the met items earn."""
    pairs = list(zip(items, parts, strict=True))
    earned = sum(item.points for item, part in pairs if part.value)
    on_offer = sum(item.points for item in items if item.points > 0)
    reason = (
        f"It earns {earned:g} of {on_offer:g} points."
        + named("Not met", [part for item, part in pairs if item.points > 0 and not part.value])
        + named("Faults", [part for item, part in pairs if item.points < 0 and part.value])
    )
    return Verdict(max(earned, 0) / on_offer, reason=reason, parts=tuple(parts))


def _as_dicts(value: Any) -> Any:
    if isinstance(value, JsonMembers):
        if len(found := {INVISIBLE.sub("", key): _as_dicts(item) for key, item in value}) < len(
            value
        ):
            raise Unreadable("it is ambiguous: it gives a key twice")
        return found
    if isinstance(value, str):
        return INVISIBLE.sub("", value) if INVISIBLE.sub("", value).isalnum() else value
    return list(map(_as_dicts, value)) if isinstance(value, list) else value


def _findings_as_list(reply: Json) -> Json:
    """The findings as a list. Without a schema, a model may give each a key, as in `item_1`."""
    for noun in ("item", "passage", "step"):
        numbers = [key.removeprefix(f"{noun}_") for key in reply]
        findings = list(reply.values())
        if reply and all(map(str.isdecimal, numbers)) and all(type(f) is dict for f in findings):
            listed = zip(numbers, findings, strict=True)
            return {f"{noun}s": [{noun: number, **finding} for number, finding in listed]}
    return reply


def _in_order(reply: Json, noun: str, count: int) -> list[Json]:
    findings = sorted(reply[f"{noun}s"], key=lambda finding: finding[noun])
    if [finding[noun] for finding in findings] != list(range(1, count + 1)):
        raise _Misnumbered(f"it must list each {noun} from 1 to {count}, once")
    return findings


class _Claims:
    def __init__(self, text: str, case: Case, *, may_be_none: bool) -> None:
        self._reader = ClaimReader(text, case)
        self._may_be_none = may_be_none
        self.schema = _claims_schema()

    @property
    def settled(self) -> Verdict | None:
        if self._reader.spans:
            return None
        return claims_verdict([]) if self._may_be_none else REFERENCE_WITHOUT_CLAIM

    def verdict(self, reply: Json) -> Verdict:
        claims = self._reader.verdicts(reply["claims"])
        if not claims and not self._may_be_none:
            raise Unreadable("it lists no claim, and a reference makes at least one")
        return claims_verdict(claims)


class _Checklist:
    settled = None

    def __init__(self, case: Case) -> None:
        self._items = case.checklist
        self.schema = _yes_or_no_schema("item", "holds")

    def verdict(self, reply: Json) -> Verdict:
        parts = [
            Verdict(
                float(said["holds"]),
                "met" if said["holds"] else "not met",
                said["reason"],
                name=item.criterion,
                kind="item",
            )
            for item, said in zip(
                self._items, _in_order(reply, "item", len(self._items)), strict=True
            )
        ]
        return checklist_verdict(self._items, parts)


def _numbered_parts(
    reply: Json, noun: Literal["passage", "step"], finding: str, words: tuple[str, str], count: int
) -> list[Verdict]:
    """`words` are the labels of a part that does not hold, and of one that does."""
    parts = []
    for number, said in enumerate(_in_order(reply, noun, count), 1):
        holds, name = said[finding], f"{noun} {number}"
        parts.append(Verdict(float(holds), words[holds], said["reason"], name=name, kind=noun))
    return parts


class _Passages:
    def __init__(self, case: Case) -> None:
        self.settled = None if case.passages else _WITHOUT_PASSAGES
        self.schema = _yes_or_no_schema("passage", "helps")
        self._count = len(case.passages)

    def verdict(self, reply: Json) -> Verdict:
        parts = _numbered_parts(reply, "passage", "helps", ("does not help", "helps"), self._count)
        idle = [part for part in parts if not part.value]
        reason = f"Of {counted(len(parts), 'passage')}, {len(parts) - len(idle)} can help."
        reason += named("No help", idle)
        return Verdict(1 - len(idle) / len(parts), reason=reason, parts=tuple(parts))


class _Steps:
    settled = None

    def __init__(self, case: Case) -> None:
        self.schema = _yes_or_no_schema("step", "sound")
        self._count = len(steps_of(case.messages))

    def verdict(self, reply: Json) -> Verdict:
        parts = _numbered_parts(reply, "step", "sound", ("wrong", "sound"), self._count)
        wrong = [part for part in parts if not part.value]
        reason = f"Of {counted(len(parts), 'step')}, none is wrong."
        if wrong:
            reason = (
                f"It first goes wrong at {wrong[0].name} of {len(parts)}: {wrong[0].reason}"
                + named("Also wrong", wrong[1:])
            )
        return Verdict(1 - len(wrong) / len(parts), reason=reason, parts=tuple(parts))


# A rubric has one schema for all its rows: a provider compiles each new one, and its prompt cache
# does not outlast a change of schema.
@cache
def _claims_schema() -> Schema:
    verdict = Literal["supported", "contradicted", "unsupported"]
    claim = _pydantic_model("Claim", sentence=int, claim=str, evidence=str, verdict=verdict)
    return Schema(_pydantic_model("Claims", claims=list[claim]))  # type: ignore[valid-type]


@cache
def _yes_or_no_schema(noun: str, finding: str) -> Schema:
    each = _pydantic_model("Finding", **{noun: int, "reason": str, finding: bool})
    return Schema(_pydantic_model("Findings", **{f"{noun}s": list[each]}))  # type: ignore[valid-type]


def keyed_schema(rubric: Rubric, case: Case) -> Schema | None:
    """A schema with a key for each of this row's parts, so that none can be missed. Not for claims.

    It is for a small model that cannot number a list.
    """
    match rubric.parts:
        case "checklist":
            return _keyed_schema("item", "holds", len(case.checklist))
        case "passages":
            return _keyed_schema("passage", "helps", len(case.passages))
        case "steps":
            return _keyed_schema("step", "sound", len(steps_of(case.messages)))
    return None


@cache
def _keyed_schema(noun: str, finding: str, count: int) -> Schema:
    each = _pydantic_model("Finding", **{"reason": str, finding: bool})
    return Schema(_pydantic_model("Findings", **{f"{noun}_{n + 1}": each for n in range(count)}))


def _pydantic_model(name: str, **types: Any) -> Any:
    from pydantic import ConfigDict, create_model

    # Providers' strict modes want every object closed. A reply with a key too many is still read.
    config = ConfigDict(json_schema_extra={"additionalProperties": False})
    fields: Json = {key: (kind, ...) for key, kind in types.items()}
    return create_model(name, __config__=config, **fields)

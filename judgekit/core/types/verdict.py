"""What a judge gives back, and what it cost."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from judgekit.core.types.json import Json


@dataclass(frozen=True, slots=True)
class Usage:
    """Replies, tokens and dollars. Unreadable and cut-off replies count: they are billed too."""

    calls: int = 0
    cached: int = 0
    """Replies that came from the cache. Their tokens and cost are not counted again."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """Dollars spent now; None if a model has no known price."""
    saved: float = 0.0
    """Dollars that the cached replies cost when they were bought."""
    reused_tokens: int = 0
    """The input tokens that the provider read from its prompt cache."""
    discount: float = 0.0
    """Dollars by which batches and the prompt cache lowered the cost."""
    priced: float = field(default=0.0, compare=False, repr=False)
    """Where `cost` is None, the dollars of those calls whose price is known."""

    def __add__(self, other: "Usage") -> "Usage":
        if self is NO_USAGE:
            return other
        return Usage(
            self.calls + other.calls,
            self.cached + other.cached,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.saved + other.saved,
            self.reused_tokens + other.reused_tokens,
            self.discount + other.discount,
            self.known_cost + other.known_cost,
        )

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        return sum(usages, cls())

    @property
    def known_cost(self) -> float:
        """The least that it cost: one model without a price must not hide what the others cost."""
        return self.priced if self.cost is None else self.cost

    @property
    def full_cost(self) -> float | None:
        """What the work costs without a cache: the figure to compare judges by."""
        return None if self.cost is None else self.cost + self.saved

    def to_dict(self) -> Json:
        data = {name: getattr(self, name) for name in self.__slots__ if name != "priced"}
        if not (self.reused_tokens or self.discount):  # Every row of a results file has one.
            del data["reused_tokens"], data["discount"]
        return data


NO_USAGE = Usage()


class Cause(StrEnum):
    """Why a row has no grade, for programs. `Verdict.error` says it in words."""

    STOPPED = "stopped"
    """The run ended before this row's turn."""
    PROVIDER = "provider"
    TOO_LONG = "too long"
    TRUNCATED = "truncated"
    UNREADABLE = "unreadable"
    UNSUPPORTED = "unsupported"
    """The row holds something that this judge cannot be shown, such as audio."""
    UPSTREAM = "upstream"
    """The tested system gave no answer to grade."""
    NO_CLAIM = "no-claim"
    """The rubric checks claims, and the text makes none."""
    NO_PASSAGE = "no-passage"
    """The rubric checks passages, and none was retrieved."""


class NoGrade(StrEnum):
    """The three reasons for a row to have no grade. Each value is its key in JSON."""

    JUDGE_FAILED = "judge_failed"
    SYSTEM_FAILED = "system_failed"
    NOT_APPLICABLE = "not_applicable"


_NO_GRADE: dict[Cause | None, NoGrade] = {
    Cause.UPSTREAM: NoGrade.SYSTEM_FAILED,
    Cause.NO_CLAIM: NoGrade.NOT_APPLICABLE,
    Cause.NO_PASSAGE: NoGrade.NOT_APPLICABLE,
}


class Unscored(NamedTuple):
    """How many rows have no grade, for each of the three reasons."""

    judge_failed: int = 0
    system_failed: int = 0
    not_applicable: int = 0

    @classmethod
    def of(cls, kinds: Iterable[NoGrade | None]) -> "Unscored":
        counts = Counter(kinds)
        return cls(*(counts[kind] for kind in NoGrade))

    @property
    def failed(self) -> int:
        """The judge's and the system's failures. A rubric that does not apply is not one."""
        return self.judge_failed + self.system_failed

    def to_dict(self) -> Json:
        return {"failed": self.failed, **self._asdict()}

    def __str__(self) -> str:
        """
        >>> print(Unscored(2, 0, 1))
        the judge failed on 2, the rubric does not apply to 1
        """
        phrases = ("the judge failed on", "the system failed on", "the rubric does not apply to")
        found = [f"{text} {count:,}" for text, count in zip(phrases, self, strict=True) if count]
        return ", ".join(found) or "0 unscored"


PartKind = Literal["order", "vote", "turn", "criterion", "claim", "item", "passage", "step"]

_ORDERS = ("as given", "swapped")
_HEADLINE = ("value", "label", "reason", "error")


@dataclass(frozen=True)
class Verdict:
    """A value on the rubric's scale, or none, with an error or a cause that says why."""

    value: float | None = None
    label: str | None = None
    reason: str | None = None
    error: str | None = None
    _: KW_ONLY
    id: str | None = None
    cause: Cause | None = field(default=None, repr=False)
    parts: tuple["Verdict", ...] = field(default=(), repr=False)
    """The verdicts that this one is made from. Each has a `name` and a `kind`."""
    name: str | None = field(default=None, repr=False)
    kind: PartKind | None = field(default=None, repr=False)
    start: int | None = field(default=None, repr=False)
    end: int | None = field(default=None, repr=False)
    """Where a claim stands in the text that makes it, as for a slice."""
    evidence: str | None = field(default=None, repr=False)
    """The words of a passage that bear on a claim."""
    in_prompt: bool | None = field(default=None, repr=False)
    """True if the rubric itself quotes this answer, so that the grade says nothing of the judge."""
    out_of_fold: float | None = field(default=None, repr=False)
    """If an aligned judge learnt from this row, the grade from a fit that had not seen it."""
    features: Mapping[str, float] | None = field(default=None, repr=False, compare=False)
    """What the local judge measured. Results files leave it out."""
    raw: str | None = field(default=None, repr=False)
    """The judge's last reply, kept when it could not be read."""
    confidence: float | None = field(default=None, repr=False)
    """The judge's estimate of the chance that a person would agree, if it makes one."""
    spread: float | None = field(default=None, repr=False)
    """The standard deviation of a jury's votes."""
    weighted: bool | None = field(default=None, repr=False)
    """Whether token probabilities weighted the value; None if that was not asked for."""
    escalated: bool | None = field(default=None, repr=False)
    """Whether the row went on to the second judge; None if there is none."""
    warnings: tuple[str, ...] = field(default=(), repr=False)
    """Fixed sentences, free of the row's text, so that a summary can count them."""
    usage: Usage = field(default=NO_USAGE, repr=False, compare=False)
    """Everything spent on this verdict, its parts included."""
    judge: str | None = field(default=None, repr=False)
    """The judge's fingerprint. On one of a jury's votes, the juror's name."""
    served_model: str | None = field(default=None, repr=False)
    """The model that the provider says replied. Those of a jury are joined by commas."""
    rubric: str | None = field(default=None, repr=False)
    """The rubric's fingerprint."""

    def signed(self, id_: str, judge: str, rubric: str, *, in_prompt: bool) -> "Verdict":
        """A copy with the row's id and both fingerprints, made without `replace`, which is slow."""
        copy = object.__new__(Verdict)
        quoted = in_prompt or self.in_prompt or None
        vars(copy).update(vars(self), id=id_, judge=judge, rubric=rubric, in_prompt=quoted)
        return copy

    @property
    def no_grade(self) -> NoGrade | None:
        """Why there is no value; None if there is one."""
        if self.value is not None:
            return None
        return _NO_GRADE.get(self.cause, NoGrade.JUDGE_FAILED)

    @property
    def applies(self) -> bool:
        """False if the rubric has nothing to grade in this row, which is no failure."""
        return self.no_grade is not NoGrade.NOT_APPLICABLE

    @property
    def failed(self) -> bool:
        return self.value is None and self.applies

    @property
    def served_models(self) -> list[str]:
        return self.served_model.split(", ") if self.served_model else []

    @property
    def orders(self) -> tuple["Verdict", ...]:
        """A comparison as given and then swapped. Both labels name the original answers."""
        return self.parts_of("order")

    @property
    def turns(self) -> tuple["Verdict", ...]:
        return self.parts_of("turn")

    @property
    def votes(self) -> tuple["Verdict", ...]:
        return self.parts_of("vote")

    @property
    def criteria(self) -> dict[str, "Verdict"]:
        return {part.name or "": part for part in self.parts_of("criterion")}

    @property
    def first_wrong_step(self) -> int | None:
        """Counted from 1. None if every step is sound, or if the steps were not judged."""
        for number, step in enumerate(self.parts_of("step"), 1):
            if step.value is not None and step.value < 0.5:
                return number
        return None

    def parts_of(self, kind: PartKind) -> tuple["Verdict", ...]:
        return tuple(part for part in self.parts if part.kind == kind) if self.parts else ()

    def with_parts(self, kind: PartKind, parts: Iterable["Verdict"]) -> "Verdict":
        """A copy in which these are the parts of that kind, each under the name of its place."""
        others = (part for part in self.parts if part.kind != kind)
        named = (
            replace(part, kind=kind, name=_part_name(kind, part, index))
            for index, part in enumerate(parts)
        )
        return replace(self, parts=(*others, *named))

    @property
    def details(self) -> tuple["Verdict", ...]:
        """The parts that each judge a piece of the case, as against the whole of it once more."""
        return tuple(part for part in self.parts if part.kind not in ("order", "vote"))

    @property
    def signals(self) -> dict[str, float]:
        """The features, and how far each criterion and each juror lies above the whole."""
        found = dict(self.features or {})
        whole = self.value or 0
        for part in self.parts:
            if part.kind in ("criterion", "vote") and part.value is not None:
                name = f"{part.kind} {part.name}"
                found[name] = found.get(name, 0) + part.value - whole
        return found

    @property
    def flipped(self) -> bool:
        """Whether the two orders named opposite winners, as against a declared tie."""
        return bool(self.parts) and {order.label for order in self.orders} == {"a", "b"}

    def to_dict(self, *, usage: bool = True) -> Json:
        """The verdict as JSON. Details that are not set are left out."""
        own = vars(self)
        data = {name: own[name] for name in _HEADLINE}
        data |= {name: own[name] for name in _SCALARS if own[name] is not None}
        if self.warnings:
            data["warnings"] = list(self.warnings)
        if usage and self.usage != NO_USAGE:
            data["usage"] = self.usage.to_dict()
        if self.parts:
            data["parts"] = [part.to_dict(usage=False) for part in self.parts]
            if self.parts_of("step"):
                data["first_wrong_step"] = self.first_wrong_step
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Verdict":
        """The inverse of `to_dict`. Keys that it does not know are ignored."""
        given = {name: data[name] for name in (*_HEADLINE, *_SCALARS) if name in data}
        if "cause" in given:
            given["cause"] = next((cause for cause in Cause if cause == given["cause"]), None)
        parts = tuple(map(cls.from_dict, data.get("parts", ())))
        usage = Usage(**data["usage"]) if "usage" in data else NO_USAGE
        return cls(**given, parts=parts, warnings=tuple(data.get("warnings", ())), usage=usage)


_NOT_SCALARS = (*_HEADLINE, "parts", "warnings", "usage", "features")
_SCALARS = tuple(each.name for each in fields(Verdict) if each.name not in _NOT_SCALARS)


def _part_name(kind: PartKind, part: Verdict, index: int) -> str:
    if kind == "order":
        return _ORDERS[index % 2]
    if kind == "vote" and part.judge:
        return part.judge
    return str(index + 1)

"""What a judge gives back, and what it cost."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from judgekit.types.json import Json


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

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.cached + other.cached,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.saved + other.saved,
        )

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        return sum(usages, cls())

    @property
    def full_cost(self) -> float | None:
        """What the work costs without a cache: the figure to compare judges by."""
        return None if self.cost is None else self.cost + self.saved

    def to_dict(self) -> Json:
        return {name: getattr(self, name) for name in self.__slots__}


_NESTED = ("orders", "turns", "votes")
_DETAILS = ("id", "raw", "confidence", "spread", "weighted", "escalated", "judge", "rubric")


@dataclass(frozen=True, slots=True)
class Verdict:
    """A value on the rubric's scale, or an error and no value."""

    value: float | None = None
    label: str | None = None
    reason: str | None = None
    error: str | None = None

    id: str | None = field(default=None, kw_only=True)
    raw: str | None = field(default=None, kw_only=True, repr=False)
    """The judge's last reply, kept when it could not be read."""
    confidence: float | None = field(default=None, kw_only=True, repr=False)
    """The judge's estimate of the chance that a person would agree, if it makes one."""
    spread: float | None = field(default=None, kw_only=True, repr=False)
    """The standard deviation of a jury's votes."""
    weighted: bool | None = field(default=None, kw_only=True, repr=False)
    """Whether token probabilities weighted the value; None if that was not asked for."""
    escalated: bool | None = field(default=None, kw_only=True, repr=False)
    """Whether the row went on to the second judge; None if there is none."""
    warnings: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    """Fixed sentences, free of the row's text, so that a summary can count them."""

    orders: tuple["Verdict", ...] = field(default=(), kw_only=True, repr=False)
    """A comparison as given and then swapped. Both labels name the original answers."""
    turns: tuple["Verdict", ...] = field(default=(), kw_only=True, repr=False)
    votes: tuple["Verdict", ...] = field(default=(), kw_only=True, repr=False)
    criteria: Mapping[str, "Verdict"] = field(default_factory=dict, kw_only=True, repr=False)

    usage: Usage = field(default=Usage(), kw_only=True, repr=False, compare=False)
    """Everything spent on this verdict, its parts included."""
    judge: str | None = field(default=None, kw_only=True, repr=False)
    """The judge's fingerprint. On one of a jury's votes, the juror's name."""
    rubric: str | None = field(default=None, kw_only=True, repr=False)
    """The rubric's fingerprint."""

    @property
    def flipped(self) -> bool:
        """Whether the two orders named opposite winners, as against a declared tie."""
        return {order.label for order in self.orders} == {"a", "b"}

    def to_dict(self, *, usage: bool = True) -> Json:
        """The verdict as JSON. Details that are not set are left out."""
        data: Json = {name: getattr(self, name) for name in ("value", "label", "reason", "error")}
        data |= {name: value for name in _DETAILS if (value := getattr(self, name)) is not None}
        if self.warnings:
            data["warnings"] = list(self.warnings)
        for name in _NESTED:
            if parts := getattr(self, name):
                data[name] = [part.to_dict(usage=False) for part in parts]
        if self.criteria:
            data["criteria"] = {k: part.to_dict(usage=False) for k, part in self.criteria.items()}
        if usage and self.usage != Usage():
            data["usage"] = self.usage.to_dict()
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Verdict":
        """The inverse of `to_dict`. Keys that it does not know are ignored."""
        nested: Json = {name: tuple(map(cls.from_dict, data.get(name, ()))) for name in _NESTED}
        return cls(
            data.get("value"),
            data.get("label"),
            data.get("reason"),
            data.get("error"),
            warnings=tuple(data.get("warnings", ())),
            criteria={k: cls.from_dict(part) for k, part in data.get("criteria", {}).items()},
            usage=Usage(**data.get("usage", {})),
            **{name: data[name] for name in _DETAILS if name in data},
            **nested,
        )

"""What a rater was asked, and whether two rubrics ask the same."""

from dataclasses import asdict, dataclass
from difflib import SequenceMatcher
from functools import cached_property

from judgekit.core.types import Json, digest
from judgekit.results.rows import Metric
from judgekit.rubrics import Scale

_MOST_LEVELS = 20
_RELATED = 0.5
"""The share of words that two rubrics have in common, if one may be an edit of the other."""


@dataclass(frozen=True)
class LabelQuestion:
    """Stored beside the labels, since the rubric may change or go."""

    name: str
    builtin: bool = False
    levels: tuple[tuple[float, str | None], ...] | None = None
    """None if they are not known. A long scale has only its ends."""
    summary: str = ""
    guide: str = ""

    @classmethod
    def of(cls, metric: Metric) -> "LabelQuestion":
        levels = sorted(metric.scale.levels, key=lambda each: each.value) if metric.scale else []
        if len(levels) > _MOST_LEVELS:
            levels = [levels[0], levels[-1]]
        own = tuple((float(level.value), level.label) for level in levels)
        return cls(metric.name, metric.builtin, own, metric.wording.summary, metric.wording.guide)

    @classmethod
    def from_dict(cls, record: Json) -> "LabelQuestion":
        levels = tuple((float(value), label) for value, label in record["levels"])
        return cls(record["name"], record["builtin"], levels, record["summary"], record["guide"])

    def to_dict(self) -> Json:
        return {"id": self.id, **asdict(self)}

    @cached_property
    def id(self) -> str:
        return digest(asdict(self))[:12]

    @property
    def words(self) -> list[str]:
        return f"{self.summary} {self.guide}".casefold().split()

    def on_scale(self, label: str | float, scale: Scale | None) -> str | float:
        """The label under the name that its level now has."""
        if scale is None or scale.find(label):
            return label
        value = next((value for value, name in self.levels or () if name == label), label)
        names = (each.label or each.value for each in scale.levels if each.value == value)
        return next(names, label)


def asks_the_same(old: LabelQuestion, new: LabelQuestion) -> bool | None:
    """Whether labels for one answer the other too. None if only a person can tell.

    A rubric's summary is the question, and the rest tells a judge how to answer it.
    """
    if old.levels is not None and _values(old) != _values(new):
        return False
    if old.builtin and new.builtin:
        return old.name == new.name
    if not (old.words and new.words):  # Earlier releases did not record the wording.
        if old.name == new.name:
            return True
        return False if old.levels is None else None
    if old.summary.casefold().split() == new.summary.casefold().split():
        is_added_to = " ".join(old.words) in " ".join(new.words)
        if old.summary or is_added_to:
            return True
    in_common = SequenceMatcher(None, old.words, new.words, autojunk=False).ratio()
    return None if old.name == new.name or in_common >= _RELATED else False


def _values(question: LabelQuestion) -> set[float]:
    return {value for value, _ in question.levels or ()}

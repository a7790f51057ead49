"""The graded row, and its form in a results file.

A row of a file holds the input's own columns, then `value`, `label`, `reason` and `error` for the
first metric, and then `judgekit`, an object with the format's version and everything else.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, get_args

from judgekit.core.errors import UsageError
from judgekit.core.types import Json, NoGrade, Verdict, same_fingerprint
from judgekit.datasets import Dataset, Row, as_text
from judgekit.datasets.values import unpacked
from judgekit.models import same_model
from judgekit.rubrics import Direction, Level, Rubric, Scale, builtin_names, load_rubric

FORMAT = 1
DETAILS = "judgekit"
OTHER_JUDGES = "judgekit_others"
HEADLINE = ("value", "label", "reason", "error")
_IN_OR_OUT = Scale("score", (Level(0), Level(1)))
_GRAVEST_FIRST = (NoGrade.SYSTEM_FAILED, NoGrade.JUDGE_FAILED, NoGrade.NOT_APPLICABLE, None)
_ENDPOINT = re.compile(r"@https?://[^\s,]+")


class Wording(NamedTuple):
    """What a metric asks, for a person who is to answer the same."""

    summary: str = ""
    guide: str = ""
    parts: str = ""
    """What it judges one by one, such as claims or steps, if its grade is the share that hold."""

    @classmethod
    def of(cls, rubric: Rubric) -> "Wording":
        rubric = rubric.original or rubric
        if checks := [*rubric.constants.values(), *rubric.criteria.values()]:
            return cls(" ".join(checks))
        return cls(rubric.summary, rubric.prompt.fixed_text, rubric.parts or "")


@dataclass(frozen=True)
class Metric:
    """One named figure for each row. A rubric gives one, and each of its criteria another."""

    name: str
    rubric: str | None = None
    judge: str | None = None
    scale: Scale | None = None
    builtin: bool = False
    criterion: str | None = None
    """The part of the rubric's verdict that it is, if it is not the whole."""
    category: str | None = None
    """If it is the share of rows in one of its rubric's categories, that one."""
    better: Direction = "higher"
    wording: Wording = field(default=Wording(), compare=False)

    @property
    def is_rubric(self) -> bool:
        return self.name == (self.rubric or self.name)

    def of_criterion(self, name: str, text: str = "") -> "Metric":
        """The metric of one of this rubric's criteria."""
        return replace(self, name=name, criterion=name, wording=Wording(text))

    @cached_property
    def recorded(self) -> Json:
        """What a results file says about it. A built-in rubric's name implies its scale."""
        data: Json = {"rubric": self.rubric, "judge": self.judge}
        if self.scale and not self.builtin:
            data["scale"] = {"field": self.scale.field, "levels": self.scale.levels}
            if not self.scale.ordered:
                data["scale"]["ordered"] = False
            data["better"] = self.better
        return data

    @classmethod
    def from_recorded(cls, name: str | None, data: Json, details: Json) -> "Metric":
        rubric, scale = data.get("rubric"), recorded_scale(data)
        builtin = bool(rubric) and "scale" not in data
        # A file from before rubrics had a direction goes by the built-in one of that name.
        known = load_rubric(rubric).better if rubric in builtin_names() else "higher"
        better = data["better"] if data.get("better") in get_args(Direction) else known
        name = name or rubric or "value"
        wording = Wording(**details.get("wording", {}).get(name, {}))
        if builtin and name == rubric and not any(wording):
            wording = Wording.of(load_rubric(rubric))
        return cls(name, rubric, data.get("judge"), scale, builtin, better=better, wording=wording)


@dataclass(slots=True)
class GradedRow:
    """A row of the user's data, with its verdicts."""

    id: str
    source: Row
    """The row as it was given. Its columns hold the case, the system and any human labels."""
    metrics: Mapping[str, Metric]
    verdicts: Mapping[str, Verdict]
    """By metric, in the same order."""
    group: str | None = None
    others: Mapping[str, Verdict] = field(default_factory=dict)
    """By name, other judges' verdicts on the first metric."""

    @classmethod
    def of(
        cls,
        source: Row,
        metrics: Mapping[str, Metric],
        by_rubric: Iterable[Verdict],
        group: str | None = None,
    ) -> "GradedRow":
        """From one verdict for each rubric, in order. Each criterion takes its part of one."""
        remaining, verdicts = iter(by_rubric), {}
        for name, metric in metrics.items():
            if metric.is_rubric:
                whole = next(remaining)
            if metric.criterion:
                verdicts[name] = criterion_verdict(whole, metric.criterion)
            else:
                verdicts[name] = whole
        return cls(whole.id or "", source, metrics, verdicts, group)

    @property
    def verdict(self) -> Verdict:
        return next(iter(self.verdicts.values()))

    @property
    def no_grade(self) -> NoGrade | None:
        """Why the row lacks a rubric's grade. Among several reasons, a failure comes first."""
        kinds = [verdict.no_grade for verdict in self.by_rubric]
        return min(kinds, key=_GRAVEST_FIRST.index)

    @property
    def by_rubric(self) -> list[Verdict]:
        """The verdicts that were each paid for: those of the rubrics, and of the other judges."""
        own = [v for name, v in self.verdicts.items() if self.metrics[name].is_rubric]
        return [*(own or [self.verdict]), *self.others.values()]


class Grader(NamedTuple):
    """A rubric or a judge, as a results file names it."""

    name: str
    fingerprint: str | None
    served: str | None = None
    """The model behind a judge's name, where its replies said."""


def served_alike(old: Collection[str], new: Collection[str]) -> bool:
    """Whether two sets of replies came from the same models, as far as both of them say."""
    if not (old and new):
        return True
    is_kept = all(any(same_model(name, other) for other in new) for name in old)
    return is_kept and all(any(same_model(name, other) for other in old) for name in new)


def _served(graders: set[Grader]) -> set[str]:
    return {name for each in graders if each.served for name in each.served.split(", ")}


def _has_fingerprints_of(graders: set[Grader], others: set[Grader]) -> bool:
    for other in others:
        if not any(same_fingerprint(each.fingerprint, other.fingerprint) for each in graders):
            return False
    return True


def graded_alike(old: set[Grader], new: set[Grader]) -> bool:
    if not served_alike(_served(old), _served(new)):
        return False
    if _has_fingerprints_of(old, new) and _has_fingerprints_of(new, old):
        return True
    before, after = grader_names(old), grader_names(new)
    if before == after:
        return any(grader.fingerprint is None for grader in old | new)
    # One model at another address, as when CI starts its own server.
    return _ENDPOINT.sub("", before) == _ENDPOINT.sub("", after)


def grader_names(graders: set[Grader]) -> str:
    return " and ".join(sorted({grader.name for grader in graders}))


def how_graders_differ(old: set[Grader], new: set[Grader]) -> str:
    before, after = grader_names(old), grader_names(new)
    if before == after and not served_alike(_served(old), _served(new)):
        before, after = (" and ".join(sorted(_served(side))) for side in (old, new))
    return f"from {before} to {after}" if before != after else f"({after}) in detail"


def metrics_of(*graded_by: tuple[Rubric | None, str | None]) -> dict[str, Metric]:
    """By name, the metrics of some rubrics, each given with the name of its judge."""
    metrics = []
    for rubric, judge in graded_by:
        if rubric is None:
            metrics.append(Metric("value", judge=judge))
            continue
        name = rubric.name
        whole = Metric(name, name, judge, rubric.scale, rubric.builtin, better=rubric.better)
        whole = replace(whole, wording=Wording.of(rubric))
        metrics.append(whole)
        metrics += [whole.of_criterion(name, text) for name, text in rubric.criteria.items()]
        metrics += [replace(whole, name=only) for only in rubric.constants.values()]
    rubrics = Counter(rubric.name for rubric, _ in graded_by if rubric)
    for name, count in rubrics.items():
        if count > 1:
            raise UsageError(f"Two of the rubrics are called {name!r}. Rename one of their files.")
    # A criterion goes by its own name, unless another metric has that name too.
    counts, named = Counter(metric.name for metric in metrics), dict[str, Metric]()
    for metric in metrics:
        if counts[metric.name] > 1 and (metric.criterion or metric.rubric in named):
            metric = replace(metric, name=f"{metric.rubric}.{metric.name}")
        named[metric.name] = metric
    return named


def metrics_by_category(metrics: Mapping[str, Metric]) -> dict[str, Metric]:
    """The metrics that have a mean. A rubric of categories gives way to one for each category."""
    categories = {name: m.scale.categories if m.scale else () for name, m in metrics.items()}
    counts = Counter([*metrics, *(each for own in categories.values() for each in own)])
    found = {}
    for name, metric in metrics.items():
        if not categories[name]:
            found[name] = metric
        for category in categories[name]:
            own = category if counts[category] == 1 else f"{name}.{category}"
            found[own] = replace(metric, name=own, category=category, scale=_IN_OR_OUT)
    return found


def category_verdict(whole: Verdict, category: str) -> Verdict:
    return whole if whole.value is None else replace(whole, value=float(whole.label == category))


def criterion_verdict(whole: Verdict, criterion: str) -> Verdict:
    part = whole.criteria.get(criterion)
    if part is None:
        error = whole.error or "the judge gave no verdict for this criterion"
        part = Verdict(error=error, cause=whole.cause)
    return replace(
        part,
        reason=part.reason or whole.reason,
        name=None,
        kind=None,
        served_model=whole.served_model,
        in_prompt=whole.in_prompt if part.out_of_fold is None else None,
        **{key: getattr(whole, key) for key in ("id", "judge", "rubric", "usage")},
    )


def verdict_to_record(metric: Metric, verdict: Verdict) -> Json:
    data = verdict.to_dict()
    data.pop("id", None)
    if metric.scale and not metric.scale.ordered:  # A number would invite a mean.
        data["value"] = verdict.label
    data["fingerprints"] = [data.pop("judge", None), data.pop("rubric", None)]
    return metric.recorded | data


def verdict_from_record(data: Json, id_: str) -> Verdict:
    judge, rubric = data.get("fingerprints") or (None, None)
    return Verdict.from_dict(data | {"id": id_, "judge": judge, "rubric": rubric})


def read_details(values: Json, where: str) -> Json:
    """What judgekit recorded beside a row's verdict; empty for a row from elsewhere."""
    details = json_object(values.get(DETAILS))
    if details and details.get("format") != FORMAT:
        raise UsageError(f"{where} is in results format {details.get('format')}. Upgrade judgekit.")
    return details


def verdict_columns(table: Dataset) -> set[str]:
    """The columns that judgekit added to a results file. Empty for any other table."""
    first = next(iter(table), None) if DETAILS in table.columns else None
    details = read_details(first.values, first.where) if first else {}
    in_sheet = [column for names in details.get("columns", {}).values() for column in names]
    return {*HEADLINE, DETAILS, OTHER_JUDGES, *in_sheet} if details else set()


def json_object(cell: object) -> Json:
    """The object in a cell, which a sheet holds as text; empty if there is none."""
    cell = unpacked(cell)
    return cell if isinstance(cell, dict) else {}


def recorded_scale(details: Json) -> Scale | None:
    """The scale that a row was graded on, from its details."""
    if scale := details.get("scale"):
        levels = tuple(Level(*level) for level in scale["levels"])
        return Scale(scale["field"], levels, scale.get("ordered", True))
    return load_rubric(details["rubric"]).scale if details.get("rubric") else None


def name_in(cell: object) -> str | None:
    """A cell as an id, a group or a slice; None if it is blank."""
    if cell is None:
        return None
    return (as_text(cell) or "").strip() or None


class SliceNames:
    """Names the slices of one column. Values that differ only in case or Unicode form are one."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._by_text: dict[str, str] = {}
        self._by_folded: dict[str, str] = {}

    def __call__(self, cell: object) -> str:
        text = name_in(cell) or "(blank)"
        if text not in self._by_text:
            folded = unicodedata.normalize("NFKC", text).casefold()
            self._by_text[text] = self._by_folded.setdefault(folded, text)
        return self._by_text[text]

    def __len__(self) -> int:
        return len(self._by_folded)

    def notices(self) -> list[str]:
        merged = [f"{text!r} as {name!r}" for text, name in self._by_text.items() if text != name]
        shown = ", ".join(merged[:3]) + (", …" if len(merged) > 3 else "")
        text = f"In {self._column}, values that differ only in case or form are one slice: {shown}."
        return [text] if merged else []

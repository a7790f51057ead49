"""The file that holds an aligned judge. It has names, numbers and text, and no key and no code."""

import os
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from judgekit.core.errors import RubricError, UsageError
from judgekit.core.resources import user_path
from judgekit.core.types import GRADE_INPUT, SLICE_INPUT, Json, digest, to_json
from judgekit.datasets import (
    ALIASES,
    FileKind,
    check_replaceable,
    fold,
    keeping_copy,
    read_json,
    write_text,
)
from judgekit.judges.aligned.recalibration import Linear, Steps
from judgekit.models import known_secrets, redact
from judgekit.rubrics import Level, Rubric, Scale, load_rubric
from judgekit.rubrics.templates import Prompt

FORMAT = 1
KIND = "judgekit aligned judge"
_SYSTEM_COLUMNS = frozenset(map(fold, ("system", *ALIASES["system"])))


@dataclass(frozen=True)
class Input:
    """A judge whose verdict is needed: one that is run, or else the column called `name`."""

    name: str
    middle: float | None
    judge: tuple[str, ...] = ()
    """Several names are a jury."""
    options: dict[str, Any] = field(default_factory=dict)
    revision: int = 1
    cells: dict[str, float | None] = field(default_factory=dict)
    """For a column: what its words stand for, and with None its marks of failure."""
    limits: tuple[float, float] | None = None
    """For a column: a number beyond these is no grade."""


@dataclass(frozen=True)
class RecordedGrades:
    """What graded the results whose column `value` a judge was aligned on."""

    metric: str
    judge: str
    fingerprint: str | None = None


@dataclass(frozen=True)
class Example:
    texts: dict[str, str]
    label: str
    note: str = ""


@dataclass(frozen=True)
class Guidance:
    """What is added to a language model's instructions."""

    examples: tuple[Example, ...] = ()
    guidelines: tuple[str, ...] = ()


@dataclass(frozen=True)
class SavedRubric:
    name: str
    identity: str
    builtin: bool
    criteria: str | dict[str, str] | None = None
    """Those that it was made from, if it has no file."""

    @classmethod
    def of(cls, rubric: Rubric) -> "SavedRubric":
        criteria = rubric.constants.get("criterion") or dict(rubric.criteria)
        remade = criteria and load_rubric(None, criteria).identity == rubric.identity
        return cls(rubric.name, rubric.identity, rubric.builtin, criteria if remade else None)


@dataclass(frozen=True, kw_only=True)
class SavedJudge:
    method: str
    result: Json = field(default_factory=dict)
    """What was measured, for the reader."""
    rubric: SavedRubric | None
    """None if every input is a column."""
    criterion: str | None = None
    scale_kind: Literal["score", "label"]
    levels: tuple[tuple[float, str | None], ...]
    inputs: tuple[Input, ...]
    made_from: RecordedGrades | None = None
    slices: tuple[str, ...] = ()
    guidance: Guidance | None = None
    recalibration: Steps | Linear | None = None
    fallback: Steps | None = None
    """For when a later local judge no longer measures the features that were weighed."""
    learnt: dict[str, float | None] = field(default_factory=dict)
    """By hash, each row that it learnt from, with the grade from a fit that had not seen it."""

    def __post_init__(self) -> None:
        names = {each.name for each in self.inputs}
        maps = [each for each in (self.recalibration, self.fallback) if isinstance(each, Steps)]
        if not (names and self.levels and names >= {each.of for each in maps}):
            raise ValueError("it needs levels, and an input for each map")

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.scale_kind, tuple(Level(*level) for level in self.levels))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that can change a grade."""
        members = asdict(replace(self, result={}))
        del members["made_from"]
        return digest(members)[:16]

    def default_rubric(self) -> Rubric:
        saved = self.rubric
        if saved is None:
            blank = Prompt("aligned.j2", {"aligned.j2": ""}, digest("aligned"))
            summary = "Recorded grades, recalibrated."
            return Rubric(
                name="aligned",
                version=1,
                summary=summary,
                requires=(),
                scale=self.scale,
                prompt=blank,
            )
        if saved.builtin or saved.criteria:
            return load_rubric(saved.name if saved.builtin else None, saved.criteria)
        raise UsageError(
            f"The judge was aligned for your own rubric, {saved.name}. Give its file with --rubric."
        )

    def adapted(self, rubric: Rubric) -> Rubric:
        """The rubric with the columns that this judge reads, and on the scale that it grades on."""
        columns = [GRADE_INPUT + each.name for each in self.inputs if not each.judge]
        columns += [SLICE_INPUT + name for name in self.slices]
        if self.rubric and self.rubric.identity != rubric.identity:
            changed = " as it then was" if self.rubric.name == rubric.name else ""
            raise RubricError(
                f"The judge was aligned for the rubric {self.rubric.name!r}{changed}, and what it "
                f"learnt does not carry over to {rubric.name!r}. Use that one, or align again."
            )
        if not columns and rubric.scale == self.scale:
            return rubric
        return replace(
            rubric,
            scale=self.scale,
            builtin=rubric.builtin and rubric.scale == self.scale,
            judge_inputs=tuple(columns),
            original=rubric,
        )

    def write(self, path: str | os.PathLike[str]) -> Path:
        data = {"kind": KIND, "format": FORMAT, **asdict(self, dict_factory=_without_empty)}
        target = Path(path)
        check_replaceable(target, FileKind.JUDGE)
        with keeping_copy(target, lambda _: False):
            write_text(target, redact(to_json(data, indent=2), known_secrets()) + "\n")
        return target


def _without_empty(members: list[tuple[str, Any]]) -> Json:
    """The members as a dict, less the empty ones, so that the file stays short."""
    kept = ("middle", "rubric", "cuts")
    return {k: v for k, v in members if k in kept or v not in (None, (), {}, "")}


class AlignedResult:
    """What `align` returns. It can be given as a judge."""

    saved: SavedJudge | None


def names_the_system(column: str) -> bool:
    """Whether a column's name says that it holds the system that gave each answer."""
    return fold(column) in _SYSTEM_COLUMNS


def is_aligned(choice: object) -> bool:
    if isinstance(choice, str | os.PathLike):
        name = str(os.fspath(choice)).strip().lower()
        return name.endswith(".json") and "://" not in name
    return isinstance(choice, AlignedResult)


def open_aligned(choice: Any) -> tuple[str, SavedJudge]:
    """Its name for reports, and the judge."""
    if isinstance(choice, AlignedResult):
        if choice.saved is None:
            raise UsageError("No gain was shown, so there is no aligned judge. Keep the first one.")
        return "aligned judge", choice.saved
    path = user_path(os.fspath(choice).strip())
    if not path.is_file():
        raise UsageError(f"There is no judge file {path}. judgekit align writes one with --out.")
    return path.name, _read(path, path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _read(path: Path, *_: object) -> SavedJudge:
    from pydantic import TypeAdapter, ValidationError

    data = read_json(path)
    if not isinstance(data, dict) or data.get("kind") != KIND:
        raise UsageError(f"{path} is not a judge. judgekit align writes one with --out.")
    if data.get("format") != FORMAT:
        raise UsageError(f"{path} is a judge in format {data.get('format')}. Upgrade judgekit.")
    try:
        return TypeAdapter(SavedJudge).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(
            f"{path} is damaged at {'.'.join(map(str, first['loc'][:1])) or 'its top'} "
            f"({first['msg']}). Restore it, or align again."
        ) from None

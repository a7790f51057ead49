"""Grading with an aligned judge."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from judgekit.core.errors import RubricError, excerpt
from judgekit.core.types import GRADE_INPUT, SLICE_INPUT, Case, Verdict, digest
from judgekit.judges.aligned.recalibration import Linear, Opinion, features_of
from judgekit.judges.aligned.saved import Guidance, Input, SavedJudge, names_the_system
from judgekit.judges.protocol import Judge, drawing_on, failure_of, revision, sees
from judgekit.models import gather_all
from judgekit.rubrics import Rubric, role_prompt

_REVISED = "judgekit has revised a judge since it was aligned. Align it again."
_NO_SLICE = "the judge was aligned by {0}, which is not given here. Align it without --by {0}"
_STALE_FIT = "judgekit has revised a judge whose measurements this one weighs. Align it again"
_KNEW_THE_SYSTEM = (
    "The judge was aligned by system, which it now ignores so as to favour none. Align it again."
)


def with_guidance(rubric: Rubric, guidance: Guidance | None, criterion: str | None) -> Rubric:
    if guidance is None:
        return rubric
    text = role_prompt("aligned").render(
        examples=[vars(each) for each in guidance.examples],
        guidelines=guidance.guidelines,
        criterion=criterion,
    )
    return replace(rubric, guidance=text)


def row_key(case: Case, recorded: list[float], slices: Mapping[str, str], *, by_id: bool) -> str:
    """A hash that identifies a row: by its texts, or by its id if no judge reads those."""
    texts = [case.id] if by_id else ["".join(text.split()) for text in case.texts().values()]
    return digest(texts, recorded, [value.casefold() for value in slices.values()])[:12]


class AlignedJudge:
    """Asks the judges that it was learnt from, each as a whole, and then recalibrates."""

    def __init__(
        self, name: str, saved: SavedJudge, rubric: Rubric, judges: Mapping[str, Judge]
    ) -> None:
        """`rubric` is the one that `judges` apply."""
        self.name = name
        self._saved = saved
        self._judges = judges
        self._rubric = with_guidance(rubric, saved.guidance, saved.criterion)
        inner = [judge.fingerprint for judge in judges.values()]
        self._slices = [column for column in saved.slices if not names_the_system(column)]
        self._ignores_system = len(self._slices) < len(saved.slices)
        if self._ignores_system:  # Grades that were recorded while it weighed the system are stale.
            inner.append("ignores the system")
        self.fingerprint = digest("aligned", saved.fingerprint, inner)[:16]
        self.revision = max(map(revision, judges.values()), default=1)
        self.sees = all(map(sees, judges.values()))
        self._revised = any(
            each.revision != revision(judges[each.name]) for each in saved.inputs if each.judge
        )
        self._recalibration = (self._revised and saved.fallback) or saved.recalibration

    def check(self, rubric: Rubric) -> None:
        if rubric.scale != self._saved.scale:
            raise RubricError(
                f"{self.name} grades on its raters' scale ({self._saved.scale}), and here the "
                f"rubric's is needed ({rubric.scale}). Align it with labels on that scale, "
                "which --map can give them."
            )

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        saved = self._saved
        slices = {name: value for name in saved.slices if (value := _slice(name, case))}
        if problem := self._why_it_cannot_grade(slices):
            return Verdict(error=problem)
        own = (GRADE_INPUT, SLICE_INPUT)
        plain = replace(case, extra={k: v for k, v in case.extra.items() if not k.startswith(own)})
        asked = await gather_all(each.grade(self._rubric, plain) for each in self._judges.values())
        wholes = dict(zip(self._judges, asked, strict=True))
        by_input = {}
        for each in saved.inputs:
            if each.judge:
                by_input[each.name] = self._part(wholes[each.name])
            else:
                by_input[each.name] = _column_verdict(each, case)
        if failed := [verdict for verdict in by_input.values() if verdict.value is None]:
            return drawing_on(failure_of(failed[0]), asked)
        weighed = {name: value for name, value in slices.items() if name in self._slices}
        verdict = self._recalibrated(by_input, weighed)
        recorded = [by_input[each.name].value or 0.0 for each in saved.inputs if not each.judge]
        key = row_key(case, recorded, slices, by_id=not self._judges)
        if key in saved.learnt:
            unseen = saved.learnt[key]
            if self._revised or self._ignores_system:
                unseen = None  # It came from the judge as it was, and says nothing of this one.
            verdict = replace(verdict, out_of_fold=unseen, in_prompt=unseen is None or None)
        if saved.criterion and asked:
            # Only that criterion has a grade out of fold, so the whole row cannot test the judge.
            whole = replace(asked[0], in_prompt=key in saved.learnt or None)
            verdict = _with_criterion(whole, saved.criterion, verdict)
        verdict = drawing_on(verdict, asked)
        warnings = list(verdict.warnings)
        if self._revised:
            warnings.append(_REVISED)
        if self._ignores_system:
            warnings.append(_KNEW_THE_SYSTEM)
        return replace(verdict, warnings=tuple(warnings))

    def _why_it_cannot_grade(self, slices: Mapping[str, str]) -> str | None:
        """Says what the fit weighs and now lacks, which would make its grade wrong."""
        if not isinstance(self._recalibration, Linear):
            return None
        if self._revised:
            return _STALE_FIT
        for name in self._slices:
            if name not in slices:
                return _NO_SLICE.format(name)
        return None

    def _part(self, whole: Verdict) -> Verdict:
        name = self._saved.criterion
        return (whole.criteria.get(name) or failure_of(whole)) if name else whole

    def _recalibrated(self, by_input: Mapping[str, Verdict], slices: Mapping[str, str]) -> Verdict:
        import numpy as np

        saved = self._saved
        first = next(iter(by_input.values()))
        if self._recalibration is None:
            return first
        opinions = {
            each.name: Opinion(v.value or 0.0, each.middle, v.confidence, v.signals)
            for each, v in zip(saved.inputs, by_input.values(), strict=True)
        }
        features = {name: np.array([x]) for name, x in features_of(opinions, slices).items()}
        values, chances = self._recalibration.predict(features, 1)
        value = float(values[0])
        gave = ", ".join(
            f"{name} gave {v.label or f'{v.value:.4g}'}" for name, v in by_input.items()
        )
        return Verdict(
            value,
            next((level.label for level in saved.scale.levels if level.value == value), None),
            f"Recalibrated: {gave}. {first.reason or ''}".strip(),
            parts=first.parts,
            confidence=None if chances is None else round(float(chances[0]), 3),
        )


def _with_criterion(whole: Verdict, name: str, part: Verdict) -> Verdict:
    """The whole verdict with one criterion's part replaced, and its mean taken again."""
    criteria = whole.criteria | {name: replace(part, kind="criterion", name=name)}
    others = (each for each in whole.parts if each.kind != "criterion")
    mean = fmean(each.value or 0 for each in criteria.values())
    return replace(whole, value=mean, parts=(*others, *criteria.values()))


def _column_verdict(source: Input, case: Case) -> Verdict:
    if GRADE_INPUT + source.name not in case.extra:
        return Verdict(error=f"the judge reads the column {source.name}, which is not given here")
    cell = case.extra[GRADE_INPUT + source.name]
    value = source.cells.get(str(cell))
    if isinstance(cell, float) and str(cell) not in source.cells and source.limits:
        value = cell if source.limits[0] <= cell <= source.limits[1] else None
    if value is None:
        found = "nothing" if cell is None else excerpt(cell)
        return Verdict(error=f"{source.name} holds {found}, which is no grade")
    return Verdict(value, cell if isinstance(cell, str) else None)


def _slice(name: str, case: Case) -> str | None:
    """The case's slice in a column. A benchmark's or a test's case may have only its ability."""
    found = case.extra.get(SLICE_INPUT + name) or (name.casefold() == "ability" and case.ability)
    return str(found) if found else None

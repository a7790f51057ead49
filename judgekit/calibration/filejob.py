"""Calibrating from files: reading them, running the judges that were named, and saving rows."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from judgekit.calibration.columns import Pick, pick_judges, pick_raters, whole_file
from judgekit.calibration.encoding import encode, map_by_flag
from judgekit.calibration.gathering import gather
from judgekit.calibration.keys import KEY_COLUMN, Key
from judgekit.calibration.sources import OWN_FIELDS, Source
from judgekit.calibration.study import Grades, Study
from judgekit.datasets import map_columns
from judgekit.errors import DataError, UsageError
from judgekit.judges import is_llm
from judgekit.models import ModelSpec, Runtime
from judgekit.options import CalibrationOptions, JudgeOptions
from judgekit.reports import counted
from judgekit.rubrics import Rubric, load_rubric
from judgekit.runs import run_sync
from judgekit.scoring import Grading
from judgekit.scoring.casefiles import CaseFile
from judgekit.types import Case, Usage, Verdict

_USUAL_SLICES = ("ability", "category", "subset", "system")


@dataclass(frozen=True, kw_only=True)
class Request:
    files: Sequence[Path]
    humans: Sequence[str]
    columns: Sequence[str]
    """The recorded judges."""
    judges: Sequence[str]
    """The judges to run now."""
    judging: JudgeOptions
    rubric: Rubric | None
    chosen: Mapping[str, str]
    by: Sequence[str]
    sheet: str | None
    limit: int | None
    labelled_only: bool
    options: CalibrationOptions


class FileCalibration:
    """Reads and checks everything when it is made, so that a faulty file costs nothing."""

    def __init__(self, request: Request, runtime: Runtime) -> None:
        self._request, self._runtime = request, runtime
        self.sources = _open(request)
        first = self.sources[0]
        raters = pick_raters(self.sources, request.humans)
        recorded = pick_judges(self.sources, request.columns)
        if not request.columns and first.keyed and all(p.source is not first for p in raters):
            recorded += whole_file(first)
        _refuse_overlap(raters, recorded)
        by = request.by or list(filter(None, map(first.find, _USUAL_SLICES)))[:1]
        self.gathered = gather(self.sources, raters, recorded, by, request.limit)
        self.rubric = request.rubric
        self._gradings = self._choose_judges()
        self._rows = list(range(len(self.gathered.groups)))
        self.verdicts: dict[str, dict[int, Verdict]] = {name: {} for name in self._gradings}
        """Those of the judges run now, by row."""
        study = self.study()
        if not study.labelled.any() and list(request.humans) != [""]:
            names = ", ".join(study.raters or request.humans)
            raise DataError(f"No row has a label in {names}. Fill some in, and try again.")
        if request.labelled_only:
            self._rows = np.flatnonzero(study.labelled[: len(self._rows)]).tolist()
        self._checked = study
        self.total = len(self._rows)
        if self.rubric and self._gradings:
            chosen = {f: c for f, c in first.chosen.items() if f not in OWN_FIELDS}
            self._cases = CaseFile(first.only(self._rows), self.rubric, chosen)
            self._cases.check(*self._gradings.values())

    @property
    def usage(self) -> Usage:
        return Usage.total(v.usage for found in self.verdicts.values() for v in found.values())

    @property
    def graded(self) -> bool:
        """Whether any judge that was run now has given a grade."""
        return any(v.value is not None for found in self.verdicts.values() for v in found.values())

    def notices(self) -> Iterator[str]:
        """Why the judges run now failed, and what they warned of."""
        for name, found in self.verdicts.items():
            causes = Counter(verdict.error for verdict in found.values() if verdict.error)
            warned = Counter(text for verdict in found.values() for text in verdict.warnings)
            for text, count in [*causes.most_common(3), *warned.items()]:
                if not text.startswith("not graded: "):
                    yield f"{name}: {text} ({counted(count, 'row')})"

    def run(self) -> Study:
        if not self._gradings:
            return self._checked
        run_sync(self._grade())
        return self.study()

    def study(self) -> Study:
        rows, raters, recorded, _ = self.gathered
        judges = dict(recorded)
        for name, verdicts in self.verdicts.items():
            rubric = self._gradings[name].rubric
            judges[name] = Grades(scale=rubric.scale, skipped=rows.size - len(self._rows))
            for row, verdict in verdicts.items():
                judges[name].add(row, verdict)
        scale = self.rubric.scale if self.rubric else None
        return encode(rows, raters, judges, self._request.options, map_by_flag, scale)

    async def _grade(self) -> None:
        for name, grading in self._gradings.items():
            cases = (item.case for item in self._cases)
            await grading.stream(cases, self.total, partial(self._keep, self.verdicts[name]))

    def _keep(self, found: dict[int, Verdict], _: Case, verdict: Verdict) -> None:
        found[self._rows[len(found)]] = verdict

    def _choose_judges(self) -> dict[str, Grading]:
        request, first, shared = self._request, self.sources[0], self._request.judging
        names = list(dict.fromkeys(request.judges))
        default = os.environ.get("JUDGEKIT_JUDGE", "").strip() or "local"
        # With several raters and no word about a judge, their own agreement is the question.
        wanted = request.rubric or shared.api_base or len(self.gathered.raters) < 2
        if shared.escalate and not names:
            names = ["local" if is_llm(default) else default]
        elif wanted and not names and not self.gathered.judges:
            if not {"prediction", "answer_a"} & first.fields.keys():
                raise UsageError(
                    "Name the column of a judge's grades, as in --judge-column NAME. "
                    f"{first.path} has {', '.join(first.table.columns)}."
                )
            names = [default]
        if not names:
            return {}
        _refuse_shared_key([*names, shared.escalate], shared)
        self.rubric = rubric = self.rubric or _implied_rubric(first)
        offline = JudgeOptions() if any(map(is_llm, [*names, shared.escalate])) else shared
        options = {
            n: replace(shared if is_llm(n) else offline, judge=n, escalate=None) for n in names
        }
        if shared.escalate:
            # With no judge to escalate from, building one of these says so.
            for name in [name for name in names if not is_llm(name)] or names:
                options[f"{name}, escalating to {shared.escalate}"] = replace(shared, judge=name)
        return {name: Grading.of(rubric, each, self._runtime) for name, each in options.items()}


def _open(request: Request) -> list[Source]:
    """The file of cases comes first. A sheet on its own brings the results it was made from."""

    def open_(path: Path) -> Source:
        # Among several files, --sheet is meant for the workbooks.
        meant = path.suffix.lower() in (".xlsx", ".xlsm") or list(request.files) == [path]
        sheet = request.sheet if meant else None
        return Source(path, request.chosen, request.humans, request.columns, sheet)

    sources = [open_(path) for path in dict.fromkeys(request.files)]
    for name in (*request.humans, *request.columns):
        known = any(s.find(name) or name in (str(s.path), s.path.name) for s in sources)
        if not known and os.path.isfile(name):  # noqa: PTH113 (Path raises on a long name)
            sources.append(open_(Path(name)))
    sources.sort(key=lambda source: (source.is_sheet, not source.details))
    if sources[0].is_sheet:
        sources.insert(0, open_(_results_of(sources[0])))
    known_fields = [*OWN_FIELDS, *(request.rubric.columns if request.rubric else ())]
    for field, column in request.chosen.items():
        holder = next((s for s in sources if s.find(column)), sources[0])
        map_columns(holder.table, [f for f in known_fields if f == field], {field: column})
    return sources


def _results_of(sheet: Source) -> Path:
    row = next(iter(sheet.table))
    named = Path(Key.parse(row.values.get(KEY_COLUMN), row.where).results)
    for path in (sheet.path.parent / named, sheet.path.parent / named.name, Path(named.name)):
        if os.path.isfile(path):  # noqa: PTH113
            return path
    raise DataError(
        f"{sheet.path} was made from {named}, which is no longer there. Name the results file "
        f"too: judgekit calibrate RESULTS {sheet.path}"
    )


def _implied_rubric(source: Source) -> Rubric:
    if (recorded := source.details.get("rubric")) and not source.rubric:
        raise UsageError(
            f"{source.path} was graded with your own rubric, {recorded}. To run another judge, "
            "give it again with --rubric or --criteria."
        )
    return load_rubric(recorded, default="pairwise" if "answer_a" in source.fields else "semantic")


def _refuse_shared_key(names: Sequence[object], options: JudgeOptions) -> None:
    """Each judge is built alone, so none of them can see that another would get its key."""
    if not options.api_key_env or "=" in options.api_key_env:
        return
    specs = [ModelSpec.parse(str(n), api_base=options.api_base) for n in names if is_llm(n)]
    # A name with no provider, such as gpt-5, tells its maker only by how it begins.
    if len({spec.host for spec in specs}) > 1:
        raise UsageError(
            "The judges are at different hosts, and one key must not go to all of them. Say whose "
            "it is: --api-key-env MODEL=VARIABLE,MODEL=VARIABLE."
        )


def _refuse_overlap(raters: Sequence[Pick], judges: Sequence[Pick]) -> None:
    judged = {(pick.source, pick.column, pick.key) for pick in judges}
    if raters and all((pick.source, pick.column, pick.key) in judged for pick in raters):
        raise UsageError(f"{raters[0].name} is named as both the rater and the judge. Pick two.")

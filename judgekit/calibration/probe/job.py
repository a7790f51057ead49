"""Running the probes: the rows as they are, and then as each probe alters them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from judgekit.calibration.probe.catalog import Probe
from judgekit.calibration.probe.results import ProbeResult, Probing, Trial
from judgekit.calibration.probe.rows import Original, foreign_answers
from judgekit.calibration.saving import place_for
from judgekit.judges import build_judge
from judgekit.models import Runtime
from judgekit.options import CallOptions, JudgeOptions
from judgekit.rubrics import load_rubric
from judgekit.scoring import Grading
from judgekit.scoring.report import case_texts
from judgekit.scoring.resultfiles import ResultWriter
from judgekit.types import Case, Usage


async def run_probes(
    grading: Grading, probes: Sequence[Probe], cases: Sequence[Case], groups: Sequence[str | None]
) -> Probing:
    columns = (await grading.collect(cases), await _unanswerable(cases), foreign_answers(cases))
    originals = [
        Original(n, *row) for n, row in enumerate(zip(cases, groups, *columns, strict=True))
    ]

    # Row by row, so that a run which stops early has tried every probe a little.
    planned: dict[tuple[str, str], tuple[Probe, Original, Case]] = {}
    for row in originals:
        for probe in probes:
            if (case := probe.alter(row)) is not None:
                # Rows that come out the same are one piece of evidence, not several.
                planned.setdefault((probe.name, case.fingerprint), (probe, row, case))
    known = {row.case.fingerprint: row.verdict for row in originals}
    asked = {key: case for (_, key), (_, _, case) in planned.items() if key not in known}
    verdicts = await grading.collect(list(asked.values()))
    known |= zip(asked, verdicts, strict=True)

    trials = [Trial(*plan, known[key]) for (_, key), plan in planned.items()]
    results = [
        ProbeResult(probe, grading.rubric, [trial for trial in trials if trial.probe is probe])
        for probe in probes
    ]
    runtime = grading.runtime
    usage = runtime.total_usage(Usage.total(each.usage for each in (*columns[0], *verdicts)))
    stopped = str(runtime.stopped) if runtime.stopped else None
    return Probing(grading.rubric, grading.name, originals, results, usage, stopped)


async def _unanswerable(cases: Sequence[Case]) -> list[bool]:
    """For each case, whether its reference itself declines, going by the free lexical judge."""
    refusal = load_rubric("refusal")
    reader = build_judge(JudgeOptions(judge="lexical"), refusal, Runtime(CallOptions(cache=False)))

    async def declines(text: str) -> bool:
        return bool((await reader.grade(refusal, Case(prediction=text))).value)

    return [
        case.ability == "AR" or any([await declines(text) for text in case.references])
        for case in cases
    ]


def write_trials(probing: Probing, out: Path) -> Path | None:
    """Each altered row with its verdict, as a results file. Returns where it went."""
    grades = sum(trial.verdict.value is not None for trial in probing.trials)
    if (path := place_for(out, grades, stopped=bool(probing.stopped))) is None:
        return None
    answers = ("answer_a", "answer_b") if probing.rubric.pairwise else ("prediction",)
    headings = {"question": "Question", "reference": "Reference", "prediction": "Answer"}
    headings |= {"answer_a": "Answer a", "answer_b": "Answer b"}
    fields = ["question", "reference", *answers]
    writer = ResultWriter(path, ["probe", "fooled", *fields], probing.rubric, probing.judge)
    for trial in probing.trials:
        texts, name = case_texts(trial.case), trial.probe.name
        values = {"probe": name, "fooled": trial.fooled} | {f: texts[headings[f]] for f in fields}
        verdict = replace(trial.verdict, id=f"{name}/{trial.case.id}")
        writer.add(values, verdict, trial.original.group)
    writer.finish()
    return path

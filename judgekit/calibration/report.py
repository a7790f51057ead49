"""The report of a calibration."""

from collections.abc import Iterator
from typing import Literal

from judgekit.calibration import tables
from judgekit.calibration.advice import Advice
from judgekit.calibration.findings import Findings, plain
from judgekit.calibration.plots import plots
from judgekit.calibration.study import Study
from judgekit.calibration.trust import Status
from judgekit.calibration.wording import TITLES, quantity
from judgekit.reports import Block, Heading, Note, Report, Tile, Tiles, counted
from judgekit.types import Json

FORMAT = 1
_TONES: dict[Status, Literal["good", "warning", "bad"]] = {"good": "good", "poor": "bad"}


def calibration_report(study: Study, findings: Findings, advice: Advice) -> Report:
    names = list(findings.judges)
    subject = names[0] if len(names) == 1 else "these judges"
    title = f"Can {subject} be trusted?" if names else "How well do the raters agree?"
    return Report(title, list(_blocks(study, findings, advice)), _data(study, findings, advice))


def _blocks(study: Study, findings: Findings, advice: Advice) -> Iterator[Block]:
    yield Note(advice.summary[0], _TONES.get(advice.status, "warning"))
    yield from map(Note, advice.summary[1:])
    yield Tiles(list(_tiles(study, findings)))
    if advice.next_steps:
        yield Heading("What to do next")
        yield from (Note(f"{n}. {step}") for n, step in enumerate(advice.next_steps, 1))
    yield from (Note(warning, "warning") for warning in findings.warnings)
    if pictures := list(plots(study, findings)):
        yield Heading("At a glance")
        yield from pictures
    yield from tables.choice_tables(study, findings, advice.statuses)
    if study.labelled.any():
        yield from tables.agreement_tables(study, findings)
    yield from tables.replacement_tables(study, findings)
    yield from tables.truth_tables(study, findings)
    yield from tables.slice_tables(study, findings)
    yield from tables.disagreement_table(findings)


def _tiles(study: Study, findings: Findings) -> Iterator[Tile]:
    measure, humans = findings.measure, findings.humans
    if findings.best and study.labelled.any():
        figures = findings.judges[findings.best].figures
        yield Tile.of(f"{TITLES[measure]} of {findings.best}", figures[measure], 2)
    if humans["accuracy"].n:
        yield Tile.of(f"{TITLES[measure]} between raters", humans[measure], 2)
    if study.coding.bounds and study.labelled.any():
        truth = findings.judges[findings.best].figures["estimate"] if findings.best else None
        yield Tile.of(f"True {quantity(study.coding)}", truth or humans["mean"])
    weighted = ", weighted by chance of selection" if study.rows.probabilities is not None else ""
    yield Tile(
        "Labelled",
        f"{int(study.labelled.sum()):,} of {study.rows.size:,}",
        f"by {counted(len(study.raters), 'rater')}{weighted}",
    )


def _data(study: Study, findings: Findings, advice: Advice) -> Json:
    data: Json = plain(findings)
    for name, status in advice.statuses.items():
        data["judges"][name]["status"] = status
    return {
        "format": FORMAT,
        "status": advice.status,
        "summary": list(advice.summary),
        "next_steps": list(advice.next_steps),
        "n": study.rows.size,
        "labelled": int(study.labelled.sum()),
        "raters": list(study.raters),
        "level": study.coding.level,
        "epsilon": study.options.epsilon,
        "margin": study.options.margin,
        "best": findings.best,
        **data,
    }

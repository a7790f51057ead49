"""The report of a probing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from judgekit.analysis.probes.findings import TOLERANCE, Probing
from judgekit.reports import (
    PAGE_ROWS,
    Block,
    Cell,
    Note,
    Plot,
    Report,
    RowView,
    Table,
    Tile,
    Tiles,
    counted,
    describe_usage,
    dollars,
    first_of,
    grade_text,
)
from judgekit.reports.glossary import PROBES
from judgekit.results import headed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CAUSES_SHOWN = 5


def probe_report(probing: Probing, *, page: bool = False) -> Report:
    """Builds the report. A `page` adds a plot, the warnings, and the rows that fooled the judge."""
    blocks = [*_verdict(probing), *_figures(probing)]
    if page:
        blocks += _details(probing)
    title = f"Probes of {probing.judge} on {probing.rubric.name} ({probing.rubric.scale})"
    return Report(title, blocks, probing.to_dict(), terms=PROBES)


def _verdict(probing: Probing) -> Iterator[Block]:
    tested = [result for result in probing.results if result.rate.n]
    unclear = sum(result.finding == "unclear" for result in tested)
    if not tested:
        yield Note("No probe could be scored, so nothing is known about this judge.", "bad")
    elif flagged := probing.flagged:
        faults = " ".join(f"It {r.probe.fault} ({r.rate.value:.0%} of rows)." for r in flagged)
        text = f"The judge is fooled by {len(flagged)} of {len(tested)} probes. {faults}"
        yield Note(text, "bad")
        yield Note("Say in the rubric how such answers are graded, or try a stronger judge.")
    elif any(result.one_grade for result in tested):
        yield Note("The judge gave every row one grade, so the probes show nothing.", "warning")
    elif unclear or probing.errors:
        slips = sum(bool(trial.fooled) for trial in probing.trials)
        seen = f"was fooled on {counted(slips, 'row')}" if slips else "was never fooled"
        doubt = "But some rows are unscored."
        if unclear:
            doubt = (
                f"But {unclear} of {len(tested)} probes cannot rule out a rate of {TOLERANCE:.0%}: "
                "that takes 35 scored rows, or more if the judge slips."
            )
        yield Note(f"The judge {seen}, and no probe is flagged. {doubt}", "warning")
    else:
        yield Note(f"The judge resisted {counted(len(tested), 'probe')} and failed none.", "good")


def _figures(probing: Probing) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    for result in probing.results:
        probe, rate = result.probe, result.rate
        finding = result.finding if rate.n else f"{result.finding}: {rate.why}"
        rows.append([probe.name, finding, rate if rate.n else None, rate.n, f"it {probe.fault}"])
    headings = ["Probe", "Finding", "Share fooled", "Rows", "Fooled means that"]
    yield Table(headings, rows, digits=2, main=True)
    tiles = []
    for result in probing.results:
        if result.gain and result.gain.n:
            cause = "padding" if result.probe.name == "padded" else result.probe.name
            change = "Change" if probing.rubric.better == "lower" else "Gain"
            tiles.append(Tile.of(f"{change} from {cause}", result.gain))
    scored = sum(trial.no_grade is None for trial in probing.trials)
    detail = f"made from {counted(len(probing.originals), 'row')}"
    if any(probing.unscored):
        detail += f"; {probing.unscored}"
    tiles += [
        Tile("Scored", f"{scored:,} of {len(probing.trials):,}", detail),
        Tile("Cost", dollars(probing.usage.cost), describe_usage(probing.usage)),
    ]
    yield Tiles(tiles)
    if errors := probing.errors:
        causes = [(count, cause) for cause, count in errors.most_common(_CAUSES_SHOWN)]
        title = first_of("Why rows are unscored", len(causes), len(errors))
        yield Table(["Rows", "Cause"], causes, title)


def _details(probing: Probing) -> Iterator[Block]:
    yield from (Note(warning, "warning") for warning in probing.warnings)
    tested = [result for result in probing.results if result.rate.ci]

    def draw(axes: "Axes") -> None:
        for place, result in enumerate(tested):
            colour = "C1" if result.finding == "fooled" else "C0"
            axes.plot(result.rate.ci or (), [place, place], color=colour)
            axes.plot([result.rate.value or 0], [place], "o", color=colour)
        axes.axvline(TOLERANCE, color="#888888", linestyle=":")
        axes.set_yticks(range(len(tested)), [result.probe.name for result in tested])
        axes.set(xlim=(-0.03, 1.03), ylim=(len(tested) - 0.5, -0.5), xlabel="Share of rows fooled")

    if tested:
        summary = f"A probe is flagged if its whole 95% interval lies above {TOLERANCE:.0%}."
        yield Plot("How often each probe works", summary, draw)
    fooled = [trial for trial in probing.trials if trial.fooled]
    records = [
        {
            "Probe": trial.probe.name,
            "Id": trial.case.id,
            "Grade": grade_text(trial.verdict),
            **headed(trial.case.texts()),
            "Reason": trial.verdict.reason or "",
        }
        for trial in fooled[:PAGE_ROWS]
    ]
    title = first_of("Where it was fooled", len(records), len(fooled))

    def views() -> Iterator[list[RowView]]:
        for trial in fooled[:PAGE_ROWS]:
            heading = f"Row {trial.case.id}: {trial.probe.name}"
            yield [RowView(heading, trial.case, {"Grade": trial.verdict})]

    yield replace(Table.of_records(records, title, ["Reason"]), views=views)

"""The plots of a calibration. Each has a sentence that stands in for it as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from judgekit.analysis.calibration.findings import (
    TITLES,
    Analysis,
    EscalationCurve,
    SliceFigures,
    Standing,
    measure_name,
    price,
    with_interval,
)
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Figure
from judgekit.reports import Plot
from judgekit.reports.plots import cost_plot, short_label
from judgekit.stats.intervals import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH = 4.8
_MOST_CLASSES = 12


def plots(study: Study, findings: Analysis) -> Iterator[Plot]:
    best = findings.best
    measure = findings.measure
    if best is None:
        return
    table = findings.judges[best].confusion
    names = list(study.coding.names.values())
    if table is not None and len(names) <= _MOST_CLASSES:
        yield _confusion(best, table, names)
    ranked = [s for s in findings.ranking if s.agreement.value is not None]
    if ranked:
        yield _against_raters(findings, [s.judge for s in ranked])
    priced = [s for s in ranked if s.cost_per_1000 is not None]
    if len(priced) > 1:
        yield _against_cost(findings, priced, study.options.margin)
    yield from (_escalation(curve, measure) for curve in findings.useful_escalation)
    length = "length of a less b" if study.coding.pairwise else "length"
    yield from _error_by_slice(study, best, length, findings.by_length, "Characters")
    for column, parts in findings.by.items():
        yield from _error_by_slice(study, best, column, parts, "")


def _confusion(judge: str, table: Floats, names: Sequence[str]) -> Plot:
    def draw(axes: "Axes") -> None:
        # Shaded within each line, so that a rare class can be read beside a common one.
        shade = table / np.maximum(table.sum(axis=1, keepdims=True), 1e-12)
        axes.pcolormesh(shade, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
        for (line, column), share in np.ndenumerate(table):
            if not share:
                continue
            text = f"{share:.0%}" if share >= 0.005 else "<1%"
            ink = "white" if shade[line, column] > 0.55 else "black"
            axes.text(column + 0.5, line + 0.5, text, ha="center", va="center", color=ink)
        ticks = np.arange(len(names)) + 0.5
        labels = [short_label(name, 16) for name in names]
        axes.set_xticks(ticks, labels, rotation=35 if sum(map(len, labels)) > 40 else 0)
        axes.set_yticks(ticks, labels)
        axes.set(
            xlabel=short_label(judge, 40), ylabel="Raters", ylim=(len(names), 0), frame_on=False
        )
        axes.tick_params(length=0)

    wrong = table * (1 - np.eye(len(names)))
    line, column = divmod(int(wrong.argmax()), len(names))
    summary = f"{judge} matches every label."
    if wrong.any():
        summary = (
            f"As shares of all labels. The commonest error of {judge} is to say {names[column]} "
            f"where a rater says {names[line]} ({wrong.max():.0%})."
        )
    return Plot("Confusion matrix", summary, draw)


def _draw_intervals(axes: "Axes", figures: Mapping[str, Figure]) -> None:
    for place, figure in enumerate(figures.values()):
        if figure.ci:
            axes.plot(figure.ci, [place, place], color="C0")
        axes.plot([figure.value or 0], [place], "o", color="C0", clip_on=False, zorder=3)
    axes.set_yticks(range(len(figures)), [short_label(name) for name in figures])
    axes.set_ylim(len(figures) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.25)


def _plot_size(lines: int) -> tuple[float, float]:
    return _WIDTH, max(3.3, 0.9 + 0.22 * lines)


def _against_raters(findings: Analysis, names: Sequence[str]) -> Plot:
    measure = findings.measure
    humans = findings.humans[findings.measure]
    figures = {name: findings.judges[name].figures[measure] for name in names}

    def draw(axes: "Axes") -> None:
        if humans.value is not None:
            low, high = humans.ci or (humans.value, humans.value)
            axes.axvspan(low, high, color="C2", alpha=0.2, lw=0, label="Raters with each other")
            axes.axvline(humans.value, color="C2", lw=1)
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
        _draw_intervals(axes, figures)
        axes.set(xlabel=TITLES[measure], xlim=(min(axes.get_xlim()[0], 0), 1.02))

    band = "there is no figure for raters with each other"
    if humans.value is not None:
        band = f"the raters reach {with_interval(humans)} with each other"
    own = f"{names[0]} has a {measure_name(measure)} of {with_interval(figures[names[0]])}"
    if findings.ranking[0].luck:
        own += ", allowing for its having been picked as the best"
    summary = f"{own}; {band}."
    return Plot("Judges beside the raters", summary, draw, _plot_size(len(names)))


def _against_cost(findings: Analysis, priced: Sequence[Standing], margin: float) -> Plot:
    summary = f"No judge of known cost is shown to be within {margin:g} of the best."
    if cheapest := findings.best_value:
        summary = (
            f"{cheapest} ({price(findings.judges[cheapest].cost_per_1000)}) is the cheapest that "
            f"is shown to be within {margin:g} of the best."
        )
    best = findings.ranking[0].plain_agreement.value or 0
    return cost_plot(
        "Agreement against cost",
        summary,
        {each.judge: (each.cost_per_1000 or 0, each.plain_agreement) for each in priced},
        f"{TITLES[findings.measure]}, as measured",
        starred=findings.best_value,
        line=(f"The best less {margin:g}", best - margin),
    )


def _escalation(curve: EscalationCurve, measure: str) -> Plot:
    points = [point for point in curve.points if point.agreement.value is not None]

    def draw(axes: "Axes") -> None:
        shares = [p.share for p in points]
        values = [p.agreement.value or 0 for p in points]
        ends = np.array([p.agreement.ci or (np.nan, np.nan) for p in points]).reshape(-1, 2)
        axes.fill_between(shares, ends[:, 0], ends[:, 1], alpha=0.18, lw=0)
        axes.plot(shares, values, "o-", ms=4, label=f"First {short_label(curve.first, 18)}")
        if values:
            label = f"Only {short_label(curve.second, 18)}"
            axes.axhline(values[-1], color="C1", ls="--", lw=1, label=label)
        axes.xaxis.set_major_formatter("{x:.0%}")
        axes.set(xlabel="Share of rows escalated", ylabel=TITLES[measure])
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)

    summary = "The agreement is undefined."
    if (point := curve.enough) is not None:
        sent = f"with {point.share:.0%} of the rows escalated" if point.share else "unaided"
        summary = f"{curve.first} reaches the {measure_name(measure)} of {curve.second} {sent}."
        if point.share == 1:
            summary = f"{curve.first} falls short of {curve.second} unless every row is escalated."
    return Plot("Agreement against the share escalated", summary, draw)


def _error_by_slice(
    study: Study, judge: str, title: str, parts: Mapping[str, SliceFigures], axis: str
) -> Iterator[Plot]:
    nominal = study.coding.level == "nominal"
    errors = {}
    for name, part in parts.items():
        figure = part.figure(judge, "accuracy" if nominal else "mae")
        if figure.value is not None:
            errors[name] = _error_rate(figure) if nominal else figure
    if len(errors) < 2:
        return
    spec = ".0%" if nominal else ".2f"
    label = "Labels missed" if nominal else TITLES["mae"]
    worst = max(errors, key=lambda name: errors[name].value or 0)

    def draw(axes: "Axes") -> None:
        _draw_intervals(axes, errors)
        axes.xaxis.set_major_formatter(lambda x, _: f"{100 * x:g}%" if nominal else f"{x:g}")
        axes.set(xlabel=f"{label}, {short_label(judge)}", ylabel=axis, xlim=(0, None))

    where = f"{worst} {axis.lower()}".strip()
    summary = f"{label} by {judge}: highest for {where}, at {with_interval(errors[worst], spec)}."
    yield Plot(f"Error by {title}", summary, draw, _plot_size(len(errors)))


def _error_rate(accuracy: Figure) -> Figure:
    ends = accuracy.ci and (1 - accuracy.ci[1], 1 - accuracy.ci[0])
    return Figure(1 - (accuracy.value or 0), ends, accuracy.n)

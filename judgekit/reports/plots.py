"""Figures with their intervals as plots, and drawing any plot. This alone imports matplotlib."""

import base64
import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from judgekit.core.types import Figure
from judgekit.reports.blocks import Plot, dollars

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]


def plot_url(plot: Plot) -> str:
    """The plot as an SVG data URL."""
    import matplotlib
    from matplotlib.figure import Figure as Canvas

    style: dict[Any, Any] = {
        "axes.prop_cycle": f"cycler('color', {_COLOURS})",
        "axes.spines.right": False,
        "axes.spines.top": False,
        "font.size": 9.5,
        "legend.frameon": False,
        "svg.fonttype": "none",  # The browser's fonts cover every script.
        "svg.hashsalt": "judgekit",
        "text.parse_math": False,  # A dollar sign in a label is a dollar sign.
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Canvas(figsize=plot.size, layout="constrained")
        plot.draw(figure.add_subplot())
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None}, transparent=True)
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def interval_plot(
    title: str,
    labels: Sequence[str],
    series: Mapping[str, Mapping[str, Figure]],
    *,
    axis_titles: tuple[str, str],
    top: float,
    joined: bool = False,
) -> Plot:
    """A dot and its interval for each label of each series. The summary describes the first."""
    known = {}
    for name, figures in series.items():
        given = [label for label in labels if figures.get(label)]
        if scored := {each: figures[each] for each in given if figures[each].value is not None}:
            known[name] = scored

    def draw(axes: "Axes") -> None:
        for index, (name, figures) in enumerate(known.items()):
            shift = (index - (len(known) - 1) / 2) * 0.14
            places = [labels.index(label) + shift for label in figures]
            values = [figure.value or 0 for figure in figures.values()]
            marker = "osD^"[index % 4]
            style = f"{marker}-" if joined else marker
            axes.plot(places, values, style, color=f"C{index}", label=name, markersize=5)
            for place, figure in zip(places, figures.values(), strict=True):
                if figure.ci:
                    axes.plot([place] * 2, figure.ci, color=f"C{index}", alpha=0.45)
        axes.set_xticks(range(len(labels)), labels)
        axes.set(xlim=(-0.5, len(labels) - 0.5), ylim=(-0.03 * top, 1.03 * top))
        axes.set(xlabel=axis_titles[0], ylabel=axis_titles[1])
        if len(known) > 1:
            columns = 2 if sum(map(len, known)) > 36 else len(known)
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns)

    name, first = next(iter(known.items()), ("", {}))
    values = ", ".join(f"{figure.value:.2f} for {label}" for label, figure in first.items())
    which = f" ({name})" if len(known) > 1 else ""
    return Plot(title, f"{values or 'nothing was scored'}{which}.", draw)


def cost_plot(
    title: str,
    summary: str,
    points: Mapping[str, tuple[float, Figure]],
    axis_title: str,
    *,
    starred: str | None = None,
    line: tuple[str, float] | None = None,
) -> Plot:
    """Each judge's figure against its cost for 1,000 rows. `line` is a label and a height."""

    def draw(axes: "Axes") -> None:
        for place, (name, (cost, figure)) in enumerate(points.items()):
            # The colours come round again, so the shape changes when they do.
            marker, size = ("*", 12) if name == starred else ("osD^"[place // len(_COLOURS) % 4], 6)
            (dot,) = axes.plot([cost], [figure.value or 0], marker, ms=size)
            dot.set_label(short_label(name, 22).lstrip("_"))
            axes.plot([cost, cost], figure.ci or [figure.value or 0] * 2, color=dot.get_color())
        if line:
            axes.axhline(line[1], color="grey", ls=":", label=line[0])
        costs = sorted({cost for cost, _ in points.values() if cost})
        if len(costs) > 1 and costs[-1] > 10 * costs[0]:
            linear_up_to = 10 ** math.floor(math.log10(costs[0]))
            axes.set_xscale("symlog", linthresh=linear_up_to, linscale=0.6)
            axes.autoscale_view()
        else:
            axes.locator_params("x", nbins=5)  # Amounts of dollars are wide.
        axes.xaxis.set_major_formatter(lambda cost, _: dollars(cost) if cost >= 0 else "")
        axes.set(xlabel="Cost of 1,000 rows", ylabel=axis_title)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)

    return Plot(title, summary, draw)


def short_label(name: str, width: int = 24) -> str:
    """A name that fits beside an axis. Models differ at both ends, so the middle goes."""
    name = " ".join(name.partition("@http")[0].split())
    return name if len(name) <= width else f"{name[: width // 2]}…{name[1 - width // 2 :]}"

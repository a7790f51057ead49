"""Figures with their intervals as plots, and drawing any plot. This alone imports matplotlib."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from judgekit.core.types import Figure
from judgekit.reports.blocks import Plot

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
        figure.savefig(
            buffer := io.BytesIO(), format="svg", metadata={"Date": None}, transparent=True
        )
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
    known = {
        name: {label: f for label in labels if (f := figures.get(label)) and f.value is not None}
        for name, figures in series.items()
    }
    known = {name: figures for name, figures in known.items() if figures}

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

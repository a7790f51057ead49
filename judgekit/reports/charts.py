"""Figures with their intervals, as plots."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from judgekit.reports.blocks import Plot
from judgekit.types import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
            style = f"{'osD^'[index % 4]}{'-' * joined}"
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
    which = f" ({name})" * (len(known) > 1)
    return Plot(title, f"{values or 'nothing was scored'}{which}.", draw)

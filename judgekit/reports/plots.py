"""Drawing a plot. This is matplotlib's only importer."""

import base64
import io
import warnings
from typing import Any

from judgekit.reports.blocks import Plot

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]


def plot_url(plot: Plot) -> str:
    """The plot as an SVG data URL."""
    import matplotlib
    from matplotlib.figure import Figure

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
        figure = Figure(figsize=plot.size, layout="constrained")
        plot.draw(figure.add_subplot())
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"

"""The one look of the book's figures."""

from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which the common forms of colour blindness keep distinct.
COLORS = MappingProxyType(
    {
        "blue": "#0072B2",
        "orange": "#E69F00",
        "green": "#009E73",
        "red": "#D55E00",
        "pink": "#CC79A7",
        "sky": "#56B4E9",
        "grey": "#666666",
    }
)
_MARKERS = "os^DvPX"


def use_style() -> None:
    """Make Matplotlib draw in the book's style from now on."""
    import matplotlib as mpl
    from cycler import cycler

    mpl.rcParams.update(
        {
            "figure.figsize": (7.2, 3.8),
            "figure.dpi": 150,
            "figure.facecolor": "white",
            "figure.constrained_layout.use": True,
            "font.size": 10.5,
            "axes.prop_cycle": cycler(color=list(COLORS.values())),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 11,
            "legend.frameon": False,
            "legend.fontsize": 9.5,
            "lines.linewidth": 1.5,
            "lines.markersize": 5,
            "image.cmap": "cividis",
        }
    )


def plot_runs(ax: "Axes", runs: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """Draw the median of column `y` at each value of `x`, with bars to the quartiles.

    Each series on the axes gets its own marker, so that none is told by colour alone.
    Other keywords go to :meth:`matplotlib.axes.Axes.errorbar`.
    """
    groups = runs.groupby(x)[y]
    low, middle, high = (groups.quantile(share) for share in (0.25, 0.5, 0.75))
    marker = _MARKERS[len(ax.containers) % len(_MARKERS)]
    style = {"marker": marker, "linestyle": "none", "elinewidth": 1, "capsize": 2, **style}
    ax.errorbar(middle.index, middle, yerr=[middle - low, high - middle], **style)

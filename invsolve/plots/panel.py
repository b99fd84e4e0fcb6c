"""A panel of a figure, and the title, small print and colour bar round it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import ScalarFormatter

from invsolve.plots.ticks import label_logarithms

PANEL, LEFT, RIGHT = 3.4, 0.95, 1.15  # inches: the usual width, and the margins for labels and a colour bar
WIDE_PANEL = 2 * PANEL + RIGHT + LEFT
Z95 = 1.96  # standard deviations to either side, in a 95% interval
MOST_SHAPES = 5000  # more are one image in a PDF or SVG

Chart = Callable[[Axes], object]
Legend = Mapping[str, Mapping[str, Any]]  # the style of the line or mark that each label stands for


@dataclass(frozen=True)
class Panel:
    """`size` is in inches. The `legend` and the `notes` join those of the page."""

    draw: Chart
    size: tuple[float, float] = (PANEL, 0.8 * PANEL)
    legend: Legend = field(default_factory=dict)
    notes: Sequence[str] = ()
    is_stacked: bool = False  # on a panel with the same level axis, which it then leaves to that


Catalogue = dict[str, Callable[[], list[Panel]]]  # by name. One name can stand for several, such as slices in 3D


def inches(axes: Axes) -> np.ndarray:
    return np.round(np.divide(axes.bbox.size, axes.figure.dpi), 6)


def label_chart(axes: Axes, title: str, level: str, upright: str, small_print: Sequence[str] = ()) -> None:
    axes.set_xlabel(level, parse_math=False)
    axes.xaxis.set_label_coords(0.5, -0.29 / inches(axes)[1])  # or the ticks are laid out once more, to find it room
    axes.set_ylabel(upright, parse_math=False)
    axes.set_title(title, y=1.0, pad=14, fontsize=11, parse_math=False)
    if small_print:
        style: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "fontsize": 7.5, "color": "0.35"}
        axes.annotate("; ".join(small_print), (1, 1), (0, 3.5), "axes fraction", **style)


def colour_bar(axes: Axes, image: Any, label: str, extend: str = "neither") -> None:
    width = inches(axes)[0]
    inset = axes.inset_axes((1 + 0.12 / width, 0, 0.15 / width, 1))
    inset.xaxis.set_visible(False)  # it is empty, but would take time to draw
    bar = axes.figure.colorbar(image, cax=inset, label=label, extend=extend)
    if isinstance(image.norm, LogNorm):
        label_logarithms(bar.ax.yaxis, *image.get_clim())
        if len(label) <= 2:  # a symbol goes on top, as these ticks can fill the margin
            bar.set_label("")
            inset.set_title(label, y=1.0, fontsize=10)
        return
    formatter = cast(ScalarFormatter, bar.formatter)
    formatter.set_powerlimits((-2, 4))
    formatter.set_useOffset(False)
    bar.ax.yaxis.set_offset_position("left")

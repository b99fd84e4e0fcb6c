"""The map of a design."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots.figure import Map, Marks, draw_figure, sequential
from invsolve.plots.marks import stored_marks
from invsolve.plots.recovery import name_of_theta

_NEW = {"marker": "*", "markersize": 13, "color": "lime", "markeredgecolor": "black", "markeredgewidth": 0.6}


def plot_design(
    result: Result, sensors: Mapping[str, np.ndarray], reduction: float, std: np.ndarray, path: Path
) -> None:
    def number(axes: Axes, names: tuple[str, str]) -> None:
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0}
        orders: dict[tuple[float, float], list[str]] = {}  # in a slice, several can fall on one place
        for order, place in enumerate(zip(sensors[names[1]], sensors[names[0]], strict=True), 1):
            orders.setdefault(place, []).append(str(order))
        for place, numbers in orders.items():
            axes.annotate(", ".join(numbers), place, (7, 7), textcoords="offset points", fontsize=8, bbox=box)

    now, marks, label = result.arrays["theta_std"], stored_marks(result), f"std of {name_of_theta(result)}"
    colours, new = sequential(np.stack([now, std]), "magma"), Marks("new sensors", sensors, _NEW)
    maps = [
        Map("Uncertainty now", label, now, colours, marks),
        Map("With the new sensors", label, std, colours, [*marks, new], number),
    ]
    added = "One more sensor" if len(sensors["x"]) == 1 else f"{len(sensors['x'])} more sensors"
    headline = f"{added} would remove {reduction:.1%} of the posterior variance"
    draw_figure(stored_grid(result), f"{result.settings['title'] or 'Design'}\n{headline}", maps, [], path, new)

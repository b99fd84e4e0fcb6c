"""The map of a design."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots.fields import fitted_symbol, std_of, unknown_fields
from invsolve.plots.figure import DOMAIN, Map, Marks, draw_figure, sequential
from invsolve.plots.marks import stored_marks
from invsolve.problem.equation import FIELDS
from invsolve.problem.grid import active_cells

_NEW = {"marker": "*", "markersize": 13, "color": "lime", "markeredgecolor": "black", "markeredgewidth": 0.6}


def plot_design(
    result: Result, sensors: Mapping[str, np.ndarray], reduction: float, stds: Mapping[str, np.ndarray], path: Path
) -> None:
    """`stds` are those of the unknowns, on the grid, once the sensors are read."""

    def number(axes: Axes, names: tuple[str, str]) -> None:
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0}
        style: dict[str, Any] = {"fontsize": 8, "bbox": box, "ha": "center", "va": "top", "zorder": 5}
        orders: dict[tuple[float, float], list[str]] = {}  # in a slice, several can fall on one place
        for order, place in enumerate(zip(sensors[names[1]], sensors[names[0]], strict=True), 1):
            orders.setdefault(place, []).append(str(order))
        for place, numbers in orders.items():
            axes.annotate(", ".join(numbers), place, (0, -9), "data", "offset points", annotation_clip=False, **style)

    grid, marks, new = stored_grid(result), stored_marks(result), Marks("new sensors", sensors, _NEW)
    maps, notes = [], []
    for name in (name for name in FIELDS if name in stds):
        now, std, label = std_of(result, name), stds[name], f"std of {fitted_symbol(result, name)}"
        if name in unknown_fields(result):
            colours = sequential(np.stack([now, std]), "magma")
            maps.append(Map("Uncertainty now", label, now, colours, marks))
            maps.append(Map("With the new sensors", label, std, colours, [*marks, new], number))
        else:
            notes.append(f"{label}: from {np.nanmax(now):.3g} to {np.nanmax(std):.3g}")
    maps = maps or [Map("The new sensors", None, active_cells(grid), DOMAIN, [*marks, new], number)]
    added = "One more sensor" if len(sensors["x"]) == 1 else f"{len(sensors['x'])} more sensors"
    headline = f"{added} would remove {reduction:.1%} of the posterior variance"
    draw_figure(grid, f"{result.settings['title'] or 'Design'}\n{headline}", maps, [], path, new, notes)

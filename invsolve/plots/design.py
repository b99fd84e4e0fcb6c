"""The map of a design."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid
from invsolve.plots.colours import DOMAIN
from invsolve.plots.fields import fitted_symbol, std_map, stored_as, unknown_fields
from invsolve.plots.figure import draw_figure
from invsolve.plots.maps import Map, Marks
from invsolve.plots.marks import stored_marks
from invsolve.problem.equation import FIELDS, LOGARITHMIC
from invsolve.problem.grid import active_cells

_NEW = {"marker": "*", "markersize": 13, "color": "lime", "markeredgecolor": "black", "markeredgewidth": 0.6}


def plot_design(
    result: Result,
    sensors: Mapping[str, np.ndarray],
    reduction: float,
    stds: Mapping[str, np.ndarray],
    path: Path,
    of_forecast: bool = False,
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
    # The numbers of the new sensors would cover the names of the others.
    marks = [each._replace(places={axis: each.places[axis] for axis in grid.axes}) for each in marks]
    maps, notes = [], []
    for name in (name for name in FIELDS if name in stds):
        std = stds[name]
        if name in unknown_fields(result):
            now, values = std_map(result, name, std), np.exp(std) if name in LOGARITHMIC else std
            later = now._replace(title="With the new sensors", values=values, marks=[*marks, new], finish=number)
            maps += [now._replace(title=f"{now.title} now"), later]
        else:
            before = np.nanmax(result.arrays[stored_as(result, name, "std")])
            notes.append(f"std of {fitted_symbol(result, name)}: from {before:.3g} to {np.nanmax(std):.3g}")
    maps = maps or [Map("The new sensors", None, active_cells(grid), DOMAIN, [*marks, new], number)]
    added = "One more sensor" if len(sensors["x"]) == 1 else f"{len(sensors['x'])} more sensors"
    variance = "forecast's variance" if of_forecast else "posterior variance"
    headline = f"{added} would remove {reduction:.1%} of the {variance}"
    draw_figure(grid, f"{result.settings['title'] or 'Design'}\n{headline}", maps, [], path, new, notes)

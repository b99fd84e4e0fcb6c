"""The figure of a problem: its domain, sides, wells and sensors, and the fields that were read."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from invsolve.plots.marks import marks_of
from invsolve.plots.sheet import OUTSIDE, Map, draw_sheet, sequential, suited
from invsolve.problem.boundary import sides
from invsolve.problem.equation import table
from invsolve.problem.grid import active_cells
from invsolve.problem.tables import Problem, observed_field, points_of

_SPINES = ("bottom", "top"), ("left", "right")


def plot_layout(problem: Problem, path: Path) -> None:
    grid, active = problem.grid, active_cells(problem.grid)
    ends = dict(zip(grid.axes, sides(problem.boundary, grid.axes), strict=True))

    def draw_sides(axes: Axes, names: tuple[str, str]) -> None:
        for name, spines, turn in zip(names, _SPINES, (0, 90), strict=True):
            for end, spine, side in zip((0.05, 0.95), spines, ends[name], strict=True):
                text = f"u = {side.value:g}" if side.flux is None else f"flux {side.flux:g}" if side.flux else "no flow"
                colour = "C0" if side.flux is None else "C2" if side.flux else "0.3"
                axes.spines[spine].set(color=colour, linewidth=3)
                place = (end, 0.5) if turn else (0.5, end)
                axes.text(*place, text, color=colour, rotation=turn, ha="center", va="center", transform=axes.transAxes)

    marks = marks_of(*(table(problem.equation, name) for name in ("fixed", "leaks", "wells")), points_of(problem))  # type: ignore[call-arg]
    colours = {"cmap": ListedColormap([OUTSIDE, "linen"]), "vmin": 0, "vmax": 1}
    maps = [Map("Domain" + " (grey: inactive)" * (not active.all()), None, active, colours, marks, draw_sides)]
    kappa, source, observed = problem.equation.coefficient, problem.equation.source, observed_field(problem)
    if np.ndim(kappa):
        logarithm = np.log(np.where(active, kappa, np.nan))
        maps.append(Map("ln κ", "ln κ", logarithm, sequential(logarithm)))
    for name, values in (("f", source), ("Observed u", observed)):
        if np.ndim(values):  # type: ignore[arg-type]
            values = np.where(active, values, np.nan)  # type: ignore[arg-type]
            maps.append(Map(name, name[-1], values, suited(values)))
    draw_sheet(grid, problem.title or "Layout", maps, [], path)

"""The figure of a problem: its domain, sides, wells and sensors, and the fields that were read."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from invsolve.plots.colours import DOMAIN, logarithmic, suited
from invsolve.plots.figure import draw_figure
from invsolve.plots.maps import Map, Marks
from invsolve.plots.marks import marks_of, sample_marks
from invsolve.plots.resistivity.layout import plot_survey
from invsolve.problem.boundary import Side, describe_side, stated_sides
from invsolve.problem.equation import table
from invsolve.problem.grid import active_cells, edges, is_graded
from invsolve.problem.problem import Problem, further_of, observed_field, points_of, survey_of

_SPINES = ("bottom", "top"), ("left", "right")
_INKS, _NO_FLOW = ("C0", "C1", "C2", "C4", "C6", "C9"), "no flow"


def plot_layout(problem: Problem, path: Path) -> None:
    if (survey := survey_of(problem)) is not None:
        plot_survey(problem.grid, survey, problem.title, path)
        return
    grid, active = problem.grid, active_cells(problem.grid)
    ends = dict(zip(grid.axes, stated_sides(problem.boundary, grid.axes), strict=True))

    conditions = dict.fromkeys(_condition(side) for pair in reversed(ends.values()) for side in pair)
    inks = dict(zip((text for text in conditions if text != _NO_FLOW), _INKS, strict=False)) | {_NO_FLOW: "0.3"}

    def draw_sides(axes: Axes, names: tuple[str, str]) -> None:
        for name, spines in zip(names, _SPINES, strict=True):
            for spine, side in zip(spines, ends[name], strict=True):
                axes.spines[spine].set(color=inks[_condition(side)], linewidth=3.5)
        if is_graded(grid):
            upright, level = (edges(grid)[grid.axes.index(name)] for name in names)
            axes.hlines(upright, level[0], level[-1], "0.6", linewidth=0.3)
            axes.vlines(level, upright[0], upright[-1], "0.6", linewidth=0.3)

    fixed, leaks, wells = (table(problem.equation, name) for name in ("fixed", "leaks", "wells"))
    marks = marks_of(fixed, leaks, wells, points_of(problem)) + sample_marks(further_of(problem).get("samples"))
    nowhere, line = dict.fromkeys(grid.axes, np.empty(0)), {"marker": "_", "markersize": 14, "markeredgewidth": 3.5}
    marks += [Marks(text, nowhere, line | {"color": inks[text]}) for text in conditions]
    maps = [Map("Domain" if active.all() else "Domain (grey: inactive)", None, active, DOMAIN, marks, draw_sides)]
    equation = problem.equation
    positive = {"Coefficient κ": equation.coefficient, "Storage S": equation.storage, "Leakance c": equation.leakance}
    for name, given in (positive | {"Source f": equation.source, "Observed u": observed_field(problem)}).items():
        if isinstance(given, np.ndarray) and given.ndim:
            values = np.where(active, given, np.nan)
            title = f"{name} (grey: none)" if np.isnan(values[active]).any() else name
            colours = logarithmic if name in positive and np.nanmin(values) > 0 else suited
            maps.append(Map(title, name[-1], values, colours(values)))
    draw_figure(grid, problem.title or "Layout", maps, [], path)


def _condition(side: Side) -> str:
    return _NO_FLOW if side.flux == 0 else describe_side(side).replace("value", "u =").replace("far", "far, u →")

"""The grid and the sides of a survey's problem."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.boundary import FAR, Boundary, Side
from invsolve.problem.equation import FIELDS, Equation, has_term
from invsolve.problem.grid import Grid, describe_extent, is_open
from invsolve.problem.resistivity.cut_cells import shares_under
from invsolve.problem.resistivity.edges import chosen_edges
from invsolve.problem.resistivity.survey import ElectrodeSurvey

_DEPTH = {False: 0.3, True: 0.8}  # of the longest array, by whether one has a remote electrode
_REACH = {False: 3.0, True: 100.0}  # of the padding, in the grid's longest side
_LITTLE_WORK = 2e6  # cells times readings, up to which there are three cells to a spacing
_MOST_CELLS = {2: 30_000, 3: 100_000}  # with two or fewer
_MOST_ALONG = 20_000  # cells of a stated width


def refuse_other_terms(equation: Equation) -> None:
    given = [name for name in (*FIELDS[1:], "skin") if has_term(equation, name)]
    given += [name for name in ("wells", "fixed", "leaks") if getattr(equation, name) is not None]
    for name in given + ["vertical_ratio"] * (equation.vertical_ratio != 1):
        raise InputError(f"a survey's equation has only a coefficient, the conductivity: leave {name} out")


def sides_of(grid: Grid, given: Boundary) -> Boundary:
    own = Boundary(default=FAR, **{f"{grid.axes[0]}max": Side(flux=0.0)})
    if any(side not in (None, getattr(own, name) or FAR) for name, side in vars(given).items()):
        raise InputError("a survey's ground carries no current at the top, and has no other end: leave [boundary] out")
    return own


def reach(survey: ElectrodeSurvey) -> float:
    return _REACH[_has_a_remote_pole(survey)]


def under_the_ground(grid: Grid, survey: ElectrodeSurvey) -> Grid:
    """The grid, which is chosen if it is open, with the cells in the air inactive."""
    spread, grid = survey.spread, _usual_grid(survey, grid.cell) if is_open(grid) else grid
    if len(grid.axes) != spread.places.shape[1]:
        kind = "on a line, so its grid has x and y, the elevation" if spread.is_a_line else "in 3D, so its grid needs z"
        raise InputError(f"the electrodes of {survey.rows.origin} lie {kind}")
    low, high = np.array([getattr(grid, axis) for axis in grid.axes[::-1]]).T
    slack, places = 1e-3 * min(grid.spacing), spread.places
    tops = np.column_stack([places[:, :-1], places[:, -1] + spread.depths])
    is_outside = ((places < low - slack) | (places <= low + slack)[:, -1:] | (tops > high + slack)).any(axis=1)
    if (outside := spread.is_used & is_outside).any():
        raise InputError(
            f"electrode {outside.argmax() + 1}, or the ground about it, lies outside {describe_extent(grid)}, in which "
            f"{grid.axes[0]} is the elevation: enlarge the grid, or leave it out to have one chosen"
        )
    active = shares_under(grid, spread).cells > 0
    if grid.active is not None and (active & ~np.asarray(grid.active)).any():
        raise InputError("a survey's grid is active wherever it is under the ground: leave active out")
    return replace(grid, active=None if active.all() else active)


def is_paired(grid: Grid, survey: ElectrodeSurvey) -> bool:
    """Whether two cells along the line share a parameter, which halves a large fit's work.

    Electrodes on the ground resolve little that is narrower than their spacing.
    """
    spread, work = survey.spread, math.prod(grid.shape) * len(survey.rows.lines)
    is_fine = bool(grid.cell and grid.cell < 0.51 * spread.spacing)
    return is_fine and spread.is_a_line and not spread.depths.any() and work > _LITTLE_WORK


def longest_array(survey: ElectrodeSurvey) -> float:
    distances = np.pad(survey.spread.distances, (0, 1))
    return float(distances[survey.poles[:, None], survey.poles].max())


def sensed_depth(survey: ElectrodeSurvey) -> float:
    """Below the electrodes."""
    return _DEPTH[_has_a_remote_pole(survey)] * min(longest_array(survey), survey.spread.extent)


def _has_a_remote_pole(survey: ElectrodeSurvey) -> bool:
    return bool((survey.poles < 0).any())


def finest_grid(survey: ElectrodeSurvey, most: float, parts: Iterable[float]) -> Grid:
    """With the first of these numbers of cells to a spacing that makes at most `most` cells, or else the last."""
    for count in parts:
        grid = _chosen(survey, survey.spread.spacing / count)
        if math.prod(grid.shape) <= most:
            break
    return grid


def _usual_grid(survey: ElectrodeSurvey, cell: float | None) -> Grid:
    spread = survey.spread
    if cell and spread.extent / cell > _MOST_ALONG:
        raise InputError(f"cell is {cell:g}, but the electrodes span {spread.extent:g}: give it in the same units")
    if cell:
        return _chosen(survey, cell)
    most = _MOST_CELLS[spread.places.shape[1]]
    few = min(most, _LITTLE_WORK / len(survey.rows.lines))
    if math.prod((grid := _chosen(survey, spread.spacing / 3)).shape) <= few:
        return grid
    return finest_grid(survey, most, 2 / np.r_[1, 2 ** np.arange(1, 12, 0.5)])


def _chosen(survey: ElectrodeSurvey, cell: float) -> Grid:
    lines = chosen_edges(survey.spread, cell, sensed_depth(survey))
    keys: dict[str, Any] = {f"{axis}_edges": line for axis, line in zip("xyz", lines, strict=False)}
    return Grid(**keys, cell=cell)

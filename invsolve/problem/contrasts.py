"""Points whose multilinear weights reach into a cell where the known κ is far lower."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from invsolve.problem.equation import table
from invsolve.problem.grid import active_cells
from invsolve.problem.layout import probe
from invsolve.problem.mesh import continued
from invsolve.problem.positions import holding_cells, locate
from invsolve.problem.problem import Problem, mesh_of, points_of, setup

_FAR_LOWER, _BARRIER = 100, 200  # ratios of κ
_THICKEST = 2  # cells, of a thin wall
_REAL_SHARE = 0.05
_SPURIOUS = 10  # times the drawdown that the whole rate would cause in the better cell
_REMEDY = "move it to the centre of its cell, or refine the grid"


def about_contrasts(problem: Problem, coefficient: ArrayLike) -> Iterator[str]:
    if np.ndim(coefficient) and (table(problem.equation, "wells") or points_of(problem)):
        kappa = continued(mesh_of(problem), np.where(active_cells(problem.grid), coefficient, np.nan))
        yield from _about_the_wells(problem, kappa)
        yield from _about_the_sensors(problem, kappa)


def _about_the_wells(problem: Problem, kappa: np.ndarray) -> Iterator[str]:
    if not (wells := table(problem.equation, "wells")):
        return
    cells, shares, _ = probe(mesh_of(problem), setup(problem).layout, locate(mesh_of(problem), wells))
    around = kappa.ravel()[cells]
    ratios = around.max(axis=1, keepdims=True, where=shares >= _REAL_SHARE, initial=0) / around
    # A cell's own drawdown goes as its share over its κ.
    starved = (ratios >= _FAR_LOWER) & (shares * ratios > _SPURIOUS) & (wells["rate"] != 0)[:, None]
    if starved.any():
        row = int(starved.any(axis=1).argmax())
        yield (
            f"{wells.place(starved.any(axis=1))}: the well gives {100 * shares[row, starved[row]].sum():.3g}% of its "
            f"rate to cells whose κ is up to {ratios[row, starved[row]].max():.3g} times lower than beside them, "
            f"so u there will be far off; {_REMEDY}"
        )


def _about_the_sensors(problem: Problem, kappa: np.ndarray) -> Iterator[str]:
    """Only a thin wall matters: u in its first cell is 1/(2 · thickness) of the way to that of the far side."""
    grid, (_, layout, readings), points = mesh_of(problem), setup(problem), points_of(problem)
    if readings is None or points is None:
        return
    cells, shares, _ = probe(grid, layout, readings.positions)
    own = [index[:, None] for index in holding_cells(grid, readings.positions)]
    around = np.unravel_index(cells, grid.shape)
    is_wall, mixed_in = kappa[*own] >= _BARRIER * kappa[around], np.zeros(shares.shape)
    for thickness in range(_THICKEST, 0, -1):
        steps = zip(own, around, grid.shape, strict=True)
        beyond = [np.clip(there + thickness * (there - here), 0, n - 1) for here, there, n in steps]
        mixed_in = np.where(is_wall & (kappa[*beyond] >= _BARRIER * kappa[around]), shares / thickness, mixed_in)
    is_mixed = np.append(mixed_in.sum(axis=1) >= _REAL_SHARE, False)  # the last is for no reference
    if (mixed := is_mixed[readings.sensor] | is_mixed[readings.reference]).any():
        yield (
            f"{points.place(mixed)}: the point is read partly from a thin wall of far lower κ beside it, "
            f"which mixes in u of the far side; {_REMEDY}"
        )

"""What there is to say of the model of a pumping test, once its ground is known."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from invsolve.inference.forward import Forward, Unknowns
from invsolve.parallel.sharding import placed
from invsolve.physics.pumping.model import Pumping
from invsolve.problem.boundary import far_ends
from invsolve.problem.data import quantity
from invsolve.problem.grid import describe_extent, is_chosen, lengths
from invsolve.problem.problem import Problem, elapsed, mesh_of, points_of, schedule, setup
from invsolve.problem.readings import series_of

_COARSE = 0.05  # of a series' largest change
_FAINT = 1e-3  # of the largest change in any series
_FELT = 0.3  # of the distance to the end of the padding


def model_summary(problem: Problem, model: Forward) -> dict[str, Any]:
    grid, summary = problem.grid, dict[str, Any]()
    if is_chosen(grid):
        counts = " × ".join(map(str, grid.shape[::-1]))
        summary["grid"] = f"chosen: {counts} cells from {grid.cell:g} wide, on {describe_extent(grid)}"
    if isinstance(model, Pumping) and schedule(problem):
        summary["shifts"] = len(np.unique(model.aquifer.shifts))
    return summary


def about_the_cone(problem: Problem, model: Forward, unknowns: Unknowns, state: Any) -> Iterator[str]:
    points, readings = points_of(problem), setup(problem).readings
    if not (isinstance(model, Pumping) and points and readings):
        return
    change, error, ground = model.resolution(placed(unknowns), state)
    series, change, error = series_of(readings), np.abs(change), np.abs(error)
    largest = np.full(series.max() + 1, _FAINT * change.max() or np.inf)
    np.fmax.at(largest, series, change)
    if (coarse := (shares := error / largest[series]) > _COARSE).any():
        yield (
            f"{points.place(coarse)}: the cells are too coarse for readings so early or so near a well, and the model "
            f"is off by up to {shares.max():.0%} of that well's largest change; refine them, or leave [grid] out"
        )
    if not schedule(problem):
        return
    kappa, storage, leakance, _ = (np.asarray(values) for values in ground)
    reach = np.sqrt(4 * kappa / np.maximum(storage / elapsed(problem).max() + leakance, np.finfo(float).tiny)).max()
    along = zip(lengths(mesh_of(problem)), far_ends(problem.boundary, problem.grid.axes), strict=True)
    padding = min((length / sum(ends) for length, ends in along if any(ends)), default=np.inf)
    if reach > _FELT * padding and len(problem.grid.axes) == 2:
        yield (
            f"the cone of depression spreads about {reach:.2g}, and the far sides end at {padding:.2g}, "
            "so late readings feel an edge; check the units of storage and time, or state a larger grid"
        )
    if quantity(points) == "drawdown" and len(problem.grid.axes) == 2 and storage.min() > 1:
        yield (
            f"the storativity is {storage.min():.3g}, but that of an aquifer is below 1; "
            "check that the rates are per the same unit of time as the readings, and the distances' unit"
        )

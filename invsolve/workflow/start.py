"""An earlier result as the start of a new fit."""

import numpy as np

from invsolve.errors import InputError
from invsolve.inference.estimate import Start
from invsolve.io.result import Result, load_result
from invsolve.io.stored_problem import stored_grid
from invsolve.problem.grid import Grid, describe_extent, lengths
from invsolve.problem.options import PathLike, is_path
from invsolve.problem.problem import Problem, unknown_field

_SAME_SIDE = 1e-6  # of the domain's length


def load_start(start: Result | PathLike, model: str) -> Result:
    if not isinstance(start, Result) and not is_path(start):
        raise InputError(f"start must be a result or its file, not {type(start).__name__}")
    result = start if isinstance(start, Result) else load_result(start)
    if result.summary.get("model") != model:
        raise InputError(f"start is a result of the {result.summary.get('model')} model, and this is a fit of {model}")
    return result


def poisson_start(start: Result, problem: Problem) -> Start:
    """A weight that cross-validation chose is a good first guess. One that was given may be anything."""
    summary = start.summary
    chosen = summary.get("weight_source") == "cross-validation" and summary["weight"] and summary["sigma"]
    unknowns = {start.settings.get("unknown", ""): _on_the_grid(start, problem)}
    return Start(unknowns, summary["weight"] * summary["sigma"] ** 2 if chosen else None)


def _on_the_grid(start: Result, problem: Problem) -> np.ndarray:
    """Its θ on the problem's grid. Cells that it leaves out take the nearest value."""
    from scipy import ndimage  # slow to import

    theta, unknown, grid = start.theta, unknown_field(problem), problem.grid
    if start.settings.get("unknown") != unknown:
        raise InputError(f"start is not an estimate of the {unknown}, which is what this fit seeks")
    old = stored_grid(start)
    if not _same_box(old, grid):
        theirs, ours = describe_extent(old), describe_extent(grid)
        raise InputError(f"start covers {theirs}, but this problem {ours}: only the grids may differ")
    missing = ~np.isfinite(theta)
    if missing.all() or theta.shape != old.shape:
        raise InputError("start holds no usable θ: give another result")
    if missing.any():
        theta = theta[tuple(ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True))]
    if old == grid:
        return np.asarray(theta, float)
    pairs = zip(grid.coordinates, old.coordinates, old.spacing, strict=True)
    places = np.meshgrid(*((new - known[0]) / spacing for new, known, spacing in pairs), indexing="ij")
    return ndimage.map_coordinates(theta, places, float, order=1, mode="nearest")


def _same_box(old: Grid, new: Grid) -> bool:
    slack = _SAME_SIDE * np.array(lengths(new))
    return old.axes == new.axes and bool((slack >= np.abs(_sides(old) - _sides(new)).T).all())


def _sides(grid: Grid) -> np.ndarray:
    return np.array([getattr(grid, axis) for axis in grid.axes])

"""An earlier result as the start of a new fit, and its unknowns on another mesh."""

import numpy as np

from invsolve.errors import InputError
from invsolve.inference.estimate import Start
from invsolve.io.result import Result, load_result
from invsolve.io.stored_problem import stored_grid, stored_names
from invsolve.problem.crs import require_same_crs
from invsolve.problem.equation import LOGARITHMIC
from invsolve.problem.grid import Grid, describe_extent, is_chosen, lengths
from invsolve.problem.options import PathLike, is_path
from invsolve.problem.problem import Problem, mesh_of, unknowns_of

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
    summary, sought = start.summary, unknowns_of(problem)
    names = [name for name in sought if name in stored_names(start)]
    if not names:
        raise InputError(f"start is not an estimate of the {' or the '.join(sought)}, which is what this fit seeks")
    if any(name not in summary.get("estimates", {}) for name in names):
        require_same_crs("start", start.settings.get("crs"), "this problem", problem.grid.crs)
        require_same_domain("start", stored_grid(start), problem.grid)
    unknowns = {name: stored_unknown(start, name, mesh_of(problem)) for name in names}
    chosen = summary.get("weight_source") == "cross-validation" and summary["weight"] and summary["sigma"]
    return Start(unknowns, summary["weight"] * summary["sigma"] ** 2 if chosen else None)


def stored_unknown(result: Result, name: str, mesh: Grid) -> np.ndarray:
    """One of its `stored_names`, in the variable that is fitted: one number, or a field on `mesh`.

    A field is interpolated linearly. Its inactive cells, and places beyond its own mesh, take the nearest value.
    """
    from scipy import ndimage  # slow to import

    arrays, grid, fitted = result.arrays, stored_grid(result), np.log if name in LOGARITHMIC else np.asarray
    if estimate := result.summary.get("estimates", {}).get(name):
        return np.asarray(fitted(estimate["value"]), float)
    if f"far/{name}" in arrays:
        field, lines = arrays[f"far/{name}"], tuple(arrays[f"far/{axis}"] for axis in grid.axes)
    else:
        field, lines = result.theta if name == result.settings["unknown"] else fitted(arrays[name]), grid.coordinates
    missing = ~np.isfinite(field)
    if missing.all() or field.shape != tuple(map(len, lines)):
        raise InputError(f"the earlier result holds no usable {name}: give another")
    if grid.axes != mesh.axes:
        raise InputError(f"the earlier {name} is {field.ndim}D, but this problem is {len(mesh.axes)}D: give another")
    if missing.any():
        field = field[tuple(ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True))]
    return resampled(field, lines, mesh)


def resampled(field: np.ndarray, lines: tuple[np.ndarray, ...], grid: Grid) -> np.ndarray:
    """From the points that lie on these `lines`."""
    from scipy import ndimage  # slow to import

    if all(map(np.array_equal, lines, grid.coordinates)):
        return np.asarray(field, float)
    places = (np.interp(new, old, np.arange(len(old))) for new, old in zip(grid.coordinates, lines, strict=True))
    return ndimage.map_coordinates(field, np.meshgrid(*places, indexing="ij"), float, order=1, mode="nearest")


def require_same_domain(name: str, old: Grid, new: Grid) -> None:
    """The sides of a chosen grid follow the wells and the cells' width, so it need only overlap the other."""
    if old.axes == new.axes:
        (low, high), (new_low, new_high) = _sides(old), _sides(new)
        is_same = (np.abs(_sides(old) - _sides(new)) <= _SAME_SIDE * np.array(lengths(new))).all()
        if is_same or ((is_chosen(old) or is_chosen(new)) and ((low < new_high) & (new_low < high)).all()):
            return
    theirs, ours = describe_extent(old), describe_extent(new)
    raise InputError(f"{name} covers {theirs}, but this problem {ours}: only the grids may differ")


def _sides(grid: Grid) -> np.ndarray:
    return np.array([getattr(grid, axis) for axis in grid.axes]).T

"""The unknowns as a result states them: fields on the stated grid, and numbers with their intervals."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from invsolve.inference.forward import Unknowns
from invsolve.inference.intervals import Interval
from invsolve.problem.equation import FIELDS, LOGARITHMIC
from invsolve.problem.grid import active_cells
from invsolve.problem.mesh import cropped, first_stated
from invsolve.problem.problem import Problem, mesh_of, prior_of, unknown_field


def field_arrays(problem: Problem, unknowns: Unknowns) -> dict[str, np.ndarray]:
    """θ, each field in its own units, and what lies beyond the far sides."""
    mesh, theta = mesh_of(problem), unknown_field(problem)
    arrays = {"theta": on_the_grid(problem, unknowns[theta])} if theta else {}
    for name in (name for name in FIELDS if name in unknowns):
        arrays[name] = on_the_grid(problem, in_own_units(name, unknowns[name]))
        if np.shape(unknowns[name]) not in ((), problem.grid.shape):
            arrays |= {f"far/{axis}": line for axis, line in zip(mesh.axes, mesh.coordinates, strict=True)}
            arrays[f"far/{name}"] = np.asarray(unknowns[name])
    return arrays


def spread_arrays(problem: Problem, kind: str, unknowns: Unknowns) -> dict[str, np.ndarray]:
    """The "std" or the "samples" of θ, and of each field but κ and f under its own name."""
    theta = unknown_field(problem)
    names = {"theta": theta} if theta else {}
    names |= {name: name for name in FIELDS if name in unknowns and (name != theta or name in FIELDS[2:])}
    return {f"{key}_{kind}": on_the_grid(problem, unknowns[name], kind == "samples") for key, name in names.items()}


def on_the_grid(problem: Problem, values: Any, is_stack: bool = False) -> np.ndarray:
    """From one number, or a field on the mesh."""
    values, shape = np.asarray(values), problem.grid.shape
    if values.ndim > is_stack:
        return cropped(mesh_of(problem), values)
    return np.multiply.outer(values, np.ones(shape))


def numbers_summary(problem: Problem, unknowns: Unknowns, intervals: Mapping[str, Interval | None]) -> dict[str, Any]:
    """The unknowns that are one number, and the zones of those that have `intervals`."""
    summary: dict[str, Any] = {}
    for name, values in unknowns.items():
        low, high, *_ = intervals.get(name) or np.full((2, *np.shape(values)), np.nan)
        ends = {"value": np.asarray(values), "low": low, "high": high}
        for zone, index in _places(problem, name, values) if name in intervals or not np.ndim(values) else ():
            entry = {key: float(in_own_units(name, each[index])) for key, each in ends.items()}
            if zone is None:
                summary.setdefault("estimates", {})[name] = entry
            else:
                summary.setdefault("zones", {}).setdefault(name, {})[str(zone)] = entry
    return summary


def numbers_where(problem: Problem, marks: Mapping[str, np.ndarray]) -> list[str]:
    """The names of the marked numbers, with their zones."""
    return [
        name if zone is None else f"{name} in zone {zone}"
        for name, marked in marks.items()
        for zone, index in _places(problem, name, marked)
        if marked[index]
    ]


def _places(problem: Problem, name: str, values: Any) -> Iterator[tuple[int | None, tuple[int, ...]]]:
    """Each zone and one of its cells on the mesh. A number has neither."""
    if not np.ndim(values):
        yield None, ()
        return
    active = active_cells(problem.grid)
    zones, first = np.unique(np.asarray(prior_of(problem, name).zones)[active], return_index=True)
    cells = np.argwhere(active)[first] + first_stated(mesh_of(problem))
    yield from zip(map(int, zones), map(tuple, cells), strict=True)


def in_own_units(name: str, theta: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(theta, 700)) if name in LOGARITHMIC else theta

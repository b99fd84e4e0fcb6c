"""Putting an estimate, and all that led to it, into a Result."""

import hashlib
import math
import os
import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

import invsolve
from invsolve.io.provenance import with_inputs
from invsolve.io.result import Result
from invsolve.io.stored_problem import problem_arrays, problem_settings
from invsolve.problem.grid import active_cells
from invsolve.problem.problem import InputFile, Problem, points_of, setup, unknown_field
from invsolve.status import Status


class Findings(NamedTuple):
    """What a fit or a forward solve adds to its problem. `arrays` go by their names in the file."""

    arrays: dict[str, np.ndarray]
    summary: dict[str, Any]
    settings: dict[str, Any]


def assemble(problem: Problem, findings: Findings, inputs: Mapping[str, InputFile]) -> Result:
    grid, experiments, unknown = problem.grid, setup(problem).experiments, unknown_field(problem)
    arrays = dict(zip(grid.axes, grid.coordinates, strict=True))
    if len(experiments) > 1:
        arrays["experiment"] = np.array(experiments)
    if "theta" in findings.arrays:  # it comes first among the fields
        arrays["theta"] = findings.arrays["theta"]
    arrays |= _equation_fields(problem, arrays.get("theta")) | findings.arrays | problem_arrays(problem)
    if "history/loss" in arrays:
        arrays["history/step"] = np.arange(1, len(arrays["history/loss"]) + 1)
    dimensions = {name: axes for name in arrays if (axes := _axes(problem, name, arrays[name]))}
    if grid.active is not None:
        on_grid = (name for name, axes in dimensions.items() if axes[-1] == "x" and name != "problem/active")
        arrays |= {name: np.where(active_cells(grid), arrays[name], np.nan) for name in on_grid}

    given = [name for name in ("data/observed", "coefficient", "source") if name in arrays and name != unknown]
    hashes = {name.removeprefix("data/"): _sha256(arrays[name]) for name in given}
    described = {"unknown": unknown, "shape": grid.shape, "experiments": len(experiments)}
    result = Result(
        arrays=arrays,
        dimensions=dimensions,
        summary=as_json(findings.summary | described),
        settings=as_json(findings.settings | {"unknown": unknown} | problem_settings(problem)),
        versions=versions(),
        input_hashes=hashes,
    )
    return with_inputs(result, inputs)


def _equation_fields(problem: Problem, theta: np.ndarray | None) -> dict[str, np.ndarray]:
    fields = {"source": problem.equation.source, "coefficient": problem.equation.coefficient}
    if theta is not None and (unknown := unknown_field(problem)):
        fields[unknown] = theta if unknown == "source" else np.exp(theta)
    return {name: np.broadcast_to(values, problem.grid.shape) for name, values in fields.items()}


def _axes(problem: Problem, name: str, values: np.ndarray) -> tuple[str, ...]:
    axes = problem.grid.axes
    if name in (*axes, "experiment", "history/step"):
        return ()
    if name.startswith("problem/"):  # without an axis of its own, a table's x would pass for the grid's
        return axes if name == "problem/active" else (f"{name.rpartition('/')[0]}_row",)
    if name.startswith("history/"):
        return ("history/step",)
    if name.startswith("data/") and points_of(problem):
        return ("data/reading",)
    return axes if values.ndim == len(axes) else ("experiment" if name == "u" else "sample", *axes)


def _sha256(values: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(values, "<f8").data).hexdigest()


def versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("jax", "jaxlib", "optax", "numpy", "scipy", "numba", "h5py")}
    return {"invsolve": invsolve.__version__, "python": platform.python_version()} | packages


def as_json(value: Any) -> Any:
    """The value as it will read back from strict JSON, which has no NaN."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [as_json(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value.value if isinstance(value, Status) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value

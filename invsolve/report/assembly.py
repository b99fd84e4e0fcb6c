"""Putting an estimate, and all that led to it, into a Result."""

import hashlib
import math
import os
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import invsolve
from invsolve.io.hdf5 import Dimensions
from invsolve.io.provenance import input_settings, without_folders
from invsolve.io.result import Result
from invsolve.io.stored_problem import problem_arrays, problem_settings
from invsolve.problem.equation import FIELDS, has_term
from invsolve.problem.further import by_kind, is_logarithmic
from invsolve.problem.grid import active_cells
from invsolve.problem.options import is_path
from invsolve.problem.problem import (
    InputFile,
    Problem,
    observed_field,
    rows_of,
    setup,
    survey_of,
    tables_of,
    unknown_field,
    unknowns_of,
    warnings_on_reading,
)
from invsolve.problem.rows import FURTHER
from invsolve.solvers.backends import fallback_warnings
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
    arrays |= _equation_fields(problem, findings.arrays) | findings.arrays | problem_arrays(problem)
    if survey_of(problem):
        arrays["resistivity"] = 1 / np.where(active_cells(grid), arrays["coefficient"], np.nan)
    if "history/loss" in arrays:
        arrays["history/step"] = np.arange(1, len(arrays["history/loss"]) + 1)
    dimensions = {name: axes for name in arrays if (axes := _axes(problem, name, arrays[name]))}
    if grid.active is not None:
        on_grid = (name for name, axes in dimensions.items() if axes[-1] == "x" and not name.startswith("problem/"))
        arrays |= {name: np.where(active_cells(grid), arrays[name], np.nan) for name in on_grid}

    given = [name for name in ("data/observed", *FIELDS) if name in arrays and name not in unknowns_of(problem)]
    hashes = {name.removeprefix("data/"): _sha256(arrays[name]) for name in given}
    described = {"unknown": unknown, "shape": grid.shape}
    described |= {"experiments": findings.summary.get("experiments", len(experiments))}
    device = jax.local_devices(backend=findings.summary["device"])[0]
    warnings = [*fallback_warnings(findings.settings["backend"], device), *findings.summary["warnings"]]
    summary = findings.summary | described | {"warnings": warnings_on_reading(problem) + warnings}
    if unused := {key: list(rows.unused) for key, rows in tables_of(problem).items() if rows.unused}:
        summary["unused_columns"] = unused
    settings = findings.settings | {"unknown": unknown} | problem_settings(problem)
    # They may have come from another problem.
    origins = [rows.origin for rows in (*tables_of(problem).values(), rows_of(problem)) if rows]
    return as_result(Findings(arrays, summary, settings), dimensions, inputs, hashes, origins)


def as_result(
    findings: Findings,
    axes: Dimensions,
    inputs: Mapping[str, InputFile],
    hashes: dict[str, str],
    origins: Iterable[str] = (),
) -> Result:
    """Of any model. It names the files that it was computed from. Messages may also quote the `origins` of tables."""
    files = [*(file.place for file in inputs.values()), *map(Path, origins)]
    options = {name: Path(value) for name, value in findings.settings.items() if name in inputs and is_path(value)}
    return Result(
        arrays=findings.arrays,
        dimensions=axes,
        summary=without_folders(_as_json(findings.summary), files),
        settings=without_folders(_as_json(findings.settings | options), files) | input_settings(inputs),
        versions=versions(),
        input_hashes=hashes | {f"{name}_file": file.sha256 for name, file in inputs.items() if file.sha256},
    )


def data_arrays(problem: Problem, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Values over all the readings, as a result stores each kind: in the order of the rows, or on the grid.

    Samples that are "observed" or "predicted" go from θ to the field's own units.
    """
    field = observed_field(problem)

    def stored(values: np.ndarray) -> np.ndarray:
        if field is None:
            return values
        if len(values) == field.size:
            return values.reshape(field.shape)
        on_grid = field.copy()
        on_grid[~np.isnan(field)] = values
        return on_grid

    arrays = {}
    for name, values in columns.items():
        for key, own in by_kind(problem, len(values)).items():
            if key == "data" and own.stop:
                arrays[f"data/{name}"] = stored(values[own])
            elif key != "data" and name != "series_error":
                is_theta = is_logarithmic(problem, key) and name in ("observed", "predicted")
                arrays[f"{key}/{name}"] = np.exp(values[own]) if is_theta else values[own]
    return arrays


def _equation_fields(problem: Problem, found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    names = ["source"] * (not survey_of(problem)) + ["coefficient"]
    names += [name for name in FIELDS[2:] if has_term(problem.equation, name)]
    return {
        name: np.broadcast_to(found.get(name, getattr(problem.equation, name)), problem.grid.shape) for name in names
    }


def _axes(problem: Problem, name: str, values: np.ndarray) -> tuple[str, ...]:
    axes = problem.grid.axes
    if name in (*axes, "experiment", "history/step"):
        return ()
    if name.startswith("problem/"):  # without an axis of its own, a table's x would pass for the grid's
        return axes if name.count("/") == 1 else (f"{name.rpartition('/')[0]}_row",)
    if name.startswith("far/"):
        return () if values.ndim == 1 else tuple(f"far/{axis}" for axis in axes)
    if name.startswith("history/"):
        return ("history/step",)
    if (key := name.partition("/")[0]) in FURTHER:
        return (f"{key}/reading",)
    if name.startswith("data/") and rows_of(problem):
        return ("data/reading",)
    return axes if values.ndim == len(axes) else ("experiment" if name == "u" else "sample", *axes)


def _sha256(values: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(values, "<f8").data).hexdigest()


def versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("jax", "jaxlib", "optax", "numpy", "scipy", "numba", "h5py")}
    return {"invsolve": invsolve.__version__, "python": platform.python_version()} | packages


def _as_json(value: Any) -> Any:
    """The value as it will read back from strict JSON, which has no NaN."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_as_json(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value.value if isinstance(value, Status) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value

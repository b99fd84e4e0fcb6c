"""The file that `generate` writes: a synthetic θ and u_obs, and how they were made."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from invsolve.io import hdf5
from invsolve.problem.problem import Problem, observed_field, unknown_field

_RECIPE = "invsolve_recipe"


class Generated(NamedTuple):
    theta: np.ndarray
    source: np.ndarray | None  # the known one, where θ is ln κ
    recipe: dict[str, Any]


def write_generated(path: Path, problem: Problem, theta: np.ndarray, recipe: dict[str, Any]) -> None:
    fields = {"theta": theta, "u_obs": np.asarray(observed_field(problem))}
    if unknown_field(problem) == "coefficient":
        fields["source"] = np.broadcast_to(problem.equation.source, problem.grid.shape)
    axes = problem.grid.axes
    coordinates = dict(zip(axes, problem.grid.coordinates, strict=True))
    hdf5.write_arrays(path, coordinates | fields, dict.fromkeys(fields, axes), {_RECIPE: json.dumps(recipe)})


def read_generated(path: Path) -> Generated | None:
    """What a file from `generate` holds beside u_obs. None for any other file."""
    if not h5py.is_hdf5(path):
        return None
    with hdf5.opened(path, "generate it again") as file:
        if _RECIPE not in file.attrs or "theta" not in file:
            return None
        recipe = dict(json.loads(file.attrs[_RECIPE]))
        arrays = hdf5.read_arrays(path, {name: file[name] for name in ("theta", "source") if name in file})
        return Generated(arrays["theta"], arrays.get("source"), recipe)

"""Putting an estimate, and all that led to it, into a Result."""

import hashlib
import math
import os
import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

import invsolve
from invsolve.api.cases import Case, input_files
from invsolve.inference.whole_field import Estimate
from invsolve.io.result import Result
from invsolve.problem.options import Options
from invsolve.problem.tables import known_field, unknown_field


def assemble(case: Case, options: Options, estimate: Estimate, run: dict[str, Any]) -> Result:
    """`run` holds the summary's entries that only the caller knows, such as the device and the time."""
    problem, unknown = case.problem, unknown_field(case.problem)
    observed, known = np.asarray(problem.data.field), known_field(problem)
    fields = {
        "theta": estimate.theta,
        "source": estimate.theta if unknown == "source" else known,
        "coefficient": known if unknown == "source" else np.exp(estimate.theta),
        **({} if case.truth is None else {"theta_true": case.truth}),
        "u": estimate.u,
        "data/observed": observed,
        "data/predicted": estimate.u,
        "data/sigma": np.full(observed.shape, estimate.sigma),
    }
    history = {f"history/{name}": values for name, values in estimate.history.items()}
    steps = len(estimate.history["loss"])
    axes = dict(zip(problem.grid.axes, problem.grid.coordinates, strict=True))

    summary = {
        "status": estimate.status,
        **{name: getattr(options, name) for name in ("model", "solver", "sweeps", "optimizer", "dtype")},
        "unknown": unknown,
        "shape": list(observed.shape),
        "readings": int(np.count_nonzero(~np.isnan(observed))),
        "steps": steps,
        **{name: getattr(estimate, name) for name in ("cost", "chi2", "sigma", "sigma_source", "freedom")},
        "weight": estimate.prior.weight,
        "weight_source": "cross-validation" if problem.prior.weight is None else "given",
        **run,
    }
    if case.truth is not None:
        summary["relative_error"] = float(np.linalg.norm(estimate.theta - case.truth) / np.linalg.norm(case.truth))
    settings = asdict(options) | {
        "unknown": unknown,
        "title": problem.title,
        "synthetic": case.recipe or None,
    }
    settings |= {"grid": asdict(problem.grid), "prior": asdict(estimate.prior)}
    hashes = {"observed": _sha256(observed), "known": _sha256(known)}
    return Result(
        arrays=axes | fields | {"history/step": np.arange(1, steps + 1)} | history,
        dimensions=dict.fromkeys(fields, problem.grid.axes) | dict.fromkeys(history, ("history/step",)),
        summary=_as_json(summary),
        settings=_as_json(settings),
        versions=_versions(),
        input_hashes=hashes | {f"{name}_file": file.sha256() for name, file in input_files(options).items()},
    )


def _sha256(values: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(values, "<f8").data).hexdigest()


def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("jax", "jaxlib", "optax", "numpy", "scipy", "numba", "h5py")}
    return {"invsolve": invsolve.__version__, "python": platform.python_version()} | packages


def _as_json(value: Any) -> Any:
    """The value as it will read back from strict JSON, which has no NaN."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_as_json(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value

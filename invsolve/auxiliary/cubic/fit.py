"""Recovering p from out = A·p³."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from invsolve.auxiliary.cubic import Options
from invsolve.auxiliary.cubic.data import draw_cubic, read_cubic
from invsolve.auxiliary.cubic.model import CubicMisfit
from invsolve.auxiliary.cubic.primitive import INTERIOR
from invsolve.auxiliary.task import Outputs, Report, Task, relative_error, require_memory, stored
from invsolve.parallel.devices import default_device
from invsolve.problem.grid import Grid
from invsolve.problem.nodata import about_a_field
from invsolve.solvers.backends import choose_backend

_RMS_GRADIENT = {"float64": 1e-11, "float32": 1e-6}
_QUIET_HALO = 0.25  # of the interior's mean size


def prepare(options: Options) -> Task:
    backend = choose_backend(options.backend, default_device())
    # L-BFGS keeps its last steps, and the data stays in float64 on the host.
    cell_bytes = 60 + options.itemsize * (47 if options.optimizer == "lbfgs" else 12)
    truth, sigma = None, None
    if options.data is None:
        require_memory(options, cell_bytes * (options.n + 2) ** 3)
        truth, a, observed, sigma = draw_cubic(options.n, options.noise, np.random.default_rng(options.seed))
    else:
        a, observed = read_cubic(options.data, options.factor)
        require_memory(options, cell_bytes * observed.size)
    model, unit = CubicMisfit.of(a, observed, backend, options.dtype)
    known = ~np.isnan(unit)

    def outputs(_: Any, report: Report) -> Outputs:
        p = unit * report["p"]
        predicted = np.pad((a * p**3)[INTERIOR], 1)
        nz, ny, nx = p.shape  # the coordinates are the cells' indices
        grid = Grid(nx=nx, ny=ny, nz=nz, x=(-0.5, nx - 0.5), y=(-0.5, ny - 0.5), z=(-0.5, nz - 0.5))
        found = Outputs({"shape": p.shape, "readings": np.count_nonzero(known)}, grid)
        found.add("parameters", {"p": p.astype(options.dtype)})
        found.add("data", {"A": a, "observed": observed, "predicted": predicted})
        if truth is None:
            found.warnings += [*about_a_field("out", observed, "measured"), *_warnings(observed, known)]
        else:
            found.add("truth", {"p": np.where(known, truth, np.nan)})
            chi2 = np.mean(((predicted - observed)[known] / sigma) ** 2) if sigma else None
            found.summary |= {"sigma": sigma, "chi2": chi2, "relative_error": relative_error(p[known], truth[known])}
        return found

    def start_from(parameters: Mapping[str, np.ndarray]) -> np.ndarray:
        p = stored(parameters, "p", unit.shape)
        return model.step_to(np.divide(p, unit, out=np.ones(p.shape), where=(np.abs(unit) > 0) & np.isfinite(p)))

    tolerance = _RMS_GRADIENT[options.dtype] * np.count_nonzero(known) ** 0.5
    return Task(model, outputs, start_from, float(tolerance), backend=backend, data=(a, observed))


def _warnings(observed: np.ndarray, known: np.ndarray) -> Iterator[str]:
    sizes = np.abs(np.nan_to_num(observed))
    inside = sizes[INTERIOR]
    if (sizes.sum() - inside.sum()) / (sizes.size - inside.size) > _QUIET_HALO * inside.mean():
        yield "out's outermost cells are far from zero, but are taken for the halo: if they are data, pad both arrays"
    if missing := np.count_nonzero(~known[INTERIOR]):
        yield f"p is NaN in {missing:,} of the {inside.size:,} interior cells, where out or A is NaN, or A is 0"

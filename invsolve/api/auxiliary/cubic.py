"""Recovering p from out = A·p³."""

from collections.abc import Iterator, Mapping

import numpy as np

from invsolve.api.auxiliary.case import Case, Findings, relative_error, stored
from invsolve.inference.descent import Point
from invsolve.inference.optimizers import make_optimizer
from invsolve.inference.training import Training
from invsolve.io.cubic import read_cubic
from invsolve.models.cubic import CubicMisfit
from invsolve.models.cubic_primitive import INTERIOR
from invsolve.parallel.devices import default_device
from invsolve.parallel.memory import device_bytes
from invsolve.problem.auxiliary import CubicOptions
from invsolve.problem.footprint import require_room_for_model
from invsolve.problem.grid import Grid
from invsolve.solvers.backends import choose_backend
from invsolve.synthetic.cubic import draw_cubic

_RMS_GRADIENT = {"float64": 1e-11, "float32": 1e-6}
_QUIET_HALO = 0.25  # of the interior's mean size


def prepare(options: CubicOptions) -> Case:
    backend = choose_backend(options.backend, default_device())
    truth, sigma = None, None
    if options.data is None:
        require_room_for_model(options, (options.n + 2) ** 3, device_bytes())
        truth, a, observed, sigma = draw_cubic(options.n, options.noise, np.random.default_rng(options.seed))
    else:
        a, observed = read_cubic(options.data, options.factor)
        require_room_for_model(options, observed.size, device_bytes())
    model, unit = CubicMisfit.of(a, observed, backend, options.dtype)
    known = ~np.isnan(unit)

    def findings(point: Point) -> Findings:
        p = unit * point.report["p"]
        predicted = np.pad((a * p**3)[INTERIOR], 1)
        fields = {"parameters/p": p.astype(options.dtype), "data/A": a}
        fields |= {"data/observed": observed, "data/predicted": predicted}
        summary = {"shape": p.shape, "readings": np.count_nonzero(known)}
        if truth is not None:
            fields["truth/p"] = np.where(known, truth, np.nan)
            chi2 = np.mean(((predicted - observed)[known] / sigma) ** 2) if sigma else None
            summary |= {"sigma": sigma, "chi2": chi2, "relative_error": relative_error(p[known], truth[known])}
        nz, ny, nx = p.shape  # the coordinates are the cells' indices
        grid = Grid(nx=nx, ny=ny, nz=nz, x=(-0.5, nx - 0.5), y=(-0.5, ny - 0.5), z=(-0.5, nz - 0.5))
        axes = dict(zip(grid.axes, grid.coordinates, strict=True))
        cautions = [] if truth is not None else list(_cautions(observed, known))
        return Findings(axes | fields, summary, dict.fromkeys(fields, grid.axes), grid, cautions)

    def start_from(parameters: Mapping[str, np.ndarray]) -> np.ndarray:
        p = stored(parameters, "p", unit.shape)
        return model.step_to(np.divide(p, unit, out=np.ones(p.shape), where=(np.abs(unit) > 0) & np.isfinite(p)))

    tolerance = _RMS_GRADIENT[options.dtype] * np.count_nonzero(known) ** 0.5
    training = Training(model, make_optimizer(options.optimizer), tolerance=float(tolerance))
    return Case(training, findings, start_from, backend, data=(a, observed))


def _cautions(observed: np.ndarray, known: np.ndarray) -> Iterator[str]:
    sizes = np.abs(np.nan_to_num(observed))
    inside = sizes[INTERIOR]
    if (sizes.sum() - inside.sum()) / (sizes.size - inside.size) > _QUIET_HALO * inside.mean():
        yield "out's outermost cells are far from zero, but are taken for the halo: if they are data, pad both arrays"
    if missing := np.count_nonzero(~known[INTERIOR]):
        yield f"p is NaN in {missing:,} of the {inside.size:,} interior cells, where out or A is NaN, or A is 0"

"""How sure the predictions are that a fit makes for another problem."""

from typing import TypeGuard

import numpy as np

from invsolve.inference.error_bars import ErrorBars
from invsolve.inference.forecast import Forecast, Interpolation
from invsolve.inference.forward import Unknowns
from invsolve.inference.linearise import AnyJacobian
from invsolve.inference.loop import SolverFailure
from invsolve.io.result import Result
from invsolve.parallel.sharding import placed
from invsolve.physics.models import reader_of
from invsolve.problem.grid import Grid
from invsolve.problem.options import Options
from invsolve.problem.problem import Problem, mesh_of
from invsolve.workflow.restored import Restored, error_bars_of, restored


def has_error_bars(result: object) -> TypeGuard[Result]:
    return isinstance(result, Result) and result.summary.get("uncertainty") in ("laplace", "mcmc")


def predicted_std(problem: Problem, unknowns: Unknowns, result: Result, options: Options, backend: str) -> np.ndarray:
    """Of each reading of the problem, whose `unknowns` were taken from the result."""
    fit = restored(result, options, backend)
    bars = error_bars_of(result, fit)
    jacobian, has_rows = forecast_jacobian(problem, unknowns, fit, bars, options, backend)
    variance = bars.variance_of(jacobian, np.arange(len(jacobian.scale)), has_rows)
    if not np.isfinite(variance).all():
        raise SolverFailure
    return np.sqrt(variance)


def forecast_jacobian(
    problem: Problem, unknowns: Unknowns, fit: Restored, bars: ErrorBars, options: Options, backend: str
) -> tuple[AnyJacobian, bool]:
    """In the fit's parameters, and whether it can give its rows."""
    reader = reader_of(problem, options, backend)
    assert reader
    reader, unknowns = placed((reader.shared_out(), unknowns))
    predicted, state = reader.solve(unknowns)
    between = _interpolation(mesh_of(fit.problem), mesh_of(problem))
    forecast = Forecast(reader, unknowns, state, {name: between for name in unknowns if unknowns[name].ndim})
    space, dense = fit.prior.space, bars.posterior.rows is None
    has_rows = forecast.has_rows(space, len(predicted), dense)
    return forecast.jacobian(space, np.ones(len(predicted)), has_rows, dense and has_rows), has_rows


def _interpolation(old: Grid, new: Grid) -> Interpolation:
    """The same as `resampled` does."""
    if all(map(np.array_equal, old.coordinates, new.coordinates)):
        return ()
    lines = [(np.arange(len(a)), a, b) for a, b in zip(old.coordinates, new.coordinates, strict=False)]
    return tuple(np.maximum(1 - np.abs(np.interp(b, a, order)[:, None] - order), 0) for order, a, b in lines)

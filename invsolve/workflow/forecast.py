"""How sure the predictions are that a fit makes for another problem."""

from typing import TypeGuard

import numpy as np

from invsolve.inference.estimate import Rank
from invsolve.inference.forecast import Forecast, Interpolation
from invsolve.inference.forward import Unknowns
from invsolve.inference.linearise import AnyJacobian
from invsolve.inference.loop import SolverFailure
from invsolve.inference.spectral_forecast import spectral_variance
from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_names, stored_problem
from invsolve.parallel.sharding import placed
from invsolve.physics.inversion import inverse_problem
from invsolve.physics.models import reader_of
from invsolve.priors.joint import JointPrior
from invsolve.priors.space import Space
from invsolve.problem.footprint import MOST_EXACT
from invsolve.problem.grid import Grid
from invsolve.problem.options import Options
from invsolve.problem.problem import Problem, mesh_of
from invsolve.workflow.restored import error_bars_of, restored
from invsolve.workflow.start import stored_unknown


def has_error_bars(result: object) -> TypeGuard[Result]:
    return isinstance(result, Result) and result.summary.get("uncertainty") in ("laplace", "mcmc")


def predicted_std(
    problem: Problem, unknowns: Unknowns, result: Result, options: Options, backend: str
) -> tuple[np.ndarray, Rank | None]:
    """Of each reading of the problem, whose `unknowns` were taken from the result."""
    rank, fitted = None, stored_problem(result)
    if result.summary.get("preconditioner") == "spectral" and result.theta.size > MOST_EXACT:
        posed, (name,) = inverse_problem(fitted, options, backend).posed, stored_names(result)
        jacobian, has_rows = forecast_jacobian(
            problem, unknowns, fitted, JointPrior(posed.priors).space, False, options, backend
        )
        variance = spectral_variance(posed, stored_unknown(result, name, fitted.grid), jacobian, has_rows)
    else:
        fit = restored(result, options, backend, fitted)
        bars = error_bars_of(result, fit)
        jacobian, has_rows = forecast_jacobian(
            problem, unknowns, fitted, fit.prior.space, bars.is_dense, options, backend
        )
        variance, rank = bars.variance_of(jacobian, np.arange(len(jacobian.scale)), has_rows), bars.rank
    if not np.isfinite(variance).all():
        raise SolverFailure
    return np.sqrt(variance), rank


def forecast_jacobian(
    problem: Problem, unknowns: Unknowns, fitted: Problem, space: Space, dense: bool, options: Options, backend: str
) -> tuple[AnyJacobian, bool]:
    """In the parameters of the `fitted` problem, and whether it can give its rows."""
    reader = reader_of(problem, options, backend)
    assert reader
    reader, unknowns = placed((reader.shared_out(), unknowns))
    predicted, state = reader.solve(unknowns)
    between = _interpolation(mesh_of(fitted), mesh_of(problem))
    forecast = Forecast(reader, unknowns, state, {name: between for name in unknowns if unknowns[name].ndim})
    has_rows = forecast.has_rows(space, len(predicted), dense)
    return forecast.jacobian(space, np.ones(len(predicted)), has_rows, dense and has_rows), has_rows


def _interpolation(old: Grid, new: Grid) -> Interpolation:
    """The same as `resampled` does."""
    if all(map(np.array_equal, old.coordinates, new.coordinates)):
        return ()
    lines = [(np.arange(len(a)), a, b) for a, b in zip(old.coordinates, new.coordinates, strict=False)]
    return tuple(np.maximum(1 - np.abs(np.interp(b, a, order)[:, None] - order), 0) for order, a, b in lines)

"""`design`: where to measure next."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.inference.design import Candidates, Plan, choose_sensors, mean_variances
from invsolve.inference.forecast import Forecast
from invsolve.inference.forward import Unknowns
from invsolve.inference.loop import SolverFailure
from invsolve.inference.series_error import covariance
from invsolve.io.export.spreadsheet import table_as_csv
from invsolve.io.output import figure_beside, write_atomically
from invsolve.io.provenance import check_output_of
from invsolve.io.result import Result, load_result
from invsolve.io.stored_problem import stored_problem
from invsolve.parallel.devices import running_on
from invsolve.physics.models import model_of
from invsolve.problem.checks import require_count
from invsolve.problem.clocks import error_clock
from invsolve.problem.equation import FIELDS
from invsolve.problem.options import Options, PathLike, is_path
from invsolve.problem.prior import is_a_number
from invsolve.problem.problem import Problem, mesh_of, prior_of, schedule, setup, unknowns_of
from invsolve.problem.readings import Readings
from invsolve.problem.workload import work_to_fit
from invsolve.report.estimates import on_the_grid
from invsolve.report.forecast import about_the_fit
from invsolve.solvers.backends import choose_backend, with_fallback
from invsolve.workflow.candidates import (
    candidate_readings,
    candidate_rows,
    occasions_of,
    reaching,
    site_columns,
    sites_of,
)
from invsolve.workflow.forecast import forecast_jacobian, has_error_bars
from invsolve.workflow.inputs import as_problem, input_paths
from invsolve.workflow.restored import Restored, error_bars_of, restored
from invsolve.workflow.start import resampled
from invsolve.workflow.theta import given_unknowns, on_the_fitted_grid

_NOTHING = 1e-6  # of the variance
_MOST_FORECASTS = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """`sensors` holds columns x, y (z), best first, and x_ref, y_ref (z_ref) where any is read as a difference.

    `reduction` is the share of the mean posterior variance that is gone once each and those before it are read.
    `theta_std` is the posterior standard deviation with them all.
    If it aims at a forecast, `reduction` is the mean share of each prediction's variance, and `predicted_std` has two
    rows: their standard deviations now, and with the new sensors.
    """

    sensors: dict[str, np.ndarray]
    reduction: np.ndarray
    theta_std: np.ndarray
    predicted_std: np.ndarray | None = None


@with_fallback
def design(
    result: Result | PathLike,
    *,
    count: int = 3,
    candidates: object = None,
    forecast: Problem | PathLike | None = None,
    backend: str = "auto",
    device: str = "auto",
    out: PathLike | None = None,
) -> Design:
    """The next `count` sensors that most reduce the posterior variance, each read in every experiment of a fit.

    `candidates` is a table's file or columns x, y (z) and perhaps x_ref, y_ref (z_ref). Without it they are spread
    over the active grid. With a `forecast`, which is a problem as `forward` takes it, the variance is that of its
    predictions. With `out`, the positions are saved there as CSV, and a map beside it.
    """
    require_count("count", count, 1)
    options = Options(backend=backend, device=device)
    inputs = [Path(given) for given in (result, candidates) if is_path(given)]
    forecast = None if forecast is None else as_problem(forecast)
    inputs += [] if forecast is None else input_paths(options, forecast).values()
    files = None if out is None else design_files(result, out)
    result = result if isinstance(result, Result) else load_result(result)
    for path in files or ():
        check_output_of(result, path, inputs)
    if "data/factor" in result.arrays:
        raise InputError("sensors are planned only for point readings, and this is a resistivity survey")
    if "data/x" not in result.arrays or not result.settings.get("prior"):
        raise InputError("this result is not that of a fit to point readings: fit a problem file that has points")
    problem = stored_problem(result)
    if not has_error_bars(result):
        raise InputError(f"a design needs the fit's uncertainty, and it has {result.summary['uncertainty']}")
    warn(*about_the_fit(result, "design"))
    warn(*(f"the fit warned: {message}" for message in result.settings.get("input_warnings", ())))
    grid, rows = problem.grid, None if candidates is None else candidate_rows(problem, candidates)
    problem = problem if rows is None else reaching(problem, rows)
    sites = sites_of(problem, rows, count)
    if count > len(sites.sensor):
        raise InputError(f"count is {count}, but there are only {len(sites.sensor)} candidates")
    if forecast and not (forecast := on_the_fitted_grid(forecast, result)).data:
        raise InputError("the forecast has nothing to predict: give it [data] points, samples or flows")
    with running_on(device, work=work_to_fit(problem, len(sites.sensor) * len(setup(problem).experiments))) as hardware:
        try:
            plan, left, now = _plan(problem, result, sites, count, forecast, options, choose_backend(backend, hardware))
        except SolverFailure as error:
            raise InputError("a solve at this fit's estimate did not converge: design needs a sound fit") from error
    if plan.reduction[-1] < _NOTHING:
        warn("no candidate would tell anything of the unknowns, so those named are no better than any others")
    sensors = site_columns(mesh_of(problem), sites.chosen(np.array(plan.chosen)))
    stds = {}
    for name in (name for name in unknowns_of(problem) if name in FIELDS):
        share = resampled(on_the_grid(problem, left[name]), problem.grid.coordinates, grid)
        stds[name] = np.sqrt(share) * result.arrays.get(f"{name}_std", result.arrays["theta_std"])
    if files is not None:
        from invsolve.plots.design import plot_design  # Matplotlib is slow to import

        rounded = {name: np.char.mod("%.12g", values).astype(float) for name, values in sensors.items()}
        write_atomically(files[0], table_as_csv(rounded))
        plot_design(result, sensors, plan.reduction[-1], stds, files[1], bool(forecast))
    theta_std = next(iter(stds.values()), np.full(grid.shape, np.nan))
    predicted_std = None if now is None else np.array([now, now * np.sqrt(plan.left_of_aim)])
    return Design(sensors=sensors, reduction=plan.reduction, theta_std=theta_std, predicted_std=predicted_std)


def _plan(
    problem: Problem,
    result: Result,
    sites: Readings,
    count: int,
    forecast: Problem | None,
    options: Options,
    backend: str,
) -> tuple[Plan, Unknowns, np.ndarray | None]:
    """Also the share of each unknown's variance that is left, and the forecast's standard deviations until then."""
    fit = restored(result, options, backend, problem)
    bars, names, std = error_bars_of(result, fit), unknowns_of(problem), None
    aim = mean_variances(fit.prior, [name for name in names if not is_a_number(prior_of(problem, name))] or names)
    if forecast:
        jacobian, has_rows = forecast_jacobian(
            forecast, given_unknowns(forecast, result), problem, fit.prior.space, bars.is_dense, options, backend
        )
        if not has_rows or len(jacobian.scale) > _MOST_FORECASTS:
            raise InputError(f"a design aims at {_MOST_FORECASTS:,} predictions at most: keep those that matter")
        rows = jacobian.rows(np.arange(len(jacobian.scale)))
        variance = bars.posterior.variance_of(rows)
        if not variance.any():
            raise InputError("the forecast does not depend on the fit's unknowns, so no sensor can improve it")
        aim = np.asarray(rows) / np.sqrt(np.where(variance > 0, variance, np.inf))[:, None]  # each counts alike
        std = np.sqrt(bars.variance_along(rows))
    plan = choose_sensors(bars.posterior, _candidates(fit, result, sites, options, backend), count, aim)
    return plan, fit.prior.space.unknowns(plan.left), std


def _candidates(fit: Restored, result: Result, sites: Readings, options: Options, backend: str) -> Candidates:
    problem, occasions, shared = fit.problem, occasions_of(fit.problem), np.zeros(())
    readings, scale = candidate_readings(problem, sites, occasions, float(np.median(result.arrays["data/sigma"])))
    times = timing.time[np.tile(occasions.row, len(scale))] if (timing := schedule(problem)) else None
    if std := result.summary.get("series_sigma"):
        shared = std**2 * covariance(occasions.experiment, *(each[occasions.row] for each in error_clock(problem)))
    estimate = fit.prior.space.unknowns(fit.point.parameters)
    unknowns, model = (
        {name: estimate[name] for name in unknowns_of(problem)},
        model_of(problem, options, backend, readings, times),
    )
    return Candidates(Forecast(model, unknowns, fit.point.response.state), scale, shared)


def design_files(result: Result | PathLike, out: PathLike) -> tuple[Path, Path]:
    """The table, and the map beside it, which must not replace the figure of a fit."""
    out = Path(out)
    if out.suffix.lower() != ".csv":
        raise InputError(f"the positions are written as CSV: end the name {out} with .csv")
    figure = out.with_suffix(".png")
    is_own = is_path(result) and figure_beside(Path(result)).resolve() == figure.resolve()
    if is_own or out.with_suffix(".h5").exists():
        figure = figure.with_stem(f"{out.stem}-design")
    return out, figure

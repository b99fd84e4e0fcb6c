"""`design`: where to measure next."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.inference.design import Plan, Sensors, choose_sensors
from invsolve.inference.loop import SolverFailure
from invsolve.io.export.spreadsheet import table_as_csv
from invsolve.io.output import figure_beside, write_atomically
from invsolve.io.provenance import check_output_of
from invsolve.io.result import Result, load_result
from invsolve.io.stored_problem import stored_problem
from invsolve.parallel.devices import running_on
from invsolve.physics.inversion import alike_of, family_of
from invsolve.physics.models import model_of
from invsolve.physics.steady.from_problem import readings_of
from invsolve.priors.joint import JointPrior
from invsolve.problem.checks import require_count
from invsolve.problem.clocks import error_clock
from invsolve.problem.grid import active_cells
from invsolve.problem.options import Options, PathLike, is_path
from invsolve.problem.prior import is_a_number
from invsolve.problem.problem import Problem, mesh_of, priors_of, schedule, unknowns_of
from invsolve.problem.readings import Readings, series_of
from invsolve.report.estimates import on_the_grid
from invsolve.solvers.backends import choose_backend, with_fallback
from invsolve.status import Status
from invsolve.workflow.candidates import (
    candidate_readings,
    candidate_rows,
    occasions_of,
    reaching,
    site_columns,
    sites_of,
)
from invsolve.workflow.start import resampled, stored_unknown

_NOTHING = 1e-6  # of the variance


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """`sensors` holds columns x, y (z), best first, and x_ref, y_ref (z_ref) where any is read as a difference.

    `reduction` is the share of the mean posterior variance that is gone once each and those before it are read.
    `theta_std` is the posterior standard deviation with them all.
    """

    sensors: dict[str, np.ndarray]
    reduction: np.ndarray
    theta_std: np.ndarray


@with_fallback
def design(
    result: Result | PathLike,
    *,
    count: int = 3,
    candidates: object = None,
    backend: str = "auto",
    device: str = "auto",
    out: PathLike | None = None,
) -> Design:
    """The next `count` sensors that most reduce the posterior variance, each read in every experiment of a fit.

    `candidates` is a table's file or columns x, y (z) and perhaps x_ref, y_ref (z_ref). Without it they are spread
    over the active grid. With `out`, the positions are saved there as CSV, and a map beside it.
    """
    require_count("count", count, 1)
    options = Options(backend=backend, device=device)
    inputs = [Path(given) for given in (result, candidates) if is_path(given)]
    files = None if out is None else design_files(result, out)
    result = result if isinstance(result, Result) else load_result(result)
    for path in files or ():
        check_output_of(result, path, inputs)
    if "data/factor" in result.arrays:
        raise InputError("sensors are planned only for point readings, and this is a resistivity survey")
    if "data/x" not in result.arrays or not result.settings.get("prior"):
        raise InputError("this result is not that of a fit to point readings: fit a problem file that has points")
    problem = stored_problem(result)
    if result.summary["uncertainty"] != "laplace":
        raise InputError(f"a design needs the fit's uncertainty, and it has {result.summary['uncertainty']}")
    if result.status != Status.CONVERGED:
        warn(f"the fit did not converge (its status is {result.status}), so the design rests on a poor estimate")
    warn(*(f"the fit warned: {message}" for message in result.settings.get("input_warnings", ())))
    grid, rows = problem.grid, None if candidates is None else candidate_rows(problem, candidates)
    problem = problem if rows is None else reaching(problem, rows)
    sites = sites_of(problem, rows, count)
    if count > len(sites.sensor):
        raise InputError(f"count is {count}, but there are only {len(sites.sensor)} candidates")
    with running_on(device) as hardware:
        plan = _plan(problem, result, sites, count, options, choose_backend(backend, hardware))
    if plan.reduction[-1] < _NOTHING:
        warn("no candidate would tell anything of the unknowns, so those named are no better than any others")
    sensors = site_columns(mesh_of(problem), sites.chosen(np.array(plan.chosen)))
    stds = {name: on_the_grid(problem, plan.std[name]) for name in unknowns_of(problem)}
    for name, std in stds.items():
        stds[name] = np.where(active_cells(grid), resampled(std, problem.grid.coordinates, grid), np.nan)
    if files is not None:
        from invsolve.plots.design import plot_design  # Matplotlib is slow to import

        rounded = {name: np.char.mod("%.12g", values).astype(float) for name, values in sensors.items()}
        write_atomically(files[0], table_as_csv(rounded))
        plot_design(result, sensors, plan.reduction[-1], stds, files[1])
    return Design(sensors=sensors, reduction=plan.reduction, theta_std=next(iter(stds.values())))


def _plan(problem: Problem, result: Result, sites: Readings, count: int, options: Options, backend: str) -> Plan:
    """It is the fields whose variance is lowered, or if there are none the numbers."""
    arrays, priors, occasions = result.arrays, priors_of(problem), occasions_of(problem)
    readings, scale = candidate_readings(problem, sites, occasions, float(np.median(arrays["data/sigma"])))
    counted = (1 - arrays.get("data/held_out", 0)) * arrays.get("data/weight", 1)
    times = timing.time[np.tile(occasions.row, len(scale))] if (timing := schedule(problem)) else None
    fitted = Sensors(model_of(problem, options, backend), np.sqrt(counted) / arrays["data/sigma"])
    trials = Sensors(model_of(problem, options, backend, readings, times), scale)
    if timing:
        series, (time, soonness) = series_of(readings_of(problem)), error_clock(problem)
        fitted = fitted._replace(series=series, time=time, soonness=soonness, alike=alike_of(problem))
        trials = trials._replace(
            series=occasions.experiment, time=time[occasions.row], soonness=soonness[occasions.row]
        )
    prior = JointPrior({name: family_of(problem, name, stated) for name, stated in priors.items()})
    estimate = {name: stored_unknown(result, name, mesh_of(problem)) for name in priors}
    targets = [name for name, stated in priors.items() if not is_a_number(stated)] or list(priors)
    try:
        return choose_sensors(prior, estimate, fitted, trials, count, targets, result.summary.get("series_sigma"))
    except SolverFailure as error:
        raise InputError("a solve at this fit's estimate did not converge: design needs a sound fit") from error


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

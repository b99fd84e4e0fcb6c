"""`design`: where to measure next."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.inference.design import Sensors, choose_sensors
from invsolve.inference.loop import SolverFailure
from invsolve.io.export.spreadsheet import table_as_csv
from invsolve.io.output import figure_beside, write_atomically
from invsolve.io.provenance import check_output_of
from invsolve.io.result import Result, load_result
from invsolve.io.stored_problem import stored_problem
from invsolve.parallel.devices import running_on
from invsolve.physics.steady.from_problem import equation_of, readings_of
from invsolve.physics.steady.inversion import family_of
from invsolve.physics.steady.survey import Survey
from invsolve.priors.joint import JointPrior
from invsolve.problem.checks import require_count
from invsolve.problem.grid import active_cells
from invsolve.problem.options import Options, PathLike, is_path
from invsolve.solvers.backends import choose_backend, with_fallback
from invsolve.status import Status
from invsolve.workflow.candidates import candidate_readings, site_columns, sites_of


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
    problem = stored_problem(result)
    if "theta_std" not in result.arrays:
        raise InputError(f"a design needs the fit's uncertainty, and it has {result.summary['uncertainty']}")
    if result.status != Status.CONVERGED:
        warn(f"the fit did not converge (its status is {result.status}), so the design rests on a poor estimate")
    warn(*(f"the fit warned: {message}" for message in result.settings.get("input_warnings", ())))
    sites = sites_of(problem, candidates, count)
    if count > len(sites.sensor):
        raise InputError(f"count is {count}, but there are only {len(sites.sensor)} candidates")
    readings, scale = candidate_readings(problem, sites, float(np.median(result.arrays["data/sigma"])))
    arrays, name = result.arrays, result.settings["unknown"]
    counted = (1 - arrays.get("data/held_out", 0)) * arrays.get("data/weight", 1)
    with running_on(device) as hardware:
        equation = equation_of(problem, options, choose_backend(backend, hardware))
        fitted = Sensors(Survey.of(equation, readings_of(problem)), np.sqrt(counted) / arrays["data/sigma"])
        prior, trials = JointPrior({name: family_of(problem, problem.prior)}), Survey.of(equation, readings)
        try:
            plan = choose_sensors(prior, {name: result.theta}, fitted, Sensors(trials, scale), count)
        except SolverFailure as error:
            raise InputError("a solve at this fit's estimate did not converge: design needs a sound fit") from error

    sensors = site_columns(problem.grid, sites.chosen(np.array(plan.chosen)))
    std = np.where(active_cells(problem.grid), plan.std[name], np.nan)
    if files is not None:
        from invsolve.plots.design import plot_design  # Matplotlib is slow to import

        rounded = {name: np.char.mod("%.12g", values).astype(float) for name, values in sensors.items()}
        write_atomically(files[0], table_as_csv(rounded))
        plot_design(result, sensors, plan.reduction[-1], std, files[1])
    return Design(sensors=sensors, reduction=plan.reduction, theta_std=std)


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

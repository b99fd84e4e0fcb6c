"""`design`: where to measure next."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from invsolve.api.modelling import survey_of
from invsolve.api.outputs import check_outputs
from invsolve.errors import InputError
from invsolve.inference.bayes.design import choose_sensors
from invsolve.inference.bayes.posterior import Posterior, laplace
from invsolve.inference.priors.family import Choice, Family
from invsolve.io.output import write_atomically
from invsolve.io.problem_file import read_rows
from invsolve.io.result import Result, load_result
from invsolve.io.stored_problem import stored_problem
from invsolve.models.jacobian import Jacobian, sensor_fields
from invsolve.models.survey import Survey
from invsolve.problem.checks import require_count
from invsolve.problem.equation import table
from invsolve.problem.grid import active_cells
from invsolve.problem.layout import FREE, interior
from invsolve.problem.options import Options, PathLike, is_path
from invsolve.problem.positions import coordinates_of, holding_cells, locate
from invsolve.problem.prior import blocks_along
from invsolve.problem.readings import Readings
from invsolve.problem.rows import PLACES, as_rows
from invsolve.problem.tables import Problem, setup
from invsolve.solvers.backends import choose_backend
from invsolve.solvers.devices import running_on

_LATTICE_POINTS = 600


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """`sensors` holds columns x, y (z), best first, and x_ref, y_ref (z_ref) where readings are differences.

    `reduction` is the share of the mean posterior variance that is gone once each and those before it are read.
    `theta_std` is the posterior standard deviation with them all.
    """

    sensors: dict[str, np.ndarray]
    reduction: np.ndarray
    theta_std: np.ndarray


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

    `candidates` is a table's file or columns x, y (z); without it they are spread over the active grid.
    With `out`, the positions are saved there as CSV, and a map beside it.
    """
    require_count("count", count, 1)
    options = Options(backend=backend, device=device)
    check_outputs(out, [Path(given) for given in (result, candidates) if is_path(given)])
    result = result if isinstance(result, Result) else load_result(result)
    problem = stored_problem(result)
    if "theta_std" not in result.arrays:
        raise InputError(f"a design needs the fit's uncertainty, and it has {result.summary['uncertainty']}")
    positions = _lattice(problem, count) if candidates is None else _listed(problem, candidates)
    if count > len(positions):
        raise InputError(f"count is {count}, but there are only {len(positions)} candidates")
    readings, scale = _candidate_readings(problem, positions, float(np.median(result.arrays["data/sigma"])))
    with running_on(device) as hardware:
        survey = survey_of(problem, options, choose_backend(backend, hardware))
        trials = Survey.of(survey.equation, readings, blocks_along(problem.prior, problem.grid.axes))
        weights = survey.summed(active_cells(problem.grid))
        plan = choose_sensors(_posterior(problem, result, survey), trials, scale, weights, count)

    sensors = coordinates_of(problem.grid, positions[plan.chosen])
    references = readings.reference.reshape(scale.shape)[plan.chosen, 0]
    if references[0] >= 0:
        sensors |= {f"{a}_ref": v for a, v in coordinates_of(problem.grid, readings.positions[references]).items()}
    totals = np.array([np.vdot(weights, variance) for variance in plan.variances])
    std = np.where(active_cells(problem.grid), survey.theta(np.sqrt(plan.variances[-1])), np.nan)
    chosen = Design(sensors=sensors, reduction=1 - totals[1:] / totals[0], theta_std=std)
    if out is not None:
        lines = [
            ",".join(sensors),
            *(",".join(f"{v:.12g}" for v in row) for row in zip(*sensors.values(), strict=True)),
        ]
        write_atomically(Path(out), "\n".join([*lines, ""]).encode())
        from invsolve.plots.design import plot_design

        plot_design(result, chosen.sensors, chosen.reduction[-1], std, Path(out).with_suffix(".png"))
    return chosen


def _posterior(problem: Problem, result: Result, survey: Survey) -> Posterior:
    prior, active = problem.prior, active_cells(problem.grid)
    family = Family.of(survey, prior.kind or "", prior.smoothness)
    choice = Choice(**family.stated(prior), noise=1.0)  # type: ignore[arg-type]
    cells = survey.summed(active)
    totals = survey.summed(np.where(active, result.theta, 0))
    parameters = np.where(cells > 0, totals / np.maximum(cells, 1), choice.mean)
    scale = (1 - result.arrays.get("data/held_out", 0)) / result.arrays["data/sigma"]
    fields, sensors = survey.respond(parameters).fields, sensor_fields(survey, parameters)
    return laplace(Jacobian(survey, parameters, fields, sensors, scale), family.covariance(choice))  # type: ignore[arg-type]


def _lattice(problem: Problem, count: int) -> np.ndarray:
    """Evenly spread grid points where u is unknown, and where there is no well or sensor yet."""
    grid, (_, layout, readings) = problem.grid, setup(problem)
    assert readings is not None
    vacant = interior(layout.kind) == FREE
    vacant[holding_cells(grid, readings.positions)] = False
    if wells := table(problem.equation, "wells"):
        vacant[holding_cells(grid, locate(grid, wells))] = False
    thinning = min(max(_LATTICE_POINTS, 4 * count) / max(vacant.sum(), 1), 1) ** (1 / vacant.ndim)
    lines = [np.unique(np.linspace(0, n - 1, max(math.floor(n * thinning), 2)).round().astype(int)) for n in grid.shape]
    points = np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, vacant.ndim)
    return points[vacant[*points.T]].astype(float)


def _listed(problem: Problem, candidates: object) -> np.ndarray:
    table = read_rows(Path(candidates), PLACES, problem.grid)[0] if is_path(candidates) else candidates
    return np.unique(locate(problem.grid, as_rows("candidates", table, PLACES)), axis=0)


def _candidate_readings(problem: Problem, positions: np.ndarray, sigma: float) -> tuple[Readings, np.ndarray]:
    """Each candidate in each experiment, with 1/sigma. Where all are differences, it is from the nearest sensor."""
    grid, (experiments, _, known) = problem.grid, setup(problem)
    assert known is not None
    reference = np.full(len(positions), -1)
    if (known.reference >= 0).all():
        gaps = np.array([np.linalg.norm((known.positions - position) * grid.spacing, axis=1) for position in positions])
        reference = len(positions) + np.where(gaps > 0, gaps, np.inf).argmin(axis=1)
    scale = np.full((len(positions), len(experiments)), 1 / sigma)
    if wells := table(problem.equation, "wells"):  # a well's own cell gives no reading that the grid resolves
        cells, pumped = (
            np.ravel_multi_index(holding_cells(grid, p), grid.shape) for p in (positions, locate(grid, wells))
        )
        for number, name in enumerate(experiments):
            scale[np.isin(cells, pumped[np.isin(wells.labels(), (name, ""))]), number] = 0
    sensor, experiment = np.indices(scale.shape).reshape(2, -1)
    return Readings(np.concatenate([positions, known.positions]), experiment, sensor, reference[sensor]), scale

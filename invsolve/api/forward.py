"""`forward`: solving a problem whose fields are known."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from invsolve.errors import InputError, warn
from invsolve.inference.forward import Unknowns
from invsolve.io.result import Result, load_result
from invsolve.io.stored_problem import stored_grid
from invsolve.outputs import check_outputs, write_outputs
from invsolve.parallel.devices import describe_run, running_on
from invsolve.parallel.sharding import gathered, leads, require_same
from invsolve.physics.steady.from_problem import baseline_of, equation_of, observations_of, readings_of
from invsolve.physics.steady.poisson import Poisson
from invsolve.physics.steady.survey import Survey
from invsolve.problem.anchoring import is_floating, refuse_imbalance
from invsolve.problem.checks import frozen_array, require_shape
from invsolve.problem.contrasts import about_contrasts
from invsolve.problem.grid import active_cells, describe_cell, describe_extent
from invsolve.problem.labelled import Label, in_grid_order
from invsolve.problem.mistakes import about_labels, about_values
from invsolve.problem.options import Options, PathLike, is_path
from invsolve.problem.problem import Problem, refuse_unknown_sides, setup, unknown_field
from invsolve.problem.warnings import about_the_problem
from invsolve.report.assembly import Findings, assemble, data_arrays, solution_of
from invsolve.report.residuals import residual_summary
from invsolve.solvers.backends import choose_backend, with_fallback
from invsolve.solvers.verdict import Outcome
from invsolve.status import Status
from invsolve.workflow.inputs import as_problem, files_read, input_paths


@with_fallback
def forward(
    problem: Problem | PathLike,
    *,
    theta: Result | PathLike | ArrayLike | None = None,
    solver: str = "red-black",
    backend: str = "auto",
    device: str = "auto",
    devices: int | str = 1,
    dtype: str = "float64",
    out: PathLike | None = None,
) -> Result:
    """Solve for u, and predict the readings. A field that is "unknown" comes from `theta`: a fit, its file, or θ.

    With `out`, the result is saved there and its figure beside it.
    """
    began = time.perf_counter()
    options = Options(solver=solver, backend=backend, device=device, devices=devices, dtype=dtype)
    problem = as_problem(problem)
    inputs = input_paths(options, problem)
    if is_path(theta):
        inputs["theta"] = Path(theta)
    check_outputs(out, inputs.values())
    theta = load_result(inputs["theta"]) if "theta" in inputs else theta
    read = files_read(inputs, problem)
    theta, labels = in_grid_order("theta", theta, problem.grid.coordinates)
    theta = np.asarray(theta) if labels else theta
    unknown, unknowns = unknown_field(problem), _unknowns(problem, theta)
    told = warn(*about_the_problem(problem), *_about_theta(problem, theta, labels, unknowns))
    experiments = len(setup(problem).experiments)
    if devices != 1 and experiments == 1:
        raise InputError("this problem is one experiment, and cannot be split across devices: use devices 1")
    with running_on(device, devices) as hardware:
        ran_on, out = describe_run(hardware), out if leads() else None
        equation = equation_of(problem, options, choose_backend(backend, hardware))
        require_same((equation, unknowns, repr(equation.method)))
        shared = equation.shared_out()
        solved = _solve(shared, unknowns)
        outcome = jax.tree.map(lambda values: gathered(values)[:experiments], solved)
        arrays = {"u": solution_of(equation, outcome.u)} | ({"theta": unknowns[unknown]} if unknown else {})
        status = Status.CONVERGED if outcome.converged.all() else Status.SOLVER_FAILED
        summary: dict[str, Any] = {"status": status, "readings": 0}
        summary |= dict.fromkeys(("optimizer", "cost", "chi2", "sigma", "sweeps")) | {"steps": 0}
        if problem.data is not None:
            fitted_prior = theta.settings.get("prior", {}) if isinstance(theta, Result) else {}
            median = fitted_prior.get("median", problem.prior.median)
            columns, agreement = _compared(problem, Survey.of(shared, readings_of(problem)), solved.u, median)
            arrays, summary = arrays | data_arrays(problem, columns), summary | agreement
    if status == Status.SOLVER_FAILED:
        told += warn(status.message)
    summary |= {"command": "forward", "model": options.model, "solver": solver, "dtype": dtype}
    summary |= {"backend": equation.method.backend} | ran_on
    summary |= {"iterations": outcome.iterations.max(), "residual": outcome.residual.max(), "warnings": told}
    summary |= {"fallback_solves": outcome.fallback.sum()}
    settings = {name: value for name, value in asdict(options).items() if name in summary and name != "steps"}
    result = assemble(problem, Findings(arrays, summary | {"seconds": time.perf_counter() - began}, settings), read)
    write_outputs(result, out)
    return result


@jax.jit
def _solve(equation: Poisson, unknowns: Unknowns) -> Outcome:
    outcome = equation.outcomes(*equation.system(unknowns))
    return outcome._replace(u=outcome.u.astype(float))


def _unknowns(problem: Problem, theta: Any) -> Unknowns:
    refuse_unknown_sides(problem)
    grid, unknown = problem.grid, unknown_field(problem)
    if unknown is None and theta is not None:
        raise InputError('theta gives the unknown field, but this problem has none: make one of them "unknown"')
    if unknown is None:
        return {}
    if theta is None:
        raise InputError(f"the {unknown} is unknown: give it a value or a file, or take it from a fit with --theta")
    if isinstance(theta, Result):
        if theta.settings.get("unknown") != unknown:
            raise InputError(f"theta is not an estimate of the {unknown}, which is what this problem lacks")
        fitted = stored_grid(theta)
        require_shape("theta", fitted.shape, grid.shape)
        if fitted != grid:
            theirs, ours = (f"{each.centering}s on {describe_extent(each)}" for each in (fitted, grid))
            raise InputError(f"theta was fitted on {theirs}, but this problem has {ours}: give both the same [grid]")
        theta = theta.theta
    field = frozen_array("theta", theta)
    require_shape("theta", field.shape, grid.shape)
    missing = active_cells(grid) & ~np.isfinite(field)
    if missing.any():
        index = tuple(np.argwhere(missing)[0])
        raise InputError(f"theta has no value at {describe_cell(grid, index)}, which is active in this problem")
    experiments, layout, _ = setup(problem)
    if unknown == "source" and is_floating(layout):
        refuse_imbalance(grid, layout, field, experiments, "with theta as the source, ")
    return {unknown: np.where(active_cells(grid), field, 0.0)}


def _about_theta(problem: Problem, theta: Any, labels: tuple[Label, ...], unknowns: Unknowns) -> Iterator[str]:
    if theta is not None and not isinstance(theta, Result):
        yield from about_labels(problem.grid, labels, "theta")
        for key, values in unknowns.items():
            yield from about_values(problem.grid, key, np.asarray(values), "theta")
    if "coefficient" in unknowns:  # beyond these limits κ would overflow
        yield from about_contrasts(problem, np.exp(np.clip(unknowns["coefficient"], -300, 300)))


def _compared(
    problem: Problem, survey: Survey, fields: jax.Array, median: float | None
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The columns of /data, and how well they agree."""
    data, predicted = observations_of(problem), np.asarray(survey.readings({}, fields))
    observed, baseline, unknown = data.value, baseline_of(problem), unknown_field(problem)
    if baseline is not None and median is not None and unknown is not None:
        uniform = np.full(problem.grid.shape, median if unknown == "source" else np.log(median))
        observed = observed - baseline + np.asarray(survey.predict({unknown: uniform}))
    sigma = np.full(len(observed), np.nan) if data.sigma is None else data.sigma
    errors = predicted - observed
    agreement = {"readings": len(errors)}
    if not np.isnan(observed).all():
        agreement = residual_summary(problem, errors, sigma, data.used) | {"rms": np.sqrt(np.mean(errors**2))}
    return {"observed": observed, "predicted": predicted, "sigma": sigma}, agreement

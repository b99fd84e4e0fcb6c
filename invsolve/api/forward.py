"""`forward`: solving a problem whose fields are known."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from invsolve.errors import InputError, warn
from invsolve.inference.forward import Response, Unknowns
from invsolve.inference.loop import SolverFailure
from invsolve.io.result import Result, load_result
from invsolve.io.stored_problem import stored_priors
from invsolve.outputs import check_outputs, write_outputs
from invsolve.parallel.devices import describe_run, running_on
from invsolve.parallel.sharding import gathered, leads, placed, require_same
from invsolve.physics.further import further_models, with_further_data
from invsolve.physics.models import Model, Solved, is_superposed, model_of, solution_of
from invsolve.physics.resistivity.from_problem import resistivity_of
from invsolve.physics.resistivity.imaging import measured, relative_errors, scaled
from invsolve.physics.steady.from_problem import baseline_of, equation_of, observations_of, readings_of
from invsolve.physics.steady.poisson import Poisson
from invsolve.physics.steady.survey import Survey
from invsolve.priors.family import as_theta
from invsolve.problem.equation import LOGARITHMIC
from invsolve.problem.labelled import in_grid_order
from invsolve.problem.options import Options, PathLike, is_path
from invsolve.problem.problem import Problem, further_of, priors_of, schedule, setup, survey_of
from invsolve.problem.warnings import about_the_problem
from invsolve.problem.workload import work_to_solve
from invsolve.report.assembly import Findings, assemble, data_arrays
from invsolve.report.estimates import field_arrays, numbers_summary
from invsolve.report.forecast import about_the_fit, forecast_summary
from invsolve.report.further import about_the_directions, further_summary
from invsolve.report.model import model_summary
from invsolve.report.pumping import about_the_cone
from invsolve.report.residuals import residual_summary
from invsolve.report.resistivity import in_ohm_metres, survey_summary
from invsolve.report.solution import u_and_budget
from invsolve.report.warnings import about_the_rank
from invsolve.solvers.backends import choose_backend, with_fallback
from invsolve.solvers.verdict import Outcome
from invsolve.status import Status
from invsolve.workflow.forecast import has_error_bars, predicted_std
from invsolve.workflow.inputs import as_problem, files_read, input_paths
from invsolve.workflow.theta import about_theta, given_unknowns, on_the_fitted_grid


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
    error_bars: bool = True,
    out: PathLike | None = None,
) -> Result:
    """Solve for u, and predict the readings. What is "unknown" comes from `theta`: a fit, its file, or θ.

    If the fit has error bars, so have the predictions, in "data/predicted_std". Without `error_bars` it is quicker.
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
    problem = on_the_fitted_grid(problem, theta)
    theta, labels = in_grid_order("theta", theta, problem.grid.coordinates)
    theta = np.asarray(theta) if labels else theta
    unknowns = given_unknowns(problem, theta)
    told = warn(*about_the_problem(problem), *about_theta(problem, theta, labels, unknowns))
    if devices != 1 and len(setup(problem).experiments) == 1 and not (schedule(problem) or survey_of(problem)):
        raise InputError("this problem is one experiment, and cannot be split across devices: use devices 1")
    rows = theta.summary["readings"] if error_bars and has_error_bars(theta) and "data/row" in theta.arrays else 0
    with running_on(device, devices, work_to_solve(problem, rows)) as hardware:
        ran_on, out, backend = describe_run(hardware), out if leads() else None, choose_backend(backend, hardware)
        solve = _over_a_survey if survey_of(problem) else _at_points
        outcome, arrays, agreement, complaints = solve(problem, options, backend, unknowns, theta)
        if error_bars and problem.data and unknowns and has_error_bars(theta) and outcome.converged.all():
            stds, forecasts, doubts = _forecasts(problem, options, backend, unknowns, theta, arrays)
            arrays, agreement, complaints = arrays | stds, agreement | forecasts, complaints + doubts
    status = Status.CONVERGED if outcome.converged.all() else Status.SOLVER_FAILED
    arrays = field_arrays(problem, unknowns) | arrays
    summary: dict[str, Any] = {"status": status, "readings": 0} | numbers_summary(problem, unknowns, {})
    summary |= dict.fromkeys(("optimizer", "cost", "chi2", "sigma", "sweeps")) | {"steps": 0} | agreement
    told += warn(*complaints)
    if status == Status.SOLVER_FAILED:
        told += warn(status.message)
    summary |= {"command": "forward", "model": options.model, "solver": solver, "dtype": dtype}
    summary |= {"backend": backend} | ran_on
    summary |= {"iterations": outcome.iterations.max(), "residual": outcome.residual.max(), "warnings": told}
    summary |= {"fallback_solves": outcome.fallback.sum()}
    settings = {name: value for name, value in asdict(options).items() if name in summary and name != "steps"}
    result = assemble(problem, Findings(arrays, summary | {"seconds": time.perf_counter() - began}, settings), read)
    write_outputs(result, out)
    return result


_Found = tuple[Outcome, dict[str, np.ndarray], dict[str, Any], list[str]]  # the solves, arrays, summary and warnings


def _at_points(problem: Problem, options: Options, backend: str, unknowns: Unknowns, theta: Any) -> _Found:
    solve = _superposed if is_superposed(problem) else _by_experiment
    solved, outcome, model, (predicted, state) = solve(problem, options, backend, unknowns)
    u, budget = u_and_budget(problem, unknowns, solved)
    outcome = outcome._replace(converged=outcome.converged & np.isfinite(predicted).all())
    if model is None:
        return outcome, {"u": u}, budget, []
    given = placed((unknowns, solved.u - setup(problem).layout.level)) if further_of(problem) else ()
    further = [placed(each).read(*given) for each in further_models(problem, options, backend, solves=False)]
    medians = _at_the_medians(problem, theta, unknowns)
    columns, agreement = _compared(problem, model, np.concatenate([predicted, *further]), medians)
    arrays, summary = {"u": u} | data_arrays(problem, columns), agreement | model_summary(problem, model) | budget
    complaints = list(about_the_cone(problem, model, unknowns, state))
    if flows := further_of(problem).get("flows"):
        complaints += about_the_directions(flows, arrays["flows/predicted"])
    return outcome, arrays, summary, complaints


def _forecasts(
    problem: Problem, options: Options, backend: str, unknowns: Unknowns, fit: Result, arrays: dict[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], dict[str, Any], list[str]]:
    """The predictions are of use even if their error bars cannot be had."""
    try:
        std, rank = predicted_std(problem, unknowns, fit, options, backend)
    except (SolverFailure, InputError) as error:
        return {}, {}, [f"the predictions have no error bars: {str(error) or 'a solve for them did not converge'}"]
    stds = data_arrays(problem, {"predicted_std": std})
    summary = forecast_summary(problem, arrays | stds, fit.summary.get("degrees"))
    return stds, summary, [*about_the_fit(fit, "forecast"), *about_the_rank(rank)]


def _over_a_survey(problem: Problem, options: Options, backend: str, unknowns: Unknowns, _: Any) -> _Found:
    model, (observed, factors) = resistivity_of(problem, options, backend), measured(problem, backend)
    require_same((model, unknowns, repr(model.equation.method)))
    predicted, outcome = placed(model.shared_out()).solve(placed(unknowns))
    error = np.full(len(observed), np.nan) if (given := relative_errors(problem)) is None else given
    columns = in_ohm_metres({"sigma": error}, (observed, factors), predicted)
    residuals = (scaled(columns["predicted"], observed) - scaled(observed, observed)) / error
    summary = survey_summary(problem, columns, residuals) | model_summary(problem, model)
    return jax.tree.map(gathered, outcome._replace(u=None)), data_arrays(problem, columns), summary, []


_Solved = tuple[Solved, Outcome, Model | None, Response]  # u, how the solves went, and any readings


def _by_experiment(problem: Problem, options: Options, backend: str, unknowns: Unknowns) -> _Solved:
    equation = equation_of(problem, options, backend)
    require_same((equation, unknowns, repr(equation.method)))
    shared = equation.shared_out()
    solved = _solve(shared, unknowns)
    outcome = jax.tree.map(lambda values: gathered(values)[: len(setup(problem).experiments)], solved)
    survey = Survey.of(shared, readings_of(problem)) if problem.data else None
    response = Response(survey.readings(unknowns, solved.u) if survey else jax.numpy.zeros(0))
    return Solved(equation.completed(unknowns, outcome.u)), outcome, survey, response


def _superposed(problem: Problem, options: Options, backend: str, unknowns: Unknowns) -> _Solved:
    model = model_of(problem, options, backend)
    require_same((model, unknowns, repr(model.equation.method)))
    model = placed(model.shared_out())
    response = model.solve(placed(unknowns))
    outcome = jax.tree.map(gathered, response.state.wells._replace(u=None))
    return solution_of(problem, options, model, unknowns, response.state), outcome, model, response


@jax.jit
def _solve(equation: Poisson, unknowns: Unknowns) -> Outcome:
    outcome = equation.outcomes(*equation.system(unknowns))
    return outcome._replace(u=outcome.u.astype(float))


def _at_the_medians(problem: Problem, theta: Any, unknowns: Unknowns) -> Unknowns:
    """The uniform medium that a baseline stands for, if the fit or the problem states it."""
    fitted = stored_priors(theta) if isinstance(theta, Result) else {}
    medians: dict[str, Any] = {
        name: fitted.get(name, {}).get("median", prior.median) for name, prior in priors_of(problem).items()
    }
    if None in medians.values():
        return {}
    return {name: np.full(np.shape(unknowns[name]), as_theta(medians[name], name in LOGARITHMIC)) for name in medians}


def _compared(
    problem: Problem, model: Model, predicted: np.ndarray, uniform: Unknowns
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The columns of all the readings, and how well they agree."""
    data, baseline = observations_of(problem), baseline_of(problem)
    observed = data.value
    if baseline is not None and uniform:
        observed = observed - baseline + np.asarray(model.predict(uniform))
    sigma = np.full(len(observed), np.nan) if data.sigma is None else data.sigma
    errors = predicted[: len(observed)] - observed
    agreement = {"readings": len(errors)}
    if not np.isnan(observed).all():
        agreement = residual_summary(problem, errors, errors / sigma, sigma, data.used)
    data = with_further_data(problem, data._replace(value=observed, sigma=sigma))
    columns = {"observed": data.value, "predicted": predicted, "sigma": np.asarray(data.sigma)}
    return columns, agreement | further_summary(problem, columns, data.used)

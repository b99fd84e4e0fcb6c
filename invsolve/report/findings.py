"""An estimate as a result's arrays and summary."""

import json
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from invsolve.inference.estimate import Estimate
from invsolve.inference.intervals import interval
from invsolve.inference.series_error import separated
from invsolve.physics.inversion import Inversion
from invsolve.physics.models import Solved, solution_of
from invsolve.physics.pumping.model import Pumping
from invsolve.physics.resistivity.imaging import measured
from invsolve.physics.resistivity.model import Resistivity
from invsolve.physics.steady.survey import Survey
from invsolve.physics.steady.whole_field import WholeField
from invsolve.problem.further import by_kind
from invsolve.problem.options import Options
from invsolve.problem.outliers import robust_std
from invsolve.problem.prior import Prior, is_a_number, keys_of
from invsolve.problem.problem import Problem, further_of, prior_of, priors_of, rows_of, survey_of, unknowns_of
from invsolve.report.assembly import Findings, data_arrays
from invsolve.report.estimates import field_arrays, numbers_summary, spread_arrays
from invsolve.report.further import about_the_further, further_summary
from invsolve.report.model import model_summary
from invsolve.report.pumping import about_the_cone
from invsolve.report.residuals import outliers, residual_summary
from invsolve.report.resistivity import in_ohm_metres, survey_summary
from invsolve.report.solution import u_and_budget
from invsolve.report.warnings import about_the_intervals, about_the_rank, after_fitting


def findings_of(
    problem: Problem, options: Options, backend: str, inversion: Inversion, whole: Estimate, is_at_odds: bool
) -> Findings:
    """`is_at_odds` says that the data was already found to disagree with the problem."""
    posed, model, *_ = inversion
    (estimate, shared, series_sigma), data = separated(posed, whole), posed.data
    unknowns, uncertainty, (predicted, state) = estimate.unknowns, estimate.uncertainty, estimate.response
    unknowns = {name: unknowns[name] for name in unknowns_of(problem)}
    columns = {"observed": data.value, "predicted": np.asarray(predicted), "sigma": estimate.sigma}
    if shared is not None:
        columns["series_error"] = shared
    if options.holdout:
        columns["held_out"] = (~data.used).astype(np.int8)
    if options.loss == "huber":
        columns["weight"] = estimate.weight
    errors, leverage, held_out_variance = columns["predicted"] - data.value, np.zeros(len(data.value)), None
    # Nothing is known of the error that a held-out series shares.
    residuals = (errors + columns.get("series_error", 0)) / np.hypot(estimate.sigma, ~data.used * (series_sigma or 0))
    arrays, own = field_arrays(problem, unknowns), by_kind(problem, len(errors))["data"]
    if isinstance(model, Resistivity):
        columns = in_ohm_metres(columns, measured(problem, backend), model.apparent(state))
        agreement = survey_summary(problem, columns, residuals)
    else:
        agreement = residual_summary(problem, *(each[own] for each in (errors, residuals, estimate.sigma, data.used)))
        agreement |= further_summary(problem, columns, data.used)
    budget: dict[str, Any] = {}
    if isinstance(model, Survey | Pumping):
        arrays["u"], budget = u_and_budget(problem, unknowns, solution_of(problem, options, model, unknowns, state))
    elif isinstance(model, WholeField):
        solved = Solved(np.array(predicted).reshape(1, *problem.grid.shape))
        arrays["u"], budget = u_and_budget(problem, unknowns, solved)
    arrays |= data_arrays(problem, columns) | {f"history/{key}": values for key, values in estimate.history.items()}
    if not isinstance(uncertainty, str):
        std, samples, held_out_variance = uncertainty.std, uncertainty.samples, uncertainty.held_out_variance
        # A bound keeps θ from following a reading as far as its leverage says.
        leverage = leverage if estimate.on_bounds or uncertainty.leverage is None else uncertainty.leverage
        arrays |= spread_arrays(problem, "std", std) | (spread_arrays(problem, "samples", samples) if samples else {})
    intervals = {
        name: interval(estimate, name, posed.priors[name]) for name in unknowns if posed.priors[name].grid is None
    }
    chosen_sigma = float(estimate.sigma[0]) if data.sigma is None else None

    summary: dict[str, Any] = {
        "status": estimate.status,
        **numbers_summary(problem, unknowns, intervals),
        "optimizer": estimate.optimizer,
        "preconditioner": posed.preconditioner,
        "backend": backend,
        "loss": options.loss,
        **model_summary(problem, model),
        **_prior_summary(priors_of(problem), estimate.priors, None if series_sigma else chosen_sigma),
        "sigma_source": estimate.sigma_source,
        **({"series_sigma": series_sigma} if series_sigma else {}),
        "prior_rounds": estimate.rounds,
        "prior_settled": estimate.settled,
        **agreement,
        **budget,
        "steps": len(estimate.history["loss"]),
        "cost": estimate.cost,
        "freedom": None if np.isnan(estimate.freedom) else estimate.freedom,
        "uncertainty": f"none, as {uncertainty}" if isinstance(uncertainty, str) else "laplace",
        "matrix_free": estimate.matrix_free,
        "on_bounds": estimate.on_bounds,
        "outliers": outliers(rows_of(problem), residuals[own], leverage[own], estimate.weight[own]),
    }
    if options.loss == "huber":
        summary["robust_chi2"] = robust_std(residuals[data.used]) ** 2
    if options.holdout and survey_of(problem):
        summary["holdout"]["experiments"] = options.holdout
    if held_out_variance is not None and "holdout" in summary:
        misses = (errors / estimate.sigma)[~data.used] ** 2 / (1 + held_out_variance)
        summary["holdout"]["predictive_chi2"] = np.mean(misses[: summary["holdout"]["readings"]])
    first, *further = unknowns_of(problem)
    if isinstance(model, WholeField):
        summary["backend"] = model.equation.method.backend
        summary["weight_source"] = "cross-validation" if prior_of(problem, first).weight is None else "given"
        if options.sweeps is not None:
            summary["distance_from_converged"] = _distance_from_converged(model, estimate, backend)
    missed = 0.0 if shared is None else float(np.sqrt(np.mean(shared[own][data.used[own]] ** 2)))
    suspects = about_the_further(problem, inversion, estimate, leverage)
    # The degrees of freedom are those of all the readings together.
    pooled = {"readings": int(data.used.sum()), "chi2": np.mean(residuals[data.used] ** 2)}
    judged = summary | pooled if further_of(problem) else summary
    summary["warnings"] = [
        *suspects,
        *after_fitting(problem, judged, options, is_at_odds or bool(suspects)),
        *about_the_intervals(problem, intervals),
        *about_the_rank(None if isinstance(uncertainty, str) else uncertainty.rank),
        *about_the_cone(problem, model, unknowns, state, missed if missed > estimate.sigma[0] else None),
    ]
    priors: dict[str, Any] = {"priors": {name: keys_of(estimate.priors[name]) for name in further}} if further else {}
    if not isinstance(uncertainty, str):
        summary |= {"averaged_priors": len(uncertainty.mixture)} if uncertainty.mixture else {}
        summary |= {"rank": uncertainty.rank.sums} if uncertainty.rank else {}
        if not uncertainty.mixture and (degrees := [estimate.degrees.get(name) for name in intervals]) and all(degrees):
            summary["degrees"] = min(filter(None, degrees))
        priors |= {"mixture": uncertainty.mixture} if uncertainty.mixture else {}
    return Findings(arrays, summary, {"prior": keys_of(estimate.priors[first])} | priors)


def _distance_from_converged(swept: WholeField, estimate: Estimate, backend: str) -> float:
    """‖u − u∞‖/‖u∞‖ at the estimate, where u∞ solves the equation."""
    equation = replace(swept.equation, method=replace(swept.equation.method, sweeps=None, backend=backend))
    u, converged = jax.device_get((estimate.response, WholeField(equation).solve(estimate.unknowns)))
    return float(np.linalg.norm(u.predicted - converged.predicted) / np.linalg.norm(converged.predicted))


def _prior_summary(given: dict[str, Prior], used: dict[str, Prior], chosen_sigma: float | None) -> dict[str, Any]:
    """The priors in full, which keys of them were chosen, and the lines that state those choices in a problem file.

    That of a number has no say unless the user gave it one, so there is nothing of it to keep.
    """
    first, chosen, tables, priors = next(iter(given)), list[str](), list[str](), {}
    for name, stated in given.items():
        is_uniform = stated.kind == "uniform"
        keys = {key: value for key, value in keys_of(stated if is_uniform else used[name]).items() if value is not None}
        if name == first or not is_a_number(stated):
            priors[name] = keys
        if not is_uniform:
            prefix = "" if name == first else f"{name}."
            chosen += [prefix + key for key in keys if getattr(stated, key) is None and key != "smoothness"]
            lines = (f"{key} = {_as_toml(value)}" for key, value in keys.items())
            tables.append("\n".join([f"[{f'prior.{prefix}'.rstrip('.')}]", *lines]))
    if chosen_sigma is not None:
        chosen.append("sigma")
        tables.insert(0, f"sigma = {_as_toml(chosen_sigma)}  # under [data]")
    summary = {"prior": priors.pop(first), "weight": used[first].weight, "chosen": chosen}
    return summary | {"prior_toml": "\n\n".join(tables)} | ({"priors": priors} if priors else {})


def _as_toml(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return repr(float(f"{value:.6g}")) if isinstance(value, float) else json.dumps(value)

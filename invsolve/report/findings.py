"""An estimate as a result's arrays and summary."""

import json
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from invsolve.inference.estimate import Estimate, InverseProblem
from invsolve.parallel.sharding import gathered
from invsolve.physics.steady.from_problem import equation_of
from invsolve.physics.steady.whole_field import WholeField
from invsolve.problem.options import Options
from invsolve.problem.outliers import robust_std
from invsolve.problem.prior import Prior, keys_of
from invsolve.problem.problem import Problem, setup
from invsolve.report.assembly import Findings, data_arrays, solution_of
from invsolve.report.residuals import outliers, residual_summary
from invsolve.report.warnings import after_fitting


def findings_of(
    problem: Problem, options: Options, backend: str, posed: InverseProblem, estimate: Estimate, is_at_odds: bool
) -> Findings:
    """`is_at_odds` says that the data was already found to disagree with the problem."""
    ((name, theta),), data, uncertainty = estimate.unknowns.items(), posed.data, estimate.uncertainty
    predicted, prior = np.asarray(estimate.response.predicted), estimate.priors[name]
    columns = {"observed": data.value, "predicted": predicted, "sigma": estimate.sigma}
    if options.holdout:
        columns["held_out"] = (~data.used).astype(np.int8)
    if options.loss == "huber":
        columns["weight"] = estimate.weight
    arrays = {"theta": theta, "u": _u(problem, options, backend, estimate)} | data_arrays(problem, columns)
    arrays |= {f"history/{key}": values for key, values in estimate.history.items()}
    errors, leverage, held_out_variance = predicted - data.value, None, None
    residuals = errors / estimate.sigma
    if not isinstance(uncertainty, str):
        std, samples, leverage, held_out_variance, _ = uncertainty
        arrays |= {"theta_std": std[name]} | ({"theta_samples": samples[name]} if samples else {})

    summary: dict[str, Any] = {
        "status": estimate.status,
        "optimizer": estimate.optimizer,
        "preconditioner": posed.preconditioner,
        "backend": backend,
        "loss": options.loss,
        **_prior_summary(problem.prior, prior, float(estimate.sigma[0]) if data.sigma is None else None),
        "sigma_source": estimate.sigma_source,
        "prior_rounds": estimate.rounds,
        "prior_settled": estimate.settled,
        **residual_summary(problem, errors, estimate.sigma, data.used),
        "steps": len(estimate.history["loss"]),
        "cost": estimate.cost,
        "freedom": None if np.isnan(estimate.freedom) else estimate.freedom,
        "uncertainty": f"none, as {uncertainty}" if leverage is None else "laplace",
        "matrix_free": estimate.matrix_free,
        "on_bounds": estimate.on_bounds,
        # A bound keeps θ from following a reading as far as its leverage says.
        "outliers": outliers(problem, residuals, None if estimate.on_bounds else leverage, estimate.weight),
    }
    if options.loss == "huber":
        summary["robust_chi2"] = robust_std(residuals[data.used]) ** 2
    if held_out_variance is not None:
        summary["holdout"]["predictive_chi2"] = np.mean(residuals[~data.used] ** 2 / (1 + held_out_variance))
    if isinstance(posed.forward, WholeField):
        summary["backend"] = posed.forward.equation.method.backend
        summary["weight_source"] = "cross-validation" if problem.prior.weight is None else "given"
        if options.sweeps is not None:
            summary["distance_from_converged"] = _distance_from_converged(posed.forward, estimate, backend)
    summary["warnings"] = list(after_fitting(problem, summary, options, is_at_odds))
    return Findings(arrays, summary, {"prior": keys_of(prior)})


def _u(problem: Problem, options: Options, backend: str, estimate: Estimate) -> np.ndarray:
    predicted, fields = estimate.response
    if fields is None:
        return np.array(predicted).reshape(problem.grid.shape)
    return solution_of(equation_of(problem, options, backend), gathered(fields)[: len(setup(problem).experiments)])


def _distance_from_converged(swept: WholeField, estimate: Estimate, backend: str) -> float:
    """‖u − u∞‖/‖u∞‖ at the estimate, where u∞ solves the equation."""
    equation = replace(swept.equation, method=replace(swept.equation.method, sweeps=None, backend=backend))
    u, converged = jax.device_get((estimate.response, WholeField(equation).solve(estimate.unknowns)))
    return float(np.linalg.norm(u.predicted - converged.predicted) / np.linalg.norm(converged.predicted))


def _prior_summary(given: Prior, used: Prior, chosen_sigma: float | None) -> dict[str, Any]:
    """The prior in full, which keys of it were chosen, and the lines that state those choices in a problem file."""
    prior = {key: value for key, value in keys_of(used).items() if value is not None}
    chosen = [key for key in prior if getattr(given, key) is None and key not in ("kind", "smoothness")]
    lines = ["[prior]", *(f"{key} = {_as_toml(value)}" for key, value in prior.items())]
    if chosen_sigma is not None:
        chosen.append("sigma")
        lines = [f"sigma = {_as_toml(chosen_sigma)}  # under [data]", "", *lines]
    return {"prior": prior, "weight": used.weight, "chosen": chosen, "prior_toml": "\n".join(lines)}


def _as_toml(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return repr(float(f"{value:.6g}")) if isinstance(value, float) else json.dumps(value)

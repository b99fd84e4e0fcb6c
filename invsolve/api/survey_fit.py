"""A fit in data space: to point readings, or to a field under any prior but the plain smooth one."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from invsolve.inference.bayes.estimate import Estimate, Method
from invsolve.inference.bayes.recovery import recover
from invsolve.inference.bayes.search import Progress
from invsolve.inference.journal import Journal
from invsolve.inference.noise import robust_std
from invsolve.inference.whole_field import Start
from invsolve.io.progress import Show
from invsolve.parallel.sharding import require_same
from invsolve.physics.steady.from_problem import data_arrays, observations_of, solution_of, survey_of
from invsolve.problem.options import Options
from invsolve.problem.problem import Problem, prior_kind
from invsolve.report import warnings as cautions
from invsolve.report.assembly import Findings
from invsolve.report.prior import prior_summary
from invsolve.report.residuals import outliers, residual_summary


def fit_survey(
    problem: Problem, options: Options, backend: str, show: Show, journal: Journal, start: Start | None
) -> Findings:
    data = observations_of(problem, options.holdout)
    optimizer, prior = options.optimizer or "gauss-newton", replace(problem.prior, kind=prior_kind(problem))
    method = Method(optimizer, options.steps, options.loss, options.samples, options.seed)

    def on_progress(progress: Progress) -> None:
        done = progress.fraction * (0.9 if progress.stage == "fitting" else 0.5)
        show(f"{progress.stage}: step {progress.steps}, cost {progress.cost:.6g}", done)

    survey = survey_of(problem, options, backend)
    require_same((survey, data, method, start and start.theta, repr((prior, survey.equation.method))))
    estimate = recover(survey, data, prior, method, on_progress, journal, start and start.theta)
    arrays = {"theta": estimate.theta, "u": solution_of(problem, estimate.fields)}
    columns = {"observed": estimate.observed, "predicted": estimate.predicted, "sigma": estimate.sigma}
    if options.holdout:
        columns["held_out"] = (~data.used).astype(np.int8)
    if options.loss == "huber":
        columns["weight"] = estimate.weight
    arrays |= data_arrays(problem, columns)
    arrays |= {f"history/{name}": values for name, values in estimate.history.items()}
    errors, leverage, doubt = estimate.predicted - estimate.observed, None, None
    residuals = errors / estimate.sigma
    if not isinstance(estimate.uncertainty, str):
        arrays["theta_std"], samples, leverage, doubt = estimate.uncertainty
        if samples is not None:
            arrays["theta_samples"] = samples

    summary: dict[str, Any] = {
        "status": estimate.status,
        "optimizer": optimizer,
        "backend": backend,
        "loss": options.loss,
        **_choices(problem, estimate, data.sigma is None),
        **residual_summary(problem, errors, estimate.sigma, data.used),
        "steps": len(estimate.history["loss"]),
        "cost": estimate.cost,
        "freedom": None if leverage is None else leverage.sum(),
        "uncertainty": "laplace" if leverage is not None else f"none, as {estimate.uncertainty}",
        "matrix_free": estimate.matrix_free,
        "on_bounds": estimate.on_bounds,
        # A bound keeps θ from following a reading as far as its leverage says.
        "outliers": outliers(problem, residuals, None if estimate.on_bounds else leverage, estimate.weight),
    }
    if options.loss == "huber":
        summary["robust_chi2"] = robust_std(residuals[data.used]) ** 2
    if doubt is not None:
        summary["holdout"]["predictive_chi2"] = np.mean(residuals[~data.used] ** 2 / (1 + doubt))
    summary["warnings"] = list(cautions.after_survey_fit(problem, summary, options))
    return Findings(arrays, summary, {"prior": asdict(estimate.prior)})


def _choices(problem: Problem, estimate: Estimate, noise_chosen: bool) -> dict[str, Any]:
    source = "likelihood" if noise_chosen else "given"
    if estimate.at_noise_floor:
        source = "floor"
    summary = prior_summary(problem.prior, estimate.prior, float(estimate.sigma[0]) if noise_chosen else None)
    return summary | {"sigma_source": source, "prior_rounds": estimate.rounds, "prior_settled": estimate.settled}

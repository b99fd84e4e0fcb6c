"""A fit to u on the whole grid under the smooth prior, by Optax in scaled spectral variables."""

from dataclasses import asdict, replace

import jax
import numpy as np

from invsolve.inference.journal import Journal
from invsolve.inference.whole_field import Progress, Start, recover
from invsolve.io.progress import Show
from invsolve.physics.steady.from_problem import equation_of
from invsolve.physics.steady.poisson import Poisson
from invsolve.problem.choices import OPTIMIZERS
from invsolve.problem.options import FEWEST_POINTS, Options
from invsolve.problem.problem import Problem, has_field, is_plain, observed_field, prior_kind
from invsolve.report import warnings as cautions
from invsolve.report.assembly import Findings
from invsolve.report.prior import prior_summary
from invsolve.workflow.inputs import make_model


def suits_field_fit(problem: Problem, options: Options) -> bool:
    prior = problem.prior
    plain_prior = prior_kind(problem) == "smooth" and prior.bounds is None and prior.blocks_x is None
    plain_options = options.optimizer != "gauss-newton" and options.loss == "squared"
    plain_options &= not options.samples and not options.holdout
    return has_field(problem) and plain_prior and plain_options and min(problem.grid.shape) >= FEWEST_POINTS


def fit_field(
    problem: Problem, options: Options, backend: str, show: Show, journal: Journal, start: Start | None
) -> Findings:
    observed, optimizer = observed_field(problem), options.optimizer or OPTIMIZERS[0]
    assert observed is not None and problem.data is not None
    model = _model(problem, options, backend)

    def on_progress(progress: Progress) -> None:
        show(f"step {progress.steps}, chi² {progress.chi2:.4g}", progress.fraction)

    data = replace(problem.data, field=observed)
    estimate = recover(model, data, problem.prior, optimizer, options.steps, on_progress, journal, start)
    arrays = {"theta": estimate.theta, "u": estimate.u, "data/observed": observed, "data/predicted": estimate.u}
    arrays |= {"data/sigma": np.full(observed.shape, estimate.sigma)}
    arrays |= {f"history/{name}": values for name, values in estimate.history.items()}
    readings = int(np.count_nonzero(~np.isnan(observed)))
    summary = {
        "status": estimate.status,
        "optimizer": optimizer,
        "backend": model.method.backend,
        "readings": readings,
        "steps": len(estimate.history["loss"]),
        **{name: getattr(estimate, name) for name in ("cost", "chi2", "sigma", "sigma_source", "freedom")},
        **prior_summary(problem.prior, estimate.prior, None if data.sigma else estimate.sigma),
        "weight_source": "cross-validation" if problem.prior.weight is None else "given",
        "warnings": list(cautions.after_field_fit(estimate, readings)),
    }
    if options.sweeps is not None:
        summary["distance_from_converged"] = _distance_from_converged(model, estimate.theta, estimate.u, backend)
    return Findings(arrays, summary, {"prior": asdict(estimate.prior)})


def _model(problem: Problem, options: Options, backend: str) -> Poisson:
    if not is_plain(problem):
        return equation_of(problem, options, backend)
    model = make_model(problem.grid, problem.equation, options, backend)
    if model.unknown == "source" or options.sweeps is None:
        return model
    return replace(model, method=replace(model.method, backend="jax"))  # only it differentiates plain sweeps in κ


def _distance_from_converged(model: Poisson, theta: np.ndarray, u: np.ndarray, backend: str) -> float:
    """‖u − u∞‖/‖u∞‖ at the estimate, where u∞ solves the equation."""
    converged = replace(model, method=replace(model.method, sweeps=None, backend=backend))
    solution = np.asarray(jax.jit(Poisson.predict)(converged, theta))
    return float(np.linalg.norm(u - solution) / np.linalg.norm(solution))

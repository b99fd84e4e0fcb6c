"""A fit's cost, its estimate and its error bars, built again from its result alone."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError
from invsolve.inference.error_bars import ErrorBars
from invsolve.inference.estimate import InverseProblem
from invsolve.inference.linearise import Lineariser
from invsolve.inference.mixture import from_records
from invsolve.inference.objective import HUBER, Objective, Point
from invsolve.inference.series_error import Curves
from invsolve.io.result import Result
from invsolve.physics.inversion import inverse_problem
from invsolve.priors.joint import JointPrior
from invsolve.problem.further import by_kind
from invsolve.problem.options import Options
from invsolve.problem.problem import Problem, mesh_of, survey_of, unknowns_of
from invsolve.problem.rows import FURTHER
from invsolve.workflow.start import stored_unknown


class Restored(NamedTuple):
    problem: Problem
    posed: InverseProblem
    prior: JointPrior  # stated in full
    objective: Objective  # without any bounds
    point: Point  # the estimate, without its dual
    precision: np.ndarray  # of each reading, lowered where Huber's loss discounted it


def restored(result: Result, options: Options, backend: str, problem: Problem) -> Restored:
    """`problem` is the result's own, perhaps on a wider grid."""
    settings = result.settings
    options = replace(options, optimizer="gauss-newton", **{name: settings[name] for name in ("loss", "holdout")})
    posed = inverse_problem(problem, options, backend).posed
    if any(family.is_variation for family in posed.priors.values()):
        raise InputError("this fit's prior is total variation, which is not Gaussian: fit again under another prior")
    data, curves, shared = posed.data, posed.model_error, result.summary.get("series_sigma", 0.0)
    if isinstance(curves, Curves):
        posed = posed._replace(priors=posed.priors | {curves.name: curves.family(shared)})
    sigma, weight = (_by_reading(result, name) for name in ("error" if survey_of(problem) else "sigma", "weight"))
    weight = weight if len(weight) else np.ones(len(sigma))

    prior, threshold = JointPrior(posed.priors), np.float64(HUBER if options.loss == "huber" else math.inf)
    means = {name: np.float64(member.mean) for name, member in prior.first.items()}
    observed, covariance = np.nan_to_num(data.value), prior.covariance(prior.first)
    objective = Objective(posed.forward, prior.space, observed, data.used / sigma, threshold, means, covariance)
    estimate = {name: stored_unknown(result, name, mesh_of(problem)) for name in unknowns_of(problem)}
    point, precision = objective.at(prior.parameters(estimate)), objective.precision * np.sqrt(weight)
    if curves:
        errors = curves.fitted(observed - np.asarray(point.response.predicted), precision, shared)
        point = objective.at(prior.parameters(estimate | {curves.name: errors}))
    return Restored(problem, posed, prior, objective, point, precision)


def error_bars_of(result: Result, fit: Restored) -> ErrorBars:
    """As the fit had them."""
    prior, data, summary = fit.prior, fit.posed.data, result.summary
    doubted = np.zeros(len(data.used), bool)
    doubted[by_kind(fit.problem, len(doubted))["data"]] = summary["sigma_source"] in ("likelihood", "floor")
    lineariser = Lineariser(fit.posed.forward, prior, data, 1)
    bars = ErrorBars(prior, prior.first, lineariser, fit.objective, fit.point, fit.precision, doubted)
    bars.mixture = from_records(result.settings.get("mixture", ()))
    return bars


def _by_reading(result: Result, column: str) -> np.ndarray:
    """Of u, of samples and of flows, without the gaps in a field."""
    arrays = result.arrays
    groups = [group for group in ("data", *FURTHER) if f"{group}/{column}" in arrays]
    return np.concatenate([[], *(arrays[f"{g}/{column}"][~np.isnan(arrays[f"{g}/observed"])] for g in groups)])

"""A fit's cost and its estimate, built again from its result alone."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invsolve.errors import InputError
from invsolve.inference.estimate import InverseProblem
from invsolve.inference.objective import HUBER, Objective, Point
from invsolve.inference.series_error import Curves
from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_problem
from invsolve.physics.inversion import inverse_problem
from invsolve.priors.joint import JointPrior
from invsolve.problem.options import Options
from invsolve.problem.problem import Problem, has_field, mesh_of, unknowns_of
from invsolve.workflow.start import stored_unknown


class Restored(NamedTuple):
    problem: Problem
    posed: InverseProblem
    prior: JointPrior  # stated in full
    objective: Objective  # without any bounds
    point: Point  # the estimate, without its dual
    precision: np.ndarray  # of each reading, lowered where Huber's loss discounted it


def restored(result: Result, options: Options, backend: str, problem: Problem | None = None) -> Restored:
    """`problem` is the result's own, perhaps on a wider grid."""
    problem, settings = problem or stored_problem(result), result.settings
    options = replace(options, optimizer="gauss-newton", loss=settings["loss"], holdout=settings["holdout"])
    posed = inverse_problem(problem, options, backend).posed
    if any(family.is_variation for family in posed.priors.values()):
        raise InputError("this fit's prior is total variation, which is not Gaussian: fit again under another prior")
    data, curves, shared = posed.data, posed.model_error, result.summary.get("series_sigma", 0.0)
    if isinstance(curves, Curves):
        posed = posed._replace(priors=posed.priors | {curves.name: curves.family(shared)})
    sigma = np.ones(len(data.used)) if data.sigma is None else data.sigma
    sigma, weight = np.array(sigma if data.own_sigma is None else data.own_sigma), np.ones(len(sigma))
    for values, name in ((sigma, "error" if "data/error" in result.arrays else "sigma"), (weight, "weight")):
        if (stored := result.arrays.get(f"data/{name}")) is not None:
            stored = stored[~np.isnan(result.arrays["data/observed"])] if has_field(problem) else stored
            values[: len(stored)] = stored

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

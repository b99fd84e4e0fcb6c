"""Where a fit to readings begins: the best uniform θ, the nominal sigmas, and what is left to choose."""

import math
from typing import NamedTuple

import numpy as np

from invsolve.inference.bayes.estimate import Observations
from invsolve.inference.bayes.likelihood import usual_length
from invsolve.inference.bayes.objective import HUBER, Objective
from invsolve.inference.uniform import uniform_theta
from invsolve.physics.steady.survey import Survey
from invsolve.priors.covariance import Independent
from invsolve.priors.family import Choice, Family
from invsolve.problem.anchoring import balancing_source, scale_is_arbitrary
from invsolve.problem.outliers import outlier_scores, repeats
from invsolve.problem.prior import Prior

_NOISE_FLOOR = {"float64": 1e-5, "float32": 1e-3}  # of the readings' size: cleaner data is beyond the solver
_GROSS = 20  # in outlier_scores


class Outset(NamedTuple):
    choice: Choice  # as stated, or else a first guess
    free: set[str]  # the parts of it that the data must decide
    nominal: Objective  # before any choice
    sigma: np.ndarray  # as given, or else the RMS misfit of the uniform θ
    noise_floor: float  # in those sigmas
    repeated: np.ndarray  # the readings that are copies of earlier ones


def theta_bounds(family: Family, prior: Prior) -> tuple[float, float]:
    low, high = prior.bounds or (-math.inf, math.inf)
    return family.as_theta(low), family.as_theta(high)


def set_out(survey: Survey, on_devices: Survey, data: Observations, family: Family, prior: Prior, loss: str) -> Outset:
    """`survey` is for the host to read, and `on_devices` is the same one, shared out for solving."""
    equation, layout, bounds = survey.equation, survey.equation.laid_out, theta_bounds(family, prior)

    # Huber's loss is not there yet to keep a gross error from deciding the start and the scale of the noise.
    sound = data.used
    for values in (data.value, data.baseline):
        if loss == "huber" and values is not None:
            sound = sound & (outlier_scores(values, survey.reference >= 0) < _GROSS)

    def predict(theta: float) -> np.ndarray:
        return np.asarray(on_devices.respond(np.full(survey.shape, theta)).predicted)

    def best_uniform(readings: np.ndarray) -> float:
        weights = sound / (1.0 if data.sigma is None else data.sigma)
        theta = uniform_theta(lambda theta: (predict(theta) - readings) * weights, family.logarithmic)
        return float(np.clip(theta, *bounds))

    stated = family.stated(prior)
    if family.balance is not None:
        stated["mean"] = balancing_source(layout)
    elif family.logarithmic and scale_is_arbitrary(layout, np.asarray(equation.known)):
        stated.setdefault("mean", float(np.clip(0.0, *bounds)))
    elif data.baseline is not None and "mean" not in stated:
        stated["mean"] = best_uniform(data.baseline)
    free = {"mean", "scale", "length"} - set(stated)
    if data.sigma is None:
        free.add("noise")
    mean = best_uniform(data.value) if "mean" in free else stated["mean"]
    choice = Choice(mean, stated.get("scale", 1.0), stated.get("length", usual_length(family)), noise=1.0)

    uniform = predict(mean)
    observed = data.value if data.baseline is None else data.value - data.baseline + uniform
    level = (survey.reference < 0) * layout.level
    floor = _NOISE_FLOOR[equation.method.dtype] * (_rms((observed - level)[sound]) or 1.0)
    unit = max(floor, np.nan_to_num(_rms((observed - uniform)[sound])))
    sigma = np.full(len(observed), unit) if data.sigma is None else data.sigma
    threshold = np.full(len(observed), HUBER if loss == "huber" else math.inf)
    covariance = Independent(np.float64(1), survey.shape)
    nominal = Objective(on_devices, observed, data.used / sigma, threshold, np.float64(mean), covariance)
    repeated = repeats(survey.experiment, survey.sensor, survey.reference, data.value)
    return Outset(choice, free, nominal, sigma, floor / unit, repeated)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))

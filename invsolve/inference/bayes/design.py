"""Where new sensors most lower the total posterior variance, chosen one after another.

The posterior's leading directions rank every candidate cheaply. The best few are then worked out exactly.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import scipy.linalg
from jax import Array

from invsolve.inference.bayes.curvature import Curvature, SolverFailure
from invsolve.inference.bayes.posterior import Posterior
from invsolve.parallel.memory import working_bytes
from invsolve.physics.steady.jacobian import Jacobian, sensor_fields
from invsolve.physics.steady.survey import Survey

_DIRECTIONS = 160  # of the posterior, by which candidates are ranked
_FINALISTS = 5  # candidates worked out exactly, for each sensor placed
_MOST_AT_ONCE = 600  # candidates whose fields are held together


class Plan(NamedTuple):
    chosen: list[int]
    variances: list[np.ndarray]  # before the first new sensor, and after each


def choose_sensors(
    posterior: Posterior, candidates: Survey, scale: np.ndarray, weights: np.ndarray, count: int
) -> Plan:
    """`candidates` reads each candidate in each experiment, and `scale` is 1/sigma by candidate and experiment.

    `weights` is how much each parameter's variance counts.
    """
    curvature, readings = posterior.curvature, np.arange(scale.size).reshape(scale.shape)

    def jacobian(numbers: np.ndarray) -> Jacobian:
        survey, known = candidates.chosen(readings[numbers].ravel()), curvature.jacobian
        sensors = sensor_fields(survey, known.parameters)
        return replace(known, survey=survey, sensors=sensors, scale=jax.device_put(scale[numbers].ravel()))

    basis = _leading_directions(curvature, weights)
    at_once = np.clip(working_bytes() // (32 * curvature.jacobian.fields[0].size), 1, _MOST_AT_ONCE)
    batches = np.array_split(np.arange(len(scale)), math.ceil(len(scale) / at_once))
    responses = np.concatenate([_responses(jacobian(batch), basis) for batch in batches]).reshape(*scale.shape, -1)
    if not np.isfinite(responses).all():
        raise SolverFailure
    flat = basis.reshape(len(basis), -1)
    overlap, spread = (flat * weights.ravel()) @ flat.T, np.eye(len(basis))

    plan = Plan([], [posterior.variance])
    learnt = np.zeros((0, weights.size))  # U, where the posterior covariance is by now less UᵀU
    for _ in range(count):
        gains = _rough_gains(responses, spread, overlap)
        ranked: list[int] = np.argsort(-gains).tolist()
        finalists = [number for number in ranked if number not in plan.chosen][:_FINALISTS]
        lessons = {number: _lesson(curvature, jacobian(np.array([number])), learnt) for number in finalists}
        best = finalists[int(np.argmax([np.sum(lesson**2 @ weights.ravel()) for lesson in lessons.values()]))]
        plan.chosen.append(best)
        plan.variances.append(np.maximum(plan.variances[-1] - np.sum(lessons[best] ** 2, 0).reshape(weights.shape), 0))
        learnt = np.concatenate([learnt, lessons[best]])
        spread = np.linalg.inv(np.linalg.inv(spread) + responses[best].T @ responses[best])
    return plan


def _leading_directions(curvature: Curvature, weights: np.ndarray) -> np.ndarray:
    """The rows of B, with BᵀB near the posterior covariance: Nyström's method after one power iteration."""
    count = min(_DIRECTIONS, int(np.count_nonzero(weights)))
    trials = np.random.default_rng(0).standard_normal((count, *weights.shape)) * (weights > 0)
    trials = np.linalg.qr((np.asarray(_covary(curvature, trials)) * weights).reshape(count, -1).T)[0].T
    images = np.asarray(_covary(curvature, trials.reshape(count, *weights.shape))).reshape(count, -1)
    values, vectors = np.linalg.eigh(trials @ images.T)
    kept = values > 1e-10 * values[-1]
    return ((vectors[:, kept] / np.sqrt(values[kept])).T @ images).reshape(-1, *weights.shape)


def _rough_gains(responses: np.ndarray, spread: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    seen = responses @ spread
    doubt = np.eye(responses.shape[1]) + seen @ responses.mT
    return np.sum(np.linalg.solve(doubt, seen) * (seen @ overlap), axis=(1, 2))


def _lesson(curvature: Curvature, jacobian: Jacobian, learnt: np.ndarray) -> np.ndarray:
    """The rows that these readings would add to `learnt`."""
    rows = jacobian.rows(np.arange(len(jacobian.scale)))
    flat = np.asarray(rows).reshape(len(rows), -1)
    covaried = np.asarray(_covary(curvature, rows)).reshape(flat.shape) - (flat @ learnt.T) @ learnt
    root = np.linalg.cholesky(np.eye(len(flat)) + covaried @ flat.T)
    return scipy.linalg.solve_triangular(root, covaried, lower=True)


@jax.jit
def _covary(curvature: Curvature, fields: Array) -> Array:
    return jax.lax.map(lambda field: curvature.solve(field)[0], fields)


@jax.jit
def _responses(jacobian: Jacobian, changes: Array) -> Array:
    return jax.lax.map(jacobian.apply, changes).T

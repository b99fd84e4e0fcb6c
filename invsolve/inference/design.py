"""Where new sensors most lower the total posterior variance, chosen one after another.

The posterior's leading directions rank every candidate cheaply. The best few are then worked out exactly.
"""

import math
from typing import NamedTuple

import jax
import numpy as np
import scipy.linalg
from jax import Array

from invsolve.inference.curvature import Curvature
from invsolve.inference.forward import Forward, Unknowns
from invsolve.inference.linearise import ScaledJacobian, linearised
from invsolve.inference.loop import SolverFailure
from invsolve.inference.objective import Point
from invsolve.inference.posterior import laplace
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import placed
from invsolve.priors.joint import JointPrior

_DIRECTIONS = 160  # of the posterior, by which candidates are ranked
_FINALISTS = 5  # candidates worked out exactly, for each sensor placed
_MOST_AT_ONCE = 600  # candidates whose fields are held together


class Sensors(NamedTuple):
    """`scale` is 1/sigma for each reading. For candidates it has a row for each, and their readings run by rows."""

    forward: Forward
    scale: np.ndarray


class Plan(NamedTuple):
    chosen: list[int]
    reduction: np.ndarray  # the share of the variance that is gone with each, and those before it
    std: Unknowns  # with them all


def choose_sensors(prior: JointPrior, estimate: Unknowns, fitted: Sensors, candidates: Sensors, count: int) -> Plan:
    """`prior` is stated in full. The candidates' model must be able to use the state of the fitted one."""
    space, weights, scale = prior.space, prior.cell_counts(), candidates.scale
    parameters, readings = placed(prior.parameters(estimate)), np.arange(scale.size).reshape(scale.shape)
    point = Point(parameters, parameters, fitted.forward.solve(space.unknowns(parameters)))
    curvature, variance = laplace(linearised(fitted.forward, space, point, fitted.scale), prior.covariance(prior.first))

    def jacobian(numbers: np.ndarray) -> ScaledJacobian:
        return linearised(candidates.forward.select(readings[numbers].ravel()), space, point, scale[numbers].ravel())

    basis = _leading_directions(curvature, weights)
    at_once = np.clip(working_bytes() // (32 * space.cells), 1, _MOST_AT_ONCE)
    batches = np.array_split(np.arange(len(scale)), math.ceil(len(scale) / at_once))
    responses = np.concatenate([_responses(jacobian(batch), basis) for batch in batches]).reshape(*scale.shape, -1)
    if not np.isfinite(responses).all():
        raise SolverFailure
    overlap, spread = (basis * weights) @ basis.T, np.eye(len(basis))

    chosen: list[int] = []
    totals, learnt = [weights @ variance], np.zeros((0, space.size))  # U: the posterior covariance is by now less UᵀU
    for _ in range(count):
        ranked: list[int] = np.argsort(-_rough_gains(responses, spread, overlap)).tolist()
        finalists = [number for number in ranked if number not in chosen][:_FINALISTS]
        updates = {number: _update(curvature, jacobian(np.array([number])), learnt) for number in finalists}
        best = finalists[int(np.argmax([np.sum(update**2 @ weights) for update in updates.values()]))]
        variance = np.maximum(variance - np.sum(updates[best] ** 2, axis=0), 0)
        chosen.append(best)
        totals.append(weights @ variance)
        learnt = np.concatenate([learnt, updates[best]])
        spread = np.linalg.inv(np.linalg.inv(spread) + responses[best].T @ responses[best])
    return Plan(chosen, 1 - np.array(totals[1:]) / totals[0], space.unknowns(np.sqrt(variance)))


def _leading_directions(curvature: Curvature, weights: np.ndarray) -> np.ndarray:
    """The rows of B, with BᵀB near the posterior covariance: Nyström's method after one power iteration."""
    count = min(_DIRECTIONS, int(np.count_nonzero(weights)))
    trials = np.random.default_rng(0).standard_normal((count, len(weights))) * (weights > 0)
    trials = np.linalg.qr((np.asarray(_covary(curvature, trials)) * weights).T)[0].T
    images = np.asarray(_covary(curvature, trials))
    values, vectors = np.linalg.eigh(trials @ images.T)
    kept = values > 1e-10 * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ images


def _rough_gains(responses: np.ndarray, spread: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    seen = responses @ spread
    covariance = np.eye(responses.shape[1]) + seen @ responses.mT
    return np.sum(np.linalg.solve(covariance, seen) * (seen @ overlap), axis=(1, 2))


def _update(curvature: Curvature, jacobian: ScaledJacobian, learnt: np.ndarray) -> np.ndarray:
    """The rows that these readings would add to `learnt`."""
    rows = np.asarray(jacobian.rows(np.arange(len(jacobian.scale))))
    covaried = np.asarray(_covary(curvature, rows)) - (rows @ learnt.T) @ learnt
    root = np.linalg.cholesky(np.eye(len(rows)) + covaried @ rows.T)
    return scipy.linalg.solve_triangular(root, covaried, lower=True)


@jax.jit
def _covary(curvature: Curvature, vectors: Array) -> Array:
    return jax.lax.map(lambda vector: curvature.solve(vector)[0], vectors)


@jax.jit
def _responses(jacobian: ScaledJacobian, changes: Array) -> Array:
    return jax.lax.map(jacobian.apply, changes).T

"""Where new sensors most lower the posterior variance of the unknowns or of a forecast, chosen one after another.

The posterior's leading directions rank every candidate cheaply. The best few are then worked out exactly.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import jax
import numpy as np
import scipy.linalg
from jax import Array

from invsolve.inference.curvature import AnyCurvature
from invsolve.inference.forecast import Forecast
from invsolve.inference.linearise import AnyJacobian, applied
from invsolve.inference.loop import SolverFailure
from invsolve.inference.posterior import Posterior
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import placed
from invsolve.priors.joint import JointPrior

_DIRECTIONS = 160  # of the posterior, by which candidates are ranked
_FINALISTS = 5  # candidates worked out exactly, for each sensor placed
_MOST_AT_ONCE = 600  # candidates' fields that are held together


class Candidates(NamedTuple):
    """`scale` is 1/sigma, with a row for each candidate, and their readings run by rows.

    `shared` is the covariance of an error that the readings of one row share, if they do.
    """

    readings: Forecast
    scale: np.ndarray
    shared: np.ndarray | float = 0.0


class Plan(NamedTuple):
    chosen: list[int]
    reduction: np.ndarray  # the share of the variance that is gone with each, and those before it
    left: np.ndarray  # the share of each parameter's variance, with them all
    left_of_aim: np.ndarray  # and the same for each quantity that it aims at


def mean_variances(prior: JointPrior, names: Collection[str]) -> np.ndarray:
    """The aim that is the sum of the mean variances of these unknowns."""
    return prior.space.mapped(lambda name, counts: (name in names) * counts / counts.sum(), prior.cell_counts())


def choose_sensors(posterior: Posterior, candidates: Candidates, count: int, aim: np.ndarray) -> Plan:
    """`aim` weighs the parameters' variances. Or its rows are the gradients of quantities, whose variances add up."""
    curvature, (forecast, scale, shared) = posterior.curvature, candidates
    space, readings, variance = (
        curvature.covariance.space,
        np.arange(scale.size).reshape(scale.shape),
        posterior.variance(),
    )

    def aimed(changes: np.ndarray) -> np.ndarray:
        return changes * np.sqrt(aim) if aim.ndim == 1 else changes @ aim.T

    def jacobian(numbers: np.ndarray) -> AnyJacobian:
        selected = forecast._replace(forward=forecast.forward.select(readings[numbers].ravel()))
        return selected.jacobian(space, scale[numbers].ravel())

    basis = _leading_directions(curvature, aim)
    fields_each = max(forecast.forward.adjoints // len(scale), 1)
    at_once = max(min(working_bytes() // (32 * space.cells), _MOST_AT_ONCE) // fields_each, 1)
    batches = np.array_split(np.arange(len(scale)), math.ceil(len(scale) / at_once))
    responses = np.hstack([applied(jacobian(batch), basis) for batch in batches]).T.reshape(*scale.shape, -1)
    if not np.isfinite(responses).all():
        raise SolverFailure
    noise = np.eye(scale.shape[1]) + scale[..., None] * shared * scale[:, None]
    whitening = np.linalg.inv(np.linalg.cholesky(noise))  # it makes each candidate's errors independent
    responses = whitening @ responses
    overlap, spread = aimed(basis) @ aimed(basis).T, np.eye(len(basis))

    chosen: list[int] = []
    gains, learnt = [], np.zeros((0, space.size))  # U: the posterior covariance is by now less UᵀU
    for _ in range(count):
        ranked: list[int] = np.argsort(-_rough_gains(responses, spread, overlap)).tolist()
        finalists = [number for number in ranked if number not in chosen][:_FINALISTS]
        updates = {k: _update(curvature, jacobian(np.array([k])), whitening[k], learnt) for k in finalists}
        best = finalists[int(np.argmax([np.sum(aimed(update) ** 2) for update in updates.values()]))]
        chosen.append(best)
        gains.append(np.sum(aimed(updates[best]) ** 2))
        learnt = np.concatenate([learnt, updates[best]])
        spread = np.linalg.inv(np.linalg.inv(spread) + responses[best].T @ responses[best])
    before = aim * variance if aim.ndim == 1 else posterior.variance_of(placed(aim))
    return Plan(chosen, np.cumsum(gains) / before.sum(), _left(variance, learnt), _left(before, aimed(learnt)))


def _left(variance: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    return np.maximum(1 - np.sum(learnt**2, axis=0) / np.where(variance > 0, variance, np.inf), 0)


def _leading_directions(curvature: AnyCurvature, aim: np.ndarray) -> np.ndarray:
    """The rows of B, with BᵀB near the posterior covariance: Nyström's method after one power iteration.

    Where the aim is some quantities, B is also exact for sums of them, or for all if they are few.
    """
    random, weights = np.random.default_rng(0), aim if aim.ndim == 1 else np.ones(aim.shape[1])
    count = min(_DIRECTIONS, int(np.count_nonzero(weights)))
    trials = np.asarray(_covary(curvature, random.standard_normal((count, len(weights))) * (weights > 0))) * weights
    if aim.ndim == 2:
        trials = np.vstack([random.standard_normal((min(len(aim), _DIRECTIONS // 2), len(aim))) @ aim, trials])[:count]
    trials = np.linalg.qr(trials.T)[0].T
    images = np.asarray(_covary(curvature, trials))
    values, vectors = np.linalg.eigh(trials @ images.T)
    kept = values > 1e-10 * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ images


def _rough_gains(responses: np.ndarray, spread: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    seen = responses @ spread
    covariance = np.eye(responses.shape[1]) + seen @ responses.mT
    return np.sum(np.linalg.solve(covariance, seen) * (seen @ overlap), axis=(1, 2))


def _update(curvature: AnyCurvature, jacobian: AnyJacobian, whitening: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    """The rows that these readings would add to `learnt`."""
    rows = whitening @ np.asarray(jacobian.rows(np.arange(len(jacobian.scale))))
    covaried = np.asarray(_covary(curvature, rows)) - (rows @ learnt.T) @ learnt
    root = np.linalg.cholesky(np.eye(len(rows)) + covaried @ rows.T)
    return scipy.linalg.solve_triangular(root, covaried, lower=True)


@jax.jit
def _covary(curvature: AnyCurvature, vectors: Array) -> Array:
    return jax.lax.map(lambda vector: curvature.solve(vector)[0], vectors)

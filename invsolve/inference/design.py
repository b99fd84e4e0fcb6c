"""Where new sensors most lower the total posterior variance, chosen one after another.

The posterior's leading directions rank every candidate cheaply. The best few are then worked out exactly.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import jax
import numpy as np
import scipy.linalg
from jax import Array

from invsolve.inference.bins import Bins
from invsolve.inference.curvature import AnyCurvature
from invsolve.inference.forward import Forward, Unknowns
from invsolve.inference.linearise import AnyJacobian, linearised, suits_parameter_space
from invsolve.inference.loop import SolverFailure
from invsolve.inference.objective import Point
from invsolve.inference.posterior import laplace
from invsolve.inference.series_error import Curves, WithSeriesError, covariance
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import placed
from invsolve.priors.joint import JointPrior

_DIRECTIONS = 160  # of the posterior, by which candidates are ranked
_FINALISTS = 5  # candidates worked out exactly, for each sensor placed
_MOST_AT_ONCE = 600  # candidates' fields that are held together


class Sensors(NamedTuple):
    """`scale` is 1/sigma for each reading. For candidates it has a row for each, and their readings run by rows.

    `series`, `time` and `soonness` are for a shared error. For candidates they describe a row, the same for each.
    """

    forward: Forward
    scale: np.ndarray
    series: np.ndarray = np.zeros(0)
    time: np.ndarray = np.zeros(0)
    alike: np.ndarray | None = None  # as in `Observations`
    soonness: np.ndarray | float = 0.0


class Plan(NamedTuple):
    chosen: list[int]
    reduction: np.ndarray  # the share of the variance that is gone with each, and those before it
    std: Unknowns  # with them all


def choose_sensors(
    prior: JointPrior,
    estimate: Unknowns,
    fitted: Sensors,
    candidates: Sensors,
    count: int,
    targets: Collection[str] | None = None,
    series_std: float | None = None,
) -> Plan:
    """`prior` is stated in full. The candidates' model must be able to use the state of the fitted one.

    The variance is the sum of the mean variances of the `targets`, or else that of all values of all unknowns.
    `series_std` is that of an error which each series shares, among the fitted readings and the new ones alike.
    """
    names, scale = prior.space.names, candidates.scale
    noise = np.broadcast_to(np.eye(scale.shape[1]), (len(scale), scale.shape[1], scale.shape[1]))
    if series_std:
        curves = Curves.of(fitted.series, fitted.time, fitted.soonness)
        prior = JointPrior(prior.families | {curves.name: curves.family(series_std)})
        estimate = estimate | {curves.name: np.zeros(prior.families[curves.name].shape)}
        fitted = fitted._replace(forward=WithSeriesError(fitted.forward, placed(curves)))
        candidates = candidates._replace(forward=WithSeriesError(candidates.forward, curves.unseen(scale.size)))
        shared = series_std**2 * covariance(candidates.series, candidates.time, candidates.soonness)
        noise = noise + scale[..., None] * shared * scale[:, None]
    space, weights = prior.space, _weights(prior, names, targets)
    parameters, readings = placed(prior.parameters(estimate)), np.arange(scale.size).reshape(scale.shape)
    point = Point(parameters, parameters, fitted.forward.solve(space.unknowns(parameters)))
    dense = suits_parameter_space(prior, len(fitted.scale))
    bins = Bins.of(None if dense else fitted.alike, fitted.scale > 0)
    model = fitted.forward.select(bins.middle) if bins.merges else fitted.forward
    known = linearised(model, space, point, bins.precision(fitted.scale), dense=dense)
    curvature, variance = laplace(known, prior.covariance(prior.first))

    def jacobian(numbers: np.ndarray) -> AnyJacobian:
        return linearised(candidates.forward.select(readings[numbers].ravel()), space, point, scale[numbers].ravel())

    basis = _leading_directions(curvature, weights)
    fields_each = max(candidates.forward.adjoints // len(scale), 1)
    at_once = max(min(working_bytes() // (32 * space.cells), _MOST_AT_ONCE) // fields_each, 1)
    batches = np.array_split(np.arange(len(scale)), math.ceil(len(scale) / at_once))
    responses = np.concatenate([_responses(jacobian(batch), basis) for batch in batches]).reshape(*scale.shape, -1)
    if not np.isfinite(responses).all():
        raise SolverFailure
    whitening = np.linalg.inv(np.linalg.cholesky(noise))  # it makes each candidate's errors independent
    responses = whitening @ responses
    overlap, spread = (basis * weights) @ basis.T, np.eye(len(basis))

    chosen: list[int] = []
    totals, learnt = [weights @ variance], np.zeros((0, space.size))  # U: the posterior covariance is by now less UᵀU
    for _ in range(count):
        ranked: list[int] = np.argsort(-_rough_gains(responses, spread, overlap)).tolist()
        finalists = [number for number in ranked if number not in chosen][:_FINALISTS]
        updates = {k: _update(curvature, jacobian(np.array([k])), whitening[k], learnt) for k in finalists}
        best = finalists[int(np.argmax([np.sum(update**2 @ weights) for update in updates.values()]))]
        variance = np.maximum(variance - np.sum(updates[best] ** 2, axis=0), 0)
        chosen.append(best)
        totals.append(weights @ variance)
        learnt = np.concatenate([learnt, updates[best]])
        spread = np.linalg.inv(np.linalg.inv(spread) + responses[best].T @ responses[best])
    std = space.unknowns(np.sqrt(variance))
    return Plan(chosen, 1 - np.array(totals[1:]) / totals[0], {name: std[name] for name in names})


def _weights(prior: JointPrior, names: Collection[str], targets: Collection[str] | None) -> np.ndarray:
    def weighted(name: str, counts: np.ndarray) -> np.ndarray:
        return (name in names) * counts if targets is None else (name in targets) * counts / counts.sum()

    return prior.space.mapped(weighted, prior.cell_counts())


def _leading_directions(curvature: AnyCurvature, weights: np.ndarray) -> np.ndarray:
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


def _update(curvature: AnyCurvature, jacobian: AnyJacobian, whitening: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    """The rows that these readings would add to `learnt`."""
    rows = whitening @ np.asarray(jacobian.rows(np.arange(len(jacobian.scale))))
    covaried = np.asarray(_covary(curvature, rows)) - (rows @ learnt.T) @ learnt
    root = np.linalg.cholesky(np.eye(len(rows)) + covaried @ rows.T)
    return scipy.linalg.solve_triangular(root, covaried, lower=True)


@jax.jit
def _covary(curvature: AnyCurvature, vectors: Array) -> Array:
    return jax.lax.map(lambda vector: curvature.solve(vector)[0], vectors)


@jax.jit
def _responses(jacobian: AnyJacobian, changes: Array) -> Array:
    return jax.lax.map(jacobian.apply, changes).T

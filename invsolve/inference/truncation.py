"""Error bars within bounds: each parameter's Gaussian, cut off at them."""

import numpy as np
import scipy

from invsolve.inference.curvature import AnyCurvature
from invsolve.parallel.sharding import placed
from invsolve.priors.joint import JointPrior

_FLAT = 1e-3  # bounds so near each other, in stds, leave a uniform distribution


def std_within_bounds(prior: JointPrior, estimate: np.ndarray, std: np.ndarray) -> np.ndarray:
    centres, families = prior.space.split(estimate), prior.families
    return prior.space.mapped(
        lambda name, own: _std(centres[name], own, families[name].bounds) if families[name].prior.bounds else own, std
    )


def within_bounds(prior: JointPrior, estimate: np.ndarray, std: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Draws. Each value is the same quantile within its bounds as its deviation is without them."""
    centres, stds = prior.space.split(estimate), prior.space.split(std)

    def drawn(name: str, own: np.ndarray) -> np.ndarray:
        family = prior.families[name]
        return _draws(centres[name], stds[name], family.bounds, own) if family.prior.bounds else centres[name] + own

    return prior.space.mapped(drawn, deviations)


def told_by_bounds(prior: JointPrior, estimate: np.ndarray, curvature: AnyCurvature) -> np.ndarray:
    """Rows U, such that the bounds of numbers and zones take UᵀU from the posterior covariance.

    Each acts in turn as a reading that leaves its parameter the variance of the cut-off Gaussian.
    """
    told = np.zeros((0, prior.space.size))
    for name, family in prior.families.items():
        for index in np.flatnonzero(prior.space.marking(name)) if family.prior.bounds and not family.grid else ():
            unit = placed(1.0 * (np.arange(prior.space.size) == index))
            column = np.asarray(curvature.solve(unit)[0]) - told[:, index] @ told
            if (variance := column[index]) > 0:
                loss = variance - _std(estimate[index], np.sqrt(variance), family.bounds) ** 2
                told = np.vstack([told, column * np.sqrt(max(loss, 0)) / variance])
    return told


def _std(centre: np.ndarray, std: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    low, high = _standardised(centre, std, bounds)
    mass = np.maximum(scipy.special.ndtr(high) - scipy.special.ndtr(low), np.finfo(float).tiny)
    below, above = (np.exp(-(end**2) / 2) / np.sqrt(2 * np.pi) / mass for end in (low, high))
    variance = 1 + low * below - high * above - (below - above) ** 2
    return std * np.sqrt(np.where(high - low < _FLAT, (high - low) ** 2 / 12, variance))


def _draws(centre: np.ndarray, std: np.ndarray, bounds: tuple[float, float], deviations: np.ndarray) -> np.ndarray:
    low, high = map(scipy.special.ndtr, _standardised(centre, std, bounds))
    quantiles = scipy.special.ndtr(np.clip(deviations / np.where(std > 0, std, 1), -8, 8))
    return np.clip(np.clip(centre, *bounds) + std * scipy.special.ndtri(low + quantiles * (high - low)), *bounds)


def _standardised(centre: np.ndarray, std: np.ndarray, bounds: tuple[float, float]) -> list[np.ndarray]:
    return [np.clip((end - np.clip(centre, *bounds)) / np.where(std > 0, std, 1), -40, 40) for end in bounds]

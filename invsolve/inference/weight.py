"""Choosing the penalty's weight from the data, by generalised cross-validation."""

import numpy as np

from invsolve.inference.spectrum import Spectrum

# Plain GCV aims at the error in u, and now and then undersmooths badly. The error in θ weighs rough
# modes more, so charge a little more for each degree of freedom.
_FREEDOM_PRICE = 1.4
_DECADES = 3  # how far the local model of the misfit is trusted
_TRIALS_PER_DECADE = 10
_NEGLIGIBLE = 1e-7


def weight_for_freedom(spectrum: Spectrum, freedom: float) -> float:
    """Roughly the weight that leaves the data to decide this many directions."""
    ratios = spectrum.misfit / spectrum.penalty
    rank = int(min(freedom, len(ratios) - 1))
    return float(-np.partition(-ratios, rank)[rank])


def cross_validated_weight(
    spectrum: Spectrum,
    weight: float,
    misfit_gradient: np.ndarray,
    penalty_gradient: np.ndarray,
    variance: float,
) -> float:
    """The next weight to try after a fit at `weight`, given its gradients along the spectrum's directions.

    It minimises misfit + price · variance · freedom, where the misfit at other weights is that of
    one Newton step. With `variance` taken from the residual, a weight that this leaves unchanged
    is a stationary point of GCV.
    """
    trials = weight * np.logspace(-_DECADES, _DECADES, 2 * _DECADES * _TRIALS_PER_DECADE + 1)
    felt = spectrum.misfit > _NEGLIGIBLE * trials[0] * spectrum.penalty
    s, r, g, p = (values[felt] for values in (spectrum.misfit, spectrum.penalty, misfit_gradient, penalty_gradient))

    def risk(trial: float) -> float:
        compliance = 1 / (s + trial * r)
        step = -(g + trial * p) * compliance
        return float(np.sum(step * (g + s * step / 2) + _FREEDOM_PRICE * variance * s * compliance))

    return float(min(trials, key=risk))

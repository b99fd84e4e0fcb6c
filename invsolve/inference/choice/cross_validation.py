"""The rule that chooses the smooth prior's weight by generalised cross-validation, for a whole observed field.

What decides θ is alpha = weight · sigma². So alpha is chosen, and sigma is estimated apart from it.
"""

import math
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from invsolve.inference.choice.rounds import Round
from invsolve.inference.estimate import Observations
from invsolve.inference.loop import Loop
from invsolve.inference.methods.preconditioned import descend
from invsolve.inference.methods.spectral import Spectral, Spectrum
from invsolve.inference.objective import Choice, Objective, Point
from invsolve.priors.joint import JointPrior
from invsolve.priors.penalties import SmoothPenalty
from invsolve.problem.grid import lengths
from invsolve.status import Status

# Plain GCV aims at the error in u, and now and then undersmooths badly. The error in θ weighs rough
# modes more, so charge a little more for each degree of freedom.
_FREEDOM_PRICE = 1.4
_DECADES = 2  # how far the local model of the misfit is trusted
_TRIALS_PER_DECADE = 10
_NEGLIGIBLE = 1e-7
_FIRST_FREEDOM_IF_LINEAR, _FIRST_FREEDOM = 200, 30
_FIRST_NOISE = 0.01  # of the nominal sigma, where gaps hide the data's roughness
_FEWEST_SPARE = 0.05  # of the readings: an estimate of the freedom may come out above their number
_SAME_ALPHA, _SAME_SIGMA = 1.5, 5e-4
_ORDERS = (3, 2, 1)  # of the differences that show the noise
_FEWEST_WINDOWS = 100
_FEWEST_WHOLE = 0.2  # windows with no gap, for each reading


class CrossValidation:
    """`guess` is one of alpha."""

    is_needed, most_rounds, unsettled = True, 25, Status.WEIGHT_UNSETTLED

    def __init__(
        self,
        nominal: Objective,
        prior: JointPrior,
        data: Observations,
        start: Point,
        optimizer: str,
        loop: Loop,
        guess: float | None,
    ) -> None:
        ((self._name, family),) = prior.families.items()
        self._nominal, self._data, self._loop, self._guess = nominal, data, loop, guess
        self._weight, self._unit = family.prior.weight, 1 / nominal.precision.max()
        length = max(lengths(family.on_grid)) if "length" in family.free else family.first.length[0]
        self._prior = SmoothPenalty(family.on_grid, length)
        self._spectral = Spectral(nominal.forward, self._prior, data.used, start)
        self.minimise = partial(descend, self._spectral, optimizer, loop)

    def objective(self, choice: Choice, point: Point) -> Objective:
        mean, scale, _ = choice.priors[self._name]
        penalty = replace(self._prior, weight=np.float64(scale**-2), mean=np.float64(mean))
        return self._nominal.under(choice, penalties={self._name: penalty})

    def revised(self, this: Round) -> Round:
        member, spectrum, is_first = this.choice.priors[self._name], self._spectral.state, this.number == 1
        old_sigma, old_weight = this.choice.noise * self._unit, member.scale**-2
        old_alpha, linear = old_weight * old_sigma**2, self._nominal.forward.linear
        sigma, scatter, source = self._noise(None if is_first else this.point, spectrum.freedom(old_alpha))
        this = this._replace(dispersion=(scatter / sigma) ** 2)
        if self._weight:
            alpha = self._weight * sigma**2
        elif is_first:
            freedom = min(_FIRST_FREEDOM_IF_LINEAR if linear else _FIRST_FREEDOM, self._data.used.sum() / 10)
            alpha = self._guess or _alpha_for_freedom(spectrum, freedom)
        else:
            of_cost, of_penalty = self._spectral.gradients()
            of_misfit = (of_cost - of_penalty) * old_sigma**2
            alpha = _cross_validated(spectrum, old_alpha, of_misfit, of_penalty / old_weight, scatter**2)

        # The first spectrum of a nonlinear model is that of a uniform field: too crude to end on.
        is_same = this.number > (1 if linear else 2) and 1 / _SAME_ALPHA < alpha / old_alpha < _SAME_ALPHA
        if is_same and math.isclose(sigma, old_sigma, rel_tol=_SAME_SIGMA):
            return this._replace(settled=True)
        alpha = old_alpha if is_same and not self._weight else alpha
        self._spectral.follow(this.point, alpha, has_moved=not (is_first or is_same))
        member = member._replace(scale=sigma / math.sqrt(alpha), length=(self._prior.length,) * len(member.length))
        weights = this.weights_until(len(self._loop.history))
        choice, freedom = Choice({self._name: member}, sigma / self._unit), self._spectral.state.freedom(alpha)
        return this._replace(choice=choice, sigma_source=source, freedom=freedom, weights=weights)

    def fitted(self, this: Round, tolerance: float) -> tuple[Point, Status]:
        return self.minimise(self.objective(this.choice, this.point), this.point, tolerance)

    def variance(self, objective: Objective) -> np.ndarray:
        """Of each parameter under the posterior, as far as the spectrum has its Hessian right."""
        (penalty,) = cast(list[SmoothPenalty], objective.penalties.values())
        return self._spectral.state.variance(objective.precision.max(), penalty.weight)

    def _noise(self, point: Point | None, freedom: float) -> tuple[float, float, str]:
        """Sigma, the std of the residuals, and where sigma came from. Before any fit, only the data is there."""
        data, readings = self._data, np.count_nonzero(self._data.used)
        residuals = np.where(data.used, data.value - (np.asarray(point.response.predicted) if point else 0), np.nan)
        spare = max(readings - freedom, _FEWEST_SPARE * readings)
        scatter = math.sqrt(np.nansum(residuals**2) / spare) if point else 0.0
        sigma, source = self._unit, "given"
        if data.sigma is None:
            rough = roughness(residuals.reshape(self._prior.grid.shape))
            sigma, source = (scatter or _FIRST_NOISE * sigma, "residual") if rough is None else (rough, "differences")
            sigma, source = max(sigma, data.noise_floor), source if sigma > data.noise_floor else "floor"
        return sigma, max(scatter if point else sigma, data.noise_floor), source


def _alpha_for_freedom(spectrum: Spectrum, freedom: float) -> float:
    """Roughly the alpha that leaves the data to decide this many directions."""
    ratios = spectrum.misfit / spectrum.penalty
    rank = int(min(freedom, len(ratios) - 1))
    return float(-np.partition(-ratios, rank)[rank])


def _cross_validated(
    spectrum: Spectrum, alpha: float, misfit_gradient: np.ndarray, penalty_gradient: np.ndarray, variance: float
) -> float:
    """The next alpha to try after a fit at `alpha`, given its gradients along the spectrum's directions.

    It minimises misfit + price · variance · freedom, where the misfit at other alphas is that of
    one Newton step. With `variance` taken from the residual, an alpha that this leaves unchanged
    is a stationary point of GCV.
    """
    trials = alpha * np.logspace(-_DECADES, _DECADES, 2 * _DECADES * _TRIALS_PER_DECADE + 1)
    felt = spectrum.misfit > _NEGLIGIBLE * trials[0] * spectrum.penalty
    s, r, g, p = (values[felt] for values in (spectrum.misfit, spectrum.penalty, misfit_gradient, penalty_gradient))

    def risk(trial: float) -> float:
        compliance = 1 / (s + trial * r)
        step = -(g + trial * p) * compliance
        return float(np.sum(step * (g + s * step / 2) + _FREEDOM_PRICE * variance * s * compliance))

    return float(min(trials, key=risk))


def roughness(field: np.ndarray) -> float | None:
    """The standard deviation of the independent noise on a smooth field, or None if gaps leave too little.

    Third differences along every axis cancel whatever is smooth, a poor fit included. So chi² with
    this sigma is a real test of the fit. Scattered gaps spoil most wide windows; then lower orders serve.
    """
    plenty = _FEWEST_WHOLE * np.count_nonzero(~np.isnan(field))
    for order in _ORDERS:
        differences = field
        for axis in range(field.ndim):
            differences = np.diff(differences, order, axis)
        windows = differences[~np.isnan(differences)]
        if len(windows) >= _FEWEST_WINDOWS and (len(windows) >= plenty or order == _ORDERS[-1]):
            return float(np.sqrt(np.mean(windows**2) / math.comb(2 * order, order) ** field.ndim))
    return None

"""The rule that chooses the smooth prior's weight by generalised cross-validation, for a whole observed field.

What decides θ is alpha = weight · sigma². So alpha is chosen, and sigma is estimated apart from it.
"""

import math
from typing import NamedTuple

import numpy as np

from invsolve.inference.choice.noise import roughness
from invsolve.inference.choice.rounds import Account, Round
from invsolve.inference.estimate import Observations
from invsolve.inference.loop import Loop
from invsolve.inference.methods.preconditioned import Preconditioned
from invsolve.inference.methods.spectral import Spectral
from invsolve.inference.methods.spectrum import Spectrum
from invsolve.inference.objective import Choice, Minimiser, Objective, Point
from invsolve.priors.joint import JointPrior
from invsolve.priors.smooth import SmoothPenalty, SmoothPrior
from invsolve.problem.grid import lengths
from invsolve.status import Status

# Plain GCV aims at the error in u, and now and then undersmooths badly. The error in θ weighs rough
# modes more, so charge a little more for each degree of freedom.
_FREEDOM_PRICE = 1.4
_DECADES = 3  # how far the local model of the misfit is trusted
_TRIALS_PER_DECADE = 10
_NEGLIGIBLE = 1e-7
_FIRST_FREEDOM_IF_LINEAR, _FIRST_FREEDOM = 200, 30
_FIRST_NOISE = 0.01  # of the nominal sigma, where gaps hide the data's roughness
_FEWEST_SPARE = 0.05  # of the readings: an estimate of the freedom may come out above their number
_SAME_ALPHA, _SAME_SIGMA = 1.5, 5e-4


class _Notes(NamedTuple):
    sigma_source: str = "given"
    freedom: float = math.nan
    weights: np.ndarray = np.zeros(0)  # of each step of the earlier rounds


class CrossValidation:
    """`alpha` is a first guess."""

    is_needed, most_rounds, unsettled, first_notes = True, 25, Status.WEIGHT_UNSETTLED, _Notes()

    def __init__(
        self,
        nominal: Objective,
        prior: JointPrior,
        data: Observations,
        point: Point,
        optimizer: str,
        loop: Loop,
        alpha: float | None,
    ) -> None:
        ((self._name, family),) = prior.families.items()
        self._nominal, self._data, self._loop, self._guess = nominal, data, loop, alpha
        self._weight, self._unit = family.prior.weight, 1 / nominal.precision.max()
        length = max(lengths(family.on_grid)) if "length" in family.free else family.first.length[0]
        self._prior = SmoothPrior(family.on_grid, length)
        self._spectral = Spectral(nominal.forward, self._prior, data.used, point)
        self.minimiser: Minimiser = Preconditioned(self._spectral, optimizer, loop)

    def objective(self, choice: Choice, point: Point) -> Objective:
        mean, scale, _ = choice.priors[self._name]
        penalty = SmoothPenalty(np.float64(scale**-2), np.float64(mean), self._prior)
        return self._nominal.under(choice, penalties={self._name: penalty})

    def revised(self, this: Round) -> Round:
        member, spectrum, is_first = this.choice.priors[self._name], self._spectral.state, this.number == 1
        old_sigma, old_weight = this.choice.noise * self._unit, member.scale**-2
        old_alpha, linear = old_weight * old_sigma**2, self._nominal.forward.linear
        sigma, scatter, source = self._noise(None if is_first else this.point, spectrum.freedom(old_alpha))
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
            return this._replace(settled=True, dispersion=(scatter / sigma) ** 2)
        alpha = old_alpha if is_same and not self._weight else alpha
        self._spectral.follow(this.point, alpha, has_moved=not (is_first or is_same))
        member = member._replace(scale=sigma / math.sqrt(alpha), length=(self._prior.length,) * len(member.length))
        notes = _Notes(source, self._spectral.state.freedom(alpha), self._weights(this))
        choice = Choice({self._name: member}, sigma / self._unit)
        return this._replace(choice=choice, notes=notes, dispersion=(scatter / sigma) ** 2)

    def fitted(self, this: Round, tolerance: float) -> tuple[Point, Status]:
        return self.minimiser.minimise(self.objective(this.choice, this.point), this.point, tolerance)

    def account(self, last: Round) -> Account:
        norms = np.sqrt([2 * gain / last.dispersion for _, gain in self._loop.history])
        history = {"gradient_norm": norms, "weight": self._weights(last)}
        return Account(last.notes.sigma_source, last.notes.freedom, history)

    def _weights(self, this: Round) -> np.ndarray:
        steps = len(self._loop.history) - len(this.notes.weights)
        return np.append(this.notes.weights, [this.choice.priors[self._name].scale ** -2] * steps)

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
    spectrum: Spectrum,
    alpha: float,
    misfit_gradient: np.ndarray,
    penalty_gradient: np.ndarray,
    variance: float,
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

"""The spectral preconditioner, for a whole observed field under the smooth prior. It needs no row of J.

It finds directions in θ along which the misfit and the penalty are both nearly uncoupled.
The smoothest modes are the ones that gaps and a varying κ couple, so their Hessian is worked out
in full from a sketch of the model, and diagonalised. The rest are taken one by one.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, cast

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array

from invsolve.inference.forward import Forward, Response
from invsolve.inference.methods.descent import Descent
from invsolve.inference.methods.preconditioned import ScaledCost
from invsolve.inference.objective import Objective, Point
from invsolve.priors.covariance import along_axes
from invsolve.priors.penalties import SmoothPenalty
from invsolve.problem.grid import side_distance

_FEWEST_COUPLED, _MOST_COUPLED = 500, {2: 2000, 3: 1000}
_LIFETIME = 40  # steps


class FieldModel(Protocol):
    """What a forward model adds to be scaled by a spectrum. It has one unknown field, and reads u on its grid."""

    def held_ends(self) -> list[tuple[bool, bool]]:
        """For each end of each axis, whether u is held there."""

    def curvature(
        self, theta: np.ndarray, bases: Sequence[np.ndarray], modes: Sequence[np.ndarray], seen: np.ndarray
    ) -> np.ndarray:
        """Roughly JᵀJ over the readings `seen`, for changes in θ that are products of one column of each basis."""

    def falloff(self, eigenvalues: Sequence[np.ndarray]) -> np.ndarray:
        """The diagonal of JᵀJ up to a factor, for the modes with these eigenvalues of −d²/dx² along each axis."""


class Directions(NamedTuple):
    bases: tuple[np.ndarray, ...]
    coupled: np.ndarray  # the flat indices of the smoothest modes
    mixing: np.ndarray

    def field(self, amounts: Array) -> Array:
        """The change in θ made of these amounts of each direction."""
        field = amounts.at[self.coupled].set(self.mixing @ amounts[self.coupled], unique_indices=True)
        return along_axes(self.bases, field.reshape([len(basis) for basis in self.bases]))


class Spectrum(NamedTuple):
    """The second derivatives along each direction: of the misfit with a sigma of 1, and of the penalty."""

    directions: Directions
    misfit: np.ndarray
    penalty: np.ndarray

    def freedom(self, alpha: float) -> float:
        """The effective number of parameters: how many directions the data decides, not the prior."""
        return float(np.sum(self.misfit / (self.misfit + alpha * self.penalty)))

    def stds(self, precision: float, weight: float) -> np.ndarray:
        """Of the posterior, along each direction."""
        return (precision**2 * self.misfit + weight * self.penalty) ** -0.5

    def variance(self, precision: float, weight: float) -> np.ndarray:
        """Of each parameter. A pair of smoothest modes adds the product of their own, one axis at a time."""
        (bases, coupled, mixing), variances = self.directions, self.stds(precision, weight) ** 2
        shape, root = tuple(map(len, bases)), mixing * np.sqrt(variances[coupled])
        variances[coupled] = 0
        numbers = np.unravel_index(coupled, shape)
        counts = [axis.max() + 1 for axis in numbers]
        pairs = np.zeros([count**2 for count in counts])
        pairs[tuple(np.add.outer(count * axis, axis) for count, axis in zip(counts, numbers, strict=True))] = (
            root @ root.T
        )
        products = [(b[:, :n, None] * b[:, None, :n]).reshape(len(b), -1) for b, n in zip(bases, counts, strict=True)]
        return (along_axes(products, pairs) + along_axes([b**2 for b in bases], variances.reshape(shape))).ravel()


def _analyse(model: FieldModel, prior: SmoothPenalty, seen: np.ndarray, theta: np.ndarray, count: int) -> Spectrum:
    """The spectrum near `theta`, with the `count` smoothest modes treated in full."""
    lines = zip(prior.grid.shape, prior.grid.spacing, model.held_ends(), strict=True)
    modes = [_line_modes(*line, side_distance(prior.grid)) for line in lines]
    eigenvalues = functools.reduce(np.add.outer, [line.eigenvalues for line in modes]).ravel()
    coupled = np.argsort(eigenvalues, kind="stable")[:count]
    numbers = np.unravel_index(coupled, theta.shape)
    bases = tuple(line.basis for line in modes)

    misfit_block = model.curvature(theta, bases, numbers, seen)
    penalty_block = prior.curvature([line.moments(k) for line, k in zip(modes, numbers, strict=True)])

    # The rougher half of the block sets the level of the modes beyond it.
    misfit = model.falloff([line.eigenvalues for line in modes]).ravel()
    rougher = slice(len(coupled) // 2, None)
    misfit *= np.mean(np.diag(misfit_block)[rougher] / misfit[coupled][rougher])
    own = [line.own_moments.reshape(3, -1, *[1] * (theta.ndim - 1 - axis)) for axis, line in enumerate(modes)]
    penalty = prior.curvature([list(moments) for moments in own]).ravel()

    # Both blocks span many decades. Solved against their balanced sum, every direction keeps its digits.
    middle = coupled[len(coupled) // 4]
    balanced = misfit_block + misfit[middle] / penalty[middle] * penalty_block
    mixing = scipy.linalg.eigh(misfit_block, balanced)[1]
    for diagonal, block in ((misfit, misfit_block), (penalty, penalty_block)):
        diagonal[coupled] = np.abs(np.sum(mixing * (block @ mixing), axis=0))
    return Spectrum(Directions(bases, coupled, mixing), misfit, penalty)


class _Modes(NamedTuple):
    """The columns of `basis` have unit length, smoothest first. L is −d²/dx² with no-flux ends."""

    basis: np.ndarray
    curved: np.ndarray  # L basis
    own_moments: np.ndarray  # pᵀp, pᵀLp and pᵀL²p
    eigenvalues: np.ndarray  # of −d²/dx² with the equation's ends, as each mode feels it

    def moments(self, numbers: np.ndarray) -> list[np.ndarray]:
        """Between each pair of these modes."""
        p, curved = self.basis[:, : numbers.max() + 1], self.curved[:, : numbers.max() + 1]
        return [products[np.ix_(numbers, numbers)] for products in (p.T @ p, p.T @ curved, curved.T @ curved)]


@functools.lru_cache(maxsize=3)
def _line_modes(n: int, h: float, held: tuple[bool, bool], side: float) -> _Modes:
    """Waves that suit both the equation and the prior, so that their products make the Hessian nearly diagonal.

    Sines diagonalise the equation, which holds u on the edge, and cosines the prior, which leaves θ free there.
    Either alone is a poor preconditioner. These solve (prior's operator) φ = λ (equation's operator)⁻¹ φ.
    """
    difference = np.diff(np.eye(n), axis=0)
    free = difference.T @ difference
    fixed = free + (0 if any(held) else np.eye(n) / n**2)
    for end, is_held in zip((0, -1), held, strict=True):
        fixed[end, end] += is_held / side
    green = scipy.linalg.inv(fixed)
    basis = scipy.linalg.eigh(green, free + np.eye(n) / n**2)[1][:, ::-1]
    basis /= np.linalg.norm(basis, axis=0)
    curved = free @ basis / h**2
    own = np.sum([basis**2, basis * curved, curved**2], axis=1)
    return _Modes(basis, curved, own, 1 / np.sum(basis * (green @ basis), axis=0) / h**2)


class _Scaling(NamedTuple):
    directions: Directions
    scales: np.ndarray

    def zeros(self) -> Array:
        return jnp.zeros_like(self.scales)

    def __call__(self, step: Array) -> tuple[Array, dict[str, Array]]:
        return self.directions.field(self.scales * step).ravel(), {}


class Spectral:
    memory, ages = 5, False  # with so close a scaling, a longer memory costs more than it saves

    def __init__(self, forward: Forward, prior: SmoothPenalty, seen: np.ndarray, point: Point) -> None:
        self._forward, self._prior, self._seen, self._no_dual = forward, prior, seen, point.dual
        self.state = self._analysed(point, _FEWEST_COUPLED)

    def scaling(self, objective: Objective, point: Point) -> tuple[_Scaling, int | None]:
        spectrum, (penalty,) = self.state, cast(list[SmoothPenalty], objective.penalties.values())
        scales = spectrum.stds(objective.precision.max(), penalty.weight)
        can_improve = not self._forward.linear or self._can_couple_more()
        return _Scaling(spectrum.directions, scales), _LIFETIME if can_improve else None

    def reached(self, cost: ScaledCost, descent: Descent) -> Point:
        self._last, report = (cost, descent.point), descent.point.report
        return Point(report["parameters"], self._no_dual, Response(report["predicted"]))

    def renew(self, point: Point) -> None:
        self.state = self._analysed(point, len(self.state.directions.coupled) * (1 + self._can_couple_more()))

    def follow(self, point: Point, alpha: float, has_moved: bool) -> None:
        """The spectrum of a nonlinear model depends on θ, and must couple most of what the data decides."""
        if self._forward.linear:
            return
        coupled = len(self.state.directions.coupled)
        if self.state.freedom(alpha) > coupled / 2:
            self.renew(point)
        elif has_moved:
            self.state = self._analysed(point, coupled)

    def gradients(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the cost and of its penalty along the spectrum's directions, where the last descent ended."""
        cost, point = self._last
        scales = cost.scaling.scales
        return np.asarray(point.gradient) / scales, np.asarray(_penalty_gradient(cost, point.parameters)) / scales

    def _can_couple_more(self) -> bool:
        shape = self._prior.grid.shape
        return len(self.state.directions.coupled) < min(_MOST_COUPLED[len(shape)], len(self.state.misfit))

    def _analysed(self, point: Point, coupled: int) -> Spectrum:
        theta = np.asarray(point.parameters).reshape(self._prior.grid.shape)
        return _analyse(cast(FieldModel, self._forward), self._prior, self._seen, theta, coupled)


@jax.jit
def _penalty_gradient(cost: ScaledCost, step: Array) -> Any:
    return jax.grad(lambda step: cost.objective.penalty(cost.origin + cost.scaling(step)[0]))(step)

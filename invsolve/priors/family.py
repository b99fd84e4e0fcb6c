"""The priors that one unknown may have: a `Prior`, with what it leaves out still to be chosen."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invsolve.priors.covariance import Balanced, Covariance, Diagonal, cosine_modes
from invsolve.priors.matern import Matern
from invsolve.priors.space import blocks_of
from invsolve.problem.grid import Grid, active_cells, box, cell_volume, lengths, resized
from invsolve.problem.prior import SMOOTHNESS, Prior, blocks_along, with_median

_USUAL_LENGTH = 0.25  # of the domain
_BISECTIONS = 55  # to the last digit


class Member(NamedTuple):
    mean: float  # of θ
    scale: float  # the std of θ; for a smooth prior, weight^(−1/2)
    length: tuple[float, ...]  # in array order


class Family:
    """Of a field on `grid`, or without one of a single number. θ is the unknown, or if `logarithmic` its logarithm.

    A fit starts from θ = `guess` unless the prior has a median, and `guess_std` is how far from it the chosen
    mean is believed to lie. `balance` gives weights with which the sum of θ is known: it stays that of the median.
    """

    def __init__(
        self,
        prior: Prior,
        grid: Grid | None = None,
        *,
        logarithmic: bool = False,
        guess: float = 0.0,
        guess_std: float = math.inf,
        balance: np.ndarray | None = None,
    ) -> None:
        self.prior, self.logarithmic, self.is_variation = prior, logarithmic, prior.kind == "tv"
        # Under total variation, the Gaussian prior is that of the pilot fit which chooses the weight.
        self.kind = "independent" if grid is None else "matern" if prior.kind in ("tv", None) else prior.kind
        self.smoothness, self.bounds = prior.smoothness or SMOOTHNESS, theta_bounds(prior, logarithmic)
        self.grid, self.cells = grid and box(grid), np.ones((), bool) if grid is None else active_cells(grid)
        if grid and (blocks := blocks_along(prior, grid.axes)):
            self.grid = replace(resized(box(grid), blocks), centering="cell")
        self.shape = self.grid.shape if self.grid else ()
        self.active = self.summed(self.cells) > 0
        self.guess_std = guess_std
        self.balance = None if balance is None else self.summed(balance)

        scale = (prior.weight and prior.weight**-0.5) if self.kind == "smooth" else prior.std
        length = prior.length or (1.0 if self.kind == "independent" else None)
        self.free = {
            part for part, given in {"mean": prior.median, "scale": scale, "length": length}.items() if given is None
        }
        self.first = Member(
            guess if prior.median is None else as_theta(prior.median, logarithmic),
            scale or 1.0,
            tuple(np.broadcast_to(length, len(self.shape))[::-1].tolist()) if length else self._usual_length(),
        )

    @property
    def on_grid(self) -> Grid:
        """The grid of the parameters, for code that serves only a field."""
        assert self.grid is not None
        return self.grid

    @property
    def needs_choice(self) -> bool:
        """Total variation needs a pilot for its weight. Once it has one, only the std still matters."""
        if self.is_variation:
            return not self.prior.weight or "scale" in self.free
        return bool(self.free)

    def summed(self, values: np.ndarray) -> np.ndarray:
        """The sum over each parameter's cells."""
        total = np.asarray(values, float)
        for axis, count in enumerate(self.shape if self.shape != total.shape else ()):
            starts = np.unique(blocks_of(count, total.shape[axis]), return_index=True)[1]
            total = np.add.reduceat(total, starts, axis)
        return total

    def averaged(self, theta: np.ndarray) -> np.ndarray:
        """The parameters nearest to θ. Those for which it has only NaN take the first mean."""
        counts = self.summed(~np.isnan(theta))
        return np.where(counts > 0, self.summed(np.nan_to_num(theta)) / np.maximum(counts, 1), self.first.mean)

    def allowed(self, parameters: np.ndarray) -> np.ndarray:
        """The nearest that keep the bounds and the balance."""
        if self.balance is None:
            return np.clip(parameters, *self.bounds)
        low, high = self.first.mean - parameters.max(), self.first.mean - parameters.min()
        for _ in range(_BISECTIONS):
            shift = (low + high) / 2
            shifted = np.clip(parameters + shift, *self.bounds)
            low, high = (shift, high) if np.average(shifted, weights=self.balance) < self.first.mean else (low, shift)
        return shifted

    def covariance(self, member: Member) -> Covariance:
        if self.kind == "independent":
            return self._balanced(Diagonal((), np.full(self.shape, member.scale**2)))
        grid = self.on_grid
        if self.kind == "matern":
            steps = np.divide(grid.spacing, member.length)
            return self._balanced(Matern.of(grid.shape, steps, self.smoothness, member.scale))
        bases, eigenvalues = cosine_modes(grid)
        variances = member.scale**2 / (cell_volume(grid) * (member.length[0] ** -2 + eigenvalues) ** 2)
        return self._balanced(Diagonal(bases, variances))

    def membrane(self, tension: float) -> Covariance:
        """The covariance of the penalty ½ tension ∫ |∇θ|², which stands in for total variation in a preconditioner."""
        bases, eigenvalues = cosine_modes(self.on_grid)
        stiffness = tension * cell_volume(self.on_grid) * (eigenvalues + max(lengths(self.on_grid)) ** -2)
        return self._balanced(Diagonal(bases, 1 / stiffness))

    def filled_in(self, member: Member, weight: float | None) -> Prior:
        """The prior that states this member in full. `weight` is that of total variation."""
        prior = self.prior
        if prior.median is None:
            prior = with_median(prior, math.exp(member.mean) if self.logarithmic else member.mean)
        if self.is_variation:
            return replace(prior, std=member.scale, weight=weight)
        if self.kind == "smooth":
            return replace(prior, weight=prior.weight or member.scale**-2, length=member.length[0])
        prior = replace(prior, kind=self.kind, std=member.scale)
        if self.kind == "independent":
            return prior
        length = member.length[0] if len(set(member.length)) == 1 else member.length[::-1]
        return replace(prior, length=length, smoothness=self.smoothness)

    def _usual_length(self) -> tuple[float, ...]:
        """Only a Matérn prior has a length of its own along z."""
        extents = lengths(self.on_grid)
        across = _USUAL_LENGTH * math.sqrt(extents[-1] * extents[-2])
        if len(extents) == 2:
            return across, across
        return (_USUAL_LENGTH * extents[0] if self.kind == "matern" else across), across, across

    def _balanced(self, covariance: Covariance) -> Covariance:
        return covariance if self.balance is None else Balanced.of(covariance, self.balance)


def as_theta(value: float, logarithmic: bool) -> float:
    if not logarithmic:
        return float(value)
    return math.log(value) if value > 0 else -math.inf


def theta_bounds(prior: Prior, logarithmic: bool) -> tuple[float, float]:
    low, high = prior.bounds or (-math.inf, math.inf)
    return as_theta(low, logarithmic), as_theta(high, logarithmic)

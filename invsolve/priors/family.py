"""From a problem's [prior] to covariances on the grid of its parameters."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypedDict

import numpy as np

from invsolve.physics.steady.survey import Survey
from invsolve.priors.covariance import Balanced, Cosines, Covariance, Independent, cosine_modes
from invsolve.priors.matern import Matern
from invsolve.problem.grid import Grid, cell_volume, lengths, resized
from invsolve.problem.layout import CLOSED, interior, volumes
from invsolve.problem.prior import SMOOTHNESS, Prior


class Choice(NamedTuple):
    """One member of a family, and the noise."""

    mean: float  # of θ
    scale: float  # the std of θ; for a smooth prior, weight^(−1/2)
    length: tuple[float, ...]  # in array order
    noise: float  # a factor on each reading's nominal sigma


class Stated(TypedDict, total=False):
    """The parts of a Choice that a prior gives."""

    mean: float
    scale: float
    length: tuple[float, ...]


@dataclass(frozen=True)
class Family:
    kind: str
    smoothness: float
    grid: Grid  # of the parameters
    logarithmic: bool  # θ is ln κ
    active: np.ndarray
    balance: np.ndarray | None  # where nothing fixes the level of u, an unknown source's Σ balance · θ is known

    @classmethod
    def of(cls, survey: Survey, kind: str, smoothness: float | None) -> Self:
        equation, layout = survey.equation, survey.equation.laid_out
        grid = equation.method.grid
        if survey.blocks:
            grid = replace(resized(grid, survey.shape), centering="cell")
        balanced = equation.method.floating and equation.unknown == "source"
        balance = survey.summed(volumes(layout)) if balanced else None
        active = survey.summed(interior(layout.kind) != CLOSED) > 0
        logarithmic = equation.unknown == "coefficient"
        return cls(kind, smoothness or SMOOTHNESS, grid, logarithmic, active, balance)

    def covariance(self, choice: Choice) -> Covariance:
        grid = self.grid
        if self.kind == "independent":
            return self._balanced(Independent(np.float64(choice.scale), grid.shape))
        if self.kind == "matern":
            steps = np.divide(grid.spacing, choice.length)
            return self._balanced(Matern.of(grid.shape, steps, self.smoothness, choice.scale))
        bases, eigenvalues = cosine_modes(grid)
        variances = choice.scale**2 / (cell_volume(grid) * (choice.length[0] ** -2 + eigenvalues) ** 2)
        return self._balanced(Cosines(bases, variances))

    def membrane(self, tension: float) -> Covariance:
        """The covariance of the penalty ½ tension ∫ |∇θ|², which stands in for total variation in a preconditioner."""
        bases, eigenvalues = cosine_modes(self.grid)
        stiffness = tension * cell_volume(self.grid) * (eigenvalues + max(lengths(self.grid)) ** -2)
        return self._balanced(Cosines(bases, 1 / stiffness))

    def as_theta(self, value: float) -> float:
        if not self.logarithmic:
            return float(value)
        return math.log(value) if value > 0 else -math.inf

    def filled_in(self, prior: Prior, choice: Choice) -> Prior:
        """The prior that states this choice in full."""
        stated = prior.median if self.balance is None else None
        median = stated or (math.exp(choice.mean) if self.logarithmic else choice.mean)
        if prior.bounds is not None:
            median = float(np.clip(median, prior.bounds[0], prior.bounds[1]))  # against rounding
        prior = replace(prior, kind=self.kind, median=median)
        if self.kind == "smooth":
            return replace(prior, weight=prior.weight or choice.scale**-2, length=choice.length[0])
        if self.kind == "independent":
            return replace(prior, std=choice.scale)
        length = choice.length[0] if len(set(choice.length)) == 1 else choice.length[::-1]
        return replace(prior, std=choice.scale, length=length, smoothness=self.smoothness)

    def stated(self, prior: Prior) -> Stated:
        given = Stated()
        if prior.median is not None:
            given["mean"] = self.as_theta(prior.median)
        if self.kind == "smooth":
            if prior.weight is not None:
                given["scale"] = prior.weight**-0.5
        elif prior.std is not None:
            given["scale"] = prior.std
        if prior.length is not None or self.kind == "independent":
            given["length"] = tuple(np.broadcast_to(prior.length or 1.0, len(self.grid.shape))[::-1].tolist())
        return given

    def _balanced(self, covariance: Covariance) -> Covariance:
        return covariance if self.balance is None else Balanced.of(covariance, self.balance)

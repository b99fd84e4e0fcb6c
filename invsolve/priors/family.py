"""The priors that one unknown may have: a `Prior`, with what it leaves out still to be chosen."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from invsolve.priors.covariance import Balanced, Covariance, Diagonal, laplacian_modes, whittle_matern
from invsolve.priors.graded_matern import GradedMatern
from invsolve.priors.matern import Matern
from invsolve.priors.partition import Partition, in_pairs, into_blocks, into_zones
from invsolve.problem.grid import Grid, active_cells, box, cell_volume, is_graded, lengths, relative_volumes
from invsolve.problem.mesh import continued, stated, window
from invsolve.problem.prior import SMOOTHNESS, Prior, blocks_along, is_a_number, with_median

_USUAL_LENGTH, _LONGEST = 0.25, 4.0  # of the stated domain
_USUAL_DEPTH, _LAYERING = 0.11, 3.0  # a section's usual length down, over its depth; and that along, over that down
_ROUGH = 0.5  # a smoothness, and that of layers: a smoother prior rings on either side of a sharp contact
_FEWEST_CELLS = 4  # in an imaged length. Rougher ground would stand in for anisotropy, by layers one cell thick
_BISECTIONS = 55  # to the last digit


class Member(NamedTuple):
    mean: float  # of θ
    scale: float  # the std of θ; for a smooth prior, weight^(−1/2)
    length: tuple[float, ...]  # in array order


class Imaging(NamedTuple):
    """Of the ground under a resistivity survey, whose first axis points up and which has very many readings."""

    widest: float  # the largest std that may be chosen
    is_paired: bool  # whether a parameter spans two cells along x


class Family:
    """Of a field on `mesh`, or of a single number if it has none, or is uniform with no zones.

    θ is the unknown, or if `logarithmic` its logarithm. `grid` is that of the parameters, without any padding.
    It is None for a number and for zones. `zones` has their numbers, in the order of the parameters.

    A fit starts from θ = `guess` unless the prior has a median, and `guess_std` is how far from it the chosen
    mean is believed to lie. `balance` gives weights with which the sum of θ is known: it stays that of the median.
    A logarithm `may_vanish` if the model still holds where the unknown itself is zero, as it does with no leak.
    """

    def __init__(
        self,
        prior: Prior,
        mesh: Grid | None = None,
        *,
        logarithmic: bool = False,
        may_vanish: bool = False,
        imaging: Imaging | None = None,
        guess: float = 0.0,
        guess_std: float = math.inf,
        balance: np.ndarray | None = None,
    ) -> None:
        self.prior, self.logarithmic, self.is_variation = prior, logarithmic, prior.kind == "tv"
        self.smoothness = prior.smoothness or (_ROUGH if imaging else SMOOTHNESS)
        self.bounds, self.imaging = theta_bounds(prior, logarithmic), imaging
        # Under total variation, the Gaussian prior is that of the pilot fit which chooses the weight.
        self.kind = "matern" if prior.kind in ("tv", None) else prior.kind
        self._mesh, self._weights = mesh, np.ones(()) if mesh is None else _stated_weights(mesh)
        self.grid: Grid | None = None
        self._padded: Grid | None = None  # the grid of the parameters, if they reach into the padding
        self.zones: tuple[int, ...] | None = None
        if mesh is None or is_a_number(prior):
            self.kind, self.partition = "independent", Partition((), ())
        elif prior.zones is not None:
            self.kind, (self.partition, self.zones) = "independent", into_zones(mesh, np.asarray(prior.zones))
        elif blocks := blocks_along(prior, mesh.axes):
            self.partition, self.grid = into_blocks(mesh, blocks)
        elif self.kind == "matern" and not self.is_variation:  # it alone says what to expect in the padding
            self.partition, self.grid = Partition(mesh.shape, mesh.shape), box(stated(mesh))
            self._padded = mesh if mesh.shape != self.grid.shape else None
            if imaging and imaging.is_paired:
                self.partition, self._padded = in_pairs(mesh)
        else:
            self.partition, self.grid = into_blocks(mesh, stated(mesh).shape)[0], box(stated(mesh))
        self.shape = self.partition.shape
        self.cell_counts = self.summed(self._weights) if self.shape else np.ones(())
        self.active = self.summed(np.ones(()) if mesh is None else active_cells(mesh)) > 0
        self.guess_std, self.may_vanish = guess_std, may_vanish
        self.balance = None if balance is None else self.summed(balance)

        scale = (prior.weight and prior.weight**-0.5) if self.kind == "smooth" else prior.std
        length = 1.0 if self.kind == "independent" else prior.length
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
    def shortest(self) -> tuple[float, ...]:
        """The correlation lengths that may be chosen lie between these and `longest`."""
        spacing = self.on_grid.spacing
        return tuple(_FEWEST_CELLS * max(spacing) if self.imaging else h / 2 for h in spacing)

    @property
    def longest(self) -> tuple[float, ...]:
        return tuple(_LONGEST * extent for extent in lengths(self.on_grid))

    @property
    def smoothnesses(self) -> tuple[float, ...]:
        """Those that the error bars allow for. A stated std and length would mean something else under another."""
        is_open = self.kind == "matern" and not (self.prior.smoothness or self.imaging)
        return (self.smoothness, _ROUGH) if is_open and self.free - {"mean"} else (self.smoothness,)

    @property
    def needs_choice(self) -> bool:
        """Total variation needs a pilot for its weight. Once it has one, only the std still matters."""
        if self.is_variation:
            return not self.prior.weight or "scale" in self.free
        return bool(self.free)

    def summed(self, values: np.ndarray) -> np.ndarray:
        """The sum over each parameter's cells."""
        return self.partition.summed(values) if self.shape else np.asarray(np.sum(values), float)

    def averaged(self, theta: ArrayLike) -> np.ndarray:
        """The parameters nearest to θ, which is one number or a field with or without the padding.

        Those for which it has only NaN take the first mean.
        """
        theta = np.asarray(theta, float)
        if self._mesh and theta.ndim and theta.shape != self._mesh.shape:
            theta = np.asarray(continued(self._mesh, theta))
        if theta.shape in ((), self.shape):
            return np.where(np.isnan(theta), self.first.mean, np.broadcast_to(theta, self.shape))
        weights = self._weights * ~np.isnan(theta)
        totals, counts = self.summed(weights * np.nan_to_num(theta)), self.summed(weights)
        return np.divide(totals, counts, out=np.full(self.shape, self.first.mean), where=counts > 0)

    def std_of(self, covariance: Covariance) -> float:
        """Of θ, as a root mean square over the stated grid."""
        variance = covariance.variance()
        is_even = self._mesh is None or not is_graded(self._mesh)
        return math.sqrt(variance.mean() if is_even else np.average(variance, weights=self.cell_counts))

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

    def covariance(self, member: Member, smoothness: float | None = None) -> Covariance:
        if self.kind == "independent":
            return self._balanced(Diagonal((), np.full(self.shape, member.scale**2)))
        if self.kind == "matern":
            return self._balanced(self._matern(member, smoothness or self.smoothness))
        grid = self.on_grid
        bases, eigenvalues = laplacian_modes(grid)
        variances = member.scale**2 / (cell_volume(grid) * (member.length[0] ** -2 + eigenvalues) ** 2)
        return self._balanced(Diagonal(bases, variances))

    def membrane(self, tension: float) -> Covariance:
        """The covariance of the penalty ½ tension ∫ |∇θ|², which stands in for total variation in a preconditioner."""
        bases, eigenvalues = laplacian_modes(self.on_grid)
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
        prior = replace(prior, kind="uniform" if prior.kind == "uniform" else self.kind, std=member.scale)
        if self.kind == "independent":
            return prior
        length = member.length[0] if len(set(member.length)) == 1 else member.length[::-1]
        return replace(prior, length=length, smoothness=self.smoothness)

    def _matern(self, member: Member, smoothness: float) -> Covariance:
        grid = self._padded or self.on_grid
        if self.imaging:
            return whittle_matern(grid, member.length, smoothness, member.scale)
        if not is_graded(grid):
            return Matern.of(grid.shape, np.divide(grid.spacing, member.length), smoothness, member.scale)
        # The same for a length that was chosen and for that length once it is stated, so that both give one answer.
        longest = np.maximum(max(self.longest), member.length)
        return GradedMatern.of(grid, member.length, tuple(longest), smoothness, member.scale)

    def _usual_length(self) -> tuple[float, ...]:
        """Only a Matérn prior has a length of its own up and down."""
        extents = lengths(self.on_grid)
        across = _USUAL_LENGTH * math.sqrt(extents[-1] * extents[-2])
        if self.kind != "matern" or (len(extents) == 2 and not self.imaging):
            return (across,) * len(extents)
        up = max(_USUAL_DEPTH * extents[0], self.shortest[0]) if self.imaging else _USUAL_LENGTH * extents[0]
        return (up, _LAYERING * up) if len(extents) == 2 else (up, across, across)

    def _balanced(self, covariance: Covariance) -> Covariance:
        return covariance if self.balance is None else Balanced.of(covariance, self.balance)


def _stated_weights(mesh: Grid) -> np.ndarray:
    """Each active cell's volume over the average of the stated cells', and zero in the padding."""
    grid, weights = stated(mesh), np.zeros(mesh.shape)
    volumes = relative_volumes(grid)
    weights[window(mesh)] = active_cells(grid) * volumes / np.mean(volumes)
    return weights


def as_theta(value: float, logarithmic: bool) -> float:
    if not logarithmic:
        return float(value)
    return math.log(value) if value > 0 else -math.inf


def theta_bounds(prior: Prior, logarithmic: bool) -> tuple[float, float]:
    low, high = prior.bounds or (-math.inf, math.inf)
    return as_theta(low, logarithmic), as_theta(high, logarithmic)

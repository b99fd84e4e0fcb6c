"""The error bars of an estimate: the Laplace approximation, widened for the doubt about a prior that was chosen."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import jax
import numpy as np

from invsolve.inference.choice.averaging import Noise, plausible_priors
from invsolve.inference.curvature import RowBlocks, products
from invsolve.inference.estimate import Rank
from invsolve.inference.linearise import AnyJacobian, Lineariser
from invsolve.inference.mixture import Mixture, Sums, chosen_component, prior_draws
from invsolve.inference.objective import Objective, Point
from invsolve.inference.posterior import laplace, low_rank
from invsolve.inference.truncation import told_by_bounds
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import placed
from invsolve.priors.family import Member
from invsolve.priors.joint import JointPrior

DRAWS = 1000  # that stand in for the rows of J, where those are too many: they give a std to 2%
_MOST_SUMS = 200
_COPIES_OF_SUMS = 8


class ErrorBars:
    """`precision` is each reading's, lowered where it is discounted, and `doubted` marks those that were estimated.

    `mixture` is empty while the chosen prior is taken at its word. `pause` says whether to stop short.
    """

    def __init__(
        self,
        prior: JointPrior,
        members: Mapping[str, Member],
        lineariser: Lineariser,
        objective: Objective,
        point: Point,
        precision: np.ndarray,
        doubted: np.ndarray,
        pause: Callable[[], bool] = lambda: False,
    ) -> None:
        self._prior, self._chosen, self._doubted = prior, chosen_component(prior, members), doubted
        self._objective, self._point, self._precision = objective, point, precision
        self._bins = lineariser.bins if lineariser.exact else None
        self.mixture: Mixture = ()
        if lineariser.exact:
            self.posterior = laplace(lineariser.with_rows(point, precision)[0], objective.covariance)
        else:
            self.posterior = low_rank(lineariser.whole(point, precision), objective.covariance, pause)
        self._told = told_by_bounds(prior, np.asarray(point.parameters), self.posterior.curvature)

    @property
    def is_dense(self) -> bool:
        """Whether the algebra is among the parameters."""
        return self.posterior.rows is None

    @property
    def rank(self) -> Rank | None:
        sums = self.posterior.compression
        return sums and Rank(len(sums.factor), sums.is_complete)

    def average(self, names: list[str], noise: Noise) -> None:
        """Over the plausible priors of these fields."""
        if names and not self.is_dense:
            families = {name: self._prior.families[name] for name in names}
            self.mixture = plausible_priors(self._sums, self._chosen, families, noise)

    def widening(self, gradients: jax.Array | None = None) -> np.ndarray | float:
        """Of each parameter's variance, or of that of the quantities with these gradients."""
        return self._sums.widening(self.mixture, self._chosen, gradients) if self.mixture else 1.0

    def std(self, variance: np.ndarray) -> np.ndarray:
        """Of each parameter, from its variance under the chosen prior. Its own bounds are still to be applied."""
        families = self._prior.families
        is_cut = self._prior.space.filled({name: bool(f.prior.bounds and not f.grid) for name, f in families.items()})
        return np.sqrt(np.maximum(variance - (1 - is_cut) * np.sum(self._told**2, axis=0), 0) * self.widening())

    def variance_along(self, gradients: jax.Array) -> np.ndarray:
        variance = self.posterior.variance_of(gradients)
        if len(self._told):
            variance = np.maximum(variance - np.sum(np.asarray(products(gradients, placed(self._told))) ** 2, 1), 0)
        return variance * self.widening(gradients)

    def leverage(self) -> np.ndarray:
        leverage = self.posterior.leverage()
        return self._bins.variances(leverage, self._precision) if self._bins else leverage

    def variance_of(self, jacobian: AnyJacobian, numbers: np.ndarray, has_rows: bool) -> np.ndarray:
        """Of these among the scaled readings that have this Jacobian."""
        if has_rows:
            return RowBlocks(jacobian, numbers).each(self.variance_along)
        changes = (np.asarray(jacobian.apply(placed(deviation)))[numbers] for deviation in self._deviations(DRAWS, 0))
        return sum((change**2 for change in changes), np.zeros(())) / DRAWS

    def deviations(self, count: int, seed: int) -> np.ndarray:
        """Draws about the estimate."""
        return np.random.default_rng(seed).permutation(list(self._deviations(count, seed)))

    def _deviations(self, count: int, seed: int) -> Iterator[np.ndarray]:
        """Under a mixture, each is the error that this very estimator would make if another prior were the true one."""
        random = np.random.default_rng(seed)
        for draw, noise in prior_draws(self._prior, self.mixture or [self._chosen], count, random):
            yield self.posterior.deviation(draw, noise, random)

    @cached_property
    def _sums(self) -> Sums:
        objective, point, bins = self._objective, self._point, self._bins
        residuals = (np.asarray(point.response.predicted) - np.asarray(objective.observed)) * self._precision
        residuals = bins.mean(residuals, self._precision) if bins else residuals
        count = int(np.clip(working_bytes() // (8 * _COPIES_OF_SUMS * self._prior.space.size), 1, _MOST_SUMS))
        rows, residuals = self.posterior.leading(count, residuals)
        deviation = placed(objective.deviation(np.asarray(point.parameters))[None])
        values = np.asarray(products(deviation, rows))[0] - residuals
        # Once there are more readings than sums, those that are left over have settled the noise.
        doubted = np.zeros(len(values), bool)
        if bins and len(self._doubted) <= count:
            doubted[: len(self._doubted)] = self._doubted
        return Sums(self._prior, rows, values, doubted)

"""Several priors with weights, and how much wider than the chosen prior's their posteriors are on average.

That is worked out from the most telling sums of the readings, so its cost does not grow with their number.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.inference.curvature import inverse_root, products, spread_rows
from invsolve.inference.posterior import copied, row_products
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import placed, whole
from invsolve.priors.covariance import Offset
from invsolve.priors.family import Member
from invsolve.priors.joint import JointCovariance, JointPrior

_ROUNDING = 1e-12  # of the prior's variance


class Kernel(NamedTuple):
    """One unknown's covariance at a scale of 1. With no `smoothness` it is that of an offset to its mean."""

    name: str
    length: tuple[float, ...] = ()
    smoothness: float | None = None

    def covariance(self, prior: JointPrior) -> JointCovariance:
        family, member = prior.families[self.name], Member(0.0, 1.0, self.length)
        part = family.covariance(member, self.smoothness) if self.smoothness else Offset(np.ones(family.shape))
        return JointCovariance(prior.space, {self.name: part})


class Component(NamedTuple):
    weight: float
    noise: float  # a factor on the sigmas that are in doubt
    scales: dict[Kernel, float]  # its covariance is the sum of the kernels, each times its scale²


Mixture = Sequence[Component]


def chosen_component(prior: JointPrior, members: Mapping[str, Member]) -> Component:
    families = prior.families
    return Component(1.0, 1.0, {Kernel(n, m.length, families[n].smoothness): m.scale for n, m in members.items()})


def as_records(mixture: Mixture) -> list[dict[str, Any]]:
    return [
        {"weight": weight, "noise": noise, "terms": [kernel._asdict() | {"scale": s} for kernel, s in scales.items()]}
        for weight, noise, scales in mixture
    ]


def from_records(records: Sequence[Mapping[str, Any]]) -> Mixture:
    def scales(terms: Sequence[Mapping[str, Any]]) -> dict[Kernel, float]:
        return {Kernel(term["name"], tuple(term["length"]), term["smoothness"]): term["scale"] for term in terms}

    return [Component(record["weight"], record["noise"], scales(record["terms"])) for record in records]


def prior_draws(
    prior: JointPrior, mixture: Mixture, count: int, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, float]]:
    """About the means, each with its noise. They come component by component, in proportion to the weights."""
    root = functools.lru_cache(len(mixture[0].scales) + 1)(lambda kernel: kernel.covariance(prior).root())
    for number in np.searchsorted(np.cumsum([c.weight for c in mixture])[:-1], (np.arange(count) + 0.5) / count):
        _, noise, scales = mixture[number]
        normals = {kernel: jax.tree.map(random.standard_normal, root(kernel).sizes) for kernel in scales}
        yield np.sum([scale * root(kernel).colour(normals[kernel]) for kernel, scale in scales.items()], 0), noise


class Sums:
    """Scaled readings, or sums of them, that are linear in the parameters: their rows of J, and their values.

    The values are less what the priors' means predict. `doubted` marks those whose sigma is in doubt.
    """

    def __init__(self, prior: JointPrior, rows: Array, values: np.ndarray, doubted: np.ndarray) -> None:
        self.prior, self.values, self.doubted = prior, values, doubted
        room = max(working_bytes() // (2 * rows.nbytes), 1)
        self.covariance = covariance = functools.lru_cache(room)(lambda kernel: kernel.covariance(prior))
        self._spread = spread = functools.lru_cache(room)(lambda kernel: spread_rows(placed(covariance(kernel)), rows))
        self.gram = functools.cache(lambda kernel: np.asarray(products(spread(kernel), rows)))
        self._rows = rows

    def noise(self, factor: float) -> np.ndarray:
        return np.where(self.doubted, factor, 1.0)

    def widening(self, mixture: Mixture, chosen: Component, gradients: Array | None = None) -> np.ndarray:
        """The mixture's mean squared distance from the chosen prior's estimate, over that prior's own variance.

        It is that of each parameter, or of the quantities that have these rows as their gradients.
        """
        moments = self._of_parameters if gradients is None else functools.cache(self._of_quantities(gradients))
        centre, variance = self._posterior(chosen, moments)
        total = np.zeros(len(centre))
        for component in mixture:
            mean, own = self._posterior(component, moments)
            total += component.weight * (own + (mean - centre) ** 2)
        return np.divide(total, variance, out=np.ones(len(total)), where=variance > 0)

    def _posterior(self, component: Component, moments: Callable) -> tuple[np.ndarray, np.ndarray]:
        noise, squares = self.noise(component.noise), np.square(list(component.scales.values()))
        gram = sum(square * self.gram(kernel) for kernel, square in zip(component.scales, squares, strict=True))
        factor = inverse_root(gram / np.outer(noise, noise)) / noise
        variances, crosses = zip(*map(moments, component.scales), strict=True)
        mean, explained = jax.device_get(_conditioned(*placed((factor, factor @ self.values, squares, crosses))))
        before = squares @ np.array(variances)
        return mean, np.maximum(before - explained, _ROUNDING * before)

    def _of_parameters(self, kernel: Kernel) -> tuple[np.ndarray, Array]:
        """Their variance under it, and their covariance with the sums."""
        return self.covariance(kernel).variance(), self._spread(kernel)

    def _of_quantities(self, gradients: Array) -> Callable[[Kernel], tuple[np.ndarray, Array]]:
        def moments(kernel: Kernel) -> tuple[np.ndarray, Array]:
            spread = copied(spread_rows(placed(self.covariance(kernel)), gradients))
            return np.asarray(row_products(gradients, spread)), products(self._rows, spread)

        return moments


@jax.jit
def _conditioned(factor: Array, values: Array, squares: Array, crosses: Sequence[Array]) -> tuple[Array, Array]:
    gains = factor @ sum(square * cross for square, cross in zip(squares, crosses, strict=True))
    return whole((values @ gains, jnp.ones(len(gains)) @ gains**2))

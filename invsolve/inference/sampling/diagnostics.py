"""Whether chains have mixed, by BlackJAX's rank-normalised split R̂ and bulk effective sample size."""

from typing import NamedTuple

import jax
import numpy as np

MOST_RHAT, LEAST_ESS = 1.05, 50  # with fewer effective draws, R̂ itself means little
_VALUES_PER_BATCH = 2**20


class Chains(NamedTuple):
    parameters: np.ndarray  # by chain and draw
    statistics: dict[str, np.ndarray]  # likewise
    counts: dict[str, int]  # after the warm-up, and with the transitions that were thinned out


class Mixing(NamedTuple):
    rhat: float  # the largest
    ess: float  # the smallest

    @property
    def is_enough(self) -> bool:
        return self.rhat <= MOST_RHAT and self.ess >= LEAST_ESS


def mixing_of(draws: np.ndarray) -> Mixing:
    """`draws` goes by chain, draw and parameter. R̂ is NaN if a parameter never moved."""
    from blackjax.diagnostics import ess_bulk, rhat  # importing it starts JAX

    batch = max(_VALUES_PER_BATCH // draws[..., 0].size, 1)
    of_each = jax.jit(lambda draws: jax.lax.map(lambda own: (rhat(own), ess_bulk(own)), draws, batch_size=batch))
    rhats, sizes = jax.device_get(of_each(np.moveaxis(draws, -1, 0)))
    return Mixing(float(rhats.max()), float(sizes.min()))

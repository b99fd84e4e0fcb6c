"""Hantush and Jacob's drawdown round a well in a uniform aquifer, as a forward model of a few numbers."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from invsolve.inference.estimate import InverseProblem, Observations
from invsolve.inference.forward import Forward
from invsolve.priors.family import Family
from invsolve.problem.prior import Prior

NODES, WEIGHTS = np.polynomial.legendre.leggauss(40)
LOGARITHMS = ("coefficient", "storage", "leakance")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Hantush(Forward):
    """Without "leakance" it is Theis's. With "skin", that acts on the readings within a metre of the well."""

    rate: np.ndarray
    distance: np.ndarray
    time: np.ndarray

    def predict(self, unknowns):
        t, s, c = (jnp.exp(unknowns.get(name, -jnp.inf)) for name in LOGARITHMS)
        low = jnp.log(self.distance**2 * s / (4 * t * self.time))
        half = (jnp.log(jnp.exp(low) + 30) - low) / 2
        y = jnp.exp(low[:, None] + half[:, None] * (NODES + 1))
        well = half * (jnp.exp(-y - (self.distance**2 * c / (4 * t))[:, None] / y) @ WEIGHTS)
        return self.rate / (4 * np.pi * t) * (well + 2 * unknowns.get("skin", 0.0) * (self.distance < 1))


def survey(distances, times):
    """The model, and each reading's series."""
    series = np.repeat(np.arange(len(distances)), len(times))
    return Hantush(np.float64(0.01), np.asarray(distances, float)[series], np.tile(times, len(distances))), series


def posed(model, observed, guess, sigma=None, used=None):
    used = np.ones(len(observed), bool) if used is None else used
    data = Observations(np.asarray(observed), sigma and np.full(len(observed), sigma), used, 1e-6)
    priors = {
        name: Family(
            Prior(), logarithmic=name in LOGARITHMS, may_vanish=name == "leakance", guess=float(value), guess_std=30.0
        )
        for name, value in guess.items()
    }
    return InverseProblem(model, data, priors)

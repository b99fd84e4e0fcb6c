"""Gauss–Newton where one very precise reading makes a narrow, curved valley."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import least_squares

from invsolve import Prior
from invsolve.inference.estimate import InverseProblem, Observations
from invsolve.inference.forward import Forward
from invsolve.inference.recovery import Recovery
from invsolve.priors.family import Family
from invsolve.problem.options import Options


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rosenbrock(Forward):
    def predict(self, unknowns):
        return jnp.stack([unknowns["b"] - unknowns["a"] ** 2, unknowns["a"]])


def test_a_curved_valley_takes_few_steps():
    data = Observations(np.array([0.0, 3.0]), np.array([1e-3, 0.2]), np.ones(2, bool))
    priors = {name: Family(Prior(median=0.0, std=5.0)) for name in "ab"}
    estimate = Recovery(InverseProblem(Rosenbrock(), data, priors), Options()).run()
    direct = least_squares(lambda p: [(p[1] - p[0] ** 2) / 1e-3, (p[0] - 3) / 0.2, *p / 5], np.array([3.0, 9.0])).x
    np.testing.assert_allclose([estimate.unknowns[name] for name in "ab"], direct, rtol=5e-3)
    assert estimate.status == "converged" and len(estimate.history["loss"]) < 50  # straight steps: over 400

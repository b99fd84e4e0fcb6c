"""The data-space preconditioner for the Optax optimisers.

With C = L Lᵀ and θ = m + L z, the Gauss–Newton Hessian in z is I + (J L)ᵀ(J L). Its inverse square root differs
from I by a matrix of the data's rank. That is worked out again, now and then, as J changes.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.inference.curvature import RowBlocks
from invsolve.inference.linearise import AnyJacobian
from invsolve.inference.methods.descent import Descent
from invsolve.inference.methods.gauss_newton import GaussNewton
from invsolve.inference.methods.preconditioned import ScaledCost
from invsolve.inference.objective import Objective, Point
from invsolve.priors.joint import JointCovariance

_FIRST_LIFETIME, _LONGEST_LIFETIME = 4, 256  # steps

Normals = dict[str, Array]


class _Scaling(NamedTuple):
    root: JointCovariance
    jacobian: AnyJacobian
    damping: np.ndarray  # D, with (Hessian)^(−1/2) = I − (J L)ᵀ Dᵀ D (J L)
    normals: Normals  # at the origin

    def zeros(self) -> Normals:
        return jax.tree.map(jnp.zeros_like, self.normals)

    def __call__(self, step: Normals) -> tuple[Array, Normals]:
        readings = self.jacobian.apply(self.root.colour(step))
        pulled = self.jacobian.transposed((self.damping @ readings) @ self.damping)
        step = jax.tree.map(jnp.subtract, step, jax.linear_transpose(self.root.colour, step)(pulled)[0])
        return self.root.colour(step), jax.tree.map(jnp.add, self.normals, step)


class Whitening:
    """It starts from the mean unless `warm`. Its points have a dual that is only fit for their cost."""

    memory, ages = 10, True

    def __init__(self, newton: GaussNewton, warm: bool) -> None:
        self._newton, self._warm = newton, warm
        self.state: Any = None  # z, and the lifetime of a scaling

    def enter(self, objective: Objective, near: Point) -> Point:
        """Finds z = Lᵀ C⁻¹ (θ − m), and the point that it gives."""
        centre, self._root = objective.centred(near), objective.covariance.root()
        normals = {name: jnp.zeros(size) for name, size in self._root.sizes.items()}
        if self._warm:
            dual = objective.gaussian(self._newton.enter(objective, near).dual)
            (normals,) = jax.linear_transpose(self._root.colour, normals)(dual)
            centre = centre + self._root.colour(normals)
        self.state = normals, _FIRST_LIFETIME
        return self._point(objective, centre)

    def scaling(self, objective: Objective, point: Point) -> tuple[_Scaling, int]:
        jacobian = self._newton.lineariser.for_curvature(point, objective.weighted(point))
        values, vectors = np.linalg.eigh(RowBlocks(jacobian).gram(objective.covariance))
        stretch, (normals, lifetime) = np.sqrt(1 + np.maximum(values, 0)), self.state
        return _Scaling(self._root, jacobian, (vectors / np.sqrt(stretch * (stretch + 1))).T, normals), lifetime

    def reached(self, cost: ScaledCost, descent: Descent) -> Point:
        self.state = descent.point.report["normals"], self.state[1]
        return self._point(cost.objective, descent.point.report["parameters"])

    def renew(self, point: Point) -> None:
        self.state = self.state[0], min(2 * self.state[1], _LONGEST_LIFETIME)

    def _point(self, objective: Objective, parameters: Any) -> Point:
        """The dual is the multiple of θ − m that gives the right penalty."""
        deviation = objective.deviation(np.asarray(parameters))
        squares = sum(
            np.sum(np.asarray(z) ** 2) for name, z in self.state[0].items() if name not in objective.penalties
        )
        return objective.at(parameters, deviation * squares / max(np.sum(deviation**2), 1e-300))

"""The smoothness penalty ½ ∫ ((length⁻² − Δ)(θ − m))², with no flux through the edge.

No-flux edges leave θ free there. Fixed ones would pin it to m, which is wrong for most fields.
"""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from invsolve.problem.grid import Grid, cell_volume


@dataclass(frozen=True)
class SmoothPrior:
    grid: Grid
    length: float

    def penalty(self, deviation: Float[Array, "*grid"]) -> Float[Array, ""]:
        roughness = deviation / self.length**2
        mirrored = jnp.pad(deviation, 1, mode="edge")
        for axis, h in enumerate(self.grid.spacing):
            inner = tuple(slice(None) if a == axis else slice(1, -1) for a in range(deviation.ndim))
            roughness -= jnp.diff(mirrored[inner], 2, axis) / h**2
        return cell_volume(self.grid) * jnp.sum(roughness**2) / 2

    def curvature(self, stiffness: list[np.ndarray], bending: list[np.ndarray], mass: list[np.ndarray]) -> np.ndarray:
        """Entries of the penalty's Hessian between products of one function an axis.

        For the two functions p and q of each entry, and L = −d²/dx², the arguments hold each
        axis's pᵀLq, (Lp)ᵀ(Lq) and pᵀq. They broadcast against each other.
        """
        axes = range(len(mass))

        def term(factors: dict[int, np.ndarray]) -> np.ndarray:
            product = np.ones(())
            for axis in axes:
                product = product * factors.get(axis, mass[axis])
            return product

        total = term({}) / self.length**4
        for axis in axes:
            total = total + 2 * term({axis: stiffness[axis]}) / self.length**2 + term({axis: bending[axis]})
            for other in range(axis):
                total = total + 2 * term({axis: stiffness[axis], other: stiffness[other]})
        return cell_volume(self.grid) * total


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SmoothPenalty:
    weight: np.float64
    mean: np.float64
    prior: SmoothPrior = field(metadata={"static": True})

    def __call__(self, theta: Float[Array, "*grid"]) -> Float[Array, ""]:
        return self.weight * self.prior.penalty(theta - self.mean)

"""The Poisson equation as a forward model: from θ to u, and the misfit to a whole observed field."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from invsolve.models.protocol import Report
from invsolve.problem.grid import Grid
from invsolve.solvers.arrays import solve, sweep


@dataclass(frozen=True)
class Discretisation:
    """How u is computed. No `sweeps` means the converged solve."""

    grid: Grid
    solver: str
    sweeps: int | None
    backend: str
    dtype: str


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Poisson:
    """`known` is whichever of κ and f is not `unknown`. A single number lets sweeps use their fastest kernel."""

    known: Array | np.ndarray
    unknown: str = field(metadata={"static": True})
    method: Discretisation = field(metadata={"static": True})

    def fields(self, theta: Float[Array, "*grid"]) -> tuple[Array, Array]:
        """(f, κ)."""
        if self.unknown == "source":
            return theta, jnp.asarray(self.known)
        return jnp.broadcast_to(self.known, theta.shape), jnp.exp(theta)

    def predict(self, theta: Float[Array, "*grid"]) -> Float[Array, "*grid"]:
        """u in θ's precision, whatever that of the solve. It is NaN if the solve did not converge."""
        method = self.method
        f, kappa = (values.astype(method.dtype) for values in self.fields(theta))
        if method.sweeps is not None:
            u = sweep(f, kappa, grid=method.grid, solver=method.solver, sweeps=method.sweeps, backend=method.backend)
        else:
            solution = solve(f, kappa, grid=method.grid, solver=method.solver, backend=method.backend)
            u = solution.u * jnp.where(solution.converged, 1, jnp.nan)
        return u.astype(theta.dtype)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FieldMisfit:
    """½ Σ ((u − observed)/unit)² over the points that were observed; the others are NaN."""

    equation: Poisson
    observed: Array | np.ndarray
    unit: Array | np.float64
    median: Array | np.float64

    def start(self) -> Float[Array, "*grid"]:
        return jnp.full(self.observed.shape, self.median)

    def loss(self, theta: Float[Array, "*grid"]) -> tuple[Float[Array, ""], Report]:
        u = self.equation.predict(theta)
        residuals = jnp.where(jnp.isnan(self.observed), 0, u - self.observed) / self.unit
        misfit = jnp.sum(residuals**2) / 2
        return misfit, {"theta": theta, "u": u, "misfit": misfit}

"""The Poisson equation as a forward model: from θ to u, and the misfit to a whole observed field."""

from dataclasses import dataclass, field, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from invsolve.inference.model import Report
from invsolve.parallel.sharding import by_share, scattered
from invsolve.physics.steady.domain import assemble, completed, grounded
from invsolve.problem.grid import Grid
from invsolve.problem.layout import Layout
from invsolve.solvers.arrays import solve, sweep
from invsolve.solvers.conjugate_gradients import Outcome
from invsolve.solvers.implicit import solve_stencil
from invsolve.solvers.stencil import Stencil

Fields = Float[Array, "batch *grid"]


@dataclass(frozen=True)
class Discretisation:
    """How u is computed. No `sweeps` means the converged solve. `floating` says that nothing fixes the level of u."""

    grid: Grid
    solver: str
    sweeps: int | None
    backend: str
    dtype: str
    vertical_ratio: float = 1.0
    floating: bool = False


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Poisson:
    """`known` is whichever of κ and f is not `unknown`. A single number lets sweeps use their fastest kernel.

    Without a `layout` the domain is the whole box, with u = 0 all round, and only `predict` applies.
    """

    known: Array | np.ndarray
    unknown: str = field(metadata={"static": True})
    method: Discretisation = field(metadata={"static": True})
    layout: Layout | None = None

    @property
    def laid_out(self) -> Layout:
        """The layout, for code that serves only an equation that has one."""
        assert self.layout is not None
        return self.layout

    def shared_out(self) -> "Poisson":
        """With its experiments split across the devices. The first are repeated at the end to even the shares."""
        layout = self.laid_out
        return replace(self, layout=layout._replace(inflow=scattered(layout.inflow)))

    def fields(self, theta: Float[Array, "*grid"]) -> tuple[Array, Array]:
        """(f, κ)."""
        if self.unknown == "source":
            return theta, jnp.asarray(self.known)
        return jnp.broadcast_to(self.known, theta.shape), jnp.exp(theta)

    def predict(self, theta: Float[Array, "*grid"]) -> Float[Array, "*grid"]:
        """The first experiment's u, in θ's precision whatever that of the solve. NaN if the solve did not converge."""
        method = self.method
        if self.layout is not None:
            return completed(self.layout, self.solve(*self.system(theta))[0])
        f, kappa = (values.astype(method.dtype) for values in self.fields(theta))
        if method.sweeps is not None:
            u = sweep(f, kappa, grid=method.grid, solver=method.solver, sweeps=method.sweeps, backend=method.backend)
        else:
            solution = solve(f, kappa, grid=method.grid, solver=method.solver, backend=method.backend)
            u = solution.u * jnp.where(solution.converged, 1, jnp.nan)
        return u.astype(theta.dtype)

    def system(self, theta: Float[Array, "*grid"]) -> tuple[Stencil, Fields]:
        """The operator, and each experiment's right-hand side, of the equation for u − level."""
        method, layout, (f, kappa) = self.method, self.laid_out, self.fields(theta)
        system = assemble(method.grid, layout, f, jnp.broadcast_to(kappa, theta.shape), method.vertical_ratio)
        return grounded(layout, *system) if method.floating else system

    def outcomes(self, stencil: Stencil, sources: Fields) -> Outcome:
        """One solve a source, as one batch on each device."""
        method = self.method
        stencil, sources = jax.tree.map(lambda values: values.astype(method.dtype), (stencil, sources))
        solve_one = partial(
            solve_stencil,
            method.grid,
            order=method.solver,
            backend=method.backend,
            vertical_ratio=method.vertical_ratio,
        )
        return by_share(jax.vmap(solve_one, (None, 0)), stencil, sources)

    def solve(self, stencil: Stencil, sources: Fields) -> Fields:
        """NaN if any solve did not converge, and zero where u is no unknown."""
        outcome = self.outcomes(stencil, sources)
        u = jnp.where(stencil.diagonal() > 0, outcome.u.astype(sources.dtype), 0)
        return u * jnp.where(outcome.converged.all(), 1, jnp.nan)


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

"""The Poisson equation: from its unknowns to u in each experiment."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from invsolve.inference.forward import Unknowns
from invsolve.parallel.sharding import by_share, scattered
from invsolve.physics.steady.domain import assemble, grounded
from invsolve.problem.equation import LOGARITHMIC
from invsolve.problem.grid import Grid
from invsolve.problem.layout import FREE, Layout, SidePattern, interior, volumes
from invsolve.solvers.arrays import solve, sweep
from invsolve.solvers.implicit import solve_stencil
from invsolve.solvers.stencil import Stencil
from invsolve.solvers.verdict import DEFAULT_TOLERANCE, Outcome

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
    has_leakance: bool = False
    tol: float | None = None  # if not the solver's own

    @property
    def relative_error(self) -> float:
        return self.tol or DEFAULT_TOLERANCE[self.dtype]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Poisson:
    """Each field is `known`, or zero, or among the unknowns, where κ, S and c are logarithms.

    So are the values or fluxes of the `sides`, by their names. A known that is one number lets sweeps use their
    fastest kernel. Without a `layout` the domain is the whole box, with u = 0 all round, and only `u` applies.
    """

    known: dict[str, Any]
    method: Discretisation = field(metadata={"static": True})
    layout: Layout | None = None
    sides: dict[str, SidePattern] = field(default_factory=dict)
    supplied: np.ndarray | None = None  # the cells that an unknown source reaches, if not all

    @property
    def laid_out(self) -> Layout:
        """The layout, for code that serves only an equation that has one."""
        assert self.layout is not None
        return self.layout

    @property
    def linear(self) -> bool:
        return "coefficient" in self.known and ("leakance" in self.known or not self.method.has_leakance)

    def shared_out(self) -> Self:
        """With its experiments split across the devices. The first are repeated at the end to even the shares."""
        layout = self.laid_out
        return replace(self, layout=layout._replace(inflow=scattered(layout.inflow)))

    def value(self, name: str, unknowns: Unknowns) -> Array:
        """Of a field, or the skin, in its own units. It may be one number."""
        if name not in unknowns:
            return jnp.asarray(self.known.get(name, 0.0))
        return jnp.exp(unknowns[name]) if name in LOGARITHMIC else jnp.asarray(unknowns[name])

    def fields(self, unknowns: Unknowns) -> tuple[Array, Array]:
        """(f, κ)."""
        source = jnp.broadcast_to(self.value("source", unknowns), self.method.grid.shape)
        return source if self.supplied is None else source * self.supplied, self.value("coefficient", unknowns)

    def layout_at(self, unknowns: Unknowns) -> Layout:
        layout = self.laid_out
        for name, (held, inflow) in self.sides.items():
            amount = unknowns[name]
            layout = layout._replace(held=layout.held + amount * held, inflow=layout.inflow + amount * inflow)
        return layout

    def u(self, unknowns: Unknowns) -> Fields:
        """In each experiment. It is NaN if a solve did not converge, and means nothing in inactive cells."""
        method = self.method
        if self.layout is not None:
            return self.completed(unknowns, self.solve(*self.system(unknowns)))
        source, kappa = self.fields(unknowns)
        given = source.astype(method.dtype), kappa.astype(method.dtype)
        if method.sweeps is not None:
            u = sweep(*given, grid=method.grid, solver=method.solver, sweeps=method.sweeps, backend=method.backend)
        else:
            solution = solve(*given, grid=method.grid, solver=method.solver, backend=method.backend)
            u = solution.u * jnp.where(solution.converged, 1, jnp.nan)
        return u.astype(source.dtype)[None]

    def completed(self, unknowns: Unknowns, fields: Any) -> Any:
        """u from u − level, in NumPy or JAX. Where nothing fixes its level, its mean is zero."""
        layout = self.layout_at(unknowns)
        free = interior(layout.kind) == FREE
        u = free * fields
        u += layout.level + interior(layout.held)
        if self.method.floating:
            u -= (free * u).sum(axis=tuple(range(1, u.ndim)), keepdims=True) / free.sum()
        return u

    def system(self, unknowns: Unknowns) -> tuple[Stencil, Fields]:
        """The operator, and each experiment's right-hand side, of the equation for u − level."""
        method, layout, (f, kappa) = self.method, self.layout_at(unknowns), self.fields(unknowns)
        if method.has_leakance:
            c = self.value("leakance", unknowns)
            layout, f = layout._replace(leak=layout.leak + c * volumes(layout)), f - c * layout.level
        system = assemble(method.grid, layout, f, jnp.broadcast_to(kappa, f.shape), method.vertical_ratio)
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
            tol=method.tol,
            vertical_ratio=method.vertical_ratio,
        )
        return by_share(jax.vmap(solve_one, (None, 0)), stencil, sources)

    def solve(self, stencil: Stencil, sources: Fields) -> Fields:
        """NaN if any solve did not converge, and zero where u is no unknown."""
        outcome = self.outcomes(stencil, sources)
        u = jnp.where(stencil.diagonal() > 0, outcome.u.astype(sources.dtype), 0)
        return u * jnp.where(outcome.converged.all(), 1, jnp.nan)

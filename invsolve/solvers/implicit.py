"""The converged solve and its derivatives, by implicit differentiation of A u = f.

A derivative is one more solve with the same stencil, so its memory is that of a solve.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from invsolve.kernels.multigrid import Stopping
from invsolve.problem.grid import Grid
from invsolve.solvers.coarsening import plan_coarsening
from invsolve.solvers.conjugate_gradients import Iterate, conjugate_gradients
from invsolve.solvers.multigrid import build_hierarchy, smoother, v_cycle
from invsolve.solvers.solve_primitive import Method, solve_natively
from invsolve.solvers.stencil import Stencil
from invsolve.solvers.verdict import DEFAULT_TOLERANCE, MAX_ITERATIONS, Outcome, judged_solve

_Limits = tuple[Array, Array]  # `tol` and `max_iterations`


def solve_stencil(
    grid: Grid,
    stencil: Stencil,
    source: Array,
    *,
    order: str,
    backend: str,
    tol: ArrayLike | None = None,
    max_iterations: ArrayLike = MAX_ITERATIONS,
    vertical_ratio: float = 1.0,
) -> Outcome:
    """A derivative is NaN if this solve, or the tangent or adjoint one, fails to converge.

    `vertical_ratio` is the κ_z/κ_xy already in the stencil. It guides the coarsening.
    `tol` and `max_iterations` may be traced.
    """
    tol = DEFAULT_TOLERANCE[source.dtype.name] if tol is None else tol
    limits = jnp.asarray(tol, source.dtype), jnp.asarray(max_iterations, np.int32)
    return _solve(Method(grid, vertical_ratio, smoother(order, source.ndim), backend), stencil, source, limits)


@partial(jax.jit, static_argnums=0)
def _iterate(method: Method, stencil: Stencil, source: Array, stopping: Stopping) -> Iterate:
    if method.backend == "fused":
        return solve_natively(method, stencil, source, stopping)
    hierarchy = build_hierarchy(stencil, plan_coarsening(method.grid, method.vertical_ratio), method.smoothing)
    # At unit size float32 holds the products, whatever the units of κ. A coarse level gives that size cheaply.
    unit = (hierarchy.levels[-1][0] if hierarchy.levels else stencil).diagonal().max()
    unit = jnp.where(unit == 0, 1, unit)
    found = conjugate_gradients(
        lambda u: stencil.apply(u) / unit, lambda f: v_cycle(hierarchy, method.smoothing, f) * unit, source, stopping
    )
    return found._replace(u=found.u / unit)


# Under jit, so that the forward and the adjoint solve are traced and lowered once between them.
@partial(jax.jit, static_argnums=0)
def _judged(method: Method, stencil: Stencil, source: Array, limits: _Limits) -> Outcome:
    return judged_solve(partial(_iterate, method, stencil), method.grid, stencil, source, *limits)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solve(method: Method, stencil: Stencil, source: Array, limits: _Limits) -> Outcome:
    """Declared linear in the source, which gives it a transpose."""

    def forward(_: Any, field: Array) -> tuple[Array, Any]:
        u, *rest = _judged(method, stencil, field, limits)
        return u, rest

    def transposed(_: Any, field: Array) -> tuple[Array, Any]:
        u, rest = forward(_, field)
        return jnp.where(Outcome(u, *rest).converged, u, jnp.nan), rest

    u, rest = lax.custom_linear_solve(stencil.apply, source, forward, transposed, symmetric=True, has_aux=True)
    return Outcome(u, *rest)


# Within a derivative the primal needs no transpose, and `jacfwd` could not batch one that has statistics.
_primal = jax.custom_jvp(_judged, nondiff_argnums=(0,))


def _solve_jvp(method: Method, primals: Any, tangents: Any) -> tuple[Outcome, Outcome]:
    stencil, source, limits = primals
    stencil_tangent, source_tangent, _ = tangents
    outcome = _primal(method, stencil, source, limits)

    def instantiated(tangent: Any) -> Array:
        return jnp.zeros(tangent.shape, tangent.dtype) if isinstance(tangent, SymbolicZero) else tangent

    # A δu = δf − δA u, and A is linear in the stencil.
    right_side = instantiated(source_tangent)
    if not all(isinstance(leaf, SymbolicZero) for leaf in jax.tree.leaves(stencil_tangent)):
        right_side -= jax.tree.map(instantiated, stencil_tangent).apply(outcome.u)

    def checked_solve(_: Any, field: Array) -> Array:
        tangent = _judged(method, stencil, field, limits)
        return jnp.where(tangent.converged & outcome.converged, tangent.u, jnp.nan)

    u_tangent = lax.custom_linear_solve(stencil.apply, right_side, checked_solve, symmetric=True)
    no_tangent: Any = np.zeros((), jax.dtypes.float0)
    return outcome, Outcome(u_tangent, no_tangent, jnp.zeros_like(outcome.residual), no_tangent, no_tangent)


for _function in (_solve, _primal):
    _function.defjvp(_solve_jvp, symbolic_zeros=True)

"""The converged solve and its derivatives, by implicit differentiation of A u = f.

A derivative is one more solve with the same hierarchy, so its memory is that of a solve.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from invsolve.kernels.sweeps import Sweeps
from invsolve.problem.grid import Grid
from invsolve.solvers.conjugate_gradients import Outcome, conjugate_gradients
from invsolve.solvers.multigrid import Hierarchy, build_hierarchy, smoother, v_cycle
from invsolve.solvers.stencil import Stencil

DEFAULT_TOLERANCE = {"float64": 1e-8, "float32": 1e-5}
MAX_ITERATIONS = 500


@dataclass(frozen=True)
class _Method:
    smoothing: Sweeps
    backend: str
    tol: float
    max_iterations: int


def solve_stencil(
    grid: Grid,
    stencil: Stencil,
    source: Array,
    *,
    order: str,
    backend: str,
    tol: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    vertical_ratio: float = 1.0,
) -> Outcome:
    """A derivative is NaN if this solve, or the tangent or adjoint one, fails to converge.

    `vertical_ratio` is the κ_z/κ_xy already in the stencil. It guides the coarsening.
    """
    tol = DEFAULT_TOLERANCE[source.dtype.name] if tol is None else tol
    method = _Method(smoother(order, source.ndim), backend, tol, max_iterations)
    hierarchy = build_hierarchy(grid, lax.stop_gradient(stencil), method.smoothing, vertical_ratio)
    return _solve(method, hierarchy, stencil, source)


def _iterate(method: _Method, hierarchy: Hierarchy, stencil: Stencil, source: Array) -> Outcome:
    precondition = partial(v_cycle, hierarchy, method.smoothing, method.backend)
    return conjugate_gradients(stencil, precondition, source, method.tol, method.max_iterations)


# Under jit, so that the forward and the adjoint solve are traced and lowered once between them.
_iterate_jit = jax.jit(_iterate, static_argnums=0)
_solve = jax.custom_jvp(_iterate_jit, nondiff_argnums=(0,))


@partial(_solve.defjvp, symbolic_zeros=True)
def _solve_jvp(method: _Method, primals: Any, tangents: Any) -> tuple[Outcome, Outcome]:
    hierarchy, stencil, source = primals
    _, stencil_tangent, source_tangent = tangents
    outcome = _solve(method, hierarchy, stencil, source)

    def instantiated(tangent: Any) -> Array:
        return jnp.zeros(tangent.shape, tangent.dtype) if isinstance(tangent, SymbolicZero) else tangent

    # A δu = δf − δA u, and A is linear in the stencil.
    right_side = instantiated(source_tangent)
    if not all(isinstance(leaf, SymbolicZero) for leaf in jax.tree.leaves(stencil_tangent)):
        right_side -= jax.tree.map(instantiated, stencil_tangent).apply(outcome.u)

    def checked_solve(_: Any, field: Array) -> Array:
        tangent = _iterate_jit(method, hierarchy, stencil, field)
        return jnp.where(tangent.converged & outcome.converged, tangent.u, jnp.nan)

    u_tangent = lax.custom_linear_solve(stencil.apply, right_side, checked_solve, symmetric=True)
    no_tangent: Any = np.zeros((), jax.dtypes.float0)
    return outcome, Outcome(u_tangent, no_tangent, jnp.zeros_like(outcome.residual), no_tangent)

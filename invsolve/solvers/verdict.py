"""Whether u is right, judged by an estimate of its error, and what is done when that cannot be shown.

A small residual does not show it: behind a barrier, a large error leaves a tiny one. The V-cycle's
coarse levels see through barriers, so its steps understate that error too, by up to κ's contrast.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from invsolve.kernels.multigrid import Stopping
from invsolve.problem.grid import Grid, relative_widths
from invsolve.solvers.conjugate_gradients import Iterate
from invsolve.solvers.contrast import contrast_of
from invsolve.solvers.fallback import solve_on_host
from invsolve.solvers.primitive import run_if
from invsolve.solvers.stencil import Stencil

DEFAULT_TOLERANCE = {"float64": 1e-8, "float32": 1e-5}
MAX_ITERATIONS = 500

_ALLOWED_ERROR = 30.0  # times `tol`, of u's peak
_HARMLESS_CONTRAST = {"float64": 100.0, "float32": 50.0}  # a barrier around a region has many faces, and they add up
_SPIKE = 10.0  # a well within a barrier lifts the peak far above the rest of u, which must be right too
_NEARLY_SETTLED = 100.0  # times `tol`


class Outcome(NamedTuple):
    u: Float[Array, "*grid"]
    iterations: Int[Array, ""]
    residual: Float[Array, ""]
    converged: Bool[Array, ""]
    fallback: Bool[Array, ""]


def judged_solve(
    iterate: Callable[[Array, Stopping], Iterate],
    grid: Grid,
    stencil: Stencil,
    source: Array,
    tol: Array,
    max_iterations: Array,
) -> Outcome:
    """`iterate(source, stopping)` runs conjugate gradients on the stencil."""
    contrast, anisotropy = contrast_of(grid, stencil)
    excess = jnp.maximum(contrast / _HARMLESS_CONTRAST[source.dtype.name], 1)
    understatement = excess * jnp.minimum(excess, _SPIKE)
    stopping = Stopping(tol, _ALLOWED_ERROR * tol / understatement, max_iterations)
    u, iterations, residual, last_step = iterate(source, stopping)
    # At the limit, short steps alone may mean that the iteration is stuck.
    is_sound = jnp.where(iterations < max_iterations, jnp.isfinite(residual), residual <= tol)
    settled = is_sound & stopping.is_settled(last_step, iterations)

    # Rounding in the fluxes is a source of its own, which a barrier or a weak axis magnifies as well.
    eps = float(jnp.finfo(source.dtype).eps)
    rounding = eps * contrast * anisotropy
    # Across a long cell, rounding u makes a flux of its own, and that is rounded in turn.
    elongation = max(float(line.max()) for line in relative_widths(grid))
    allowed = _ALLOWED_ERROR * jnp.maximum(tol, DEFAULT_TOLERANCE[source.dtype.name])
    converged = settled & (rounding * (1 + eps * elongation**2) <= allowed)
    if source.dtype == jnp.float32:  # where that bound fails for ordinary fields, so the error is measured instead

        def measure_error(_: Array) -> Array:
            roughly = Stopping(jnp.full_like(tol, jnp.inf), 0.5 / understatement, max_iterations)
            error = iterate(source - stencil.apply(u), roughly)
            is_measured = (error.last_step <= roughly.step) & (error.iterations < max_iterations)
            return is_measured & (jnp.abs(error.u).max() <= allowed / 10 * jnp.abs(u).max())

        converged = run_if(settled & ~converged & (rounding < 1), measure_error, converged)

    # A lowered limit on the iterations is a limit on the work, unless u may be right already.
    may_go_on = (max_iterations >= MAX_ITERATIONS) | (last_step <= _NEARLY_SETTLED * tol) | (residual <= tol)
    fallback = ~converged & may_go_on
    u, residual, converged = solve_on_host(
        stencil, source, contrast * anisotropy, tol, fallback, (u, residual, converged)
    )
    return Outcome(u, iterations, residual, converged, fallback)

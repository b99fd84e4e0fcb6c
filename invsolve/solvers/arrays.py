"""`sweep` and `solve`: the public functions on arrays."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from invsolve.errors import InputError, warn
from invsolve.kernels.sweeps import Sweeps
from invsolve.parallel.devices import default_device
from invsolve.parallel.forks import refuse_fork
from invsolve.problem.checks import describe_shape, require_choice, require_count, require_positive
from invsolve.problem.choices import DTYPES, SOLVERS
from invsolve.problem.grid import Grid, is_graded, relative_widths, unit_grid
from invsolve.problem.labelled import in_grid_order
from invsolve.problem.mistakes import about_labels, about_values
from invsolve.solvers.backends import choose_backend, with_fallback
from invsolve.solvers.implicit import solve_stencil
from invsolve.solvers.stencil import along, discretise, reciprocal, unit_weights
from invsolve.solvers.sweep_primitive import relax
from invsolve.solvers.verdict import MAX_ITERATIONS


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Solution:
    """`residual` is ‖f − Au‖/‖f‖, computed afresh. `backend` is the one that ran.

    `fallback` says that the solve was handed to algebraic multigrid on the host, which is slower.
    """

    u: Float[Array, "*grid"]
    iterations: Int[Array, ""]
    residual: Float[Array, ""]
    converged: Bool[Array, ""]
    backend: str = field(metadata={"static": True})
    fallback: Bool[Array, ""] | bool = False


@with_fallback
def sweep(
    source: ArrayLike,
    coefficient: ArrayLike | None = None,
    *,
    grid: Grid | None = None,
    solver: str = "red-black",
    sweeps: int = 100,
    backend: str = "auto",
) -> Float[Array, "*grid"]:
    """Exactly `sweeps` plain sweeps from u = 0 on −∇·(κ∇u) = f, with u = 0 on the edge.

    `source` is a 2D or 3D array. `coefficient` is κ: an array of the same shape or one number.
    Without a `grid` the points are the interior nodes of the unit square or cube.

    >>> float(sweep(jnp.ones((1, 1)), sweeps=1)[0, 0])
    0.0625
    """
    require_choice("solver", solver, SOLVERS)
    require_count("sweeps", sweeps, 0)
    source, coefficient, grid = _checked(source, coefficient, grid)
    chosen = choose_backend(backend, device_of(source))
    return _sweep(source, coefficient, grid, Sweeps(solver, int(sweeps)), chosen, backend == "auto")


@with_fallback
def solve(
    source: ArrayLike,
    coefficient: ArrayLike | None = None,
    *,
    grid: Grid | None = None,
    solver: str = "red-black",
    tol: float | None = None,
    backend: str = "auto",
    max_iterations: int = MAX_ITERATIONS,
) -> Solution:
    """Solve −∇·(κ∇u) = f, with u = 0 on the edge, by multigrid-preconditioned conjugate gradients.

    The arrays are those of `sweep`, and `solver` names the smoother. `tol` is the relative residual
    to reach: by default 1e-8 in float64 and 1e-5 in float32. Look at `.converged`: nothing is raised
    when it is false, but every derivative is then NaN.

    >>> bool(solve(jnp.ones((40, 30))).converged)
    True
    """
    require_choice("solver", solver, SOLVERS)
    require_count("max_iterations", max_iterations, 1)
    if tol is not None:
        require_positive("tol", tol)
        tol = float(tol)
    source, coefficient, grid = _checked(source, coefficient, grid)
    chosen = choose_backend(backend, device_of(source))
    return _solve(source, coefficient, grid, solver, chosen, tol, min(int(max_iterations), np.iinfo(np.int32).max))


@partial(jax.jit, static_argnums=(2, 3, 4, 5))
def _sweep(source: Array, coefficient: Array | None, grid: Grid, sweeps: Sweeps, backend: str, auto: bool) -> Array:
    if grid.centering == "node" and (coefficient is None or coefficient.ndim == 0):
        weights = unit_weights(grid)
        source = source if coefficient is None else source * reciprocal(_positive(coefficient))
    else:
        weights, source = discretise(grid, _as_field(coefficient, source)).weights(), _by_volume(grid, source)
    return relax(sweeps, weights, source, backend=backend, allow_jax=auto)


@partial(jax.jit, static_argnums=(2, 3, 4))
def _solve(
    source: Array,
    coefficient: Array | None,
    grid: Grid,
    solver: str,
    backend: str,
    tol: float | None,
    limit: int,
) -> Solution:
    stencil, source = discretise(grid, _as_field(coefficient, source)), _by_volume(grid, source)
    outcome = solve_stencil(grid, stencil, source, order=solver, backend=backend, tol=tol, max_iterations=limit)
    return Solution(**outcome._asdict(), backend=backend)


def _by_volume(grid: Grid, source: Array) -> Array:
    """Each row of the stencil is weighted by its cell's volume, which keeps it symmetric."""
    for axis, widths in enumerate(relative_widths(grid) if is_graded(grid) else ()):
        source *= along(widths.astype(source.dtype), axis, source.ndim)
    return source


def _as_field(coefficient: Array | None, source: Array) -> Array:
    return jnp.ones_like(source) if coefficient is None else jnp.broadcast_to(_positive(coefficient), source.shape)


def _positive(coefficient: Array) -> Array:
    """Under a transformation κ cannot be checked beforehand, so a bad one must spoil the answer."""
    return jnp.where(coefficient > 0, coefficient, jnp.nan)


def _checked(source: Any, coefficient: Any, grid: Grid | None) -> tuple[Array, Array | None, Grid]:
    points = () if grid is None else grid.coordinates
    source, source_labels = in_grid_order("source", source, points)
    coefficient, coefficient_labels = in_grid_order("coefficient", coefficient, points)
    f, given_grid = as_array("source", source), grid
    if f.ndim not in (2, 3) or f.size == 0:
        raise InputError(f"source must be a 2D or 3D array, not {describe_shape(f.shape)}; use vmap for a batch")
    grid = unit_grid(f.shape) if grid is None else grid
    if grid.active is not None:
        raise InputError("sweep and solve work on the whole box: for a grid with a mask, use invsolve.forward")
    if f.shape != grid.shape:
        raise InputError(f"source is {describe_shape(f.shape)} but the grid is {describe_shape(grid.shape)}")
    kappa = None if coefficient is None else as_array("coefficient", coefficient)
    dtype = jnp.result_type(float, f, *([] if kappa is None else [kappa]))
    if dtype.name not in DTYPES:
        raise InputError(f"arrays must be float64 or float32, not {dtype.name}")
    if kappa is not None and kappa.shape not in ((), f.shape):
        raise InputError(f"coefficient is {describe_shape(kappa.shape)} but source is {describe_shape(f.shape)}")
    if _is_on_host(coefficient) and not np.all(np.isfinite(coefficient) & np.greater(coefficient, 0)):
        raise InputError("coefficient must be positive and finite everywhere: it is κ itself, not ln κ")
    for key, values, labels in (("source", source, source_labels), ("coefficient", coefficient, coefficient_labels)):
        warn(*about_labels(given_grid, labels, key))
        if _is_on_host(values) and np.ndim(values):
            warn(*about_values(grid, key, np.asarray(values)))
    return f.astype(dtype), None if kappa is None else kappa.astype(dtype), grid


def _is_on_host(values: Any) -> bool:
    """To look at one of JAX's arrays would mean waiting for it."""
    return values is not None and not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values))


def as_array(name: str, values: Any) -> Array:
    refuse_fork(values)
    if isinstance(values, np.ndarray) and values.dtype == np.float64 and not jax.config.read("jax_enable_x64"):
        raise InputError(
            f"{name} is float64, which JAX would round to float32: "
            "call jax.config.update('jax_enable_x64', True) first, or pass float32"
        )
    return jnp.asarray(values)


def device_of(array: Array) -> jax.Device:
    return default_device() if isinstance(array, jax.core.Tracer) else next(iter(array.devices()))

"""The native solve as a JAX primitive, so that `vmap` makes one batched solve, with one hierarchy for each stencil.

Every operand has the stencils along its first axis. The sources have those that share a stencil along their second.
It has no derivative rules: `implicit` differentiates the equation, and never the solver.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.kernels.multigrid import Stopping
from invsolve.kernels.sweeps import Sweeps
from invsolve.problem.grid import Grid
from invsolve.solvers import backends
from invsolve.solvers.coarsening import plan_coarsening
from invsolve.solvers.conjugate_gradients import Iterate
from invsolve.solvers.primitive import batch_first, define_primitive
from invsolve.solvers.stencil import Stencil


@dataclass(frozen=True)
class Method:
    """The static part of a solve."""

    grid: Grid
    vertical_ratio: float
    smoothing: Sweeps
    backend: str


def solve_natively(method: Method, stencil: Stencil, source: Array, stopping: Stopping) -> Iterate:
    arrays = [array.astype(source.dtype) for array in jax.tree.leaves(stencil)]
    # XLA drops this. Under shard_map it marks the source, and so u, as varying wherever the stencil does.
    source = jnp.where(arrays[0][(0,) * source.ndim] > 0, source, source)
    operands = (jnp.asarray(operand)[None] for operand in (source[None], *stopping, *arrays))
    return Iterate(*(result[0, 0] for result in _solve_p.bind(*operands, method=method)))


def _run(platform: str, sources: Array, *operands: Array, method: Method) -> Any:
    if sources.size == 0:
        return [lax.full(kind.shape, 0, kind.dtype) for kind in _results(jax.typeof(sources))]
    ndim, coarsenings = sources.ndim - 2, plan_coarsening(method.grid, method.vertical_ratio)
    stopping, arrays = Stopping(*operands[:3]), operands[3:]
    faces, leak = arrays[:ndim], arrays[ndim] if len(arrays) > ndim else None
    solve = backends.native_module(platform, "invsolve.kernels.{}.multigrid.solve").solve
    return solve(method.smoothing, coarsenings, faces, leak, sources, stopping)


def _results(sources: Any, *_: Any, **__: Any) -> list[Any]:
    u = sources.update(weak_type=False)
    number = u.update(shape=u.shape[:2], sharding=u.sharding.update(spec=u.sharding.spec[:2]))
    return [u, number.update(dtype=np.dtype(np.int32)), number, number]


def _batch(operands: Any, axes: Any, method: Method) -> tuple[Any, list[int]]:
    """The batch joins the stencils' axis, or the next one if only the sources vary."""
    place = int(all(axis is None for axis in axes[1:]))
    varying = [jnp.moveaxis(operands[0], axes[0], 1)] if place else batch_first(operands, axes)
    merged = [lax.collapse(operand, place, place + 2) for operand in varying]
    results = _solve_p.bind(*merged, *operands[len(merged) :], method=method)
    return [result.reshape(*varying[0].shape[:3], *result.shape[2:]) for result in results], [place] * len(results)


_solve_p = define_primitive("invsolve_solve", _run, _results, _batch, "method", multiple_results=True)

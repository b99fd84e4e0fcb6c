"""The native solve as a JAX primitive, so that `vmap` makes one batched solve with one hierarchy.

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
    return Iterate(*(result[0] for result in _solve_p.bind(source[None], *stopping, *arrays, method=method)))


def _run(platform: str, sources: Array, *operands: Array, method: Method) -> Any:
    if len(sources) == 0:
        return [lax.full(kind.shape, 0, kind.dtype) for kind in _results(jax.typeof(sources))]
    ndim, coarsenings = sources.ndim - 1, plan_coarsening(method.grid, method.vertical_ratio)
    stopping, arrays = Stopping(*operands[:3]), operands[3:]
    faces, leak = arrays[:ndim], arrays[ndim] if len(arrays) > ndim else None
    solve = backends.native_module(platform, "invsolve.kernels.{}.multigrid.solve").solve
    return solve(method.smoothing, coarsenings, faces, leak, sources, stopping)


def _results(sources: Any, *_: Any, **__: Any) -> list[Any]:
    u = sources.update(weak_type=False)
    number = u.update(shape=u.shape[:1], sharding=u.sharding.update(spec=u.sharding.spec[:1]))
    return [u, number.update(dtype=np.dtype(np.int32)), number, number]


def _batch(operands: Any, axes: Any, method: Method) -> tuple[Any, list[int]]:
    if any(axis is not None for axis in axes[1:]):  # the kernels take one stencil at a time
        results = lax.map(lambda member: _solve_p.bind(*member, method=method), batch_first(operands, axes))
    else:
        (sources,) = batch_first(operands[:1], axes[:1])
        merged = _solve_p.bind(lax.collapse(sources, 0, 2), *operands[1:], method=method)
        results = [result.reshape(*sources.shape[:2], *result.shape[1:]) for result in merged]
    return results, [0] * len(results)


_solve_p = define_primitive("invsolve_solve", _run, _results, _batch, "method", multiple_results=True)

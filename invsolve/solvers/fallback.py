"""Handing a solve that geometric multigrid could not vouch for to algebraic multigrid, on the host."""

import contextlib
from collections import Counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.interpreters import batching

from invsolve.kernels import host
from invsolve.problem.footprint import host_bytes
from invsolve.solvers.primitive import batch_first, define_primitive, run_if
from invsolve.solvers.stencil import Stencil

_TARGET = "invsolve_fallback"
_BYTES_PER_POINT = {2: 700, 3: 1400}

tally: Counter[str] = Counter()  # its "solves" are those handed over in this process


def solve_on_host(
    stencil: Stencil, source: Array, contrast: Array, tol: Array, wanted: Array, so_far: tuple[Array, Array, Array]
) -> tuple[Array, Array, Array]:
    """u, residual and converged: as they are `so_far`, unless the solve is `wanted` and succeeds."""
    leak = jnp.zeros((1,) * source.ndim, source.dtype) if stencil.leak is None else stencil.leak
    return _fallback_p.bind(*so_far, wanted, tol, contrast, source, leak, *stencil.faces)


def _run(platform: str, *operands: Array) -> Any:
    so_far, wanted = list(operands[:3]), operands[3]
    if platform == "other":
        return so_far
    host.register(_TARGET, _solve_each, platform)
    call = jax.ffi.ffi_call(_TARGET, so_far, input_output_aliases={0: 0, 1: 1, 2: 2})
    return run_if(wanted.any(), lambda so_far: list(call(*so_far, *operands[3:])), so_far)


def _batch(operands: Any, axes: Any) -> tuple[Any, list[int]]:
    """Each operand gains an axis, of length one if it is shared and is no result."""
    given = (batching.bdim_at_front(operand, axis, 1) for operand, axis in zip(operands[3:], axes[3:], strict=True))
    return _fallback_p.bind(*batch_first(operands, axes)[:3], *given), [0] * 3


def _solve_each(inputs: list[np.ndarray], outputs: list[np.ndarray]) -> None:
    from invsolve.solvers.algebraic import AlgebraicSolver  # slow to import, and seldom needed

    (wanted, tol, contrast, sources, leak, *faces), (u, residual, converged) = inputs[3:], outputs
    shape, solver, built_for = u.shape[converged.ndim :], None, None
    if u.size / converged.size * _BYTES_PER_POINT[len(shape)] > host_bytes():
        return
    for member in np.ndindex(converged.shape):
        source, own_leak, *own_faces = given = [_of(array, member) for array in (sources, leak, *faces)]
        if not (_of(wanted, member) and all(np.isfinite(array).all() for array in given)):
            continue
        source, own_leak = source.astype(float), np.broadcast_to(own_leak, shape)
        tally["solves"] += 1
        with contextlib.suppress(MemoryError, RuntimeError), np.errstate(all="ignore"):  # the latter if singular
            if built_for != (stencil := _place(contrast, member)):
                solver, built_for = AlgebraicSolver(own_faces, own_leak, float(contrast[stencil])), stencil
            assert solver is not None
            if (found := solver.solve(source, float(_of(tol, member)))) is not None:
                u[member], scale = found, np.abs(source).max() or 1.0
                misfit = np.linalg.norm((source - solver.apply(u[member].astype(float))) / scale)
                residual[member] = misfit / (np.linalg.norm(source / scale) or 1.0)
                converged[member] = np.isfinite(u[member]).all()


def _place(array: np.ndarray, member: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(index % count for index, count in zip(member, array.shape, strict=False))


def _of(array: np.ndarray, member: tuple[int, ...]) -> Any:
    return array[_place(array, member)]


_fallback_p = define_primitive(
    _TARGET, _run, lambda *kinds: kinds[:3], _batch, None, multiple_results=True, exportable=True
)

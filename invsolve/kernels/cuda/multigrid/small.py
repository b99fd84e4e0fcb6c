"""Plans small.cu, which takes a batch of small red-black solves in one launch."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.kernels.cuda import compiler
from invsolve.kernels.cuda.launch import in_3d, launch
from invsolve.kernels.cuda.multigrid.levels import Level, floats
from invsolve.kernels.multigrid import COARSEST_POINTS, SLOWNESS, Coarsening, Stopping, coarse_shape

ROOM = 11_264  # floats of u, which with the pivots fill the 48 KB of shared memory that a block gets unasked
_THREADS = 1024
_MOST_BLOCKS = 528  # more would only take more workspace
_ARRAYS = 6  # as in small_cycle.cuh


def fits(shape: tuple[int, ...], coarsenings: Sequence[Coarsening]) -> bool:
    return _lay_out(shape, coarsenings)[1] <= ROOM


def solve_small(
    sweeps: int, coarsenings: Sequence[Coarsening], exact: Level, sources: Array, stopping: Stopping
) -> Sequence[Array]:
    dtype, members = sources.dtype, sources.shape[:2]
    macros = exact.macros | {"REAL": compiler.c_type(dtype), "SMALL": 1, "SWEEPS": sweeps, "ROOM": ROOM}
    macros |= {"THREADS": _THREADS, "SLOWNESS": SLOWNESS, "NEGLIGIBLE": float(np.finfo(dtype).eps) ** 2}
    kernel, blocks = compiler.kernel("multigrid/small", "solve_small", macros), min(math.prod(members), _MOST_BLOCKS)
    inputs = [*map(jnp.asarray, _lay_out(exact.shape, coarsenings)[0]), *exact.arguments, sources, *stopping]
    kinds = [(sources.shape, dtype), (members, np.int32), (members, dtype), (members, dtype)]
    outputs = [jax.ShapeDtypeStruct(*kind) for kind in (*kinds, ((blocks, *exact.shape), dtype))]
    outputs += [floats(blocks, *exact.shape), floats(blocks, 2 * COARSEST_POINTS**2), floats(blocks, _ARRAYS, ROOM)]
    numbers = [len(coarsenings), *exact.numbers(math.prod(members))]
    return launch(kernel, inputs, outputs, numbers, blocks, _THREADS)[: len(kinds)]


def _lay_out(finest: tuple[int, ...], coarsenings: Sequence[Coarsening]) -> tuple[list[np.ndarray], int]:
    """The kernel's three tables, and the room that the levels take. Zeros come first, for the lowest points to read."""
    layouts, tables, shares, end = [], [np.zeros(1)], [np.zeros(1)], 0
    for shape, coarsening in zip([finest, *map(coarse_shape, coarsenings)], [*coarsenings, ()], strict=True):
        padded, starts = [shape[0] + 1, *(count + 1 | 1 for count in shape[1:])], np.zeros((2, 3), int)
        for axis, merging in enumerate(coarsening, 3 - len(shape)):
            starts[:, axis] = sum(map(len, tables)), sum(map(len, shares))
            tables.append(merging.table)
            shares.append(merging.shares.ravel())
        start = end + end % 2 if end else math.prod(padded[1:]) + 1
        layouts.append([*in_3d(shape), *in_3d(padded), start, *starts.ravel()])
        end = start + math.prod(padded)
    return [np.array(layouts, np.int32), np.hstack(tables).astype(np.int32), np.hstack(shares).astype(np.float32)], end

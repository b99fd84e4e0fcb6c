"""Plans small.cu, which takes a batch of small solves in one launch."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.kernels.cuda import compiler
from invsolve.kernels.cuda.launch import in_3d, launch
from invsolve.kernels.cuda.multigrid.levels import Level, floats
from invsolve.kernels.cuda.relax import order_name
from invsolve.kernels.multigrid import COARSEST_POINTS, SLOWNESS, Coarsening, Stopping, coarse_shape
from invsolve.kernels.sweeps import Sweeps

MOST_POINTS = 2**14  # from here on, one solve is quicker spread over the whole GPU
_THREADS = 1024
_MOST_BLOCKS = 1056  # more would only take more workspace
_ARRAYS = 9  # as many as small.cu's `Array` has


def solve_small(
    smoothing: Sweeps, coarsenings: Sequence[Coarsening], exact: Level, sources: Array, stopping: Stopping
) -> Sequence[Array]:
    dtype, members = sources.dtype, sources.shape[:2]
    layouts, tables, shares, room = [], [0], [0.0], 0
    shapes = [exact.shape, *map(coarse_shape, coarsenings)]
    for shape, coarsening in zip(shapes, [*coarsenings, ()], strict=True):
        size, starts = math.prod(count + 1 for count in shape), np.zeros((2, 3), int)
        for axis, merging in enumerate(coarsening, 3 - len(shape)):
            starts[:, axis] = len(tables), len(shares)
            tables += merging.table.tolist()
            shares += merging.shares.ravel().tolist()
        layouts.append([*in_3d(shape), room, size, *starts.ravel()])
        room += _ARRAYS * size

    macros = exact.macros | {"REAL": compiler.c_type(dtype), "SMALL": 1, "THREADS": _THREADS}
    macros |= {"ORDER": order_name(smoothing), "SWEEPS": smoothing.count}
    macros |= {"SLOWNESS": SLOWNESS, "NEGLIGIBLE": float(np.finfo(dtype).eps) ** 2}
    batch = math.prod(members)
    blocks = min(batch, _MOST_BLOCKS)
    inputs = [jnp.asarray(np.array(words, np.int32)) for words in (layouts, tables)]
    inputs += [jnp.asarray(np.array(shares, np.float32)), *exact.arguments, sources, *stopping]
    kinds = [(sources.shape, dtype), (members, np.int32), (members, dtype), (members, dtype)]
    outputs = [jax.ShapeDtypeStruct(*kind) for kind in (*kinds, ((blocks, *exact.shape), dtype))]
    outputs += [floats(blocks, 2 * COARSEST_POINTS**2), floats(blocks, room)]
    numbers = [len(coarsenings), room, batch, members[1], float(smoothing.damping)]
    kernel = compiler.kernel("multigrid/small", "solve_small", macros)
    return launch(kernel, inputs, outputs, numbers, blocks, _THREADS)[: len(kinds)]

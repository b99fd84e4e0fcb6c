"""Plans relaxation sweeps for the CUDA kernels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.kernels import bridge
from invsolve.kernels.cuda import compiler
from invsolve.kernels.plan import Call
from invsolve.kernels.sweeps import Sweeps, Weights

_LANES = 32
_POINTS_PER_BLOCK = 256


class TileShape(NamedTuple):
    """Points a thread, warps a block, and the widest halo that pays."""

    rows: int
    columns: int
    warps: int
    blocks_per_sm: int
    halo: int


def tile_shape(sweeps: Sweeps, uniform: bool, ny: int, nx: int) -> TileShape:
    """The fastest of those tried on an H200. Small tiles spread a small grid over more multiprocessors."""
    if not uniform:
        return TileShape(4, 2, 16, 1, 16) if sweeps.order == "lexicographic" else TileShape(4, 2, 8, 2, 8)
    if ny * nx <= 600**2:
        return TileShape(4, 2, 16, 2, 16)
    return TileShape(6, 4, 12, 1, 16) if sweeps.order == "jacobi" else TileShape(12, 4, 8, 1, 16)


def definitions(sweeps: Sweeps, uniform: bool, dtype: np.dtype, shape: tuple[int, ...]) -> compiler.Definitions:
    """The macros that specialise the kernel for a grid of this shape."""
    macros: dict[str, object] = {
        "REAL": "double" if dtype == np.float64 else "float",
        "ORDER": sweeps.order.upper().replace("-", "_"),
        "UNIFORM": int(uniform),
    }
    if len(shape) == 2:
        tile = tile_shape(sweeps, uniform, *shape)
        macros |= {"ROWS": tile.rows, "COLUMNS": tile.columns, "WARPS": tile.warps}
        macros |= {"BLOCKS_PER_SM": tile.blocks_per_sm, "PAIRED": 1 - shape[1] % 2}
        macros |= {"DAMPED": int(sweeps.damping != 1)}
    return tuple(macros.items())


def relax(sweeps: Sweeps, weights: Weights, source: Array, start: Array | None) -> Array:
    """`source` and `start` have one leading batch axis. No `start` means zeros."""
    macros = definitions(sweeps, weights.uniform, source.dtype, source.shape[1:])
    if source.ndim == 3:
        return _relax_tiles(compiler.kernel("relax_tiles", macros), sweeps, weights, source, start)
    start = jnp.zeros_like(source) if start is None else start
    return _relax_points(compiler.kernel("relax_points", macros), sweeps, weights, source, start)


def _count_steps(sweeps: Sweeps, shape: list[int]) -> int:
    if sweeps.order == "jacobi":
        return sweeps.count
    return 2 * sweeps.count + (sum(shape) - len(shape) - 1 if sweeps.order == "lexicographic" else 0)


def _relax_tiles(kernel: int, sweeps: Sweeps, weights: Weights, source: Array, start: Array | None) -> Array:
    batch, ny, nx = source.shape
    tile = tile_shape(sweeps, weights.uniform, ny, nx)
    height, width = tile.rows * tile.warps, tile.columns * _LANES
    steps = _count_steps(sweeps, [ny, nx])
    launches = 1 if ny <= height and nx <= width else -(-steps // tile.halo)
    steps_per_launch = -(-steps // launches)
    halo = min(tile.halo, steps_per_launch + steps_per_launch % 2)  # even, to keep colours and pairs aligned
    tiles_y, tiles_x = (max(1, -(-(n - 2 * halo) // (size - 2 * halo))) for n, size in ((ny, height), (nx, width)))

    arrays, constants = weights.as_arguments()
    inputs = [source if start is None else start, source, *arrays]
    numbers = [*constants, ny, nx, sweeps.count, sweeps.reverse, sweeps.damping, halo, tiles_y, tiles_x]
    plan, previous = [], 0
    for launch in range(launches):
        out = len(inputs) + (launches - 1 - launch) % 2
        first = launch * steps_per_launch
        stale_since = first - steps_per_launch if launch >= 2 else -1
        progress = [start is None and launch == 0, stale_since, first, min(steps, first + steps_per_launch)]
        buffers = [out, previous, *range(1, len(inputs))]
        plan.append([Call(kernel, buffers, numbers + progress, batch * tiles_y * tiles_x, tile.warps * _LANES)])
        previous = out
    outputs = [jax.ShapeDtypeStruct(source.shape, source.dtype)] * min(launches, 2)
    return bridge.run("cuda", plan, inputs, outputs)[0]


def _relax_points(kernel: int, sweeps: Sweeps, weights: Weights, source: Array, start: Array) -> Array:
    batch, nz, ny, nx = source.shape
    half_row = (nx + 1) // 2
    slots = {"jacobi": nx, "red-black": half_row, "lexicographic": min(sweeps.count, half_row)}[sweeps.order]
    blocks = -(-batch * nz * ny * slots // _POINTS_PER_BLOCK)
    copies, steps = 2 if sweeps.order == "jacobi" else 1, _count_steps(sweeps, [nz, ny, nx])

    arrays, constants = weights.as_arguments()
    inputs = [start, source, *arrays]
    numbers = [*constants, *source.shape, sweeps.count, sweeps.reverse, sweeps.damping, slots]
    plan = []
    for step in range(steps):
        buffers = [len(inputs) + (step + 1) % copies, len(inputs) + step % copies, *range(1, len(inputs))]
        plan.append([Call(kernel, buffers, [*numbers, step], blocks, _POINTS_PER_BLOCK)])
    outputs = [jax.ShapeDtypeStruct(source.shape, source.dtype)] * copies
    return bridge.run("cuda", plan, inputs, outputs, in_place={0: 0})[steps % copies]

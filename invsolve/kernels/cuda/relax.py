"""Plans relaxation sweeps for the CUDA kernels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from invsolve.kernels import bridge
from invsolve.kernels.cuda import compiler
from invsolve.kernels.cuda.launch import LANES, THREADS, TileShape, parts, require_indexable
from invsolve.kernels.plan import Call
from invsolve.kernels.sweeps import Sweeps, Weights

_NARROWEST_FOR_STRIPS = 800
_LOWEST_FOR_STRIPS = 24  # more rows than any launch has levels


class StripShape(NamedTuple):
    """Steps a launch, rows a turn of the loop, rows on their way from memory, and warps to spread the grid over."""

    levels: int
    unroll: int
    stages: int
    warps: int
    sourced: bool = True


def strip_shapes(points: int) -> tuple[StripShape, StripShape]:
    """With the source and without: the fastest of those tried on an H200, which holds 1056 of these warps at once."""
    if points > 1500**2:
        return StripShape(8, 4, 8, 1056), StripShape(16, 4, 8, 1056, sourced=False)
    return StripShape(8, 4, 4, 528), StripShape(8, 2, 4, 528, sourced=False)


def tile_shape(sweeps: Sweeps, uniform: bool, ny: int, nx: int) -> tuple[TileShape, int]:
    """The tile and the widest halo that pays: the fastest of those tried on an H200.

    Small tiles spread a small grid over more multiprocessors.
    """
    if not uniform:
        return (TileShape(4, 2, 16, 1), 16) if sweeps.order == "lexicographic" else (TileShape(4, 2, 8, 2), 8)
    if ny * nx <= 600**2:
        return TileShape(4, 2, 16, 2) if sweeps.order == "jacobi" or ny * nx <= 300**2 else TileShape(8, 2, 8, 2), 16
    if ny * nx <= 1500**2 and sweeps.order == "lexicographic":
        return TileShape(8, 2, 12, 1), 16
    return TileShape(6, 4, 12, 1) if sweeps.order == "jacobi" else TileShape(12, 4, 8, 1), 16


def relax(sweeps: Sweeps, weights: Weights, source: Array, start: Array | None = None) -> Array:
    """`source` and `start` have one leading batch axis. No `start` means zeros.

    The weights may have such an axis too. Each of them then serves an equal run of the sources.
    """
    require_indexable(source.shape[1:])
    walkable = sweeps.order == "red-black" and weights.uniform and source.ndim == 3 and start is None
    if walkable and source.shape[-1] >= _NARROWEST_FOR_STRIPS and source.shape[-2] >= _LOWEST_FOR_STRIPS:
        return _relax_strips(sweeps, weights, source)
    if source.ndim == 3:
        return _relax_tiles(sweeps, weights, source, start)
    return _relax_points(sweeps, weights, source, jnp.zeros_like(source) if start is None else start)


def _kernel(name: str, sweeps: Sweeps, weights: Weights, source: Array, macros: dict[str, object]) -> int:
    order, real = sweeps.order.upper().replace("-", "_"), compiler.c_type(source.dtype)
    return compiler.kernel(name, name, macros | {"REAL": real, "ORDER": order, "UNIFORM": int(weights.uniform)})


def _common_numbers(sweeps: Sweeps, weights: Weights, source: Array) -> list[int | float]:
    sharing = source.size // jnp.size(weights.gain)
    return [len(source) if weights.uniform else sharing, sweeps.count, sweeps.reverse, sweeps.damping]


def _count_steps(sweeps: Sweeps, shape: list[int]) -> int:
    if sweeps.order == "jacobi":
        return sweeps.count
    return 2 * sweeps.count + (sum(shape) - len(shape) - 1 if sweeps.order == "lexicographic" else 0)


def _relax_tiles(sweeps: Sweeps, weights: Weights, source: Array, start: Array | None) -> Array:
    batch, ny, nx = source.shape
    tile, widest_halo = tile_shape(sweeps, weights.uniform, ny, nx)
    kernel = _kernel("relax_tiles", sweeps, weights, source, tile.macros(nx) | {"DAMPED": int(sweeps.damping != 1)})
    height, width = tile.extent
    steps = _count_steps(sweeps, [ny, nx])
    launches = 1 if ny <= height and nx <= width else -(-steps // widest_halo)
    steps_per_launch = -(-steps // launches)
    halo = min(widest_halo, steps_per_launch + steps_per_launch % 2)  # even, to keep colours and pairs aligned
    tiles_y, tiles_x = (max(1, -(-(n - 2 * halo) // (size - 2 * halo))) for n, size in ((ny, height), (nx, width)))

    arrays, constants = weights.as_arguments()
    inputs = [source if start is None else start, source, *arrays]
    numbers = [*constants, ny, nx, *_common_numbers(sweeps, weights, source), halo, tiles_y, tiles_x]
    plan, previous = [], 0
    for launch in range(launches):
        out = len(inputs) + (launches - 1 - launch) % 2
        first = launch * steps_per_launch
        stale_since = first - steps_per_launch if launch >= 2 else -1
        progress = [start is None and launch == 0, stale_since, first, min(steps, first + steps_per_launch)]
        buffers = [out, previous, *range(1, len(inputs))]
        plan.append([Call(kernel, buffers, numbers + progress, batch * tiles_y * tiles_x, tile.warps * LANES)])
        previous = out
    outputs = [jax.ShapeDtypeStruct(source.shape, source.dtype)] * min(launches, 2)
    return bridge.run("cuda", plan, inputs, outputs)[0]


def _relax_strips(sweeps: Sweeps, weights: Weights, source: Array) -> Array:
    """The first launches give the result of `unsourced.levels` steps from zero, which each unsourced one adds."""
    (batch, ny, nx), (sourced, unsourced) = source.shape, strip_shapes(source.size)
    rows, early = ny + sweeps.reverse, compiler.can_start_early()

    def with_source(steps: int) -> list[StripShape]:
        return [sourced._replace(levels=min(left, sourced.levels)) for left in range(steps, 0, -sourced.levels)]

    def call(shape: StripShape, buffers: list[int], first: bool, last: bool) -> Call:
        macros = {name.upper(): int(value) for name, value in shape._asdict().items() if name != "warps"}
        macros |= {"PAIRED": 1 - nx % 2, "LAST": int(last)}
        kernel = compiler.kernel("relax_strips", "relax_strips", {"REAL": compiler.c_type(source.dtype), **macros})
        strips = -(-nx // (4 * LANES - 8 * -(-shape.levels // 4)))
        height = 2 * -(-rows // (2 * max(1, shape.warps // (batch * strips))))
        pieces = -(-rows // height)
        numbers = [*weights.as_arguments()[1], ny, nx, sweeps.reverse, height, pieces, strips, first]
        return Call(kernel, buffers, numbers, batch * pieces * strips, LANES, early and not first)

    repeats, rest = divmod(2 * sweeps.count - 1, unsourced.levels)
    opening = with_source(unsourced.levels) if repeats else []
    shapes = [*opening, *[unsourced] * (repeats - 1), *with_source(rest + 1)]
    given, answer, from_zero, *spares = range(5)
    outs = [from_zero if n == len(opening) - 1 else spares[n % 2] for n in range(len(shapes) - 1)] + [answer]
    plan = [
        [call(shape, [out, previous, given if shape.sourced else from_zero], previous == given, out == answer)]
        for shape, out, previous in zip(shapes, outs, [given, *outs], strict=False)
    ]
    packed = jax.ShapeDtypeStruct((batch, ny, 2 * -(-nx // 4)), source.dtype)
    return bridge.run("cuda", plan, [source], [jax.ShapeDtypeStruct(source.shape, source.dtype), *[packed] * 3])[0]


def _relax_points(sweeps: Sweeps, weights: Weights, source: Array, start: Array) -> Array:
    batch, nz, ny, nx = source.shape
    half_row = (nx + 1) // 2
    slots = {"jacobi": nx, "red-black": half_row, "lexicographic": min(sweeps.count, half_row)}[sweeps.order]
    kernel = _kernel("relax_points", sweeps, weights, source, {"DIMENSIONS": 3, "LEAKY": 0})
    blocks = batch * parts((nz, ny, slots))
    copies, steps = 2 if sweeps.order == "jacobi" else 1, _count_steps(sweeps, [nz, ny, nx])

    arrays, constants = weights.as_arguments()
    inputs = [start, source, *arrays]
    numbers = [*constants, *source.shape, *_common_numbers(sweeps, weights, source), slots]
    plan = []
    for step in range(steps):
        buffers = [len(inputs) + (step + 1) % copies, len(inputs) + step % copies, *range(1, len(inputs))]
        plan.append([Call(kernel, buffers, [*numbers, step], blocks, THREADS)])
    outputs = [jax.ShapeDtypeStruct(source.shape, source.dtype)] * copies
    return bridge.run("cuda", plan, inputs, outputs, in_place={0: 0})[steps % copies]

"""Plans relaxation sweeps for the CPU kernels."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from invsolve.kernels import bridge
from invsolve.kernels.cpu import checkerboard, rows, schedule
from invsolve.kernels.cpu.pages import huge_pages
from invsolve.kernels.plan import Call
from invsolve.kernels.sweeps import Sweeps, Weights

_SWEEPS_THAT_REPAY_PACKING = 4  # the packed kernels need at least two


def relax(sweeps: Sweeps, weights: Weights, source: Array) -> Array:
    """From zero. `source` has one leading batch axis."""
    packable = sweeps.order == "red-black" and weights.uniform and len(weights.faces) == 2
    if packable and sweeps.count >= _SWEEPS_THAT_REPAY_PACKING:
        return _relax_packed(sweeps, weights, source)
    return _relax_in_place(sweeps, weights, source)


def _relax_in_place(sweeps: Sweeps, weights: Weights, source: Array) -> Array:
    batch, *shape = source.shape
    copies = 2 if sweeps.order == "jacobi" else 1
    fields = copies + 1 + (0 if weights.uniform else 1 + len(shape))
    threads, phases = schedule.tiles(sweeps, source.shape, fields * source.dtype.itemsize)

    # In 2D the kernel reads no faces between the rows of a slab, so any array can stand in for them.
    arrays, constants = weights._replace(faces=(weights.faces[0], *weights.faces[-2:])).as_arguments()
    inputs = [jnp.zeros_like(source), source, jnp.zeros(shape[-1], source.dtype), *arrays]
    buffers = [len(inputs), len(inputs) + copies - 1, *range(1, len(inputs))]
    numbers = [*constants, shape[0], math.prod(shape[1:-1]), shape[-1], sweeps.reverse, sweeps.damping]
    kernel = rows.kernel(sweeps.order, source.dtype, weights.uniform, len(shape))
    plan = [[Call(kernel, buffers, [*numbers, *tile], batch, threads) for tile in phase] for phase in phases]
    outputs = [jax.ShapeDtypeStruct(source.shape, source.dtype)] * copies
    return bridge.run("cpu", plan, inputs, outputs, in_place={0: 0})[sweeps.count % copies]


def _relax_packed(sweeps: Sweeps, weights: Weights, source: Array) -> Array:
    batch, ny, nx = source.shape
    pitch = checkerboard.pitch(nx, source.dtype)
    threads, phases = schedule.tiles(sweeps, source.shape, pitch * source.dtype.itemsize // nx)
    numbers = [ny, nx, pitch, sweeps.reverse, *weights.as_arguments()[1]]

    def call(kernel: int, extent: tuple[int, ...]) -> Call:
        return Call(kernel, [0, 1, 2], [*numbers, *extent], batch, threads)

    pack, relax_tile, unpack = checkerboard.kernels(source.dtype)
    plan = [
        [call(pack, (low - 1, high - 1)) for low, high in schedule.split(ny + 2, threads)],
        *([call(relax_tile, tile) for tile in phase] for phase in phases),
        [call(unpack, band) for band in schedule.split(ny, threads)],
    ]
    shapes = source.shape, (batch, ny + 2, pitch)
    outputs = [jax.ShapeDtypeStruct(shape, source.dtype) for shape in shapes]
    return bridge.run("cpu", [*huge_pages(1, outputs), *plan], [source], outputs)[0]

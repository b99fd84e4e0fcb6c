"""Calls one CUDA kernel from JAX."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
from jax import Array

from invsolve.errors import InputError
from invsolve.kernels import bridge
from invsolve.kernels.plan import Call

LANES = 32
THREADS = 256
_LONGEST_RUN = 16


class TileShape(NamedTuple):
    """Points a thread, and warps a block, for the kernels built on tile.cuh."""

    rows: int
    columns: int
    warps: int
    blocks_per_sm: int

    @property
    def extent(self) -> tuple[int, int]:
        return self.rows * self.warps, self.columns * LANES

    def macros(self, nx: int) -> dict[str, object]:
        return {name.upper(): value for name, value in self._asdict().items()} | {"PAIRED": 1 - nx % 2}


def launch(
    kernel: int,
    inputs: Sequence[Array],
    outputs: Sequence[Array | jax.ShapeDtypeStruct],
    numbers: Sequence[int | float],
    blocks: int,
    threads: int = THREADS,
) -> Sequence[Array]:
    """The kernel takes the inputs, the outputs and the numbers. An output given as an array starts as that array."""
    updated = {n: output for n, output in enumerate(outputs) if not isinstance(output, jax.ShapeDtypeStruct)}
    operands = [*inputs, *updated.values()]
    buffers = [*range(len(inputs)), *range(len(operands), len(operands) + len(outputs))]
    kinds = [jax.ShapeDtypeStruct(output.shape, output.dtype) for output in outputs]
    in_place = dict(enumerate(updated, start=len(inputs)))
    return bridge.run("cuda", [[Call(kernel, buffers, numbers, blocks, threads)]], operands, kinds, in_place)


def require_indexable(shape: Sequence[int]) -> None:
    """The kernels index one member's points, and a tile's overhang, with 32 bits."""
    if math.prod(count + (1 if len(shape) == 3 else 256) for count in shape) >= 2**31:
        raise InputError("the fused CUDA kernels take grids of up to 2³¹ points: use a coarser grid or backend='jax'")


def in_3d(shape: Sequence[int]) -> tuple[int, ...]:
    return (1, *shape)[-3:]


def parts(shape: Sequence[int]) -> int:
    """How many blocks share one member's points, in the kernels built on points.cuh."""
    runs = -(-shape[0] // min(_LONGEST_RUN, 1 + math.prod(shape) // 2**17))
    return -(-runs * math.prod(shape[1:]) // THREADS)

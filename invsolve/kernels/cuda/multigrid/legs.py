"""The two legs of a red-black V-cycle on one level, each in one pass over memory.

Between them, `correct` solves for the coarse correction. They give u, and for each member the parts of source · u.
"""

import math
from collections.abc import Callable, Sequence

from jax import Array

from invsolve.kernels.cuda import compiler
from invsolve.kernels.cuda.launch import LANES, TileShape, launch
from invsolve.kernels.cuda.multigrid import levels
from invsolve.kernels.cuda.multigrid.levels import Level, floats
from invsolve.kernels.multigrid import Coarsening, coarse_shape

SWEEPS = 2
_HALO = 2 * SWEEPS
_MULTIPROCESSORS = 132


# The fastest of those tried on an H200.
_TILE = TileShape(rows=4, columns=2, warps=8, blocks_per_sm=4)
_PAIRS, _ROWS = 16, 32  # a block's threads along x and y, in 3D

_Correct = Callable[[Array], Array]


def suited_to(coarsening: Coarsening) -> Callable[[Level, Coarsening, Array, _Correct], Sequence[Array]] | None:
    if len(coarsening) == 3:
        return _through_planes
    return _on_tiles if all(merging.stride == 2 for merging in coarsening) else None


def _on_tiles(level: Level, coarsening: Coarsening, source: Array, correct: _Correct) -> Sequence[Array]:
    macros = level.macros | _TILE.macros(level.shape[1]) | {"REAL": "float", "SWEEPS": SWEEPS}
    tiles = math.prod(-(-count // (size - 2 * _HALO)) for count, size in zip(level.shape, _TILE.extent, strict=True))
    batch, field = len(source), floats(*source.shape)

    def leg(name: str, fields: list[Array], outputs: list) -> Sequence[Array]:
        kernel, inputs = compiler.kernel("multigrid/tiles", name, macros), [*level.arguments[1:], *fields]
        return launch(kernel, inputs, outputs, level.numbers(batch)[1:], batch * tiles, _TILE.warps * LANES)

    u, coarse_source = leg("descend", [source], [field, floats(batch, *coarse_shape(coarsening))])
    return leg("ascend", [source, u, correct(coarse_source)], [field, floats(batch, tiles)])


def _through_planes(level: Level, coarsening: Coarsening, source: Array, correct: _Correct) -> Sequence[Array]:
    """Tiles are cut along z until there is a piece for each multiprocessor."""
    (batch, nz, ny, nx), threads = source.shape, _PAIRS * _ROWS
    macros = level.macros | {"PAIRED": 1 - nx % 2, "PAIRS": _PAIRS, "ROWS": _ROWS}

    def cuts(count: int, extent: int) -> int:
        return max(1, -(-(count - 2 * _HALO) // (extent - 2 * _HALO)))

    tiles = cuts(ny, _ROWS), cuts(nx, 2 * _PAIRS)
    most_pieces = max(1, _MULTIPROCESSORS // (batch * math.prod(tiles)))
    depth = 2 * _HALO + 2 * cuts(nz, 2 * _HALO + 2 * most_pieces)  # even, so that each piece starts with one colour
    places = [cuts(nz, depth), *tiles]
    numbers, blocks = [*places, depth, *level.numbers(batch)], math.prod(places)

    def leg(name: str, inputs: list[Array], outputs: list, numbers: list[int]) -> Sequence[Array]:
        kernel = compiler.kernel("multigrid/planes", name, macros)
        return launch(kernel, inputs, outputs, numbers, batch * blocks, threads)

    red = floats(batch, nz, ny, (nx + 1) // 2)
    u, residual = leg("descend", [*level.arguments, source], [red, red], numbers)
    correction = correct(levels.restrict_red(level, coarsening, residual))
    inputs = [*levels.tables(coarsening), *level.arguments, source, u, correction]
    return leg("ascend", inputs, [floats(*source.shape), floats(batch, blocks)], [*correction.shape[1:], *numbers])

"""Where the fields of each level lie in the workspace.

A level has `slabs` (rows in 2D, planes in 3D) of `rows` of `nx` points. All its fields share one
layout, with zeros around every row, so no kernel tests for the edge. A point holds the faces on its
low sides, and those at the high end of an axis lie in the padding.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from invsolve.kernels.cpu import simd
from invsolve.kernels.multigrid import Coarsening, coarse_shape

LANES = simd.BYTES // 4


class Level(NamedTuple):
    """Fields are given by the place of their first point, in float32s. Zero means there is no such field."""

    slabs: int
    rows: int
    nx: int
    slab_pitch: int
    row_pitch: int
    # How it merges the finer level's points: the place of each axis's `Merging.table`, and the stride along x.
    slab_table: int = 0
    row_table: int = 0
    x_table: int = 0
    x_stride: int = 0
    # The hierarchy, which teams may share.
    gain: int = 0
    slab_faces: int = 0
    row_faces: int = 0
    x_faces: int = 0
    leak: int = 0
    inverse: int = 0  # on the coarsest level, in float64
    # One team's V-cycle.
    source: int = 0
    u: int = 0
    spare: int = 0
    # Its conjugate gradients, on the finest level.
    direction: int = 0
    residual: int = 0  # in the precision of the solve
    sums: int = 0  # three float64s a slab


LEVEL_BYTES = 8 * len(Level._fields)


class _Workspace:
    def __init__(self) -> None:
        self.size = LANES

    def take(self, size: int) -> int:
        # An odd number of cache lines, so that fields do not compete for the same cache sets.
        start, self.size = self.size, self.size + LANES * (-(-size // LANES) | 1)
        return start

    def field(self, level: Level, width: int = 1) -> int:
        return self.take(width * (level.slabs + 2) * level.slab_pitch) + width * level.slab_pitch


def lay_out(
    shape: tuple[int, ...],
    coarsenings: Sequence[Coarsening],
    teams: int,
    *,
    shared: bool,
    leaky: bool,
    jacobi: bool,
    itemsize: int,
) -> tuple[list[list[Level]], int, list[int]]:
    """The levels of each team, finest first, the size of the workspace, and the tables of all mergings.

    Each team has room for a hierarchy of its own, unless one is `shared`.
    """
    workspace, shapes = _Workspace(), [shape, *map(coarse_shape, coarsenings)]
    bare = [_padded(shape) for shape in shapes]
    tables = [0, 1, 0]  # for the one row of a slab in 2D
    for number, coarsening in enumerate(coarsenings, start=1):
        places = {"x_stride": coarsening[-1].stride}
        for name, merging in zip(["slab", *["row"] * (len(shape) == 3), "x"], coarsening, strict=True):
            places[f"{name}_table"] = len(tables)
            tables += merging.table.tolist()
        bare[number] = bare[number]._replace(**places)

    def with_fields(level: Level, names: list[str]) -> Level:
        return level._replace(**{name: workspace.field(level) for name in names})

    def hierarchy() -> list[Level]:
        names = ["gain", "slab_faces", "x_faces", *["row_faces"] * (len(shape) == 3), *["leak"] * leaky]
        *finer, coarsest = (with_fields(level, names) for level in bare)
        return [*finer, coarsest._replace(inverse=workspace.take(2 * math.prod(shapes[-1]) ** 2))]

    def for_one_team(levels: list[Level]) -> list[Level]:
        finest, *coarser = (with_fields(level, ["source", "u", *["spare"] * jacobi]) for level in levels)
        residual, sums = workspace.field(finest, itemsize // 4), workspace.take(6 * finest.slabs)
        return [with_fields(finest, ["direction"])._replace(residual=residual, sums=sums), *coarser]

    hierarchies = [hierarchy()] * teams if shared else [hierarchy() for _ in range(teams)]
    return list(map(for_one_team, hierarchies)), workspace.size, tables + [0] * LANES  # read by whole vectors


def _padded(shape: tuple[int, ...]) -> Level:
    row_pitch = LANES * (shape[-1] // LANES + 1)
    if len(shape) == 2:
        return Level(shape[0], 1, shape[1], row_pitch, row_pitch)
    return Level(shape[0], shape[1], shape[2], (shape[1] + 1) * row_pitch, row_pitch)

"""How a kernel walks a `schedule.Tile`, given as a pointer to its fields.

The first level leads down the slabs and each later one trails by a slab, so that what it reads is
still in the cache.
"""

from typing import Any

from invsolve.kernels.native import inlined


@inlined
def leads(tile: Any, step: int) -> range:
    """The positions of the first level, `step` slabs at a time, until the last level is through."""
    levels, low, high, high_slope = tile[1], tile[2], tile[4], tile[5]
    return range(low, high + (high_slope + 1) * levels, step)


@inlined
def slabs_behind(tile: Any, lead: int, step: int, k: int, slabs: int) -> tuple[int, int]:
    """The range of slabs that the tile's k-th level updates while the first is at `lead`."""
    low, low_slope, high, high_slope = tile[2], tile[3], tile[4], tile[5]
    return max(lead - k, low + k * low_slope, 0), min(lead - k + step, high + k * high_slope, slabs)

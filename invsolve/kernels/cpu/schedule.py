"""Cut (levels × slabs) into tiles that stay in cache, and group those that can run at once.

A level is one update of the whole grid: a sweep, or half of a red-black one. A slab is a row in 2D
and a plane in 3D. Level h of slab s needs level h − 1 of slab s + 1, so tiles have sloping sides.
The values computed do not depend on the tiling.
"""

import itertools
import math
from collections import defaultdict
from typing import NamedTuple

from invsolve.kernels.sweeps import Sweeps
from invsolve.problem.cgroups import available_cores

_CACHE_BYTES = 640 * 1024  # a share of one core's L2 cache
_MAX_DEPTH = 50
_BYTES_PER_THREAD = 1024 * 1024  # less work than this is over before another thread has woken
_WAVEFRONT_BANDS_PER_THREAD = 8


class Tile(NamedTuple):
    """At its k-th level a tile updates slabs `low + k·low_slope` up to `high + k·high_slope`."""

    first_level: int
    levels: int
    low: int
    low_slope: int
    high: int
    high_slope: int


def tiles(sweeps: Sweeps, shape: tuple[int, ...], bytes_per_point: int) -> tuple[int, list[list[Tile]]]:
    """The number of threads worth waking, and the phases, for a grid behind one batch axis."""
    batch, slabs, *slab_shape = shape
    levels = sweeps.count * (2 if sweeps.order == "red-black" else 1)
    slab_bytes = math.prod(slab_shape) * bytes_per_point
    threads = max(1, min(available_cores(), batch * slabs * slab_bytes * levels // _BYTES_PER_THREAD))
    depth = max(2, min(_MAX_DEPTH, _CACHE_BYTES // slab_bytes))
    tiling = wavefront if sweeps.order == "lexicographic" else trapezoids
    return threads, tiling(levels, slabs, depth, -(-threads // batch))


def split(length: int, parts: int) -> list[tuple[int, int]]:
    """Nearly equal consecutive ranges that cover `range(length)`."""
    return list(itertools.pairwise(length * part // parts for part in range(parts + 1)))


def trapezoids(levels: int, slabs: int, depth: int, threads: int) -> list[list[Tile]]:
    """For Jacobi and red-black: bands that shrink level by level, then the wedges left between them."""
    bands = split(slabs, max(1, min(threads, slabs // 4)))
    if len(bands) > 1:
        depth = min(depth, min(high - low for low, high in bands) // 2)
    phases = []
    for first, last in split(levels, -(-levels // depth)):
        count = last - first
        phases.append([Tile(first, count, low, int(low > 0), high, -int(high < slabs)) for low, high in bands])
        phases.append([Tile(first, count, edge, -1, edge, 1) for edge, _ in bands[1:]])
    return phases


def wavefront(levels: int, slabs: int, depth: int, threads: int) -> list[list[Tile]]:
    """For lexicographic order, where a slab waits for the one before: later levels trail earlier ones."""
    passes = min(levels, threads * -(-levels // (depth * threads)))
    height = slabs + levels if threads == 1 else -(-slabs // (_WAVEFRONT_BANDS_PER_THREAD * threads))
    phases = defaultdict(list)
    for number, (first, last) in enumerate(split(levels, passes)):
        for band in range(first // height, -(-(slabs + last) // height)):
            low = band * height - first
            phases[number + band].append(Tile(first, last - first, low, -1, low + height, -1))
    return [phases[number] for number in sorted(phases)]

"""What a grid misses of the cone around a well, were the ground there uniform.

With σ = (sS + c)/κ, a unit well gives ∫ e^(−στ) K(τ) dτ / κ, where K is the heat kernel. Both the true kernel and
the grid's are products over the axes, so their difference is tabulated once, and then serves every shift and medium.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from invsolve.problem.grid import Grid, edges, is_chosen, lengths, stations, widths
from invsolve.problem.mesh import first_stated, padded, stated
from invsolve.problem.ports import Ports
from invsolve.problem.positions import brackets, offsets

_STEP = 0.4  # in ln τ: the trapezoidal rule is then good to 1e-10
_EARLIEST, _LATEST = 1e-7, 1e11  # τ over a width²; later the eigenvalues' rounding would tell
_REACH = 1e4  # of the padding, in grid lengths


class Singularity(NamedTuple):
    """Its tables have a row for each port, and a column for each well."""

    times: np.ndarray  # τ
    true: np.ndarray  # the true kernel, times the weight of each τ
    missed: np.ndarray  # that less the grid's
    distance: np.ndarray  # from a well's axis, and at least its radius
    is_added: np.ndarray


def singularity_of(mesh: Grid, ports: Ports, vertical_ratio: float) -> Singularity:
    """A grid that the user stated keeps its own answer, but for the level in a well."""
    grid, count = stated(mesh), len(ports.radius)
    ratios = np.array([vertical_ratio if axis == "z" else 1.0 for axis in grid.axes])
    places = offsets(mesh, ports.positions) / np.sqrt(ratios)
    distance = np.maximum(np.linalg.norm(places[:, None] - places[:count], axis=-1), ports.radius)
    finest = float(np.min(grid.spacing / np.sqrt(ratios)))
    # Beyond a stated grid the sides have a say, which this kernel knows nothing of.
    latest = min(_LATEST * finest**2, (max(lengths(grid)) * (_REACH / 10 if is_chosen(grid) else 1)) ** 2)
    earliest = _EARLIEST * distance.min(where=distance > 0, initial=finest) ** 2
    times = np.exp(np.arange(math.log(earliest), math.log(latest), _STEP))
    true = np.exp(-(distance[..., None] ** 2) / (4 * times)) / np.sqrt(np.prod(4 * np.pi * np.outer(ratios, times), 0))
    missed = true - _grid_kernel(mesh, ports.positions, count, np.outer(ratios, times))
    weights = _STEP * times * (distance > 0)[..., None]
    is_added = (distance > 0) & ((np.eye(len(distance), count) > 0) | is_chosen(grid))
    return Singularity(times, true * weights, missed * weights, distance, is_added)


def _grid_kernel(mesh: Grid, positions: np.ndarray, wells: int, times: np.ndarray) -> np.ndarray:
    """Between the ports and the first `wells` of them, on the grid with every side far. Each axis has its `times`."""
    grid = stated(mesh)
    lines = {f"{axis}_edges": line - line[0] for axis, line in zip(grid.axes, edges(grid), strict=True)}
    free = padded(Grid(**lines), [(True, True)] * len(lines), _REACH)
    positions = positions + (first_stated(free) - first_stated(mesh))
    kernel = np.ones(())
    along = zip(widths(free), stations(free), brackets(free, positions), times, strict=True)
    for sizes, points, (below, way), own_times in along:
        faces, roots = 1 / np.diff(points), np.sqrt(sizes)
        rates, modes = eigh_tridiagonal((faces[:-1] + faces[1:]) / sizes, -faces[1:-1] / (roots[:-1] * roots[1:]))
        modes /= roots[:, None]
        values = (1 - way[:, None]) * modes[below - 1] + way[:, None] * modes[below]
        kernel = kernel * ((values[:, None] * values[:wells]) @ np.exp(-np.outer(np.maximum(rates, 0), own_times)))
    return kernel

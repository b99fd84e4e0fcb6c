"""Where a design may put new sensors, and what each would read there."""

from pathlib import Path

import numpy as np

from invsolve.io.problem_file import read_rows
from invsolve.problem.equation import table
from invsolve.problem.layout import FREE, interior
from invsolve.problem.options import is_path
from invsolve.problem.positions import cell_numbers, holding_cells, locate
from invsolve.problem.readings import Readings
from invsolve.problem.rows import PLACES, as_rows
from invsolve.problem.tables import Problem, setup

_LATTICE_POINTS, _FEWEST_ALONG = 600, 5


def lattice(problem: Problem, count: int) -> np.ndarray:
    """Evenly spread grid points where u is unknown, and where there is no well or sensor yet."""
    grid, (_, layout, readings) = problem.grid, setup(problem)
    assert readings is not None
    vacant = interior(layout.kind) == FREE
    vacant[holding_cells(grid, readings.positions)] = False
    if wells := table(problem.equation, "wells"):
        vacant[holding_cells(grid, locate(grid, wells))] = False
    wanted = max(_LATTICE_POINTS, 4 * count)
    thinning = min(wanted / max(vacant.sum(), 1), 1) ** (1 / vacant.ndim)
    counts, fewest = np.multiply(grid.shape, thinning), np.minimum(grid.shape, _FEWEST_ALONG)
    # A few layers must not shrink to the top and the bottom. The other axes pay for that.
    short = counts < fewest
    counts *= np.prod((counts / fewest)[short]) ** (1 / max(int(np.sum(~short)), 1))
    counts = np.maximum(counts.astype(int), fewest)
    lines = [np.unique(np.linspace(0, n - 1, k).round().astype(int)) for n, k in zip(grid.shape, counts, strict=True)]
    points = np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, vacant.ndim)
    return points[vacant[*points.T]].astype(float)


def given_positions(problem: Problem, candidates: object) -> np.ndarray:
    """From a table's file, or from columns by name."""
    places = read_rows(Path(candidates), PLACES, problem.grid)[0] if is_path(candidates) else candidates
    return np.unique(locate(problem.grid, as_rows("candidates", places, PLACES)), axis=0)


def candidate_readings(problem: Problem, positions: np.ndarray, sigma: float) -> tuple[Readings, np.ndarray]:
    """Each candidate in each experiment, with 1/sigma. Where all are differences, it is from the nearest sensor."""
    grid, (experiments, _, known) = problem.grid, setup(problem)
    assert known is not None
    reference = np.full(len(positions), -1)
    if (known.reference >= 0).all():
        gaps = np.array([np.linalg.norm((known.positions - position) * grid.spacing, axis=1) for position in positions])
        reference = len(positions) + np.where(gaps > 0, gaps, np.inf).argmin(axis=1)
    scale = np.full((len(positions), len(experiments)), 1 / sigma)
    if wells := table(problem.equation, "wells"):  # a well's own cell gives no reading that the grid resolves
        cells, pumped = cell_numbers(grid, positions), cell_numbers(grid, locate(grid, wells))
        for number, name in enumerate(experiments):
            scale[np.isin(cells, pumped[wells.running_in(name)]), number] = 0
    sensor, experiment = np.indices(scale.shape).reshape(2, -1)
    return Readings(np.concatenate([positions, known.positions]), experiment, sensor, reference[sensor]), scale

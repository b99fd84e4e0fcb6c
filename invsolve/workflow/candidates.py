"""Where a design may put new sensors, and what each would read there."""

from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from invsolve.errors import warn
from invsolve.io.problem_file import read_rows
from invsolve.problem.equation import table
from invsolve.problem.grid import Grid
from invsolve.problem.layout import FREE, interior
from invsolve.problem.mistakes import about_a_table
from invsolve.problem.options import is_path
from invsolve.problem.positions import cell_numbers, coordinates_of, holding_cells, locate
from invsolve.problem.problem import Problem, setup
from invsolve.problem.readings import Readings, point_readings, readings_at
from invsolve.problem.rows import PLACES, as_rows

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


def sites_of(problem: Problem, candidates: object, count: int) -> Readings:
    """One reading for each candidate: those of a table's file, of columns by name, or else of the lattice."""
    if candidates is None:
        sites = readings_at(lattice(problem, count))
    else:
        places = read_rows(Path(candidates), PLACES, problem.grid)[0] if is_path(candidates) else candidates
        rows = as_rows("candidates", places, PLACES)
        sites = point_readings(problem.grid, rows, ("",))
        warn(*about_a_table(problem.grid, rows, PLACES))
        sites = sites.chosen(np.unique([sites.sensor, sites.reference], axis=1, return_index=True)[1])
    known = setup(problem).readings
    assert known is not None
    return _with_references(problem.grid, sites, known.positions) if (known.reference >= 0).all() else sites


def _with_references(grid: Grid, sites: Readings, sensors: np.ndarray) -> Readings:
    """Each site that names no reference is read against the nearest other of these sensors."""
    gaps = cdist(sites.positions[sites.sensor] * grid.spacing, sensors * grid.spacing)
    nearest = len(sites.positions) + np.where(gaps > 0, gaps, np.inf).argmin(axis=1)
    reference = np.where(sites.reference >= 0, sites.reference, nearest)
    return sites._replace(positions=np.concatenate([sites.positions, sensors]), reference=reference)


def candidate_readings(problem: Problem, sites: Readings, sigma: float) -> tuple[Readings, np.ndarray]:
    """Each site in each experiment, with 1/sigma."""
    grid, experiments = problem.grid, setup(problem).experiments
    scale = np.full((len(sites.sensor), len(experiments)), 1 / sigma)
    if wells := table(problem.equation, "wells"):  # a well's own cell gives no reading that the grid resolves
        cells, pumped = cell_numbers(grid, sites.positions[sites.sensor]), cell_numbers(grid, locate(grid, wells))
        for number, name in enumerate(experiments):
            scale[np.isin(cells, pumped[wells.running_in(name)]), number] = 0
    site, experiment = np.indices(scale.shape).reshape(2, -1)
    return sites.chosen(site)._replace(experiment=experiment), scale


def site_columns(grid: Grid, sites: Readings) -> dict[str, np.ndarray]:
    """Coordinates as a table has them: those of a reference are NaN where there is none."""
    columns, paired = coordinates_of(grid, sites.positions[sites.sensor]), sites.reference >= 0
    if paired.any():
        references = coordinates_of(grid, sites.positions[sites.reference])
        columns |= {f"{axis}_ref": np.where(paired, values, np.nan) for axis, values in references.items()}
    return columns

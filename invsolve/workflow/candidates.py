"""Where a design may put new sensors, and what each would read there."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from invsolve.errors import warn
from invsolve.io.problem_file import read_rows
from invsolve.problem.chosen_grid import choose_grid
from invsolve.problem.clocks import elapsed
from invsolve.problem.equation import FIELDS, table
from invsolve.problem.grid import Grid, is_chosen
from invsolve.problem.layout import FREE, interior
from invsolve.problem.mesh import cropped, first_stated
from invsolve.problem.mistakes import about_a_table
from invsolve.problem.options import is_path
from invsolve.problem.positions import cell_numbers, coordinates_of, holding_cells, locate, offsets
from invsolve.problem.problem import Problem, mesh_of, schedule, setup, tables_of
from invsolve.problem.readings import Readings, point_readings, readings_at
from invsolve.problem.rows import PLACES, Rows, as_rows

_LATTICE_POINTS, _FEWEST_ALONG = 600, 5
_MOST_TIMES = 8


def lattice(problem: Problem, count: int) -> np.ndarray:
    """Evenly spread grid points where u is unknown, and where there is no well or sensor yet."""
    mesh, (_, layout, readings) = mesh_of(problem), setup(problem)
    assert readings is not None
    vacant = interior(layout.kind) == FREE
    vacant[holding_cells(mesh, readings.positions)] = False
    if wells := table(problem.equation, "wells"):
        vacant[holding_cells(mesh, locate(mesh, wells))] = False
    grid, vacant = problem.grid, cropped(mesh, vacant)
    wanted = max(_LATTICE_POINTS, 4 * count)
    thinning = min(wanted / max(vacant.sum(), 1), 1) ** (1 / vacant.ndim)
    counts, fewest = np.multiply(grid.shape, thinning), np.minimum(grid.shape, _FEWEST_ALONG)
    # A few layers must not shrink to the top and the bottom. The other axes pay for that.
    short = counts < fewest
    counts *= np.prod((counts / fewest)[short]) ** (1 / max(int(np.sum(~short)), 1))
    counts = np.maximum(counts.astype(int), fewest)
    lines = [np.unique(np.linspace(0, n - 1, k).round().astype(int)) for n, k in zip(grid.shape, counts, strict=True)]
    points = np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, vacant.ndim)
    return points[vacant[*points.T]] + first_stated(mesh).astype(float)


def candidate_rows(problem: Problem, candidates: object) -> Rows:
    """From a table's file, or columns by name."""
    places = read_rows(Path(candidates), PLACES, problem.grid)[0] if is_path(candidates) else candidates
    return as_rows("candidates", places, PLACES)


def reaching(problem: Problem, rows: Rows) -> Problem:
    """A grid that was chosen is chosen again if candidates lie beyond it."""
    grid = problem.grid
    if not is_chosen(grid) or {axis for axis in "xyz" if axis in rows} != set(grid.axes):
        return problem
    ends = {axis: np.array([rows[axis].min(), rows[axis].max()]) for axis in grid.axes}
    if all(getattr(grid, axis)[0] <= low and high <= getattr(grid, axis)[1] for axis, (low, high) in ends.items()):
        return problem
    larger = choose_grid([*tables_of(problem).values(), as_rows("candidates", ends, PLACES)], None, grid.cell)
    known = {name: values for name in FIELDS if np.ndim(values := getattr(problem.equation, name))}
    numbers: dict[str, Any] = {name: values.flat[0] for name, values in known.items()}  # as such a problem has no other
    return replace(problem, grid=larger, equation=replace(problem.equation, **numbers))


def sites_of(problem: Problem, rows: Rows | None, count: int) -> Readings:
    """One reading for each candidate, or else for each point of the lattice."""
    if rows is None:
        sites = readings_at(lattice(problem, count))
    else:
        sites = point_readings(mesh_of(problem), rows, ("",))
        warn(*about_a_table(problem.grid, rows, PLACES))
        sites = sites.chosen(np.unique([sites.sensor, sites.reference], axis=1, return_index=True)[1])
    known = setup(problem).readings
    assert known is not None
    return _with_references(mesh_of(problem), sites, known.positions) if (known.reference >= 0).all() else sites


def _with_references(grid: Grid, sites: Readings, sensors: np.ndarray) -> Readings:
    """Each site that names no reference is read against the nearest other of these sensors."""
    gaps = cdist(offsets(grid, sites.positions[sites.sensor]), offsets(grid, sensors))
    nearest = len(sites.positions) + np.where(gaps > 0, gaps, np.inf).argmin(axis=1)
    reference = np.where(sites.reference >= 0, sites.reference, nearest)
    return sites._replace(positions=np.concatenate([sites.positions, sensors]), reference=reference)


class Occasions(NamedTuple):
    """When a new sensor would be read."""

    experiment: np.ndarray
    row: np.ndarray  # of a reading that was taken then
    weight: np.ndarray  # how many of the times it stands for


def occasions_of(problem: Problem) -> Occasions:
    """Once in each experiment, or if that is transient at a few of its times, spread evenly in ln t."""
    experiments, _, readings = setup(problem)
    assert readings is not None
    numbers = np.arange(len(experiments))
    if not schedule(problem):
        return Occasions(numbers, 0 * numbers, np.ones(len(experiments)))
    times, found = elapsed(problem), []
    for number in numbers:
        rows = np.flatnonzero((readings.experiment == number) & (times > 0))
        distinct, first = np.unique(times[rows], return_index=True)
        stretch = np.digitize(np.log(distinct), np.histogram_bin_edges(np.log(distinct), _MOST_TIMES)[1:-1])
        _, begins, counts = np.unique(stretch, return_index=True, return_counts=True)
        found.append((np.full(len(counts), number), rows[first[begins + counts // 2]], counts))
    return Occasions(*map(np.concatenate, zip(*found, strict=True)))


def candidate_readings(
    problem: Problem, sites: Readings, occasions: Occasions, sigma: float
) -> tuple[Readings, np.ndarray]:
    """Each site on each occasion, with 1/sigma."""
    mesh, scale = mesh_of(problem), np.tile(np.sqrt(occasions.weight) / sigma, (len(sites.sensor), 1))
    if wells := table(problem.equation, "wells"):  # a well's own cell gives no reading that the grid resolves
        cells, pumped = cell_numbers(mesh, sites.positions[sites.sensor]), cell_numbers(mesh, locate(mesh, wells))
        for number, name in enumerate(setup(problem).experiments):
            scale[np.ix_(np.isin(cells, pumped[wells.running_in(name)]), occasions.experiment == number)] = 0
    site, occasion = np.indices(scale.shape).reshape(2, -1)
    return sites.chosen(site)._replace(experiment=occasions.experiment[occasion]), scale


def site_columns(grid: Grid, sites: Readings) -> dict[str, np.ndarray]:
    """Coordinates as a table has them: those of a reference are NaN where there is none."""
    columns, paired = coordinates_of(grid, sites.positions[sites.sensor]), sites.reference >= 0
    if paired.any():
        references = coordinates_of(grid, sites.positions[sites.reference])
        columns |= {f"{axis}_ref": np.where(paired, values, np.nan) for axis, values in references.items()}
    return columns

"""What is allowed in a problem, but is probably not what was meant."""

import math
from collections.abc import Iterator

import numpy as np

from invsolve.problem.anchoring import balancing_source, is_floating
from invsolve.problem.boundary import Boundary
from invsolve.problem.checks import listed
from invsolve.problem.data import quantity
from invsolve.problem.equation import has_term, table
from invsolve.problem.far_field import about_far_levels
from invsolve.problem.grid import is_chosen
from invsolve.problem.groups import side_names
from invsolve.problem.layout import FREE, probe
from invsolve.problem.mistakes import about_the_input
from invsolve.problem.outliers import repeats
from invsolve.problem.ports import Ports, ports_of
from invsolve.problem.positions import cell_numbers, holding_cells, locate, offsets
from invsolve.problem.prior import further_priors
from invsolve.problem.problem import (
    Problem,
    further_of,
    is_read_in_a_well,
    mesh_of,
    points_of,
    priors_of,
    schedule,
    setup,
)
from invsolve.problem.readings import Readings
from invsolve.problem.rows import Rows
from invsolve.problem.steady_state import is_at_rest, is_scale_arbitrary

_ODD_SHARE_OF_REPEATS = 0.1  # fewer may be true repeats that rounded alike
_WIDEST = 1.0  # of a usual well's radius, in metres or feet


def about_the_problem(problem: Problem) -> Iterator[str]:
    yield from about_the_input(problem)
    if (points := points_of(problem)) and (readings := setup(problem).readings):
        yield from _about_the_readings(points, readings)
    for rows in further_of(problem).values():
        yield from _about_the_gaps(rows)
    boundary, names = problem.boundary, side_names(problem.grid)
    unnamed = [name for name in names if getattr(boundary, name) is None]
    # Without a grid a pumping test has far sides, and its user may expect them to stay.
    if (boundary != Boundary() or schedule(problem)) and boundary.default is None and unnamed:
        yield (
            f"the boundary has no default, so u is held at 0 on {', '.join(unnamed)}; "
            'for no flow, give a flux of 0, and for ground that goes on, give default = "far"'
        )
    yield from _about_the_wells(problem)
    layout, priors = setup(problem).layout, priors_of(problem)
    for name in further_priors(problem.prior):
        if priors and name not in priors:
            yield f'the prior of {name} is not used, as {name} is not "unknown"'
    if not is_at_rest(problem):
        yield from about_far_levels(mesh_of(problem), boundary, layout, has_term(problem.equation, "source"))
    if "source" in priors and is_floating(layout) and (median := priors["source"].median) is not None:
        mean = balancing_source(layout)
        if not math.isclose(median, mean, rel_tol=1e-4):
            yield f"the prior's median is not used: nothing fixes the level of u, so the source must average {mean:.6g}"
    if is_scale_arbitrary(problem):
        default = " (1, as none is given)" if priors["coefficient"].median is None else ""
        yield (
            "with no source, well, flux or leak, every multiple of κ gives the same u: "
            f"only the prior's median sets the scale of κ{default}; samples of κ, or a measured flow, would fix it"
        )


def _about_the_gaps(rows: Rows) -> Iterator[str]:
    if rows.skipped:
        what = quantity(rows) + " or baseline" * ("baseline" in rows)
        yield f"{rows.origin}: skipped {len(rows.skipped)} row(s) with a blank or NA {what} ({listed(rows.skipped, 5)})"


def _about_the_readings(points: Rows, readings: Readings) -> Iterator[str]:
    name = quantity(points)
    yield from _about_the_gaps(points)
    if name not in points:
        return
    where = readings.experiment, readings.sensor, readings.reference, points.get("time", 0 * readings.sensor)
    again = repeats(*where, points[name])
    if "time" in points and (together := repeats(*where) & ~again).mean() > _ODD_SHARE_OF_REPEATS:
        yield (
            f"{points.place(together)}: each has the place and the time of an earlier reading, but another {name}; "
            "check that the times kept their seconds, and that each test names its experiment"
        )
    elif again.mean() > _ODD_SHARE_OF_REPEATS:
        yield (
            f"{points.place(again)}: each repeats an earlier reading exactly, and counts as a new one, "
            "which narrows the error bars; if they are copies, remove them"
        )


def _about_the_wells(problem: Problem) -> Iterator[str]:
    grid, (experiments, layout, readings) = mesh_of(problem), setup(problem)
    wells, points = table(problem.equation, "wells"), points_of(problem)
    if len(experiments) > 1 and (wells is None or not (wells.labels() != "").any()):
        yield f"the readings name {len(experiments)} experiments but no well does, so they are all the same experiment"
    if has_term(problem.equation, "skin") and not is_read_in_a_well(problem).any():
        yield "skin has no effect, as no reading lies within a well's radius: give one, and read at the centre"
    if wells is None:
        return
    positions = locate(grid, wells)
    lost = (probe(grid, layout, positions).weights.sum(axis=1) < 1e-9) & (wells["rate"] != 0)
    if lost.any():
        yield f"{wells.place(lost)}: the well lies on a fixed cell or side, which takes all its flow"
    if readings is None or points is None:
        return
    pumped, read = cell_numbers(grid, positions), cell_numbers(grid, readings.positions)
    own, is_resolved = np.zeros(len(points.lines), bool), np.zeros(len(read), bool)
    if "radius" in wells or is_chosen(grid):
        ports = ports_of(grid, wells, readings.positions)
        yield from _about_the_radii(problem, wells, points, ports)
        is_resolved = ports.is_in_a_well | (is_chosen(grid) & (ports.of_sensor >= len(ports.radius)))
    for number, name in enumerate(experiments):
        in_a_well = np.isin(read, pumped[wells.running_in(name) & (wells["rate"] != 0)]) & ~is_resolved
        paired = (readings.reference >= 0) & in_a_well[readings.reference]
        own |= (readings.experiment == number) & (in_a_well[readings.sensor] | paired)
    if own.any():
        yield (
            f"{points.place(own)}: a pumped well is read in its own cell, where u depends on the size of the cell; "
            "for the level in the well, give it a radius and read at its centre; or else leave these readings out"
        )


def _about_the_radii(problem: Problem, wells: Rows, points: Rows, ports: Ports) -> Iterator[str]:
    grid, (_, layout, readings) = mesh_of(problem), setup(problem)
    assert readings is not None
    apart = np.linalg.norm(offsets(grid, readings.positions) - offsets(grid, ports.positions[ports.of_sensor]), axis=1)
    if (swallowed := apart[readings.sensor] > _WIDEST).any():
        yield (
            f"{points.place(swallowed)}: the point is taken as the level in a well, whose radius reaches that far "
            f"({wells.place(wells['radius'] > _WIDEST)}); give the radius in the unit of x"
        )
    is_read = np.isin(ports.of_row, ports.of_sensor[ports.is_in_a_well])
    around = (
        layout.kind[*(slice(i, i + 3) for i in cell)]
        for cell in zip(*holding_cells(grid, locate(grid, wells)), strict=True)
    )
    if (hemmed := is_read & np.array([(kinds != FREE).any() for kinds in around])).any():
        yield (
            f"{wells.place(hemmed)}: the well's cell touches a side, the mask or a fixed cell, so the level in the "
            "well depends on the size of the cell; refine the grid until a whole cell lies between them"
        )

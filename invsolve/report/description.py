"""`check`: what was read, and what a run would need. It solves nothing, and does not import JAX."""

from collections.abc import Iterator

import numpy as np

from invsolve.problem.anchoring import is_floating
from invsolve.problem.boundary import describe_side, stated_sides
from invsolve.problem.checks import listed
from invsolve.problem.crs import describe_crs
from invsolve.problem.data import quantity
from invsolve.problem.equation import FIELDS, has_term, table
from invsolve.problem.footprint import host_bytes, jacobian_bytes, least_bytes, shifted_bytes
from invsolve.problem.further import is_logarithmic, sampled_field
from invsolve.problem.grid import active_cells, describe_extent, is_chosen, is_graded, widths
from invsolve.problem.groups import GROUPED, group_names
from invsolve.problem.prior import Prior, keys_of
from invsolve.problem.problem import (
    Problem,
    files,
    further_of,
    is_read_in_a_well,
    mesh_of,
    observed_field,
    points_of,
    priors_of,
    schedule,
    setup,
    survey_of,
    tables_of,
    unknowns_of,
)
from invsolve.problem.resistivity.errors import errors_of
from invsolve.problem.resistivity.survey import ElectrodeSurvey
from invsolve.problem.rows import Rows
from invsolve.problem.schedule import Schedule
from invsolve.problem.steady_state import is_at_rest
from invsolve.problem.wells import well_numbers
from invsolve.problem.workload import SHIFTS, WAVENUMBERS

_MOST_LISTED = 8
_STORAGE = {2: "a storativity, with no unit, as the grid is 2D", 3: "a specific storage, per length, as the grid is 3D"}


def describe_problem(problem: Problem) -> Iterator[tuple[str, str]]:
    """Headings, and what there is to say under each."""
    grid, (experiments, layout, _), times = problem.grid, setup(problem), schedule(problem)
    if problem.title:
        yield "title", problem.title
    yield from _describe_grid(problem)
    for name in (*FIELDS, "skin"):
        if name == "coefficient" or (name == "source" and not survey_of(problem)) or has_term(problem.equation, name):
            given = getattr(problem.equation, name)
            text = given if isinstance(given, str) else _span(np.broadcast_to(given, grid.shape)[active_cells(grid)])
            yield name, f"{text}: {_STORAGE[len(grid.axes)]}" if name == "storage" else text
    for name, column in (("wells", "rate"), ("fixed", "value"), ("leaks", "level")):
        if (rows := table(problem.equation, name)) and name == "wells" and times:
            yield from _describe_wells(rows, times)
        elif rows:
            groups = list(dict.fromkeys(group_names(rows, name))) if name in GROUPED and "name" in rows else []
            named = f"; named {listed(groups, _MOST_LISTED)}" * bool(groups)
            yield name, f"{len(rows.lines):,}, with {column} {_span(rows[column])}{named}"
    held = [
        f"{axis}{end} {describe_side(side)}"
        for axis, pair in reversed(list(zip(grid.axes, stated_sides(problem.boundary, grid.axes), strict=True)))
        for end, side in zip(("min", "max"), pair, strict=True)
    ]
    floats = is_floating(layout) and not is_at_rest(problem)
    yield "boundary", ", ".join(held) + ("; nothing fixes the level of u" if floats else "")
    if len(experiments) > 1:
        yield "experiments", f"{len(experiments)}: {listed(experiments, _MOST_LISTED)}"
    yield from _describe_data(problem)
    yield from _describe_further(problem)
    if priors := priors_of(problem):
        yield "unknowns", ", ".join(f"{name} ({_form(prior)})" for name, prior in priors.items())
    for name, prior in priors.items() if problem.data else ():
        given = [f"{key} {value}" for key, value in keys_of(prior).items() if value is not None and key != "kind"]
        text = ", ".join([f"of {name}: " * (len(priors) > 1) + str(prior.kind), *given])
        yield "prior", text + "; what is left out will be chosen from the data" * (prior.kind != "uniform")
    for rows in tables_of(problem).values():
        if rows.unused:
            yield "not used", f"in {rows.origin}: {listed([repr(header) for header in rows.unused], 20)}"
    for key, file in files(problem).items():
        if key != "problem":
            yield "read", f"{key} from {file.path}: {file.description}"
    yield "memory", f"about {needed_bytes(problem) / 1e9:.1f} GB, of this machine's {host_bytes() / 1e9:.0f} GB"


def _describe_grid(problem: Problem) -> Iterator[tuple[str, str]]:
    grid, mesh = problem.grid, mesh_of(problem)
    counts = ", ".join(f"n{axis} = {getattr(grid, f'n{axis}')}" for axis in grid.axes[::-1])
    notes = [f"{counts} {grid.centering}s on {describe_extent(grid)}", f"{active_cells(grid).sum():,} active"]
    if is_graded(grid):
        notes.append(f"widths {_span(np.concatenate(widths(grid)), 3)}")
    if is_chosen(grid):
        notes.append(
            f"chosen from the {'electrodes' if survey_of(problem) else 'wells and sensors'}, with cell = {grid.cell:g}"
        )
    yield "grid", "; ".join(notes)
    if grid.crs:
        yield "crs", describe_crs(grid.crs)
    if mesh.shape != grid.shape:
        yield "far sides", f"growing cells beyond them make {np.prod(mesh.shape):,} in all"


def _describe_wells(wells: Rows, times: Schedule) -> Iterator[tuple[str, str]]:
    """A line for each well in each experiment."""
    periods: dict[tuple[str, int], list[int]] = {}
    for row, key in enumerate(zip(wells.labels().tolist(), well_numbers(wells).tolist(), strict=True)):
        periods.setdefault(key, []).append(row)
    for (experiment, _), rows in list(periods.items())[:_MOST_LISTED]:
        first = {name: values[rows[0]] for name, values in wells.items()}
        place = ", ".join(f"{first[axis]:.10g}" for axis in "xyz" if axis in first)
        notes = [f"{first.get('name', '')} at ({place})".lstrip()]
        notes += [f"{name} {first[name]:g}" for name in ("radius", "casing_radius") if first.get(name, 0) > 0]
        notes += [f"in experiment {experiment}"] * bool(experiment)
        steps = sorted(zip(times.start[rows], times.stop[rows], wells["rate"][rows], strict=True))
        yield "well", f"{', '.join(notes)}: {listed([_period(*step) for step in steps], _MOST_LISTED)}"
    if len(periods) > _MOST_LISTED:
        yield "well", f"and {len(periods) - _MOST_LISTED:,} more"


def _period(start: float, stop: float, rate: float) -> str:
    action = f"{'injects' if rate > 0 else 'extracts'} {abs(rate):.6g}" if rate else "rests"
    return f"{action} from {start:.10g} {'on' if np.isinf(stop) else f'to {stop:.10g}'}"


def _form(prior: Prior) -> str:
    if prior.zones is not None:
        return "one number in each zone"
    return "one number" if prior.kind == "uniform" else "a field"


def _describe_data(problem: Problem) -> Iterator[tuple[str, str]]:
    points, field, readings = points_of(problem), observed_field(problem), setup(problem).readings
    if problem.data is None:
        return
    noise = "to be estimated" if problem.data.sigma is None else f"{problem.data.sigma:g}"
    if survey := survey_of(problem):
        yield from _describe_survey(survey, problem.data.sigma)
    elif field is not None:
        yield "data", f"u at {np.count_nonzero(~np.isnan(field)):,} points, {_span(field)}; sigma {noise}"
    elif points and readings:
        notes = [f"{len(points.lines):,} readings at {len(readings.positions):,} sensors"]
        name = quantity(points)
        notes.append(f"{name}s {_span(points[name])}" if name in points else f"no {name}s")
        if name == "drawdown":
            notes[-1] += ", as falls of u from its level with the wells off"
        if inside := np.count_nonzero(is_read_in_a_well(problem)[readings.sensor]):
            notes.append(f"{inside:,} inside a well")
        if differences := np.count_nonzero(readings.reference >= 0):
            notes.append(f"{differences:,} differences")
        if "baseline" in points:
            notes.append("with a baseline")
        yield "data", "; ".join([*notes, f"sigma {_span(points['sigma']) if 'sigma' in points else noise}"])
        if times := schedule(problem):
            unit = f", in {points.units['time']}" if points.units.get("time") else ""
            yield "time", f"readings at {_span(times.time)}{unit}; rates must have the same unit of time"


def _describe_further(problem: Problem) -> Iterator[tuple[str, str]]:
    for key, rows in further_of(problem).items():
        if key == "samples":
            notes = [f"{len(rows.lines):,} of the {sampled_field(problem)}"]
        else:
            names = listed(list(dict.fromkeys(rows["name"].tolist())), _MOST_LISTED)
            notes = [f"{len(rows.lines):,}, positive into the domain, through {names}"]
        notes.append(f"values {_span(rows['value'])}" if "value" in rows else "no values")
        if "sigma" in rows:
            notes.append(f"sigma {_span(rows['sigma'])}" + " in the natural logarithm" * is_logarithmic(problem, key))
        yield key, "; ".join(notes)


def _describe_survey(survey: ElectrodeSurvey, sigma: float | None) -> Iterator[tuple[str, str]]:
    spread, (errors, source) = survey.spread, errors_of(survey)
    notes = [
        f"{len(spread.places):,} {'on a line' if spread.is_a_line else 'in 3D'}, usually {spread.spacing:.4g} apart"
    ]
    counts = {"buried": np.count_nonzero(spread.depths), "not used": np.count_nonzero(~spread.is_used)}
    yield "electrodes", "; ".join(notes + [f"{count:,} {what}" for what, count in counts.items() if count])
    yield "ground", f"{'level, ' * spread.is_level}at an elevation of {_span(spread.surface[:, -1])}"
    notes = [f"{len(survey.rows.lines):,} readings"]
    if remote := np.count_nonzero((survey.poles < 0).any(axis=0)):
        notes.append(f"{remote:,} with a remote electrode")
    if survey.has_values:
        by_level_ground = ", were the ground level" * ("rhoa" not in survey.rows and not spread.is_level)
        notes.append(f"apparent resistivities {_span(survey.apparent(survey.flat_factors), 4)}{by_level_ground}")
    yield "data", "; ".join(notes)
    size = "to be estimated" if errors is None else f"{_span(100 * errors, 3)}% ({source})"
    yield "errors", f"{100 * sigma:.3g}% (given)" if sigma else size


def needed_bytes(problem: Problem) -> float:
    (experiments, _, readings), fitting = setup(problem), bool(unknowns_of(problem))
    shape, wells = mesh_of(problem).shape, table(problem.equation, "wells")
    sensors, count = (len(readings.positions), len(readings.sensor)) if readings and fitting else (0, 0)
    solves, fields = len(experiments), 0.0
    if survey := survey_of(problem):
        fields = shifted_bytes(shape, WAVENUMBERS if survey.spread.is_a_line else 1, len(survey.spread.nearest))
        sensors, count = 0, fitting * len(survey.rows.lines)
    elif wells and schedule(problem):  # the experiments share each well's fields, and a fit holds a trial step's too
        fields = shifted_bytes(shape, SHIFTS, (well_numbers(wells).max() + 1) * (2 if fitting else 1))
        fields, sensors, solves = fields + min(shifted_bytes(shape, SHIFTS, sensors), host_bytes() / 2), 0, 1
    return least_bytes(shape, solves, fitting) + fields + jacobian_bytes(shape, solves, sensors, count, host_bytes())


def _span(values: np.ndarray, digits: int = 6) -> str:
    low, high = np.nanmin(values), np.nanmax(values)
    return f"{low:.{digits}g}" if low == high else f"{low:.{digits}g} to {high:.{digits}g}"

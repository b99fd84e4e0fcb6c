"""Signs that a problem's tables and fields do not say what their author meant."""

from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from invsolve.problem.axes import about_unknown_axes, degrees_warning, depth_warning, only_counts, says_degrees
from invsolve.problem.columns import about_unused
from invsolve.problem.contrasts import about_contrasts
from invsolve.problem.data import quantity
from invsolve.problem.equation import FIELDS
from invsolve.problem.further import about_the_groups, about_the_sigmas
from invsolve.problem.grid import Grid, widths
from invsolve.problem.labelled import Label, are_spatial
from invsolve.problem.nodata import MOST_CODES, Kind, about_a_field, far_from_the_others, nodata_codes
from invsolve.problem.positions import about_the_rim
from invsolve.problem.problem import (
    Problem,
    labels_of,
    named,
    observed_field,
    priors_of,
    schedule,
    setup,
    survey_of,
    tables_of,
)
from invsolve.problem.resistivity.warnings import about_the_prior, about_the_survey
from invsolve.problem.rows import MAYBE_TEXT, TABLES, Columns, Rows, with_units
from invsolve.problem.schedule import about_the_schedule
from invsolve.problem.signs import about_signs
from invsolve.problem.steady_state import is_driven
from invsolve.problem.units import Column, about_units

_FIELD_KINDS: dict[str, Kind] = {name: "rate" if name == "source" else "material" for name in FIELDS}
_COLUMN_KINDS: dict[str, Kind] = {"rate": "rate", "conductance": "material", "level": "level", "value": "level"}
_FOUND: WeakKeyDictionary[Problem, tuple[str, ...]] = WeakKeyDictionary()


def about_the_input(problem: Problem) -> tuple[str, ...]:
    """A problem is looked over once, however often an optimiser calls `predict`."""
    if problem not in _FOUND:
        _FOUND[problem] = tuple(_look_over(problem))
    return _FOUND[problem]


def _look_over(problem: Problem) -> Iterator[str]:
    grid, tables, times = problem.grid, tables_of(problem), schedule(problem)
    for key, rows in tables.items():
        about = {"points": _about_readings, "samples": _about_samples, "flows": _about_flows}.get(key, _about_settings)
        yield from about(problem, rows)
        yield from about_a_table(grid, rows, TABLES[key], times is not None)
    if survey := survey_of(problem):
        yield from about_the_survey(survey, grid)
        yield from about_the_prior(survey, problem.prior)
    if times:
        yield from about_the_schedule(tables["wells"], tables["points"], times)
    yield from about_the_signs(problem)
    yield from about_units([column for key, rows in tables.items() for column in _with_units(key, rows)])
    for key in _FIELD_KINDS:
        if np.ndim(values := getattr(problem.equation, key)):
            yield from about_values(grid, key, values, named(problem, key))
    if (observed := observed_field(problem)) is not None:
        yield from about_a_field(named(problem, "field"), observed, "measured")
    for key, labels in labels_of(problem):
        yield from about_labels(grid, labels, key)
    for prior in priors_of(problem).values():
        if prior.zones is not None:
            yield from about_values(grid, "zones", np.asarray(prior.zones))
    yield from about_contrasts(problem, problem.equation.coefficient)


def _with_units(key: str, rows: Rows) -> Iterator[Column]:
    """The value of a sample or a flow is not in the units of u, and a sample's sigma may have none."""
    names = {"samples": {"value": "a sample", "sigma": ""}, "flows": {"value": "a flow", "sigma": "a flow's sigma"}}
    for column in with_units([rows]):
        if name := names.get(key, {}).get(column.name, column.name):
            yield column._replace(name=name)


def about_the_signs(problem: Problem) -> Iterator[str]:
    tables, (experiments, layout, readings) = tables_of(problem), setup(problem)
    if "wells" in tables and readings:
        level = None if is_driven(problem) else float(layout.level)
        yield from about_signs(tables["wells"], tables["points"], readings, experiments, schedule(problem), level)


def about_a_table(grid: Grid, rows: Rows, columns: Columns, is_transient: bool = False) -> Iterator[str]:
    unwanted = ["name", *rows.headers, *(() if is_transient else MAYBE_TEXT), *(() if grid.nz else ("z", "z_ref"))]
    if quantity(rows) in rows:
        unwanted += ["value", "drawdown"]
    absent = [name for name in columns.optional if name not in rows and name not in unwanted]
    yield from about_unused(rows.origin, rows.unused, absent, is_transient)
    if "x" not in rows:
        return
    said = (says_degrees(rows.headers.get(axis, ""), rows.units.get(axis, "")) for axis in "xy")
    if any(said) and max(np.abs(rows[axis]).max() for axis in "xy") <= 360:
        yield degrees_warning(rows.origin)
    yield from about_the_rim(grid, rows)
    if (same := np.all([rows[axis] == rows.get(f"{axis}_ref") for axis in grid.axes], axis=0)).any():
        yield f"{rows.place(same)}: the point and its reference are the same, so it reads 0"


def about_values(grid: Grid, key: str, values: np.ndarray, name: str = "") -> Iterator[str]:
    """Of the field that `key` names."""
    active = None if grid.active is None else np.asarray(grid.active)
    yield from about_a_field(name or key, values, _FIELD_KINDS.get(key, "material"), active)


def about_labels(grid: Grid | None, labels: Sequence[Label], name: str) -> Iterator[str]:
    if any(label.in_degrees and np.abs(label.centres).max() <= 360 for label in labels if label.centres is not None):
        yield degrees_warning(name)
    if not are_spatial(labels):
        given, taken = ", ".join(label.name for label in labels), ", ".join("zyx"[-len(labels) :])
        yield f"{name} has the axes {given}, which are taken as {taken}; rename them, or pick one field with .isel"
        return
    said = [(label.axis, label.centres if grid else None) for label in labels]
    yield from about_unknown_axes(name, [label.name for label in labels], [label.size for label in labels], said)
    if grid is None or not labels:
        return
    for label, place, expected, sizes in zip(labels, grid.axes, grid.coordinates, widths(grid), strict=True):
        axis, centres = label.name or place, label.centres
        if centres is None:
            continue
        if (astray := np.abs(centres - expected) > 1.01 * sizes).any() and not only_counts(centres):
            i = astray.argmax()
            within = "" if astray[0] or astray[-1] else f", so that {centres[i]:.10g} falls on {expected[i]:.10g}"
            yield (
                f"{name} has {axis} from {centres[0]:.10g} to {centres[-1]:.10g}, but is laid cell by cell on the "
                f"grid's points, from {expected[0]:.10g} to {expected[-1]:.10g}{within}; "
                "resample it, or change the grid"
            )
            return
        if label.downward:
            yield depth_warning(name, place)


def _about_readings(problem: Problem, points: Rows) -> Iterator[str]:
    readings = setup(problem).readings
    assert readings is not None
    is_difference = readings.reference >= 0
    for name in (name for name in (quantity(points), "baseline") if name in points):
        yield from _coded_rows(points, name, "measured", [is_difference, ~is_difference], "leave it blank")


def _about_samples(problem: Problem, samples: Rows) -> Iterator[str]:
    if "value" in samples:
        yield from _coded_rows(samples, "value", "material", [slice(None)], "leave it blank")
        yield from about_the_sigmas(problem, samples)


def _about_flows(problem: Problem, flows: Rows) -> Iterator[str]:
    if "value" in flows:
        yield from _coded_rows(flows, "value", "rate", [slice(None)], "leave it blank")
    yield from about_the_groups(problem)


def _about_settings(problem: Problem, rows: Rows) -> Iterator[str]:
    """Levels that all lie near a side's value are sound, whatever they look like."""
    held = [side.value for side in vars(problem.boundary).values() if side and isinstance(side.value, float)]
    for name in (name for name in _COLUMN_KINDS if name in rows):
        kind = _COLUMN_KINDS[name]
        is_sound = np.isclose(rows[name][:, None], held if kind == "level" else [], rtol=0.1).any(axis=1)
        if not is_sound.all():
            yield from _coded_rows(rows, name, kind, [slice(None)], "mend or remove the row")


def _coded_rows(rows: Rows, name: str, kind: Kind, groups: list[Any], remedy: str) -> Iterator[str]:
    """Each of the `groups` of rows is judged apart."""
    codes = dict.fromkeys(code for group in groups for code in nodata_codes(rows[name][group], kind))
    for code in list(codes)[:MOST_CODES]:
        yield f"{rows.place(rows[name] == code)}: {far_from_the_others(name, code)}, {remedy}"

"""`check`: what was read, and what a run would need. It solves nothing, and does not import JAX."""

from collections.abc import Iterator

import numpy as np

from invsolve.problem.anchoring import is_floating
from invsolve.problem.boundary import describe_side, sides
from invsolve.problem.checks import listed
from invsolve.problem.equation import table
from invsolve.problem.footprint import host_bytes, jacobian_bytes, least_bytes
from invsolve.problem.grid import active_cells, describe_extent
from invsolve.problem.prior import keys_of
from invsolve.problem.problem import (
    Problem,
    files,
    observed_field,
    points_of,
    prior_kind,
    setup,
    tables_of,
    unknown_field,
)


def describe_problem(problem: Problem) -> Iterator[tuple[str, str]]:
    """Headings, and what there is to say under each."""
    grid, active = problem.grid, active_cells(problem.grid)
    experiments, layout, _ = setup(problem)
    if problem.title:
        yield "title", problem.title
    counts = ", ".join(f"n{axis} = {getattr(grid, f'n{axis}')}" for axis in grid.axes[::-1])
    yield "grid", f"{counts} {grid.centering}s on {describe_extent(grid)}; {active.sum():,} active"
    for name in ("coefficient", "source"):
        values = getattr(problem.equation, name)
        yield name, values if isinstance(values, str) else _span(np.broadcast_to(values, grid.shape)[active])
    for name, column in (("wells", "rate"), ("fixed", "value"), ("leaks", "level")):
        if rows := table(problem.equation, name):
            yield name, f"{len(rows.lines):,}, with {column} {_span(rows[column])}"
    held = [
        f"{axis}{end} {describe_side(side)}"
        for axis, pair in reversed(list(zip(grid.axes, sides(problem.boundary, grid.axes), strict=True)))
        for end, side in zip(("min", "max"), pair, strict=True)
    ]
    yield "boundary", ", ".join(held) + ("; nothing fixes the level of u" if is_floating(layout) else "")
    if len(experiments) > 1:
        yield "experiments", f"{len(experiments)}: {listed(experiments, 8)}"
    yield from _describe_data(problem)
    for rows in tables_of(problem).values():
        if rows.unused:
            yield "not used", f"in {rows.origin}: {listed([repr(header) for header in rows.unused], 20)}"
    for key, file in files(problem).items():
        if key != "problem":
            yield "read", f"{key} from {file.path}: {file.description}"
    yield "memory", f"about {needed_bytes(problem) / 1e9:.1f} GB, of this machine's {host_bytes() / 1e9:.0f} GB"


def _describe_data(problem: Problem) -> Iterator[tuple[str, str]]:
    points, field, readings = points_of(problem), observed_field(problem), setup(problem).readings
    if problem.data is None:
        return
    noise = "to be estimated" if problem.data.sigma is None else f"{problem.data.sigma:g}"
    if field is not None:
        yield "data", f"u at {np.count_nonzero(~np.isnan(field)):,} points, {_span(field)}; sigma {noise}"
    elif points and readings:
        notes = [f"{len(points.lines):,} readings at {len(readings.positions):,} sensors"]
        notes.append(f"values {_span(points['value'])}" if "value" in points else "no values")
        if differences := np.count_nonzero(readings.reference >= 0):
            notes.append(f"{differences:,} differences")
        if "baseline" in points:
            notes.append("with a baseline")
        yield "data", "; ".join([*notes, f"sigma {_span(points['sigma']) if 'sigma' in points else noise}"])
    if unknown_field(problem):
        given = [
            f"{key} {value}" for key, value in keys_of(problem.prior).items() if value is not None and key != "kind"
        ]
        yield "prior", f"{', '.join([prior_kind(problem), *given])}; what is left out will be chosen from the data"


def needed_bytes(problem: Problem) -> float:
    (experiments, _, readings), fitting = setup(problem), unknown_field(problem) is not None
    total = least_bytes(problem.grid.shape, len(experiments), fitting)
    if readings is None or not fitting:
        return total
    # A fit keeps J only if it fits, and otherwise works in what room there is.
    jacobian = jacobian_bytes(problem.grid.shape, len(readings.positions), len(readings.sensor))
    return total + min(jacobian, host_bytes() / 2)


def _span(values: np.ndarray) -> str:
    low, high = np.nanmin(values), np.nanmax(values)
    return f"{low:.6g}" if low == high else f"{low:.6g} to {high:.6g}"

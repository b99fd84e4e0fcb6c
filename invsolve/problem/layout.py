"""The domain as the solver sees it: which points are unknowns, what holds the others, and what flows in."""

import functools
from typing import NamedTuple

import numpy as np

from invsolve.problem.boundary import Boundary, Side, sides, unknown_sides
from invsolve.problem.equation import Equation, has_term, table
from invsolve.problem.grid import Grid, active_cells, cell_volume, relative_widths, side_distance
from invsolve.problem.positions import corners, holding_cells, locate

CLOSED, FREE, FIXED, SIDE = range(4)


class Layout(NamedTuple):
    """`kind` and `held` have one more layer on every side. Flows are per cell volume.

    Values are measured from `level`: solving for the difference keeps the digits that a large u would cost.
    """

    kind: np.ndarray
    held: np.ndarray  # u − level at FIXED and SIDE entries, zero elsewhere
    level: np.ndarray
    widths: tuple[np.ndarray, ...]  # in spacings: the last node before a flux side also owns the strip beyond it
    leak: np.ndarray
    inflow: np.ndarray  # one field an experiment: wells, fluxes, and what leaks bring at u = level
    has_leakance: bool = False  # which is not in `leak`, as it may be unknown


class Probes(NamedTuple):
    """u at a point is `level + offset + Σ weights · (u − level)[cells]`, over the flat indices of unknowns."""

    cells: np.ndarray
    weights: np.ndarray
    offset: np.ndarray


class SidePattern(NamedTuple):
    """What one unit of a side's value or flux adds to a layout."""

    held: np.ndarray
    inflow: np.ndarray


def interior(padded: np.ndarray) -> np.ndarray:
    return padded[(slice(1, -1),) * padded.ndim]


def volumes(layout: Layout) -> np.ndarray:
    """In cell volumes, and zero where u is no unknown."""
    volume = functools.reduce(lambda total, widths: total[..., None] * widths, layout.widths)
    return volume * (interior(layout.kind) == FREE)


def lay_out(grid: Grid, equation: Equation, boundary: Boundary, experiments: tuple[str, ...] | None) -> Layout:
    """Without `experiments` there is one, with the wells off."""
    ends, volume = sides(boundary, grid.axes), cell_volume(grid)
    kind, held = with_sides(np.where(active_cells(grid), FREE, CLOSED), ends)
    levels = [side.value for pair in ends for side in pair if isinstance(side.value, float)]
    if fixed := table(equation, "fixed"):
        cells = holding_cells(grid, locate(grid, fixed))
        interior(kind)[cells], interior(held)[cells] = FIXED, fixed["value"]
        numbers = np.ravel_multi_index(cells, grid.shape)
        clash = np.isin(numbers, numbers[interior(held)[cells] != fixed["value"]])
        fixed.refuse(clash, "one cell is fixed at different values; keep one of them, or refine the grid")
        levels += fixed["value"].tolist()
    if leaks := table(equation, "leaks"):
        levels += leaks["level"][leaks["conductance"] > 0].tolist()
    level = (min(levels) + max(levels)) / 2 if levels else 0.0

    leak, inflow = np.zeros(grid.shape), np.zeros((len(experiments or [""]), *grid.shape))
    layout = Layout(kind, (held - level) * (kind >= FIXED), np.asarray(level), side_widths(grid, ends), leak, inflow)
    # Most of a large grid's inflow is zero, and takes neither time nor memory while it is left untouched.
    through_sides = _through_sides(grid, ends, layout)
    np.copyto(inflow, through_sides, where=through_sides != 0)
    if leaks:
        cells = holding_cells(grid, locate(grid, leaks))
        np.add.at(leak, cells, leaks["conductance"] / volume)
        for field in inflow:
            np.add.at(field, cells, leaks["conductance"] * (leaks["level"] - level) / volume)
    if experiments and (wells := table(equation, "wells")):
        probes = probe(grid, layout, locate(grid, wells))
        rates = probes.weights * wells["rate"][:, None] / volume
        for field, name in zip(inflow, experiments, strict=True):
            running = wells.running_in(name)
            np.add.at(field.reshape(-1), probes.cells[running], rates[running])
    free = interior(kind) == FREE
    np.copyto(inflow, 0, where=~free)
    return layout._replace(leak=leak * free, has_leakance=has_term(equation, "leakance"))


def side_patterns(grid: Grid, boundary: Boundary, layout: Layout) -> dict[str, SidePattern]:
    """Of the unknown sides, which the layout itself has at zero."""

    def pattern(name: str) -> SidePattern:
        ends = [(_unit(low, name == f"{axis}min"), _unit(high, name == f"{axis}max")) for axis, (low, high) in pairs]
        held = with_sides(interior(layout.kind), ends)[1] * (layout.kind == SIDE)
        return SidePattern(held, _through_sides(grid, ends, layout))

    pairs = list(zip(grid.axes, sides(boundary, grid.axes), strict=True))
    return {name: pattern(name) for name in unknown_sides(boundary)}


def probe(grid: Grid, layout: Layout, positions: np.ndarray) -> Probes:
    index, weights = corners(grid, positions, layout.kind != CLOSED)
    cells = np.ravel_multi_index([i - 1 for i in index], grid.shape, mode="clip")
    return Probes(cells, weights * (layout.kind[index] == FREE), np.sum(weights * layout.held[index], axis=1))


def with_sides(kind: np.ndarray, ends: list[tuple[Side, Side]]) -> tuple[np.ndarray, np.ndarray]:
    """`kind` with its outer layer, and the values held there. Where two sides meet, that is their mean."""
    inside = np.pad(kind != CLOSED, 1, mode="edge")
    kind = np.pad(kind.astype(np.int8), 1)
    total, count = np.zeros(kind.shape), np.zeros(kind.shape, np.int8)
    for axis, pair in enumerate(ends):
        for end, side in zip((0, -1), pair, strict=True):
            if side.value is None:
                inside[_layer(axis, end)] = False
            else:
                total[_layer(axis, end)] += _amount(side.value)
                count[_layer(axis, end)] += 1
    kind[inside & (count > 0)] = SIDE
    return kind, total / np.maximum(count, 1)


def side_widths(grid: Grid, ends: list[tuple[Side, Side]]) -> tuple[np.ndarray, ...]:
    widths = relative_widths(grid)
    for line, pair in zip(widths, ends, strict=True):
        for end, side in zip((0, -1), pair, strict=True):
            if side.flux is not None:
                line[end] += side_distance(grid) - 0.5
    return widths


def _through_sides(grid: Grid, ends: list[tuple[Side, Side]], layout: Layout) -> np.ndarray:
    density = np.zeros(grid.shape)
    for axis, (pair, h, widths) in enumerate(zip(ends, grid.spacing, layout.widths, strict=True)):
        for end, side in zip((0, -1), pair, strict=True):
            density[_layer(axis, end)] += _amount(side.flux) / (h * widths[end])
    return density * volumes(layout)


def _amount(given: float | str | None) -> float:
    return given if isinstance(given, float) else 0.0


def _unit(side: Side, is_on: bool) -> Side:
    return Side(flux=float(is_on)) if side.value is None else Side(value=float(is_on))


def _layer(axis: int, end: int) -> tuple[slice | int, ...]:
    return (*(slice(None),) * axis, end)

"""The ways into the domain: through each side of the stated grid, and each group of fixed cells and leaks."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from invsolve.problem.boundary import sides, unknown_sides
from invsolve.problem.equation import table
from invsolve.problem.grid import cell_volume, reaches
from invsolve.problem.groups import group_names, outlet_names
from invsolve.problem.layout import CLOSED, FREE, interior, volumes
from invsolve.problem.mesh import window
from invsolve.problem.positions import corners, holding_cells, locate
from invsolve.problem.problem import Problem, mesh_of, setup


class Links(NamedTuple):
    """The faces and leaks by which outlets feed cells. Each brings size × (u beyond − u within) / resistance."""

    outlet: np.ndarray
    size: np.ndarray  # a face's area, or a leak's conductance
    within: np.ndarray  # the flat index of the cell
    beyond: np.ndarray  # and of that across the face, if there is one
    is_free: np.ndarray  # whether u is an unknown there, as beyond a far side
    held: np.ndarray  # u − level there, if it is not
    near: np.ndarray  # the distance to the face from within, and 0 for a leak
    far: np.ndarray  # and from beyond

    def inflows(self, kappa: Any, fields: Any, rise: Any) -> Any:
        """In NumPy or JAX, for `fields` of u − level. `rise` is added to what each outlet holds."""
        within, beyond = (kappa.ravel()[cells] if kappa.ndim else kappa for cells in (self.within, self.beyond))
        fields, resistance = fields.reshape(len(fields), -1), (self.near == 0) + self.near / within + self.far / beyond
        outside = self.is_free * fields[:, self.beyond] + self.held + rise[self.outlet]
        return self.size / resistance * (outside - fields[:, self.within])


class Outlets(NamedTuple):
    """Numbered as in `outlet_names`. The inflow by one is that of its links, plus what does not depend on u."""

    links: Links
    given: np.ndarray  # by experiment and outlet: fluxes, and what wells draw straight from it
    area: np.ndarray  # of each side that has a flux
    unknown: dict[str, np.ndarray]  # marks the outlet of each side whose value or flux is unknown

    def amounts(self, unknowns: dict[str, Any]) -> Any:
        return sum((unknowns[name] * marks for name, marks in self.unknown.items()), 0 * self.area)

    def chosen(self, numbers: np.ndarray) -> "Outlets":
        """These alone, which are distinct and in order."""
        links = Links(*(np.asarray(values)[np.isin(self.links.outlet, numbers)] for values in self.links))
        links = links._replace(outlet=np.searchsorted(numbers, links.outlet))
        unknown = {name: marks[numbers] for name, marks in self.unknown.items()}
        return Outlets(links, self.given[:, numbers], self.area[numbers], unknown)


class Pumped(NamedTuple):
    positions: np.ndarray
    rates: np.ndarray  # by experiment and position


def steady_pumping(problem: Problem) -> Pumped:
    mesh, wells, experiments = mesh_of(problem), table(problem.equation, "wells"), setup(problem).experiments
    if wells is None:
        return Pumped(np.zeros((0, len(mesh.axes))), np.zeros((len(experiments), 0)))
    return Pumped(locate(mesh, wells), np.array([wells["rate"] * wells.running_in(name) for name in experiments]))


def outlets_of(problem: Problem, pumped: Pumped) -> Outlets:
    mesh, layout = mesh_of(problem), setup(problem).layout
    numbers = {name: number for number, name in enumerate(outlet_names(mesh, problem.equation))}
    owner, volume = _owners(problem, numbers), stated_volumes(problem)
    parts = [*_faces(problem, owner, volume), *_leaks(problem, owner, numbers)]
    links = Links(*map(np.concatenate, zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)))

    area, given = np.zeros(len(numbers)), np.zeros((len(pumped.rates), len(numbers)))
    for axis, (pair, h) in enumerate(zip(sides(problem.boundary, mesh.axes), mesh.spacing, strict=True)):
        for side, name, end in zip(pair, ("min", "max"), (0, -1), strict=True):
            if side.flux is not None:
                number = numbers[mesh.axes[axis] + name]
                area[number] = volume.take(end, axis).sum() / (h * layout.widths[axis][end])
                given[:, number] = area[number] * (side.flux if isinstance(side.flux, float) else 0)
    index, weights = corners(mesh, pumped.positions, layout.kind != CLOSED)
    for row, rates in zip(given, pumped.rates, strict=True):
        row -= np.bincount(owner[index].ravel() + 1, (rates[:, None] * weights).ravel(), len(row) + 1)[1:]
    unknown = {name: 1.0 * (np.arange(len(numbers)) == numbers[name]) for name in unknown_sides(problem.boundary)}
    return Outlets(links, given, area, unknown)


def stated_volumes(problem: Problem) -> np.ndarray:
    """Of the cells of the stated grid in which u is an unknown, and zero in the rest of the mesh."""
    mesh, volume = mesh_of(problem), np.zeros(mesh_of(problem).shape)
    volume[window(mesh)] = volumes(setup(problem).layout)[window(mesh)] * cell_volume(mesh)
    return volume


def _owners(problem: Problem, numbers: dict[str, int]) -> np.ndarray:
    """For each entry of the layout, the outlet that it belongs to, or −1."""
    mesh = mesh_of(problem)
    owner = np.full(setup(problem).layout.kind.shape, -1, np.int32)
    for axis, (name, part) in enumerate(zip(mesh.axes, window(mesh), strict=True)):
        layers = np.moveaxis(owner, axis, 0)
        layers[: part.start + 1], layers[part.stop + 1 :] = numbers[f"{name}min"], numbers[f"{name}max"]
    if fixed := table(problem.equation, "fixed"):
        groups = [numbers[name] for name in group_names(fixed, "fixed")]
        interior(owner)[holding_cells(mesh, locate(mesh, fixed)[::-1])] = groups[::-1]  # a cell's first row counts
    return owner


def _faces(problem: Problem, owner: np.ndarray, volume: np.ndarray) -> Iterator[tuple]:
    mesh, layout = mesh_of(problem), setup(problem).layout
    is_outlet, is_inside = (owner >= 0) & (layout.kind != CLOSED), volume > 0
    flat = functools.partial(np.ravel_multi_index, dims=mesh.shape, mode="clip")
    for axis, (pair, h) in enumerate(zip(reaches(mesh), mesh.spacing, strict=True)):
        ratio = problem.equation.vertical_ratio if mesh.axes[axis] == "z" else 1
        for step, near, far in ((-1, *pair), (1, *pair[::-1])):
            cells = np.unravel_index(np.flatnonzero(is_inside & interior(np.roll(is_outlet, -step, axis))), mesh.shape)
            across = tuple(index + step * (a == axis) for a, index in enumerate(cells))
            entry = tuple(index + 1 for index in across)
            area = ratio * volume[cells] / (h * layout.widths[axis][cells[axis]])
            is_free, distances = layout.kind[entry] == FREE, (near[cells[axis]], np.pad(far, 1)[entry[axis]])
            yield owner[entry], area, flat(cells), flat(across), is_free, layout.held[entry], *distances


def _leaks(problem: Problem, owner: np.ndarray, numbers: dict[str, int]) -> Iterator[tuple]:
    mesh, layout = mesh_of(problem), setup(problem).layout
    if not (leaks := table(problem.equation, "leaks")):
        return
    cells = holding_cells(mesh, locate(mesh, leaks))
    groups = np.array([numbers[name] for name in group_names(leaks, "leaks")])
    flat = np.ravel_multi_index(cells, mesh.shape)
    # One on a far side may feed the first cell beyond it, and is then no part of what that side brings.
    for outlet, sign in ((groups, 1), (interior(owner)[cells], -1)):
        acts = (interior(layout.kind)[cells] == FREE) & (outlet >= 0)
        held = leaks["level"][acts] - layout.level
        yield outlet[acts], sign * leaks["conductance"][acts], flat[acts], flat[acts], False, held, 0.0, 0.0

"""The Poisson equation read at points, as a forward model, and the products with its Jacobian.

The operator is symmetric, so a sensor's response to any forcing is that forcing's product with the field
of a unit source at the sensor. With those fields kept, a product with J or Jᵀ needs no solve.
The derivatives of f − A u are written out: automatic ones are pads and sums, many times slower on a CPU.
"""

import functools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from invsolve.inference.forward import Forward, Predicted, Response, Unknowns
from invsolve.parallel.sharding import added_up, by_share, filled, root_mean_square, taken, whole
from invsolve.physics.steady.domain import open_faces, unit_sources
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.problem.grid import reaches
from invsolve.problem.layout import FREE, Probes, interior, probe, volumes
from invsolve.problem.readings import Readings
from invsolve.solvers.stencil import along, lower, upper


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Survey(Forward):
    """Its state is u − level in each experiment."""

    equation: Poisson
    probes: Probes
    side_offsets: dict[str, np.ndarray]  # what a unit of each unknown side adds to each probe's offset
    experiment: np.ndarray
    sensor: np.ndarray
    reference: np.ndarray  # −1 for none

    @classmethod
    def of(cls, equation: Poisson, readings: Readings) -> Self:
        grid, layout, (positions, *columns) = equation.method.grid, equation.laid_out, readings
        units = {name: layout._replace(held=side.held) for name, side in equation.sides.items()}
        offsets = {name: probe(grid, unit, positions).offset for name, unit in units.items()}
        return cls(equation, probe(grid, layout, positions), offsets, *columns)

    @property
    def linear(self) -> bool:
        return self.equation.linear

    @property
    def adjoints(self) -> int:
        return len(self.probes.cells)

    def predict(self, unknowns: Unknowns) -> Predicted:
        return self.solve(unknowns).predicted

    @jax.jit
    def solve(self, unknowns: Unknowns) -> Response:
        fields = self.equation.solve(*self.equation.system(unknowns))
        return Response(self.readings(unknowns, fields), fields)

    def linearise(self, unknowns: Unknowns, state: Fields, rows: bool) -> "SurveyJacobian":
        columns = {name: self._column(unknowns, name) for name in unknowns if not np.ndim(unknowns[name])}
        return SurveyJacobian(self, unknowns, state, self._sensor_fields(unknowns) if rows else None, columns)

    def select(self, numbers: np.ndarray) -> Self:
        """With only the sensors that they use."""
        experiment, sensor, reference = (np.asarray(a)[numbers] for a in (self.experiment, self.sensor, self.reference))
        used = np.unique(np.concatenate([sensor, reference[reference >= 0]]))
        probes, offsets = jax.tree.map(lambda values: np.asarray(values)[used], (self.probes, self.side_offsets))
        reference = np.where(reference < 0, -1, np.searchsorted(used, reference))
        return type(self)(self.equation, probes, offsets, experiment, np.searchsorted(used, sensor), reference)

    def error(self, response: Response) -> float:
        return self.equation.method.relative_error * root_mean_square(response.state)

    def shared_out(self) -> Self:
        return replace(self, equation=self.equation.shared_out())

    @jax.jit
    def readings(self, unknowns: Unknowns, fields: Fields) -> Predicted:
        offset = self.probes.offset + sum(unknowns[name] * unit for name, unit in self.side_offsets.items())
        offsets = self.pick(jnp.broadcast_to(offset, (len(fields), len(offset))))
        return self.read(fields) + offsets + (self.reference < 0) * self.equation.laid_out.level

    def read(self, fields: Fields) -> Predicted:
        """The part of each reading that is linear in u."""
        return self.pick(jnp.sum(fields.reshape(len(fields), -1)[:, self.probes.cells] * self.probes.weights, axis=-1))

    def pick(self, table: Float[Array, "experiments sensors"]) -> Predicted:
        table = whole(table)
        picked = table[self.experiment, self.sensor] - (self.reference >= 0) * table[self.experiment, self.reference]
        return whole(picked)

    @partial(jax.jit, static_argnums=2)
    def _column(self, unknowns: Unknowns, name: str) -> Predicted:
        """The derivative of the readings in one number."""
        return jax.jacfwd(lambda number: self.predict(unknowns | {name: number}))(unknowns[name])

    @jax.jit
    def _sensor_fields(self, unknowns: Unknowns) -> Fields:
        """The field of a unit source at each sensor."""
        stencil, _ = self.equation.system(unknowns)
        probes = filled(self.probes.cells), filled(self.probes.weights)
        return self.equation.solve(
            stencil, by_share(lambda _, share: unit_sources(share[0], share[1], stencil.shape), (), probes)
        )


class SurveyJacobian(NamedTuple):
    """Without `sensors`, each product takes one solve an experiment."""

    survey: Survey
    unknowns: Unknowns
    fields: Fields
    sensors: Fields | None
    columns: dict[str, Predicted]  # of J itself, for the unknowns that are one number

    def apply(self, change: Unknowns) -> Predicted:
        survey, of_numbers = self.survey, sum(change[name] * column for name, column in self.columns.items())
        if len(self.columns) == len(self.unknowns):
            return jnp.asarray(of_numbers)
        sources = _forcing(survey.equation, self.unknowns, self.fields, change)
        if self.sensors is None:
            return survey.read(self._solve(sources)) + of_numbers
        return survey.pick(by_share(_overlaps, sources, self.sensors).T) + of_numbers

    def transposed(self, weights: Predicted) -> Unknowns:
        if self.sensors is None:
            adjoints = self._solve(*jax.linear_transpose(self.survey.read, self.fields)(weights))
        else:
            table = jax.ShapeDtypeStruct((len(self.fields), len(self.sensors)), weights.dtype)
            (amounts,) = jax.linear_transpose(self.survey.pick, table)(weights)
            adjoints = added_up(by_share(_combined, (), (amounts.T, self.sensors)))
        # As a product: XLA's CPU code for a sum fused with the stencil is several times slower.
        terms = jax.lax.optimization_barrier(_sensitivities(self.survey.equation, self.unknowns, self.fields, adjoints))
        gradients = {name: whole(jnp.tensordot(jnp.ones(len(adjoints)), term, 1)) for name, term in terms.items()}
        return gradients | {name: column @ weights for name, column in self.columns.items()}

    def rows(self, numbers: Array) -> Unknowns:
        survey, sensors = self.survey, self.sensors
        assert sensors is not None
        reference = survey.reference[numbers]
        has_reference = (reference >= 0).reshape(-1, *[1] * (sensors.ndim - 1))
        adjoints = taken(sensors, survey.sensor[numbers]) - has_reference * taken(sensors, reference)
        rows = _sensitivities(survey.equation, self.unknowns, taken(self.fields, survey.experiment[numbers]), adjoints)
        return rows | {name: column[numbers] for name, column in self.columns.items()}

    def _solve(self, sources: Fields) -> Fields:
        equation = self.survey.equation
        return equation.solve(equation.system(self.unknowns)[0], sources)


def _overlaps(forcing: Fields, sensors: Fields) -> Float[Array, "sensors experiments"]:
    return (forcing.reshape(len(forcing), -1) @ sensors.reshape(len(sensors), -1).T).T


def _combined(_: object, share: tuple[Float[Array, "sensors experiments"], Fields]) -> Fields:
    amounts, sensors = share
    return jnp.tensordot(amounts.T, sensors, 1)


def _forcing(equation: Poisson, unknowns: Unknowns, fields: Fields, change: Unknowns) -> Fields:
    """δf − δA u for each of the `fields`, which hold u − level."""
    layout, terms = equation.layout_at(unknowns), [jnp.zeros(fields.shape)]
    if _is_field(unknowns, "leakance"):
        terms.append(_leakage(equation, unknowns, fields) * change["leakance"])
    if _is_field(unknowns, "source"):
        volume = _supplied_volumes(equation)
        excess = jnp.vdot(volume, change["source"]) / volume.sum() if equation.method.floating else 0
        terms.append(volume * (change["source"] - excess))
    if _is_field(unknowns, "coefficient"):
        faces, delta = [], change["coefficient"]
        for axis, (to_lower, to_upper) in enumerate(_face_rates(equation, unknowns["coefficient"])):
            face = _on_faces(to_lower * delta, to_upper * delta, axis)
            faces += [lower(face, axis), upper(face, axis)]
        faces = lax.optimization_barrier([face * (interior(layout.kind) == FREE) for face in faces])
        terms.append(-_total(face * drop for face, drop in zip(faces, _drops(fields, layout.held), strict=True)))
    return _total(terms)


def _sensitivities(equation: Poisson, unknowns: Unknowns, fields: Fields, adjoints: Fields) -> Unknowns:
    """For each pair, the gradient of adjoint · (f − A field) in each unknown field. Both are zero where u is held."""
    layout, gradients = equation.layout_at(unknowns), {}
    if _is_field(unknowns, "leakance"):
        gradients["leakance"] = _leakage(equation, unknowns, fields) * adjoints
    if _is_field(unknowns, "source"):
        volume = _supplied_volumes(equation)
        mean = jnp.sum(volume * adjoints, range(1, adjoints.ndim), keepdims=True) / volume.sum()
        gradients["source"] = volume * (adjoints - mean if equation.method.floating else adjoints)
    if _is_field(unknowns, "coefficient"):
        rates = [rate for pair in _face_rates(equation, unknowns["coefficient"]) for rate in pair]
        terms = zip(lax.optimization_barrier(rates), _drops(fields, layout.held), _drops(adjoints, 0), strict=True)
        gradients["coefficient"] = -_total(rate * drop * adjoint_drop for rate, drop, adjoint_drop in terms)
    return gradients


def _is_field(unknowns: Unknowns, name: str) -> bool:
    return np.ndim(unknowns.get(name, 0)) > 0


def _leakage(equation: Poisson, unknowns: Unknowns, fields: Fields) -> Fields:
    return -equation.value("leakance", unknowns) * volumes(equation.laid_out) * (fields + equation.laid_out.level)


def _supplied_volumes(equation: Poisson) -> Array:
    return jnp.asarray(volumes(equation.laid_out)) * (1 if equation.supplied is None else equation.supplied)


def _total(terms: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, terms)


def _face_rates(equation: Poisson, theta: Array) -> Iterator[tuple[Array, Array]]:
    """For each axis, the derivatives of a cell's lower and upper face in that cell's own ln κ."""
    method, resistivity = equation.method, jnp.exp(-theta)
    faces = open_faces(method.grid, equation.laid_out, jnp.exp(theta), method.vertical_ratio)
    for axis, (face, pair) in enumerate(zip(faces, reaches(method.grid), strict=True)):
        below, above = (along(reach, axis, theta.ndim) * resistivity for reach in pair)
        share = face / _on_faces(below, above, axis)  # resistances in series
        yield lower(share, axis) * below, upper(share, axis) * above


def _on_faces(to_lower: Array, to_upper: Array, axis: int) -> Array:
    """For each face, the sum of what the cells on its two sides give it."""
    before, after = ([pad if a == axis else (0, 0) for a in range(to_lower.ndim)] for pad in ((0, 1), (1, 0)))
    return jnp.pad(to_lower, before) + jnp.pad(to_upper, after)


def _drops(fields: Fields, held: ArrayLike) -> list[Fields]:
    """Each point's value less that of its neighbour, below and then above, along each axis."""
    padded = lax.optimization_barrier(jnp.pad(fields, [(0, 0)] + [(1, 1)] * (fields.ndim - 1)) + held)

    def shifted(axis: int, offset: int) -> Array:
        corner = [0] + [1 + offset * (a == axis) for a in range(1, fields.ndim)]
        return lax.slice(padded, corner, [start + n for start, n in zip(corner, fields.shape, strict=True)])

    return [shifted(0, 0) - shifted(axis, offset) for axis in range(1, fields.ndim) for offset in (-1, 1)]

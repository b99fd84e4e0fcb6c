"""The Poisson equation read at points, as a forward model, and the products with its Jacobian.

The operator is symmetric, so a sensor's response to any forcing is that forcing's product with the field
of a unit source at the sensor. With those fields kept, a product with J or Jᵀ needs no solve.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from invsolve.inference.forward import Forward, Predicted, Response, Unknowns
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.products import inner_products
from invsolve.parallel.sharding import added_up, by_share, filled, root_mean_square, taken, whole
from invsolve.physics.steady.domain import unit_sources
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.physics.steady.sensitivity import Flat, Sensitivity, flattened, on_grid
from invsolve.problem.footprint import FIELDS_IN_A_BATCH
from invsolve.problem.layout import FREE, Probes, interior, probe
from invsolve.problem.readings import Readings
from invsolve.solvers.stencil import Stencil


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
        at_once = max(working_bytes() // (8 * FIELDS_IN_A_BATCH * math.prod(state.shape[1:])), 1) if rows else 0
        sensitivity, fields, sensors = self._linearised(unknowns, state, at_once)
        return SurveyJacobian(self, unknowns, sensitivity, fields, sensors, columns)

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

    @partial(jax.jit, static_argnums=3)
    def _linearised(self, unknowns: Unknowns, state: Fields, at_once: int) -> tuple[Sensitivity, Flat, Flat | None]:
        """The sensors' fields are solved for `at_once` at a time, if that is not zero."""
        equation, sensors = self.equation, None
        if at_once:
            probes = filled(self.probes.cells), filled(self.probes.weights)
            # What the solve needs of the equation is static.
            solve = partial(_unit_fields, Poisson({}, equation.method), at_once)
            sensors = by_share(solve, equation.system(unknowns)[0], probes)
        held = jnp.pad(equation.layout_at(unknowns).held, [(1, 1)] + [(0, 0)] * (state.ndim - 2))
        return Sensitivity.of(equation, unknowns), flattened(state, 2) + held.ravel(), sensors


class SurveyJacobian(NamedTuple):
    """Without `sensors`, each product takes one solve an experiment."""

    survey: Survey
    unknowns: Unknowns
    sensitivity: Sensitivity
    fields: Flat  # u − level, with the held values
    sensors: Flat | None
    columns: dict[str, Predicted]  # of J itself, for the unknowns that are one number

    def apply(self, change: Unknowns) -> Predicted:
        survey, of_numbers = self.survey, sum(change[name] * column for name, column in self.columns.items())
        if len(self.columns) == len(self.unknowns):
            return jnp.asarray(of_numbers)
        sources = self.sensitivity.forcing(self.fields, change)
        if self.sensors is None:
            is_free = interior(survey.equation.laid_out.kind) == FREE
            return survey.read(self._solve(is_free * on_grid(sources, self.sensitivity.shape))) + of_numbers
        return survey.pick(by_share(_overlaps, sources, self.sensors).T) + of_numbers

    def transposed(self, weights: Predicted) -> Unknowns:
        count, shape = len(self.fields), self.sensitivity.shape
        if self.sensors is None:
            like = jax.ShapeDtypeStruct((count, *shape), weights.dtype)
            adjoints = flattened(self._solve(*jax.linear_transpose(self.survey.read, like)(weights)))
        else:
            table = jax.ShapeDtypeStruct((count, len(self.sensors)), weights.dtype)
            (amounts,) = jax.linear_transpose(self.survey.pick, table)(weights)
            adjoints = added_up(by_share(_combined, (), (amounts.T, self.sensors)))
        # As a product: XLA's CPU code for a sum fused with the stencil is several times slower.
        terms = self.sensitivity.gradients(self.fields, adjoints)
        gradients = {name: on_grid(whole(jnp.ones((1, count)) @ term), shape)[0] for name, term in terms.items()}
        return gradients | {name: column @ weights for name, column in self.columns.items()}

    def rows(self, numbers: Array) -> Unknowns:
        survey, sensors = self.survey, self.sensors
        assert sensors is not None
        reference = survey.reference[numbers]
        adjoints = taken(sensors, survey.sensor[numbers]) - (reference >= 0)[:, None] * taken(sensors, reference)
        flat = self.sensitivity.gradients(taken(self.fields, survey.experiment[numbers]), adjoints)
        rows = {name: on_grid(each, self.sensitivity.shape) for name, each in flat.items()}
        return rows | {name: column[numbers] for name, column in self.columns.items()}

    def _solve(self, sources: Fields) -> Fields:
        equation = self.survey.equation
        return equation.solve(equation.system(self.unknowns)[0], sources)


def _unit_fields(equation: Poisson, at_once: int, stencil: Stencil, probes: tuple[Array, Array]) -> Flat:
    """The field of a unit source at each probe. A solve's work space is many times its answer, hence the batches."""
    count = len(probes[0])
    batches = math.ceil(count / at_once)
    size = math.ceil(count / batches)

    def solved(first: Array | int) -> Flat:
        cells, weights = (lax.dynamic_slice_in_dim(each, first, size) for each in probes)
        return flattened(equation.solve(stencil, unit_sources(cells, weights, stencil.shape)))

    def filled_in(batch: Array, fields: Flat) -> Flat:  # the last batch may overlap the one before
        return lax.dynamic_update_slice_in_dim(fields, solved(batch * size), batch * size, 0)

    if batches == 1:
        return solved(0)
    return lax.fori_loop(0, batches, filled_in, jnp.zeros((count, math.prod(n + 2 for n in stencil.shape))))


def _overlaps(forcing: Flat, sensors: Flat) -> Float[Array, "sensors experiments"]:
    return inner_products(forcing, sensors).T


def _combined(_: object, share: tuple[Float[Array, "sensors experiments"], Flat]) -> Flat:
    amounts, sensors = share
    return amounts.T @ sensors

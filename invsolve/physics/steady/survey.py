"""The Poisson equation read at points, as a forward model."""

from dataclasses import dataclass, replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from invsolve.inference.forward import Forward, Predicted, Response, Unknowns
from invsolve.parallel.sharding import by_share, filled, root_mean_square, whole
from invsolve.physics.steady.jacobian import SurveyJacobian
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.problem.layout import Probes, probe
from invsolve.problem.readings import Readings
from invsolve.solvers.implicit import DEFAULT_TOLERANCE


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

    def linearise(self, unknowns: Unknowns, state: Fields, rows: bool) -> SurveyJacobian:
        columns = {name: self._column(unknowns, name) for name in self.equation.sides}
        return SurveyJacobian(self, unknowns, state, self._sensor_fields(unknowns) if rows else None, columns)

    def select(self, numbers: np.ndarray) -> Self:
        """With only the sensors that they use."""
        experiment, sensor, reference = (np.asarray(a)[numbers] for a in (self.experiment, self.sensor, self.reference))
        used = np.unique(np.concatenate([sensor, reference[reference >= 0]]))
        probes, offsets = jax.tree.map(lambda values: np.asarray(values)[used], (self.probes, self.side_offsets))
        reference = np.where(reference < 0, -1, np.searchsorted(used, reference))
        return type(self)(self.equation, probes, offsets, experiment, np.searchsorted(used, sensor), reference)

    def error(self, response: Response) -> float:
        return DEFAULT_TOLERANCE[self.equation.method.dtype] * root_mean_square(response.state)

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

    def _column(self, unknowns: Unknowns, name: str) -> Predicted:
        """The derivative of the readings in one number."""
        return jax.jacfwd(lambda number: self.predict(unknowns | {name: number}))(unknowns[name])

    @jax.jit
    def _sensor_fields(self, unknowns: Unknowns) -> Fields:
        """The field of a unit source at each sensor."""
        stencil, _ = self.equation.system(unknowns)

        def unit_sources(_: object, probes: tuple[Array, Array]) -> Fields:
            cells, weights = probes
            sources = jnp.zeros((len(cells), stencil.diagonal().size))
            return sources.at[jnp.arange(len(cells))[:, None], cells].add(weights).reshape(-1, *stencil.shape)

        probes = filled(self.probes.cells), filled(self.probes.weights)
        return self.equation.solve(stencil, by_share(unit_sources, (), probes))

"""The Poisson model read at points: from the parameters of θ to one number a reading."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from invsolve.parallel.sharding import whole
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.problem.layout import Probes, probe
from invsolve.problem.readings import Readings


class Response(NamedTuple):
    fields: Fields  # u − level in each experiment
    predicted: Float[Array, " readings"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Survey:
    """The parameters are θ on the grid or, with `blocks`, on blocks: those hold each cell's block along each axis."""

    equation: Poisson
    probes: Probes
    experiment: np.ndarray
    sensor: np.ndarray
    reference: np.ndarray  # −1 for none
    blocks: tuple[np.ndarray, ...]
    shape: tuple[int, ...] = field(metadata={"static": True})  # of the parameters

    @classmethod
    def of(cls, equation: Poisson, readings: Readings, blocks: tuple[int, ...] | None = None) -> Self:
        grid = equation.method.grid
        probes = probe(grid, equation.laid_out, readings.positions)
        counts = zip(blocks or (), grid.shape, strict=False)
        members = tuple((2 * np.arange(n) + 1) * count // (2 * n) for count, n in counts)
        shape = blocks or grid.shape
        return cls(equation, probes, readings.experiment, readings.sensor, readings.reference, members, shape)

    def shared_out(self) -> Self:
        return replace(self, equation=self.equation.shared_out())

    def chosen(self, rows: np.ndarray) -> Self:
        """These readings alone, and only the sensors that they use."""
        experiment, sensor, reference = (np.asarray(a)[rows] for a in (self.experiment, self.sensor, self.reference))
        used = np.unique(np.concatenate([sensor, reference[reference >= 0]]))
        return replace(
            self,
            probes=Probes(*(np.asarray(values)[used] for values in self.probes)),
            experiment=experiment,
            sensor=np.searchsorted(used, sensor),
            reference=np.where(reference < 0, -1, np.searchsorted(used, reference)),
        )

    def theta(self, parameters: Any) -> Any:
        """θ on the grid, in NumPy or JAX. Leading axes are kept."""
        for axis, members in enumerate(self.blocks):
            parameters = parameters.take(members, axis - len(self.blocks))
        return parameters

    def summed(self, field: np.ndarray) -> np.ndarray:
        """The sum of a field over each parameter's cells."""
        total = np.asarray(field, float)
        for axis, members in enumerate(self.blocks):
            total = np.add.reduceat(total, np.unique(members, return_index=True)[1], axis)
        return total

    @jax.jit
    def respond(self, parameters: Array) -> Response:
        fields = self.equation.solve(*self.equation.system(self.theta(parameters)))
        return Response(fields, self.predict(fields))

    @jax.jit
    def predict(self, fields: Fields) -> Float[Array, " readings"]:
        offsets = self.pick(jnp.broadcast_to(self.probes.offset, (len(fields), len(self.probes.offset))))
        return self.read(fields) + offsets + (self.reference < 0) * self.equation.laid_out.level

    def read(self, fields: Fields) -> Float[Array, " readings"]:
        """The part of each reading that is linear in u."""
        return self.pick(jnp.sum(fields.reshape(len(fields), -1)[:, self.probes.cells] * self.probes.weights, axis=-1))

    def pick(self, table: Float[Array, "experiments sensors"]) -> Float[Array, " readings"]:
        table = whole(table)
        picked = table[self.experiment, self.sensor] - (self.reference >= 0) * table[self.experiment, self.reference]
        return whole(picked)

"""Products with J for a pumping test. By reciprocity they need only the ports' fields, and no solve."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from invsolve.inference.forward import Predicted, Unknowns
from invsolve.parallel.sharding import added_up, by_share, whole
from invsolve.physics.pumping.aquifer import Aquifer, Medium
from invsolve.physics.pumping.superposition import Superposition
from invsolve.physics.pumping.wellbore import Ground
from invsolve.physics.shifted import Pencil, PortFields, forms, overlaps, overlaps_transposed
from invsolve.physics.steady.survey import SurveyJacobian
from invsolve.problem.grid import cell_volume
from invsolve.solvers.stencil import along

_CELLS_PER_BATCH = 2**17  # of rows that are made together


class PumpingJacobian(NamedTuple):
    aquifer: Aquifer
    terms: Superposition
    unknowns: Unknowns
    fields: PortFields
    columns: Ground  # of J itself, for what the ground at the wells does apart from the grid
    background: SurveyJacobian | None

    def apply(self, change: Unknowns) -> Predicted:
        medium, wells = jax.jvp(self.aquifer.medium, (self.unknowns,), (change,))[1], len(self.aquifer.wells.cells)
        total = self._sign * self.terms.readings(overlaps(medium.pencil, self.aquifer.shifts, self.fields, wells))
        total += sum(jnp.dot(column, step) for column, step in zip(self.columns, medium.ground, strict=True))
        return whole(total + (self.background.apply(self._steady(change)) if self.background else 0))

    def transposed(self, weights: Predicted) -> Unknowns:
        wells = len(self.aquifer.wells.cells)
        table = jax.ShapeDtypeStruct((*self.fields.shape[:2], wells), weights.dtype)
        (amounts,) = jax.linear_transpose(self.terms.readings, table)(self._sign * weights)
        pencil = overlaps_transposed(amounts, self.aquifer.shifts, self.fields)
        gradients = self._gradients(Medium(pencil, jax.tree.map(lambda column: weights @ column, self.columns)))
        return whole(_added(gradients, self.background.transposed(weights) if self.background else {}))

    def rows(self, numbers: Array) -> Unknowns:
        terms = self.terms

        def of_share(ports: tuple[Array, ...], share: tuple[Array, Array, PortFields]) -> Pencil:
            shifts, weights, fields = share

            def row(reading: tuple[Array, ...]) -> Pencil:
                weight, well, sensor, reference = reading

                def pair(member: tuple[Array, Array]) -> tuple[Array, Array]:
                    weight, fields = member
                    cone = jnp.sum(along(weight, 0, fields.ndim) * fields[well], axis=0)
                    return cone, fields[sensor] - (reference >= 0) * fields[reference]

                return forms(pair, shifts, (weight, fields))

            batch = max(_CELLS_PER_BATCH // fields[0, 0].size, 1)
            return lax.map(row, (weights.swapaxes(0, 1), *ports), batch_size=batch)

        ports = tuple(values[numbers] for values in terms[1:])
        shares = by_share(of_share, ports, (self.aquifer.shifts, self._sign * terms.weights[:, numbers], self.fields))
        ground = jax.tree.map(lambda column: column[numbers], self.columns)
        rows = jax.vmap(self._gradients)(Medium(jax.tree.map(added_up, shares), ground))
        return _added(rows, self.background.rows(numbers) if self.background else {})

    @property
    def _sign(self) -> float:
        """The operator is per cell volume."""
        return -cell_volume(self.aquifer.equation.method.grid)

    def _gradients(self, of_medium: Medium) -> Unknowns:
        return jax.vjp(self.aquifer.medium, self.unknowns)[1](of_medium)[0]

    def _steady(self, change: Unknowns) -> Unknowns:
        assert self.background is not None
        return {name: change[name] for name in self.background.unknowns}


def _added(gradients: Unknowns, others: Unknowns) -> Unknowns:
    return gradients | {name: gradients[name] + values for name, values in others.items()}

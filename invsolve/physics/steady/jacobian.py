"""The derivative J of a survey's readings in its unknowns, without storing it.

The operator is symmetric, so a sensor's response to any forcing is that forcing's product with the field
of a unit source at the sensor. With those fields kept, a product with J or Jᵀ needs no solve.
"""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from invsolve.inference.forward import Predicted, Unknowns
from invsolve.parallel.sharding import added_up, by_share, taken, whole
from invsolve.physics.steady.poisson import Fields
from invsolve.physics.steady.sensitivity import forcing, sensitivities

if TYPE_CHECKING:
    from invsolve.physics.steady.survey import Survey


class SurveyJacobian(NamedTuple):
    """Without `sensors`, each product takes one solve an experiment."""

    survey: "Survey"
    unknowns: Unknowns
    fields: Fields
    sensors: Fields | None
    columns: dict[str, Predicted]  # of J itself, for the unknown sides

    def apply(self, change: Unknowns) -> Predicted:
        survey, of_sides = self.survey, sum(change[name] * column for name, column in self.columns.items())
        sources = forcing(survey.equation, self.unknowns, self.fields, change)
        if self.sensors is None:
            return survey.read(self._solve(sources)) + of_sides
        return survey.pick(by_share(_overlaps, sources, self.sensors).T) + of_sides

    def transposed(self, weights: Predicted) -> Unknowns:
        if self.sensors is None:
            adjoints = self._solve(*jax.linear_transpose(self.survey.read, self.fields)(weights))
        else:
            table = jax.ShapeDtypeStruct((len(self.fields), len(self.sensors)), weights.dtype)
            (amounts,) = jax.linear_transpose(self.survey.pick, table)(weights)
            adjoints = added_up(by_share(_combined, (), (amounts.T, self.sensors)))
        # As a product: XLA's CPU code for a sum fused with the stencil is several times slower.
        terms = jax.lax.optimization_barrier(sensitivities(self.survey.equation, self.unknowns, self.fields, adjoints))
        gradients = {name: whole(jnp.tensordot(jnp.ones(len(adjoints)), term, 1)) for name, term in terms.items()}
        return gradients | {name: column @ weights for name, column in self.columns.items()}

    def rows(self, numbers: Array) -> Unknowns:
        survey, sensors = self.survey, self.sensors
        assert sensors is not None
        reference = survey.reference[numbers]
        has_reference = (reference >= 0).reshape(-1, *[1] * (sensors.ndim - 1))
        adjoints = taken(sensors, survey.sensor[numbers]) - has_reference * taken(sensors, reference)
        rows = sensitivities(survey.equation, self.unknowns, taken(self.fields, survey.experiment[numbers]), adjoints)
        return rows | {name: column[numbers] for name, column in self.columns.items()}

    def _solve(self, sources: Fields) -> Fields:
        equation = self.survey.equation
        return equation.solve(equation.system(self.unknowns)[0], sources)


def _overlaps(forcing: Fields, sensors: Fields) -> Float[Array, "sensors experiments"]:
    return (forcing.reshape(len(forcing), -1) @ sensors.reshape(len(sensors), -1).T).T


def _combined(_: object, share: tuple[Float[Array, "sensors experiments"], Fields]) -> Fields:
    amounts, sensors = share
    return jnp.tensordot(amounts.T, sensors, 1)

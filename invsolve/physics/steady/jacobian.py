"""The derivative J of a survey's readings in its parameters, without storing it.

The operator is symmetric, so a sensor's response to any forcing is that forcing's product with the field
of a unit source at the sensor. With those fields kept, a product with J or Jᵀ needs no solve.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from invsolve.parallel.sharding import added_up, by_share, filled, taken, whole
from invsolve.physics.steady.poisson import Fields
from invsolve.physics.steady.sensitivity import forcing, sensitivities
from invsolve.physics.steady.survey import Survey


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Jacobian:
    """Each row is multiplied by its `scale`. Without `sensors`, each product takes one solve an experiment."""

    survey: Survey
    parameters: Array
    fields: Fields
    sensors: Fields | None
    scale: Float[Array, " readings"]

    @jax.jit
    def apply(self, change: Array) -> Float[Array, " readings"]:
        forcing = self.forcing(change)
        if self.sensors is None:
            return self.scale * self.survey.read(self._solve(forcing))
        return self.scale * self.survey.pick(by_share(_overlaps, forcing, self.sensors).T)

    @jax.jit
    def transposed(self, weights: Float[Array, " readings"]) -> Array:
        if self.sensors is None:
            adjoints = self._solve(*jax.linear_transpose(self.survey.read, self.fields)(self.scale * weights))
        else:
            table = jax.ShapeDtypeStruct((len(self.fields), len(self.sensors)), weights.dtype)
            (amounts,) = jax.linear_transpose(self.survey.pick, table)(self.scale * weights)
            adjoints = added_up(by_share(_combined, (), (amounts.T, self.sensors)))
        # As a product: XLA's CPU code for a sum fused with the stencil is several times slower.
        gradients = jax.lax.optimization_barrier(self.pull_back(self.fields, adjoints))
        return whole(jnp.tensordot(jnp.ones(len(adjoints)), gradients, 1))

    @jax.jit
    def rows(self, numbers: Array) -> Array:
        """These rows of J, each in the shape of the parameters."""
        survey, sensors = self.survey, self.sensors
        assert sensors is not None
        reference, along = survey.reference[numbers], (-1, *[1] * self.parameters.ndim)
        adjoints = taken(sensors, survey.sensor[numbers]) - (reference >= 0).reshape(along) * taken(sensors, reference)
        fields = taken(self.fields, survey.experiment[numbers])
        return self.pull_back(fields, self.scale[numbers].reshape(along) * adjoints)

    def forcing(self, change: Array) -> Fields:
        """δf − δA u in each experiment."""
        survey = self.survey
        return forcing(survey.equation, survey.theta(self.parameters), self.fields, survey.theta(change))

    def pull_back(self, fields: Fields, adjoints: Fields) -> Fields:
        """For each pair, the gradient of adjoint · (f − A field) in the parameters."""
        on_grid = sensitivities(self.survey.equation, self.survey.theta(self.parameters), fields, adjoints)
        like = jax.ShapeDtypeStruct((len(fields), *self.parameters.shape), on_grid.dtype)
        return jax.linear_transpose(self.survey.theta, like)(on_grid)[0]

    def _solve(self, sources: Fields) -> Fields:
        equation = self.survey.equation
        return equation.solve(equation.system(self.survey.theta(self.parameters))[0], sources)


@jax.jit
def sensor_fields(survey: Survey, parameters: Array) -> Fields:
    """The field of a unit source at each sensor."""
    stencil, _ = survey.equation.system(survey.theta(parameters))

    def unit_sources(_: object, probes: tuple[Array, Array]) -> Fields:
        cells, weights = probes
        sources = jnp.zeros((len(cells), stencil.diagonal().size))
        return sources.at[jnp.arange(len(cells))[:, None], cells].add(weights).reshape(-1, *stencil.shape)

    probes = filled(survey.probes.cells), filled(survey.probes.weights)
    return survey.equation.solve(stencil, by_share(unit_sources, (), probes))


def _overlaps(forcing: Fields, sensors: Fields) -> Float[Array, "sensors experiments"]:
    return (_flat(forcing) @ _flat(sensors).T).T


def _combined(_: object, share: tuple[Float[Array, "sensors experiments"], Fields]) -> Fields:
    amounts, sensors = share
    return jnp.tensordot(amounts.T, sensors, 1)


def _flat(fields: Fields) -> Array:
    return fields.reshape(len(fields), -1)

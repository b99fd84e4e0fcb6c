"""The derivative J of a survey's readings in its parameters, without storing it.

The operator is symmetric, so a sensor's response to any forcing is that forcing's product with the field
of a unit source at the sensor. With those fields kept, a product with J or Jᵀ needs no solve.
"""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from invsolve.models.poisson import Fields
from invsolve.models.survey import Survey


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
        return self.scale * self.survey.pick(_flat(forcing) @ _flat(self.sensors).T)

    @jax.jit
    def transposed(self, weights: Float[Array, " readings"]) -> Array:
        if self.sensors is None:
            adjoints = self._solve(*jax.linear_transpose(self.survey.read, self.fields)(self.scale * weights))
        else:
            table = jax.ShapeDtypeStruct((len(self.fields), len(self.sensors)), weights.dtype)
            (amounts,) = jax.linear_transpose(self.survey.pick, table)(self.scale * weights)
            adjoints = jnp.tensordot(amounts, self.sensors, 1)
        return self.pull_back(self.fields, adjoints)

    @jax.jit
    def rows(self, numbers: Array) -> Array:
        """These rows of J, each in the shape of the parameters."""
        survey, sensors = self.survey, self.sensors
        assert sensors is not None

        def row(number: Array) -> Array:
            reference = survey.reference[number]
            adjoint = self.scale[number] * (sensors[survey.sensor[number]] - (reference >= 0) * sensors[reference])
            return self.pull_back(self.fields[survey.experiment[number]][None], adjoint[None])

        return jax.vmap(row)(numbers)

    def forcing(self, change: Array) -> Fields:
        """δf − δA u in each experiment."""
        return jax.jvp(lambda parameters: self._imbalance(parameters, self.fields), (self.parameters,), (change,))[1]

    def pull_back(self, fields: Fields, adjoints: Fields) -> Array:
        return jax.vjp(lambda parameters: self._imbalance(parameters, fields), self.parameters)[1](adjoints)[0]

    def _imbalance(self, parameters: Array, fields: Fields) -> Fields:
        """f − A u but for the wells, which do not depend on θ: so it serves any batch of fields."""
        equation = self.survey.equation
        assert equation.layout is not None
        layout = equation.layout._replace(inflow=jnp.zeros((1, *fields.shape[1:])))  # type: ignore[arg-type]
        stencil, source = replace(equation, layout=layout).system(self.survey.theta(parameters))
        return source - jax.vmap(stencil.apply)(fields)

    def _solve(self, sources: Fields) -> Fields:
        equation = self.survey.equation
        return equation.solve(equation.system(self.survey.theta(self.parameters))[0], sources)


@jax.jit
def sensor_fields(survey: Survey, parameters: Array) -> Fields:
    """The field of a unit source at each sensor."""
    stencil, _ = survey.equation.system(survey.theta(parameters))
    cells, weights, _ = survey.probes
    sources = jnp.zeros((len(cells), stencil.diagonal().size)).at[jnp.arange(len(cells))[:, None], cells].add(weights)
    return survey.equation.solve(stencil, sources.reshape(-1, *stencil.shape))


def _flat(fields: Fields) -> Array:
    return fields.reshape(len(fields), -1)

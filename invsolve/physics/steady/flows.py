"""The inflows by some outlets, as a forward model. One adjoint field an outlet gives J's rows in every experiment."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from invsolve.inference.forward import Predicted, Response, Unknowns
from invsolve.parallel.sharding import filled, whole
from invsolve.physics.stacked import Reader
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.problem.outlets import Outlets


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Flows(Reader):
    equation: Poisson
    outlets: Outlets
    experiment: np.ndarray
    outlet: np.ndarray
    solves: bool = field(metadata={"static": True})  # unless the state that it is given is u − level

    @property
    def linear(self) -> bool:
        return self.equation.linear

    @property
    def adjoints(self) -> int:
        return len(self.outlet)

    def predict(self, unknowns: Unknowns) -> Predicted:
        return replace(self, solves=True).read(unknowns, None)

    @jax.jit
    def read(self, unknowns: Unknowns, state: Any) -> Predicted:
        given = self.outlets.given + self._varying(unknowns, self._fields(unknowns, state))
        return whole(given[self.experiment, self.outlet])

    def linearise(self, unknowns: Unknowns, state: Any, rows: bool) -> "_Rows":
        return _Rows(self._gradients(unknowns, state))

    def select(self, numbers: np.ndarray) -> Self:
        """With only the outlets that they use."""
        used, outlet = np.unique(np.asarray(self.outlet)[numbers], return_inverse=True)
        outlets = jax.tree.map(np.asarray, self.outlets).chosen(used)
        return replace(self, outlets=outlets, experiment=np.asarray(self.experiment)[numbers], outlet=outlet)

    def error(self, response: Response) -> float:
        return self.equation.method.relative_error * float(np.abs(response.predicted).max())

    def shared_out(self) -> Self:
        return replace(self, equation=self.equation.shared_out())

    def _fields(self, unknowns: Unknowns, state: Any) -> Fields:
        return self.equation.solve(*self.equation.system(unknowns)) if self.solves else state

    def _varying(self, unknowns: Unknowns, fields: Fields) -> Float[Array, "experiments outlets"]:
        outlets, amounts = self.outlets, self.outlets.amounts(unknowns)
        by_link = whole(outlets.links.inflows(self.equation.value("coefficient", unknowns), fields, amounts))
        linked = jax.ops.segment_sum(by_link[: len(outlets.given)].T, outlets.links.outlet, len(amounts)).T
        return linked + amounts * outlets.area

    @jax.jit
    def _gradients(self, unknowns: Unknowns, state: Any) -> Unknowns:
        """Of the Lagrangian, flow + adjoint · (f − A u), at fixed u. The wells add only a constant to it."""
        zero: Any = jnp.zeros((1, *self.equation.method.grid.shape))
        equation = replace(self.equation, layout=self.equation.laid_out._replace(inflow=zero))
        sources: Any = jax.jacrev(lambda u: self._varying(unknowns, u[None])[0])(zero[0])
        adjoints = equation.solve(equation.system(unknowns)[0], jnp.asarray(filled(sources)))

        def lagrangian(unknowns: Unknowns, outlet: Array, u: Array, adjoint: Array) -> Array:
            stencil, inflow = equation.system(unknowns)
            return self._varying(unknowns, u[None])[0, outlet] + jnp.vdot(adjoint, inflow[0] - stencil.apply(u))

        each = self.outlet, self._fields(unknowns, state)[self.experiment], adjoints[self.outlet]
        return whole(lax.map(lambda flow: jax.grad(lagrangian)(unknowns, *flow), whole(each)))


class _Rows(NamedTuple):
    """J itself."""

    gradients: Unknowns

    def apply(self, change: Unknowns) -> Predicted:
        products = (jnp.tensordot(rows, change[name], rows.ndim - 1) for name, rows in self.gradients.items())
        return sum(products, jnp.zeros(()))

    def transposed(self, weights: Predicted) -> Unknowns:
        return {name: jnp.tensordot(weights, rows, 1) for name, rows in self.gradients.items()}

    def rows(self, numbers: Array) -> Unknowns:
        return {name: rows[numbers] for name, rows in self.gradients.items()}

"""Products with J for a pumping test. By reciprocity they need only the ports' fields, and no solve."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from invsolve.inference.forward import Predicted, Unknowns
from invsolve.parallel.sharding import added_up, by_share, whole
from invsolve.physics.pumping.aquifer import Aquifer, Medium, PortFields
from invsolve.physics.pumping.superposition import Superposition
from invsolve.physics.pumping.wellbore import Ground, Transfer
from invsolve.physics.steady.survey import SurveyJacobian
from invsolve.problem.grid import cell_volume
from invsolve.solvers.stencil import Stencil, along

_CELLS_PER_BATCH = 2**17  # of rows that are made together


class PumpingJacobian(NamedTuple):
    """A change in the medium moves the response at one port to a well at another by −fieldᵀ (δA + s δM) field."""

    aquifer: Aquifer
    terms: Superposition
    unknowns: Unknowns
    fields: PortFields
    columns: Ground  # of J itself, for what the ground at the wells does apart from the grid
    background: SurveyJacobian | None

    def apply(self, change: Unknowns) -> Predicted:
        medium, wells = jax.jvp(self.aquifer.medium, (self.unknowns,), (change,))[1], len(self.aquifer.wells.cells)

        def overlaps(medium: Medium, share: tuple[Array, PortFields]) -> Transfer:
            shifts, fields = share
            forcing = jax.vmap(lambda shift, u: jax.vmap(medium.shifted(shift).apply)(u))(shifts, fields[:, :wells])
            return jnp.einsum("kpn,kwn->kpw", *(each.reshape(*each.shape[:2], -1) for each in (fields, forcing)))

        table = whole(by_share(overlaps, medium, (self.aquifer.shifts, self.fields)))
        total = self._sign * self.terms.readings(table)
        total += sum(jnp.dot(column, step) for column, step in zip(self.columns, medium.ground, strict=True))
        return whole(total + (self.background.apply(self._steady(change)) if self.background else 0))

    def transposed(self, weights: Predicted) -> Unknowns:
        wells = len(self.aquifer.wells.cells)
        table = jax.ShapeDtypeStruct((*self.fields.shape[:2], wells), weights.dtype)
        (amounts,) = jax.linear_transpose(self.terms.readings, table)(self._sign * weights)

        def forms(_: object, share: tuple[Array, Transfer, PortFields]) -> Any:
            shifts, amounts, fields = share
            pairs = fields[:, :wells], jnp.einsum("kpw,kp...->kw...", amounts, fields)
            terms = _forms(tuple, jnp.repeat(shifts, wells), [lax.collapse(each, 0, 2) for each in pairs])
            return jax.tree.map(lambda term: term[None], terms)

        terms = by_share(forms, (), (self.aquifer.shifts, amounts, self.fields))
        stencil, mass = whole(jax.tree.map(lambda term: term.sum(axis=0), terms))
        gradients = self._gradients(Medium(stencil, mass, jax.tree.map(lambda column: weights @ column, self.columns)))
        return whole(_added(gradients, self.background.transposed(weights) if self.background else {}))

    def rows(self, numbers: Array) -> Unknowns:
        terms = self.terms

        def forms(ports: tuple[Array, ...], share: tuple[Array, Array, PortFields]) -> Any:
            shifts, weights, fields = share

            def row(reading: tuple[Array, ...]) -> tuple[Stencil, Array]:
                weight, well, sensor, reference = reading

                def pair(member: tuple[Array, Array]) -> tuple[Array, Array]:
                    weight, fields = member
                    cone = jnp.sum(along(weight, 0, fields.ndim) * fields[well], axis=0)
                    return cone, fields[sensor] - (reference >= 0) * fields[reference]

                return _forms(pair, shifts, (weight, fields))

            batch = max(_CELLS_PER_BATCH // fields[0, 0].size, 1)
            return lax.map(row, (weights.swapaxes(0, 1), *ports), batch_size=batch)

        ports = tuple(values[numbers] for values in terms[1:])
        shares = by_share(forms, ports, (self.aquifer.shifts, self._sign * terms.weights[:, numbers], self.fields))
        ground = jax.tree.map(lambda column: column[numbers], self.columns)
        stencil, mass = jax.tree.map(added_up, shares)
        rows = jax.vmap(self._gradients)(Medium(stencil, mass, ground))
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


def _forms(pair: Callable[[Any], tuple[Array, Array]], shifts: Array, stacks: Any) -> tuple[Stencil, Array]:
    """The gradient of Σ uᵀ (A + sM) v in the entries of A and of M. `pair` makes u and v of a member of the stacks.

    It is a loop, as XLA's CPU code for a sum fused with the stencil is several times slower.
    """

    def form(shift: Array, member: Any) -> tuple[Stencil, Array]:
        u, v = pair(member)
        drops = ([jnp.diff(each, axis=axis, prepend=0, append=0) for each in (u, v)] for axis in range(u.ndim))
        return Stencil(tuple(du * dv for du, dv in drops), u * v), shift * u * v

    def add(total: Any, term: tuple[Array, Any]) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, total, form(*term)), None

    zeros = jax.tree.map(jnp.zeros_like, form(*jax.tree.map(lambda stack: stack[0], (shifts, stacks))))
    return lax.scan(add, zeros, (shifts, stacks))[0]


def _added(gradients: Unknowns, others: Unknowns) -> Unknowns:
    return gradients | {name: gradients[name] + values for name, values in others.items()}

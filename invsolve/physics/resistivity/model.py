"""Apparent resistivities, from the potential of a unit current at each electrode."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.inference.forward import Forward, Jacobian, Matrix, Predicted, Response, Unknowns
from invsolve.parallel.sharding import added_up, by_share, filled, shares, whole
from invsolve.physics.shifted import (
    CELLS_PER_BATCH,
    Pencil,
    PortFields,
    Transfer,
    eliminated_outcomes,
    forms,
    overlaps,
    overlaps_transposed,
    port_outcomes,
    transfer_of,
)
from invsolve.physics.steady.poisson import Poisson
from invsolve.problem.grid import cell_volume
from invsolve.problem.layout import Probes, volumes
from invsolve.problem.resistivity.cut_cells import Shares
from invsolve.problem.resistivity.spread import four_point
from invsolve.solvers.verdict import Outcome


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Resistivity(Forward):
    """With a `knee`, a reading is asinh(apparent resistivity / knee): a logarithm that keeps the sign."""

    equation: Poisson
    shares: Shares
    electrodes: Probes
    shifts: np.ndarray  # squared wavenumbers, or 0 alone in 3D
    weights: np.ndarray
    poles: np.ndarray
    factors: np.ndarray  # from the grid's own resistances to apparent resistivities
    is_direct: bool = field(metadata={"static": True})
    knee: np.ndarray | None = None

    @property
    def adjoints(self) -> int:
        return len(self.shifts) * len(self.electrodes.cells)

    def pencil(self, unknowns: Unknowns) -> Pencil:
        stencil, (faces, cells) = self.equation.system(unknowns)[0], self.shares
        mass = self.equation.value("coefficient", unknowns) * volumes(self.equation.laid_out) * cells
        return Pencil(stencil._replace(faces=tuple(map(jnp.multiply, stencil.faces, faces))), mass)

    def linear_readings(self, transfer: Transfer) -> Predicted:
        return self.factors * four_point(jnp.tensordot(self.weights, transfer, 1), self.poles)

    @jax.jit
    def apparent(self, state: Outcome) -> Predicted:
        return self.linear_readings(transfer_of(state, self.electrodes))

    def predict(self, unknowns: Unknowns) -> Predicted:
        return self.solve(unknowns).predicted

    @jax.jit
    def solve(self, unknowns: Unknowns) -> Response:
        outcomes = eliminated_outcomes if self.is_direct else port_outcomes
        state = outcomes(self.equation, self.pencil(unknowns), self.shifts, self.electrodes)
        apparent = self.apparent(state)
        return Response(whole(apparent if self.knee is None else jnp.arcsinh(apparent / self.knee)), state)

    def linearise(self, unknowns: Unknowns, state: Outcome, rows: bool) -> Jacobian:
        """J itself, where it is small, is several times quicker to multiply by than the fields."""
        jacobian, count = _Reciprocity(self._tangent(state), unknowns, state.u), len(self.factors)
        is_small = count * math.prod(state.u.shape[2:]) <= _MOST_ENTRIES
        return Matrix.of(jacobian, count) if rows and is_small and shares() == 1 else jacobian

    def select(self, numbers: np.ndarray) -> Self:
        factors, knee = jax.tree.map(lambda values: np.asarray(values)[numbers], (self.factors, self.knee))
        return replace(self, poles=np.asarray(self.poles)[:, numbers], factors=factors, knee=knee)

    def error(self, response: Response) -> float:
        return self.equation.method.relative_error * _CANCELLATION

    def shared_out(self) -> Self:
        """The first shifts are repeated, with no weight, to even the shares."""
        shifts = filled(self.shifts)
        return replace(self, shifts=shifts, weights=np.pad(self.weights, (0, len(shifts) - len(self.weights))))

    @jax.jit
    def _tangent(self, state: Outcome) -> Self:
        """The model whose linear readings of `overlaps` are the changes in this one's."""
        slope = 1 if self.knee is None else 1 / jnp.hypot(self.apparent(state), self.knee)
        return replace(self, factors=whole(-cell_volume(self.equation.method.grid) * slope * self.factors), knee=None)


_MOST_ENTRIES = 4e7
_CANCELLATION = 10  # a reading is a small difference of potentials


class _Reciprocity(NamedTuple):
    """Products with J. Each electrode's field is its own adjoint, so they need no solve."""

    model: Resistivity
    unknowns: Unknowns
    fields: PortFields

    def apply(self, change: Unknowns) -> Predicted:
        pencil = jax.jvp(self.model.pencil, (self.unknowns,), (change,))[1]
        return whole(self.model.linear_readings(overlaps(pencil, self.model.shifts, self.fields, self.fields.shape[1])))

    def transposed(self, weights: Predicted) -> Unknowns:
        table = jax.ShapeDtypeStruct((*self.fields.shape[:2], self.fields.shape[1]), weights.dtype)
        (amounts,) = jax.linear_transpose(self.model.linear_readings, table)(weights)
        return whole(self._gradients(overlaps_transposed(amounts, self.model.shifts, self.fields)))

    def rows(self, numbers: Array) -> Unknowns:
        def of_share(readings: tuple[Array, Array], share: tuple[Array, Array, PortFields]) -> Pencil:
            shifts, weights, fields = share

            def row(reading: tuple[Array, Array]) -> Pencil:
                (a, b, m, n), factor = reading

                def pair(member: tuple[Array, Array]) -> tuple[Array, Array]:
                    weight, u = member
                    return factor * weight * ((a >= 0) * u[a] - (b >= 0) * u[b]), (m >= 0) * u[m] - (n >= 0) * u[n]

                return forms(pair, shifts, (weights, fields))

            return lax.map(row, readings, batch_size=max(CELLS_PER_BATCH // fields[0, 0].size, 1))

        model = self.model
        readings = model.poles.T[numbers], model.factors[numbers]
        terms = by_share(of_share, readings, (model.shifts, model.weights, self.fields))
        return jax.vmap(self._gradients)(jax.tree.map(added_up, terms))

    def _gradients(self, of_pencil: Pencil) -> Unknowns:
        return jax.vjp(self.model.pencil, self.unknowns)[1](of_pencil)[0]

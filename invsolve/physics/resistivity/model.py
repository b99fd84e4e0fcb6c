"""Apparent resistivities, from the potential of a unit current at each electrode."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from invsolve.inference.forward import Forward, Jacobian, Predicted, Response, Unknowns
from invsolve.parallel.sharding import filled, whole
from invsolve.physics.resistivity.jacobian import Reciprocity
from invsolve.physics.shifted import Pencil, Transfer, eliminated_outcomes, port_outcomes, transfer_of
from invsolve.physics.steady.poisson import Poisson
from invsolve.problem.grid import cell_volume
from invsolve.problem.layout import Probes, volumes
from invsolve.problem.resistivity.cut_cells import Shares
from invsolve.problem.resistivity.spread import four_point
from invsolve.solvers.verdict import Outcome

_CANCELLATION = 10  # a reading is a small difference of potentials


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

    @property
    def has_cheap_rows(self) -> bool:
        return True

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
        return Reciprocity(self._tangent(state), unknowns, state.u)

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
        factors: Any = -cell_volume(self.equation.method.grid) * slope * self.factors
        return replace(self, factors=whole(factors), knee=None)

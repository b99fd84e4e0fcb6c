"""Readings as the steady state with the wells off, plus each well's response since it was switched."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from invsolve.inference.forward import Forward, Jacobian, Predicted, Response, Unknowns
from invsolve.parallel.sharding import by_share, filled, whole
from invsolve.physics.pumping.aquifer import Aquifer
from invsolve.physics.pumping.jacobian import PumpingJacobian
from invsolve.physics.pumping.superposition import Superposition
from invsolve.physics.pumping.wellbore import Ground, Wellbores
from invsolve.physics.shifted import PortFields, Transfer
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.physics.steady.survey import Survey
from invsolve.solvers.verdict import Outcome

_OF_THE_WELLS_ALONE = ("storage", "skin")


class State(NamedTuple):
    wells: Outcome
    on_grid: Transfer
    background: Any  # the state of that survey, if there is one


class Resolution(NamedTuple):
    change: Predicted  # what the wells do to each reading
    unbounded: Predicted  # what they would do in uniform ground with no sides
    missed: Predicted  # what finer cells would add to that
    ground: Ground


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Pumping(Forward):
    aquifer: Aquifer
    wellbores: Wellbores
    terms: Superposition
    background: Survey | None  # None where it adds nothing, as to a drawdown

    @property
    def equation(self) -> Poisson:
        return self.aquifer.equation

    @property
    def adjoints(self) -> int:
        return len(self.aquifer.shifts) * len(self.wellbores.singularity.distance)

    @property
    def distances(self) -> np.ndarray:
        """From each reading to the nearest well that has acted on it; infinite if none has."""
        terms, table = jax.device_get((self.terms, self.wellbores.singularity.distance))
        return np.min(table[terms.sensor[:, None], terms.well], axis=1, where=terms.weights.any(axis=0), initial=np.inf)

    def predict(self, unknowns: Unknowns) -> Predicted:
        return self.solve(unknowns).predicted

    @jax.jit
    def solve(self, unknowns: Unknowns) -> Response:
        aquifer, medium = self.aquifer, self.aquifer.medium(unknowns)
        wells = aquifer.outcomes(medium, aquifer.wells)
        on_grid = aquifer.transfer(wells)
        change = self.terms.readings(self.wellbores.transfer(aquifer.shifts, on_grid, medium.ground))
        at_rest = self.background.solve(_steady(unknowns)) if self.background else Response(jnp.zeros(()))
        return Response(whole(change + at_rest.predicted), State(wells, on_grid, at_rest.state))

    def linearise(self, unknowns: Unknowns, state: State, rows: bool) -> Jacobian:
        if not rows:
            return super().linearise(unknowns, state, rows)
        steady = _steady(unknowns) if self.background else {}
        at_rest = self.background.linearise(steady, state.background, rows) if self.background and steady else None
        fields, columns = self._derivatives(unknowns, state.wells)
        return PumpingJacobian(self.aquifer, self.terms, unknowns, fields, columns, at_rest)

    def select(self, numbers: np.ndarray) -> Self:
        """With the wells, and only the sensors that they use."""
        (terms, ports), wells = self.terms.select(numbers, len(self.wellbores.radius)), len(self.wellbores.radius)
        times, *tables = self.wellbores.singularity
        singularity = type(self.wellbores.singularity)(times, *(np.asarray(table)[ports] for table in tables))
        sensors = jax.tree.map(lambda values: np.asarray(values)[ports[wells:] - wells], self.aquifer.sensors)
        aquifer, wellbores = replace(self.aquifer, sensors=sensors), replace(self.wellbores, singularity=singularity)
        return type(self)(aquifer, wellbores, terms, self.background and self.background.select(numbers))

    def error(self, response: Response) -> float:
        state = response.state
        gross = np.abs(self.terms.weights).mean(axis=1).sum(axis=1) @ np.abs(state.on_grid).mean(axis=(1, 2))
        at_rest = self.background.error(Response(response.predicted, state.background)) if self.background else 0.0
        return self.equation.method.relative_error * float(gross) + at_rest

    def shared_out(self) -> Self:
        """The first shifts are repeated, with no weight, to even the shares."""
        shifts, weights = filled(np.asarray(self.aquifer.shifts)), self.terms.weights
        terms = self.terms._replace(weights=np.pad(weights, [(0, len(shifts) - len(weights)), (0, 0), (0, 0)]))
        background = self.background and self.background.shared_out()
        return replace(self, aquifer=replace(self.aquifer, shifts=shifts), terms=terms, background=background)

    @jax.jit
    def resolution(self, unknowns: Unknowns, state: State) -> Resolution:
        shifts, ground, wellbores = self.aquifer.shifts, self.aquifer.medium(unknowns).ground, self.wellbores
        mended = state.on_grid + ~wellbores.singularity.is_added * wellbores.missed(shifts, ground)
        fine, own = (
            self.terms.readings(wellbores.transfer(shifts, table, ground)) for table in (mended, state.on_grid)
        )
        return whole(Resolution(own, self.terms.readings(wellbores.unbounded(shifts, ground)), fine - own, ground))

    @jax.jit
    def change(self, unknowns: Unknowns, state: State, weights: Array) -> tuple[Fields, Array]:
        """Of u from its steady state, and of the level in each well, for each set of `weights` on shifts and wells."""
        shifts, ground = self.aquifer.shifts, self.aquifer.medium(unknowns).ground
        table = self.wellbores.transfer(shifts, state.on_grid, ground)
        responses = self._with_casings(state.wells.u, table), table[:, : table.shape[2]]
        u, levels = (jnp.einsum("kew,kw...->e...", weights, each[: len(weights)]) for each in responses)
        return whole((u, levels))

    @jax.jit
    def _derivatives(self, unknowns: Unknowns, wells: Outcome) -> tuple[PortFields, Ground]:
        """Every port's field, and the derivative of the readings in the ground at the wells."""
        aquifer, medium = self.aquifer, self.aquifer.medium(unknowns)
        fields, on_grid = wells.u, aquifer.transfer(wells)
        if len(aquifer.sensors.cells):
            sensors = aquifer.outcomes(medium, aquifer.sensors)
            fields = jnp.concatenate([fields, sensors.u * jnp.where(sensors.converged.all(), 1, jnp.nan)], axis=1)
        table, vary = jax.linearize(
            lambda ground: self.wellbores.transfer(aquifer.shifts, on_grid, ground), medium.ground
        )
        columns = jax.jacfwd(lambda ground: self.terms.readings(vary(ground)))(medium.ground)
        return self._with_casings(fields, table), whole(columns)

    def _with_casings(self, fields: PortFields, table: Transfer) -> PortFields:
        """Less the fields of what the casings take up."""
        if self.wellbores.casing is None:
            return fields
        taken = self.aquifer.shifts[:, None, None] * self.wellbores.casing * table[:, : fields.shape[1]]

        def less(_: object, share: tuple[PortFields, Transfer]) -> PortFields:
            fields, taken = share
            return fields - jnp.einsum("kpw,kw...->kp...", taken, fields[:, : taken.shape[2]])

        return by_share(less, (), (fields, taken))


def _steady(unknowns: Unknowns) -> Unknowns:
    return {name: values for name, values in unknowns.items() if name not in _OF_THE_WELLS_ALONE}

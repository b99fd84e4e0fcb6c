"""The ground of a pumping test, with its wells and sensors, and the shifts that stand for time."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from invsolve.inference.forward import Unknowns
from invsolve.physics.pumping.wellbore import Ground
from invsolve.physics.shifted import Pencil, Shifts, Transfer, port_outcomes, transfer_of
from invsolve.physics.steady.poisson import Poisson
from invsolve.problem.layout import Probes, volumes
from invsolve.solvers.verdict import Outcome

_TRACE = 1e-15  # a well on a fixed cell has no weights


class Medium(NamedTuple):
    """All that the unknowns decide of the response to a well."""

    pencil: Pencil
    ground: Ground


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Aquifer:
    equation: Poisson
    shifts: Shifts
    wells: Probes
    sensors: Probes  # the other ports

    def medium(self, unknowns: Unknowns) -> Medium:
        equation, weights = self.equation, self.wells.weights + _TRACE
        values = {name: equation.value(name, unknowns) for name in Ground._fields}

        def at_wells(field: Array) -> Array:
            around = field.ravel()[self.wells.cells] if field.ndim else field
            return jnp.sum(weights * around, axis=1) / weights.sum(axis=1)

        kappa = jnp.exp(at_wells(jnp.log(values["coefficient"])))
        ground = Ground(kappa, at_wells(values["storage"]), at_wells(values["leakance"]), values["skin"])
        return Medium(Pencil(equation.system(unknowns)[0], values["storage"] * volumes(equation.laid_out)), ground)

    def outcomes(self, medium: Medium, ports: Probes) -> Outcome:
        return port_outcomes(self.equation, medium.pencil, self.shifts, ports)

    def transfer(self, wells: Outcome) -> Transfer:
        return transfer_of(wells, self.wells, self.sensors)

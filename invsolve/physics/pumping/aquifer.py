"""The steady solves that stand for time: (A + sM) u = a unit source, for each shift s and each port."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from invsolve.inference.forward import Unknowns
from invsolve.parallel.sharding import by_share, whole
from invsolve.physics.pumping.wellbore import Ground, Shifts, Transfer
from invsolve.physics.steady.domain import grounded, unit_sources
from invsolve.physics.steady.poisson import Poisson
from invsolve.problem.grid import cell_volume
from invsolve.problem.layout import Probes, volumes
from invsolve.solvers.stencil import Stencil
from invsolve.solvers.verdict import Outcome

PortFields = Float[Array, "shifts ports *grid"]

_TRACE = 1e-15  # a well on a fixed cell has no weights


class Medium(NamedTuple):
    """All that the unknowns decide of the response to a well."""

    stencil: Stencil  # A
    mass: Array  # the diagonal of M
    ground: Ground

    def shifted(self, shift: Array) -> Stencil:
        return self.stencil._replace(leak=jnp.asarray(self.stencil.leak) + shift * self.mass)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Aquifer:
    """Its stacks of fields are split across the devices by shifts."""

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
        return Medium(equation.system(unknowns)[0], values["storage"] * volumes(equation.laid_out), ground)

    def outcomes(self, medium: Medium, ports: Probes) -> Outcome:
        """Its u is that of a unit rate at each of these ports, and zero where u is no unknown."""
        equation, sources = self.equation, unit_sources(ports.cells, ports.weights, medium.mass.shape)
        if equation.method.floating:
            sources = grounded(equation.laid_out, medium.stencil, sources)[1]

        def solve_share(common: tuple[Medium, Array], shifts: Array) -> Outcome:
            medium, sources = common

            def solve(shift: Array) -> Outcome:
                stencil = medium.shifted(shift)
                outcome = equation.outcomes(stencil, sources)
                u = outcome.u.astype(sources.dtype) / cell_volume(equation.method.grid)
                return outcome._replace(u=jnp.where(stencil.diagonal() > 0, u, 0))

            return lax.map(solve, shifts)

        return by_share(solve_share, (medium, sources), self.shifts)

    def transfer(self, outcome: Outcome) -> Transfer:
        """From the wells' outcomes. It is NaN if any solve did not converge."""
        fields = outcome.u.reshape(*outcome.u.shape[:2], -1)
        read = [jnp.sum(fields[..., ports.cells] * ports.weights, axis=-1) for ports in (self.wells, self.sensors)]
        return whole(jnp.concatenate(read, axis=-1).mT) * jnp.where(outcome.converged.all(), 1, jnp.nan)

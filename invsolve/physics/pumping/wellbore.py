"""From the grid's response to a well to the real one: its singularity, radius, skin and the water in its casing."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from invsolve.physics.pumping.singularity import Singularity
from invsolve.physics.shifted import Shifts, Transfer

_BESSEL_STEP, _BESSEL_END = 0.25, 26.0  # for arguments from 1e-9 to 30
_LEAST_ARGUMENT = 1e-9


class Ground(NamedTuple):
    """At each well."""

    coefficient: Array
    storage: Array
    leakance: Array
    skin: Array  # one number for all


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Wellbores:
    singularity: Singularity
    radius: np.ndarray
    casing: np.ndarray | None  # None if no well stores water
    dimensions: int = field(metadata={"static": True})
    vertical_ratio: float = field(metadata={"static": True})

    def missed(self, shifts: Shifts, ground: Ground) -> Transfer:
        """By the grid, at every port."""
        return self._transformed(self.singularity.missed, shifts, ground)

    def unbounded(self, shifts: Shifts, ground: Ground) -> Transfer:
        """The response in uniform ground with no sides, of which `missed` is a part."""
        return self._transformed(self.singularity.true, shifts, ground)

    def transfer(self, shifts: Shifts, on_grid: Transfer, ground: Ground) -> Transfer:
        """With the pumps' rates. Where a casing gives up water, the ground gives so much less."""
        wells = len(self.radius)
        table = on_grid + self.singularity.is_added * self.missed(shifts, ground)
        among = (table[:, :wells] + table[:, :wells].mT) / 2
        skin = jnp.broadcast_to(ground.skin, wells)
        if self.casing is not None and self.dimensions == 2:
            # With water to give, a negative resistance would run away. A wider well has the same effect.
            widening = jnp.where((self.casing > 0) & (skin < 0), -skin, 0)  # a maximum would split the slope at 0
            screens = (self.casing > 0) * self._screens(shifts, ground, self.radius * jnp.exp(widening))
            table, own, skin = table + screens, screens[:, :wells], skin + widening
            among += own + own.mT * (1 - jnp.eye(wells))
        table = table.at[:, :wells].set(among + jnp.diag(skin * self._resistance(ground)))
        if self.casing is None:
            return table
        system = jnp.eye(wells) + (shifts[:, None] * self.casing)[..., None] * table[:, :wells]
        return jnp.linalg.solve(system.mT, table.mT).mT

    def _transformed(self, kernel: np.ndarray, shifts: Shifts, ground: Ground) -> Transfer:
        decay = jnp.exp(-_screening(shifts, ground)[..., None] * self.singularity.times)
        return jnp.einsum("pwm,kwm->kpw", kernel, decay, precision="highest") / ground.coefficient

    def _resistance(self, ground: Ground) -> Array:
        """Of a skin of 1, around a cylinder or in 3D a sphere."""
        has_skin = self.radius > 0
        shape = 2 if self.dimensions == 2 else 4 * self.vertical_ratio**0.5 * jnp.where(has_skin, self.radius, 1)
        return jnp.where(has_skin, 1 / (np.pi * shape * ground.coefficient), 0)

    def _screens(self, shifts: Shifts, ground: Ground, radius: Array) -> Transfer:
        """The response to a cylinder of this radius, less that to a line (Papadopulos and Cooper, 1967)."""
        root = jnp.sqrt(_screening(shifts, ground) + jnp.finfo(shifts.dtype).tiny)[:, None]
        line, wall = (jnp.maximum(root * r, _LEAST_ARGUMENT) for r in (self.singularity.distance, radius))
        read = jnp.maximum(line, wall)
        cylinder = jnp.exp(wall - read) * _scaled_bessel(0, read) / (wall * _scaled_bessel(1, wall))
        return (cylinder - jnp.exp(-line) * _scaled_bessel(0, line)) / (2 * np.pi * ground.coefficient)


def _screening(shifts: Shifts, ground: Ground) -> Float[Array, "shifts wells"]:
    return (shifts[:, None] * ground.storage + ground.leakance) / ground.coefficient


def _scaled_bessel(order: int, x: Array) -> Array:
    """eˣ K(x), by the midpoint rule. JAX has no Bessel function of this kind."""
    t = np.arange(_BESSEL_STEP / 2, _BESSEL_END, _BESSEL_STEP)
    squeeze = 1 / jnp.sqrt(1 + x[..., None])  # for a large x the integrand is narrow
    terms = jnp.exp(-2 * x[..., None] * jnp.sinh(squeeze * t / 2) ** 2) * jnp.cosh(order * squeeze * t)
    return _BESSEL_STEP * jnp.sum(squeeze * terms, axis=-1)

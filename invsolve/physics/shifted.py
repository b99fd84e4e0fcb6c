"""Steady solves with a shifted diagonal, (A + sM) u = a unit source, for each shift s and each port.

Weighted sums of them stand for time in a pumping test, and for the third dimension under a resistivity line.
A change in the medium moves u at one port, for a source at another, by −uᵀ (δA + s δM) v, with their fields u and v.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from invsolve.parallel.sharding import by_share, whole
from invsolve.physics.steady.domain import grounded, unit_sources
from invsolve.physics.steady.poisson import Poisson
from invsolve.problem.grid import cell_volume
from invsolve.problem.layout import Probes
from invsolve.solvers.elimination import eliminate
from invsolve.solvers.stencil import Stencil
from invsolve.solvers.verdict import Outcome

Shifts = Array | np.ndarray
PortFields = Float[Array, "shifts ports *grid"]  # split across the devices by shifts
Transfer = Float[Array, "shifts ports sources"]  # u at a port for a unit source at one

_BATCH_POINTS = 2**22  # enough to fill a device; more at once would only take memory


class Pencil(NamedTuple):
    """The operators A + sM, per cell volume."""

    stencil: Stencil  # A
    mass: Array  # the diagonal of M

    def at(self, shift: Array) -> Stencil:
        return self.stencil._replace(leak=jnp.asarray(self.stencil.leak) + shift * self.mass)


def port_outcomes(equation: Poisson, pencil: Pencil, shifts: Shifts, ports: Probes) -> Outcome:
    """Its u is that of a unit source at each port, and zero where u is no unknown."""
    sources = unit_sources(ports.cells, ports.weights, pencil.mass.shape)
    if equation.method.floating:
        sources = grounded(equation.laid_out, pencil.stencil, sources)[1]

    def solve_share(common: tuple[Pencil, Array], shifts: Array) -> Outcome:
        pencil, sources = common

        def solve(shift: Array) -> Outcome:
            stencil = pencil.at(shift)
            outcome = equation.outcomes(stencil, sources)
            u = outcome.u.astype(sources.dtype) / cell_volume(equation.method.grid)
            return outcome._replace(u=jnp.where(stencil.diagonal() > 0, u, 0))

        # A size that divides the shifts, since a last, smaller batch would be compiled apart.
        most = max(1, _BATCH_POINTS // sources.size)
        size = max(size for size in range(1, min(most, len(shifts)) + 1) if len(shifts) % size == 0)
        return lax.map(solve, shifts, batch_size=size)

    return by_share(solve_share, (pencil, sources), shifts)


def eliminated_outcomes(equation: Poisson, pencil: Pencil, shifts: Shifts, ports: Probes) -> Outcome:
    """The same for a thin section, by a direct solve."""
    sources = unit_sources(ports.cells, ports.weights, pencil.mass.shape) / cell_volume(equation.method.grid)

    def solve_share(common: tuple[Pencil, Array], shifts: Array) -> Outcome:
        pencil, sources = common
        u = jax.vmap(lambda shift: eliminate(pencil.at(shift), sources))(shifts)
        zeros = jnp.zeros(u.shape[:2], u.dtype)
        return Outcome(u, zeros.astype(jnp.int32), zeros, jnp.isfinite(u.sum(axis=(2, 3))), zeros > 0)

    return by_share(solve_share, (pencil, sources), shifts)


def transfer_of(outcome: Outcome, *groups: Probes) -> Transfer:
    """At these groups of ports. It is NaN if any solve did not converge."""
    fields = outcome.u.reshape(*outcome.u.shape[:2], -1)
    read = [jnp.sum(fields[..., ports.cells] * ports.weights, axis=-1) for ports in groups]
    return whole(jnp.concatenate(read, axis=-1).mT) * jnp.where(outcome.converged.all(), 1, jnp.nan)


def overlaps(change: Pencil, shifts: Shifts, fields: PortFields, sources: int) -> Transfer:
    """uᵀ (δA + s δM) v, for each port's u and the v of each of the first ports, which are the `sources`."""

    def of_share(change: Pencil, share: tuple[Array, PortFields]) -> Transfer:
        shifts, fields = share
        forcing = jax.vmap(lambda shift, u: jax.vmap(change.at(shift).apply)(u))(shifts, fields[:, :sources])
        return jnp.einsum("kpn,kwn->kpw", *(each.reshape(*each.shape[:2], -1) for each in (fields, forcing)))

    return whole(by_share(of_share, change, (shifts, fields)))


def overlaps_transposed(amounts: Transfer, shifts: Shifts, fields: PortFields) -> Pencil:
    sources = amounts.shape[-1]

    def of_share(_: object, share: tuple[Array, Transfer, PortFields]) -> Pencil:
        shifts, amounts, fields = share
        pairs = fields[:, :sources], jnp.einsum("kpw,kp...->kw...", amounts, fields)
        terms = forms(tuple, jnp.repeat(shifts, sources), [lax.collapse(each, 0, 2) for each in pairs])
        return jax.tree.map(lambda term: term[None], terms)

    return whole(jax.tree.map(lambda term: term.sum(axis=0), by_share(of_share, (), (shifts, amounts, fields))))


def forms(pair: Callable[[Any], tuple[Array, Array]], shifts: Array, stacks: Any) -> Pencil:
    """The gradient of Σ uᵀ (A + sM) v in the entries of A and of M. `pair` makes u and v of a member of the stacks.

    It is a loop, as XLA's CPU code for a sum fused with the stencil is several times slower.
    """

    def form(shift: Array, member: Any) -> Pencil:
        u, v = pair(member)
        drops = ([jnp.diff(each, axis=axis, prepend=0, append=0) for each in (u, v)] for axis in range(u.ndim))
        return Pencil(Stencil(tuple(du * dv for du, dv in drops), u * v), shift * u * v)

    def add(total: Pencil, term: tuple[Array, Any]) -> tuple[Pencil, None]:
        return jax.tree.map(jnp.add, total, form(*term)), None

    zeros = jax.tree.map(jnp.zeros_like, form(*jax.tree.map(lambda stack: stack[0], (shifts, stacks))))
    return lax.scan(add, zeros, (shifts, stacks))[0]

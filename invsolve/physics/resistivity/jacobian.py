"""Products with a survey's J. Each electrode's field is its own adjoint, so they need no solve."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.inference.forward import Predicted, Unknowns
from invsolve.parallel.sharding import added_up, by_share, whole
from invsolve.physics.shifted import Pencil, PortFields, overlaps, overlaps_transposed
from invsolve.solvers.stencil import lower, upper

if TYPE_CHECKING:
    from invsolve.physics.resistivity.model import Resistivity


class Reciprocity(NamedTuple):
    model: "Resistivity"
    unknowns: Unknowns
    fields: PortFields

    def apply(self, change: Unknowns) -> Predicted:
        transfer = overlaps(self._changed(change), self.model.shifts, self.fields, self.fields.shape[1])
        return whole(self.model.linear_readings(transfer))

    def transposed(self, weights: Predicted) -> Unknowns:
        table = jax.ShapeDtypeStruct((*self.fields.shape[:2], self.fields.shape[1]), weights.dtype)
        (amounts,) = jax.linear_transpose(self.model.linear_readings, table)(weights)
        pencil = overlaps_transposed(amounts, self.model.shifts, self.fields)
        return whole(jax.vjp(self.model.pencil, self.unknowns)[1](pencil)[0])

    def rows(self, numbers: Array) -> Unknowns:
        model, ((name, theta),) = self.model, self.unknowns.items()
        common = self._slopes(name), model.poles.T[numbers], model.factors[numbers]
        rows = added_up(by_share(_rows, common, (model.shifts, model.weights, self.fields)))
        return {name: rows if theta.ndim else lax.collapse(rows, 1).sum(axis=1)}

    def _changed(self, change: Unknowns) -> Pencil:
        return jax.jvp(self.model.pencil, (self.unknowns,), (change,))[1]

    def _slopes(self, name: str) -> Array:
        """In each cell's own θ: of its mass, its leak, and its low and its high face along each axis.

        No two cells of one colour on a chessboard share a face, so two products give them all.
        """
        shape = self.fields.shape[2:]
        everywhere = self._replace(unknowns={name: jnp.broadcast_to(self.unknowns[name], shape)})

        def of_colour(cells: Array) -> Array:
            (faces, leak), mass = everywhere._changed({name: cells})
            sides = (side(face, axis) for axis, face in enumerate(faces) for side in (lower, upper))
            return cells * jnp.stack([mass, jnp.asarray(leak), *sides])

        black = (np.indices(shape).sum(axis=0) % 2).astype(self.fields.dtype)
        return jax.vmap(of_colour)(jnp.stack([black, 1 - black])).sum(axis=0)


def _rows(common: tuple[Array, Array, Array], share: tuple[Array, Array, PortFields]) -> Array:
    """A row at a time and on flattened fields: so XLA's CPU code stays in the cache, and is 3 times faster."""
    (slopes, poles, factors), (shifts, weights, fields) = common, share
    shape = [n + 2 for n in slopes.shape[1:]]
    ring, strides = [(1, 1)] * len(shape), [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    end = strides[0]
    mass, leak, *sides = lax.collapse(jnp.pad(slopes, [(0, 0), *ring]), 1)[:, end:-end]
    fields = lax.collapse(jnp.pad(fields.swapaxes(0, 1), [(0, 1), (0, 0), *ring]), 2)  # the last is a remote electrode

    def row(reading: tuple[Array, Array]) -> Array:
        (a, b, m, n), factor = reading
        u, v = lax.optimization_barrier((factor * weights[:, None] * (fields[a] - fields[b]), fields[m] - fields[n]))
        total = sum((leak + shifts[k] * mass) * (u[k] * v[k])[end:-end] for k in range(len(u)))
        for step, low, high in zip(strides, sides[::2], sides[1::2], strict=True):
            drops: Any = sum((u[k, step:] - u[k, :-step]) * (v[k, step:] - v[k, :-step]) for k in range(len(u)))
            total += low * lax.dynamic_slice_in_dim(drops, end - step, len(low))
            total += high * lax.dynamic_slice_in_dim(drops, end, len(high))
        return jnp.reshape(total, (-1, *shape[1:]))[:, *[slice(1, -1)] * (len(shape) - 1)]

    return lax.map(row, (poles, factors))

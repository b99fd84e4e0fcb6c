"""Inner products of a few very long rows."""

import jax.numpy as jnp
from jax import Array, lax

from invsolve.parallel.devices import default_device

_MOST_PARTS, _SHORTEST_PART = 1024, 2048


def inner_products(first: Array, second: Array) -> Array:
    """`first @ second.T`. cuBLAS shares out only the entries of the answer, so on a GPU the rows are cut into parts."""
    length = first.shape[1]
    most = min(length // max(len(first) * len(second), _SHORTEST_PART), _MOST_PARTS)
    if most < 2 or default_device().platform == "cpu":
        return first @ second.T
    # A count that divides the length spares a copy.
    parts = max((count for count in range(most // 8 + 2, most + 1) if length % count == 0), default=most)
    cut = (jnp.pad(rows, [(0, 0), (0, -length % parts)]).reshape(len(rows), parts, -1) for rows in (first, second))
    return lax.optimization_barrier(jnp.einsum("ipk,jpk->pij", *cut)).sum(axis=0)  # or XLA would join them again

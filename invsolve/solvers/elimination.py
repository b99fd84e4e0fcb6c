"""Block-tridiagonal elimination, a column of a 2D grid at a time.

Its work grows with the square of a column's height, so it beats multigrid only on thin sections with many sources.
"""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from invsolve.solvers.stencil import Stencil

MOST_ROWS = 64


def eliminate(stencil: Stencil, sources: Float[Array, "batch rows columns"]) -> Float[Array, "batch rows columns"]:
    """u is zero where it is no unknown."""
    diagonal, (up, along) = stencil.diagonal(), stencil.faces
    height = len(diagonal)

    def down(earlier: tuple[Array, Array], column: Any) -> Any:
        (inverse, u), (own, within, before, source) = earlier, column
        block = jnp.diag(own) - jnp.diag(within, 1) - jnp.diag(within, -1)
        inverse = jnp.linalg.inv(block - before[:, None] * inverse * before)
        return ((inverse, inverse @ (source + before[:, None] * u)),) * 2

    def back(later: Array, column: Any) -> tuple[Array, Array]:
        inverse, u, after = column
        return (u + inverse @ (after[:, None] * later),) * 2

    nothing = jnp.zeros((height, len(sources)), sources.dtype)
    columns = jnp.where(diagonal > 0, diagonal, 1).T, up[1:-1].T, along[:, :-1].T, sources.T
    passed: Any = lax.scan(down, (jnp.zeros((height, height), sources.dtype), nothing), columns)[1]
    return lax.scan(back, nothing, (*passed, along[:, 1:].T), reverse=True)[1].T

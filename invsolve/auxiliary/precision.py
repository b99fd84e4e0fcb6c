"""The one precision in which a public function of several arrays works."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from invsolve.errors import InputError
from invsolve.problem.choices import DTYPES
from invsolve.solvers.arrays import as_array


def in_one_precision(**named: ArrayLike) -> list[Array]:
    """Python numbers and integers follow the arrays. A mixture of precisions is refused, not promoted."""
    arrays = {name: as_array(name, values) for name, values in named.items()}
    stated = {
        name: array.dtype.name
        for name, array in arrays.items()
        if jnp.issubdtype(array.dtype, jnp.inexact) and not array.weak_type
    }
    dtypes = set(stated.values())
    if len(dtypes) > 1 or not dtypes <= set(DTYPES):
        found = ", ".join(f"{name} is {dtype}" for name, dtype in stated.items())
        raise InputError(f"the arrays must be all float64 or all float32, but {found}")
    dtype = dtypes.pop() if dtypes else float
    return [array.astype(dtype) for array in arrays.values()]

"""What holds the level of u: the leaks and the faces to the sides, summed over each part that closed faces cut off."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.kernels import host
from invsolve.solvers.primitive import batch_first, define_primitive
from invsolve.solvers.stencil import Stencil

_TARGET = "invsolve_weakest_hold"


def weakest_hold(stencil: Stencil) -> Array:
    """Found on the host, because a search in JAX takes longer to compile than the solve. Zero where it cannot be."""
    return _weakest_hold_p.bind(stencil.leak, *stencil.faces)


def _run(platform: str, leak: Array, *faces: Array) -> Array:
    if platform == "other":
        return jnp.zeros((), leak.dtype)
    host.register(_TARGET, _search, platform)
    return jax.ffi.ffi_call(_TARGET, jax.ShapeDtypeStruct((), leak.dtype))(leak, *faces)


def _search(inputs: list[np.ndarray], outputs: list[np.ndarray]) -> None:
    from scipy.ndimage import label  # slow to import, and seldom needed

    leak, *faces = inputs
    # A picture at twice the resolution, in which the points lie between their faces.
    picture, points = np.zeros([2 * count + 1 for count in leak.shape], bool), [slice(1, None, 2)] * leak.ndim
    picture[*points], holds = True, leak.astype(float)
    for axis, face in enumerate(faces):
        picture[*points[:axis], ::2, *points[axis + 1 :]] = face != 0
        for end in (0, -1):
            np.moveaxis(holds, axis, 0)[end] += face.take(end, axis)
    sums = np.bincount(label(picture)[0][*points].ravel(), holds.ravel())
    outputs[0][...] = sums.min(where=sums > 0, initial=np.inf)


def _result(leak: Any, *_: Any) -> Any:
    return leak.update(shape=(), sharding=leak.sharding.update(spec=jax.P()))


def _batch(operands: Any, axes: Any) -> tuple[Array, int]:
    return lax.map(lambda member: _weakest_hold_p.bind(*member), batch_first(operands, axes)), 0


_weakest_hold_p = define_primitive(_TARGET, _run, _result, _batch, None, multiple_results=False, exportable=True)

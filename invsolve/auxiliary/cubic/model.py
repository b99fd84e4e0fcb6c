"""out = A·p³ inside a halo, and the misfit from which p is recovered."""

from dataclasses import dataclass, field
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from invsolve.auxiliary.cubic.primitive import INTERIOR, fused, plain
from invsolve.auxiliary.precision import in_one_precision
from invsolve.auxiliary.task import Report
from invsolve.errors import InputError
from invsolve.problem.checks import describe_shape
from invsolve.solvers.arrays import device_of
from invsolve.solvers.backends import choose_backend, with_fallback

_BACKENDS = {"jax": jax.jit(plain), "fused": jax.jit(fused)}


@with_fallback
def cubic(p: ArrayLike, a: ArrayLike, *, backend: str = "auto") -> Float[Array, "nz ny nx"]:
    """A·p³ inside a 3D array, and zero in its halo: the outermost cells, whose inputs are not used.

    `a` has the shape of `p`, or is one number. It works under `jit`, `vmap` and every derivative.

    >>> slopes = jax.grad(lambda p: cubic(p, 1.0).sum())(jnp.ones((10, 10, 10)))
    >>> float(slopes[5, 5, 5]), float(slopes[0, 5, 5])
    (3.0, 0.0)
    """
    p, a = in_one_precision(p=p, a=a)
    if p.ndim != 3 or min(p.shape) < 3:
        raise InputError(
            f"p must be a 3D array at least 3 cells wide, halo included, not {describe_shape(p.shape)}; "
            "use vmap for a batch"
        )
    if a.shape not in ((), p.shape):
        raise InputError(f"a is {describe_shape(a.shape)} but p is {describe_shape(p.shape)}")
    return _BACKENDS[choose_backend(backend, device_of(p))](p, jnp.broadcast_to(a, p.shape))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class CubicMisfit:
    """½ Σ (A·p³ − out)², with each cell in units of its own that put p and A·p³ near 1.

    A cell has one reading and one unknown, so its units do not move the minimum. They keep the
    Hessian near 1, however many orders of magnitude the data spans.
    """

    a: Array | np.ndarray
    observed: Array | np.ndarray
    backend: str = field(metadata={"static": True})

    @classmethod
    def of(cls, a: np.ndarray, observed: np.ndarray, backend: str, dtype: str) -> tuple[Self, np.ndarray]:
        """The model, and each cell's unit of p: a signed power of two, 0 where out is 0, and NaN without a reading."""
        ratio = np.full(observed.shape, np.nan)
        np.divide(observed[INTERIOR], a[INTERIOR], out=ratio[INTERIOR], where=a[INTERIOR] != 0)
        unit = np.sign(ratio) * np.ldexp(1.0, np.frexp(ratio)[1] // 3)
        sought = np.abs(unit) > 0
        scaled = np.divide(ratio, unit**3, out=np.zeros(ratio.shape), where=sought)
        return cls(sought.astype(dtype), scaled.astype(dtype), backend), unit

    def start(self) -> Float[Array, "nz ny nx"]:
        return jnp.zeros_like(self.observed)

    def step_to(self, p: np.ndarray) -> np.ndarray:
        """In its own units each cell's answer lies between ½ and 2. From beyond 0 a descent would stall there."""
        return 4 * (np.clip(p, 0.5, 2) - 1).astype(self.observed.dtype)

    def loss(self, step: Float[Array, "nz ny nx"]) -> tuple[Float[Array, ""], Report]:
        p = 1 + step / 4  # the slope of p³ is near 4 here
        residuals = cubic(p, self.a, backend=self.backend) - self.observed
        return jnp.sum(residuals**2) / 2, {"p": p}

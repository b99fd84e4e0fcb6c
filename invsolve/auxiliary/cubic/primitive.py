"""The cubic model in plain JAX, which is its specification, and its native kernels as a JAX primitive.

`jax.custom_vjp` would rule out forward mode. Here the tangent is a pass of its own, and the backward
pass is its transpose, so both modes and their Jacobians run on the kernels.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad
from jaxtyping import Array, Float

from invsolve.auxiliary.cubic.passes import Pass
from invsolve.solvers.backends import native_module
from invsolve.solvers.primitive import batch_first, define_primitive

Cells = Float[Array, "*batch nz ny nx"]
INTERIOR = (..., *(slice(1, -1),) * 3)


def plain(p: Cells, a: Cells) -> Cells:
    return jnp.pad(a[INTERIOR] * p[INTERIOR] ** 3, [(0, 0)] * (p.ndim - 3) + [(1, 1)] * 3)


def fused(p: Cells, a: Cells) -> Cells:
    return _cubic_p.bind(p, a, which=Pass.FORWARD)[0]


def _run(platform: str, *operands: Array, which: Pass) -> Sequence[Array]:
    if operands[0].size == 0:
        return operands[: which.outputs]
    return native_module(platform, "invsolve.auxiliary.cubic.{}").run(which, *operands)


def _results(p: Any, *_: Any, which: Pass) -> list[Any]:
    return [p.update(weak_type=False)] * which.outputs


def _jvp(primals: Any, tangents: Any, *, which: Pass) -> tuple[Sequence[Array], Sequence[Array]]:
    tangents = tuple(map(ad.instantiate_zeros, tangents))
    values = _cubic_p.bind(*primals, which=which)
    if which is Pass.FORWARD:
        return values, _cubic_p.bind(*primals, *tangents, which=Pass.TANGENT)

    # Second and higher derivatives have no kernels of their own.
    def specification(p: Array, a: Array, *linear: Array) -> list[Array]:
        if which is Pass.TANGENT:
            return [jax.jvp(plain, (p, a), linear)[1]]
        return list(jax.vjp(plain, p, a)[1](*linear))

    return values, jax.jvp(specification, tuple(primals), tangents)[1]


def _transpose(cotangents: Any, p: Array, a: Array, *linear: Any, which: Pass) -> list[Any]:
    if which is Pass.FORWARD or ad.is_undefined_primal(p) or ad.is_undefined_primal(a):
        raise NotImplementedError("the cubic model is transposed only in its tangents and cotangents")
    other = Pass.BACKWARD if which is Pass.TANGENT else Pass.TANGENT
    found = _cubic_p.bind(p, a, *map(ad.instantiate_zeros, cotangents), which=other)
    return [None, None, *(new if ad.is_undefined_primal(old) else None for old, new in zip(linear, found, strict=True))]


def _batch(operands: Any, axes: Any, *, which: Pass) -> tuple[Sequence[Array], list[int]]:
    return _cubic_p.bind(*batch_first(operands, axes), which=which), [0] * which.outputs


_cubic_p = define_primitive("invsolve_cubic", _run, _results, _batch, "which", multiple_results=True)
ad.primitive_jvps[_cubic_p] = _jvp
ad.primitive_transposes[_cubic_p] = _transpose

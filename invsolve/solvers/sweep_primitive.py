"""Sweeps as a JAX primitive, which gives every backend the same derivative and batching rules.

From a zero start, sweeps are linear in the source, and their transpose is the same sweeps in the
opposite order. So a gradient needs no tape, and its memory does not depend on the count.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.interpreters import ad
from jaxtyping import Array, Float

from invsolve.errors import InputError
from invsolve.kernels.sweeps import Sweeps, Weights
from invsolve.solvers import backends, relaxation
from invsolve.solvers.primitive import batch_first, define_primitive


@dataclass(frozen=True)
class _Call:
    """The static part of a call. The operands are the source and any arrays of weights."""

    sweeps: Sweeps
    backend: str
    allow_jax: bool
    uniform: Weights | None

    def weights(self, operands: Any) -> Weights:
        return self.uniform or Weights(operands[1], tuple(operands[2:]))


def relax(
    sweeps: Sweeps,
    weights: Weights,
    source: Float[Array, "*grid"],
    *,
    backend: str,
    allow_jax: bool = False,
) -> Float[Array, "*grid"]:
    """Run sweeps from zero on "jax" or "fused".

    The derivative in the weights is the jax backend's alone: `allow_jax` lets "fused" hand it over.
    """
    if sweeps.count == 0:
        return jnp.zeros_like(source)
    call = _Call(sweeps, backend, allow_jax or backend == "jax", weights if weights.uniform else None)
    return _relax_p.bind(source[None], *weights.as_arguments()[0], call=call)[0]


def _run(platform: str, *operands: Array, call: _Call) -> Array:
    source = operands[0]
    if source.size == 0:
        return source
    return backends.implementation(call.backend, platform)(call.sweeps, call.weights(operands), source)


def _result(source: Any, *_: Any, call: _Call) -> Any:
    return source.update(weak_type=False)


def _jvp(primals: Any, tangents: Any, *, call: _Call) -> tuple[Array, Array]:
    if all(isinstance(tangent, ad.Zero) for tangent in tangents[1:]):
        tangent = ad.instantiate_zeros(tangents[0])
        return _relax_p.bind(*primals, call=call), _relax_p.bind(tangent, *primals[1:], call=call)
    if not call.allow_jax:
        raise InputError("the fused backend cannot differentiate plain sweeps in κ: use backend 'auto' or 'jax'")

    def traced(*operands: Array) -> Array:
        return jax.vmap(partial(relaxation.relax_with_checkpoints, call.sweeps, call.weights(operands)))(operands[0])

    return jax.jvp(traced, tuple(primals), tuple(map(ad.instantiate_zeros, tangents)))


def _transpose(cotangent: Any, _source: Any, *weights: Array, call: _Call) -> list[Any]:
    transposed = replace(call, sweeps=call.sweeps.transposed())
    return [
        _relax_p.bind(ad.instantiate_zeros(cotangent), *weights, call=transposed),
        *(None for _ in weights),
    ]


def _batch(operands: Any, axes: Any, *, call: _Call) -> tuple[Array, int]:
    stacked = batch_first(operands, axes)
    if any(axis is not None for axis in axes[1:]):  # the kernels take one stencil at a time
        return lax.map(lambda member: _relax_p.bind(*member, call=call), stacked), 0
    return _relax_p.bind(lax.collapse(stacked[0], 0, 2), *operands[1:], call=call).reshape(stacked[0].shape), 0


_relax_p = define_primitive("invsolve_relax", _run, _result, _batch, "call", multiple_results=False)
ad.primitive_jvps[_relax_p] = _jvp
ad.primitive_transposes[_relax_p] = _transpose

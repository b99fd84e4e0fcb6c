"""Registering a JAX primitive whose code depends on the platform that it is compiled for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

Rule = Callable[..., Any]


def define_primitive(name: str, run: Rule, shapes: Rule, batch: Rule, static: str, multiple_results: bool) -> Primitive:
    """`run` takes "cpu", "cuda" or "other" before the operands. Every rule takes the keyword that `static` names."""
    primitive = Primitive(name)
    primitive.multiple_results = multiple_results
    bind_under_jit = jax.jit(primitive.bind, static_argnames=static)
    primitive.def_impl(jax.disable_jit(False)(bind_under_jit))  # the lowering is its only implementation
    primitive.def_abstract_eval(shapes)
    batching.primitive_batchers[primitive] = batch
    for platform in ("cpu", "cuda", None):
        lowering = mlir.lower_fun(partial(run, platform or "other"), multiple_results)
        mlir.register_lowering(primitive, lowering, platform=platform)
    return primitive


def batch_first(operands: Any, axes: Any) -> list[Array]:
    """Each operand with the batch as its first axis, and repeated along it if it had none."""
    size = next(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None)
    return [batching.bdim_at_front(operand, axis, size) for operand, axis in zip(operands, axes, strict=True)]

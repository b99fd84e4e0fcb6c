"""Registering a JAX primitive whose code depends on the platform that it is compiled for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

Rule = Callable[..., Any]


def define_primitive(
    name: str,
    run: Rule,
    shapes: Rule,
    batch: Rule,
    static: str | None,
    multiple_results: bool,
    exportable: bool = False,
) -> Primitive:
    """`run` takes "cpu", "cuda" or "other" before the operands. Every rule takes the keyword that `static` names.

    `jax.export` refuses custom calls, so for one that is `exportable` the platform is then "other".
    """
    primitive = Primitive(name)
    primitive.multiple_results = multiple_results
    bind_under_jit = jax.jit(primitive.bind, static_argnames=static)
    primitive.def_impl(jax.disable_jit(False)(bind_under_jit))  # the lowering is its only implementation
    primitive.def_abstract_eval(shapes)
    batching.primitive_batchers[primitive] = batch

    def lower(platform: str, context: Any, *operands: Any, **keywords: Any) -> Any:
        if exportable and context.module_context.lowering_parameters.for_export:
            platform = "other"
        return mlir.lower_fun(partial(run, platform), multiple_results)(context, *operands, **keywords)

    for platform in ("cpu", "cuda", None):
        mlir.register_lowering(primitive, partial(lower, platform or "other"), platform=platform)
    return primitive


def run_if(condition: Array, change: Callable[[Any], Any], state: Any) -> Any:
    """As a loop of one turn or none: `lax.cond` would copy the state, and under `vmap` run both branches."""
    return lax.while_loop(lambda pair: pair[0], lambda pair: (~pair[0], change(pair[1])), (condition, state))[1]


def batch_first(operands: Any, axes: Any) -> list[Array]:
    """Each operand with the batch as its first axis, and repeated along it if it had none."""
    size = next(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None)
    return [batching.bdim_at_front(operand, axis, size) for operand, axis in zip(operands, axes, strict=True)]

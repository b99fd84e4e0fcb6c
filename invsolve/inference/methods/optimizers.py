"""The Optax optimisers on offer. Optax is imported on use, since Gauss–Newton does without it."""

import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from optax import GradientTransformation

_NETWORK_MEMORY = 20


@functools.cache  # the same object each time, so that a compiled step is found again
def make_optimizer(name: str, memory: int = 10) -> "GradientTransformation":
    """The settings suit variables scaled so that the Hessian is near 1."""
    import optax

    if name == "lbfgs":
        return optax.lbfgs(memory_size=memory, linesearch=None, scale_init_precond=False)
    if name == "adam":
        # With the usual tiny eps, Adam moves every variable at the same pace, however settled it is.
        return _in_units_of_first_gradient(optax.adam(0.2, b1=0.5, eps=0.25))
    return optax.sgd(0.7, momentum=0.4)


@functools.cache
def network_optimizer(name: str, rate: float, half_life: float) -> "GradientTransformation":
    """For a network's weights, which have no such scaling. Adam's rate is `rate` / (1 + step / `half_life`)."""
    import optax

    if name == "lbfgs":
        # As one vector: layer by layer, its two loops would launch a thousand tiny kernels on a GPU.
        return optax.flatten(optax.lbfgs(memory_size=_NETWORK_MEMORY, linesearch=None))
    return optax.adam(lambda step: rate / (1 + step.astype(jnp.float32) / half_life), b1=0.9, b2=0.99)


def _in_units_of_first_gradient(inner: "GradientTransformation") -> "GradientTransformation":
    """Adam's rate is a distance. With a Hessian near 1, the first gradient tells how far there is to go."""
    import optax

    def init(parameters: Any) -> Any:
        return jnp.zeros_like(optax.tree.norm(parameters)), inner.init(parameters)

    def update(gradient: Any, state: Any, parameters: Any = None) -> Any:
        unit = jnp.where(state[0] > 0, state[0], optax.tree.norm(gradient))
        step, inner_state = inner.update(jax.tree.map(lambda g: g / unit, gradient), state[1], parameters)
        return optax.tree.scale(unit, step), (unit, inner_state)

    return optax.GradientTransformation(init, update)

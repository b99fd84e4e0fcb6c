"""Small fully connected networks with one output, several of the same shape side by side."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float


class Layer(NamedTuple):
    weights: Float[Array, "networks outputs inputs"]
    biases: Float[Array, "networks outputs"]


Networks = tuple[Layer, ...]


def initial_networks(count: int, sizes: Sequence[int], rng: np.random.Generator, dtype: str) -> Networks:
    """Glorot's uniform weights and zero biases, drawn on the host so that every device starts alike."""

    def layer(inputs: int, outputs: int) -> Layer:
        weights = rng.uniform(-1, 1, (count, outputs, inputs)) * np.sqrt(6 / (inputs + outputs))
        return Layer(jnp.asarray(weights.astype(dtype)), jnp.zeros((count, outputs), dtype))

    return tuple(layer(*pair) for pair in pairwise(sizes))


def evaluate(
    networks: Networks, which: int | slice, points: Float[Array, "points inputs"], activation: Callable[[Array], Array]
) -> Float[Array, "*networks points"]:
    """The output of one network or of several, with no activation after the last layer."""
    values = points.T
    for number, (weights, biases) in enumerate(networks):
        values = activation(values) if number else values
        # Left to itself, a GPU rounds the factors of a float32 product to 11 bits.
        values = jnp.matmul(weights[which], values, precision=lax.Precision.HIGHEST) + biases[which][..., None]
    return values[..., 0, :]

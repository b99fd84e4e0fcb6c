"""Small fully connected networks with one output, several of the same shape side by side."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from invsolve.auxiliary.task import Outputs, stored
from invsolve.errors import InputError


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


def store_networks(outputs: Outputs, names: Sequence[str], networks: Networks) -> None:
    """Layer i leads from units_i to the next: xarray wants a coordinate for every axis."""
    for index, name in enumerate(names):
        for number, (weights, biases) in enumerate(networks):
            after = {f"units_{number + 1}": np.arange(weights.shape[1])}
            before = {f"units_{number}": np.arange(weights.shape[2])}
            outputs.add(f"parameters/{name}", {f"weights_{number}": weights[index]}, after | before)
            outputs.add(f"parameters/{name}", {f"biases_{number}": biases[index]}, after)


def stored_networks(names: Sequence[str], like: Networks, parameters: Mapping[str, np.ndarray]) -> Networks:
    """The inverse of `store_networks`."""
    if len(parameters) != len(names) * len(like) * len(Layer._fields):
        raise InputError("start has networks of another depth: give the depth that it had")

    def stacked(part: str, number: int) -> Any:
        values = getattr(like[number], part)
        found = [stored(parameters, f"{name}/{part}_{number}", values.shape[1:]) for name in names]
        return np.array(found, values.dtype)

    return tuple(Layer(*(stacked(part, number) for part in Layer._fields)) for number in range(len(like)))

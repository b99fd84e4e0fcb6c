"""How one vector of parameters makes the named unknowns. It works in NumPy and in JAX, and keeps leading axes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from invsolve.priors.partition import Partition, Shape


@jax.tree_util.register_static
@dataclass(frozen=True)
class Space:
    """An unknown has fewer parameters than values if it is constant on blocks, on zones or across the padding."""

    names: tuple[str, ...]
    partitions: tuple[Partition, ...]

    @property
    def parameter_shapes(self) -> tuple[Shape, ...]:
        return tuple(partition.shape for partition in self.partitions)

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(partition.cells for partition in self.partitions)

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.parameter_shapes))

    @property
    def cells(self) -> int:
        """How many values the unknowns have in all."""
        return sum(map(math.prod, self.shapes))

    def split(self, vector: Any) -> dict[str, Any]:
        """Each unknown's parameters."""
        parts, begin = {}, 0
        for name, shape in zip(self.names, self.parameter_shapes, strict=True):
            parts[name] = vector[..., begin : begin + math.prod(shape)].reshape(vector.shape[:-1] + shape)
            begin += math.prod(shape)
        return parts

    def joined(self, parts: Mapping[str, Any]) -> Any:
        pairs = ((parts[name], len(shape)) for name, shape in zip(self.names, self.parameter_shapes, strict=True))
        flat = [part.reshape(*part.shape[: part.ndim - axes], -1) for part, axes in pairs]
        return flat[0] if len(flat) == 1 else (jnp if isinstance(flat[0], jax.Array) else np).concatenate(flat, -1)

    def mapped(self, change: Callable[[str, Any], Any], vector: Any) -> Any:
        return self.joined({name: change(name, part) for name, part in self.split(vector).items()})

    def filled(self, values: Mapping[str, Any]) -> np.ndarray:
        """With one value for all the parameters of each unknown."""
        return np.repeat([float(values[name]) for name in self.names], list(map(math.prod, self.parameter_shapes)))

    def marking(self, name: str | None) -> np.ndarray:
        """1 for this unknown's parameters, and 0 for the others."""
        return self.filled({other: other == name for other in self.names})

    def unknowns(self, vector: Any) -> dict[str, Any]:
        return _compiled(self, vector) if isinstance(vector, jax.Array) else self._expanded(vector)

    def pulled_back(self, gradients: dict[str, Any], *leading: int) -> jax.Array:
        """The transpose of `unknowns`."""
        like = jax.ShapeDtypeStruct((*leading, self.size), gradients[self.names[0]].dtype)
        return jax.linear_transpose(self._expanded, like)(gradients)[0]

    def _expanded(self, vector: Any) -> dict[str, Any]:
        pairs = zip(self.split(vector).items(), self.partitions, strict=True)
        return {name: partition.expanded(part) for (name, part), partition in pairs}


_compiled = jax.jit(Space._expanded)

"""The hierarchy, in float32, and the kernels that move a batch of fields between its levels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.kernels.cuda import compiler
from invsolve.kernels.cuda.launch import in_3d, launch, parts
from invsolve.kernels.multigrid import COARSEST_POINTS, MOST_WEAKENING, Coarsening, coarse_shape


class Level(NamedTuple):
    faces: Sequence[Array]
    leak: Array | None

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.faces[0].shape[0] - 1, *self.faces[0].shape[1:])

    @property
    def arguments(self) -> list[Array]:
        """The kernels read no z faces in 2D, and no leak where there is none, so any array can stand in."""
        return [self.faces[0], *self.faces[-2:], self.faces[0] if self.leak is None else self.leak]

    @property
    def macros(self) -> dict[str, object]:
        return {"DIMENSIONS": len(self.faces), "LEAKY": int(self.leak is not None)}


def floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.float32)


def coarsen(level: Level, coarsening: Coarsening) -> Level:
    def merged(values: Array, axis: int | None) -> Array:
        shape = [count + (other == axis) for other, count in enumerate(coarse_shape(coarsening))]
        shares = values if axis is None else jnp.asarray(coarsening[axis].shares, np.float32)
        numbers = [-1 if axis is None else axis + 3 - len(shape), *in_3d(values.shape), *in_3d(shape), 1]
        inputs = [*_tables(coarsening), values, shares]
        return launch(_kernel("coarsen", level), inputs, [floats(*shape)], numbers, parts(shape))[0]

    faces = [merged(face, axis) for axis, face in enumerate(level.faces)]
    return Level(faces, None if level.leak is None else merged(level.leak, None))


def find_gains(level: Level, damping: float) -> Array:
    numbers, outputs = [float(damping), *in_3d(level.shape), 1], [floats(*level.shape)]
    return launch(_kernel("find_gains", level), level.arguments, outputs, numbers, parts(level.shape))[0]


def invert(level: Level) -> Array:
    """The float64 inverse, in an array of float32s because JAX may have 64-bit types turned off."""
    outputs = [floats(2 * math.prod(level.shape) ** 2)]
    return launch(_kernel("invert_coarsest", level), level.arguments, outputs, in_3d(level.shape), 1, 16 * 16)[0]


def solve_coarsest(level: Level, inverse: Array, source: Array) -> Array:
    kernel, outputs = _kernel("solve_coarsest", level), [floats(*source.shape)]
    return launch(kernel, [inverse, source], outputs, [math.prod(level.shape)], len(source), COARSEST_POINTS)[0]


def restrict_residual(level: Level, coarsening: Coarsening, source: Array, u: Array) -> Array:
    shape = coarse_shape(coarsening)
    inputs, outputs = [*_tables(coarsening), *level.arguments, source, u], [floats(len(u), *shape)]
    numbers = [*in_3d(level.shape), *in_3d(shape), len(u)]
    return launch(_kernel("restrict_residual", level), inputs, outputs, numbers, len(u) * parts(shape))[0]


def add_correction(level: Level, coarsening: Coarsening, u: Array, correction: Array) -> Array:
    inputs, numbers = [*_tables(coarsening), correction], [*in_3d(correction.shape[1:]), *in_3d(level.shape), len(u)]
    return launch(_kernel("add_correction", level), inputs, [u], numbers, len(u) * parts(level.shape))[0]


def _tables(coarsening: Coarsening) -> list[Array]:
    """The kernels read none for z in 2D, so any can stand in."""
    tables = [jnp.asarray(merging.table) for merging in coarsening]
    return [tables[0], *tables[-2:]]


def _kernel(name: str, level: Level) -> int:
    limits = {"COARSEST_POINTS": COARSEST_POINTS, "MOST_WEAKENING": MOST_WEAKENING}
    return compiler.kernel("multigrid/levels", name, level.macros | limits)

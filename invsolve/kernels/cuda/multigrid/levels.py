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

_COARSEST_THREADS = 512


class Level(NamedTuple):
    """Its arrays have the stencils along their first axis. Each serves an equal run of a batch of fields."""

    faces: Sequence[Array]
    leak: Array | None

    @property
    def stencils(self) -> int:
        return len(self.faces[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.faces[0].shape[1] - 1, *self.faces[0].shape[2:])

    @property
    def arguments(self) -> list[Array]:
        """The kernels read no z faces in 2D, and no leak where there is none, so any array can stand in."""
        return [self.faces[0], *self.faces[-2:], self.faces[0] if self.leak is None else self.leak]

    @property
    def macros(self) -> dict[str, object]:
        limits = {"COARSEST_POINTS": COARSEST_POINTS, "MOST_WEAKENING": MOST_WEAKENING}
        return {"DIMENSIONS": len(self.faces), "LEAKY": int(self.leak is not None), **limits}

    def numbers(self, batch: int) -> list[int]:
        """The last arguments of most kernels."""
        return [*in_3d(self.shape), batch, batch // self.stencils]


def floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.float32)


def coarsen(level: Level, coarsening: Coarsening) -> Level:
    def merged(values: Array, axis: int | None) -> Array:
        shape = [count + (other == axis) for other, count in enumerate(coarse_shape(coarsening))]
        shares = values if axis is None else jnp.asarray(coarsening[axis].shares, np.float32)
        numbers = [-1 if axis is None else axis + 3 - len(shape), *in_3d(values.shape[1:]), *in_3d(shape), len(values)]
        return _fill("coarsen", level, [*tables(coarsening), values, shares], floats(len(values), *shape), numbers)

    faces = [merged(face, axis) for axis, face in enumerate(level.faces)]
    return Level(faces, None if level.leak is None else merged(level.leak, None))


def find_gains(level: Level, damping: float) -> Array:
    numbers = [float(damping), *level.numbers(level.stencils)]
    return _fill("find_gains", level, level.arguments, floats(level.stencils, *level.shape), numbers)


def invert(level: Level) -> Array:
    """The float64 inverses, in an array of float32s because JAX may have 64-bit types turned off."""
    kernel, outputs = _kernel("invert_coarsest", level), [floats(level.stencils, 2 * math.prod(level.shape) ** 2)]
    return launch(kernel, level.arguments, outputs, [*in_3d(level.shape), 1], level.stencils, _COARSEST_THREADS)[0]


def solve_coarsest(level: Level, inverse: Array, source: Array) -> Array:
    kernel, numbers = _kernel("solve_coarsest", level), [math.prod(level.shape), len(source) // level.stencils]
    return launch(kernel, [inverse, source], [floats(*source.shape)], numbers, len(source), _COARSEST_THREADS)[0]


def restrict_residual(level: Level, coarsening: Coarsening, source: Array, u: Array) -> Array:
    shape, inputs = coarse_shape(coarsening), [*tables(coarsening), *level.arguments, source, u]
    return _fill("restrict_residual", level, inputs, floats(len(u), *shape), [*in_3d(shape), *level.numbers(len(u))])


def restrict_red(level: Level, coarsening: Coarsening, red: Array) -> Array:
    shape = coarse_shape(coarsening)
    numbers = [*shape, *red.shape[1:], len(red)]
    return _fill("restrict_red", level, [*tables(coarsening), red], floats(len(red), *shape), numbers)


def add_correction(level: Level, coarsening: Coarsening, u: Array, correction: Array) -> Array:
    numbers = [*in_3d(correction.shape[1:]), *in_3d(level.shape), len(u)]
    return _fill("add_correction", level, [*tables(coarsening), correction], u, numbers)


def tables(coarsening: Coarsening) -> list[Array]:
    """The kernels read none for z in 2D, so any can stand in."""
    each = [jnp.asarray(merging.table) for merging in coarsening]
    return [each[0], *each[-2:]]


def _fill(
    name: str, level: Level, inputs: list[Array], output: Array | jax.ShapeDtypeStruct, numbers: Sequence[int | float]
) -> Array:
    """A kernel whose threads share out the points of one batch of fields."""
    return launch(_kernel(name, level), inputs, [output], numbers, output.shape[0] * parts(output.shape[1:]))[0]


def _kernel(name: str, level: Level) -> int:
    return compiler.kernel("multigrid/levels", name, level.macros | {"THREADS": _COARSEST_THREADS})

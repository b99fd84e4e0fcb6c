"""The derivative of the imbalance f − A u in f and in ln κ, and its transpose, written out.

Automatic differentiation gives the same numbers, but as pads and sums that XLA runs many times slower on a CPU.
"""

import functools
import operator
from collections.abc import Iterable, Iterator

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from invsolve.inference.forward import Unknowns
from invsolve.physics.steady.domain import open_faces
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.problem.layout import FREE, interior, volumes
from invsolve.solvers.stencil import lower, upper


def forcing(equation: Poisson, unknowns: Unknowns, fields: Fields, change: Unknowns) -> Fields:
    """δf − δA u for each of the `fields`, which hold u − level."""
    layout, terms = equation.layout_at(unknowns), [jnp.zeros(fields.shape)]
    if "source" in unknowns:
        volume = jnp.asarray(volumes(layout))
        excess = jnp.vdot(volume, change["source"]) / volume.sum() if equation.method.floating else 0
        terms.append(volume * (change["source"] - excess))
    if "coefficient" in unknowns:
        faces, delta = [], change["coefficient"]
        for axis, (to_lower, to_upper) in enumerate(_face_rates(equation, unknowns["coefficient"])):
            before, after = ([pad if a == axis else (0, 0) for a in range(delta.ndim)] for pad in ((0, 1), (1, 0)))
            face = jnp.pad(to_lower * delta, before) + jnp.pad(to_upper * delta, after)
            faces += [lower(face, axis), upper(face, axis)]
        faces = lax.optimization_barrier([face * (interior(layout.kind) == FREE) for face in faces])
        terms.append(-_total(face * drop for face, drop in zip(faces, _drops(fields, layout.held), strict=True)))
    return _total(terms)


def sensitivities(equation: Poisson, unknowns: Unknowns, fields: Fields, adjoints: Fields) -> Unknowns:
    """For each pair, the gradient of adjoint · (f − A field) in each unknown field. Both are zero where u is held."""
    layout, gradients = equation.layout_at(unknowns), {}
    if "source" in unknowns:
        volume = jnp.asarray(volumes(layout))
        mean = jnp.sum(volume * adjoints, range(1, adjoints.ndim), keepdims=True) / volume.sum()
        gradients["source"] = volume * (adjoints - mean if equation.method.floating else adjoints)
    if "coefficient" in unknowns:
        rates = [rate for pair in _face_rates(equation, unknowns["coefficient"]) for rate in pair]
        terms = zip(lax.optimization_barrier(rates), _drops(fields, layout.held), _drops(adjoints, 0), strict=True)
        gradients["coefficient"] = -_total(rate * drop * adjoint_drop for rate, drop, adjoint_drop in terms)
    return gradients


def _total(terms: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, terms)


def _face_rates(equation: Poisson, theta: Array) -> Iterator[tuple[Array, Array]]:
    """For each axis, the derivatives of a cell's lower and upper face in that cell's own ln κ."""
    method, resistivity = equation.method, jnp.exp(-theta)
    for axis, face in enumerate(open_faces(method.grid, equation.laid_out, jnp.exp(theta), method.vertical_ratio)):
        padded = jnp.pad(resistivity, [(int(a == axis),) * 2 for a in range(theta.ndim)])
        share = face / (lower(padded, axis) + upper(padded, axis))  # a face is a harmonic mean
        yield lower(share, axis) * resistivity, upper(share, axis) * resistivity


def _drops(fields: Fields, held: ArrayLike) -> list[Fields]:
    """Each point's value less that of its neighbour, below and then above, along each axis."""
    padded = lax.optimization_barrier(jnp.pad(fields, [(0, 0)] + [(1, 1)] * (fields.ndim - 1)) + held)

    def shifted(axis: int, offset: int) -> Array:
        corner = [0] + [1 + offset * (a == axis) for a in range(1, fields.ndim)]
        return lax.slice(padded, corner, [start + n for start, n in zip(corner, fields.shape, strict=True)])

    return [shifted(0, 0) - shifted(axis, offset) for axis in range(1, fields.ndim) for offset in (-1, 1)]

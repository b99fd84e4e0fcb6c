"""The derivatives of f − A u in the unknown fields, at a fixed u.

They are written out, on fields that are padded by one layer and flattened, so that a neighbour is a plain offset.
Automatic derivatives are pads and sums, and loops over the grid's axes are not vectorised: both are many times slower.
"""

import functools
import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from invsolve.inference.forward import Unknowns
from invsolve.physics.steady.domain import open_faces
from invsolve.physics.steady.poisson import Fields, Poisson
from invsolve.problem.grid import reaches
from invsolve.problem.layout import volumes
from invsolve.solvers.stencil import along, lower, upper

Flat = Float[Array, "batch padded"]


def flattened(fields: Fields, layers: int = 1) -> Flat:
    """Each neighbour that is taken uses up one of the `layers` at either end of the first axis."""
    return jnp.pad(fields, [(0, 0), (layers, layers)] + [(1, 1)] * (fields.ndim - 2)).reshape(len(fields), -1)


def on_grid(flat: Flat, shape: tuple[int, ...]) -> Fields:
    fields = flat.reshape(len(flat), -1, *(n + 2 for n in shape[1:]))
    layers = (fields.shape[1] - shape[0]) // 2
    return fields[:, layers : layers + shape[0], *[slice(1, -1)] * (len(shape) - 1)]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sensitivity:
    """Fields are `flattened` with two layers. Adjoints have one, and are zero where u is held."""

    rates: Unknowns  # of a cell's faces in its own ln κ, below and above on each axis; of its leak; of its supply
    level: np.ndarray
    shape: tuple[int, ...] = field(metadata={"static": True})
    floating: bool = field(metadata={"static": True})

    @classmethod
    def of(cls, equation: Poisson, unknowns: Unknowns) -> Self:
        names, layout, rates = [name for name in unknowns if jnp.ndim(unknowns[name])], equation.laid_out, {}
        if "coefficient" in names:
            rates["coefficient"] = _face_rates(equation, unknowns["coefficient"])
        if "leakance" in names:
            rates["leakance"] = [-equation.value("leakance", unknowns) * volumes(layout)]
        if "source" in names:
            rates["source"] = [jnp.asarray(volumes(layout)) * (1 if equation.supplied is None else equation.supplied)]
        flat = jax.tree.map(lambda rate: flattened(rate[None], 2), rates)
        return cls(flat, layout.level, equation.method.grid.shape, equation.method.floating)

    def forcing(self, fields: Flat, change: Unknowns) -> Flat:
        """δf − δA u for each of the `fields`. It means nothing where u is no unknown."""
        at, delta = self._shifted, {name: flattened(change[name][None], 2) for name in self.rates}
        terms = [jnp.zeros(at(fields).shape)]
        if "leakance" in self.rates:
            terms.append(at(self.rates["leakance"][0] * delta["leakance"]) * (at(fields) + self.level))
        if "source" in self.rates:
            (volume,) = self.rates["source"]
            excess = jnp.vdot(volume, delta["source"]) / volume.sum() if self.floating else 0
            terms.append(at(volume * (delta["source"] - excess)))
        if "coefficient" in self.rates:
            rates, own = self.rates["coefficient"], delta["coefficient"]
            for side, offset in enumerate(self._offsets):  # a face has a half in each of its two cells
                face = at(rates[side]) * at(own) + at(rates[side ^ 1], offset) * at(own, offset)
                terms.append(face * (at(fields, offset) - at(fields)))
        return _total(terms)

    def gradients(self, fields: Flat, adjoints: Flat) -> dict[str, Flat]:
        """For each pair, that of adjoint · (f − A field) in each unknown field."""
        at, gradients = self._shifted, {}
        if "leakance" in self.rates:
            gradients["leakance"] = at(self.rates["leakance"][0]) * (at(fields) + self.level) * adjoints
        if "source" in self.rates:
            volume = at(self.rates["source"][0])
            mean = jnp.sum(volume * adjoints, 1, keepdims=True) / volume.sum() if self.floating else 0
            gradients["source"] = volume * (adjoints - mean)
        if "coefficient" in self.rates:
            gradients["coefficient"] = _total(
                at(rate, 0, 2) * (at(fields, offset, 2) - at(fields, 0, 2)) * (at(adjoints) - at(adjoints, offset))
                for rate, offset in zip(self.rates["coefficient"], self._offsets, strict=True)
            )
        return gradients

    @property
    def _offsets(self) -> list[int]:
        strides = (math.prod(n + 2 for n in self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        return [sign * stride for stride in strides for sign in (-1, 1)]

    def _shifted(self, flat: Flat, offset: int = 0, layers: int = 1) -> Flat:
        """Each point's neighbour at this offset, with so many layers fewer."""
        margin = layers * self._offsets[1]
        return lax.slice_in_dim(flat, margin + offset, flat.shape[1] - margin + offset, axis=1)


def _total(terms: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, terms)


def _face_rates(equation: Poisson, theta: Array) -> list[Array]:
    method, resistivity, rates = equation.method, jnp.exp(-theta), []
    faces = open_faces(method.grid, equation.laid_out, jnp.exp(theta), method.vertical_ratio)
    for axis, (face, pair) in enumerate(zip(faces, reaches(method.grid), strict=True)):
        below, above = (along(reach, axis, theta.ndim) * resistivity for reach in pair)
        before, after = ([pad if a == axis else (0, 0) for a in range(theta.ndim)] for pad in ((0, 1), (1, 0)))
        share = face / (jnp.pad(below, before) + jnp.pad(above, after))  # resistances in series
        rates += [lower(share, axis) * below, upper(share, axis) * above]
    return rates

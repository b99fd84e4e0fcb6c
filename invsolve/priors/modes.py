"""The leading modes of a prior: a truncated Karhunen–Loève expansion, in products of one function an axis.

A Matérn covariance is a sum of Kronecker products. Each axis's functions are its left singular vectors along that
axis (the higher-order SVD), and among their amplitudes it is again such a sum, only smaller.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from invsolve.priors.covariance import Covariance
from invsolve.priors.graded_matern import GradedMatern
from invsolve.priors.joint import JointCovariance
from invsolve.priors.matern import Matern
from invsolve.priors.partition import Partition, Shape
from invsolve.priors.space import Space

_FEWEST = 16  # functions on an axis that has as many cells

Matrices = tuple[np.ndarray, ...]  # one for each axis


class Basis(NamedTuple):
    """Of one field. On each axis it has the functions Q as columns, and K Q and Qᵀ K Q for each term's factor K."""

    functions: Matrices
    spread: Matrices
    among: Matrices

    @classmethod
    def of(cls, terms: Matrices) -> Self:
        functions = _singular_vectors(terms)
        spread = tuple(factor @ q for factor, q in zip(terms, functions, strict=True))
        return cls(functions, spread, tuple(q.T @ each for q, each in zip(functions, spread, strict=True)))

    def leading(self, shape: Shape) -> Self:
        cut = ((q[:, :n], kq[..., :n], qkq[:, :n, :n]) for q, kq, qkq, n in zip(*self, shape, strict=True))
        return type(self)(*zip(*cut, strict=True))

    def variances(self) -> Array:
        *others, last = (jnp.diagonal(factor, 0, 1, 2) for factor in self.among)
        return jnp.tensordot(functools.reduce(functools.partial(jnp.einsum, "t...,ti->t...i"), others), last, (0, 0))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Modes:
    """They are orthonormal. The `others` among the unknowns have their parameters as their amplitudes."""

    space: Space
    own: Space  # of the amplitudes
    bases: dict[str, Basis]
    others: dict[str, Covariance]

    @classmethod
    def of(cls, covariance: JointCovariance) -> Self:
        """All of them, with the leading ones first along each axis."""
        bases = {name: Basis.of(covariance.parts[name].terms()) for name in expandable(covariance)}
        others = {name: part for name, part in covariance.parts.items() if name not in bases}
        return cls(covariance.space, covariance.space, bases, others)

    def leading(self, own: Space) -> Self:
        """For a space from `truncated`."""
        shapes = dict(zip(own.names, own.shapes, strict=True))
        return replace(self, own=own, bases={name: basis.leading(shapes[name]) for name, basis in self.bases.items()})

    def amplitudes(self, vectors: Array) -> Array:
        parts = self.space.split(vectors)
        changed = {name: _transformed([q.T for q in each.functions], parts[name]) for name, each in self.bases.items()}
        return self.own.joined(parts | changed)

    def expanded(self, amplitudes: Array) -> Array:
        parts = self.own.split(amplitudes)
        changed = {name: _transformed(each.functions, parts[name]) for name, each in self.bases.items()}
        return self.space.joined(parts | changed)

    def spread(self, rows: Array, expands: bool) -> Array:
        """C applied to the fields with these rows as their amplitudes: in full if it `expands`, or as amplitudes."""
        parts = self.own.split(rows)
        spread = {name: jax.vmap(part.apply)(parts[name]) for name, part in self.others.items()}
        for name, basis in self.bases.items():
            spread[name] = _kronecker_sum(basis.spread if expands else basis.among, parts[name])
        return (self.space if expands else self.own).joined(spread)

    def neglected(self, gradient: Array, spaces: Sequence[Space]) -> Array:
        """For each truncation, the variance that the dropped modes give a quantity. They are all but independent."""
        amplitudes, totals = self.own.split(self.amplitudes(gradient)), jnp.zeros(len(spaces))
        for name, basis in self.bases.items():
            shares = basis.variances() * amplitudes[name] ** 2
            places, shapes = jnp.indices(shares.shape, sparse=True), (s.shapes[s.names.index(name)] for s in spaces)
            dropped = (functools.reduce(jnp.logical_or, map(jnp.greater_equal, places, shape)) for shape in shapes)
            totals += jnp.stack([jnp.sum(shares, where=each) for each in dropped])
        return totals


def expandable(covariance: JointCovariance) -> dict[str, Shape]:
    shapes = zip(covariance.space.names, covariance.space.parameter_shapes, strict=True)
    return {name: shape for name, shape in shapes if isinstance(covariance.parts.get(name), Matern | GradedMatern)}


def truncated(covariance: JointCovariance, count: float) -> Space:
    """The amplitudes of about so many modes of each field, shared among its axes as its cells are."""
    space = covariance.space
    shapes = dict(zip(space.names, space.parameter_shapes, strict=True))
    for name, shape in expandable(covariance).items():
        fraction = (count / math.prod(shape)) ** (1 / len(shape))
        shapes[name] = tuple(min(max(round(fraction * n), _FEWEST), n) for n in shape)
    return Space(space.names, tuple(Partition(shape, shape) for shape in shapes.values()))


def _kronecker_sum(factors: Sequence[Any], fields: Array) -> Array:
    """Each product takes away the first axis and adds a last one, so only the start is transposed."""
    (*leading, last), count = factors, len(factors[0])
    terms = jnp.broadcast_to(jnp.moveaxis(fields, 0, -1), (count, *fields.shape[1:], len(fields)))
    for factor in leading:
        terms = lax.dot_general(terms, factor, (((1,), (2,)), ((0,), (0,))))
    return jnp.tensordot(terms, last.swapaxes(1, 2), ((0, 1), (0, 1)))


def _singular_vectors(terms: Matrices) -> Matrices:
    overlaps, bases = [np.tensordot(factor, factor, ((1, 2), (1, 2))) for factor in terms], []
    for axis, factor in enumerate(terms):
        mixed = np.tensordot(math.prod(overlaps[:axis] + overlaps[axis + 1 :]), factor, 1)
        bases.append(np.linalg.eigh(np.tensordot(factor, mixed, ((0, 1), (0, 1))))[1][:, ::-1])
    return tuple(bases)


def _transformed(matrices: Sequence[Any], fields: Array) -> Array:
    """By one matrix along each of the last axes. The products keep the order of the axes, so nothing is transposed."""
    *leading, last = matrices
    fields = fields @ last.T
    for axis, matrix in reversed(list(enumerate(leading, fields.ndim - len(matrices)))):
        before, after = fields.shape[:axis], fields.shape[axis + 1 :]
        stack = fields.reshape(math.prod(before), -1, math.prod(after))
        fields = (jnp.broadcast_to(matrix, (len(stack), *matrix.shape)) @ stack).reshape(*before, -1, *after)
    return fields

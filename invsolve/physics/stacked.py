"""The readings of several models, as those of one."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.inference.forward import Forward, Jacobian, Predicted, Response, Unknowns
from invsolve.parallel.sharding import whole
from invsolve.solvers.stencil import along


class Reader(Forward):
    """A model that has no state of its own, and can spare a solve by using that of the first in a stack."""

    def read(self, unknowns: Unknowns, state: Any) -> Predicted:
        return self.solve(unknowns).predicted


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Stacked(Forward):
    """Its state is that of the `first` model, which is solved even if none of its readings is wanted."""

    first: Any
    others: tuple[Any, ...]  # each a `Reader`
    counts: tuple[int, ...] = field(metadata={"static": True})  # of each model's readings, or 0 to leave it out
    order: np.ndarray  # the place of each reading among them all

    @property
    def linear(self) -> bool:
        return all(model.linear for model, _ in self._parts())

    @property
    def adjoints(self) -> int:
        return sum(model.adjoints for model, _ in self._parts())

    def predict(self, unknowns: Unknowns) -> Predicted:
        return self.solve(unknowns).predicted

    def solve(self, unknowns: Unknowns) -> Response:  # type: ignore[override]
        own, state = self.first.solve(unknowns)
        parts = [own if model is self.first else model.read(unknowns, state) for model, _ in self._parts()]
        return Response(_in_order(parts, self.order), state)

    def linearise(self, unknowns: Unknowns, state: Any, rows: bool) -> Jacobian:
        parts = [(model.linearise(unknowns, state, rows), places) for model, places in self._parts()]
        return _Jacobian(*zip(*parts, strict=True), self.order)  # type: ignore[call-arg]

    def select(self, numbers: np.ndarray) -> Self:
        kept, order = np.unique(np.asarray(self.order)[numbers], return_inverse=True)
        spans = itertools.pairwise(np.cumsum((0, *self.counts)))
        chosen = [kept[(start <= kept) & (kept < stop)] - start for start, stop in spans]
        pairs = zip((self.first, *self.others), chosen, strict=True)
        first, *others = (model.select(own) if len(own) else model for model, own in pairs)
        return type(self)(first, tuple(others), tuple(map(len, chosen)), order)

    def error(self, response: Response) -> Any:
        """One for each reading, as their units differ."""
        order, values = np.asarray(self.order), np.zeros(sum(self.counts))
        values[order] = response.predicted
        for model, own in self._parts():
            values[own] = model.error(Response(values[own], response.state))
        return values[order]

    def shared_out(self) -> Self:
        return replace(self, first=self.first.shared_out(), others=tuple(each.shared_out() for each in self.others))

    def _parts(self) -> Iterator[tuple[Any, np.ndarray]]:
        """Each model that is read, and the places of its readings."""
        for model, count, end in zip((self.first, *self.others), self.counts, np.cumsum(self.counts), strict=True):
            if count:
                yield model, np.arange(end - count, end)


@jax.jit
def _in_order(parts: list[Predicted], order: Array) -> Predicted:
    return whole(jnp.concatenate(parts)[order])


class _Jacobian(NamedTuple):
    parts: tuple[Jacobian, ...]
    places: tuple[np.ndarray, ...]
    order: np.ndarray

    def apply(self, change: Unknowns) -> Predicted:
        return _in_order([part.apply(change) for part in self.parts], self.order)

    def transposed(self, weights: Predicted) -> Unknowns:
        stacked = jnp.zeros(sum(map(len, self.places))).at[self.order].add(weights)
        return _total([part.transposed(stacked[own]) for part, own in zip(self.parts, self.places, strict=True)])

    def rows(self, numbers: Array) -> Unknowns:
        def of(part: Jacobian, places: np.ndarray) -> Unknowns:
            wanted = jnp.asarray(self.order)[numbers] - places[0]
            nearest = jnp.clip(wanted, 0, len(places) - 1)
            return {name: along(wanted == nearest, 0, rows.ndim) * rows for name, rows in part.rows(nearest).items()}

        return _total(list(map(of, self.parts, self.places)))


def _total(terms: list[Unknowns]) -> Unknowns:
    return jax.tree.map(lambda first, *others: sum(others, first), *terms)

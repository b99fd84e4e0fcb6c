"""All that inference knows of an equation: its readings, and products with their derivative J."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import jax
import numpy as np
from jaxtyping import Array, Float

Unknowns = dict[str, Any]  # arrays by name: fields, and single numbers
Predicted = Float[Array, " readings"]


class Response(NamedTuple):
    predicted: Predicted
    state: Any = None  # what the model wants back in order to linearise, such as the fields that it solved for


class Jacobian(Protocol):
    """A pytree."""

    def apply(self, change: Unknowns) -> Predicted: ...

    def transposed(self, weights: Predicted) -> Unknowns: ...

    def rows(self, numbers: Array) -> Unknowns:
        """The gradients of these readings, stacked along a first axis."""


class Forward(ABC):
    """A pytree whose leaves are its data. Only `predict` is required: the rest is there to be made faster."""

    @abstractmethod
    def predict(self, unknowns: Unknowns) -> Predicted:
        """A differentiable function, which is NaN where a solve failed."""

    @property
    def linear(self) -> bool:
        """Whether J is the same everywhere."""
        return False

    @property
    def adjoints(self) -> int:
        """How many fields a Jacobian must hold to give its rows."""
        return 0

    @property
    def has_cheap_rows(self) -> bool:
        """Whether all of J's rows cost less than the products of one Gauss–Newton step."""
        return False

    @jax.jit
    def solve(self, unknowns: Unknowns) -> Response:
        return Response(self.predict(unknowns))

    def linearise(self, unknowns: Unknowns, state: Any, rows: bool) -> Jacobian:
        """Without `rows`, only products are needed."""
        return _Automatic(self, unknowns)

    def select(self, numbers: np.ndarray) -> "Forward":
        """The model of these readings alone. It can be linearised with the whole model's state."""
        return _Selected(self, numbers)

    def shared_out(self) -> Self:
        """With its work split across the devices."""
        return self

    def error(self, response: Response) -> float | np.ndarray:
        """How far the solver's own error can move a reading, or each."""
        return 0.0


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Selected(Forward):
    whole: Forward
    numbers: np.ndarray

    def predict(self, unknowns: Unknowns) -> Predicted:
        return self.whole.predict(unknowns)[self.numbers]


class _Automatic(NamedTuple):
    forward: Forward
    unknowns: Unknowns

    def apply(self, change: Unknowns) -> Predicted:
        return jax.jvp(self.forward.predict, (self.unknowns,), (change,))[1]

    def transposed(self, weights: Predicted) -> Unknowns:
        return jax.vjp(self.forward.predict, self.unknowns)[1](weights)[0]

    def rows(self, numbers: Array) -> Unknowns:
        return jax.jacrev(lambda unknowns: self.forward.predict(unknowns)[numbers])(self.unknowns)

"""The readings of another model than the fitted one, as linear functions of the fit's parameters."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.inference.forward import Forward, Jacobian, Predicted, Unknowns
from invsolve.inference.linearise import AnyJacobian, ScaledJacobian
from invsolve.inference.parameter_space import DenseJacobian
from invsolve.parallel.memory import working_bytes
from invsolve.parallel.sharding import placed, shares
from invsolve.priors.covariance import along_axes
from invsolve.priors.space import Space
from invsolve.problem.footprint import MOST_EXACT

Interpolation = tuple[np.ndarray, ...]  # a matrix for each axis of a field, or none if it stays as it is


class Forecast(NamedTuple):
    """Its `unknowns` are some of the fit's, each perhaps interpolated onto another mesh."""

    forward: Forward
    unknowns: Unknowns
    state: Any
    interpolations: Mapping[str, Interpolation] = {}

    def has_rows(self, space: Space, count: int, dense: bool) -> bool:
        """Whether the gradients of that many readings can be afforded."""
        cells = sum(map(np.size, self.unknowns.values()))
        fits = self.forward.adjoints <= shares() * (working_bytes() // (8 * max(cells, space.cells)))
        return fits and (dense or count <= MOST_EXACT)

    def jacobian(self, space: Space, scale: np.ndarray, rows: bool = True, dense: bool = False) -> AnyJacobian:
        matrices = {name: self.interpolations.get(name, ()) for name in self.unknowns}
        zeros = space.unknowns(np.zeros(space.size))
        others = {name: values for name, values in zeros.items() if name not in matrices}
        jacobian = _Jacobian(self.forward.linearise(self.unknowns, self.state, rows), *placed((matrices, others)))
        return (DenseJacobian.of if dense else ScaledJacobian)(jacobian, space, placed(scale))


class _Jacobian(NamedTuple):
    own: Jacobian
    interpolations: dict[str, Interpolation]
    others: Unknowns  # zeros for those that it does not depend on

    def apply(self, change: Unknowns) -> Predicted:
        return self.own.apply({name: along_axes(each, change[name]) for name, each in self.interpolations.items()})

    def transposed(self, weights: Predicted) -> Unknowns:
        return {name: self._back(name, each) for name, each in self.own.transposed(weights).items()} | self.others

    def rows(self, numbers: Array) -> Unknowns:
        rows = {name: jax.vmap(partial(self._back, name))(each) for name, each in self.own.rows(numbers).items()}
        return rows | {name: jnp.zeros((len(numbers), *zeros.shape)) for name, zeros in self.others.items()}

    def _back(self, name: str, gradient: Array) -> Array:
        return along_axes([matrix.T for matrix in self.interpolations[name]], gradient)

"""A field measured directly, as a forward model: θ in the cell of each sample."""

from dataclasses import dataclass, field, replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from invsolve.inference.forward import Predicted, Unknowns
from invsolve.physics.stacked import Reader


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Samples(Reader):
    name: str = field(metadata={"static": True})
    cells: np.ndarray
    known: np.ndarray | None  # the field as θ, if it is no unknown

    @property
    def linear(self) -> bool:
        return True

    def predict(self, unknowns: Unknowns) -> Predicted:
        theta = jnp.asarray(unknowns[self.name] if self.known is None else self.known)
        return theta.ravel()[self.cells] if theta.ndim else jnp.full(len(self.cells), theta)

    def select(self, numbers: np.ndarray) -> Self:
        return replace(self, cells=np.asarray(self.cells)[numbers])

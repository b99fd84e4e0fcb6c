"""The Poisson equation read at every grid point, as a forward model that a spectrum can scale."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np

from invsolve.inference.forward import Forward, Predicted, Response, Unknowns
from invsolve.physics.steady.poisson import Poisson
from invsolve.physics.steady.sketch import held_ends, screening, sketched_curvature

_SOLVE_ERROR = {"float64": 1e-8, "float32": 2e-6}  # relative, in u


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class WholeField(Forward):
    equation: Poisson

    @property
    def linear(self) -> bool:
        return self.equation.linear

    def predict(self, unknowns: Unknowns) -> Predicted:
        return self.equation.u(unknowns)[0].ravel()

    def error(self, response: Response) -> float:
        layout = self.equation.layout
        u = np.asarray(response.predicted) - (0 if layout is None else np.asarray(layout.level))
        return _SOLVE_ERROR[self.equation.method.dtype] * float(np.sqrt(u @ u / len(u)))

    def held_ends(self) -> list[tuple[bool, bool]]:
        return held_ends(self.equation)

    def curvature(
        self, theta: np.ndarray, bases: Sequence[np.ndarray], modes: Sequence[np.ndarray], seen: np.ndarray
    ) -> np.ndarray:
        return sketched_curvature(jax.device_get(self.equation), theta, bases, modes, seen)

    def falloff(self, eigenvalues: Sequence[np.ndarray]) -> np.ndarray:
        method = self.equation.method
        ratios = [method.vertical_ratio if axis == "z" else 1 for axis in method.grid.axes]
        felt = functools.reduce(np.add.outer, [ratio * line for ratio, line in zip(ratios, eigenvalues, strict=True)])
        return (felt + screening(method)) ** (-2.0 if self.linear else -1.0)

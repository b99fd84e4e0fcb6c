"""The uniform medium or source that explains a whole observed field best."""

import math

import jax
import numpy as np

from invsolve.errors import InputError
from invsolve.inference.uniform import uniform_theta
from invsolve.physics.steady.poisson import Poisson
from invsolve.physics.steady.sketch import Sketch
from invsolve.problem.anchoring import scale_is_arbitrary

_SKETCH_POINTS = 64  # along an axis


def uniform_fit(equation: Poisson, observed: np.ndarray) -> float:
    """f, or κ itself."""
    if equation.layout is None:
        return _by_proportion(equation, observed)
    logarithmic = equation.unknown == "coefficient"
    if logarithmic and scale_is_arbitrary(equation.layout, np.asarray(equation.known)):
        return 1.0
    seen, predict = ~np.isnan(observed), jax.jit(Poisson.predict)

    def residuals(theta: float) -> np.ndarray:
        return (np.asarray(predict(equation, np.full(observed.shape, theta))) - observed)[seen]

    best = uniform_theta(residuals, logarithmic)
    return math.exp(best) if logarithmic else best


def _by_proportion(equation: Poisson, observed: np.ndarray) -> float:
    """With u = 0 all round, u is proportional to f, and to 1/κ."""
    seen, logarithmic = ~np.isnan(observed), equation.unknown == "coefficient"
    theta = np.full(observed.shape, 0.0 if logarithmic else 1.0)
    u = Sketch(equation, theta, tuple(min(n, _SKETCH_POINTS) for n in observed.shape)).predict()[seen]
    factor = float(u @ observed[seen] / (u @ u))
    if not logarithmic:
        return factor
    if not factor > 0:
        raise InputError("no positive κ explains the data: u has the opposite sign to the known source")
    return 1 / factor

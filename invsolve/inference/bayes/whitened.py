"""The Optax optimisers on the same cost, in variables in which its Hessian is near the identity.

With C = L Lᵀ and θ = m + L z, the Gauss–Newton Hessian in z is I + (J L)ᵀ(J L). Its inverse square root differs
from I by a matrix of the data's rank. That is worked out again, now and then, as J changes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.inference.bayes.curvature import finite_gram
from invsolve.inference.bayes.gauss_newton import cost_noise
from invsolve.inference.bayes.gram import RowBlocks
from invsolve.inference.bayes.linearise import Lineariser
from invsolve.inference.bayes.objective import Objective, Point
from invsolve.inference.descent import FAILED, STEP_LIMIT, Descent
from invsolve.inference.journal import INTERRUPTED, Journal
from invsolve.inference.model import Report
from invsolve.inference.optimizers import make_optimizer
from invsolve.parallel.sharding import placed
from invsolve.physics.steady.jacobian import Jacobian
from invsolve.priors.covariance import Root

_FIRST_ROUND, _LONGEST_ROUND = 4, 256  # steps


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class WhitenedCost:
    """A model whose parameters are a step away from θ = `origin`, at which z is `normals`."""

    objective: Objective
    root: Root
    jacobian: Jacobian
    damping: np.ndarray  # D, with (Hessian)^(−1/2) = I − (J L)ᵀ Dᵀ D (J L)
    origin: Array
    normals: Array

    def start(self) -> Array:
        return jnp.zeros_like(self.normals)

    def loss(self, step: Array) -> tuple[Array, Report]:
        objective, readings = self.objective, self.jacobian.apply(self.root.colour(step))
        pulled = self.jacobian.transposed((self.damping @ readings) @ self.damping)
        step -= jax.linear_transpose(self.root.colour, step)(pulled)[0]
        parameters, normals = self.origin + self.root.colour(step), self.normals + step
        response = objective.survey.respond(parameters)
        penalty = objective.gaussian * jnp.sum(normals**2) / 2 + objective.rough_penalty(parameters)
        report = {"parameters": parameters, "normals": normals}
        return objective.misfit(objective.residuals(response)) + penalty, report


class Whitened:
    """The first point needs a true dual. The points returned have one that is only fit for `cost`."""

    def __init__(
        self, lineariser: Lineariser, optimizer: str, on_step: Callable[[Point, float, float], None], journal: Journal
    ) -> None:
        self._lineariser, self._optimizer, self._on_step = lineariser, make_optimizer(optimizer), on_step
        self._journal, self._round = journal, _FIRST_ROUND
        self.normals: Array | None = None

    def run(self, objective: Objective, point: Point, tolerance: float, steps: int) -> tuple[Point, str]:
        root, status = objective.covariance.root(), STEP_LIMIT
        if self.normals is None:
            point, self.normals = _whitened(objective, root, point)
        standing = self._journal.enter("whitening", (point, self.normals, self._round, steps))
        point, self.normals, self._round, steps = standing
        while steps > 0:
            noise = cost_noise(objective, point)
            descent = Descent(self._cost(objective, root, point), self._optimizer, noise, journal=self._journal)
            status = descent.run(math.sqrt(2 * max(tolerance, noise)), min(self._round, steps))
            if status == FAILED:
                break
            point, self.normals = _as_point(objective, descent.point.report), descent.point.report["normals"]
            for loss, norm in zip(descent.losses[1:], descent.gradient_norms[1:], strict=True):
                self._on_step(point, loss, norm**2 / 2)
            taken = len(descent.losses) - 1
            # Only a gradient in freshly scaled variables is a true distance from the minimiser.
            if status == INTERRUPTED or (status != STEP_LIMIT and not taken):
                break
            steps, self._round, status = steps - taken, min(2 * self._round, _LONGEST_ROUND), STEP_LIMIT
            self._journal.keep("whitening", (point, self.normals, self._round, steps))
        return point, status

    def _cost(self, objective: Objective, root: Root, point: Point) -> WhitenedCost:
        assert self.normals is not None
        jacobian = self._lineariser.for_curvature(point, objective.weighted(point))
        values, vectors = np.linalg.eigh(finite_gram(RowBlocks(jacobian), objective.covariance))
        stretch = np.sqrt(1 + np.maximum(values, 0))
        damping = (vectors / np.sqrt(stretch * (stretch + 1))).T
        return WhitenedCost(objective, root, jacobian, damping, point.parameters, self.normals)


def _whitened(objective: Objective, root: Root, point: Point) -> tuple[Point, Array]:
    """z = Lᵀ C⁻¹ (θ − m), and the point that it gives."""
    normals = jnp.zeros(root.size)
    if not (objective.gaussian and np.asarray(point.dual).any()):
        return point, normals
    (normals,) = jax.linear_transpose(root.colour, normals)(point.dual)
    return _as_point(objective, {"parameters": objective.mean + root.colour(normals), "normals": normals}), normals


def _as_point(objective: Objective, report: Report) -> Point:
    """The dual is the multiple of θ − m that gives the right penalty."""
    deviation = np.asarray(report["parameters"]) - objective.mean
    dual = deviation * np.sum(np.asarray(report["normals"]) ** 2) / max(np.sum(deviation**2), 1e-300)
    return Point(report["parameters"], placed(dual), objective.survey.respond(report["parameters"]))

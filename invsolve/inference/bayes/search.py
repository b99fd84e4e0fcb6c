"""What every stage of a fit shares: the count of steps, the history, and the way to a minimum within bounds."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from invsolve.inference.bayes.curvature import curvature_of
from invsolve.inference.bayes.gauss_newton import GaussNewton
from invsolve.inference.bayes.linearise import Lineariser
from invsolve.inference.bayes.objective import Objective, Point
from invsolve.inference.bayes.whitened import Whitened
from invsolve.inference.descent import CONVERGED
from invsolve.inference.journal import Journal

TOLERANCE = 2e-3  # in the cost, where one posterior standard deviation along any direction is ½
_SHARP_TOLERANCE = 0.05  # the last of total variation's gain comes slowly, from edges moving by a hair


class Progress(NamedTuple):
    stage: str
    steps: int
    cost: float
    fraction: float


class Search:
    def __init__(
        self, lineariser: Lineariser, steps: int, on_progress: Callable[[Progress], None], journal: Journal
    ) -> None:
        self.lineariser, self.limit, self._on_progress = lineariser, steps, on_progress
        self.newton = GaussNewton(lineariser, self._record, journal)
        self.journal, journal.pack, journal.unpack = journal, self._pack, self._unpack
        self.stage = "fitting"
        self.losses: list[float] = []
        self.gains: list[float] = []
        self.latest: Point | None = None

    @property
    def steps_left(self) -> int:
        return self.limit - len(self.losses)

    def standardised(self, objective: Objective, point: Point) -> Objective:
        """With Huber's threshold in each residual's own standard deviations, √(1 − leverage) sigmas (Schweppe).

        A fit can bend to a reading of high leverage so far that even a gross error leaves a small residual.
        """
        if not (objective.robust and self.lineariser.exact):
            return objective
        jacobian = self.lineariser.whole(point, np.asarray(objective.precision))
        spread = np.sqrt(curvature_of(jacobian, objective.covariance).unexplained())
        return replace(objective, threshold=objective.threshold * spread)

    def enter(self, objective: Objective, near: Point) -> Point:
        """A start for this objective that predicts much the same as `near`, which may belong to another."""
        curvature, mean = self.newton.refresh(objective, near), objective.mean
        if not objective.gaussian:
            return near
        deviation = np.asarray(near.parameters) - mean
        if not deviation.any():
            return near
        dual = curvature.explain(curvature.jacobian.apply(deviation))
        parameters = mean + curvature.covariance.apply(dual)
        carried, plain = Point(parameters, dual, objective.survey.respond(parameters)), objective.at_the_mean()
        return carried if objective.cost(carried) < objective.cost(plain) else plain

    def minimise(self, objective: Objective, point: Point, optimizer: str) -> tuple[Point, str]:
        """From a point that `enter` gave, or for Optax from the mean too."""
        by_newton = optimizer == "gauss-newton"
        method = self.newton if by_newton else Whitened(self.lineariser, optimizer, self._record, self.journal)
        objective = replace(objective, walls=self.journal.enter("walls", objective.walls))
        tolerance = _SHARP_TOLERANCE if by_newton and not objective.gaussian else TOLERANCE
        while True:
            point, status = method.run(objective, point, tolerance, self.steps_left)
            theta = np.asarray(point.parameters)
            if status != CONVERGED or objective.walls is None or objective.walls.hold(theta):
                return point, status
            objective = replace(objective, walls=objective.walls.tightened(theta))
            self.journal.keep("walls", objective.walls)

    def _pack(self, state: Any) -> Any:
        """Every loop adds to the history. A point's fields are large, and one solve brings them back."""
        bare = _with_points(state, lambda point: point._replace(response=None))
        return bare, np.array([self.losses, self.gains]), self.newton.fresh_iterations

    def _unpack(self, packed: Any) -> Any:
        bare, history, self.newton.fresh_iterations = packed
        self.losses, self.gains = history.tolist()
        respond = self.lineariser.survey.respond
        return _with_points(bare, lambda point: point._replace(response=respond(point.parameters)))

    def _record(self, point: Point, cost: float, gain: float) -> None:
        self.latest = point
        self.losses.append(cost)
        self.gains.append(gain)
        first, last = (math.log(max(value / TOLERANCE, 1)) for value in (max(self.gains), gain))
        self._on_progress(Progress(self.stage, len(self.losses), cost, 1 - last / first if first else 1.0))


def _with_points(state: Any, change: Callable[[Any], Point]) -> Any:
    def is_point(node: Any) -> bool:
        return isinstance(node, Point)

    return jax.tree.map(lambda node: change(node) if is_point(node) else node, state, is_leaf=is_point)

"""What every stage of a fit shares: the count of steps, the history, and the way to a minimum within bounds."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invsolve.inference.bayes.gauss_newton import GaussNewton
from invsolve.inference.bayes.linearise import Lineariser
from invsolve.inference.bayes.objective import Objective, Point
from invsolve.inference.bayes.whitened import Whitened
from invsolve.inference.descent import CONVERGED

TOLERANCE = 2e-3  # in the cost, where one posterior standard deviation along any direction is ½


class Progress(NamedTuple):
    stage: str
    steps: int
    cost: float
    fraction: float


class Search:
    def __init__(self, lineariser: Lineariser, steps: int, on_progress: Callable[[Progress], None]) -> None:
        self.lineariser, self.limit, self._on_progress = lineariser, steps, on_progress
        self.newton = GaussNewton(lineariser, self._record)
        self.stage = "fitting"
        self.losses: list[float] = []
        self.gains: list[float] = []
        self.latest: Point | None = None

    @property
    def steps_left(self) -> int:
        return self.limit - len(self.losses)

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
        points = Point(parameters, dual, objective.survey.respond(parameters)), objective.at_the_mean()
        return points[0] if objective.cost(points[0]) < objective.cost(points[1]) else points[1]

    def minimise(self, objective: Objective, point: Point, optimizer: str) -> tuple[Objective, Point, str]:
        """From a point that `enter` gave, or for Optax from the mean. The objective comes back with its walls moved."""
        method = self.newton if optimizer == "gauss-newton" else Whitened(self.lineariser, optimizer, self._record)
        while True:
            point, status = method.run(objective, point, TOLERANCE, self.steps_left)
            theta = np.asarray(point.parameters)
            if status != CONVERGED or objective.walls is None or objective.walls.hold(theta):
                return objective, point, status
            objective = replace(objective, walls=objective.walls.tightened(theta))

    def _record(self, point: Point, cost: float, gain: float) -> None:
        self.latest = point
        self.losses.append(cost)
        self.gains.append(gain)
        first, last = (math.log(max(value / TOLERANCE, 1)) for value in (max(self.gains), gain))
        self._on_progress(Progress(self.stage, len(self.losses), cost, 1 - last / first if first else 1.0))

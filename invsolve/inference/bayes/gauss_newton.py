"""Gauss–Newton with a line search."""

import math
from collections.abc import Callable

import jax
import numpy as np

from invsolve.inference.bayes.curvature import Curvature, SolverFailure, curvature_of
from invsolve.inference.bayes.linearise import Lineariser
from invsolve.inference.bayes.newton_step import Move, Step, newton_step
from invsolve.inference.bayes.objective import Objective, Point
from invsolve.inference.descent import CONVERGED, STALLED, STEP_LIMIT
from invsolve.inference.journal import INTERRUPTED, Journal
from invsolve.parallel.sharding import placed, root_mean_square
from invsolve.solvers.implicit import DEFAULT_TOLERANCE

_SUFFICIENT_DECREASE, _GOOD_DECREASE = 1e-4, 0.4  # of what the linearisation promised
_NEGLIGIBLE = 1e-5  # of the cost
_ROUNDING = 1e-15
_SHORTEST_STEP = 1e-6
_STEP_ACCURACY = 3e-3  # the share of its gain that a step may leave
_MOST_ITERATIONS = 3000
_FEWEST_BEFORE_REFRESH, _READINGS_PER_ITERATION = 3, 8  # a new preconditioner costs about that many iterations


class GaussNewton:
    """`on_step` gets each new point, its cost, and the gain that the step promised."""

    def __init__(
        self, lineariser: Lineariser, on_step: Callable[[Point, float, float], None], journal: Journal
    ) -> None:
        self._lineariser, self._on_step, self._journal = lineariser, on_step, journal
        self._curvature: Curvature | None = None
        self.fresh_iterations = 0
        self._patience = 0  # the iterations that an old preconditioner may still take

    def refresh(self, objective: Objective, point: Point) -> Curvature:
        """Build the preconditioner here. It serves later steps too, until they have cost as much as a new one."""
        self._curvature, self._anchor = None, point
        jacobian = self._lineariser.for_curvature(point, objective.weighted(point))
        self._curvature = curvature_of(jacobian, objective.covariance)
        self._patience = _FEWEST_BEFORE_REFRESH + len(self._curvature.factor) // _READINGS_PER_ITERATION
        return self._curvature

    def run(self, objective: Objective, point: Point, tolerance: float, steps: int) -> tuple[Point, str]:
        """Goes on until a step promises to lower the cost by less than `tolerance`. Call `refresh` first."""
        objective = placed(objective)
        point, steps = self._enter(objective, point, steps)
        cost = float(objective.cost(point))
        for left in range(steps, 0, -1):
            self._journal.keep("newton", self._standing(point, left))
            if self._journal.pause():
                return point, INTERRUPTED
            noise = cost_noise(objective, point)
            enough = max(tolerance, _NEGLIGIBLE * abs(cost - _in_the_tails(objective, point)), noise)
            step = self._step(objective, point, enough)
            settled = float(step.gain) + float(step.remaining) < enough
            found = _line_search(objective, point, cost, step, noise, patient=not settled)
            if found is None:
                return point, CONVERGED if settled else STALLED
            point, cost = found
            self._on_step(point, cost, float(step.gain))
            if settled:
                return point, CONVERGED
        return point, STEP_LIMIT

    def _standing(self, point: Point, steps: int) -> tuple[Point, int, Point, bool, int]:
        """All that the next step depends on. The preconditioner is large, and can be built again at its anchor."""
        return point, steps, self._anchor, self._anchor is point, self._patience

    def _enter(self, objective: Objective, point: Point, steps: int) -> tuple[Point, int]:
        point, steps, anchor, at_anchor, patience = self._journal.enter("newton", self._standing(point, steps))
        if anchor is not self._anchor:
            self.refresh(objective, point if at_anchor else anchor)
        self._patience = patience
        return point, steps

    def _step(self, objective: Objective, point: Point, tolerance: float) -> Step:
        assert self._curvature is not None
        jacobian = self._lineariser.whole(point, np.asarray(objective.precision))
        move = placed(Move(*(np.zeros(a.shape) for a in (point.parameters, point.dual, jacobian.scale))))  # type: ignore[arg-type]
        floor = _STEP_ACCURACY * tolerance
        linear = objective.survey.equation.unknown == "source" and not objective.robust

        def improved(move: Move, iterations: int) -> Step:
            step = newton_step(objective, jacobian, self._curvature, point, move, _STEP_ACCURACY, floor, iterations)
            if not math.isfinite(float(step.gain) + float(step.remaining)):
                raise SolverFailure
            return step

        if not (linear or self._curvature.jacobian.parameters is point.parameters):
            # What a fresh preconditioner needs, as it does for total variation, is no sign of age.
            step = improved(move, self._patience + self.fresh_iterations)
            self._patience -= max(int(step.iterations) - self.fresh_iterations, 0)
            if self._patience > 0:
                return step
            move = step.move
            self.refresh(objective, point)
        step = improved(move, _MOST_ITERATIONS)
        self.fresh_iterations = 3 * int(step.iterations) // 2
        return step


def cost_noise(objective: Objective, point: Point) -> float:
    """How much the solves' own error can move the cost."""
    influence = np.minimum(objective.misses(point), np.asarray(objective.threshold))
    tolerance = DEFAULT_TOLERANCE[objective.survey.equation.method.dtype]
    errors = tolerance * root_mean_square(point.response.fields) * np.asarray(objective.precision)
    return float(np.linalg.norm(errors * influence) + np.sum(errors**2) + _ROUNDING * _in_the_tails(objective, point))


def _in_the_tails(objective: Objective, point: Point) -> float:
    """The part of Huber's cost that only says how gross the outliers are, which has no bearing on the minimiser."""
    misses = objective.misses(point)
    influence = np.minimum(misses, np.asarray(objective.threshold))
    return float(influence @ (misses - influence))


def _line_search(
    objective: Objective, point: Point, cost: float, step: Step, noise: float, patient: bool
) -> tuple[Point, float] | None:
    """Backtracks while that helps. A step that barely lowers the cost has overshot: the next would swing back."""
    gain, length, best = float(step.gain), 1.0, None
    while length > _SHORTEST_STEP:
        trial = _moved(objective, point, step.move, length)
        trial_cost = float(objective.cost(trial))
        if best and not trial_cost < best[1]:
            break
        promised = gain * length * (2 - length)
        if trial_cost <= cost - _SUFFICIENT_DECREASE * promised + noise:
            best = trial, trial_cost
        if trial_cost <= cost - _GOOD_DECREASE * promised + noise or not patient:
            break
        length *= _shortening(trial_cost - cost, 2 * gain * length)
    return best


def _moved(objective: Objective, point: Point, move: Move, length: float) -> Point:
    parameters, dual = _advance(point, move, length)
    return Point(parameters, dual, objective.survey.respond(parameters))


@jax.jit
def _advance(point: Point, move: Move, length: float) -> tuple[jax.Array, jax.Array]:
    return point.parameters + length * move.parameters, point.dual + length * move.dual


def _shortening(change: float, promised: float) -> float:
    """Towards the bottom of the parabola with the promised slope and this change. It is NaN where a solve failed."""
    return float(np.clip(promised / (2 * (change + promised)), 0.2, 0.7)) if math.isfinite(change) else 0.2

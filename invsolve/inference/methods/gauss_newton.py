"""Steps of Gauss–Newton, with a line search."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from invsolve.inference.curvature import AnyCurvature, Curvature, RowBlocks, curvature_of, sketch
from invsolve.inference.estimate import ModelError, Pace
from invsolve.inference.forward import Response
from invsolve.inference.linearise import Lineariser, ProjectedJacobian
from invsolve.inference.loop import Loop, SolverFailure, Steps
from invsolve.inference.methods.newton_step import Move, Step, newton_step
from invsolve.inference.objective import Objective, Point
from invsolve.inference.projection import explained, neglected, projected, projection, truncations
from invsolve.parallel.compiling import Compiler
from invsolve.parallel.sharding import placed, shares
from invsolve.priors.modes import Modes
from invsolve.status import Status

_SUFFICIENT_DECREASE, _GOOD_DECREASE = 1e-4, 0.4  # of what the linearisation promised
_NEGLIGIBLE = 1e-5  # of the cost
_SHORTEST_STEP = 1e-6
_STEP_ACCURACY = 3e-3  # the share of its gain that a step may leave
_MOST_ITERATIONS = 3000
_RADIUS = 2.0  # of a step in a number's logarithm: no linearisation holds further
_MOST_DAMPINGS = 4
_CRAWL = 0.1  # of the gain that a step promised
_PROBE = 2.0  # a step that kept a share of its promise shows the model's curvature at this many times that length
_NOTHING_KEPT: tuple[Any, Any, Any] = (None, None, None)
_FEWEST_BEFORE_REFRESH = 3  # iterations
_NEGLIGIBLE_MODES = 0.05  # of the noise's variance: what the modes that a preconditioner leaves out may add to it
_CHEAPER = 3  # times: such a preconditioner, in iterations


class GaussNewton:
    """A step is damped where it would go far in the parameters that `logarithms` marks with 1.

    The `model_error` is fitted anew at each trial, which needs no solve (variable projection). Otherwise the
    curvature of the model, which that error can take up, would be weighed against the far smaller noise.
    """

    name = "newton"

    def __init__(
        self, lineariser: Lineariser, loop: Loop, logarithms: np.ndarray, model_error: ModelError | None, pace: Pace
    ) -> None:
        self.lineariser, self._loop, self._logarithms, self.model_error = lineariser, loop, logarithms, model_error
        self._curvature: AnyCurvature | None = None
        self._no_move: Move | None = None
        self.pace, self._kept, self._fresh_iterations = pace, _NOTHING_KEPT, 0
        self._patience = 0  # the iterations that an old preconditioner may still take
        self._sketches = not lineariser.is_linear  # until an exact one is made. A linear model's never ages

    def leverages(self, objective: Objective, point: Point) -> np.ndarray:
        """Of each reading, at its full weight. J C Jᵀ is kept for the next preconditioner, which only rescales it."""
        jacobian, gram = self.lineariser.with_rows(point, objective.precision)[0], None
        if not self.lineariser.dense:
            scale = np.asarray(jacobian.scale)
            unscaled = RowBlocks(replace(jacobian, scale=placed(1.0 * (scale > 0)))).gram(objective.covariance)
            self._kept, gram = (point.parameters, objective.covariance, unscaled), unscaled * np.outer(scale, scale)
        unexplained = curvature_of(jacobian, objective.covariance, gram).unexplained()
        return self.lineariser.bins.variances(1 - unexplained, objective.precision)

    def refresh(self, objective: Objective, point: Point) -> AnyCurvature:
        """Build the preconditioner here. It serves later steps too, until they have cost as much as a new one."""
        self._curvature, self._anchor = None, point
        jacobian = self.lineariser.for_curvature(point, objective.weighted(point))
        (parameters, covariance, gram), self._kept = self._kept, _NOTHING_KEPT
        count, per_iteration = len(jacobian.scale), self.pace.readings_per_iteration
        if parameters is point.parameters and covariance is objective.covariance:
            gram *= np.outer(*[np.asarray(jacobian.scale)] * 2)
            self._curvature, self._sketches = curvature_of(jacobian, objective.covariance, gram), False
        elif found := projection(jacobian, objective.covariance, _NEGLIGIBLE_MODES * count):
            self._curvature, per_iteration = found, _CHEAPER * per_iteration
        elif self._sketches and (found := sketch(jacobian, objective.covariance)):
            self._curvature = found
        else:
            self._curvature, self._sketches = curvature_of(jacobian, objective.covariance), False
        self._patience = _FEWEST_BEFORE_REFRESH + len(self._curvature.factor) // per_iteration
        return self._curvature

    def enter(self, objective: Objective, near: Point) -> Point:
        """A start that predicts much the same as `near`, unless the mean is a better one."""
        if self._curvature is None and not self.lineariser.dense:
            self._compile(objective, near)
        curvature, deviation = self.refresh(objective, near), objective.deviation(np.asarray(near.parameters))
        if not deviation.any():
            return near
        own = objective.covariance.solve(deviation)
        if own is not None and own @ deviation <= len(own):  # `near` itself may serve, without a solve
            return near._replace(dual=placed(own))
        dual, centre = curvature.explain(curvature.jacobian.apply(deviation)), objective.centred(near)
        carried = self._trial(
            objective, centre + objective.gaussian(np.asarray(curvature.covariance.apply(dual))), dual
        )
        plain = self._trial(objective, centre)
        return carried if objective.cost(carried) < objective.cost(plain) else plain

    def _compile(self, objective: Objective, point: Point) -> None:
        """A large fit's programs side by side, those of its error bars among them."""
        count, covariance, lineariser = len(objective.precision), objective.covariance, self.lineariser
        if not (shares() == 1 and lineariser.is_whole and (spaces := truncations(covariance, count))):
            return
        jacobian = lineariser.shapes(point)
        move, damping = Move(point.parameters, point.dual, point.response.predicted), self._damping(0.0)
        point = point._replace(cost=0.0)
        with Compiler() as compiler:
            compiler.call(partial(lineariser.whole, point, objective.precision))
            modes = Modes.of(covariance)
            for leading in map(modes.leading, spaces):
                matrix, factor = projected.eval_shape(jacobian, leading)
                curvature = Curvature(ProjectedJacobian(matrix, leading), covariance, factor)
                if leading.own == spaces[0]:  # the slowest to compile goes first
                    compiler.compile(newton_step, objective, jacobian, curvature, point, move, 0.0, 0.0, 0, damping)
                compiler.compile(projected, jacobian, leading)
                compiler.compile(explained, curvature.jacobian, factor)
            compiler.compile(neglected, jacobian, modes, spaces)
            compiler.compile(Objective.cost, objective, point)
            compiler.compile(_advance, point, move, 0.0)
            objective.resolution(point)

    def minimise(
        self, objective: Objective, point: Point, tolerance: float, most: int | None = None
    ) -> tuple[Point, Status]:
        self._objective = placed(objective)
        self._point = point._replace(cost=float(self._objective.cost(point)))
        status = self._loop.run(self, tolerance, most)
        return self._point, status

    @property
    def _is_at_anchor(self) -> bool:
        return self._anchor.parameters is self._point.parameters

    @property
    def state(self) -> Any:
        """The preconditioner is large, and can be built again at its anchor."""
        return self._point, self._anchor, self._is_at_anchor, self._sketches, self._patience, self._fresh_iterations

    @state.setter
    def state(self, state: Any) -> None:
        self._point, anchor, at_anchor, self._sketches, *counts = state
        if anchor is not self._anchor:
            self.refresh(self._objective, self._point if at_anchor else anchor)
        self._patience, self._fresh_iterations = counts

    def step(self, tolerance: float, most: int) -> Steps:
        objective, point = self._objective, self._point
        noise = objective.resolution(point)
        enough = max(tolerance, _NEGLIGIBLE * abs(point.cost - objective.tails(point)), noise)
        step = self._trusted_step(objective, point, enough)
        gain = float(step.gain) + float(step.remaining)
        found = _line_search(objective, partial(self._trial, objective), point, step, noise, patient=gain > enough)
        if found and gain > enough and 0 < (share := (point.cost - found.cost) / gain) < _CRAWL:
            found = self._bent(objective, point, step, min(_PROBE * share, 1.0), found)
        self._point = found or point
        return Steps([(found.cost, float(step.gain))] if found else [], gain, enough, stalled=not found)

    def _bent(self, objective: Objective, point: Point, step: Step, probe: float, best: Point) -> Point:
        """Along the parabola that cancels the model's own curvature (geodesic acceleration), if that beats `best`.

        Very precise readings make a narrow, curved valley, which a straight step soon leaves.
        """
        precision, here = np.asarray(objective.precision), np.asarray(point.response.predicted)
        there = np.asarray(objective.at(*_advance(point, step.move, probe)).response.predicted)
        linear = np.divide(np.asarray(step.move.residuals), precision, out=(there - here) / probe, where=precision > 0)
        curved = here + (there - here - probe * linear) / probe**2
        if not np.isfinite(curved).all():
            return best
        shifted = point._replace(response=point.response._replace(predicted=placed(curved)))
        bend = self._newton_step(objective, shifted, float(step.gain), 0.0).move.along(step.move, -1.0)
        length = 1.0
        while length > probe / _PROBE:
            trial = self._trial(objective, *_advance(point, step.move.along(bend, length), length))
            if (cost := float(objective.cost(trial))) < best.cost:
                return trial._replace(cost=cost)
            length /= 2
        return best

    def _trial(self, objective: Objective, parameters: Any, dual: Any = None) -> Point:
        return self._projected(objective, objective.at(parameters, dual))

    def _projected(self, objective: Objective, point: Point) -> Point:
        """With the model's error at its best."""
        error, space, predicted = self.model_error, objective.space, np.asarray(point.response.predicted)
        if error is None or not np.isfinite(predicted).all():
            return point
        parameters, dual = space.split(np.asarray(point.parameters)), space.split(np.asarray(point.dual))
        own = predicted - error.effect(parameters[error.name])
        variance = float(np.asarray(objective.covariance.parts[error.name].variance()).flat[0])
        values = error.fitted(np.asarray(objective.observed) - own, objective.weighted(point), math.sqrt(variance))
        parameters[error.name], dual[error.name] = values, values / variance
        response = Response(placed(own + error.effect(values)), point.response.state)
        return Point(placed(space.joined(parameters)), placed(space.joined(dual)), response)

    def _trusted_step(self, objective: Objective, point: Point, tolerance: float) -> Step:
        """A damped step has damping · reach² ≤ gain / 2, and damping · reach does not rise as the damping falls.

        So neither choice of damping below leaves the radius. Unlike a shorter step, it holds back most the number that
        the data sees least, which would otherwise run off to where it has no effect at all.
        """
        step, damping = self._newton_step(objective, point, tolerance, 0.0), 0.0
        for _ in range(_MOST_DAMPINGS if self._logarithms.any() else 0):
            reach = float(np.linalg.norm(self._logarithms * np.asarray(step.move.parameters))) / _RADIUS
            if (reach > 1 / 2) if damping else (reach <= 1):
                break
            damping = damping * reach if damping else float(step.gain) / (2 * _RADIUS**2)
            step = self._newton_step(objective, point, tolerance, damping)
        return step

    def _damping(self, amount: float) -> jax.Array | None:
        return placed(amount * self._logarithms) if self._logarithms.any() else None

    def _newton_step(self, objective: Objective, point: Point, tolerance: float, damping: float) -> Step:
        jacobian = self.lineariser.whole(point, np.asarray(objective.precision))
        move = self._no_move = self._no_move or placed(
            Move(*(np.zeros(a.shape) for a in (point.parameters, point.dual, jacobian.scale)))  # type: ignore[arg-type]
        )
        floor, held = _STEP_ACCURACY * tolerance, self._damping(damping)

        def improved(move: Move, iterations: int) -> Step:
            limits = _STEP_ACCURACY, floor, iterations
            step = newton_step(objective, jacobian, self._curvature, point, move, *limits, held)
            if not math.isfinite(float(step.gain) + float(step.remaining)):
                raise SolverFailure
            return step

        if not ((objective.forward.linear and not objective.robust) or self._is_at_anchor):
            # What a fresh preconditioner needs, as it does for total variation, is no sign of age.
            step = improved(move, self._patience + self._fresh_iterations)
            self._patience -= max(int(step.iterations) - self._fresh_iterations, 0)
            if self._patience > 0:
                return step
            move = step.move
            self.refresh(objective, point)
        step = improved(move, _MOST_ITERATIONS)
        self._fresh_iterations = 3 * int(step.iterations) // 2
        return step


def _line_search(
    objective: Objective, at: Callable[..., Point], point: Point, step: Step, noise: float, patient: bool
) -> Point | None:
    """Backtracks while that helps. A step that barely lowers the cost has overshot: the next would swing back."""
    cost, gain, length, best = point.cost, float(step.gain), 1.0, None
    while length > _SHORTEST_STEP:
        trial = at(*_advance(point, step.move, length))
        trial_cost = float(objective.cost(trial))
        if best and not trial_cost < best.cost:
            break
        promised = gain * length * (2 - length)
        if trial_cost <= cost - _SUFFICIENT_DECREASE * promised + noise:
            best = trial._replace(cost=trial_cost)
        if trial_cost <= cost - _GOOD_DECREASE * promised + noise or not patient:
            break
        length *= _shortening(trial_cost - cost, 2 * gain * length)
    return best


@jax.jit
def _advance(point: Point, move: Move, length: float) -> tuple[jax.Array, jax.Array]:
    return point.parameters + length * move.parameters, point.dual + length * move.dual


def _shortening(change: float, promised: float) -> float:
    """Towards the bottom of the parabola with the promised slope and this change. It is NaN where a solve failed."""
    return float(np.clip(promised / (2 * (change + promised)), 0.2, 0.7)) if math.isfinite(change) else 0.2

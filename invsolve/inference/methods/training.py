"""Training a model that has a loss of its own, until it meets its own test of convergence."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import optax
from jax import Array

from invsolve.inference.loop import Loop, Steps
from invsolve.inference.methods.descent import Descent
from invsolve.inference.model import Model, Parameters
from invsolve.status import Status

_STEPS_BETWEEN_TESTS = 100


@dataclass(frozen=True)
class Training:
    """A fit has converged once its gradient's norm is under `tolerance`, or its `shortfall` is at most 1.

    A network's gradient never vanishes, so it is judged by a shortfall: the largest ratio of one of
    its errors to the goal for that error.
    """

    model: Model
    optimizer: optax.GradientTransformation
    line_search: bool = True
    loss_noise: float = 0.0
    tolerance: float = 0.0
    shortfall: Callable[[Parameters], Array] | None = None

    def begin(self, start: Parameters = None) -> Descent:
        return _TestedDescent(self, start)

    def run(self, descent: Descent, loop: Loop) -> Status:
        return loop.run(descent, self.tolerance**2 / 2)


class _TestedDescent(Descent):
    def __init__(self, training: Training, start: Parameters) -> None:
        super().__init__(training.model, training.optimizer, training.loss_noise, training.line_search, start)
        self._shortfall = training.shortfall

    def step(self, tolerance: float, most: int) -> Steps:
        if self._shortfall is None:
            return super().step(tolerance, most)
        most = min(most, _STEPS_BETWEEN_TESTS - max(self.steps, 0) % _STEPS_BETWEEN_TESTS)
        steps = super().step(tolerance, most)
        is_due = len(steps.history) == most or steps.stalled
        is_met = is_due and jax.device_get(self._shortfall(self.point.parameters)) <= 1
        return steps._replace(gain=0.0) if is_met else steps

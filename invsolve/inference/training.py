"""Running the Optax loop until a model meets its own test of convergence."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import optax
from jax import Array

from invsolve.inference.descent import CONVERGED, FAILED, STEP_LIMIT, Descent
from invsolve.inference.journal import INTERRUPTED, Journal
from invsolve.inference.model import Model, Parameters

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

    def begin(self, journal: Journal | None = None, start: Parameters = None) -> Descent:
        return Descent(self.model, self.optimizer, self.loss_noise, self.line_search, journal, start)

    def run(self, descent: Descent, steps: int, on_progress: Callable[[], None] = lambda: None) -> str:
        """Take at most `steps` steps, and return the status."""
        if self.shortfall is None:
            return descent.run(self.tolerance, steps, on_progress)
        status = STEP_LIMIT
        tested = max(descent.steps - 1, 0) // _STEPS_BETWEEN_TESTS * _STEPS_BETWEEN_TESTS  # before it was resumed
        for done in range(tested, steps, _STEPS_BETWEEN_TESTS):
            status = descent.run(self.tolerance, min(done + _STEPS_BETWEEN_TESTS, steps), on_progress)
            if status not in (FAILED, INTERRUPTED) and jax.device_get(self.shortfall(descent.point.parameters)) <= 1:
                return CONVERGED
            if status != STEP_LIMIT:
                break
        return status

"""The one loop. It counts steps, decides when and why a fit stops, and keeps it ready to be resumed."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from invsolve.inference.journal import Journal
from invsolve.status import Status


class SolverFailure(ArithmeticError):
    """A solve that the fit cannot do without did not converge."""


class Steps(NamedTuple):
    """What a method did. A gain is the fall in cost that a quadratic model expects."""

    history: list[tuple[float, float]]  # the cost and the gain of each step taken
    gain: float  # of going on
    resolution: float = 0.0  # the least gain that can be told from the solver's error
    stalled: bool = False  # no step lowers the cost


class Method(Protocol):
    name: str
    state: Any  # all that the next step depends on

    def step(self, tolerance: float, most: int) -> Steps:
        """Take a step or, where steps are quick, up to `most` of them."""


class Loop:
    """Once it has `halted`, by a failure or an interruption, it attempts nothing more."""

    def __init__(
        self, limit: int, journal: Journal | None = None, on_progress: Callable[[], None] = lambda: None
    ) -> None:
        self.limit, self.journal, self._on_progress = limit, journal or Journal(), on_progress
        self.halted: Status | None = None

    @property
    def history(self) -> list[tuple[float, float]]:
        return self.journal.history

    @property
    def steps_left(self) -> int:
        return self.limit - len(self.history)

    def count_afresh(self, limit: int) -> None:
        self.limit, self.journal.history = limit, []

    def attempt(self, stage: Callable[[], None]) -> None:
        try:
            if not self.halted:
                stage()
        except SolverFailure:
            self.halted = Status.SOLVER_FAILED

    def pause(self) -> bool:
        """Lets a checkpoint be written, and says whether the fit was interrupted."""
        if self.journal.pause():
            self.halted = Status.INTERRUPTED
        return self.journal.stopped

    def run(self, method: Method, tolerance: float, most: int | None = None) -> Status:
        """Step until going on would gain less than `tolerance`, or for `most` steps."""
        limit = self.limit if most is None else min(self.limit, len(self.history) + most)
        status = "" if self.steps_left else Status.STEP_LIMIT

        def step() -> None:
            nonlocal status
            steps = method.step(tolerance, limit - len(self.history))
            self.history.extend(steps.history)
            if steps.gain <= max(tolerance, steps.resolution):
                status = Status.CONVERGED
            elif steps.stalled or len(self.history) >= limit:
                status = Status.STALLED if steps.stalled else Status.STEP_LIMIT
            self._on_progress()
            self.journal.keep(method.name, (method.state, status))
            self.pause()

        method.state, status = self.journal.enter(method.name, (method.state, status))
        while not (status or self.halted):
            self.attempt(step)
        return self.halted or Status(status)

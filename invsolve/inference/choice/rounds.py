"""Rounds of choosing the prior and the noise at the current estimate, and moving the estimate to suit."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from invsolve.inference.loop import Loop
from invsolve.inference.objective import Choice, Objective, Point
from invsolve.status import Status


class Round(NamedTuple):
    choice: Choice
    point: Point
    number: int = 0
    status: str = ""  # of its rough fit
    settled: bool = False
    over: bool = False
    dispersion: float = 1.0  # the variance of the residuals over sigma²: what a gain is measured against
    sigma_source: str = "given"
    freedom: float = math.nan  # how many parameters the data decides, where the rule knows
    rests: bool = False  # whether the length is left as it is
    waits: bool = False  # whether the model's errors are still held at their means
    weights: np.ndarray = np.zeros(0)  # the smooth prior's, at each step of the earlier rounds

    def weights_until(self, steps: int) -> np.ndarray:
        """With this round's weight for the steps taken since."""
        (member,) = self.choice.priors.values()
        return np.append(self.weights, [member.scale**-2] * (steps - len(self.weights)))


class Rule(Protocol):
    is_needed: bool
    most_rounds: int
    unsettled: Status  # of a fit that converged under a choice that did not settle

    def objective(self, choice: Choice, point: Point) -> Objective: ...

    def revised(self, this: Round) -> Round:
        """With the choice to fit next, or `settled`."""

    def fitted(self, this: Round, tolerance: float) -> tuple[Point, Status]:
        """A rough fit under the round's choice."""


class Rounds:
    """`current` stays whole whatever stops them."""

    def __init__(self, rule: Rule, loop: Loop, choice: Choice, point: Point, tolerance: float) -> None:
        self._rule, self._loop, self._tolerance = rule, loop, tolerance
        self.current = Round(choice, point, settled=not rule.is_needed, over=not rule.is_needed)

    def run(self) -> None:
        rule, loop = self._rule, self._loop
        self.current = loop.journal.enter("round", self.current)
        if not (self.current.number or self.current.over):
            self._revise()
        while not (this := self.current).over:
            point, status = rule.fitted(this, self._tolerance * this.dispersion)
            over = bool(loop.halted or not loop.steps_left or this.number == rule.most_rounds)
            self.current = this._replace(point=point, status=status, over=over)
            self._revise()

    def _revise(self) -> None:
        if not self.current.over:
            revised = self._rule.revised(self.current._replace(number=self.current.number + 1))
            self.current = revised._replace(over=revised.settled)
        self._loop.journal.keep("round", self.current)

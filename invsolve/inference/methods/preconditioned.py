"""The Optax optimisers, in variables scaled so that the cost's Hessian is near the identity."""

from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from invsolve.inference.loop import Loop
from invsolve.inference.methods.descent import Descent
from invsolve.inference.methods.optimizers import make_optimizer
from invsolve.inference.model import Parameters, Report
from invsolve.inference.objective import Objective, Point
from invsolve.status import Status


class Scaling(Protocol):
    """A pytree."""

    def zeros(self) -> Parameters:
        """The step that changes nothing."""

    def __call__(self, step: Parameters) -> tuple[Array, dict[str, Array]]:
        """The change in the parameters, and for each Gaussian unknown the z that gives it as m + L z."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ScaledCost:
    """A model whose parameters are a step away from `origin`."""

    objective: Objective
    scaling: Scaling
    origin: Array

    def start(self) -> Parameters:
        return self.scaling.zeros()

    def loss(self, step: Parameters) -> tuple[Array, Report]:
        objective, (change, normals) = self.objective, self.scaling(step)
        parameters = self.origin + change
        response = objective.forward.solve(objective.space.unknowns(parameters))
        gaussian = sum(jnp.sum(z**2) / 2 for name, z in normals.items() if name not in objective.penalties)
        cost = objective.misfit(objective.residuals(response)) + gaussian + objective.penalty(parameters)
        return cost, {"parameters": parameters, "normals": normals, "predicted": response.predicted}


class Preconditioner(Protocol):
    state: Any
    ages: bool  # whether only a freshly scaled gradient is a true distance from the minimiser

    def enter(self, objective: Objective, near: Point) -> Point: ...

    def scaling(self, objective: Objective, point: Point) -> tuple[Scaling, int | None]:
        """And how many steps it serves, if not all."""

    def reached(self, cost: ScaledCost, descent: Descent) -> Point: ...

    def renew(self, point: Point) -> None:
        """The last scaling did not lead to the minimiser."""


class Preconditioned:
    def __init__(self, preconditioner: Preconditioner, optimizer: str, loop: Loop) -> None:
        self._preconditioner, self._optimizer, self._loop = preconditioner, make_optimizer(optimizer), loop

    def enter(self, objective: Objective, near: Point) -> Point:
        return self._preconditioner.enter(objective, near)

    def minimise(self, objective: Objective, point: Point, tolerance: float) -> tuple[Point, Status]:
        """One descent after another, each in newly scaled variables."""
        loop, preconditioner = self._loop, self._preconditioner
        point, preconditioner.state = loop.journal.enter("scaling", (point, preconditioner.state))
        while True:
            (scaling, lifetime), noise = preconditioner.scaling(objective, point), objective.resolution(point)
            cost = ScaledCost(objective, scaling, point.parameters)
            descent = Descent(cost, self._optimizer, noise)
            status = loop.run(descent, max(tolerance, noise), lifetime)
            point = preconditioner.reached(cost, descent) if descent.steps >= 0 else point
            if loop.halted or not (status == Status.STEP_LIMIT or (preconditioner.ages and descent.steps > 0)):
                return point, status
            if not loop.steps_left:
                return point, Status.STEP_LIMIT
            preconditioner.renew(point)
            loop.journal.keep("scaling", (point, preconditioner.state))

"""The Optax optimisers, in variables scaled so that the cost's Hessian is near the identity."""

from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from invsolve.inference.loop import Loop
from invsolve.inference.methods.descent import Descent, Parameters, Report
from invsolve.inference.methods.optimizers import make_optimizer
from invsolve.inference.objective import Objective, Point
from invsolve.status import Status


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ScaledCost:
    """A model whose parameters are a step away from `origin`.

    `scaling` is a pytree. It gives the `zeros` of a step, and turns a step into a change in the parameters, and into
    the z that gives each Gaussian unknown as m + L z.
    """

    objective: Objective
    scaling: Any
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
    memory: int  # of L-BFGS, in steps
    ages: bool  # whether only a freshly scaled gradient is a true distance from the minimiser

    def scaling(self, objective: Objective, point: Point) -> tuple[Any, int | None]:
        """And how many steps it serves, if not all."""

    def reached(self, cost: ScaledCost, descent: Descent) -> Point: ...

    def renew(self, point: Point) -> None:
        """The last scaling did not lead to the minimiser."""


def descend(
    preconditioner: Preconditioner, optimizer: str, loop: Loop, objective: Objective, point: Point, tolerance: float
) -> tuple[Point, Status]:
    """One descent after another, each in newly scaled variables."""
    point, preconditioner.state = loop.journal.enter("scaling", (point, preconditioner.state))
    while True:
        (scaling, lifetime), noise = preconditioner.scaling(objective, point), objective.resolution(point)
        cost = ScaledCost(objective, scaling, point.parameters)
        descent = Descent(cost, make_optimizer(optimizer, preconditioner.memory), noise)
        status = loop.run(descent, max(tolerance, noise), lifetime)
        if descent.steps >= 0:
            point = preconditioner.reached(cost, descent)._replace(cost=float(descent.point.loss))
        if loop.halted or not (status == Status.STEP_LIMIT or (preconditioner.ages and descent.steps > 0)):
            return point, status
        if not loop.steps_left:
            return point, Status.STEP_LIMIT
        preconditioner.renew(point)
        loop.journal.keep("scaling", (point, preconditioner.state))

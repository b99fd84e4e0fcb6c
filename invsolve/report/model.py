"""What a summary says of the choices made for the model: its grid, and its solves."""

from typing import Any

import numpy as np

from invsolve.inference.forward import Forward
from invsolve.physics.pumping.model import Pumping
from invsolve.physics.resistivity.model import Resistivity
from invsolve.problem.grid import describe_extent, is_chosen
from invsolve.problem.problem import Problem, schedule


def model_summary(problem: Problem, model: Forward) -> dict[str, Any]:
    grid, summary = problem.grid, dict[str, Any]()
    if is_chosen(grid):
        counts = " × ".join(map(str, grid.shape[::-1]))
        summary["grid"] = f"chosen: {counts} cells from {grid.cell:g} wide, on {describe_extent(grid)}"
    if isinstance(model, Pumping) and schedule(problem):
        summary["shifts"] = len(np.unique(model.aquifer.shifts))
    if isinstance(model, Resistivity) and grid.nz is None:
        summary |= {"wavenumbers": len(np.unique(model.shifts)), "direct_solve": model.is_direct}
    return summary

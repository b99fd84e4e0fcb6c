"""The solution as a result states it: u on the stated grid, and its budget."""

from typing import Any

import numpy as np

from invsolve.inference.forward import Unknowns
from invsolve.physics.budget import budget_of
from invsolve.physics.models import Solved
from invsolve.problem.mesh import cropped
from invsolve.problem.problem import Problem, mesh_of, setup


def u_and_budget(problem: Problem, unknowns: Unknowns, solved: Solved) -> tuple[np.ndarray, dict[str, Any]]:
    """The latter as entries of the summary. With several experiments, each has its own under its name."""
    experiments, u = setup(problem).experiments, np.asarray(solved.u)

    def by_experiment(entries: list[Any]) -> Any:
        return dict(zip(experiments, entries, strict=True)) if len(experiments) > 1 else entries[0]

    terms = budget_of(problem, unknowns, u, solved.moment)
    rows = (np.column_stack(list(terms.values())) + 0.0).tolist()  # with no −0
    summary = {"budget": by_experiment([dict(zip(terms, row, strict=True)) for row in rows])}
    if solved.moment:
        summary["budget_time"] = by_experiment(solved.moment.time.tolist())
    return cropped(mesh_of(problem), u if len(u) > 1 else u[0]), summary

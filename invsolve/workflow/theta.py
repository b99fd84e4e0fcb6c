"""The values that `forward` takes for a problem's unknowns: those of a fit, or one array for θ."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.inference.forward import Unknowns
from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_grid, stored_names
from invsolve.problem.anchoring import is_floating, refuse_imbalance
from invsolve.problem.boundary import Boundary, far_ends
from invsolve.problem.checks import frozen_array, listed, require_shape
from invsolve.problem.contrasts import about_contrasts
from invsolve.problem.crs import require_same_crs
from invsolve.problem.equation import FIELDS, has_term
from invsolve.problem.grid import active_cells, describe_cell, describe_extent, is_chosen
from invsolve.problem.labelled import Label
from invsolve.problem.mesh import continued, cropped
from invsolve.problem.mistakes import about_labels, about_values
from invsolve.problem.problem import Problem, is_read_in_a_well, mesh_of, setup, survey_of, unknown_field, unknowns_of
from invsolve.problem.steady_state import is_at_rest
from invsolve.workflow.start import require_same_domain, stored_unknown


def on_the_fitted_grid(problem: Problem, theta: Any) -> Problem:
    """A problem that states no grid takes that of the fit, if its wells and sensors lie within it. Likewise a CRS."""
    if not (isinstance(theta, Result) and stored_names(theta)):
        return problem
    fitted = stored_grid(theta)
    require_same_crs("theta", fitted.crs, "this problem", problem.grid.crs)
    crs = problem.grid.crs or fitted.crs
    if is_chosen(problem.grid):
        with contextlib.suppress(InputError):
            return replace(problem, grid=replace(fitted, crs=crs))
    return problem if crs == problem.grid.crs else replace(problem, grid=replace(problem.grid, crs=crs))


def given_unknowns(problem: Problem, theta: Any) -> Unknowns:
    """On the mesh, and in the variables that are fitted."""
    names, field = unknowns_of(problem), unknown_field(problem)
    if not names and theta is not None:
        raise InputError('theta gives the unknown field, but this problem has none: make one of them "unknown"')
    if isinstance(theta, Result):
        unknowns = {name: _fitted(problem, theta, name) for name in names}
    elif lacking := [name for name in names if theta is None or name != field]:
        remedy = "a value or a file" if lacking[0] in FIELDS else "a number"
        raise InputError(f"the {lacking[0]} is unknown: give it {remedy}, or take it from a fit with --theta")
    else:
        unknowns = {name: continued(mesh_of(problem), _field(problem, "theta", theta)) for name in names}
    experiments, layout, _ = setup(problem)
    if "source" in unknowns and is_floating(layout) and not is_at_rest(problem):
        experiments = experiments[: len(layout.inflow)]
        refuse_imbalance(mesh_of(problem), layout, unknowns["source"], experiments, "with theta as the source, ")
    return unknowns


def about_theta(problem: Problem, theta: Any, labels: tuple[Label, ...], unknowns: Unknowns) -> Iterator[str]:
    fields = {name: cropped(mesh_of(problem), values) for name, values in unknowns.items() if np.ndim(values)}
    if isinstance(theta, Result) and fields and not _has_the_grid_of(problem, theta):
        yield (
            f"{'an electrode' if survey_of(problem) else 'a well or sensor'} lies beyond the fit's grid, "
            f"{describe_extent(stored_grid(theta))}, so its fields are interpolated onto another"
        )
    elif theta is not None and not isinstance(theta, Result):
        yield from about_labels(problem.grid, labels, "theta")
        for key, values in fields.items():
            yield from about_values(problem.grid, key, values, "theta")
    if isinstance(theta, Result) and (omitted := _omitted(problem, theta)):
        yield f"this problem leaves out the fit's {listed(omitted, 9)}; unless that is meant, mend its file"
    if "coefficient" in fields:  # beyond these limits κ would overflow
        yield from about_contrasts(problem, np.exp(np.clip(fields["coefficient"], -300, 300)))


def _omitted(problem: Problem, result: Result) -> list[str]:
    """What a forecast's own file may have forgotten. One without storage is a steady forecast."""
    matters = {"source": not is_at_rest(problem), "leakance": True, "skin": is_read_in_a_well(problem).any()}
    omitted = [name for name in stored_names(result) if matters.get(name) and not has_term(problem.equation, name)]
    was_far = far_ends(Boundary(**result.settings.get("boundary", {})), problem.grid.axes)
    return omitted + ["sides"] * bool(np.all(far_ends(problem.boundary, problem.grid.axes)) and not np.all(was_far))


def _fitted(problem: Problem, result: Result, name: str) -> np.ndarray:
    if name not in stored_names(result):
        raise InputError(f"theta is not an estimate of the {name}, which is what this problem lacks")
    grid, fitted = problem.grid, stored_grid(result)
    if name in result.summary.get("estimates", {}) and fitted.axes != grid.axes:  # it would be in other units
        raise InputError(f"the {name} was fitted in {len(fitted.axes)}D, but this problem is {len(grid.axes)}D")
    if name not in result.summary.get("estimates", {}) and not is_chosen(grid):
        require_shape("theta", fitted.shape, grid.shape)
        if not _has_the_grid_of(problem, result):
            theirs, ours = (f"{each.centering}s on {describe_extent(each)}" for each in (fitted, grid))
            raise InputError(f"theta was fitted on {theirs}, but this problem has {ours}: give both the same [grid]")
        _field(problem, "theta", result.arrays[name])
    elif survey_of(problem) and name not in result.summary.get("estimates", {}):
        require_same_domain("theta", fitted, grid)
    return stored_unknown(result, name, mesh_of(problem))


def _has_the_grid_of(problem: Problem, result: Result) -> bool:
    return replace(stored_grid(result), cell=None) == replace(problem.grid, cell=None)


def _field(problem: Problem, name: str, values: Any) -> np.ndarray:
    grid, field = problem.grid, frozen_array(name, values)
    require_shape(name, field.shape, grid.shape)
    if (missing := active_cells(grid) & ~np.isfinite(field)).any():
        index = tuple(np.argwhere(missing)[0])
        raise InputError(f"{name} has no value at {describe_cell(grid, index)}, which is active in this problem")
    return np.where(active_cells(grid), field, 0.0)

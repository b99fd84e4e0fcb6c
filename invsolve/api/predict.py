"""`predict`: a problem as a differentiable function of its unknowns."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from invsolve.errors import InputError, warn
from invsolve.inference.forward import Unknowns
from invsolve.physics.steady.from_problem import equation_of, readings_of
from invsolve.physics.steady.poisson import Poisson
from invsolve.physics.steady.survey import Survey
from invsolve.problem.boundary import unknown_sides
from invsolve.problem.checks import frozen_array, listed, require_shape
from invsolve.problem.choices import DTYPES
from invsolve.problem.contrasts import about_contrasts
from invsolve.problem.grid import active_cells
from invsolve.problem.labelled import in_grid_order, is_labelled
from invsolve.problem.mistakes import about_labels, about_the_input, about_values
from invsolve.problem.options import Options, PathLike
from invsolve.problem.problem import Problem, points_of, require_valid_field, unknown_field
from invsolve.solvers.arrays import as_array, device_of
from invsolve.solvers.backends import choose_backend, with_fallback
from invsolve.workflow.inputs import as_problem


@with_fallback
def predict(problem: Problem | PathLike, *, backend: str = "auto", **fields: ArrayLike) -> Array:
    """The model's value for each reading, in the order of `/data/predicted`; without point readings, u on the grid.

    Pass whatever the problem leaves "unknown" by its name and in its own units: `coefficient` is κ, not ln κ.
    It works under `jit`, `vmap`, `grad` and `jvp`, in the precision of the fields. A solve that fails gives NaN.

    >>> from invsolve import Equation, Grid
    >>> problem = Problem(grid=Grid(nx=8, ny=6), equation=Equation(source="unknown"))
    >>> predict(problem, source=1.0).shape
    (6, 8)
    """
    problem = as_problem(problem)
    arrays = _checked(problem, fields)
    warn(*about_the_input(problem))
    dtype = jnp.result_type(float, *arrays.values())
    device = device_of(next(iter(arrays.values()), jnp.zeros(())))
    equation = equation_of(problem, Options(dtype=dtype.name), choose_backend(backend, device))
    model = Survey.of(equation, readings_of(problem)) if points_of(problem) else equation
    predicted, has_failed = _predict(model, active_cells(problem.grid), {k: v.astype(dtype) for k, v in arrays.items()})
    if not isinstance(has_failed, jax.core.Tracer) and has_failed:
        warn("the prediction is NaN: an input is out of range, or the solve did not converge and needs float64")
    return predicted


@jax.jit
def _predict(model: Survey | Poisson, active: Array, unknowns: Unknowns) -> tuple[Array, Array]:
    """And whether the solve failed."""
    equation = model.equation if isinstance(model, Survey) else model
    unknowns |= {name: jnp.where(active, unknowns[name], 1) for name in ("coefficient", "source") if name in unknowns}
    if "coefficient" in unknowns:
        unknowns["coefficient"] = jnp.log(unknowns["coefficient"] * jnp.where(unknowns["coefficient"] > 0, 1, jnp.nan))
    values = (model.predict(unknowns) if isinstance(model, Survey) else model.u(unknowns)).astype(equation.method.dtype)
    has_failed = jnp.isnan(values).any()
    if isinstance(model, Poisson):
        values = jnp.where(active, values if len(values) > 1 else values[0], jnp.nan)
    return values, has_failed


def _checked(problem: Problem, fields: dict[str, Any]) -> dict[str, Array]:
    field, sides = unknown_field(problem), unknown_sides(problem.boundary)
    names = [field, *sides] if field else sides
    if set(fields) != set(names):
        raise InputError(
            f'predict takes what the problem leaves "unknown", which is {listed(names, 7) or "nothing"}, '
            f"but was given {listed(list(fields), 7) or 'nothing'}"
        )
    ordered = {name: in_grid_order(name, values, problem.grid.coordinates) for name, values in fields.items()}
    arrays = {name: _as_array(name, values) for name, (values, _) in ordered.items()}
    for name, values in arrays.items():
        if values.ndim and name in sides:
            raise InputError(f"{name} must be one number; use vmap for a batch")
        if values.ndim:
            require_shape(name, values.shape, problem.grid.shape)
        if name == field and not isinstance(values, jax.core.Tracer):
            require_valid_field(problem.grid, name, np.broadcast_to(values, problem.grid.shape), name)
            warn(*about_values(problem.grid, name, np.asarray(values)) if values.ndim else ())
            warn(*about_contrasts(problem, np.asarray(values)) if name == "coefficient" else ())
        warn(*about_labels(problem.grid, ordered[name][1], name))
    return arrays


def _as_array(name: str, values: Any) -> Array:
    if not isinstance(values, jax.Array | int | float):
        own = getattr(values, "dtype", None)
        values = frozen_array(name, np.asarray(values) if is_labelled(values) else values)
        values = values.astype(own if str(own) in DTYPES else jnp.result_type(float))
    return as_array(name, values)

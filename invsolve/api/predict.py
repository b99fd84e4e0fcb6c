"""`predict`: a problem as a differentiable function of its unknowns."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from invsolve.errors import InputError, warn
from invsolve.inference.forward import Unknowns
from invsolve.physics.models import Model, model_of
from invsolve.physics.resistivity.from_problem import resistivity_of
from invsolve.physics.resistivity.model import Resistivity
from invsolve.physics.steady.from_problem import equation_of
from invsolve.physics.steady.poisson import Poisson
from invsolve.problem.checks import frozen_array, listed, require_shape
from invsolve.problem.choices import DTYPES
from invsolve.problem.contrasts import about_contrasts
from invsolve.problem.equation import FIELDS
from invsolve.problem.grid import Grid, active_cells, box
from invsolve.problem.labelled import in_grid_order, is_labelled
from invsolve.problem.mesh import continued, cropped
from invsolve.problem.mistakes import about_labels, about_the_input, about_values
from invsolve.problem.options import Options, PathLike
from invsolve.problem.problem import Problem, mesh_of, points_of, require_valid_field, survey_of, unknowns_of
from invsolve.solvers.arrays import as_array, device_of
from invsolve.solvers.backends import choose_backend, with_fallback
from invsolve.workflow.inputs import as_problem


@with_fallback
def predict(problem: Problem | PathLike, *, backend: str = "auto", **fields: ArrayLike) -> Array:
    """The model's value for each reading, in the order of `/data/predicted`; without points or a survey, u on the grid.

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
    options, backend = Options(dtype=dtype.name), choose_backend(backend, device)
    build: Callable = resistivity_of if survey_of(problem) else model_of if points_of(problem) else equation_of
    model = build(problem, options, backend)
    arrays = {name: values.astype(dtype) for name, values in arrays.items()}
    predicted, has_failed = _predict(model, active_cells(problem.grid), arrays, box(mesh_of(problem)))
    if not isinstance(has_failed, jax.core.Tracer) and has_failed:
        warn("the prediction is NaN: an input is out of range, or the solve did not converge and needs float64")
    return predicted


@partial(jax.jit, static_argnums=3)
def _predict(model: Model | Resistivity | Poisson, active: Array, given: Unknowns, mesh: Grid) -> tuple[Array, Array]:
    """And whether the solve failed. The fields go in as known ones, so that none needs a logarithm."""
    known = {name: _on_the_mesh(name, given[name], active, mesh) for name in FIELDS if name in given}
    numbers = {name: values for name, values in given.items() if name not in known}

    def told(node: Any) -> Any:
        return replace(node, known=node.known | known) if isinstance(node, Poisson) else node

    model = jax.tree.map(told, model, is_leaf=lambda node: isinstance(node, Poisson))
    if not isinstance(model, Poisson):
        values = model.predict(numbers).astype(model.equation.method.dtype)
        return values, jnp.isnan(values).any()
    values = cropped(mesh, model.u(numbers)).astype(model.method.dtype)
    return jnp.where(active, values if len(values) > 1 else values[0], jnp.nan), jnp.isnan(values).any()


def _on_the_mesh(name: str, values: Array, active: Array, mesh: Grid) -> Array:
    values = continued(mesh, jnp.where(active, values, 1)) if values.ndim else values
    is_allowed = {"coefficient": values > 0, "source": True}.get(name, values >= 0)
    return values * jnp.where(is_allowed, 1, jnp.nan)


def _checked(problem: Problem, fields: dict[str, Any]) -> dict[str, Array]:
    names = unknowns_of(problem)
    if set(fields) != set(names):
        raise InputError(
            f'predict takes what the problem leaves "unknown", which is {listed(names, 7) or "nothing"}, '
            f"but was given {listed(list(fields), 7) or 'nothing'}"
        )
    ordered = {name: in_grid_order(name, values, problem.grid.coordinates) for name, values in fields.items()}
    arrays = {name: _as_array(name, values) for name, (values, _) in ordered.items()}
    for name, values in arrays.items():
        if values.ndim and name not in FIELDS:
            raise InputError(f"{name} must be one number; use vmap for a batch")
        if values.ndim:
            require_shape(name, values.shape, problem.grid.shape)
        if name in FIELDS and not isinstance(values, jax.core.Tracer):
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

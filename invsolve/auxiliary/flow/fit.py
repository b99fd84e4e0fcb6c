"""Training the flow's nine networks, and holding them against the manufactured solution."""

import math
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.auxiliary.flow import Options
from invsolve.auxiliary.flow.data import collocation, convection_cell, draw_flow, square_grid
from invsolve.auxiliary.flow.losses import AdaptiveFlow, Flow, Terms
from invsolve.auxiliary.flow.model import EQUATIONS, FIELDS, OBSERVED
from invsolve.auxiliary.networks import Networks, store_networks, stored_networks
from invsolve.auxiliary.task import Outputs, Report, Task, relative_error, require_memory
from invsolve.problem.grid import Grid

_RESIDUAL_GOAL = 0.03  # RMS, where the equations' terms are near 1
_MISFIT_GOAL, _NOISE_MARGIN = 0.007, 1.1  # of each field's RMS, beyond that margin on the noise
_ADAM = 1e-2, 500.0  # rate, and steps until it has halved
_HELD_OUT_POINTS = 1024
_GRID = Grid(nx=64, ny=64, x=(0.0, 1.0), y=(0.0, 1.0))


def prepare(options: Options) -> Task:
    activations = 112 * options.depth * options.width * options.n
    copies = 95 if options.optimizer == "lbfgs" else 16  # of the weights: L-BFGS keeps its last steps
    weights = copies * len(FIELDS) * options.width**2 * (options.depth - 1)
    require_memory(options, options.itemsize * (activations + weights), "a smaller n, width or depth")
    rng, dtype = np.random.default_rng(options.seed), options.dtype
    flow = draw_flow(options, rng)
    held_out = jax.device_put(replace(flow, collocation=collocation("latin-hypercube", _HELD_OUT_POINTS, rng, dtype)))

    def outputs(networks: Networks, report: Report) -> Outputs:
        points = square_grid(_GRID.coordinates[0])
        fitted, truth = jax.device_get((_fields(flow, networks, points.astype(dtype)), convection_cell(points)))
        for fields in (fitted, truth):
            fields["P"] = fields["P"] - fields["P"].mean()
        errors = {name: relative_error(fitted[name], truth[name]) for name in FIELDS}
        terms = jax.device_get(_terms(held_out, networks))
        summary = {
            **{name: getattr(options, name) for name in ("weighting", "sampler", "depth", "width")},
            "points": len(flow.collocation.points),
            "readings": flow.readings.values.size,
            "chi2": terms.data.mean() / options.noise**2 if options.noise**2 else None,
            "residuals": dict(zip(EQUATIONS, np.sqrt(terms.equations), strict=True)),
            "loss_weights": {name: report[f"{name}_weights"].tolist() for name in Terms._fields},
            "field_errors": {name: errors[name] for name in OBSERVED},
            "relative_error": errors["P"],
        }
        found = Outputs(summary, _GRID)
        store_networks(found, FIELDS, networks)
        for group, fields in (("fields", fitted), ("truth", truth)):
            found.add(group, {name: fields[name].reshape(_GRID.shape) for name in FIELDS})
        columns = zip(("x", "y", *OBSERVED), (*flow.readings.points.T, *flow.readings.values), strict=True)
        found.add("data", dict(columns), {"data/reading": np.arange(len(flow.readings.points))})
        return found

    misfit_goal = jax.device_put(np.array(math.hypot(_NOISE_MARGIN * options.noise, _MISFIT_GOAL), dtype))
    return Task(
        flow if options.weighting == "fixed" else AdaptiveFlow.of(flow, options.weighting, options.adapt_every),
        outputs,
        partial(stored_networks, FIELDS, flow.initial),
        shortfall=lambda networks: _shortfall(_terms(held_out, networks), misfit_goal),
        adam=_ADAM,
    )


_fields, _terms = jax.jit(Flow.fields), jax.jit(Flow.terms)


@jax.jit
def _shortfall(terms: Terms, misfit_goal: Array) -> Array:
    return jnp.maximum(jnp.sqrt(terms.equations.max()) / _RESIDUAL_GOAL, jnp.sqrt(terms.data.max()) / misfit_goal)

"""Training the flow's nine networks, and holding them against the manufactured solution."""

import math
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.api.auxiliary.case import Case, Findings, network_arrays, network_axes, relative_error, stored_networks
from invsolve.inference.descent import Point
from invsolve.inference.optimizers import network_optimizer
from invsolve.inference.training import Training
from invsolve.models.flow import EQUATIONS, FIELDS, OBSERVED
from invsolve.models.flow_training import AdaptiveFlow, Flow, Terms
from invsolve.parallel.memory import device_bytes
from invsolve.problem.auxiliary import FlowOptions
from invsolve.problem.footprint import require_room_for_model
from invsolve.problem.grid import Grid
from invsolve.synthetic.flow import collocation, convection_cell, draw_flow, square_grid

_RESIDUAL_GOAL = 0.03  # RMS, where the equations' terms are near 1
_MISFIT_GOAL, _NOISE_MARGIN = 0.007, 1.1  # of each field's RMS, beyond that margin on the noise
_ADAM = 1e-2, 500.0  # rate, and steps until it has halved
_HELD_OUT_POINTS = 1024
_GRID = Grid(nx=64, ny=64, x=(0.0, 1.0), y=(0.0, 1.0))


def prepare(options: FlowOptions) -> Case:
    require_room_for_model(options, options.n, device_bytes())
    rng, dtype = np.random.default_rng(options.seed), options.dtype
    flow = draw_flow(options, rng)
    held_out = jax.device_put(replace(flow, collocation=collocation("latin-hypercube", _HELD_OUT_POINTS, rng, dtype)))

    def findings(point: Point) -> Findings:
        networks, points = point.parameters, square_grid(_GRID.coordinates[0])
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
            "loss_weights": {name: point.report[f"{name}_weights"].tolist() for name in Terms._fields},
            "field_errors": {name: errors[name] for name in OBSERVED},
            "relative_error": errors["P"],
        }
        maps = {
            f"{group}/{name}": fields[name].reshape(_GRID.shape)
            for group, fields in (("fields", fitted), ("truth", truth))
            for name in FIELDS
        }
        columns = zip(("x", "y", *OBSERVED), (*flow.readings.points.T, *flow.readings.values), strict=True)
        readings = {f"data/{name}": values for name, values in columns}
        axes = dict(zip(_GRID.axes, _GRID.coordinates, strict=True))
        axes["data/reading"] = np.arange(len(flow.readings.points))
        weights = network_arrays(FIELDS, networks)
        units, dimensions = network_axes(weights)
        dimensions |= dict.fromkeys(maps, _GRID.axes) | dict.fromkeys(readings, ("data/reading",))
        return Findings(weights | units | axes | maps | readings, summary, dimensions, _GRID)

    misfit_goal = jax.device_put(np.array(math.hypot(_NOISE_MARGIN * options.noise, _MISFIT_GOAL), dtype))
    training = Training(
        flow if options.weighting == "fixed" else AdaptiveFlow.of(flow, options.weighting, options.adapt_every),
        network_optimizer(options.optimizer, *_ADAM),
        line_search=options.optimizer == "lbfgs",
        shortfall=lambda networks: _shortfall(_terms(held_out, networks), misfit_goal),
    )
    return Case(training, findings, partial(stored_networks, FIELDS, flow.initial))


_fields, _terms = jax.jit(Flow.fields), jax.jit(Flow.terms)


@jax.jit
def _shortfall(terms: Terms, misfit_goal: Array) -> Array:
    return jnp.maximum(jnp.sqrt(terms.equations.max()) / _RESIDUAL_GOAL, jnp.sqrt(terms.data.max()) / misfit_goal)

"""Training the epidemic's two networks, and holding their policy against the solution on a grid."""

import math
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.api.auxiliary.case import Case, Findings, network_arrays, network_axes, stored_networks
from invsolve.inference.descent import Point
from invsolve.inference.optimizers import network_optimizer
from invsolve.inference.training import Training
from invsolve.models.epidemic import Epidemic
from invsolve.models.networks import Networks
from invsolve.parallel.memory import device_bytes
from invsolve.problem.auxiliary import EpidemicOptions
from invsolve.problem.footprint import require_room_for_model
from invsolve.synthetic.epidemic import draw_epidemic, draw_states, grid_policy

_NETWORKS = ("phi", "omega")
_GOALS = {"euler": 0.008, "bellman": 0.013}  # RMS residuals
_ADAM = {"exponential": (1e-2, 2000.0), "linear": (1e-3, math.inf)}  # rate, and steps until it has halved
_FRESH_STATES = 10_000
_OUTBREAK, _WEEKS = (0.999, 0.001, 0.0), 100
_POLICY_POINTS = 101
_POOR_POLICY = 0.01


def prepare(options: EpidemicOptions) -> Case:
    require_room_for_model(options, options.n, device_bytes())
    rng, dtype = np.random.default_rng(options.seed), options.dtype
    model = draw_epidemic(options.n, options.form, rng, dtype)
    # One set of states decides when to stop, and another is reported on.
    held_out, fresh = (replace(model, states=draw_states(_FRESH_STATES, rng, dtype)) for _ in range(2))

    def findings(point: Point) -> Findings:
        networks, reference = point.parameters, grid_policy()

        def consumption(states: np.ndarray) -> np.ndarray:
            return np.asarray(model.consumption(networks, states.astype(dtype)))

        states = np.asarray(fresh.states)
        error = float(np.sqrt(np.mean((consumption(states) / reference(states) - 1) ** 2)))
        residuals = _residuals(fresh, networks)
        summary: dict[str, object] = {f"{name}_rms": float(value) for name, value in residuals.items()}
        summary |= {"form": options.form, "points": options.n, "relative_error": error}

        weekly, spent = jax.device_get(model.path(networks, np.array(_OUTBREAK, dtype), _WEEKS))
        path = {f"path/{name}": values for name, values in zip("SIR", weekly.T, strict=True)}
        path |= {"path/consumption": spent, "path/reference": reference(weekly)}

        axis = np.linspace(0, 1, _POLICY_POINTS)
        s, i = np.meshgrid(axis, axis)
        living = np.stack([s, i, 1 - s - i], axis=-1).reshape(-1, 3)
        policy = {
            f"policy/{name}": np.where(s + i <= 1 + 1e-9, values.reshape(s.shape), np.nan)
            for name, values in (("consumption", consumption(living.clip(0))), ("reference", reference(living)))
        }
        axes = {"path/week": np.arange(_WEEKS), "policy/S": axis, "policy/I": axis}
        weights = network_arrays(_NETWORKS, networks)
        units, dimensions = network_axes(weights)
        dimensions |= dict.fromkeys(path, ("path/week",)) | dict.fromkeys(policy, ("policy/I", "policy/S"))
        caution = f"the policy is {error:.1%} off the solution on a grid"
        if options.form == "linear":
            caution += ": small residuals do not make the linear form right"
        arrays = weights | units | axes | path | policy
        return Findings(arrays, summary, dimensions, cautions=[caution] if error > _POOR_POLICY else [])

    training = Training(
        model,
        network_optimizer(options.optimizer, *_ADAM[options.form]),
        line_search=options.optimizer == "lbfgs",
        shortfall=partial(_shortfall, jax.device_put(held_out)),
    )
    return Case(training, findings, partial(stored_networks, _NETWORKS, model.initial))


@jax.jit
def _residuals(model: Epidemic, networks: Networks) -> dict[str, Array]:
    return dict(model.loss(networks)[1])


@jax.jit
def _shortfall(model: Epidemic, networks: Networks) -> Array:
    return jnp.stack([value / _GOALS[name] for name, value in _residuals(model, networks).items()]).max()

"""Training the epidemic's two networks, and holding their policy against the solution on a grid."""

import math
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from invsolve.auxiliary.epidemic import Options
from invsolve.auxiliary.epidemic.model import Epidemic, draw_epidemic, draw_states
from invsolve.auxiliary.epidemic.reference import grid_policy
from invsolve.auxiliary.networks import Networks, store_networks, stored_networks
from invsolve.auxiliary.task import Outputs, Report, Task, require_memory

_NETWORKS = ("phi", "omega")
_GOALS = {"euler": 0.008, "bellman": 0.013}  # RMS residuals
_ADAM = {"exponential": (1e-2, 2000.0), "linear": (1e-3, math.inf)}  # rate, and steps until it has halved
_FRESH_STATES = 10_000
_OUTBREAK, _WEEKS = (0.999, 0.001, 0.0), 100
_POLICY_POINTS = 101
_POOR_POLICY = 0.01


def prepare(options: Options) -> Task:
    require_memory(options, 900 * options.itemsize * options.n)
    rng, dtype = np.random.default_rng(options.seed), options.dtype
    model = draw_epidemic(options.n, rng, dtype, options.form)
    # One set of states decides when to stop, and another is reported on.
    held_out, fresh = (replace(model, states=draw_states(_FRESH_STATES, rng, dtype)) for _ in range(2))

    def outputs(networks: Networks, _: Report) -> Outputs:
        reference = grid_policy()

        def consumption(states: np.ndarray) -> np.ndarray:
            return np.asarray(model.consumption(networks, states.astype(dtype)))

        states = np.asarray(fresh.states)
        error = float(np.sqrt(np.mean((consumption(states) / reference(states) - 1) ** 2)))
        found = Outputs({f"{name}_rms": float(value) for name, value in _residuals(fresh, networks).items()})
        found.summary |= {"form": options.form, "points": options.n, "relative_error": error}
        store_networks(found, _NETWORKS, networks)

        weekly, spent = jax.device_get(model.path(networks, np.array(_OUTBREAK, dtype), _WEEKS))
        path = dict(zip("SIR", weekly.T, strict=True)) | {"consumption": spent, "reference": reference(weekly)}
        found.add("path", path, {"path/week": np.arange(_WEEKS)})

        axis = np.linspace(0, 1, _POLICY_POINTS)
        s, i = np.meshgrid(axis, axis)
        living = np.stack([s, i, 1 - s - i], axis=-1).reshape(-1, 3)
        for name, values in (("consumption", consumption(living.clip(0))), ("reference", reference(living))):
            policy = np.where(s + i <= 1 + 1e-9, values.reshape(s.shape), np.nan)
            found.add("policy", {name: policy}, {"policy/I": axis, "policy/S": axis})
        if error > _POOR_POLICY:
            reason = ": small residuals do not make the linear form right" if options.form == "linear" else ""
            found.warnings.append(f"the policy is {error:.1%} off the solution on a grid{reason}")
        return found

    start_from = partial(stored_networks, _NETWORKS, model.initial)
    shortfall = partial(_shortfall, jax.device_put(held_out))
    return Task(model, outputs, start_from, shortfall=shortfall, adam=_ADAM[options.form])


@jax.jit
def _residuals(model: Epidemic, networks: Networks) -> dict[str, Array]:
    return dict(model.loss(networks)[1])


@jax.jit
def _shortfall(model: Epidemic, networks: Networks) -> Array:
    return jnp.stack([value / _GOALS[name] for name, value in _residuals(model, networks).items()]).max()

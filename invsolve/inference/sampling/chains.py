"""Running the chains: their start, their warm-up and their draws.

They warm up together, in Stan's windows, and share one step size and one mass matrix. So many chains tune as well as
a few long ones, and their trajectories are of like length, which a batch on a GPU needs.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax import nuts
from blackjax.adaptation.mass_matrix import mass_matrix_adaptation
from blackjax.adaptation.staged_adaptation import build_schedule
from blackjax.adaptation.step_size import dual_averaging_adaptation
from blackjax.mcmc.hmc import HMCState
from jax import Array, lax

from invsolve.errors import InputError
from invsolve.inference.journal import Journal
from invsolve.inference.sampling.diagnostics import Chains
from invsolve.inference.sampling.reflection import drift, reflecting_leapfrog
from invsolve.inference.sampling.target import Target
from invsolve.parallel.devices import default_device
from invsolve.parallel.sharding import placed
from invsolve.problem.sampling import Sampling

_ACCEPTANCE, _FIRST_STEP = 0.8, 0.25
_WINDOWS = {"initial_buffer_size": 15, "first_window_size": 20, "final_buffer_size": 30}  # short, as the start is good
_MOST_DENSE = 256  # coordinates. A warm-up is too short to learn the correlations of more
_PLAUSIBLE, _MOST_HALVINGS = 5.0, 60  # of a start's fall in log density, beyond twice a Gaussian's
_FEW, _THINNING_OF_FEW = 10, 4  # coordinates. Their trajectories are a few steps, and leave successive draws alike
_SAME_DENSITY = 0.1
_STATISTICS = {"lp": float, "energy": float, "acceptance_rate": float, "n_steps": int, "diverging": bool}  # ArviZ's

_step_size_from, _step_size_after, _tuned_step_size = dual_averaging_adaptation(_ACCEPTANCE)


class _Tuning(NamedTuple):
    step_size: Any
    mass: Any


def run_chains(
    target: Target, sampling: Sampling, seed: int, journal: Journal, show: Callable[[str, float], None]
) -> Chains:
    """If the journal stops them, they have fewer draws. A transition's randomness comes from its number alone."""
    (start_key, key), warmup = jax.random.split(jax.random.key(seed)), sampling.warmup
    shape, thinning = (sampling.chains, sampling.per_chain), thinning_of(target, sampling)
    transitions = warmup + thinning * sampling.per_chain
    # A shorter warm-up tunes the step size alone, as it would leave too few steps for that after a new mass matrix.
    windows = np.asarray(build_schedule(warmup, **_WINDOWS), bool) & (warmup >= sum(_WINDOWS.values()))
    statistics: dict[str, np.ndarray] = {name: np.zeros(shape, kind) for name, kind in _STATISTICS.items()}
    counts = dict.fromkeys(("divergences", "failed_solves", "gradients"), 0)
    chains = Chains(np.zeros((*shape, target.root.space.size)), statistics, counts)
    tuning = _Tuning(_step_size_from(_FIRST_STEP), _mass_adaptation(target.size)[0](target.size))
    first = 0, _starts(target, jax.random.split(start_key, sampling.chains)), placed(jax.device_get(tuning)), chains
    done, states, tuning, chains = journal.enter("chains", first)
    if done and not np.allclose(_densities(target, states.position), states.logdensity, 0, _SAME_DENSITY):
        raise InputError("the checkpoint's chains are in another machine's coordinates: leave resume out")
    while done < transitions and not journal.pause():
        states, parameters, found = _transition(target, key, done, states, tuning, done < warmup)
        if done < warmup:
            tuning = _tuned(tuning, states.position, found["acceptance_rate"], *windows[done])
            news = f"warming up: step {done + 1} of {warmup}"
        else:
            draw = (done - warmup) // thinning
            _record(chains, draw, *jax.device_get((parameters, found)))
            news = f"draw {draw + 1} of {sampling.per_chain} in each chain, {chains.counts['divergences']} divergences"
        done += 1
        journal.keep("chains", (done, jax.block_until_ready(states), tuning, chains))
        show(news, done / transitions)
    kept = max(done - warmup, 0) // thinning
    parameters, statistics = jax.tree.map(lambda values: values[:, :kept], (chains.parameters, chains.statistics))
    return Chains(parameters, statistics, chains.counts)


def thinning_of(target: Target, sampling: Sampling) -> int:
    """The transitions for each draw. A few draws are spread over as long a run as the warm-up."""
    return max(sampling.warmup // sampling.per_chain, _THINNING_OF_FEW if target.size <= _FEW else 1)


def _record(chains: Chains, draw: int, parameters: np.ndarray, found: dict[str, np.ndarray]) -> None:
    chains.parameters[:, draw] = parameters
    for name, values in chains.statistics.items():
        values[:, draw] = found[name]
    for name, key in {"divergences": "diverging", "failed_solves": "failed", "gradients": "n_steps"}.items():
        chains.counts[name] += int(found[key].sum())


def _by_chain(function: Callable, *arguments: Any) -> Any:
    """A batch waits for its longest trajectory, which pays only on a GPU."""
    if default_device().platform == "cpu":
        return lax.map(lambda own: function(*own), arguments)
    return jax.vmap(function)(*arguments)


@jax.jit
def _starts(target: Target, keys: Array) -> HMCState:
    """Draws from the Laplace approximation, each pulled towards the estimate until its density is plausible."""

    def start(key: Array) -> HMCState:
        way, zero = jax.random.normal(key, (target.size,)), jnp.zeros(target.size)

        def trial(state: tuple[Array, HMCState]) -> tuple[Array, HMCState]:
            position = drift(target, lambda momentum: momentum, zero, way, 0.5 ** state[0])[0]
            return state[0] + 1, nuts.init(position, target.log_density)

        def is_implausible(state: tuple[Array, HMCState]) -> Array:
            is_sound = (state[1].logdensity > least) & jnp.isfinite(state[1].logdensity_grad).all()
            return ~is_sound & (state[0] < _MOST_HALVINGS)

        return lax.while_loop(is_implausible, trial, (jnp.zeros(()), HMCState(zero, -jnp.inf, zero)))[1]

    least = target.log_density(jnp.zeros(target.size)) - target.size - _PLAUSIBLE
    return _by_chain(start, keys)


@jax.jit
def _densities(target: Target, positions: Array) -> Array:
    return _by_chain(target.log_density, positions)


@jax.jit
def _transition(
    target: Target, key: Array, number: int, states: HMCState, tuning: _Tuning, is_warmup: bool
) -> tuple[HMCState, Array, dict[str, Array]]:
    kernel = nuts.build_kernel(partial(reflecting_leapfrog, target))
    step_size = jnp.where(is_warmup, jnp.exp(tuning.step_size.log_step_size), _tuned_step_size(tuning.step_size))

    def advance(key: Array, state: HMCState) -> tuple[HMCState, Array, dict[str, Array]]:
        state, info = kernel(key, state, target.log_density, step_size, tuning.mass.inverse_mass_matrix)
        ends = info.trajectory_leftmost_state, info.trajectory_rightmost_state
        found = {"lp": state.logdensity, "energy": info.energy, "acceptance_rate": info.acceptance_rate}
        found |= {"n_steps": info.num_integration_steps, "diverging": info.is_divergent}
        found["failed"] = jnp.isnan(sum(end.logdensity + end.logdensity_grad.sum() for end in ends))
        return state, target.parameters(state.position), found

    return _by_chain(advance, jax.random.split(jax.random.fold_in(key, number), len(states.position)), states)


def _mass_adaptation(size: int) -> tuple[Callable, Callable, Callable]:
    """The matrix so far counts as one draw for each coordinate, so the Laplace approximation yields only to many."""
    return mass_matrix_adaptation(is_diagonal_matrix=size > _MOST_DENSE, imm_shrinkage_to_previous=size)


@jax.jit
def _tuned(tuning: _Tuning, positions: Array, acceptance: Array, in_window: Array, ends_window: Array) -> _Tuning:
    _, update, final = _mass_adaptation(positions.shape[1])
    step_size = _step_size_after(tuning.step_size, acceptance.mean())
    mass = lax.scan(lambda mass, position: (update(mass, position), None), tuning.mass, positions)[0]
    return lax.switch(
        in_window.astype(int) + ends_window,
        [
            lambda: _Tuning(step_size, tuning.mass),
            lambda: _Tuning(step_size, mass),
            lambda: _Tuning(_step_size_from(_tuned_step_size(step_size)), final(mass)),
        ],
    )

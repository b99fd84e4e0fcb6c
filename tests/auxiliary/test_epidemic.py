import jax
import numpy as np
import pytest

import invsolve
from invsolve.auxiliary.epidemic.model import draw_states
from invsolve.auxiliary.epidemic.reference import grid_policy


def as_defined(c, value, states):
    """The two residuals, letter for letter, in float64."""
    beta, alpha, vartheta = 0.96 ** (1 / 52), 39.8352, 0.0013
    pi_1, pi_2, pi_3, pi_r, pi_d = 6.8838e-8, 1.0924e-4, 0.3426, 0.3869, 0.0019
    c_i, n_i, x = 883.8637302668501, 27.73500981126146, 8251.57380479189
    s, i, r = states.T
    n = c / alpha
    tau = (pi_1 * c_i * c + pi_2 * n_i * n + pi_3) * i
    ahead = value(np.stack([s - tau * s, (1 - pi_r - pi_d) * i + tau * s, r + pi_r * i], axis=1))
    euler = beta * (ahead - x) * (pi_2 * n_i + alpha * pi_1 * c_i) * i - (alpha / c - vartheta * n)
    return euler, value(states) - np.log(c) + vartheta * n**2 / 2 - beta * (1 - tau) * ahead - beta * tau * x


@pytest.mark.parametrize("form", ["exponential", "linear"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 2e-5)])
def test_residuals_match_their_definition(form, dtype, tolerance, rng):
    """Float32 resolves only 1e-3 near W, so it passes only if W cancels beforehand."""

    def phi(states):
        return (1 if form == "exponential" else 400) * (1 + states[:, 0])

    def omega(states):
        return 20 + 30 * states[:, 0] - 5 * states[:, 2]

    states = draw_states(500, rng, dtype)
    with jax.numpy_dtype_promotion("strict"):
        found = jax.jit(lambda states: invsolve.epidemic_residuals(phi, omega, states, form=form))(states)
    states = states.astype(float)
    drop = states[:, 1] * phi(states)
    c = 1104.8296628335625 * np.exp(-drop) if form == "exponential" else 1104.8296628335625 - drop
    assert found[0].dtype == found[1].dtype == dtype
    expected = as_defined(c, lambda states: 8292.589822461223 - states[:, 1] * omega(states), states)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def test_the_grid_solution_is_fine_enough_to_judge_by(rng):
    states = draw_states(2000, rng, "float64")
    assert np.abs(grid_policy()(states) / grid_policy(161)(states) - 1).max() < 1e-3


def test_states_fill_the_simplex_evenly(rng):
    states = draw_states(20_000, rng, "float64")
    assert states.min() >= 0 and states.sum(axis=1).max() <= 1
    assert np.mean(states.sum(axis=1) < 0.5) == pytest.approx(1 / 8, abs=0.01)


def test_functions_of_the_wrong_shape_are_refused():
    with pytest.raises(invsolve.InputError, match="phi must give one number for each state"):
        invsolve.epidemic_residuals(lambda s: s[:, :1], lambda s: s[:, 0], np.full((4, 3), 0.2))

import jax
import numpy as np
import pytest

import invsolve
from invsolve.auxiliary.flow import Options
from invsolve.auxiliary.flow.data import collocation, convection_cell, draw_flow
from invsolve.auxiliary.flow.losses import AdaptiveFlow


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-13), ("float32", 1e-5)])
def test_the_manufactured_solution_solves_the_equations(dtype, tolerance, rng):
    with jax.numpy_dtype_promotion("strict"):
        residuals = jax.jit(lambda xy: invsolve.flow_residuals(convection_cell, xy))(rng.random((200, 2), dtype))
    assert residuals.dtype == dtype
    assert np.abs(residuals).max() < tolerance


def test_residuals_of_polynomials_match_those_worked_by_hand(rng):
    def fields(points):
        x, y = points.T
        mean = {"U": x**2 * y, "V": y**3, "T": x * y**2, "P": x**3 * y}
        return mean | {"uu": 2 * x, "uv": x * y, "vv": 3 * y, "ut": 5 * x, "vt": 7 * y}

    points = rng.random((20, 2))
    x, y = points.T
    expected = [
        2 * x * y + 3 * y**2,
        2 * x**3 * y**2 + x**2 * y**3 + 2 + x - 0.1 * 2 * y + 3 * x**2 * y,
        3 * y**5 + y + 3 - 0.1 * 6 * y + x**3 - 0.3 * x * y**2,
        x**2 * y**3 + 2 * x * y**4 + 12 - 0.2 * 2 * x,
    ]
    found = jax.jit(lambda xy: invsolve.flow_residuals(fields, xy, viscosity=0.1, diffusivity=0.2, buoyancy=0.3))(
        points
    )
    np.testing.assert_allclose(found, expected, rtol=1e-13)


def test_a_missing_field_is_named():
    with pytest.raises(invsolve.InputError, match="'V'"):
        invsolve.flow_residuals(lambda xy: {"U": xy[:, 0]}, np.ones((3, 2)))


def test_the_samplers(rng):
    points, weights = collocation("gauss", 10, rng, "float64")
    assert len(points) == 16
    assert weights @ (points[:, 0] ** 7 * points[:, 1] ** 2) == pytest.approx(1 / 24, rel=1e-13)
    points, weights = collocation("latin-hypercube", 50, rng, "float64")
    np.testing.assert_array_equal(np.sort((50 * points).astype(int), axis=0).T, [np.arange(50)] * 2)
    assert weights.sum() == pytest.approx(1)


def test_the_gradient_scale_rule_matches_finite_differences(rng):
    flow = draw_flow(Options(n=8, depth=1, width=1, weighting="gradient-scale"), rng)
    networks, terms = jax.device_get(flow.start()), jax.jit(flow.terms)
    gradients = [[] for _ in range(9)]  # of all 15 losses, for each parameter of each network
    for leaf in jax.tree.leaves(networks := jax.tree.map(np.array, networks)):
        for index in np.ndindex(leaf.shape):
            ends = []
            for change in (1e-6, -2e-6):
                leaf[index] += change
                ends.append(np.concatenate(terms(networks)))
            leaf[index] += 1e-6
            gradients[index[0]].append((ends[0] - ends[1]) / 2e-6)
    gradients = np.array(gradients)
    largest = np.abs(gradients[..., :4].sum(axis=-1)).max()
    means = [np.abs(gradients[field, :, 7 + field]).mean() for field in range(8)]

    adapt = jax.jit(lambda step: AdaptiveFlow.of(flow, "gradient-scale", 5).adapted(networks, {}, step).flow.weights)
    np.testing.assert_allclose(adapt(5).data, 0.99 + 0.01 * largest / np.array(means), rtol=1e-5)
    np.testing.assert_array_equal(adapt(6).data, 1)

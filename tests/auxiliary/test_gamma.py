import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import invsolve

slopes = jax.jit(jax.grad(lambda *arguments: invsolve.gamma_logpdf(*arguments).sum(), (0, 1, 2)))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-5)])
def test_value_and_gradients_match_scipy(device, dtype, tolerance, rng):
    k = np.concatenate([np.geomspace(1e-6, 1e4, 4000), np.linspace(0.5, 3, 1001), [1.4616321449683622]])
    x, theta = 10 ** rng.uniform(-3, 3, (2, k.size))
    x[-1002:], theta[-1002:] = 1, 1  # no other term hides the roots of ln Γ and ψ
    arguments = [values.astype(dtype) for values in (x, k, theta)]
    with jax.numpy_dtype_promotion("strict"):
        found = invsolve.gamma_logpdf(*arguments), *slopes(*arguments)

    x, k, theta = (values.astype(float) for values in arguments)
    terms = (
        [-special.gammaln(k), -k * np.log(theta), (k - 1) * np.log(x), -x / theta],
        [(k - 1) / x, -1 / theta],
        [-special.digamma(k), -np.log(theta), np.log(x)],
        [-k / theta, x / theta**2],
    )
    np.testing.assert_allclose(sum(terms[0]), stats.gamma.logpdf(x, k, scale=theta), rtol=1e-9, atol=1e-9)
    for values, parts in zip(found, terms, strict=True):
        assert values.dtype == dtype
        assert np.all(np.abs(np.asarray(values, float) - sum(parts)) <= tolerance * np.abs(parts).sum(axis=0) + 1e-30)


def test_second_derivative_in_k_is_minus_trigamma():
    k = np.geomspace(1e-4, 1e4, 50)
    curvature = jax.jit(jax.vmap(jax.hessian(lambda k: invsolve.gamma_logpdf(2.0, k, 3.0))))(k)
    np.testing.assert_allclose(curvature, -special.polygamma(1, k), rtol=1e-9)


def test_the_edge_of_the_support_is_as_in_scipy():
    x, k, theta = np.array([[-1, 0, 0, 0, 1, 1], [2, 0.5, 1, 2, -1, 2], [1, 1, 2, 1, 1, -1.0]])
    np.testing.assert_allclose(invsolve.gamma_logpdf(x, k, theta), stats.gamma.logpdf(x, k, scale=theta))
    assert np.isnan(np.array(slopes(x, k, theta))[:, [0, 4, 5]]).all()


def test_broadcast_arguments_get_summed_gradients():
    x = np.array([1, 2, 3], "float32")
    _, by_k, _ = slopes(x, jnp.float32(2), 1.0)
    assert by_k.dtype == "float32"
    assert by_k == pytest.approx(np.log(6) - 3 * special.digamma(2), rel=1e-5)


def test_mixed_precisions_and_clashing_shapes_are_refused():
    with pytest.raises(invsolve.InputError, match="x is float32, k is float64"):
        invsolve.gamma_logpdf(np.ones(3, "float32"), np.ones(3), 1.0)
    with pytest.raises(invsolve.InputError, match="do not broadcast"):
        invsolve.gamma_logpdf(np.ones(3), np.ones(4), 1.0)

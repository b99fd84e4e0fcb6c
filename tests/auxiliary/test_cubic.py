from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import invsolve
from invsolve.auxiliary.cubic.cuda import SOURCE, definitions
from invsolve.auxiliary.cubic.passes import Pass
from invsolve.kernels.cuda import compiler


def interior(shape):
    return np.pad(np.ones([n - 2 for n in shape], bool), 1)


def test_slopes_at_ones_are_three_and_one_and_zero_in_the_halo(backend):
    ones, inside = jnp.ones((10, 10, 10)), interior((10, 10, 10))
    out, backward = jax.vjp(partial(invsolve.cubic, backend=backend), ones, ones)
    np.testing.assert_array_equal([out, *backward(ones)], [inside, 3 * inside, inside])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(3, 3, 3), (37, 61, 67)], ids=["one cell", "several threads"])
def test_all_three_passes_match_the_closed_form(backend, dtype, shape, rng):
    inside = interior(shape)
    p, a, dp, da = (np.where(inside, rng.uniform(0.5, 2, shape), np.nan).astype(dtype) for _ in range(4))

    @jax.jit
    def passes(p, a, dp, da):
        function = partial(invsolve.cubic, backend=backend)
        return *jax.jvp(function, (p, a), (dp, da)), *jax.vjp(function, p, a)[1](dp)

    with jax.numpy_dtype_promotion("strict"):
        found = passes(p, a, dp, da)
    expected = a * p**3, 3 * a * p**2 * dp + p**3 * da, 3 * a * p**2 * dp, p**3 * dp
    for values, wanted in zip(found, expected, strict=True):
        assert values.dtype == dtype
        np.testing.assert_allclose(values, np.nan_to_num(wanted), rtol=6 * np.finfo(dtype).eps)


@pytest.mark.parametrize("jacobian", [jax.jacobian, jax.jacfwd])
def test_jacobians_of_the_kernels_match_plain_jax(device, jacobian, rng):
    p, a = rng.uniform(1, 2, (2, 4, 5, 6))
    fused, plain = (jacobian(partial(invsolve.cubic, backend=name), (0, 1))(p, a) for name in ("fused", "jax"))
    np.testing.assert_allclose(fused, plain, rtol=1e-14)
    np.testing.assert_allclose(fused[1].reshape(120, 120), np.diag((p**3 * interior(p.shape)).ravel()), rtol=1e-14)


def test_second_derivatives_and_one_number_for_a(device, rng):
    p = rng.uniform(1, 2, (3, 4, 5))
    hessian = jax.jit(jax.hessian(lambda p: invsolve.cubic(p, 2, backend="fused").sum()))(p)
    np.testing.assert_allclose(hessian.reshape(60, 60), np.diag((12 * p * interior(p.shape)).ravel()), rtol=1e-14)


@pytest.mark.parametrize(
    ("p", "a", "message"),
    [
        (np.ones((5, 5)), 1.0, "3D array"),
        (np.ones((5, 5, 2)), 1.0, "at least 3 cells"),
        (np.ones((5, 5, 5)), np.ones((3, 3, 3)), "a is 3 × 3 × 3"),
        (np.ones((5, 5, 5)), np.ones((5, 5, 5), "float32"), "p is float64, a is float32"),
    ],
)
def test_bad_arguments_are_refused(p, a, message):
    with pytest.raises(invsolve.InputError, match=message):
        invsolve.cubic(p, a)


@pytest.mark.parametrize("which", list(Pass))
@pytest.mark.parametrize(("dtype", "size"), [("float32", 1000), ("float64", 2**33)])
def test_the_cuda_kernel_compiles(which, dtype, size):
    if reason := compiler.missing():
        pytest.skip(reason)
    assert compiler.compile_source(SOURCE, definitions(which, np.dtype(dtype), size), "sm_90").startswith(b"\x7fELF")

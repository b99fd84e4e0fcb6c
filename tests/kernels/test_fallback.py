"""When a CUDA kernel does not compile or load, `auto` goes on in plain JAX and `fused` is refused in one line."""

from unittest import mock

import jax
import numpy as np
import pytest

from invsolve import Equation, Grid, InputError, InvsolveWarning, Problem, fit, forward, predict, solve, sweep
from invsolve.kernels.cuda import compiler
from invsolve.solvers import backends

FAILURE = RuntimeError("NVRTC could not compile it\nline 2 of the log")
AFRESH = jax.make_user_context(False)  # a program that another test has compiled would ask for no kernel
SOURCE = np.arange(35.0).reshape(5, 7)
PROBLEM = Problem(grid=Grid(nx=7, ny=5, centering="node"), equation=Equation(source=SOURCE))
CALLS = {
    "sweep": lambda backend: sweep(SOURCE, sweeps=300, backend=backend),
    "solve": lambda backend: solve(SOURCE, backend=backend).u,
    "predict": lambda backend: predict(PROBLEM, backend=backend),
}


@pytest.fixture(params=["every kernel", "all but the probe"])
def broken(request, device, monkeypatch):
    """On a GPU, NVRTC is given a faulty macro. A CPU is made to ask for CUDA kernels, and is refused them."""
    spared = ["probe"] if request.param == "all but the probe" else []
    monkeypatch.setattr(compiler, "_failures", [])
    if device == "gpu":
        load = compiler._load_kernel

        def load_kernel(name, function, macros):
            return load(name, function, macros if name in spared else (*macros, ("void", "@")))
    else:
        module = backends.native_module
        monkeypatch.setattr(backends, "native_module", lambda _, name: module("cuda", name))
        monkeypatch.setattr(backends, "fused_obstacle", lambda _: compiler.obstacle())
        monkeypatch.setattr(compiler, "missing", lambda: None)

        def load_kernel(name, *_):
            if name not in spared:
                raise FAILURE

    monkeypatch.setattr(compiler, "_load_kernel", load_kernel)
    with AFRESH(bool(spared)):
        yield device


def exact():
    """By dense algebra."""
    along_y, along_x = ((2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)) * (n + 1) ** 2 for n in SOURCE.shape)
    return np.linalg.solve(np.kron(along_y, np.eye(7)) + np.kron(np.eye(5), along_x), SOURCE.ravel()).reshape(5, 7)


@pytest.mark.parametrize("name", CALLS)
def test_auto_falls_back(broken, name):
    with pytest.warns(InvsolveWarning, match="slower jax backend.*could not compile"):
        np.testing.assert_allclose(CALLS[name]("auto"), exact(), rtol=1e-6)


def test_a_result_keeps_the_warning(broken):
    with pytest.warns(InvsolveWarning, match="slower jax backend") as raised:
        result = forward(PROBLEM, device=broken)
    np.testing.assert_allclose(result.arrays["u"], exact(), rtol=1e-6)
    assert (result.summary["backend"], result.summary["warnings"]) == ("jax", [str(each.message) for each in raised])


@pytest.mark.slow
@pytest.mark.parametrize("broken", ["all but the probe"], indirect=True)
def test_a_fit_starts_again(broken):
    with pytest.warns(InvsolveWarning, match="slower jax backend"):
        summary = fit(n=8, device=broken, quiet=True).summary
    assert (summary["status"], summary["backend"]) == ("converged", "jax")
    assert "slower jax backend" in summary["warnings"][0]


def test_fused_is_refused_in_one_line(broken):
    with pytest.raises(InputError, match=r"\A.*use backend auto or jax.*could not compile.*\Z"):
        forward(PROBLEM, backend="fused", device=broken)


@pytest.mark.parametrize("broken", ["every kernel"], indirect=True)
def test_the_probe_tells_before_a_callers_jit_compiles(broken):
    with pytest.warns(InvsolveWarning, match="slower jax backend"):
        assert jax.eval_shape(solve, SOURCE).backend == "jax"


def test_a_sound_device_passes_the_probe(device):
    assert backends.choose_backend("auto", jax.devices(device)[0]) == "fused"


def test_nvrtc_compiles_the_probe_and_an_old_gpu_is_sent_to_cuda12(monkeypatch):
    if reason := compiler.missing():
        pytest.skip(reason)
    assert b"probe" in compiler.compile_source("probe", (), "sm_75")
    monkeypatch.setattr(compiler, "_failures", [])
    monkeypatch.setattr(compiler, "_capabilities", lambda: {30})  # which no supported NVRTC takes
    monkeypatch.setattr(
        compiler, "_load_kernel", lambda name, _, macros: compiler._load_library.__wrapped__(name, macros)
    )
    assert "needs the cuda12 extra" in compiler.obstacle()


def test_a_full_gpu_is_no_reason_to_fall_back(monkeypatch):
    monkeypatch.setattr(compiler, "_load_kernel", mock.Mock(side_effect=RuntimeError("CUDA_ERROR_OUT_OF_MEMORY")))
    with pytest.raises(RuntimeError, match="OUT_OF_MEMORY"):
        compiler.kernel("probe", "probe", {})

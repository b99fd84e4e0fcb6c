import os
from pathlib import Path

# Tests run in several processes, which must share a GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# They share the cores too, and BLAS threads that wait for each other on busy cores are ten times slower than one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import jax
import numpy as np
import pytest

jax.config.update("jax_enable_x64", True)


def pytest_runtest_setup(item):
    """On a CPU, a quick test spends far longer compiling than running."""
    is_quick = jax.default_backend() == "cpu" and not item.get_closest_marker("slow")
    jax.config.update("jax_disable_most_optimizations", is_quick)


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """Runs a test once on each kind of device."""
    try:
        chosen = jax.devices(request.param)[0]
    except RuntimeError:
        pytest.skip("JAX sees no GPU")
    with jax.default_device(chosen):
        yield request.param


@pytest.fixture(params=["jax", "fused"])
def backend(request, device):
    return request.param


@pytest.fixture(params=["jacobi", "lexicographic", "red-black"])
def solver(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture(scope="session")
def cases():
    """The folder of reference cases, which are too large or not ours to keep in the repository."""
    if not os.environ.get("INVSOLVE_CASES"):
        pytest.skip("INVSOLVE_CASES does not name the folder of reference cases")
    return Path(os.environ["INVSOLVE_CASES"])

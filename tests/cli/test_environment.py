"""What the command says of the machine that it runs on."""

import io
from importlib.metadata import version
from unittest import mock

import jax
import pytest
from jax.errors import JaxRuntimeError

import invsolve
from invsolve.cli import main

FIT = "invsolve.api.fit.fit_and_write"
ALLOCATION = "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 17179869184 bytes."


def test_version_names_the_packages_and_the_devices(command):
    finished = command("--version")
    ours, packages, *devices = finished.out.splitlines()
    assert (finished.status, ours) == (0, f"invsolve {invsolve.__version__}")
    assert all(f"{name} {version(name)}" in packages for name in ("jax", "jaxlib", "numba", "optax"))
    assert f"cpu: {len(jax.devices('cpu'))} × cpu, fused and jax backends" in devices
    assert any(jax.devices()[0].device_kind in line for line in devices)


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "cp437"])
def test_what_a_stream_cannot_encode_is_escaped(encoding):
    with mock.patch("sys.stdout", io.TextIOWrapper(io.BytesIO(), encoding)) as stream:
        assert main(["--help"]) == 0
    assert b"Recover \\u03ba" in stream.buffer.getvalue()


def test_version_says_why_a_device_has_no_kernels(command, monkeypatch):
    monkeypatch.setattr("invsolve.solvers.backends.fused_obstacle", lambda device: "NVRTC is missing")
    assert "jax backend only: NVRTC is missing" in command("--version").out


@pytest.mark.parametrize(
    "error",
    [
        JaxRuntimeError(ALLOCATION),
        ValueError(ALLOCATION),
        RuntimeError("a CUDA call failed with <CUresult.CUDA_ERROR_OUT_OF_MEMORY: 2>"),
        MemoryError(),
    ],
    ids=["dispatch", "read back", "driver", "host"],
)
def test_running_out_of_memory_gets_a_remedy(command, monkeypatch, error):
    monkeypatch.setattr(FIT, mock.Mock(side_effect=error))
    finished = command("fit --n 8")
    (line,) = finished.err.splitlines()
    assert finished.status == 1
    assert line.startswith("error: out of memory") and "--device cpu" in line


def test_this_jax_words_a_failed_allocation_as_expected(command, monkeypatch):
    monkeypatch.setattr(FIT, lambda *_, **__: jax.numpy.ones(2**55).block_until_ready())
    assert "error: out of memory" in command("fit --n 8").err


def test_other_failures_keep_their_traceback(command, monkeypatch):
    monkeypatch.setattr(FIT, mock.Mock(side_effect=JaxRuntimeError("INTERNAL: no kernel")))
    with pytest.raises(JaxRuntimeError, match="no kernel"):
        command("fit --n 8")

"""Finding the device that a run was asked to use."""

import importlib.util
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jax

from invsolve.errors import InputError, InvsolveWarning

_INSTALL_HINT = (
    "this machine has an NVIDIA GPU, but JAX cannot use it: pip install 'invsolve[cuda13]' "
    "(or 'invsolve[cuda12]' with a driver older than 580)"
)


@contextmanager
def running_on(requested: str) -> Iterator[jax.Device]:
    """Within the block JAX has float64, and works on "cpu", "gpu" or, for "auto", its default device."""
    device = _find(requested)
    with jax.enable_x64(True), jax.default_device(device):
        yield device


def _find(requested: str) -> jax.Device:
    if requested == "auto":
        device = default_device()
        if device.platform == "cpu" and _gpu_lacks_its_plugin():
            warnings.warn(_INSTALL_HINT, InvsolveWarning, stacklevel=2)
        return device
    try:
        return jax.local_devices(backend=requested)[0]
    except RuntimeError as error:
        absent = f"JAX sees no {requested.upper()} here: use device auto"
        raise InputError(_INSTALL_HINT if _gpu_lacks_its_plugin() else absent) from error


def default_device() -> jax.Device:
    default = jax.config.jax_default_device  # type: ignore[attr-defined]
    return default if isinstance(default, jax.Device) else jax.local_devices(backend=default)[0]


def _gpu_lacks_its_plugin() -> bool:
    has_gpu = shutil.which("nvidia-smi") is not None or Path("/dev/nvidia0").exists()
    return has_gpu and not any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))

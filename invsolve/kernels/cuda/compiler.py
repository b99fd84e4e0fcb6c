"""Compiles CUDA C with NVRTC, which needs neither a toolkit nor a GPU, and loads it into the driver."""

import contextlib
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from invsolve.errors import InputError, is_out_of_memory
from invsolve.kernels import plan
from invsolve.parallel.devices import INSTALL_CUDA

Definitions = tuple[tuple[str, object], ...]

_failures: list[str] = []


class KernelError(InputError):
    """A kernel did not compile or load. From then on `obstacle` says so."""


def obstacle() -> str | None:
    """Why CUDA kernels cannot run here, if they cannot.

    Kernels are compiled when JAX lowers a program, which may be after the backend's chooser has returned.
    So an empty one is tried now.
    """
    if not (missing() or _failures):
        with contextlib.suppress(KernelError):
            kernel("probe", "probe", {})
    return missing() or next(iter(_failures), None)


@functools.cache
def missing() -> str | None:
    """Why CUDA kernels cannot be compiled here, if they cannot."""
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError):
        return f"cuda-bindings or NVRTC is missing: {INSTALL_CUDA}"
    return None


def can_start_early() -> bool:
    """Whether a kernel can wait for the launch before it. XLA may put them in a graph, which needs CUDA 12.3."""
    return min(_capabilities(), default=0) >= 90 and _driver_version() >= 12030


def _driver_version() -> int:
    from cuda.bindings import driver

    return int(_checked(driver.cuDriverGetVersion())[0])


def _capabilities() -> set[int]:
    try:
        return {int(device.compute_capability.replace(".", "")) for device in jax.local_devices(backend="cuda")}
    except RuntimeError:  # a plan can be drawn up with no GPU
        return set()


def c_type(dtype: np.dtype) -> str:
    return "double" if dtype == np.float64 else "float"


def compile_source(name: str, definitions: Definitions, architecture: str) -> bytes:
    """Machine code for `name`.cu if the architecture is like "sm_90", and PTX if it is like "compute_90".

    A `name` that is not absolute is looked for in this folder.
    """
    from cuda.bindings import nvrtc

    folder = Path(__file__).parent
    source = folder.joinpath(f"{name}.cu").read_bytes()
    headers = {file.name.encode(): file.read_bytes() for file in folder.rglob("*.cuh")}
    options = [f"--gpu-architecture={architecture}", "--std=c++17", *(f"-D{k}={v}" for k, v in definitions)]
    included = len(headers), list(headers.values()), list(headers)
    (program,) = _checked(nvrtc.nvrtcCreateProgram(source, f"{Path(name).name}.cu".encode(), *included))

    def fetch(size_of: Any, read: Any) -> bytes:
        text = b" " * _checked(size_of(program))[0]
        _checked(read(program, text))
        return text

    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        if status != 0:
            log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode().strip("\0 \n")
            raise RuntimeError(f"NVRTC could not compile {Path(name).name}.cu for {architecture}: {log}")
        if architecture.startswith("sm_"):
            return fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        return fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def kernel(name: str, function: str, macros: Mapping[str, object]) -> int:
    """The number, for plans, of a function in `name`.cu. It can run on any of JAX's GPUs."""
    try:
        return _load_kernel(name, function, tuple(macros.items()))
    except (RuntimeError, OSError) as error:
        if is_out_of_memory(error):
            raise
        cause = str(error).partition("\n")[0]
        advice = "; this GPU needs the cuda12 extra, without cuda13" if min(_capabilities(), default=75) < 75 else ""
        _failures.append(f"a CUDA kernel did not compile or load ({cause}){advice}")
        raise KernelError(f"{_failures[-1]}: use backend jax") from error


@functools.cache
def _load_kernel(name: str, function: str, definitions: Definitions) -> int:
    from cuda.bindings import driver

    (handle,) = _checked(driver.cuLibraryGetKernel(_load_library(name, definitions), function.encode()))
    return plan.publish(int(handle))


@functools.cache
def _load_library(name: str, definitions: Definitions) -> Any:
    from cuda.bindings import driver

    capabilities = _capabilities()
    # With GPUs of several generations, the driver finishes the compilation for each.
    architecture = f"{'sm' if len(capabilities) == 1 else 'compute'}_{min(capabilities)}"
    code = compile_source(name, definitions, architecture)
    return _checked(driver.cuLibraryLoadData(code, [], [], 0, [], [], 0))[0]


def _checked(returned: tuple[Any, ...]) -> tuple[Any, ...]:
    status, *values = returned
    if status != 0:
        raise RuntimeError(f"a CUDA call failed with {status!r}")
    return tuple(values)

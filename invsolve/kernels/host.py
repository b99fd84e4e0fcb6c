"""A Python function as an XLA custom call, on the CPU or on CUDA.

`jax.pure_callback` does the same, but JAX's persistent cache keeps no program that holds one.
"""

import atexit
import contextlib
import ctypes
import functools
import math
from collections.abc import Callable, Iterator
from ctypes import c_int64, c_void_p
from typing import Any

import jax
import numpy as np

from invsolve.kernels import xla_abi as abi
from invsolve.parallel.forks import refuse_fork

Function = Callable[[list[np.ndarray], list[np.ndarray]], None]

_Native = ctypes.CFUNCTYPE(c_void_p, c_void_p)  # handlers, and the functions that XLA lends them


@functools.cache  # which also keeps the handler alive
def register(name: str, function: Function, platform: str) -> Any:
    """For "cpu" or "cuda". `function(inputs, outputs)` changes its outputs, which start as the inputs they alias."""
    handler = _Native(functools.partial(_handle, _run_on_cpu if platform == "cpu" else _run_beside_cuda, function))
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu" if platform == "cpu" else "CUDA")
    if platform == "cpu":
        atexit.register(_wait_for_pending_calls)
    return handler


def _wait_for_pending_calls() -> None:
    """One that began while Python exits would hang it. A CPU device runs programs in order, unless they are tiny."""
    jax.config.update("jax_persistent_cache_min_compile_time_secs", math.inf)  # nothing could mend this entry now
    with contextlib.suppress(RuntimeError):  # in a fork
        refuse_fork()
        for device in jax.local_devices(backend="cpu"):
            jax.lax.neg(jax.device_put(np.ones(4096, np.float32), device)).block_until_ready()


def _handle(run: Callable[[Function, Any], None], function: Function, address: int) -> int | None:
    frame = _at(address, abi.CALL_FRAME)
    if frame["extension"] and (query := _at(frame["extension"], abi.EXTENSION))["kind"] == abi.METADATA_EXTENSION:
        version = _at(query["metadata"], abi.METADATA)["version"]
        version["major"], version["minor"] = abi.API_MAJOR, abi.API_MINOR
        return None
    try:
        run(function, frame)
    except BaseException as error:  # nothing can be raised through XLA, which raises this in its turn
        message = ctypes.create_string_buffer(repr(error).encode())
        return _ask_xla(frame, "create_error", ctypes.addressof(message), abi.INTERNAL_ERROR)[0]
    return None


def _run_on_cpu(function: Function, frame: Any) -> None:
    inputs, outputs = ([_at(*buffer) for buffer in _buffers(frame[side])] for side in ("inputs", "outputs"))
    function(inputs, outputs)


def _run_beside_cuda(function: Function, frame: Any) -> None:
    driver, stream = ctypes.CDLL("libcuda.so.1"), _ask_xla(frame, "get_stream", frame["context"])[1]

    def on_stream(name: str, *words: int) -> None:
        if status := driver[name](*map(c_int64, (*words, stream))):
            raise RuntimeError(f"{name} failed with CUDA error {status}")

    def fetched(address: int, dtype: Any, shape: tuple[int, ...]) -> np.ndarray:
        array = np.empty(shape, dtype)
        on_stream("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes)
        return array

    inputs, outputs = ([fetched(*buffer) for buffer in _buffers(frame[side])] for side in ("inputs", "outputs"))
    on_stream("cuStreamSynchronize")
    function(inputs, outputs)
    for array, (address, *_) in zip(outputs, _buffers(frame["outputs"]), strict=True):
        on_stream("cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes)
    on_stream("cuStreamSynchronize")


def _buffers(values: Any) -> Iterator[tuple[int, Any, tuple[int, ...]]]:
    for address in _at(values["values"], np.int64, (values["count"],)):
        buffer = _at(address, abi.BUFFER)
        shape = tuple(_at(buffer["shape"], np.int64, (buffer["rank"],)).tolist())
        yield int(buffer["address"]), abi.ELEMENT_TYPES[int(buffer["element_type"])], shape


def _ask_xla(frame: Any, function: str, first: int, second: int = 0) -> tuple[int | None, int]:
    """What the function returns, and what it leaves in its second argument."""
    request = np.array([40, 0, first, second, 0], np.int64)
    return _Native(int(_at(frame["api"], abi.API)[function]))(request.ctypes.data), int(request[3])


def _at(address: Any, dtype: Any, shape: tuple[int, ...] = ()) -> Any:
    size = np.dtype(dtype).itemsize * int(math.prod(shape))
    return np.frombuffer((ctypes.c_char * size).from_address(int(address)), dtype).reshape(shape)

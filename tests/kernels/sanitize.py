"""Runs every CUDA kernel at awkward sizes, for compute-sanitizer: see `make sanitize`.

Plans run here straight on the driver, with an allocation for each buffer. XLA packs its buffers
together, which would hide an overrun. Arguments, if any, choose among the workloads.
"""

import ctypes
import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
from cuda.bindings import driver

from invsolve.kernels import bridge, plan
from invsolve.kernels.cuda import compiler
from tests.kernels.workloads import WORKLOADS

checked = compiler._checked


@functools.cache
def load_library(name, definitions):
    attribute = driver.CUdevice_attribute
    parts = (
        attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    )
    major, minor = (checked(driver.cuDeviceGetAttribute(part, 0))[0] for part in parts)
    code = compiler.compile_source(name, definitions, f"sm_{major}{minor}")
    return checked(driver.cuLibraryLoadData(code, [], [], 0, [], [], 0))[0]


def run_on_driver(_platform, calls, inputs, outputs, in_place=None):
    arrays = [np.array(array, order="C") for array in inputs] + [np.empty(kind.shape, kind.dtype) for kind in outputs]
    addresses = [int(checked(driver.cuMemAlloc(array.nbytes))[0]) for array in arrays]
    copies = [(n, n) for n in range(len(inputs))] + [(n, len(inputs) + m) for n, m in (in_place or {}).items()]
    for given, buffer in copies:
        checked(driver.cuMemcpyHtoD(addresses[buffer], arrays[given].ctypes.data, arrays[given].nbytes))
    for row in plan.encode(calls).reshape(-1, plan.WIDTH):
        words = row[plan.ARGUMENTS :]
        words[: row[plan.BUFFERS]] = np.take(addresses, words[: row[plan.BUFFERS]])
        places = words.ctypes.data + 8 * np.arange(len(words))
        kernel = ctypes.c_void_p(int(plan.functions[row[plan.KERNEL]]))
        shape = int(row[plan.BLOCKS]), 1, 1, int(row[plan.THREADS]), 1, 1
        checked((LAUNCH(kernel, *shape, 0, None, ctypes.c_void_p(places.ctypes.data), None),))
    for array, address in zip(arrays, addresses, strict=True):
        checked(driver.cuMemcpyDtoH(array.ctypes.data, address, array.nbytes))
        checked(driver.cuMemFree(address))
    return [jnp.asarray(array) for array in arrays[len(inputs) :]]


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))[0]))
    LAUNCH = ctypes.CDLL("libcuda.so.1").cuLaunchKernel
    bridge.run, compiler._load_library = run_on_driver, load_library
    with jax.disable_jit():
        for name in sys.argv[1:] or WORKLOADS:
            for call in WORKLOADS[name]():
                print(name, *call, flush=True)

"""Asks Linux to back large output buffers with huge pages, as NumPy does for its arrays.

XLA allocates them afresh for each run, and faulting them in 4 kB at a time can take as long as the work.
"""

import ctypes
import functools
import math
import mmap
from collections.abc import Sequence
from typing import Any

import jax

from invsolve.kernels import plan
from invsolve.kernels.native import call, compile_kernel, published

_SMALLEST_BYTES = 4 * 1024 * 1024
_PAGE, _ADVICE = mmap.PAGESIZE, getattr(mmap, "MADV_HUGEPAGE", None)


def huge_pages(inputs: int, outputs: Sequence[jax.ShapeDtypeStruct]) -> plan.Plan:
    """The phase to put before a plan that has this many inputs."""
    sizes = {inputs + n: math.prod(output.shape) * output.dtype.itemsize for n, output in enumerate(outputs)}
    large = {buffer: size for buffer, size in sizes.items() if size >= _SMALLEST_BYTES and _ADVICE is not None}
    return [[plan.Call(_adviser()[0], [buffer], [size, _adviser()[1]], 1) for buffer, size in large.items()]]


def _advise(_block: int, arguments: Any) -> int:
    address, size, madvise = arguments[0], arguments[1], published(arguments[2])
    return call(madvise, (address & -_PAGE, size, _ADVICE))  # a refusal only leaves the pages small


@functools.cache
def _adviser() -> tuple[int, int]:
    return compile_kernel(_advise), plan.publish(ctypes.cast(ctypes.CDLL(None).madvise, ctypes.c_void_p).value or 0)

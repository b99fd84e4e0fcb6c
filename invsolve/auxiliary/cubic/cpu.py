"""The cubic model's kernel for the CPU: a band of rows for each thread."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from invsolve.auxiliary.cubic.passes import Pass
from invsolve.kernels import bridge
from invsolve.kernels.cpu import schedule
from invsolve.kernels.native import advanced, compile_kernel, inlined, pointer
from invsolve.kernels.plan import Call

_FORWARD, _TANGENT, _BACKWARD = map(int, Pass)
_ROWS, _NZ, _NY, _NX, _BANDS = range(5, 10)  # the arguments after the five buffers
_POINTS_PER_THREAD = 1 << 16  # fewer are done before another thread has woken


def run(which: Pass, *inputs: Array) -> Sequence[Array]:
    p = inputs[0]
    threads = max(1, min(schedule.available_cores(), p.size // _POINTS_PER_THREAD))
    numbers = [math.prod(p.shape[:-1]), *p.shape[-3:], threads]
    call = Call(_kernel(which, p.dtype), which.buffers, numbers, threads, threads)
    return bridge.run("cpu", [[call]], inputs, [jax.ShapeDtypeStruct(p.shape, p.dtype)] * which.outputs)


@inlined
def _row(address: int, start: int, real: Any) -> Any:
    return advanced(pointer(address, real), start)


@inlined
def _clear(which: int, rows: Any, low: int, high: int) -> None:
    for x in range(low, high):
        rows[4][x] = 0
        if which == _BACKWARD:
            rows[3][x] = 0


@inlined
def _fill(which: int, rows: Any, nx: int, three: Any) -> None:
    p, a, third, fourth, last = rows
    for x in range(1, nx - 1):
        square = p[x] * p[x]
        by_p, by_a = three * a[x] * square, square * p[x]
        if which == _FORWARD:
            last[x] = a[x] * by_a
        elif which == _TANGENT:
            last[x] = by_p * third[x] + by_a * fourth[x]
        else:
            fourth[x], last[x] = by_p * third[x], by_a * third[x]


@functools.cache
def _kernel(name: Pass, dtype: np.dtype) -> int:
    which, real = int(name), dtype.type

    def cubic_band(band: int, arguments: Any) -> int:
        count, nz, ny, nx, bands = arguments[_ROWS], arguments[_NZ], arguments[_NY], arguments[_NX], arguments[_BANDS]
        for row in range(count * band // bands, count * (band + 1) // bands):
            at = row * nx
            p, a, third = _row(arguments[0], at, real), _row(arguments[1], at, real), _row(arguments[2], at, real)
            rows = p, a, third, _row(arguments[3], at, real), _row(arguments[4], at, real)
            if 0 < row % ny < ny - 1 and 0 < row // ny % nz < nz - 1:
                _clear(which, rows, 0, 1)
                _fill(which, rows, nx, real(3))
                _clear(which, rows, nx - 1, nx)
            else:
                _clear(which, rows, 0, nx)
        return 0

    return compile_kernel(cubic_band, name.name.lower(), dtype.name)

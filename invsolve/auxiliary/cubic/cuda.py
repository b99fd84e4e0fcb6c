"""Plans the cubic model's passes for its CUDA kernel."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from jax import Array

from invsolve.auxiliary.cubic.passes import Pass
from invsolve.kernels import bridge
from invsolve.kernels.cuda import compiler
from invsolve.kernels.plan import Call

SOURCE = str(Path(__file__).with_name("cubic"))
_POINTS_PER_THREAD, _THREADS = 4, 256


def definitions(which: Pass, dtype: np.dtype, size: int) -> compiler.Definitions:
    """The macros that specialise the kernel for arrays of `size` elements."""
    return (
        ("REAL", compiler.c_type(dtype)),
        ("INDEX", "unsigned" if size < 2**31 else "size_t"),
        ("PASS", which.name),
        ("POINTS", _POINTS_PER_THREAD),
        ("THREADS", _THREADS),
    )


def run(which: Pass, *inputs: Array) -> Sequence[Array]:
    p = inputs[0]
    kernel = compiler.kernel(SOURCE, "cubic", dict(definitions(which, p.dtype, p.size)))
    blocks = -(-p.size // (_POINTS_PER_THREAD * _THREADS))
    call = Call(kernel, which.buffers, [p.size, *p.shape[-3:]], blocks, _THREADS)
    return bridge.run("cuda", [[call]], inputs, [jax.ShapeDtypeStruct(p.shape, p.dtype)] * which.outputs)

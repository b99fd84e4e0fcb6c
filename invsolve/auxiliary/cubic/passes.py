"""The passes of the cubic model, in the terms that its CPU and CUDA kernels share.

Every array has one shape: any leading batch axes, then [z, y, x] with the halo. Each pass writes
all of its outputs, the halo's zeros included, so nothing depends on what a buffer held before.
"""

from enum import IntEnum


class Pass(IntEnum):
    FORWARD = 0  # (p, A) → A·p³
    TANGENT = 1  # (p, A, dp, dA) → 3A·p²·dp + p³·dA
    BACKWARD = 2  # (p, A, g) → (3A·p²·g, p³·g)

    @property
    def outputs(self) -> int:
        return 2 if self is Pass.BACKWARD else 1

    @property
    def buffers(self) -> tuple[int, ...]:
        """A kernel always takes five: the inputs, then the outputs, with the last repeated to fill up."""
        return (0, 1, 2, 2, 2) if self is Pass.FORWARD else (0, 1, 2, 3, 4)

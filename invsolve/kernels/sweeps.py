"""What a relaxation is asked to do, in the terms that every backend shares."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from jax import Array


@dataclass(frozen=True)
class Sweeps:
    """`count` sweeps in the given order. `damping` applies to Jacobi alone."""

    order: str
    count: int
    reverse: bool = False
    damping: float = 1.0

    def transposed(self) -> Self:
        """From a zero start the sweeps are linear in the source, and this is that map's transpose."""
        return replace(self, reverse=not self.reverse)


class Weights(NamedTuple):
    """A point's update is `gain * (source + Σ face * neighbour)`, with zeros beyond the edge.

    There is one entry of `faces` an axis, one longer than the grid along that axis. On a uniform
    stencil all are plain numbers, and the kernels read no coefficients from memory.
    """

    gain: Array | float
    faces: tuple[Array | float, ...]

    @property
    def uniform(self) -> bool:
        return isinstance(self.gain, float)

    def as_arguments(self) -> tuple[list[Any], list[Any]]:
        """The gain and the faces as a kernel's (buffers, numbers). One of the two lists is empty."""
        values = [self.gain, *self.faces]
        return ([], values) if self.uniform else (values, [])

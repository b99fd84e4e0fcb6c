"""p from out = A·p³: a hand-written kernel with a derivative rule of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from invsolve.auxiliary.options import ModelOptions
from invsolve.problem.checks import describe_shape
from invsolve.problem.options import DEFAULT_NOISE, PathLike, option, refuse


@dataclass(frozen=True, kw_only=True)
class Options(ModelOptions):
    model, position = "cubic", 1
    data_help = "the arrays out and A"
    has_kernels = True

    n: int = 32  # cells along each axis, inside the halo
    noise: float = DEFAULT_NOISE
    data: PathLike | None = None
    factor: float | PathLike | None = option(None, "A, with --data.  [default: the data file's A]")  # noqa: RUF009

    def check(self, given: Mapping[str, Any]) -> None:
        if self.data is None:
            refuse(given, ["factor"], "gives the A that goes with a data file: add data")

    @property
    def work(self) -> int:
        return self.n**3


def describe(summary: Mapping[str, Any]) -> dict[str, str]:
    return {"problem": f"p on {describe_shape(summary['shape'])} cells, from {summary['readings']:,} readings"}

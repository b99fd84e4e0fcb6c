"""A gamma distribution's shape and scale: a special function whose derivative has to be supplied."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from invsolve.auxiliary.options import ModelOptions
from invsolve.errors import InputError
from invsolve.problem.checks import describe_number
from invsolve.problem.options import PathLike


@dataclass(frozen=True, kw_only=True)
class Options(ModelOptions):
    model, position = "gamma", 2
    data_help = "the samples"

    n: int = 100_000  # samples
    data: PathLike | None = None

    def check(self, given: Mapping[str, Any]) -> None:
        if self.n == 1:
            raise InputError("n must be at least 2: one sample cannot give both k and θ")

    @property
    def work(self) -> int:
        return self.n


def describe(summary: Mapping[str, Any]) -> dict[str, str]:
    lines = {"problem": f"k and θ from {summary['readings']:,} samples"}
    for name in ("k", "theta"):
        lines[name] = f"{describe_number(summary[name], '.7g')} ± {describe_number(summary[f'{name}_std'], '.2g')}"
    return lines

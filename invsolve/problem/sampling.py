"""How long the chains of `sample` run."""

import math
from dataclasses import dataclass

from invsolve.errors import InputError
from invsolve.problem.checks import require_count

FEWEST_DRAWS = 4  # of a chain: R̂ needs the variance of each half
_LEAST_WARMUP, _MOST_WARMUP = 20, 1_000_000


@dataclass(frozen=True)
class Sampling:
    draws: int = 1000  # of all the chains together
    chains: int = 4
    warmup: int = 200  # transitions of each chain

    def __post_init__(self) -> None:
        for name, least in {"draws": 1, "chains": 1, "warmup": _LEAST_WARMUP}.items():
            require_count(name, getattr(self, name), least)
            object.__setattr__(self, name, int(getattr(self, name)))
        if self.chains > self.draws:
            raise InputError(
                f"draws counts those of all the chains, so ask for at least {self.chains:,}, or fewer chains"
            )
        if self.warmup > _MOST_WARMUP:
            raise InputError(f"warmup can be at most {_MOST_WARMUP:,} steps, not {self.warmup:,}")

    @property
    def per_chain(self) -> int:
        return max(math.ceil(self.draws / self.chains), FEWEST_DRAWS)

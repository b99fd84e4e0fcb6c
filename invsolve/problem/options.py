"""The options of a fit, shared by `invsolve.fit` and the commands."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeGuard

from invsolve.errors import InputError
from invsolve.problem import choices
from invsolve.problem.checks import require_choice, require_count, require_finite, require_positive

DEFAULT_N, DEFAULT_NOISE, DEFAULT_STEPS = 128, 0.01, 1000
FEWEST_POINTS = 4  # along an axis

PathLike = str | os.PathLike[str]
_CHOICES = {
    "model": (choices.POISSON,),
    "unknown": choices.UNKNOWNS,
    "generator": choices.GENERATORS,
    "solver": choices.SOLVERS,
    "optimizer": choices.POISSON_OPTIMIZERS,
    "prior": choices.PRIORS,
    "loss": choices.LOSSES,
    "backend": choices.BACKENDS,
    "device": choices.DEVICES,
    "dtype": choices.DTYPES,
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """None stands for "not given", so that an option which does not apply can be refused."""

    model: str = choices.POISSON
    unknown: str | None = None
    source: float | PathLike | None = None
    data: PathLike | None = None
    n: int | None = None
    generator: str | None = None
    noise: float | None = None
    seed: int = 0
    solver: str = choices.SOLVERS[0]
    sweeps: int | None = None
    optimizer: str | None = None
    steps: int = DEFAULT_STEPS
    prior: str | None = None
    weight: float | None = None
    loss: str = choices.LOSSES[0]
    holdout: Sequence[str] = ()
    samples: int = 0
    backend: str = choices.BACKENDS[0]
    device: str = choices.DEVICES[0]
    devices: int | str = 1
    dtype: str = choices.DTYPES[0]

    def __post_init__(self) -> None:
        for name, values in _CHOICES.items():
            if not self._left_out(name):
                require_choice(name, getattr(self, name), values)
        names = [self.holdout] if isinstance(self.holdout, str | int) else self.holdout or ()
        object.__setattr__(self, "holdout", tuple(map(str, names)))
        for name, minimum in (("n", FEWEST_POINTS), ("seed", 0), ("sweeps", 1), ("steps", 1), ("samples", 0)):
            if not self._left_out(name):
                require_count(name, getattr(self, name), minimum)
                object.__setattr__(self, name, int(getattr(self, name)))
        if self.devices != "all":
            require_count('devices, unless "all",', self.devices, 1)
            object.__setattr__(self, "devices", int(self.devices))
        if self.noise is not None and require_finite("noise", self.noise) < 0:
            raise InputError(f"noise must not be negative, but is {self.noise}")
        if self.weight is not None:
            require_positive("weight", self.weight)
        if self.source is not None and not is_path(self.source):
            require_finite("source", self.source)
        if self.data is not None:
            if not is_path(self.data):
                raise InputError("data must be the path of a file: for an array, build an invsolve.Problem")
            self.refuse(("noise", "generator"), "is for synthetic data, and cannot go with a data file")

    def _left_out(self, name: str) -> bool:
        """Only an option whose default is None may be None."""
        return getattr(self, name) is None and getattr(Options, name) is None

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"the option {name} {reason}")


def is_path(value: object) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)

"""The options of a fit, shared by `invsolve.fit` and the commands."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeGuard, get_args

from invsolve.errors import InputError
from invsolve.problem import choices
from invsolve.problem.checks import require_choice, require_count, require_finite, require_positive

DEFAULT_N, DEFAULT_NOISE, DEFAULT_STEPS = 128, 0.01, 1000
FEWEST_POINTS = 4  # along an axis

PathLike = str | os.PathLike[str]


def option(default: Any, text: str = "", among: Collection[str] = (), least: int = 1) -> Any:
    """With a help `text`, a model's option gets a flag of its own. `least` is for a whole number."""
    return field(default=default, metadata={"help": text, "choices": among, "least": least})


@dataclass(frozen=True, kw_only=True)
class CommonOptions:
    """Of every model. An option whose default is None may be None, so that one which does not apply can be refused."""

    seed: int = option(0, least=0)
    steps: int = DEFAULT_STEPS
    backend: str = option("auto", among=choices.BACKENDS)
    device: str = option("auto", among=choices.DEVICES)
    dtype: str = option("float64", among=choices.DTYPES)

    def __post_init__(self) -> None:
        for each in fields(self):
            if (value := getattr(self, each.name)) is not None or each.default is not None:
                object.__setattr__(self, each.name, _checked(each, value))


@dataclass(frozen=True, kw_only=True)
class Options(CommonOptions):
    """Of the Poisson model."""

    model: str = option(choices.POISSON, among=[choices.POISSON])
    unknown: str | None = option(None, among=choices.UNKNOWNS)
    source: float | PathLike | None = None
    data: PathLike | None = None
    n: int | None = option(None, least=FEWEST_POINTS)
    generator: str | None = option(None, among=choices.GENERATORS)
    noise: float | None = None
    solver: str = option(choices.SOLVERS[0], among=choices.SOLVERS)
    sweeps: int | None = None
    optimizer: str | None = option(None, among=choices.POISSON_OPTIMIZERS)
    prior: str | None = option(None, among=choices.PRIORS)
    weight: float | None = None
    loss: str = option(choices.LOSSES[0], among=choices.LOSSES)
    holdout: Sequence[str] = ()
    samples: int = option(0, least=0)
    devices: int | str = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise is not None and self.noise < 0:
            raise InputError(f"noise must not be negative, but is {self.noise}")
        if self.weight is not None:
            require_positive("weight", self.weight)
        if self.data is not None:
            refuse(vars(self), ("noise", "generator"), "is for synthetic data, and cannot go with a data file")


def refuse(given: Mapping[str, Any], names: Iterable[str], reason: str) -> None:
    for name in names:
        if given.get(name) is not None:
            raise InputError(f"the option {name.replace('_', '-')} {reason}")


def _checked(each: Field[Any], value: Any) -> Any:
    name, types = each.name.replace("_", "-"), (each.type, *get_args(each.type))
    if each.metadata.get("choices"):
        require_choice(name, value, each.metadata["choices"])
        return value
    if name == "holdout":
        return tuple(map(str, [value] if isinstance(value, str | int) else value or ()))
    if (name == "devices" and value == "all") or (is_path(value) and os.PathLike[str] in types):
        return value
    if name == "data":
        raise InputError("data must be the path of a file: save an array with numpy.save, or build an invsolve.Problem")
    if int in types:
        require_count('devices, unless "all",' if name == "devices" else name, value, each.metadata.get("least", 1))
        return int(value)
    return require_finite(name, value)


def is_path(value: object) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)

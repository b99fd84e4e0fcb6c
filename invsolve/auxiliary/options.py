"""What the models' options share. Each model has a subclass, and takes no option outside it."""

from collections.abc import Mapping
from dataclasses import Field, dataclass, fields
from typing import Any, ClassVar, Self

from invsolve.errors import InputError
from invsolve.problem import choices
from invsolve.problem.options import CommonOptions, option, refuse

SYNTHETIC_ONLY = ("n", "noise", "seed")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(CommonOptions):
    model: ClassVar[str]
    position: ClassVar[int]  # in lists of the models
    data_help: ClassVar[str] = ""  # what a data file holds
    has_kernels: ClassVar[bool] = False

    optimizer: str = option("lbfgs", among=choices.OPTIMIZERS)

    @classmethod
    def flags(cls) -> list[Field[Any]]:
        return [option for option in fields(cls) if option.metadata.get("help")]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        if given.get("devices", 1) != 1:
            raise InputError(f"the {cls.model} model cannot be split across devices or processes: use devices 1")
        own = [option.name for option in fields(cls)]
        foreign = [name for name in given if name not in (*own, "devices")]
        refuse(given, foreign, f"does not apply to the {cls.model} model: leave it out")
        options = cls(**{name: value for name, value in given.items() if name in own})
        if not 0 <= (noise := getattr(options, "noise", 0)) <= 1:
            raise InputError(f"noise is a fraction of the data's RMS, from 0 to 1, not {noise:g}")
        if "data" in given:
            refuse(given, SYNTHETIC_ONLY, "is for synthetic data, and cannot go with a data file")
        if options.backend == "fused" and not cls.has_kernels:
            raise InputError(f"the {cls.model} model has no fused backend: use backend jax or auto")
        options.check(given)
        return options

    def check(self, given: Mapping[str, Any]) -> None:
        """Refuse what only this model cannot take."""

    @property
    def work(self) -> int:
        """Of a fit, in the units of `problem/workload.py`. An element of a model without a solve is about one."""
        raise NotImplementedError

    @property
    def itemsize(self) -> int:
        return 8 if self.dtype == "float64" else 4


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(ModelOptions):
    steps: int = 20_000

    def check(self, given: Mapping[str, Any]) -> None:
        if self.optimizer == "sgd":
            raise InputError(f"the {self.model} model's networks are trained by adam or lbfgs, not sgd")

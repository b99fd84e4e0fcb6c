"""What the models' options share. Each model has a subclass, and takes no option outside it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, Self

from invsolve.errors import InputError
from invsolve.problem import choices
from invsolve.problem.checks import require_choice, require_count, require_finite
from invsolve.problem.options import DEFAULT_STEPS, is_path

SYNTHETIC_ONLY = ("n", "noise", "seed")


def option(default: Any, text: str = "", among: Collection[str] = ()) -> Any:
    """With a help `text` it gets a flag of its own. A default of None stands for a number or a file."""
    return field(default=default, metadata={"help": text, "choices": among})


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model: ClassVar[str]
    position: ClassVar[int]  # in lists of the models
    data_help: ClassVar[str] = ""  # what a data file holds
    has_kernels: ClassVar[bool] = False

    seed: int = 0
    steps: int = DEFAULT_STEPS
    optimizer: str = option("lbfgs", among=choices.OPTIMIZERS)
    backend: str = option("auto", among=choices.BACKENDS)
    device: str = option("auto", among=choices.DEVICES)
    dtype: str = option("float64", among=choices.DTYPES)

    @classmethod
    def flags(cls) -> list[Field[Any]]:
        return [option for option in fields(cls) if option.metadata.get("help")]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        if given.get("devices", 1) != 1:
            raise InputError(f"the {cls.model} model cannot be split across devices or processes: use devices 1")
        own = {option.name: option for option in fields(cls)}
        foreign = [name for name in given if name not in (*own, "devices")]
        refuse(given, foreign, f"does not apply to the {cls.model} model: leave it out")
        options = cls(**{name: _checked(own[name], value) for name, value in given.items() if name in own})
        if "data" in given:
            refuse(given, SYNTHETIC_ONLY, "is for synthetic data, and cannot go with a data file")
        if options.backend == "fused" and not cls.has_kernels:
            raise InputError(f"the {cls.model} model has no fused backend: use backend jax or auto")
        options.check(given)
        return options

    def check(self, given: Collection[str]) -> None:
        """Refuse what only this model cannot take."""

    @property
    def itemsize(self) -> int:
        return 8 if self.dtype == "float64" else 4


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(ModelOptions):
    steps: int = 20_000

    def check(self, given: Collection[str]) -> None:
        if self.optimizer == "sgd":
            raise InputError(f"the {self.model} model's networks are trained by adam or lbfgs, not sgd")


def refuse(given: Collection[str], names: Iterable[str], reason: str) -> None:
    for name in names:
        if name in given:
            raise InputError(f"the option {name.replace('_', '-')} {reason}")


def _checked(option: Field[Any], value: Any) -> Any:
    name = option.name.replace("_", "-")
    if option.metadata.get("choices"):
        require_choice(name, value, option.metadata["choices"])
        return value
    if option.type is int:
        require_count(name, value, 0 if name == "seed" else 1)
        return int(value)
    if option.default is None and is_path(value):
        return value
    if name == "data":
        raise InputError("data must be the path of a file: save an array with numpy.save")
    number = require_finite(name, value)
    if name == "noise" and not 0 <= number <= 1:
        raise InputError(f"noise is a fraction of the data's RMS, from 0 to 1, not {number:g}")
    return number

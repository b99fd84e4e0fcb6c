"""The auxiliary models. Each is one folder here, found at run time, whose modules provide:

__init__    `Options`, and `describe` for its lines of a summary; neither may import JAX
fit         `prepare`, which returns a `Task`
figure      `plot`, which draws a result
benchmark   `WORKLOAD`, which `compare` times
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from invsolve.auxiliary.options import ModelOptions
from invsolve.errors import InputError
from invsolve.problem.checks import require_choice
from invsolve.problem.choices import POISSON
from invsolve.problem.options import refuse

_FOLDERS = [import_module(f"{__name__}.{file.parent.name}") for file in Path(__file__).parent.glob("*/__init__.py")]
OPTIONS: dict[str, type[ModelOptions]] = {
    folder.Options.model: folder.Options for folder in sorted(_FOLDERS, key=lambda folder: folder.Options.position)
}
MODELS = (POISSON, *OPTIONS)


def module_of(model: str, *name: str) -> ModuleType:
    if model not in OPTIONS:  # a result file can name any
        raise InputError(f"this invsolve has no {model} model: use the one that wrote the result")
    return import_module(".".join([__name__, model, *name]))


def auxiliary_options(options: Mapping[str, Any]) -> ModelOptions | None:
    """Checked options for the model that `options` names, or None for Poisson's. None means "not given"."""
    given = {name: value for name, value in options.items() if value is not None}
    model = given.pop("model", POISSON)
    require_choice("model", model, MODELS)
    if model in OPTIONS:
        return OPTIONS[model].of(given)
    for owner, kind in OPTIONS.items():
        refuse(given, [option.name for option in kind.flags()], f"belongs to the {owner} model, not to {model}")
    return None

"""Recover the source or the coefficient of a Poisson equation from observations.

Names load on first use, so importing the package is quick and changes no JAX setting.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from invsolve.api.fitting import fit
    from invsolve.errors import InputError, InvsolveWarning
    from invsolve.io.result import Result, load_result
    from invsolve.models.cubic import cubic
    from invsolve.models.epidemic import epidemic_residuals
    from invsolve.models.flow import flow_residuals
    from invsolve.models.gamma import gamma_logpdf
    from invsolve.problem.grid import Grid
    from invsolve.problem.tables import Data, Equation, Prior, Problem
    from invsolve.solvers.arrays import Solution, solve, sweep

_HOMES = {
    "Data": "problem.tables",
    "Equation": "problem.tables",
    "Grid": "problem.grid",
    "InputError": "errors",
    "InvsolveWarning": "errors",
    "Prior": "problem.tables",
    "Problem": "problem.tables",
    "Result": "io.result",
    "Solution": "solvers.arrays",
    "cubic": "models.cubic",
    "epidemic_residuals": "models.epidemic",
    "fit": "api.fitting",
    "flow_residuals": "models.flow",
    "gamma_logpdf": "models.gamma",
    "load_result": "io.result",
    "solve": "solvers.arrays",
    "sweep": "solvers.arrays",
}

__all__ = [
    "Data",
    "Equation",
    "Grid",
    "InputError",
    "InvsolveWarning",
    "Prior",
    "Problem",
    "Result",
    "Solution",
    "cubic",
    "epidemic_residuals",
    "fit",
    "flow_residuals",
    "gamma_logpdf",
    "load_result",
    "solve",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'invsolve' has no attribute {name!r}")
    return getattr(import_module(f"invsolve.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

"""Recover the source or the coefficient of a Poisson equation from observations.

Names load on first use, so importing the package is quick and changes no JAX setting.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from invsolve.api.design import Design, design
    from invsolve.api.fit import fit
    from invsolve.api.forward import forward
    from invsolve.errors import InputError, InvsolveWarning
    from invsolve.io.problem_file import load_problem
    from invsolve.io.result import Result, load_result
    from invsolve.models.cubic import cubic
    from invsolve.models.epidemic import epidemic_residuals
    from invsolve.models.flow import flow_residuals
    from invsolve.models.gamma import gamma_logpdf
    from invsolve.problem.boundary import Boundary, Side
    from invsolve.problem.data import Data
    from invsolve.problem.equation import Equation
    from invsolve.problem.grid import Grid
    from invsolve.problem.prior import Prior
    from invsolve.problem.problem import Problem
    from invsolve.solvers.arrays import Solution, solve, sweep

_HOMES = {
    "Boundary": "problem.boundary",
    "Data": "problem.data",
    "Design": "api.design",
    "Equation": "problem.equation",
    "Grid": "problem.grid",
    "InputError": "errors",
    "InvsolveWarning": "errors",
    "Prior": "problem.prior",
    "Problem": "problem.problem",
    "Result": "io.result",
    "Side": "problem.boundary",
    "Solution": "solvers.arrays",
    "cubic": "models.cubic",
    "design": "api.design",
    "epidemic_residuals": "models.epidemic",
    "fit": "api.fit",
    "flow_residuals": "models.flow",
    "forward": "api.forward",
    "gamma_logpdf": "models.gamma",
    "load_problem": "io.problem_file",
    "load_result": "io.result",
    "solve": "solvers.arrays",
    "sweep": "solvers.arrays",
}

__all__ = [
    "Boundary",
    "Data",
    "Design",
    "Equation",
    "Grid",
    "InputError",
    "InvsolveWarning",
    "Prior",
    "Problem",
    "Result",
    "Side",
    "Solution",
    "cubic",
    "design",
    "epidemic_residuals",
    "fit",
    "flow_residuals",
    "forward",
    "gamma_logpdf",
    "load_problem",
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

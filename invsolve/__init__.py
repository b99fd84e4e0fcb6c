"""Recover the source or the coefficient of a Poisson equation from observations.

Names load on first use, so importing the package is quick and changes no JAX setting.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

import_module("invsolve.parallel.forks")  # it must see a fork that comes before any other use

if TYPE_CHECKING:
    from invsolve.api.design import Design as Design
    from invsolve.api.design import design as design
    from invsolve.api.fit import fit as fit
    from invsolve.api.forward import forward as forward
    from invsolve.api.plot import plot as plot
    from invsolve.api.predict import predict as predict
    from invsolve.api.sample import sample as sample
    from invsolve.auxiliary.cubic.model import cubic as cubic
    from invsolve.auxiliary.epidemic.model import epidemic_residuals as epidemic_residuals
    from invsolve.auxiliary.flow.model import flow_residuals as flow_residuals
    from invsolve.auxiliary.gamma.model import gamma_logpdf as gamma_logpdf
    from invsolve.errors import InputError as InputError
    from invsolve.errors import InvsolveWarning as InvsolveWarning
    from invsolve.io.problem_file import load_problem as load_problem
    from invsolve.io.result import Result as Result
    from invsolve.io.result import load_result as load_result
    from invsolve.problem.boundary import Boundary as Boundary
    from invsolve.problem.boundary import Side as Side
    from invsolve.problem.data import Data as Data
    from invsolve.problem.equation import Equation as Equation
    from invsolve.problem.grid import Grid as Grid
    from invsolve.problem.prior import Prior as Prior
    from invsolve.problem.problem import Problem as Problem
    from invsolve.solvers.arrays import Solution as Solution
    from invsolve.solvers.arrays import solve as solve
    from invsolve.solvers.arrays import sweep as sweep
    from invsolve.status import Status as Status


@cache
def _modules() -> dict[str, str]:
    """Where each public name lives. It is read from the imports above, so that they are the only list."""
    import ast
    import inspect

    block = next(node for node in ast.parse(inspect.getsource(import_module(__name__))).body if type(node) is ast.If)
    return {alias.name: str(line.module) for line in block.body if type(line) is ast.ImportFrom for alias in line.names}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted(_modules())
    if name.startswith("_") or name not in _modules():
        raise AttributeError(f"module 'invsolve' has no attribute {name!r}")
    return getattr(import_module(_modules()[name]), name)


def __dir__() -> list[str]:
    return [*_modules(), "__version__"]

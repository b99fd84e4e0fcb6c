"""Which backend runs, and how each is reached."""

import contextlib
import functools
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import ParamSpec, TypeVar

import jax
from jax import Array

from invsolve.errors import InputError, warn
from invsolve.kernels.cuda import compiler
from invsolve.kernels.sweeps import Sweeps, Weights
from invsolve.parallel.forks import refuse_fork
from invsolve.problem.checks import require_choice
from invsolve.problem.choices import BACKENDS
from invsolve.solvers import relaxation

Relax = Callable[[Sweeps, Weights, Array], Array]
_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


def choose_backend(requested: str, device: jax.Device) -> str:
    """ "jax" or "fused". The fused kernels win at every size measured, so "auto" takes them where they run."""
    require_choice("backend", requested, BACKENDS)
    if requested == "fused" and (obstacle := fused_obstacle(device)):
        raise InputError(f"the fused backend cannot run here, so use backend auto or jax: {obstacle}")
    return "jax" if requested == "jax" or warn(*fallback_warnings(requested, device)) else "fused"


def fallback_warnings(requested: str, device: jax.Device) -> list[str]:
    obstacle = fused_obstacle(device) if requested == "auto" else None
    return [f"using the slower jax backend: {obstacle}"] if obstacle else []


def with_fallback(function: Callable[_Arguments, _Value]) -> Callable[_Arguments, _Value]:
    """For a public function that chooses a backend. If a kernel then fails to compile, it starts and chooses again."""

    @functools.wraps(function)
    def run(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Value:
        refuse_fork()
        with contextlib.suppress(compiler.KernelError):
            return function(*arguments, **keywords)
        return function(*arguments, **keywords)

    return run


def fused_obstacle(device: jax.Device) -> str | None:
    if device.platform == "cpu":
        return None
    if "cuda" in device.client.platform_version.lower():
        return compiler.obstacle()
    return f"there are fused kernels for CPUs and NVIDIA GPUs, but none for {device.device_kind}"


def implementation(backend: str, platform: str) -> Relax:
    """A function that relaxes a batch of sources, stacked along their first axis."""
    return _relax_in_jax if backend == "jax" else native_module(platform, "invsolve.kernels.{}.relax").relax


def native_module(platform: str, name: str) -> ModuleType:
    """`name` has {} where "cpu" or "cuda" goes."""
    if platform not in ("cpu", "cuda"):
        raise InputError("the fused backend runs on CPUs and NVIDIA GPUs only: use backend='jax'")
    return import_module(name.format(platform))


def _relax_in_jax(sweeps: Sweeps, weights: Weights, source: Array) -> Array:
    if len(source) == 1:  # XLA makes slower code for a batch of one
        return relaxation.relax(sweeps, weights, source[0], None)[None]
    return jax.vmap(lambda f: relaxation.relax(sweeps, weights, f, None))(source)

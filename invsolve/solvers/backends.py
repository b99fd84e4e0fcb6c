"""Which backend runs, and how each is reached."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

import jax
from jax import Array

from invsolve.errors import InputError, warn
from invsolve.kernels.cuda import compiler
from invsolve.kernels.sweeps import Sweeps, Weights
from invsolve.problem.checks import require_choice
from invsolve.problem.choices import BACKENDS
from invsolve.solvers import relaxation

Relax = Callable[[Sweeps, Weights, Array], Array]


def choose_backend(requested: str, device: jax.Device) -> str:
    """ "jax" or "fused". The fused kernels win at every size measured, so "auto" takes them where they run."""
    require_choice("backend", requested, BACKENDS)
    obstacle = None if requested == "jax" else fused_obstacle(device)
    if obstacle and requested == "fused":
        raise InputError(f"the fused backend cannot run here: {obstacle}")
    if obstacle:
        warn(f"using the slower jax backend: {obstacle}")
    return "jax" if obstacle or requested == "jax" else "fused"


def fused_obstacle(device: jax.Device) -> str | None:
    if device.platform == "cpu":
        return None
    if "cuda" in device.client.platform_version.lower():
        return compiler.missing()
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

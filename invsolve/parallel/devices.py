"""Finding the devices that a run was asked to use."""

import importlib.util
import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path

import jax

from invsolve.errors import InputError, warn
from invsolve.parallel import choice, cluster
from invsolve.parallel.forks import refuse_fork
from invsolve.parallel.sharding import shares, sharing

INSTALL_CUDA = (
    "pip install 'invsolve[cuda13]' (or 'invsolve[cuda12]' with a driver older than 580, "
    "or a GPU of compute capability under 7.5, such as a V100)"
)
_INSTALL_HINT = f"this machine has an NVIDIA GPU, but JAX cannot use it: {INSTALL_CUDA}"

_reason: ContextVar[str | None] = ContextVar("reason", default=None)


@contextmanager
def running_on(requested: str, count: int | str = 1, work: float = math.inf) -> Iterator[jax.Device]:
    """Within the block JAX has float64, and works on "cpu", "gpu" or, for "auto", the quicker for this `work`.

    With another `count` than 1, that many devices of the kind, or "all", share the work, over all the processes.
    """
    refuse_fork()
    if count != 1:
        cluster.join()
    device, reason = _choose(work, count) if requested == "auto" else (_find(requested), None)
    team = [device] if count == 1 else _team(device.platform, count)
    with jax.enable_x64(True), jax.default_device(device), sharing(team) if len(team) > 1 else nullcontext():
        token = _reason.set(reason)
        try:
            yield device
        finally:
            _reason.reset(token)


def describe_run(device: jax.Device) -> dict[str, int | str | None]:
    """For a result's summary. Call it within `running_on`."""
    processes = jax.process_count(device.platform) if shares() > 1 else 1
    kind = {"device": device.platform, "hardware": device.device_kind, "device_reason": _reason.get()}
    return kind | {"devices": shares(), "processes": processes}


def _choose(work: float, count: int | str) -> tuple[jax.Device, str]:
    """And why. What the user has told JAX stands."""
    told = jax.config.values
    if count != 1 or told["jax_default_device"] is not None or told["jax_platforms"] not in (None, "", "cpu"):
        device, reason = default_device(), "it is JAX's default device"
    elif work < choice.BREAK_EVEN:
        for prepare in choice.before_taking_the_cpu:
            prepare()
        device, reason = _find("cpu"), "the problem is too small to repay starting a GPU"
    elif (device := default_device()).platform == "cpu":
        reason = "JAX sees no GPU"
    else:
        reason = "the problem is large enough to repay starting it"
    if device.platform == "cpu" and _gpu_lacks_its_plugin():
        warn(_INSTALL_HINT)
    return device, reason


def _team(platform: str, count: int | str) -> list[jax.Device]:
    """As many from each process as from any other."""
    processes = jax.process_count(platform)
    owned = [[device for device in jax.devices(platform) if device.process_index == rank] for rank in range(processes)]
    most = min(map(len, owned))
    each, rest = divmod(most * processes if count == "all" else int(count), processes)
    if rest:
        raise InputError(f"{processes} processes cannot share {count} devices equally: use a multiple, or all")
    if each > most:
        remedy = f"set JAX_NUM_CPU_DEVICES={each} before JAX starts" if platform == "cpu" else "use fewer, or all"
        raise InputError(f"{count} devices were asked for, but JAX sees {most * processes}: {remedy}")
    return [device for own in owned for device in own[:each]]


def _find(requested: str) -> jax.Device:
    try:
        return jax.local_devices(backend=requested)[0]
    except RuntimeError as error:
        absent = f"JAX sees no {requested.upper()} here: use device auto"
        raise InputError(_INSTALL_HINT if _gpu_lacks_its_plugin() else absent) from error


def default_device() -> jax.Device:
    default = jax.config.jax_default_device  # type: ignore[attr-defined, unused-ignore]
    return default if isinstance(default, jax.Device) else jax.local_devices(backend=default)[0]


def _gpu_lacks_its_plugin() -> bool:
    has_gpu = shutil.which("nvidia-smi") is not None or Path("/dev/nvidia0").exists()
    return has_gpu and not any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))

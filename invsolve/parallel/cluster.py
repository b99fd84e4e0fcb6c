"""Recognising a launch as several processes, and joining them.

Only environment variables are read. JAX is always told which launcher it is, since its own search may ask the network.
"""

import os
import threading
from typing import Any, NamedTuple

from invsolve.errors import InputError, warn

_ADDRESS = "JAX_COORDINATOR_ADDRESS"
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_FIRST_SPECIAL_STEP = 2**32 - 16  # Slurm numbers a batch script and salloc's shell from here on
_SILENT_SECONDS = 10.0
WAITING = "still waiting for the other processes"


class Launch(NamedTuple):
    method: str  # JAX's name for the launcher
    processes: int
    rank: int


# The first that is present counts: under Slurm, mpirun's processes inherit the variables of its daemons.
_LAUNCHERS = {
    "deactivate": ("JAX_NUM_PROCESSES", "JAX_PROCESS_ID"),
    "ompi": ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    "slurm": ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
}


def launch() -> Launch | None:
    """How this process was started, if as one of several."""
    for method, (count, rank) in _LAUNCHERS.items():
        if os.environ.get(count):
            if method == "slurm" and _is_in_slurm_shell():
                return None
            found = Launch(method, _number(count), _number(rank))
            if found.rank >= found.processes:
                raise InputError(f"{rank} must be less than {count}, but they are {found.rank} and {found.processes}")
            return found if found.processes > 1 else None
    if os.environ.get(_ADDRESS):
        raise InputError(f"{_ADDRESS} is set: set JAX_NUM_PROCESSES and JAX_PROCESS_ID too, or use devices 1")
    return None


def _is_in_slurm_shell() -> bool:
    """A shell or a batch script has the variables of a whole step, but what it runs is one process.

    An `srun` from within the shell hands on its `SLURM_PTY_PORT`, so a task is known by its process number.
    """
    if os.environ.get("SLURM_TASK_PID") == str(os.getpid()):
        return False
    step = os.environ.get("SLURM_STEP_ID", "0")
    return "SLURM_PTY_PORT" in os.environ or not step.isdecimal() or int(step) >= _FIRST_SPECIAL_STEP


def join() -> None:
    """Meet the launch's other processes, unless there are none or the caller has done so."""
    import jax

    if jax.distributed.is_initialized() or (found := launch()) is None:
        return
    arguments = _arguments(found)
    # That service swallows SIGTERM, which is how a scheduler ends a job.
    jax.config.update("jax_enable_preemption_service", False)
    # Only the first process fills that cache. Under JAX 0.12 its cached code and the others' fresh code deadlock.
    jax.config.update("jax_enable_compilation_cache", False)
    count = _LAUNCHERS[found.method][0]
    note = f"{WAITING}, as {count} is {found.processes}: if this one was started alone, end it and use devices 1"
    reminder = threading.Timer(_SILENT_SECONDS, warn, [note])
    reminder.start()
    try:
        jax.distributed.initialize(num_processes=found.processes, process_id=found.rank, **arguments)
    except (RuntimeError, ValueError, KeyError) as error:  # the last two: the launcher's variables are incomplete
        reason = str(error).splitlines()[0]
        raise InputError(f"cannot join the other processes: {reason}; to run alone, use devices 1") from error
    finally:
        reminder.cancel()


def _arguments(found: Launch) -> dict[str, Any]:
    address, arguments = os.environ.get(_ADDRESS), dict[str, Any](cluster_detection_method=found.method)
    if found.method == "ompi" and "OMPI_MCA_orte_hnp_uri" not in os.environ:  # Open MPI 5 names no first host
        arguments["cluster_detection_method"] = "deactivate"
        if not os.environ.get("JAX_LOCAL_DEVICE_IDS"):
            arguments["local_device_ids"] = [_number("OMPI_COMM_WORLD_LOCAL_RANK")]
    if not address and arguments["cluster_detection_method"] != "deactivate":
        return arguments
    host, _, port = (address or "").rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"set {_ADDRESS} to HOST:PORT, the first process's host and a free port on it")
    if host in _LOOPBACK:  # JAX would listen on every interface
        arguments["coordinator_bind_address"] = address
    return arguments | {"coordinator_address": address}


def _number(variable: str) -> int:
    value = os.environ.get(variable, "")
    if not value.isdecimal():
        raise InputError(f"the environment variable {variable} must be a whole number, but is {value or 'not set'}")
    return int(value)

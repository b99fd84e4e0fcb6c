"""How much memory the device has, and how much of it one large array may take."""

from invsolve.problem.footprint import host_bytes
from invsolve.solvers.devices import default_device

_SHARE = 4


def device_bytes() -> int:
    return (default_device().memory_stats() or {}).get("bytes_limit") or host_bytes()


def working_bytes() -> int:
    return device_bytes() // _SHARE

"""The limits that a container or a batch job puts on this process, through Linux's control groups."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIP, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit() -> float:
    """In bytes. Infinite if there is none."""
    names = "memory.max", "memory.limit_in_bytes"
    return min((size for group in _groups("memory") for size in _numbers(group, *names)), default=math.inf)


def cpu_quota() -> float:
    """In whole cores, rounded up. Infinite if there is none."""
    shares = (_numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for group in _groups("cpu"))
    return min((math.ceil(share[0] / share[1]) for share in shares if len(share) == 2), default=math.inf)


def available_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(allowed, cpu_quota()))


def _groups(controller: str) -> Iterator[Path]:
    """The folder of this process's group and of each above it, since all their limits hold.

    A container may see its own group at the top, and none of the folders that lead to it.
    """
    with contextlib.suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # version 2 names none
                top, group = _MOUNT / controller if controllers else _MOUNT, PurePosixPath(name.lstrip("/"))
                yield from (top / each for each in (group, *group.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """In those of the files that exist. "max" and −1, which mean no limit, are left out."""
    words = []
    for name in names:
        with contextlib.suppress(OSError):
            words += (group / name).read_bytes().split()
    return [int(word) for word in words if word.isdigit()]

"""How much memory the device has, and how much of it one large array may take."""

import platform
import zlib

import numpy as np

from invsolve.parallel.devices import default_device
from invsolve.parallel.sharding import from_every_host, shares
from invsolve.problem.footprint import host_bytes

_SHARE = 4


def device_bytes() -> int:
    """Of several devices the least, so that all processes choose alike. CPU devices divide their host's memory."""
    own = (default_device().memory_stats() or {}).get("bytes_limit")
    if shares() == 1:
        return own or host_bytes()
    sizes, hosts = from_every_host([own or host_bytes(), zlib.crc32(platform.node().encode())]).T
    return int(np.min(sizes if own else sizes // np.sum(hosts == hosts[:, None], axis=1)))


def working_bytes() -> int:
    return device_bytes() // _SHARE

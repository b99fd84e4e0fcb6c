"""How much memory the device has, and how much of it one large array may take."""

import math
import platform
import zlib

import numpy as np

from invsolve.parallel.devices import default_device
from invsolve.parallel.sharding import from_every_host, shares
from invsolve.problem.footprint import WORKING_SHARE, host_bytes

_VALUES_IN_CACHE, _VALUES_TO_FILL_A_GPU = 2**16, 2**23


def device_bytes() -> int:
    """Of several devices the least, so that all processes choose alike. CPU devices divide their host's memory."""
    own = (default_device().memory_stats() or {}).get("bytes_limit")
    if shares() == 1:
        return own or host_bytes()
    sizes, hosts = from_every_host([own or host_bytes(), zlib.crc32(platform.node().encode())]).T
    return int(np.min(sizes if own else sizes // np.sum(hosts == hosts[:, None], axis=1)))


def working_bytes() -> int:
    return device_bytes() // WORKING_SHARE


def batch_size(count: int, values: int) -> int:
    """How many of `count` arrays, of so many values each, to work on together. The batches come out nearly equal."""
    ideal = _VALUES_IN_CACHE if default_device().platform == "cpu" else _VALUES_TO_FILL_A_GPU
    return math.ceil(count / math.ceil(count / max(ideal // values, 1)))

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from invsolve.kernels import bridge
from invsolve.kernels.cores import current_core, leave_core

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a thread choose its cores")


@pytest.fixture(scope="module")
def moves():
    """Whether a new thread that may use these cores leaves its own, and which it may use afterwards."""
    bridge._register("cpu")

    @numba.njit
    def leave():
        before = current_core()
        leave_core(before)
        return current_core() != before

    def run(cores):
        os.sched_setaffinity(0, cores)
        return np.median([leave() for _ in range(21)]), os.sched_getaffinity(0)

    with ThreadPoolExecutor(1) as pool:
        yield lambda cores: pool.submit(run, cores).result()


@pytest.mark.parametrize("count", [1, 2])
def test_a_thread_leaves_its_core_if_it_can_and_keeps_its_freedom(moves, count):
    cores = set(sorted(os.sched_getaffinity(0))[:count])
    if len(cores) < count:
        pytest.skip("there is only one core")
    assert moves(cores) == (count > 1, cores)

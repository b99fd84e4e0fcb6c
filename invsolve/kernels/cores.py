"""Moving a helper thread off the core of the thread that woke it.

Linux often wakes it there, and leaves the two to share that core until its next tick, some milliseconds later.
On other systems the slots of these functions are empty, and nothing is done.
"""

import numpy as np

from invsolve.kernels import plan
from invsolve.kernels.native import call, inlined, published, stack_words

SYSTEM_FUNCTIONS = {
    plan.GET_CORE: "sched_getcpu",
    plan.GET_AFFINITY: "sched_getaffinity",
    plan.SET_AFFINITY: "sched_setaffinity",
}
_MASK_BYTES = 8 * plan.WIDTH


@inlined
def current_core() -> int:
    """−1 if it is not known."""
    function = published(plan.GET_CORE)
    return int(np.int32(call(function, (0,)))) if function else -1


@inlined
def leave_core(core: int) -> None:
    """If this thread is on it and may use another. Afterwards it may again run wherever it could before."""
    if not 0 <= core < 8 * _MASK_BYTES or current_core() != core:
        return
    mask = stack_words()
    if np.int32(call(published(plan.GET_AFFINITY), (0, _MASK_BYTES, mask))) == 0:
        allowed = mask[core // 64]
        mask[core // 64] = allowed & ~(1 << core % 64)
        call(published(plan.SET_AFFINITY), (0, _MASK_BYTES, mask))
        mask[core // 64] = allowed
        call(published(plan.SET_AFFINITY), (0, _MASK_BYTES, mask))

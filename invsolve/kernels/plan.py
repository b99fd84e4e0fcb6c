"""A plan: the kernel calls that make up one XLA custom call, as a table of integers.

All decisions are taken in Python while JAX compiles. At run time a native handler only walks the
table. Kernels and buffers appear in it by number and never by address, so a compiled program stays
valid in JAX's persistent cache.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# The columns of the table. A call's arguments follow them, buffers first.
KERNEL, BLOCKS, THREADS, EARLY, FIRST_TASK, AFTER_TASKS, BUFFERS, ARGUMENTS = range(8)
WIDTH = 40

# Addresses of native functions in this process. The handlers own the first few slots.
functions = np.zeros(4096, np.int64)
HELPER, YIELD, GET_CORE, GET_AFFINITY, SET_AFFINITY, LAUNCH = range(6)
_free_slots = iter(range(LAUNCH + 1, len(functions)))
_lock = threading.Lock()


def publish(address: int) -> int:
    """Give a kernel the number by which plans name it."""
    with _lock:
        slot = next(_free_slots)
    functions[slot] = address
    return slot


@dataclass(frozen=True)
class Call:
    """One kernel, run for `blocks` independent blocks.

    `threads` is the size of a block on a GPU, and on a CPU how many threads should work on the plan.
    A GPU may start an `early` call before the previous one ends, so its kernel must do the waiting.

    The kernel receives the addresses of `buffers` (inputs are numbered first, then outputs) and
    then `numbers`, each as an int64 or a float64.
    """

    kernel: int
    buffers: Sequence[int]
    numbers: Sequence[int | float]
    blocks: int
    threads: int = 1
    early: bool = False


# The calls of a phase may run at once. Phases run in order.
Plan = Sequence[Sequence[Call]]


def encode(plan: Plan) -> np.ndarray:
    table = np.zeros((sum(map(len, plan)), WIDTH), np.int64)
    rows = iter(table)
    tasks = 0
    for phase in plan:
        earlier = tasks
        for call in phase:
            words = [np.float64(n).view(np.int64) if isinstance(n, float) else n for n in call.numbers]
            header = [call.kernel, call.blocks, call.threads, call.early, tasks, earlier, len(call.buffers)]
            row = [*header, *call.buffers, *words]
            next(rows)[: len(row)] = row
            tasks += call.blocks
    return table.ravel()

"""A team of threads: one leads through the algorithm, and the others help with its larger passes.

A stage does one job on a range of slabs. A pass takes several stages down a level together, each a
few slabs behind the one before, so that they share one trip through memory. Threads take a band of
slabs each, which narrows from stage to stage, and then the wedges left between the bands. A routine
is a list of passes. No value depends on how a pass is cut up.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from invsolve.kernels import plan
from invsolve.kernels.cpu.multigrid.levels import LEVEL_BYTES, Level
from invsolve.kernels.native import (
    call,
    compile_function,
    exchange,
    fetch_add,
    inlined,
    pause,
    peek,
    pointer,
    published,
    struct_at,
    tuple_at,
)

_UNCLAIMED, _DONE, _DISMISSED = range(3)
_ADDRESSES = "workspace levels program tables shares source solution slab_faces row_faces x_faces leak pass_address"
TEAM = np.dtype(
    [
        ("counters", np.int64, 8),  # a cache line to themselves
        *((name, np.int64) for name in (*_ADDRESSES.split(), "wedges")),
        *((name, np.float64) for name in ("factor", "cycle_scale")),  # what the leader tells the stages
    ]
)
TEAM_BYTES = 256
HELP = -1  # in place of a routine


class Stage(NamedTuple):
    """`kernel(team, level, option, low, high)`, which may read `lag` less that of an earlier stage slabs around."""

    kernel: int
    option: int = 0
    lag: int = 0


class Pass(NamedTuple):
    """In a program, its `stages` follow it. It moves `stride` slabs at a time."""

    stages: int
    level: int
    bands: int
    stride: int
    depth: int
    descending: int


_STAGE_BYTES, _PASS_BYTES = 8 * len(Stage._fields), 8 * len(Pass._fields)


def encode(routines: Sequence[Sequence[tuple[Pass, Sequence[Stage]]]]) -> list[int]:
    """A program: where each routine starts, then the routines, each ended by a pass with no stages."""
    words = [0] * len(routines)
    for number, routine in enumerate(routines):
        words[number] = 8 * len(words)
        for header, stages in routine:
            words += [*header, *(word for stage in stages for word in stage)]
        words += [0] * len(Pass._fields)
    return words


def compile_stage(function: Callable[[Any, int, int, int, int], int], *variant: object) -> int:
    signature = numba.int64(numba.from_dtype(TEAM), *[numba.int64] * 4)
    return plan.publish(compile_function(signature, function, *variant).address)


@inlined
def open_stage(team: Any, level_address: int) -> tuple[Any, Any]:
    """The workspace and the level."""
    return pointer(team.workspace, np.float32), tuple_at(level_address, Level)


@inlined
def _run_part(team_address: int, part: int) -> None:
    team = struct_at(team_address, TEAM)
    header = tuple_at(team.pass_address, Pass)
    level_address = team.levels + header.level * LEVEL_BYTES
    slabs = tuple_at(level_address, Level).slabs
    low, high = slabs * part // header.bands, slabs * (part + 1) // header.bands
    low_slope, high_slope, stride = int(part > 0), -1, header.stride
    if team.wedges:
        low, low_slope, high_slope = high, -1, 1
    elif part == header.bands - 1:
        high, high_slope = slabs, 0
    for lead in range(low, high + (high_slope + 1) * header.depth, stride):
        for number in range(header.stages):
            kernel, option, lag = tuple_at(team.pass_address + _PASS_BYTES + number * _STAGE_BYTES, Stage)
            first, end = max(lead - lag, low + low_slope * lag), min(lead - lag + stride, high + high_slope * lag)
            if header.descending:
                first, end = slabs - end, slabs - first
            if first < end:
                call(published(kernel), (team_address, level_address, option, first, end))


@inlined
def _take_part(team_address: int) -> bool:
    """Do one part of the current pass, if any is left."""
    counters = pointer(team_address, np.int64)
    left = fetch_add(counters, _UNCLAIMED, -1) if peek(counters, _UNCLAIMED) > 0 else 0
    if left > 0:
        _run_part(team_address, left - 1)
        fetch_add(counters, _DONE, 1)
    return left > 0


def _serve(team_address: int, routine: int) -> int:
    """Lead the team through a routine or, given none, help until dismissed.

    The leader takes whatever parts nobody else has, so it never waits for a thread that has not started.
    """
    team, counters = struct_at(team_address, TEAM), pointer(team_address, np.int64)
    if routine == HELP:
        _work_until(team_address, _DISMISSED, 1)
        return 0
    team.pass_address = team.program + pointer(team.program, np.int64)[routine]
    while tuple_at(team.pass_address, Pass).stages:
        header = tuple_at(team.pass_address, Pass)
        for wedges in range(2 if header.bands > 1 and header.depth > 0 else 1):
            team.wedges, counters[_DONE] = wedges, 0
            exchange(counters, _UNCLAIMED, header.bands - wedges)
            _work_until(team_address, _DONE, header.bands - wedges)
        team.pass_address += _PASS_BYTES + header.stages * _STAGE_BYTES
    return 0


@inlined
def _work_until(team_address: int, counter: int, goal: int) -> None:
    spins = 0
    while peek(pointer(team_address, np.int64), counter) < goal:
        spins = 0 if _take_part(team_address) else pause(spins)


@inlined
def dismiss(team_address: int) -> None:
    exchange(pointer(team_address, np.int64), _DISMISSED, 1)


@functools.cache
def server() -> int:
    """The number of `serve(team, routine)`."""
    return plan.publish(compile_function("int64(int64, int64)", _serve).address)

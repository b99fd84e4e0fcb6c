"""About how much memory a problem needs. It is worked out from counts alone, before anything large exists."""

import contextlib
import math
import os

from invsolve.errors import InputError
from invsolve.problem.cgroups import memory_limit
from invsolve.problem.checks import describe_shape

MOST_EXACT = 6000  # readings that dense algebra in data space takes: its matrices grow with their square
FEW_ADJOINTS = 500  # fields that even a matrix-free fit keeps
_SAMPLE_RANGE, _SAMPLE_ENTRIES = (64, 1500), 50_000_000
SOLVING_PROGRAM, _FITTING_PROGRAM = 0.5e9, 0.85e9  # bytes: Python, JAX and its compiler
WORKING_SHARE = 4  # one large array may take one part in so many of a device's memory
_ROWS_IN_A_BLOCK = 256
FIELDS_IN_A_BATCH = 10  # for each source that is being solved for
_FIELDS_PER_SOLVE, _FIELDS_PER_EXPERIMENT = 25, 7
_FIELDS_PER_FIT, _KEPT_PER_EXPERIMENT = 80, 4  # besides a solve's, a fit keeps those of a few points
_FIELDS_PER_PORT, _COPIES_OF_A_BLOCK = 4, 3
_DENSE_MATRICES = 5
_COPIES_OF_SAMPLES = 4  # on their way to the file
_UNKNOWN_MEMORY = 16 * 2**30


def host_bytes() -> int:
    """The machine's memory, or the limit of its container or batch job."""
    total = _UNKNOWN_MEMORY
    with contextlib.suppress(AttributeError, ValueError):
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return int(min(total, memory_limit()))


def least_bytes(shape: tuple[int, ...], experiments: int = 1, fitting: bool = False) -> float:
    each = _FIELDS_PER_EXPERIMENT + _KEPT_PER_EXPERIMENT * fitting
    fields = (_FIELDS_PER_FIT if fitting else _FIELDS_PER_SOLVE) + each * (experiments - 1)
    return (_FITTING_PROGRAM if fitting else SOLVING_PROGRAM) + 8.0 * math.prod(shape) * fields


def sample_size(cells: int, adjoints: int, room: int) -> int:
    """How many readings stand in for all in a matrix-free fit that has `room` for so many fields."""
    fewest, most = _SAMPLE_RANGE
    if adjoints <= min(FEW_ADJOINTS, room):
        return most
    return min(max(_SAMPLE_ENTRIES // cells, fewest), most, room // 2)  # each needs up to two fields of its own


def jacobian_bytes(shape: tuple[int, ...], experiments: int, sensors: int, readings: int, available: int) -> float:
    """The most that a fit to points uses beyond that. Each part makes do with its share of what is `available`."""
    field = 8.0 * math.prod(shape)
    room = int(available / WORKING_SHARE / field)
    if readings > MOST_EXACT or sensors > room:  # matrix-free
        readings = min(readings, sample_size(math.prod(shape), sensors, room))
        sensors = min(sensors, readings)
    kept = max(copies * readings for copies in range(3) if copies * readings <= room)  # J, and J C
    rows = kept + min(_COPIES_OF_A_BLOCK * min(readings, _ROWS_IN_A_BLOCK), room)
    # These two and the experiments' solves take turns.
    passing = max(rows, min(FIELDS_IN_A_BATCH * sensors, room)) - _FIELDS_PER_EXPERIMENT * experiments
    held = 2 * sensors  # at the estimate, and where the preconditioner was built
    return field * (held + max(passing, 0)) + 8.0 * _DENSE_MATRICES * readings**2


def require_room(
    shape: tuple[int, ...], experiments: int, fitting: bool, available: int, place: str, besides: float = 0
) -> None:
    needed = least_bytes(shape, experiments, fitting) + besides
    if needed > available:
        several = f" in {experiments} experiments" if experiments > 1 else ""
        remedy = "use a coarser grid, or fewer experiments" if experiments > 1 else "use a coarser grid"
        raise InputError(
            f"{describe_shape(shape)} points{several} need about {needed / 1e9:,.1f} GB, and {place} has "
            f"{available / 1e9:,.1f} GB: {remedy}"
        )


def shifted_bytes(shape: tuple[int, ...], shifts: int, ports: int) -> float:
    """What a transient problem adds: a field for each shift and each port."""
    return 8.0 * math.prod(shape) * _FIELDS_PER_PORT * shifts * ports


def require_room_for_shifts(shape: tuple[int, ...], shifts: int, sources: int, available: int) -> None:
    if (needed := shifted_bytes(shape, shifts, sources)) > available:
        raise InputError(
            f"{describe_shape(shape)} points for {sources} wells or electrodes and {shifts} shifts need about "
            f"{needed / 1e9:,.1f} GB, and there are {available / 1e9:,.1f} GB: use a coarser grid, or fewer of them"
        )


def require_room_for_samples(shape: tuple[int, ...], samples: int) -> None:
    most = host_bytes() // (8 * _COPIES_OF_SAMPLES * math.prod(shape))
    if samples > most:
        raise InputError(f"{samples:,} samples would not fit in this machine's memory: ask for at most {most:,}")

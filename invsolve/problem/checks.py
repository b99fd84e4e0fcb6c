"""Checks on single values, each raising an InputError that names the value, and phrases for such messages."""

import difflib
import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.problem.labelled import in_grid_order


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def require_count(name: str, value: object, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number, at least {minimum}, not {value!r}")
    if int(value) >= 2**63:
        raise InputError(f"{name} is too large: it must be below 2⁶³")


def require_finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def require_positive(name: str, value: object) -> None:
    if require_finite(name, value) <= 0:
        raise InputError(f"{name} must be positive, not {value!r}")


def describe_shape(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape)) or "a single number"


def describe_number(value: float | None, style: str = ".4g") -> str:
    return "not available" if value is None else format(value, style)


def require_shape(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape == expected:
        return
    order = "rows are y, columns are x" if len(expected) == 2 else "the order is z, y, x"
    verdict = ", so it looks transposed" if shape == expected[::-1] else ""
    raise InputError(f"{name} is {describe_shape(shape)} but the grid is {describe_shape(expected)}{verdict} ({order})")


def frozen_array(name: str, value: Any, kinds: str = "fiu") -> np.ndarray:
    """A read-only copy in float64, with NaN for masked entries. A labelled field is put in the grid's order."""
    value, _ = in_grid_order(name, value)
    try:
        array = np.ma.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array") from error
    if array.dtype.kind not in kinds:
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    values = np.array(np.ma.filled(array.astype(float), np.nan))
    values.flags.writeable = False
    return values


def suggestion(word: str, known: Collection[str]) -> str:
    """The end of a message about a name that is not among the `known` ones."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f"did you mean {by_lower_case[nearest[0]]!r}?"
    return f"use one of {listed(list(known), 20)}"


def listed(items: Sequence[object], most: int) -> str:
    """Such as "a, b and 3 more"."""
    shown = ", ".join(map(str, items[:most]))
    return f"{shown} and {len(items) - most} more" if len(items) > most else shown

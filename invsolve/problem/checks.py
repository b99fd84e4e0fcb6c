"""Checks on single values, each raising an InputError that names the value."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from invsolve.errors import InputError


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def require_count(name: str, value: object, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number, at least {minimum}, not {value!r}")


def require_finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def require_positive(name: str, value: object) -> None:
    if require_finite(name, value) <= 0:
        raise InputError(f"{name} must be positive, not {value!r}")


def describe_shape(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape)) or "a single number"

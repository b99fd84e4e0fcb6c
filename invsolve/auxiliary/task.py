"""What each model hands to `fit`: a loss to minimise, and a way to read the outcome."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jax import Array

from invsolve.auxiliary.options import ModelOptions
from invsolve.errors import InputError
from invsolve.inference.methods.descent import Model, Report
from invsolve.parallel.memory import device_bytes
from invsolve.problem.checks import describe_shape
from invsolve.problem.footprint import SOLVING_PROGRAM
from invsolve.problem.grid import Grid


@dataclass
class Outputs:
    """A model's part of the result. `grid` is the one that its fields lie on, if any."""

    summary: dict[str, Any]
    grid: Grid | None = None
    warnings: list[str] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    dimensions: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def add(self, group: str, arrays: Mapping[str, Any], axes: Mapping[str, np.ndarray] | None = None) -> None:
        """Arrays that lie on the coordinates `axes`, or without them on the grid."""
        if axes is None:
            axes = dict(zip(self.grid.axes, self.grid.coordinates, strict=True)) if self.grid else {}
        named = {f"{group}/{name}": np.asarray(values) for name, values in arrays.items()}
        self.arrays |= {**axes, **named}
        self.dimensions |= dict.fromkeys(named if axes else (), tuple(axes))


@dataclass(frozen=True)
class Task:
    """The truth behind synthetic data is known to `outputs` alone, so that training cannot see it."""

    model: Model
    outputs: Callable[[Any, Report], Outputs]  # from the fitted parameters and their report
    start_from: Callable[[Mapping[str, np.ndarray]], Any]  # the `parameters` of an earlier result
    tolerance: float = 0.0  # on the gradient's norm
    shortfall: Callable[[Any], Array] | None = None  # a network's largest ratio of an error to its goal
    adam: tuple[float, float] | None = None  # a network's rate, and the steps until it has halved
    loss_noise: float = 0.0
    loss_offset: float = 0.0  # turns the loss that is minimised into the one that is reported
    backend: str = "jax"
    data: tuple[np.ndarray, ...] = ()  # as it was read


def require_memory(options: ModelOptions, array_bytes: int, remedy: str = "a smaller n") -> None:
    """The models' estimates of `array_bytes` are fitted to peaks on a CPU."""
    needed, available = SOLVING_PROGRAM + array_bytes, device_bytes()
    if needed > available:
        raise InputError(
            f"this {options.model} fit needs about {needed / 1e9:,.1f} GB, and the device has "
            f"{available / 1e9:,.1f} GB: use {'less data' if getattr(options, 'data', None) else remedy}"
        )


def stored(parameters: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    if name not in parameters or parameters[name].shape != shape:
        raise InputError(f"start has no {name} that is {describe_shape(shape)}: give a result of the same size")
    return parameters[name]


def relative_error(estimate: Any, truth: Any) -> float:
    return float(np.linalg.norm(np.subtract(estimate, truth)) / np.linalg.norm(truth))

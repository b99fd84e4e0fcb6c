"""What each auxiliary model hands to `fit`: something to train, and a way to read the outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from invsolve.errors import InputError
from invsolve.inference.descent import Point
from invsolve.inference.model import Parameters
from invsolve.inference.training import Training
from invsolve.io.hdf5 import Dimensions
from invsolve.models.networks import Layer, Networks
from invsolve.problem.checks import describe_shape
from invsolve.problem.grid import Grid


@dataclass(frozen=True)
class Findings:
    """`arrays` has the names of the result file. `grid` is the one that its fields lie on, if any."""

    arrays: Mapping[str, np.ndarray]
    summary: Mapping[str, Any]
    dimensions: Dimensions = field(default_factory=dict)
    grid: Grid | None = None
    cautions: Sequence[str] = ()


@dataclass(frozen=True)
class Case:
    """The truth of a synthetic case is known to `findings` alone, so that training cannot see it."""

    training: Training
    findings: Callable[[Point], Findings]
    start_from: Callable[[Mapping[str, np.ndarray]], Parameters]  # the `parameters` of an earlier result
    backend: str = "jax"
    loss_offset: float = 0.0  # turns the loss that is minimised into the one that is reported
    data: tuple[np.ndarray, ...] = ()  # as it was read


def network_arrays(names: Sequence[str], networks: Networks) -> dict[str, np.ndarray]:
    return {
        f"parameters/{name}/{part}_{number}": np.asarray(values)[index]
        for index, name in enumerate(names)
        for number, layer in enumerate(networks)
        for part, values in layer._asdict().items()
    }


def network_axes(arrays: Mapping[str, np.ndarray]) -> tuple[dict[str, np.ndarray], dict[str, tuple[str, ...]]]:
    """Coordinates and dimensions for `network_arrays`, which xarray wants. Layer i leads from units_i to the next."""
    axes: dict[str, np.ndarray] = {}
    dimensions = {}
    for name, values in arrays.items():
        layer = int(name.rpartition("_")[2])
        dimensions[name] = (f"units_{layer + 1}", f"units_{layer}")[: values.ndim]
        axes.update(zip(dimensions[name], map(np.arange, values.shape), strict=True))
    return axes, dimensions


def stored_networks(names: Sequence[str], like: Networks, parameters: Mapping[str, np.ndarray]) -> Networks:
    """The inverse of `network_arrays`."""
    if len(parameters) != len(network_arrays(names, like)):
        raise InputError("start has networks of another depth: give the depth that it had")

    def stacked(part: str, number: int) -> Any:
        values = getattr(like[number], part)
        found = [stored(parameters, f"{name}/{part}_{number}", values.shape[1:]) for name in names]
        return np.array(found, values.dtype)

    return tuple(Layer(*(stacked(part, number) for part in Layer._fields)) for number in range(len(like)))


def stored(parameters: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    if name not in parameters or parameters[name].shape != shape:
        raise InputError(f"start has no {name} that is {describe_shape(shape)}: give a result of the same size")
    return parameters[name]


def relative_error(estimate: Any, truth: Any) -> float:
    return float(np.linalg.norm(np.subtract(estimate, truth)) / np.linalg.norm(truth))

"""What each auxiliary model hands to `fit`: something to train, and a way to read the outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from invsolve.inference.descent import Point
from invsolve.inference.training import Training
from invsolve.io.hdf5 import Dimensions
from invsolve.models.networks import Networks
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
    backend: str = "jax"
    loss_offset: float = 0.0  # turns the loss that is minimised into the one that is reported


def network_arrays(names: Sequence[str], networks: Networks) -> dict[str, np.ndarray]:
    return {
        f"parameters/{name}/{part}_{number}": np.asarray(values)[index]
        for index, name in enumerate(names)
        for number, layer in enumerate(networks)
        for part, values in layer._asdict().items()
    }


def relative_error(estimate: Any, truth: Any) -> float:
    return float(np.linalg.norm(np.subtract(estimate, truth)) / np.linalg.norm(truth))

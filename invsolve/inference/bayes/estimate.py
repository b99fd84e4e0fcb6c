"""What a fit to readings takes, and what it gives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from invsolve.problem.prior import Prior


class Observations(NamedTuple):
    value: np.ndarray
    sigma: np.ndarray | None
    baseline: np.ndarray | None
    used: np.ndarray  # False where held out


class Method(NamedTuple):
    optimizer: str
    steps: int
    loss: str
    samples: int
    seed: int


class Uncertainty(NamedTuple):
    std: np.ndarray
    samples: np.ndarray | None
    leverage: np.ndarray  # how far each reading pulls its own prediction, from 0 to 1
    doubt: np.ndarray | None  # the variance of each held-out prediction, over its sigma²


@dataclass(frozen=True)
class Estimate:
    theta: np.ndarray
    fields: np.ndarray  # u − level
    observed: np.ndarray  # after any baseline
    predicted: np.ndarray
    sigma: np.ndarray
    weight: np.ndarray  # of each reading: under 1 where the misfit discounts it, and 0 where it is held out
    status: str
    cost: float
    prior: Prior  # with every choice filled in
    rounds: int  # of choosing the prior
    settled: bool
    at_noise_floor: bool
    on_bounds: int  # how many parameters
    matrix_free: bool
    uncertainty: Uncertainty | str  # or why there is none
    history: dict[str, np.ndarray]

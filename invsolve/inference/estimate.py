"""What a fit takes, and what it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from invsolve.inference.forward import Forward, Response, Unknowns
from invsolve.priors.family import Family
from invsolve.problem.prior import Prior
from invsolve.status import Status


class Observations(NamedTuple):
    value: np.ndarray
    sigma: np.ndarray | None  # None to have it estimated
    used: np.ndarray  # False where held out, or missing
    noise_floor: float = 0.0  # the least sigma that the solver resolves
    repeated: np.ndarray | bool = False  # copies of earlier readings
    sound: np.ndarray | bool = True  # False for a gross error, which must not set the scale of the noise
    alike: np.ndarray | None = None  # one label for readings that the model can hardly tell apart
    may_grow: bool = False  # whether `sigma` is only the least that the noise can be
    own_sigma: np.ndarray | None = None  # where `sigma` is None: NaN, but for the readings that keep their own


class ModelError(Protocol):
    """An unknown that stands for the model's own error. It has an independent prior about 0, and acts linearly."""

    @property
    def name(self) -> str: ...

    def effect(self, values: np.ndarray) -> np.ndarray:
        """What it adds to each reading."""

    def fitted(self, readings: np.ndarray, precision: np.ndarray, std: float) -> np.ndarray:
        """Its likeliest values, were these readings its effect plus noise."""


class Pace(NamedTuple):
    """How carefully a fit goes. In the cost, one posterior standard deviation along any direction is ½."""

    tolerance: float = 2e-3  # the gain in cost at which it stops
    rough: float = 5.0  # the same, for a fit between two choices of the prior
    settled: float = 0.3  # a gain in the prior's log likelihood that means nothing
    sample: int = 1500  # the most readings that the prior is chosen from
    readings_per_iteration: int = 8  # a new preconditioner costs as much as one iteration for each so many
    eases_in: bool = False  # whether the first linearisation is too poor to choose from


class InverseProblem(NamedTuple):
    """The "spectral" `preconditioner` needs a `FieldModel` under the smooth prior."""

    forward: Forward
    data: Observations
    priors: dict[str, Family]  # one for each unknown
    preconditioner: str = "data-space"
    model_error: ModelError | None = None
    pace: Pace = Pace()


class Start(NamedTuple):
    """An earlier estimate, and a first guess of weight · sigma²."""

    unknowns: Unknowns
    alpha: float | None = None


class Level(NamedTuple):
    """What the data says of an unknown's average."""

    std: float
    pull: float  # on the prior's mean, in standard errors


class Rank(NamedTuple):
    """Of error bars that come from weighted sums of the readings."""

    sums: int
    is_enough: bool


class Uncertainty(NamedTuple):
    std: Unknowns
    unbounded_std: Unknowns
    samples: Unknowns | None = None
    leverage: np.ndarray | None = None  # how far each reading pulls its own prediction, from 0 to 1
    held_out_variance: np.ndarray | None = None  # of each held-out prediction, over its sigma²
    levels: Mapping[str, Level] = {}
    mixture: Sequence[Mapping[str, Any]] = ()  # the priors that it averages over, as records
    rank: Rank | None = None


@dataclass(frozen=True)
class Estimate:
    unknowns: Unknowns
    response: Response
    optimizer: str
    status: Status
    cost: float
    sigma: np.ndarray
    sigma_source: str
    weight: np.ndarray  # of each reading: under 1 where the misfit discounts it, and 0 where it is not used
    priors: dict[str, Prior]  # with every choice filled in
    rounds: int  # of choosing the prior
    settled: bool
    freedom: float  # how many parameters the data decides; NaN where that is not known
    degrees: dict[str, float]  # of freedom in Student's t, for each unknown whose std rests on a chosen noise
    on_bounds: int  # how many parameters
    matrix_free: bool
    uncertainty: Uncertainty | str  # or why there is none
    history: dict[str, np.ndarray]

"""The hidden pressure of a Reynolds-averaged flow, by physics-informed networks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from invsolve.auxiliary.options import NetworkOptions
from invsolve.errors import InputError
from invsolve.problem.checks import describe_number
from invsolve.problem.choices import OPTIMIZERS
from invsolve.problem.options import DEFAULT_NOISE, option, refuse

WEIGHTINGS = ("fixed", "min-max", "gradient-scale")
SAMPLERS = ("latin-hypercube", "gauss")


@dataclass(frozen=True, kw_only=True)
class Options(NetworkOptions):
    model, position = "flow", 4

    n: int = 400  # collocation points
    optimizer: str = option("adam", among=OPTIMIZERS)
    noise: float = DEFAULT_NOISE
    weighting: str = option(WEIGHTINGS[0], "how the losses are weighed.", WEIGHTINGS)
    alpha: float = option(0.5, "fixed weight of the physics; the data has 1 − α.")
    adapt_every: int = option(10, "steps between changes of the weights.")
    sampler: str = option(SAMPLERS[0], "the collocation points.", SAMPLERS)
    depth: int = option(2, "hidden layers of each network.")
    width: int = option(20, "units in each hidden layer.")

    def check(self, given: Mapping[str, Any]) -> None:
        if not 0 < (alpha := self.alpha) < 1:
            raise InputError(f"alpha must lie between 0 and 1, so that both equations and data count, not {alpha:g}")
        if self.weighting == "fixed":
            refuse(given, ["adapt_every"], "is for weights that adapt: add weighting min-max or gradient-scale")
        else:
            refuse(given, ["alpha"], "is for fixed weights; those that adapt start at 1")
            if self.optimizer == "lbfgs":
                raise InputError("lbfgs needs a loss that stays the same: use optimizer adam, or weighting fixed")
        super().check(given)

    @property
    def work(self) -> int:
        return 100 * self.n * self.depth * self.width**2


def describe(summary: Mapping[str, Any]) -> dict[str, str]:
    points = f"{summary['points']:,} {summary['sampler']} points"
    return {
        "problem": f"the pressure, from {summary['readings']:,} readings of eight other fields",
        "training": f"{summary['weighting']} weights, {points}, depth {summary['depth']}, width {summary['width']}",
        "residuals": ", ".join(f"{name} {value:.2g}" for name, value in summary["residuals"].items()),
        "chi²": describe_number(summary["chi2"]),
        "field errors": ", ".join(f"{name} {value:.2%}" for name, value in summary["field_errors"].items()),
        "relative error": f"{describe_number(summary['relative_error'], '.2%')} (the pressure, means removed)",
    }

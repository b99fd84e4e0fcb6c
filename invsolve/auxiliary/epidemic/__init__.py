"""The consumption policy of an economic SIR model, as two networks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from invsolve.auxiliary.options import NetworkOptions
from invsolve.problem.checks import describe_number
from invsolve.problem.options import option

FORMS = ("exponential", "linear")


@dataclass(frozen=True, kw_only=True)
class Options(NetworkOptions):
    model, position = "epidemic", 3

    n: int = 2500  # states
    form: str = option(FORMS[0], "c = C·exp(−Iφ), or C − Iφ.", FORMS)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        # In the linear form, L-BFGS drives φ onto the flat side of swish, and stays there.
        return super().of({"optimizer": "adam", **given} if given.get("form") == "linear" else given)

    @property
    def work(self) -> int:
        return 20_000 * self.n


def describe(summary: Mapping[str, Any]) -> dict[str, str]:
    euler, bellman = (describe_number(summary[f"{name}_rms"], ".2g") for name in ("euler", "bellman"))
    error = describe_number(summary["relative_error"], ".2%")
    return {
        "problem": f"the policy in the {summary['form']} form, on {summary['points']:,} states",
        "residuals": f"Euler {euler}, Bellman {bellman} (RMS on fresh states)",
        "relative error": f"{error} (RMS of the policy, against the solution on a grid)",
    }

"""How a fit, a solve or a run of chains ended."""

from enum import StrEnum


class Status(StrEnum):
    """Each member equals the string that a result file stores, so `result.status == "converged"` holds."""

    CONVERGED = "converged"
    STEP_LIMIT = "step-limit"
    STALLED = "stalled"
    SOLVER_FAILED = "solver-failed"
    WEIGHT_UNSETTLED = "weight-unsettled"
    UNMIXED = "unmixed"
    INTERRUPTED = "interrupted"

    @property
    def message(self) -> str:
        """What happened and, if anything is wrong, the remedy."""
        return _MESSAGES[self]


_MESSAGES = {
    Status.CONVERGED: "it met its stopping rule",
    Status.STEP_LIMIT: "it reached the limit on steps; allow more",
    Status.STALLED: "no shorter step lowered the cost; try float64, another optimizer, or a tighter prior",
    Status.SOLVER_FAILED: (
        "a solve did not converge: the contrast of κ is too great to resolve, or a value overflowed; "
        "make cells that hardly conduct inactive, check the units, or give the prior bounds"
    ),
    Status.WEIGHT_UNSETTLED: "the choice of weight did not settle; give a weight",
    Status.UNMIXED: "the chains have not mixed; ask for more draws, or a longer warmup",
    Status.INTERRUPTED: "it was interrupted; add resume to go on",
}

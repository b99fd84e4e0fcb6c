"""What the summary of a sample says of its chains."""

from collections.abc import Iterator, Mapping
from typing import Any


def chain_lines(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    thinned = f", one of every {summary['thinning']} steps" if summary["thinning"] > 1 else ""
    yield "status", f"{summary['status']} after {summary['seconds']:.1f} s"
    yield (
        "draws",
        f"{summary['draws']:,} from {summary['chains']} chain(s){thinned}, after {summary['warmup']} of warm-up",
    )
    if summary["draws"]:
        yield (
            "R-hat",
            "undefined, as the chains stood still" if summary["rhat"] is None else f"{summary['rhat']:.3f} at most",
        )
        yield "effective draws", f"{summary['ess']:,.0f} at least, for {summary['gradients']:,} gradients"
        failed = f", {summary['failed_solves']:,} of them as a solve failed" if summary["failed_solves"] else ""
        yield "divergences", f"{summary['divergences']:,}{failed}"
    if summary["chosen"]:
        yield "conditional on", f"the fit's choice of {', '.join(summary['chosen'])}; the draws add no doubt about that"

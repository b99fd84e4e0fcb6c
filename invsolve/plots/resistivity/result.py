"""The figure of a survey's fit or forward solve: the ground's resistivity, and then the readings."""

from pathlib import Path

import numpy as np

from invsolve.io.result import Result
from invsolve.plots.figure import draw_page
from invsolve.plots.resistivity.ground import Ground
from invsolve.plots.resistivity.readings import reading_rows
from invsolve.plots.resistivity.section import ground_of, model_rows

_DISCOUNTED = 0.5  # a reading's weight, under Huber's loss


def plot(result: Result, path: Path) -> None:
    arrays, ground = result.arrays, ground_of(result)
    apparent = {"measured": arrays["data/observed"], "predicted": arrays["data/predicted"]}
    apparent = {name: values for name, values in apparent.items() if np.isfinite(values).all()}
    held = arrays.get("data/held_out", np.array(0)) > 0
    flags = {"held out": held, "discounted": ~held & (arrays.get("data/weight", np.array(1)) < _DISCOUNTED)}
    rows = model_rows(ground, result) + (reading_rows(ground, apparent, flags) if apparent else [])
    title = result.settings["title"] or result.settings.get("inputs", {}).get("survey", "Resistivity survey")
    draw_page(ground.grid, f"{title}\n{_outcome(result)}", rows, path, _notes(ground, result))


def _outcome(result: Result) -> str:
    summary = result.summary
    is_forward = summary.get("command") == "forward"
    parts = [f"forward solve: {result.status}" if is_forward else f"{result.status} after {summary['steps']} steps"]
    for name, scores in (("misfit", summary), ("held out", summary.get("holdout") or {})):
        if scores.get("relative_rms") is not None:
            parts.append(f"{name}: RMS {scores['relative_rms']:.1%}, median {scores['relative_median']:.1%}")
    return "; ".join(parts)


def _notes(ground: Ground, result: Result) -> list[str]:
    if result.summary.get("command") == "forward":
        return []
    if "variance_reduction" not in result.arrays:
        return ["This fit has no error bars, so nothing is faded, even where the data says little."]
    depth = ground.trusted_depth
    trust = f"Trusted to a depth of {depth:.3g} m" if depth else "No depth can be trusted"
    return [f"{trust}. Colours fade where the data says little."]

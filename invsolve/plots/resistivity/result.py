"""The figure of a survey's fit or forward solve: the ground's resistivity, and then the readings."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from invsolve.io.result import Result
from invsolve.plots.charts import history, trace
from invsolve.plots.figure import draw_page
from invsolve.plots.panel import Catalogue, Panel
from invsolve.plots.recovery import describe_effort
from invsolve.plots.resistivity.ground import Ground
from invsolve.plots.resistivity.pseudosection import has_pseudosection
from invsolve.plots.resistivity.readings import reading_panels
from invsolve.plots.resistivity.section import ground_of, ground_panels

_DISCOUNTED = 0.5  # a reading's weight, under Huber's loss


def plot(result: Result, path: Path | None) -> Figure:
    found = _panels(ground := ground_of(result), result)
    layout = [["resistivity"], ["sections", "theta_std"]]
    if has_pseudosection(ground.survey) or "crossplot" not in found:
        layout += [["observed"], ["predicted"], ["residuals"]]
    else:
        layout += [["crossplot", "residuals"]]
    rows = [[panel for name in names for panel in found.get(name, ())] for names in layout]
    title = result.settings["title"] or result.settings.get("inputs", {}).get("survey", "Resistivity survey")
    return draw_page(f"{title}\n{_outcome(result)}", list(filter(None, rows)), path)


def panels(result: Result) -> Catalogue:
    return {name: partial(list, own) for name, own in _panels(ground_of(result), result).items()}


def _panels(ground: Ground, result: Result) -> dict[str, list[Panel]]:
    arrays, found = result.arrays, ground_panels(ground, result)
    for name in found.keys() - {"theta_std"}:
        found[name] = [replace(panel, notes=_notes(ground, result)) for panel in found[name]]
    apparent = {"measured": arrays["data/observed"], "predicted": arrays["data/predicted"]}
    apparent = {name: values for name, values in apparent.items() if np.isfinite(values).all()}
    held = arrays.get("data/held_out", np.array(0)) > 0
    flags = {"held out": held, "discounted": ~held & (arrays.get("data/weight", np.array(1)) < _DISCOUNTED)}
    found |= {name: [panel] for name, panel in reading_panels(ground, apparent, flags).items()}
    found |= {"history": [history(result)]} if "history/loss" in arrays else {}
    return found | ({"trace": [trace(result)]} if "sample_stats/lp" in arrays else {})


def _outcome(result: Result) -> str:
    summary = result.summary
    is_forward = summary.get("command") == "forward"
    parts = [f"forward solve: {result.status}" if is_forward else f"{result.status} after {summary['steps']} steps"]
    if summary.get("command") == "sample":
        parts = [describe_effort(result)]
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

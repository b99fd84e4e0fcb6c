"""The figure that suits a result, or one of its panels by name."""

from pathlib import Path

from matplotlib.figure import Figure

from invsolve.errors import InputError
from invsolve.io.inputs import listed, quoted
from invsolve.io.result import Result
from invsolve.plots import catalogue, forward, pumping, recovery
from invsolve.plots.figure import draw_alone
from invsolve.plots.panel import Catalogue
from invsolve.plots.resistivity import result as resistivity
from invsolve.status import Status


def plot(result: Result, path: Path | None, name: str | None = None) -> Figure:
    if "resistivity" in result.arrays:
        whole, panels = resistivity.plot, resistivity.panels
    elif "data/time" in result.arrays:
        whole, panels = pumping.plot, pumping.panels
    else:
        whole, panels = forward.plot if result.summary.get("command") == "forward" else recovery.plot, catalogue.panels
    if name is None:
        return whole(result, path)
    found = panels(result)
    chosen = found[name]() if name in found else [] if whole is resistivity.plot else catalogue.one_slice(result, name)
    if not chosen:
        raise InputError(f"this result has no panel {quoted(name)}: choose one of {_choices(found, name)}")
    # A panel alone has no line on how the run went, and must not pass for sound if it was not.
    notes = [f"Not converged: the run ended as {result.status}."] * (result.status != Status.CONVERGED)
    return draw_alone(result.settings["title"] or "", chosen, path, notes)


def _choices(found: Catalogue, name: str) -> str:
    """Those for single experiments are spelt out only where one of them was asked for."""
    stem, colon, _ = name.partition(":")
    if colon and (kin := [each for each in found if each.startswith(f"{stem}:")]):
        return listed(kin)
    return ", ".join(dict.fromkeys(f"{each.partition(':')[0]}:EXPERIMENT" if ":" in each else each for each in found))

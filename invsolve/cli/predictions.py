"""The lines of a summary on what the model predicts: samples, flows, the budget and forecasts."""

from collections.abc import Iterator, Mapping
from typing import Any

from invsolve.problem.checks import describe_number, listed

_MOST_BUDGETS, _MOST_TERMS, _MOST_FORECASTS = 3, 8, 12

Summary = Mapping[str, Any]
Lines = Iterator[tuple[str, str]]


def further_lines(summary: Summary) -> Lines:
    for key in ("samples", "flows"):
        if (entry := summary.get(key)) and entry["rms"] is not None:
            quality = f"RMS error {describe_number(entry['rms'])}" + " in θ" * (key == "samples")
            yield key, f"{entry['readings']:,}, with {quality}, chi² {describe_number(entry['chi2'])}"
    for flow in summary.get("flows", {}).get("by_flow", [])[:_MOST_TERMS]:
        name = flow["name"] + f" in {flow['experiment']}" * bool(flow["experiment"]) + ", held out" * flow["held_out"]
        measured = "" if flow["observed"] is None else f", measured {flow['observed']:.4g}"
        yield "flow", f"{name}: {describe_number(flow['predicted'], '.4g')}{measured}"


def budget_lines(summary: Summary) -> Lines:
    """The largest terms first, and none that is zero."""
    budgets, times = summary.get("budget", {}), summary.get("budget_time")
    if not any(isinstance(terms, dict) for terms in budgets.values()):
        budgets, times = {"": budgets}, {"": times}
    for experiment, terms in list(budgets.items())[:_MOST_BUDGETS]:
        if None in terms.values():  # the solve failed
            continue
        when = [experiment, f"at time {times[experiment]:.6g}" if times and times[experiment] is not None else ""]
        label = f"{', '.join(filter(None, when))}: " * any(when)
        for heading, sign in (("inflow", 1), ("outflow", -1)):
            flows = sorted(((sign * flow, name) for name, flow in terms.items() if sign * flow > 0), reverse=True)
            if flows:
                yield heading, label + listed([f"{name} {flow:.4g}" for flow, name in flows], _MOST_TERMS)
    if len(budgets) > _MOST_BUDGETS:
        yield "budget", f"that of {len(budgets) - _MOST_BUDGETS:,} more experiment(s) is in inspect --json"


def forecast_lines(summary: Summary) -> Lines:
    entries = summary.get("forecasts", [])
    for entry in entries[:_MOST_FORECASTS]:
        place = {"samples": "θ's field at ", "flows": "flow through "}.get(entry["kind"], "") + describe_place(entry)
        if entry.get("x_ref") is not None:
            place += f" less {describe_place({axis: entry[f'{axis}_ref'] for axis in 'xyz' if axis in entry})}"
        place += f" in {entry['experiment']}" if entry.get("experiment") and summary["experiments"] > 1 else ""
        place += f" at time {entry['time']:.6g}" if "time" in entry else ""
        ratio = abs(entry["value"]) / entry["std"] if entry["value"] and entry["std"] else 1
        digits = min(max(len(f"{ratio:.0f}") + 2, 4), 12)  # a head of 1,200 m may be known to a centimetre
        value, low, high = (describe_number(entry[key], f".{digits}g") for key in ("value", "low", "high"))
        yield "forecast", f"{place}: {value} (95%: {low} to {high})"
    if len(entries) > _MOST_FORECASTS:
        yield "", "and more: inspect --export FILE.csv --field readings lists them all"


def describe_place(entry: Summary) -> str:
    place = ", ".join(f"{entry[axis]:.8g}" for axis in "xyz" if axis in entry)
    return entry.get("name") or f"({place})"

"""Maps of a result's fields in their own units, and its single numbers in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from invsolve.io.estimates import describe_interval, intervals, term
from invsolve.io.result import Result
from invsolve.io.stored_problem import stored_names
from invsolve.plots.colours import about_zero, logarithmic, pale, sequential, suited
from invsolve.plots.maps import Map
from invsolve.plots.marks import stored_marks
from invsolve.plots.names import abridged
from invsolve.problem.equation import FIELDS, LOGARITHMIC

_MOST_ESTIMATES = 12


def first_unknown(result: Result) -> str | None:
    """The field that θ stands for."""
    return next((name for name in FIELDS if name in stored_names(result)), None)


def unknown_fields(result: Result) -> list[str]:
    """Those that are more than one number."""
    names = stored_names(result)
    return [name for name in FIELDS if name in names and name not in result.summary.get("estimates", {})]


def varying_fields(result: Result) -> list[str]:
    fields = {name: result.arrays[name] for name in FIELDS if name in result.arrays}
    return [name for name, values in fields.items() if np.nanmin(values) < np.nanmax(values)]


def fitted_symbol(result: Result, name: str) -> str:
    _, symbol = term(result.summary, name)
    return f"ln {symbol}" if name in LOGARITHMIC else symbol


def stored_as(result: Result, name: str, statistic: str) -> str:
    """The name of the array, and of the panel, with a field's "std" or "mean"."""
    return f"{'theta' if name == first_unknown(result) else name}_{statistic}"


def field_map(result: Result, name: str) -> Map:
    word, symbol = term(result.summary, name)
    word = "estimated" if "theta_true" in result.arrays and name == first_unknown(result) else word
    return _on_its_scale(result, name, f"{word.capitalize()} {symbol}", result.arrays[name])


def theta_map(result: Result, name: str) -> Map:
    symbol, colours = fitted_symbol(result, name), sequential if name in LOGARITHMIC else suited
    return Map(f"Estimated {symbol}", symbol, result.theta, colours(result.theta), stored_marks(result))


def truth_map(result: Result, name: str) -> Map:
    _, symbol = term(result.summary, name)
    return _on_its_scale(result, name, f"True {symbol}", _in_own_units(name, result.arrays["theta_true"]))


def mean_map(result: Result, name: str) -> Map:
    title = f"Posterior {'geometric ' * (name in LOGARITHMIC)}mean of {term(result.summary, name)[1]}"
    return _on_its_scale(result, name, title, _in_own_units(name, result.arrays[stored_as(result, name, "mean")]))


def error_map(result: Result, name: str) -> Map:
    error, share = result.theta - result.arrays["theta_true"], result.summary["relative_error"]
    label = "ln (estimate / truth)" if name in LOGARITHMIC else "estimate − truth"
    return Map(f"Error ({share:.2%} of the truth)", label, error, about_zero(error))


def std_map(result: Result, name: str, stds: np.ndarray | None = None) -> Map:
    """That of a logarithm is a factor. `stds` holds any others that share the scale."""
    std, (_, symbol) = result.arrays[stored_as(result, name, "std")], term(result.summary, name)
    title, marks, span = f"Uncertainty of {symbol}", stored_marks(result), std if stds is None else np.append(std, stds)
    shown = Map(
        title, "standard deviation", std, sequential(span, "magma_r"), marks, sliced_as=_as_fitted(result, name)
    )
    if name not in LOGARITHMIC:
        return shown
    return shown._replace(label="×/÷ factor (1σ)", values=np.exp(std), colours=logarithmic(np.exp(span), "magma_r"))


def solution_map(result: Result, number: int = 0) -> Map:
    u, title, name = result.arrays["u"], "Contours of u", None
    if "experiment" in result.arrays:
        name = str(result.arrays["experiment"][number])
        u, title = u[number], f"{title} in {abridged(name, 20)}"
    if "data/time" in result.arrays:
        title += ", at the end"
    return Map(title, "u", u, pale(u), stored_marks(result, name), has_contours=True)


def observed_map(result: Result) -> Map:
    observed = result.arrays["data/observed"]
    return Map("Observed u (grey: none)" if np.isnan(observed).any() else "Observed u", "u", observed, suited(observed))


def residual_map(result: Result) -> Map:
    residual, label = result.arrays["data/predicted"] - result.arrays["data/observed"], "predicted − observed"
    if np.isfinite(sigma := result.arrays["data/sigma"]).any():
        residual, label = residual / sigma, f"({label}) / σ"
    return Map("Data residual", label, residual, about_zero(residual))


def _as_fitted(result: Result, name: str) -> np.ndarray:
    values = result.arrays[name]
    return np.log(values) if name in LOGARITHMIC and np.nanmin(values) > 0 else values


def _in_own_units(name: str, theta: np.ndarray) -> np.ndarray:
    return np.exp(theta) if name in LOGARITHMIC else theta


def _on_its_scale(result: Result, name: str, title: str, values: np.ndarray) -> Map:
    """θ's field shares its colours with the truth, and with its direct samples."""
    is_first = name == first_unknown(result)
    span, marks = [values, result.arrays[name]], stored_marks(result, is_coloured=is_first)
    if is_first:
        span += [_in_own_units(name, result.arrays.get("theta_true", np.empty(0)))]
        span += [result.arrays.get("samples/observed", np.empty(0))]
    scale = logarithmic if name in LOGARITHMIC and np.nanmin(values) > 0 else suited
    colours, (_, symbol) = scale(np.concatenate(span, axis=None)), term(result.summary, name)
    return Map(title, symbol, values, colours, marks, sliced_as=_as_fitted(result, name))


def describe_estimates(summary: Mapping[str, Any]) -> list[str]:
    found, notes = intervals(summary), []
    for interval in found[:_MOST_ESTIMATES]:
        words = *term(summary, interval.name), interval.zone and f"in zone {interval.zone}"
        notes.append(f"{' '.join(filter(None, words))} = {describe_interval(interval)}")
    if len(found) > _MOST_ESTIMATES:
        notes.append(f"and {len(found) - _MOST_ESTIMATES:,} more, which inspect lists")
    return notes

"""A result's estimates of single numbers, and what a hydrogeologist calls its fields."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

_SYMBOLS = {"coefficient": "κ", "source": "f", "storage": "S", "leakance": "c"}
_IN_AN_AQUIFER = {
    2: {"coefficient": ("transmissivity", "T"), "storage": ("storativity", "S")},
    3: {"coefficient": ("conductivity", "K"), "storage": ("specific storage", "Ss")},
}


class Interval(NamedTuple):
    """An unknown that is one number, in all the domain or in a `zone`, with its 95% interval if there is one."""

    name: str
    zone: str
    value: float | None
    low: float | None
    high: float | None


def intervals(summary: Mapping[str, Any]) -> list[Interval]:
    found = [(name, "", entry) for name, entry in summary.get("estimates", {}).items()]
    found += [(name, zone, entry) for name, zones in summary.get("zones", {}).items() for zone, entry in zones.items()]
    return [Interval(name, zone, entry["value"], entry["low"], entry["high"]) for name, zone, entry in found]


def describe_interval(interval: Interval) -> str:
    """To four digits, or as many more as tell the ends apart."""
    _, _, value, low, high = interval
    if value is None:
        return "not available"
    if low is None and high is None:
        return f"{value:.4g}"
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    digits = 4
    if 0 < high - low < abs(value):
        digits = min(max(digits, 2 + math.ceil(math.log10(abs(value) / (high - low)))), 10)
    return f"{value:.{digits}g} (95%: {low:.{digits}g} to {high:.{digits}g})"


def aquifer_terms(summary: Mapping[str, Any]) -> Mapping[str, tuple[str, str]]:
    """The word and the symbol for each field whose meaning depends on the number of dimensions."""
    return _IN_AN_AQUIFER[len(summary["shape"])]


def term(summary: Mapping[str, Any], name: str) -> tuple[str, str]:
    """An unknown's word and symbol. A steady problem may be about heat or current, so it keeps the equation's."""
    plain = name, _SYMBOLS.get(name, "")
    return aquifer_terms(summary).get(name, plain) if "shifts" in summary else plain

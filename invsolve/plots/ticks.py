"""Ticks with plain labels. The usual logarithmic ones are typeset as mathematics, whose parser is slow to build."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

_MOST_DECADES = 6
_MULTIPLES = (1, (1, 2, 3, 5, 7)), (1.8, (1, 2, 5)), (2.9, (1, 3)), (math.inf, (1,))  # for spans under so many decades
_PLAIN = 1e-4, 1e6  # a scale that reaches beyond these is labelled in powers of ten
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_STEPS = 1, 2, 2.5, 5, 10
_LONG = 6  # digits: such coordinates leave no room for decimals


def label_logarithms(axis: Axis, low: float, high: float) -> None:
    first, last, span = math.floor(math.log10(low)), math.ceil(math.log10(high)), math.log10(high / low)
    decades = 10.0 ** np.arange(first, last + 1, math.ceil(span / _MOST_DECADES) or 1)
    is_level = axis is axis.axes.xaxis
    crowding = 1.7 if is_level and (low < 0.01 or high >= _PLAIN[1]) else 1  # long labels, side by side
    multiples = next(multiples for most, multiples in _MULTIPLES if crowding * span < most)
    ticks = np.outer(decades, multiples).ravel()
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    even = MaxNLocator(round(4 / crowding) if is_level else 6, steps=_STEPS)
    axis.set_major_locator(FixedLocator(ticks.tolist()) if len(ticks) > 3 or span > 0.7 else even)
    axis.set_major_formatter("{x:g}" if _PLAIN[0] <= ticks.min(initial=high) and high < _PLAIN[1] else _as_a_power)
    axis.set_minor_locator(NullLocator())


def _as_a_power(value: float, _: object) -> str:
    digits, exponent = f"{value:.3e}".split("e")
    return f"{float(digits):g}×10{str(int(exponent)).translate(_RAISED)}".removeprefix("1×")


def tick_coordinates(axes: Axes, fewest_upright: int = 3) -> None:
    """Written in full, and as many as fit."""
    wide, tall = np.divide(axes.bbox.size, axes.figure.dpi) + 1e-6
    axes.ticklabel_format(useOffset=False, scilimits=(-4, 9))
    level, upright = (len(f"{max(map(abs, limits)):.0f}") for limits in (axes.get_xlim(), axes.get_ylim()))
    across, up = max(int(wide / (0.1 * max(level, 4) + 0.2)), 1), max(int(2 * tall), fewest_upright)
    axes.xaxis.set_major_locator(MaxNLocator(across, steps=_STEPS, integer=level >= _LONG))
    axes.yaxis.set_major_locator(MaxNLocator(up, steps=_STEPS, integer=upright >= _LONG))

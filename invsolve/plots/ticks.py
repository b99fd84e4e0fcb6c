"""Logarithmic scales with plain labels. The usual ones are typeset as mathematics, whose parser is slow to build."""

import math

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

_MOST_DECADES = 6
_MULTIPLES = (1, (1, 2, 3, 5, 7)), (1.8, (1, 2, 5)), (2.9, (1, 3)), (math.inf, (1,))  # for spans under so many decades


def label_logarithms(axis: Axis, low: float, high: float) -> None:
    first, last, span = math.floor(math.log10(low)), math.ceil(math.log10(high)), math.log10(high / low)
    decades = 10.0 ** np.arange(first, last + 1, math.ceil(span / _MOST_DECADES) or 1)
    multiples = next(multiples for most, multiples in _MULTIPLES if span < most)
    ticks = np.outer(decades, multiples).ravel()
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    axis.set_major_locator(FixedLocator(ticks.tolist()) if len(ticks) > 2 or span > 1 else MaxNLocator(4))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())

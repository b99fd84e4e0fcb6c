"""Inks, and the colour scales of maps as keywords of imshow."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, LogNorm, to_rgb

OUTSIDE, BLUE, ORANGE, GREEN = "0.75", "#0072B2", "#D55E00", "#009E73"
INKS = [to_rgb(ink) for ink in (BLUE, ORANGE, GREEN, "#CC79A7", "#444444", "#56B4E9", "#E69F00", "#5D3A9B")]
DOMAIN: dict[str, Any] = {"cmap": ListedColormap([OUTSIDE, "linen"]), "vmin": 0, "vmax": 1}  # the colours of a mask


def about_zero(values: np.ndarray) -> dict[str, Any]:
    limit = np.max(np.abs(values[np.isfinite(values)]), initial=0.0) or 1.0
    return {"cmap": colormaps["RdBu_r"].with_extremes(bad=OUTSIDE), "vmin": -limit, "vmax": limit}


def sequential(values: np.ndarray, name: str = "viridis") -> dict[str, Any]:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    return {"cmap": colormaps[name].with_extremes(bad=OUTSIDE), "vmin": low, "vmax": high}


def logarithmic(values: np.ndarray, name: str = "viridis") -> dict[str, Any]:
    """A field that hardly varies gets a range that its labels can show."""
    colours = sequential(np.append(values[values > 0], [] if (values > 0).any() else 1.0), name)
    low, high = colours["vmin"], colours["vmax"]
    margin = 1.1 if high < 1.01 * low else 1.0
    return {"cmap": colours["cmap"], "norm": LogNorm(low / margin, high * margin)}


def suited(values: np.ndarray) -> dict[str, Any]:
    """Diverging colours for a field that has both signs in earnest, and sequential ones otherwise."""
    colours = sequential(values)
    below, above = -colours["vmin"], colours["vmax"]
    return about_zero(values) if min(below, above) > 0.2 * max(below, above) else colours


def pale(values: np.ndarray) -> dict[str, Any]:
    """Light enough for dark lines and type to be read on it."""
    shades = ListedColormap(colormaps["YlGnBu"](np.linspace(0.02, 0.52, 256)))
    return sequential(values) | {"cmap": shades.with_extremes(bad=OUTSIDE)}

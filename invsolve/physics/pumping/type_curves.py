"""The uniform ground with no edge whose curves, Theis's or Hantush's, best match the readings. A fit starts there."""

import itertools
import math
from dataclasses import replace

import jax
import numpy as np
import scipy

from invsolve.physics.pumping.model import Pumping

_MOST_READINGS = 300
_SLOWEST, _FASTEST = 0.1, 1e5  # diffusivities, in distance² × shift: a slower cone reaches no sensor
_TIE = 1e-7
_PER_DECADE, _LEAKAGES, _TURNS = 2, 6, 4
_WITHIN_A_CELL = 0.2  # Peaceman's radius, in widths


def matched(model: Pumping, value: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    """ln κ, ln S and ln c. The curves' shape gives S/κ and c/κ, and their size κ."""
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weight))[:_MOST_READINGS])
    has_background, value, weight = model.background is not None, value[rows], weight[rows]
    model = jax.device_get(replace(model, background=None).select(rows))  # that may be split among processes
    terms, shifts, distance = model.terms, np.asarray(model.aquifer.shifts), model.wellbores.singularity.distance
    distance = np.where(distance > 0, distance, _WITHIN_A_CELL * min(model.equation.method.grid.spacing))
    series = np.unique([terms.sensor, terms.reference], axis=1, return_inverse=True)[1]
    has_levels = has_background and series.max() + 1 < len(series)

    def weighted(readings: np.ndarray) -> np.ndarray:
        """Less each sensor's own level, where there is a steady state to allow for."""
        levels = np.bincount(series, weight**2 * readings) / np.bincount(series, weight**2)
        return weight * (readings - has_levels * levels[series])

    def size_and_misfit(diffusivity: float, leakage: float) -> tuple[float, float]:
        x = distance * np.sqrt((shifts + leakage) / diffusivity)[:, None, None]
        table = (
            scipy.special.k0(x) / (2 * np.pi)
            if model.wellbores.dimensions == 2
            else np.exp(-x) / (4 * np.pi * distance)
        )
        stored, size = shifts[:, None] * (0 if casing is None else casing) * np.diagonal(table, 0, 1, 2), 0.0
        for _ in range(1 if casing is None else _TURNS):  # what a casing holds back depends on the size
            curve = weighted(np.asarray(terms.readings(table / (1 + size * stored[:, None]))))
            size = abs(curve @ target) / (curve @ curve or 1)
        return size, float(np.sum((target - size * curve) ** 2))

    target, casing = weighted(value), model.wellbores.casing
    low, high = (shifts.min(), shifts.max()) if shifts.any() else (1.0, 1.0)
    read = np.clip(model.distances, distance.min(), distance.max())
    ends = _SLOWEST * low * read.min() ** 2, _FASTEST * high * read.max() ** 2
    diffusivities = np.geomspace(*ends, math.ceil(_PER_DECADE * math.log10(ends[1] / ends[0])))
    leakages = np.geomspace(low / 10, high / 20, _LEAKAGES) if shifts.any() else np.ones(1)  # c/S
    trials = {shape: size_and_misfit(*shape) for shape in itertools.product(diffusivities, leakages)}
    # Where a few readings match many curves, a cone that reaches the sensors midway is the likeliest.
    usual, doubt = math.sqrt(low * high) * read.min() * read.max(), _TIE * float(target @ target)
    diffusivity, leakage = min(trials, key=lambda shape: trials[shape][1] + doubt * math.log(shape[0] / usual) ** 2)
    kappa = 1 / (trials[diffusivity, leakage][0] or 1)
    return {
        "coefficient": math.log(kappa),
        "storage": math.log(kappa / diffusivity),
        "leakance": math.log(kappa * leakage / diffusivity),
    }

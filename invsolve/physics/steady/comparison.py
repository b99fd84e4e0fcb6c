"""The readings of a steady problem with one unknown field, beside the uniform field that explains them best."""

import math
from typing import NamedTuple

import numpy as np

from invsolve.inference.estimate import Observations
from invsolve.physics.steady.from_problem import baseline_of
from invsolve.physics.steady.initial_guess import (
    Predict,
    Regression,
    Sample,
    UniformFit,
    regression,
    uniform_at,
    uniform_log_kappa,
    uniform_source,
)
from invsolve.priors.family import as_theta, theta_bounds
from invsolve.problem.anchoring import is_floating
from invsolve.problem.equation import table
from invsolve.problem.grid import cell_volume, lengths
from invsolve.problem.layout import FIXED, volumes
from invsolve.problem.mesh import cropped
from invsolve.problem.prior import Prior
from invsolve.problem.problem import Problem, further_of, known_field, mesh_of, setup, unknown_field
from invsolve.problem.steady_state import is_blind_to_scale

_AS_GOOD = 5  # times the best uniform medium's misfit


class Comparison(NamedTuple):
    """Of the data with a uniform field."""

    sample: Sample
    uniform: UniformFit
    start: float  # the uniform θ that the fit starts from
    is_vague: bool  # a far larger uniform κ would do as well
    baseline: Regression | None  # on the prediction there


def compared(
    problem: Problem, prior: Prior, predict: Predict, data: Observations, is_difference: np.ndarray, floor: float
) -> Comparison:
    """`predict` gives the sound readings, and `floor` is the least noise as a share of their size."""
    sample, logarithmic = _sample(problem, data, is_difference, floor), unknown_field(problem) == "coefficient"
    uniform = _uniform_fit(problem, predict, sample, prior)
    start = uniform.theta if prior.median is None else as_theta(prior.median, logarithmic)
    start = float(np.clip(start, *theta_bounds(prior, logarithmic)))
    gain = regression(sample.value, predict(start), sample, sample.is_plain - 1) if sample.is_baseline else None
    return Comparison(sample, uniform, start, logarithmic and uniform.line is not None and uniform.line.is_vague, gain)


def plausible_kappa(problem: Problem, change: float) -> float:
    """It is of the order of the inflow over the `change` in u, in any units, or else of the leaks' conductance."""
    grid, layout, source = problem.grid, setup(problem).layout, known_field(problem, "source")
    volume = cropped(mesh_of(problem), volumes(layout))
    sources = 0 if source is None else np.abs(cropped(mesh_of(problem), source) * volume).sum()
    inflow = sources + np.abs(layout.inflow[:, layout.leak == 0]).sum() / len(layout.inflow)
    if flows := further_of(problem).get("flows"):
        inflow += np.abs(flows["value"]).max() / cell_volume(grid)
    leakance = known_field(problem, "leakance")
    leaks = layout.leak.sum() + (0 if leakance is None else np.sum(cropped(mesh_of(problem), leakance) * volume))
    return (inflow / (change or 1) or leaks) * cell_volume(grid) / max(lengths(grid)) ** (len(grid.shape) - 2)


def size_of(values: np.ndarray) -> float:
    return math.sqrt(np.mean(values**2)) or 1.0


def _sample(problem: Problem, data: Observations, is_difference: np.ndarray, floor: float) -> Sample:
    """Of the baseline, if there is one."""
    (experiments, layout, readings), baseline, sound = setup(problem), baseline_of(problem), data.sound
    value, is_plain, site = (data.value if baseline is None else baseline)[sound], ~is_difference[sound], None
    sigma, experiment = None if data.sigma is None else data.sigma[sound], None
    weight = np.ones(len(value)) if sigma is None else 1 / sigma
    if readings is not None and len(experiments) > 1:
        site = (readings.sensor * (len(readings.positions) + 1) + readings.reference)[sound]
        site, experiment = np.unique(site, return_inverse=True)[1], readings.experiment[sound]
    fixed = layout.level + layout.held[layout.kind >= FIXED]
    if leaks := table(problem.equation, "leaks"):
        fixed = np.append(fixed, leaks["level"][leaks["conductance"] > 0])
    if layout.has_leakance:
        fixed = np.append(fixed, 0)
    ends = (float(fixed.min()), float(fixed.max())) if len(fixed) else (0.0, 0.0)
    weight, resolution = weight / size_of(weight), floor * size_of(value - is_plain * layout.level)
    allowed = _allowed_range(problem, ends[0] - resolution, ends[1] + resolution)
    return Sample(value, weight, is_plain, site, ends, resolution, experiment, sigma, allowed, baseline is not None)


def _allowed_range(problem: Problem, low: float, high: float) -> tuple[float, float]:
    """u stays above the fixed values if no cell would lose anything at the lowest of them, and likewise below."""
    layout = setup(problem).layout
    if unknown_field(problem) == "source" or is_floating(layout) or layout.has_leakance:
        return -math.inf, math.inf
    supply = known_field(problem, "source") * volumes(layout)
    extracts = (supply + layout.inflow.min(axis=0) < layout.leak * (low - layout.level)).any()
    injects = (supply + layout.inflow.max(axis=0) > layout.leak * (high - layout.level)).any()
    return -math.inf if extracts else low, math.inf if injects else high


def _uniform_fit(problem: Problem, predict: Predict, sample: Sample, prior: Prior) -> UniformFit:
    layout, logarithmic = setup(problem).layout, unknown_field(problem) == "coefficient"
    median = None if prior.median is None else as_theta(prior.median, logarithmic)
    if is_blind_to_scale(problem) if logarithmic else is_floating(layout):
        return uniform_at(predict, sample, median or 0.0)
    if not logarithmic:
        return uniform_source(predict, sample)
    if median is not None:  # two solves bear out a sound one
        near = uniform_log_kappa(predict, sample, median, math.inf)
        if near.line and abs(near.theta - median) < 1:
            return near
    change = size_of(sample.value - sample.is_plain * layout.level)
    best = uniform_log_kappa(predict, sample, math.log(plausible_kappa(problem, change)))
    if median is not None and median < best.theta and best.line and best.line.is_vague:
        misfit = size_of(sample.weight * (sample.value - predict(median)))
        if misfit < _AS_GOOD * best.line.misfit:  # beside leaks, a smaller κ need not miss the readings by more
            return best._replace(theta=median)
    return best

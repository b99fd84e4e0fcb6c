"""How the data disagrees with a uniform field, in plain words: in sign, scale or datum, or by saying nothing of it."""

import math
from collections.abc import Iterator

from invsolve.errors import InputError
from invsolve.inference.estimate import Estimate
from invsolve.physics.steady.comparison import Comparison
from invsolve.physics.steady.initial_guess import Regression
from invsolve.problem.checks import listed
from invsolve.problem.grid import active_cells
from invsolve.problem.mesh import cropped
from invsolve.problem.prior import Prior
from invsolve.problem.problem import Problem, further_of, mesh_of, prior_kind, priors_of, setup, unknown_field

_FAR = 3  # standard deviations
_LEAST_FACTOR, _FAR_FACTOR, _VAGUE_FACTOR = 5, 20, 300  # between a median and the best uniform field
_BASELINE_FACTOR, _PRECISE_FACTOR = 1.5, 1.25
_PRECISE = 0.05  # a margin, as a share of the effect
_LOOSE_LEVEL = 0.1  # the std of the mean of ln κ: beyond it the linearisation fails, and true errors can be far larger
_LOOSE_ALL_THE_SAME = 1.0  # the same, beside samples or flows, which are all but linear in that mean
_BAD_CHI2 = 10
_MOST_NAMED = 20
_SAFE = 2  # margins
_STRONG_PULL = 2.5  # standard errors
_UNITS = "check the units of the median, the rates and the source, or leave the median out"
_SIGNS = "check the signs of the rates, fluxes and source (positive injects), and that no drawdown is given as a head"


def disagreements(problem: Problem, comparison: Comparison) -> Iterator[str]:
    """The likeliest cause alone. Data that no κ can explain is refused, unless a median says where to start."""
    (_, line, is_offset, strays, opposed), baseline = comparison.uniform, comparison.baseline
    median = _prior(problem).median
    if baseline is not None and median is not None:  # an offset cancels, and the baseline shows the rest
        yield from [_about_some_signs(problem, comparison)] if opposed else _about_the_baseline(baseline, median)
        return
    is_opposed = line is not None and comparison.is_vague and line.effect < -line.margin
    is_impossible = line is not None and is_opposed and line.is_impossible
    if is_offset or is_opposed or opposed:
        sign = _about_some_signs(problem, comparison) if opposed else _about_the_sign(comparison, is_impossible)
        message = _about_the_datum(comparison) if is_offset else sign
        if is_impossible and median is None:
            raise InputError(f"{message}; to fit all the same, give the prior a median")
        yield message
        return
    if strays:  # which a few bad readings can cause too, so it hides no other cause
        yield _about_the_strays(comparison)
    if _is_far(problem, comparison):
        yield _about_the_median(problem, comparison)
    elif baseline is not None:
        yield from _about_the_baseline(baseline, median)


def about_the_level(problem: Problem, comparison: Comparison, estimate: Estimate) -> Iterator[str]:
    """Where a uniform medium leaves the level of κ in doubt, the posterior has the last word."""
    line, median, uncertainty = comparison.uniform.line, _prior(problem).median, estimate.uncertainty
    if line is None or unknown_field(problem) == "source" or line.effect > _SAFE * line.margin:
        return
    if prior_kind(problem) == "uniform":  # its interval says it
        return
    level = None if isinstance(uncertainty, str) else uncertainty.levels.get("coefficient")
    if not (comparison.is_vague or level):
        return
    if further_of(problem) and (level is None or level.std < _LOOSE_ALL_THE_SAME):
        return
    against = f". They also go against what drives the flow: {_SIGNS}" * (line.effect < -line.error)
    theta = cropped(mesh_of(problem), estimate.unknowns["coefficient"])
    moved = float(theta[active_cells(problem.grid)].mean()) - comparison.start
    remedy = "bounds, as total variation heeds no median" if prior_kind(problem) == "tv" else "median"
    if median is None and (level is None or level.std > _LOOSE_LEVEL * (1 if comparison.is_vague else _SAFE)):
        yield (
            f"the readings {'hardly' if level else 'may not'} fix the level of κ, as heterogeneity can mimic what the "
            f"source, wells and leaks do: the chosen median, {estimate.priors['coefficient'].median:.3g}, may be many "
            f"times off, whatever the error bars say; give the prior's {remedy}{against}"
        )
    elif median is not None and (abs(moved) > math.log(_FAR_FACTOR / 2) or (level and abs(level.pull) > _STRONG_PULL)):
        way, best = "up" if (level.pull if level else moved) > 0 else "down", math.exp(comparison.uniform.theta)
        yield (
            f"the prior's median is {median:.3g}, but the readings pull κ {way} from it, "
            f"and the best uniform κ is roughly {best:.2g}: {_UNITS}{against}"
        )


def about_the_range(comparison: Comparison, chi2: float) -> Iterator[str]:
    """After a fit that has missed the readings by far."""
    sample = comparison.sample
    values, (low, high) = sample.value[sample.is_plain], sample.fixed
    if chi2 > _BAD_CHI2 and not sample.is_baseline and ((values < low) | (values > high)).any():
        yield f"{_ranges(comparison)}: as the fit misses the readings by far, check whether their datums differ"


def _about_the_baseline(gain: Regression, median: float | None) -> Iterator[str]:
    """A baseline of zeros says that the values are changes already."""
    if not (gain.multiple and gain.size > gain.error and abs(gain.effect - gain.size) > gain.margin):
        return
    limit = _PRECISE_FACTOR if gain.margin < _PRECISE * gain.effect else _BASELINE_FACTOR
    if gain.multiple < 0:
        yield (
            f"the baseline has the opposite sign to the uniform medium's prediction ({gain.multiple:.2g} times it), "
            "so anomalies come out reversed: check the signs of the rates, and which point is the reference"
        )
    elif not 1 / limit < gain.multiple < limit:
        at = "" if median is None else f" at the prior's median, {median:.3g}"
        yield (
            f"the baseline is {gain.multiple:.2g} times the uniform medium's prediction{at}, so anomalies come out "
            "at the wrong scale: check the units of the readings and the rates, and correct the median or leave it out"
        )


def _about_the_datum(comparison: Comparison) -> str:
    return (
        f"{_ranges(comparison)}, and no uniform field explains the gap: their datums may differ. "
        "Give both from one datum and in one unit, and give no drawdown as a head"
    )


def _about_the_strays(comparison: Comparison) -> str:
    return (
        f"{_ranges(comparison)}, and no κ can explain {comparison.uniform.strays} of the readings, since u falls below "
        "the fixed values only if something extracts, and rises above them only if something injects: their datums "
        "may differ. If not, check those readings, their sigma, and the signs of the rates, fluxes and source"
    )


def _about_some_signs(problem: Problem, comparison: Comparison) -> str:
    names = [setup(problem).experiments[number] for number in comparison.uniform.opposed]
    return (
        f"in experiment{'s' * (len(names) > 1)} {listed(names, _MOST_NAMED)}, and perhaps in others, "
        f"{_readings(comparison)} have the opposite sign to what drives the flow: "
        "check the signs of the rates (positive injects), and that no leads are swapped"
    )


def _about_the_sign(comparison: Comparison, is_sure: bool) -> str:
    doubt = "" if is_sure else ", which heterogeneity alone seldom does"
    datums = f". Or the datums may differ: {_ranges(comparison)}" if comparison.sample.is_plain.any() else ""
    return f"{_readings(comparison)} have the opposite sign to what drives the flow{doubt}: {_SIGNS}{datums}"


def _prior(problem: Problem) -> Prior:
    (prior,) = priors_of(problem).values()
    return prior


def _readings(comparison: Comparison) -> str:
    return "the readings" if comparison.baseline is None else "the baseline's readings"


def _ranges(comparison: Comparison) -> str:
    sample = comparison.sample
    values, (low, high) = sample.value[sample.is_plain], sample.fixed
    fixed = f"are {low:.6g}" if low == high else f"from {low:.6g} to {high:.6g}"
    return f"{_readings(comparison)} run from {values.min():.5g} to {values.max():.5g} and the fixed values {fixed}"


def _is_far(problem: Problem, comparison: Comparison) -> bool:
    """Whether the start is too far from the best uniform field for the prior to bridge."""
    std, start, (best, line, *_) = _prior(problem).std, comparison.start, comparison.uniform
    if line is None:
        return False
    if unknown_field(problem) == "source":
        # Without a std, the fit chooses one that bridges a median near zero, and it does no harm.
        return abs(start - best) > _FAR * line.misfit / line.size + (_FAR * std if std else _FAR_FACTOR * abs(best))
    limit = max(_FAR * std, math.log(_LEAST_FACTOR)) if std else math.log(_FAR_FACTOR)
    return abs(start - best) > (max(limit, math.log(_VAGUE_FACTOR)) if comparison.is_vague and start > best else limit)


def _about_the_median(problem: Problem, comparison: Comparison) -> str:
    name, start, best = "source", comparison.start, comparison.uniform.theta
    if unknown_field(problem) == "coefficient":
        name, start, best = "κ", math.exp(start), math.exp(best)
    suggested = f"the readings suggest a uniform {name} of about {best:.3g}{' or more' * comparison.is_vague}"
    if _prior(problem).median is None:
        return f"the prior's bounds hold its median at {start:.3g}, but {suggested}: check their units, or widen them"
    if comparison.is_vague and start > best:
        return (
            f"the prior's median is {start:.3g}, at which the source, wells and leaks have next to no effect, "
            f"so it alone sets the level of κ, while {suggested}: {_UNITS}"
        )
    return f"the prior's median is {start:.3g}, but {suggested}, so the estimate may be far off: {_UNITS}"

"""The uniform medium or source that explains the readings best, and how they disagree with it.

Readings are linear in a uniform f, and but for leaks in 1/κ too. So two solves part them into what the unknown
scales and what the fixed values give, and the rest is linear regression.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_SOURCE_TURNS = 3  # one is exact, but for rounding when the probe's effect is faint
_FAINT = 1e-3  # of the readings
_MOST_TURNS = 20
_SHORTEST_TURN, _LONGEST_TURN = 1e-3, 7.0  # in ln κ
_CHANCE = 3  # standard errors
# Heterogeneity bends the flow between fixed values, and so mimics a source. It seldom does so by more than
# this share of their range, or this multiple of the misfit that it leaves besides.
_MIMICRY_OF_RANGE, _MIMICRY_OF_MISFIT = 0.3, 4
_FEWEST_SPARE, _AMPLE_SPARE = 4, 10  # readings: to judge an offset or a contrast by, and heterogeneity
_OFFSET_GAIN = 3  # how many times an offset must lower the misfit
_OFFSET_SIZE = 5, 2  # times the spread of a few readings, and of many
_NEAR_A_SIDE = 1 / 3  # of a uniform source's largest effect
_FLAT = 200  # times the readings' spread: no source lifts them so evenly
_POOR_FIT = 0.15  # of what there is to explain

Predict = Callable[[float], np.ndarray]


class Sample(NamedTuple):
    """The readings that count."""

    value: np.ndarray
    weight: np.ndarray  # with a mean square of 1
    is_plain: np.ndarray  # and not a difference
    site: np.ndarray | None  # a number for each sensor or pair, if there are several experiments
    fixed: tuple[float, float]  # the range of the fixed values and the leaks' levels
    resolution: float  # the least misfit that means anything
    experiment: np.ndarray | None  # of each reading, if there are several
    sigma: np.ndarray | None
    allowed: tuple[float, float]  # the range of u for any κ, by the maximum principle
    is_baseline: bool  # whose offset does no harm


class Regression(NamedTuple):
    """Of readings on a pattern. All but the `multiple` are RMS values, in the readings' units."""

    multiple: float
    size: float  # of the pattern
    misfit: float
    error: float  # the standard error of `effect`, were the misfit independent noise
    spare: int  # degrees of freedom
    fixed_range: float = 0.0  # heterogeneity alone cannot move a reading further

    @property
    def effect(self) -> float:
        return self.multiple * self.size

    @property
    def margin(self) -> float:
        """An effect within it may be noise or heterogeneity."""
        by_misfit = _MIMICRY_OF_MISFIT * self.misfit if self.spare >= _AMPLE_SPARE else math.inf
        return max(_CHANCE * self.error, min(_MIMICRY_OF_RANGE * self.fixed_range, by_misfit))

    @property
    def is_vague(self) -> bool:
        """Whether a multiple of zero would do as well."""
        return self.effect < self.margin

    @property
    def is_impossible(self) -> bool:
        """Whether the effect is more negative than any medium can make it."""
        return self.effect < -max(self.margin, self.fixed_range)


class UniformFit(NamedTuple):
    """`line` is that of the readings on the part of them that the unknown scales. None if they have no say in θ."""

    theta: float
    line: Regression | None = None
    is_offset: bool = False  # a shift of the readings explains them far better
    strays: int = 0  # readings that lie outside the allowed range by more than noise
    opposed: tuple[int, ...] = ()  # experiments whose sign is wrong, while that of others is right


def regression(value: np.ndarray, pattern: np.ndarray, sample: Sample, groups: np.ndarray | None = None) -> Regression:
    """With an intercept for each of the `groups`, but none for group −1."""
    spare, weight = len(value) - 1, sample.weight
    if groups is not None:
        value, pattern = (_centred(values, groups, weight) for values in (value, pattern))
        spare -= int(np.count_nonzero(np.bincount(groups + 1)[1:]))
    value, pattern = weight * value, weight * pattern
    multiple = float(pattern @ value / (pattern @ pattern or 1))
    misfit = max(_rms(value - multiple * pattern), sample.resolution)
    is_testable = groups is None or spare >= _FEWEST_SPARE
    error = misfit / math.sqrt(max(spare, 1)) if is_testable else math.inf
    return Regression(multiple, _rms(pattern), misfit, error, spare)


def uniform_source(predict: Predict, sample: Sample) -> UniformFit:
    source, probe = 0.0, 1.0
    for _ in range(_SOURCE_TURNS):
        here = predict(source)
        pattern = (predict(source + probe) - here) / probe
        if not (np.isfinite(pattern).all() and pattern.any()):
            return UniformFit(source)
        value, is_clear = sample.value - here + source * pattern, probe * _rms(pattern) > _FAINT * _rms(here)
        line = regression(value, pattern, sample)
        source, probe = line.multiple, abs(line.multiple) or probe
        if is_clear:
            break
    # A source along the fixed sides lifts all the inside alike, and only a sensor near them tells that from a shift.
    is_telling = np.abs(pattern).min() < _NEAR_A_SIDE * np.abs(pattern).max() or _rms(value) > _FLAT * value.std()
    return UniformFit(source, line, bool(is_telling) and _is_offset(value, pattern, sample))


def uniform_log_kappa(predict: Predict, sample: Sample, theta: float, tolerance: float = _SHORTEST_TURN) -> UniformFit:
    """The secant method in 1/κ, from `theta`.

    Where the best 1/κ is negative or lost in the misfit, it takes the one whose effect is as large as that misfit.
    """
    best, most = UniformFit(theta), 0.0
    for _ in range(_MOST_TURNS):
        here = predict(theta)
        pattern = 2 * (here - predict(theta + math.log(2)))
        if not (np.isfinite(pattern).all() and pattern.any()):
            break
        value = sample.value - here + pattern
        line = _line_in_resistivity(value, pattern, sample)
        least = max(line.error, min(line.misfit, line.fixed_range))
        multiple = max(abs(line.effect) if line.effect < -line.margin else line.effect, least) / line.size
        turn = float(np.clip(-math.log(multiple), -_LONGEST_TURN, _LONGEST_TURN))
        if abs(turn) < tolerance:
            return _judged(theta + turn, line, value, pattern, sample)
        # Where only leaks drive the flow, no κ may have enough effect. Then the one that comes nearest serves.
        if (nearness := min(multiple, 1 / multiple)) > most:
            best, most = _judged(theta, line, value, pattern, sample), nearness
        elif line.size < sample.resolution:
            break
        theta += turn
    return best


def uniform_at(predict: Predict, sample: Sample, theta: float) -> UniformFit:
    """Where the readings have no say in θ."""
    value = sample.value - predict(theta)
    return _judged(theta, None, value, np.zeros(len(value)), sample)


def _judged(
    theta: float, line: Regression | None, value: np.ndarray, pattern: np.ndarray, sample: Sample
) -> UniformFit:
    """`value` is the readings less what the unknown does not scale."""
    parts = value, pattern, sample
    return UniformFit(theta, line, _is_offset(*parts), _strays(*parts), _opposed(*parts))


def _line_in_resistivity(value: np.ndarray, pattern: np.ndarray, sample: Sample) -> Regression:
    """What the fixed values do is the same in every experiment, so the contrast between experiments is free of it."""
    line = regression(value, pattern, sample)._replace(fixed_range=sample.fixed[1] - sample.fixed[0])
    if sample.site is not None and not line.is_impossible:
        contrast = regression(value, pattern, sample, sample.site)
        is_clear = abs(contrast.effect) > contrast.margin and contrast.size > _FAINT * line.size
        if is_clear and (contrast.effect < 0 or line.is_vague):
            return contrast
    return line


def _is_offset(value: np.ndarray, pattern: np.ndarray, sample: Sample) -> bool:
    (low, high), is_plain = sample.fixed, sample.is_plain
    if not is_plain.any() or low <= sample.value[is_plain].mean() <= high:
        return False
    least = max((high - low) / 2, _OFFSET_SIZE[len(value) > _AMPLE_SPARE + 2] * value[is_plain].std())
    if abs(value[is_plain].mean()) < least / 2:
        return False
    plain, shifted = (regression(value, pattern, sample, groups) for groups in (None, is_plain - 1))
    is_better = shifted.spare >= _FEWEST_SPARE and _OFFSET_GAIN * shifted.misfit < plain.misfit
    is_poor = plain.misfit > _POOR_FIT * math.hypot(plain.effect, plain.misfit)
    return is_poor and is_better and abs(np.mean((value - shifted.multiple * pattern)[is_plain])) > least


def _strays(value: np.ndarray, pattern: np.ndarray, sample: Sample) -> int:
    """Without a sigma, the noise is at most what a uniform field and a shift leave."""
    shifted, (low, high) = regression(value, pattern, sample, sample.is_plain - 1), sample.allowed
    if sample.is_baseline or (sample.sigma is None and shifted.spare < _FEWEST_SPARE):
        return 0
    extreme = math.sqrt(2 * math.log(len(value)))  # of so many standard normal draws
    reach = shifted.misfit * (extreme + _CHANCE / 2) if sample.sigma is None else sample.sigma * (extreme + _CHANCE)
    return int(np.sum(sample.is_plain & ((sample.value < low - reach) | (sample.value > high + reach))))


def _opposed(value: np.ndarray, pattern: np.ndarray, sample: Sample) -> tuple[int, ...]:
    if sample.experiment is None:
        return ()
    lines = {}
    for number in np.unique(sample.experiment).tolist():
        rows = np.flatnonzero(sample.experiment == number)
        part = sample._replace(weight=sample.weight[rows] / _rms(sample.weight[rows]))
        line = regression(value[rows], pattern[rows], part, (sample.is_plain[rows] & sample.is_baseline) - 1)
        lines[number] = line._replace(fixed_range=sample.fixed[1] - sample.fixed[0])
    # An experiment has a sign only if its effect stands out, both as it was found and as the others lead one to expect.
    usual = np.median([abs(line.multiple) for line in lines.values()])
    signs = {
        number: np.sign(line.effect)
        for number, line in lines.items()
        if min(abs(line.effect), usual * line.size) > max(line.margin, line.misfit)
    }
    return tuple(number for number, sign in signs.items() if sign < 0) if 1 in signs.values() else ()


def _centred(values: np.ndarray, groups: np.ndarray, weight: np.ndarray) -> np.ndarray:
    totals, weights = (np.bincount(groups + 1, weight**2 * each)[groups + 1] for each in (values, 1))
    return values - (groups >= 0) * totals / weights


def _rms(values: np.ndarray) -> float:
    return math.sqrt(values @ values / len(values))

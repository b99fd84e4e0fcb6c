"""The priors that the data leaves plausible besides the chosen one, each weighted by its evidence.

Lengths and the noise lie on a lattice through the chosen ones, which is explored from the likeliest point outwards.
At each point, one eigendecomposition gives the evidence for every scale.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import scipy.linalg

from invsolve.inference.choice.beliefs import odd_length, odd_noise, odd_std
from invsolve.inference.mixture import Component, Kernel, Mixture, Sums
from invsolve.priors.family import Family

_LENGTH_STEP, _NOISE_STEP = math.log(2), 0.5
_SCALES = np.exp(np.linspace(-6, 6, 121))  # times the one that gives the readings the chosen prior's variance
_UNLIKELY = 4.0  # in log evidence: the lattice is not explored beyond a point that is so far below the best
_MOST_POINTS = 200
_KERNELS, _COMPONENTS = (4, 40), (8, 48)  # the fewest and the most, for each smoothness and in all
_WORK = 4e6  # entries of J, times kernels
_MEDIAN_STD = 1.0  # of a logarithm
_MEAN_STDS = 3.0  # otherwise, in the field's own
_ROUNDING = 1e-14


class Noise(NamedTuple):
    """Factors on the nominal sigmas."""

    chosen: float
    least: float


class _Candidate(NamedTuple):
    kernel: Kernel
    noise: float
    scales: np.ndarray
    log_weights: np.ndarray


def plausible_priors(sums: Sums, chosen: Component, families: Mapping[str, Family], noise: Noise) -> Mixture:
    """`families` are the fields whose priors left something out. Each is varied while the others stay as chosen."""
    work, scales = _WORK / (len(sums.values) * sums.prior.space.size), dict(chosen.scales)
    own = {kernel.name: kernel for kernel in scales if kernel.name in families}
    for name, kernel in own.items():
        if "mean" in families[name].free:
            std = scales[kernel] * _std(sums, kernel)
            scales[Kernel(name)] = _MEDIAN_STD if families[name].logarithmic else _MEAN_STDS * std
    count, random, columns = int(np.clip(2 * work, *_COMPONENTS)), np.random.default_rng(0), list[list]()
    for kernel in own.values():
        lattice = _Lattice(sums, scales, kernel, noise if not columns else None)
        found = [
            candidate
            for smoothness in families[kernel.name].smoothnesses
            for candidate in lattice.explored(smoothness, int(np.clip(work, *_KERNELS)))
        ]
        drawn = _resampled(sorted(found, key=lambda each: (each.kernel, each.noise)), count)
        columns.append([drawn[i] for i in random.permutation(count)] if columns else drawn)
    rest = {kernel: scale for kernel, scale in scales.items() if kernel not in own.values()}
    return [
        Component(times / count, picks[0][2], {kernel: scale for kernel, scale, _ in picks} | rest)
        for picks, times in Counter(zip(*columns, strict=True)).items()
    ]


def _resampled(candidates: list[_Candidate], count: int) -> list[tuple[Kernel, float, float]]:
    """Systematically: the kernel, the scale and the noise at evenly spaced quantiles of the weights."""
    log_weights = np.array([candidate.log_weights for candidate in candidates])
    totals = np.cumsum(np.exp(log_weights - log_weights.max()))
    places = np.unravel_index(np.searchsorted(totals, totals[-1] * (np.arange(count) + 0.5) / count), log_weights.shape)
    return [
        (candidates[i].kernel, float(candidates[i].scales[j]), candidates[i].noise)
        for i, j in zip(*places, strict=True)
    ]


def _std(sums: Sums, kernel: Kernel) -> float:
    return sums.prior.families[kernel.name].std_of(sums.covariance(kernel).parts[kernel.name])


class _Lattice:
    """A point is whole steps in the size of the lengths, in the first one alone, and in the noise."""

    def __init__(self, sums: Sums, scales: Mapping[Kernel, float], kernel: Kernel, noise: Noise | None) -> None:
        self._sums, self._kernel, self._scale, self._noise = sums, kernel, scales[kernel], noise
        self._family = family = sums.prior.families[kernel.name]
        self._others = sum((s**2 * sums.gram(k) for k, s in scales.items() if k != kernel), 0 * sums.gram(kernel))
        is_free, is_parted = "length" in family.free, len(kernel.length) == 3 or len(set(kernel.length)) > 1
        moves = is_free, is_free and is_parted and family.kind == "matern", bool(noise and sums.doubted.any())
        self._moves = [sign * move for move in np.eye(3, dtype=int)[list(moves)] for sign in (1, -1)]

    def explored(self, smoothness: float, most_kernels: int) -> Iterator[_Candidate]:
        queue, seen, kernels, best = [(0.0, 0, (0, 0, 0))], {(0, 0, 0)}, set[Kernel](), -math.inf
        for _ in range(_MOST_POINTS):
            if not queue or (kernels and -queue[0][0] < best - _UNLIKELY):
                return
            point = heapq.heappop(queue)[2]
            kernel, noise = self._kernel_at(point, smoothness), math.exp(_NOISE_STEP * point[2])
            if any(point) and not (self._is_allowed(kernel, point) and len(kernels | {kernel}) <= most_kernels):
                continue
            kernels.add(kernel)
            yield (candidate := self._candidate(kernel, noise))
            # Rounded, so that the last digits of the data do not decide between two neighbours.
            weight = round(float(np.logaddexp.reduce(candidate.log_weights)), 2)
            best = max(best, weight)
            for move in self._moves:
                if (neighbour := tuple((point + move).tolist())) not in seen:
                    seen.add(neighbour)
                    heapq.heappush(queue, (-weight, len(seen), neighbour))

    def _kernel_at(self, point: tuple[int, ...], smoothness: float) -> Kernel:
        steps = point[0] + point[1] * (np.arange(len(self._kernel.length)) == 0)
        length = self._kernel.length * np.exp(_LENGTH_STEP * steps)
        return self._kernel._replace(length=tuple(length.tolist()), smoothness=smoothness)

    def _is_allowed(self, kernel: Kernel, point: tuple[int, ...]) -> bool:
        if self._noise and point[2] < 0 and self._noise.chosen * math.exp(_NOISE_STEP * point[2]) < self._noise.least:
            return False
        if not any(point[:2]):
            return True
        low, high = (
            np.minimum(self._family.shortest, self._kernel.length),
            max(*self._family.longest, *self._kernel.length),
        )
        return bool(np.all((low <= kernel.length) & np.less_equal(kernel.length, high)))

    def _candidate(self, kernel: Kernel, noise: float) -> _Candidate:
        sums, family, gram, std = self._sums, self._family, self._sums.gram(kernel), _std(self._sums, kernel)
        background = self._others + np.diag(sums.noise(noise) ** 2 + _ROUNDING * np.trace(self._others))
        values, vectors = scipy.linalg.eigh(gram, background)
        scales, oddness = np.array([self._scale]), np.zeros(1)
        if "scale" in family.free:
            scales = _SCALES * self._scale * math.sqrt(np.trace(sums.gram(self._kernel)) / (np.trace(gram) or 1) or 1)
            # With no natural unit, a belief that is flat in the std keeps a field of nothing from taking all weight.
            oddness = odd_std(scales * std) if family.logarithmic else -2 * np.log(scales * std)
            oddness[1:][family.imaging is not None and scales[1:] * std > 1.01 * family.imaging.widest] = np.inf
        variances = 1 + np.outer(scales**2, np.maximum(values, 0))
        scores = np.sum((sums.values @ vectors) ** 2 / variances + np.log(variances), axis=1) + oddness
        scores += np.linalg.slogdet(background)[1] + (odd_noise(self._noise.chosen * noise) if self._noise else 0)
        scores += odd_length(family, kernel.length) if "length" in family.free else 0
        return _Candidate(kernel, noise, scales, -scores / 2)

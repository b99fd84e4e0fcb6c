"""Choosing the prior and the noise by the marginal likelihood of the linearised readings.

Scaled by their nominal sigmas those are y ~ N(mean · J 1, scale² · J C Jᵀ + noise² · I). One eigendecomposition
for each correlation length makes every other choice cheap.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from invsolve.inference.bayes.curvature import finite_gram
from invsolve.inference.bayes.gram import RowBlocks
from invsolve.priors.family import Choice, Family
from invsolve.problem.grid import lengths

# Weak beliefs, as standard deviations of logarithms. They decide only where the data says nothing.
_LENGTH_DOUBT, _STD_DOUBT, _NOISE_DOUBT = 1.5, 1.5, 3.0
_USUAL_NOISE = 0.2  # of the nominal sigma
_USUAL_LENGTH, _LONGEST = 0.25, 4.0  # of the domain
_SCALE_RANGE = 14.0  # e-folds either way
_MOST_MOVES = 6
_WORTH_A_TRIAL = 0.1  # the gain in log likelihood that a parabola must promise


class Linear(NamedTuple):
    rows: RowBlocks
    data: np.ndarray  # y
    uniform: np.ndarray  # J 1
    kept: np.ndarray  # which of the rows count


class Verdict(NamedTuple):
    choice: Choice
    surprise: float  # the negative log of likelihood and beliefs


class _Spectrum(NamedTuple):
    """The readings in the eigenvectors of J C Jᵀ, at one length and a scale of 1."""

    values: np.ndarray
    data: np.ndarray
    uniform: np.ndarray
    std: float  # of θ


def usual_length(family: Family) -> tuple[float, ...]:
    """In array order. Only a Matérn prior has a length of its own along z."""
    extents = lengths(family.grid)
    across = _USUAL_LENGTH * math.sqrt(extents[-1] * extents[-2])
    if len(extents) == 2:
        return across, across
    return (_USUAL_LENGTH * extents[0] if family.kind == "matern" else across), across, across


class Likelihood:
    """`free` names the parts of a Choice to choose. The noise stays at or above `least_noise`."""

    def __init__(self, family: Family, linear: Linear, free: Collection[str], least_noise: float) -> None:
        self._family, self._linear, self._free, self._least_noise = family, linear, free, least_noise
        self._spectra: dict[tuple[float, ...], _Spectrum] = {}

    def judge(self, choice: Choice) -> Verdict:
        """With the best mean, if that is free: its uncertainty is then integrated out."""
        values, data, uniform, std = self._spectrum(choice)
        variances = choice.scale**2 * values + choice.noise**2
        mean, surprise = choice.mean, np.sum(np.log(variances)) / 2
        if "mean" in self._free:
            information = np.sum(uniform**2 / variances)
            mean, surprise = np.sum(uniform * data / variances) / information, surprise + math.log(information) / 2
        surprise += np.sum((data - mean * uniform) ** 2 / variances) / 2
        if self._family.logarithmic and "scale" in self._free:
            surprise += (math.log(choice.scale * std) / _STD_DOUBT) ** 2 / 2
        surprise += (math.log(choice.noise / _USUAL_NOISE) / _NOISE_DOUBT) ** 2 / 2
        if "length" in self._free:
            oddness = np.log(np.divide(choice.length, usual_length(self._family)))[:-1]
            surprise += np.sum((oddness / _LENGTH_DOUBT) ** 2) / 2
        return Verdict(choice._replace(mean=float(mean)), float(surprise))

    def best(self, start: Choice, stride: float) -> Verdict:
        """`stride` is the first step in the logarithm of the length. At zero the length stays."""
        verdict = self._best_levels(start)
        if "length" in self._free and stride:
            groups = [[1] * len(start.length)]  # of the axes whose lengths are stretched together
            if len(start.length) == 3 and self._family.kind == "matern":
                groups = [[0, 1, 1], [1, 0, 0]]
            for axes in groups:
                verdict = self._best_length(verdict, np.array(axes), stride)
        return verdict

    def _best_length(self, start: Verdict, axes: np.ndarray, stride: float) -> Verdict:
        """Steps downhill until the best is bracketed, and then goes to the bottom of a parabola."""
        grid, length = self._family.grid, np.array(start.choice.length)
        shortest = math.log(np.max((np.array(grid.spacing) / length)[axes > 0]) / 2)
        longest = math.log(_LONGEST * np.max((np.array(lengths(grid)) / length)[axes > 0]))

        def at(shift: float) -> Verdict:
            stretched = length * np.exp(axes * np.clip(shift, shortest, longest))
            return self._best_levels(start.choice._replace(length=tuple(stretched.tolist())))

        tried, centre = {0: start}, 0
        for _ in range(_MOST_MOVES):
            for move in (centre + 1, centre - 1):
                tried[move] = tried.get(move) or at(move * stride)
                if tried[move].surprise < tried[centre].surprise:
                    centre = move
                    break
            else:
                below, here, above = (tried[centre + offset].surprise for offset in (-1, 0, 1))
                offset = (below - above) / (2 * (below + above - 2 * here) or 1)
                if (below - above) * offset / 4 > _WORTH_A_TRIAL:
                    return min(tried[centre], at((centre + offset) * stride), key=lambda verdict: verdict.surprise)
                break
        return tried[centre]

    def _best_levels(self, choice: Choice) -> Verdict:
        """The scale and the noise at this length, by grids that close in on the best."""
        values, data, uniform, _ = self._spectrum(choice)
        size = max(math.sqrt(np.mean((data - choice.mean * uniform) ** 2)), self._least_noise)
        # From a round number every grid is the same, and so is the choice, when the last digits of the data are not.
        centre = np.round(np.log([size / math.sqrt(values.mean() or 1), size]))
        free = np.array([name in self._free for name in ("scale", "noise")])
        centre = np.where(free, centre, np.log([choice.scale, choice.noise]))

        def at(logs: np.ndarray) -> Verdict:
            noise = max(math.exp(logs[1]), self._least_noise) if free[1] else choice.noise
            return self.judge(choice._replace(scale=math.exp(logs[0]) if free[0] else choice.scale, noise=noise))

        reach, count = _SCALE_RANGE, 21
        while reach > 1e-3:
            lines = (np.linspace(-reach, reach, count) if varies else [0.0] for varies in free)
            trials = centre + np.stack(np.meshgrid(*lines), -1).reshape(-1, 2)
            centre = min(trials, key=lambda logs: at(logs).surprise)
            reach, count = 3 * reach / (count - 1), 7
        return at(centre)

    def _spectrum(self, choice: Choice) -> _Spectrum:
        if choice.length not in self._spectra:
            rows, data, uniform, kept = self._linear
            covariance = self._family.covariance(choice._replace(scale=1.0))
            values, vectors = np.linalg.eigh(finite_gram(rows, covariance)[np.ix_(kept, kept)])
            std = math.sqrt(covariance.variance().mean())
            spectrum = _Spectrum(np.maximum(values, 0), data[kept] @ vectors, uniform[kept] @ vectors, std)
            self._spectra[choice.length] = spectrum
        return self._spectra[choice.length]

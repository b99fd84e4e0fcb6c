"""The marginal likelihood of the linearised readings, and the prior and the noise that make it largest.

Scaled by their nominal sigmas, the readings are y ~ N(Σ mean · J 1, Σ scale² · J C Jᵀ + noise² · I), with a term for
each unknown. One eigendecomposition for each correlation length makes every other choice for that unknown cheap.
Several unknowns are visited in turn, and meanwhile the scales of the others move with the noise.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from invsolve.inference.choice.beliefs import odd_length, odd_noise, odd_std
from invsolve.inference.choice.flat import flat_member, guess_std, is_flat, levels
from invsolve.inference.curvature import RowBlocks
from invsolve.inference.objective import Choice
from invsolve.priors.joint import JointPrior

_SCALE_RANGE = 14.0  # e-folds either way
_MOST_MOVES = 6
_LONGEST_SHIFT = 3.0  # of a logarithm's mean: no linearisation holds further
_WORTH_A_TRIAL = 0.1  # the gain in log likelihood that a parabola must promise
_WORTH_A_RATIO = 3.0  # the gain that parts two equal lengths: by chance alone it comes about once in 70
_NOTHING = 1e-15  # the scale of an unknown that is held at its mean
_RIDGE = 1e-12
_ROUNDING = 1e-14  # of a Gram matrix's trace
_SMALL_GRAM = 1000  # readings


class Linear(NamedTuple):
    rows: RowBlocks
    data: np.ndarray  # y
    uniform: np.ndarray  # J 1, with a column for each of the `levels`
    kept: np.ndarray  # which of the rows count
    spare: int = 0  # how many more readings there are, rotated so that their rows of J are zero
    spare_squares: float = 0.0  # the sum of their y²


class Verdict(NamedTuple):
    choice: Choice
    score: float  # the negative log of likelihood and beliefs


class _Spectrum(NamedTuple):
    """The readings in the eigenvectors of one unknown's J C Jᵀ, at one length and a scale of 1."""

    values: np.ndarray
    data: np.ndarray
    uniform: np.ndarray
    std: float  # of θ
    background: float  # what the noise and the other unknowns add to the score


class Likelihood:
    """The noise stays within `noises`. A number whose std is not given gets a flat prior.

    The unknowns that are `held` get no variance, and the chosen std of a logarithm is at most `widest`.
    """

    def __init__(
        self, prior: JointPrior, linear: Linear, noises: tuple[float, float], held: tuple[str, ...], widest: float
    ) -> None:
        self._prior, self._families, self._linear, self._noises = prior, prior.families, linear, noises
        names, self._held, self._widest = prior.space.names, held, widest
        self._flat = [name for name in names if is_flat(self._families[name])]
        self.fields = [name for name in names if name not in (*self._flat, *held)]
        self._owners = owners = levels(prior)[1]
        self._integrated = np.array([name in self._flat or self._is_free(name, "mean") for name in owners])
        self._belief = np.array([guess_std(self._families[name]) ** -2 for name in owners[self._integrated]])
        self._grams: dict[tuple, tuple[np.ndarray, float]] = {}
        self._spectra: dict[tuple, _Spectrum] = {}

    def score(self, choice: Choice) -> float:
        name = (self.fields or self._flat)[0]
        return self._best_of(choice, name, np.array([choice.priors[name].scale]), np.array([choice.noise])).score

    def best(self, start: Choice, stride: float, is_first: bool) -> Verdict:
        """`stride` is the first step in the logarithm of the length. At zero the length stays."""
        for name in self._held:
            start = _changed(start, name, scale=_NOTHING)
        verdict = Verdict(start, math.inf)
        for name in self.fields[1:] if is_first else ():  # until its turn, a scale in unknown units counts for nothing
            if self._is_free(name, "scale"):
                verdict = Verdict(_changed(verdict.choice, name, scale=0.0), math.inf)
        for turn, name in enumerate(self.fields + self.fields[-2::-1] or self._flat[:1]):
            verdict = self._best_levels(verdict.choice, name)
            if self._is_free(name, "length") and stride and turn < len(self.fields):  # lengths are dear: once each
                verdict = self._best_lengths(verdict, name, stride)
        return verdict._replace(choice=self._within_reach(verdict.choice, start))

    def _within_reach(self, choice: Choice, start: Choice) -> Choice:
        for name in self.fields:
            if self._families[name].logarithmic:
                low, high = start.priors[name].mean - _LONGEST_SHIFT, start.priors[name].mean + _LONGEST_SHIFT
                choice = _changed(choice, name, mean=min(max(choice.priors[name].mean, low), high))
        return choice

    def _is_free(self, name: str, part: str) -> bool:
        return part in self._families[name].free

    def _best_lengths(self, start: Verdict, name: str, stride: float) -> Verdict:
        """In 3D that across and then that up. In 2D their size and then their ratio, which stays 1 if it may."""
        family, count = self._families[name], len(start.choice.priors[name].length)
        if family.kind != "matern":
            return self._best_length(start, name, np.ones(count), stride)
        first, second = np.array([[0, 1, 1], [1, 0, 0]] if count == 3 else [[1, 1], [-1, 1]])
        before = self._best_length(start, name, first, stride)
        after = self._best_length(before, name, second, stride)
        is_isotropic = count == 2 and len(set(before.choice.priors[name].length)) == 1
        return before if is_isotropic and before.score < after.score + _WORTH_A_RATIO else after

    def _best_length(self, start: Verdict, name: str, axes: np.ndarray, stride: float) -> Verdict:
        """Steps downhill until the best is bracketed, and then goes to the bottom of a parabola.

        Each axis's length is stretched by the power that `axes` gives it.
        """
        family, length = self._families[name], np.array(start.choice.priors[name].length)
        shortest = math.log(np.max((family.shortest / length)[axes > 0]))
        longest = math.log(np.max((family.longest / length)[axes > 0]))

        def at(shift: float) -> Verdict:
            stretched = length * np.exp(axes * np.clip(shift, shortest, longest))
            stretched = np.where(axes < 0, np.clip(stretched, family.shortest, max(family.longest)), stretched)
            return self._best_levels(_changed(start.choice, name, length=tuple(stretched.tolist())), name)

        tried, centre = {0: start}, 0
        for _ in range(_MOST_MOVES):
            for move in (centre + 1, centre - 1):
                tried[move] = tried.get(move) or at(move * stride)
                if tried[move].score < tried[centre].score:
                    centre = move
                    break
            else:
                below, here, above = (tried[centre + offset].score for offset in (-1, 0, 1))
                offset = (below - above) / (2 * (below + above - 2 * here) or 1)
                if (below - above) * offset / 4 > _WORTH_A_TRIAL:
                    return min(tried[centre], at((centre + offset) * stride), key=lambda verdict: verdict.score)
                break
        return tried[centre]

    def _best_levels(self, choice: Choice, name: str) -> Verdict:
        """The scale and the noise at this length, by grids that close in on the best."""
        spectrum = self._spectrum(choice, name)
        size = max(math.sqrt(np.mean(self._centred(spectrum, choice) ** 2)), self._noises[0])
        # From a round number every grid is the same, and so is the choice, when the last digits of the data are not.
        centre = np.round(np.log([size / math.sqrt(spectrum.values.mean() or 1), size]))
        varies, reach, count = name in self.fields and self._is_free(name, "scale"), _SCALE_RANGE, 21
        family = self._families[name]
        widest = family.imaging.widest if family.imaging else self._widest if family.logarithmic else math.inf
        most = math.log(widest / spectrum.std)
        while True:
            line = np.linspace(-reach, reach, count)
            trials = centre + np.stack(np.meshgrid(line if varies else [0.0], line), -1).reshape(-1, 2)
            trials[:, 0] = np.minimum(trials[:, 0], most)
            scales = np.exp(trials[:, 0]) if varies else np.full(len(trials), choice.priors[name].scale)
            noises = np.clip(np.exp(trials[:, 1]), *self._noises)
            reach, count = 3 * reach / (count - 1), 7
            if reach <= 1e-3:
                return self._best_of(choice, name, scales, noises)
            best = np.argmin(self._scores(choice, name, scales, noises)[0])
            centre = np.array([trials[best, 0], math.log(noises[best])])

    def _best_of(self, choice: Choice, name: str, scales: np.ndarray, noises: np.ndarray) -> Verdict:
        scores, shifts, information = self._scores(choice, name, scales, noises)
        best = np.argmin(scores)
        choice = _changed(choice, name, scale=float(scales[best]))._replace(noise=float(noises[best]))
        owners, stds = self._owners[self._integrated], np.sqrt(np.abs(np.diag(np.linalg.inv(information[best]))))
        for other in dict.fromkeys(owners.tolist()):
            family, old, shift = self._families[other], choice.priors[other], shifts[best, owners == other]
            if other in self._flat:
                new = flat_member(family, old, shift, stds[owners == other])
                choice = _changed(choice, other, mean=new.mean, scale=new.scale)
            else:
                choice = _changed(choice, other, mean=float(old.mean + shift[0]))
        return Verdict(choice, float(scores[best]))

    def _scores(self, choice: Choice, name: str, scales: np.ndarray, noises: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each trial also the best shifts of the means that are integrated out, and the information on them."""
        spectrum, family = self._spectrum(choice, name), self._families[name]
        data, uniform = self._centred(spectrum, choice), spectrum.uniform[:, self._integrated]
        weights = 1 / (np.outer(scales**2, spectrum.values) + noises[:, None] ** 2)
        information = np.tensordot(weights, uniform[:, :, None] * uniform[:, None, :], 1)
        information += (_RIDGE * information + np.finfo(float).tiny + self._belief) * np.eye(uniform.shape[1])
        back = np.array([self._prior.first[key].mean - choice.priors[key].mean for key in self._owners])
        back = back[self._integrated]  # the shifts that would return the means to their guesses
        shifts = np.linalg.solve(information, ((weights * data) @ uniform + self._belief * back)[..., None])[..., 0]
        scores = np.sum(weights * (data - shifts @ uniform.T) ** 2 - np.log(weights), axis=1) + spectrum.background
        scores += (shifts - back) ** 2 @ self._belief
        scores += 2 * self._linear.spare * np.log(noises) + self._linear.spare_squares / noises**2
        scores += np.linalg.slogdet(information)[1] + odd_noise(noises)
        if family.logarithmic and name in self.fields and self._is_free(name, "scale"):
            scores += odd_std(scales * spectrum.std)
        if self._is_free(name, "length"):
            scores += odd_length(family, choice.priors[name].length)
        return scores / 2, shifts, information

    def _centred(self, spectrum: _Spectrum, choice: Choice) -> np.ndarray:
        return spectrum.data - spectrum.uniform @ [choice.priors[name].mean for name in self._owners]

    def _spectrum(self, choice: Choice, name: str) -> _Spectrum:
        others = {other: choice.priors[other].scale / choice.noise for other in self.fields if other != name}
        key = name, *others.values(), *(choice.priors[field].length for field in self.fields)
        if key not in self._spectra:
            _, data, uniform, kept, *_ = self._linear
            (gram, std), background, volume = self._gram(choice, name), None, 0.0
            if others:
                background = np.sum([r**2 * self._gram(choice, o)[0] for o, r in others.items()], axis=0)
                background[np.diag_indices_from(background)] += 1 + _ROUNDING * np.trace(background)
                volume = np.linalg.slogdet(background)[1]
            values, vectors = scipy.linalg.eigh(gram, background) if others else np.linalg.eigh(gram)
            values = np.maximum(values, 0) * (name in self.fields)
            self._spectra[key] = _Spectrum(values, data[kept] @ vectors, vectors.T @ uniform[kept], std, volume)
        return self._spectra[key]

    def _gram(self, choice: Choice, name: str) -> tuple[np.ndarray, float]:
        """This unknown's J C Jᵀ and std at a scale of 1. Of large ones only the latest of each is kept."""
        member, kept = choice.priors[name]._replace(scale=1.0), self._linear.kept
        if (name, member.length) not in self._grams:
            if len(kept) > _SMALL_GRAM:
                self._grams = {key: value for key, value in self._grams.items() if key[0] != name}
            covariance = self._prior.covariance({name: member})
            std = self._families[name].std_of(covariance.parts[name])
            self._grams[name, member.length] = self._linear.rows.gram(covariance)[np.ix_(kept, kept)], std
        return self._grams[name, member.length]


def _changed(choice: Choice, name: str, **parts: object) -> Choice:
    return choice._replace(priors=choice.priors | {name: choice.priors[name]._replace(**parts)})  # type: ignore[arg-type]

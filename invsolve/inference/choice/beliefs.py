"""Weak beliefs about a prior and the noise, as twice their negative logs. They decide where the data says nothing."""

import numpy as np

from invsolve.priors.family import Family

_LENGTH_BELIEF, _STD_BELIEF, _NOISE_BELIEF = 1.5, 1.5, 3.0  # standard deviations of logarithms
_LAYERING_BELIEF = 0.35  # firmer, in a section: stripes from end to end would take up the errors of the electrodes
_USUAL_NOISE = 0.2  # of the nominal sigma


def odd_std(std: np.ndarray) -> np.ndarray:
    """Of a logarithm."""
    return (np.log(std) / _STD_BELIEF) ** 2


def odd_noise(noise: np.ndarray | float) -> np.ndarray:
    return (np.log(noise / _USUAL_NOISE) / _NOISE_BELIEF) ** 2


def odd_length(family: Family, length: tuple[float, ...]) -> float:
    stretch = np.log(np.divide(length, family.first.length))
    if len(stretch) == 3:
        return float(np.sum((stretch[:-1] / _LENGTH_BELIEF) ** 2))
    ratio = np.ptp(stretch) / (_LAYERING_BELIEF if family.imaging else _LENGTH_BELIEF)
    return float((stretch.mean() / _LENGTH_BELIEF) ** 2 + ratio**2)

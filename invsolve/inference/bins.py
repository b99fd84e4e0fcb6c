"""Readings whose rows of J are all but the same, as a logger's are, merged for the algebra in data space.

The middle reading of a bin stands for it, with the precision of them all. The cost still has every reading.
"""

from typing import NamedTuple, Self

import numpy as np

_WIDTH = 0.25  # in the logarithm of the time since a switch
_FEW = 400  # readings: they are as quick unmerged


def alike_in_time(series: np.ndarray, time: np.ndarray, switch: np.ndarray) -> np.ndarray:
    """A label for each reading. `switch` is the time of the last change of rate before it, or −∞."""
    keys = np.column_stack([series, switch, np.floor(np.log(time - switch) / _WIDTH)])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


class Bins(NamedTuple):
    label: np.ndarray  # of each reading
    middle: np.ndarray  # the reading that stands for each bin

    @classmethod
    def of(cls, alike: np.ndarray | None, used: np.ndarray) -> Self:
        """Each reading has a bin of its own, unless merging at least halves a great many."""
        if alike is not None:
            _, label, counts = np.unique(2 * alike + used, return_inverse=True, return_counts=True)
            if len(used) > max(_FEW, 2 * len(counts)):
                return cls(label, np.argsort(label, kind="stable")[np.cumsum(counts) - (counts + 1) // 2])
        return cls(np.arange(len(used)), np.arange(len(used)))

    @property
    def merges(self) -> bool:
        return len(self.middle) < len(self.label)

    def precision(self, precision: np.ndarray) -> np.ndarray:
        """Of each bin's weighted mean, from the 1/sigma of its readings."""
        return np.sqrt(np.bincount(self.label, precision**2))

    def mean(self, residuals: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """Of each bin's residuals. They and it are in their own sigmas."""
        return np.bincount(self.label, self._shares(precision) * residuals)

    def variances(self, of_bins: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """Of each reading's prediction over its sigma², from the same for each bin."""
        return self._shares(precision) ** 2 * of_bins[self.label]

    def _shares(self, precision: np.ndarray) -> np.ndarray:
        return precision / np.where(precision > 0, self.precision(precision)[self.label], 1)

"""Point sources over a section (2.5D).

Ground that is the same across the line gives one 2D problem for each wavenumber k across it, with the shift k².
Uniform ground answers with K₀(kr), so weights that make 1/r from those serve any section.
"""

import math

import numpy as np

_LEAST, _GREATEST = 0.1, 2.5  # wavenumbers, over the longest and the shortest distance
_PER_DECADE, _FEWEST = 2.0, 4


def choose_wavenumbers(near: float, far: float) -> tuple[np.ndarray, np.ndarray]:
    """For electrodes from `near` to `far` apart. The weights turn their 2D potentials into that of a point source."""
    from scipy.special import k0  # slow to import

    count = _FEWEST + round(_PER_DECADE * math.log10(far / near))
    wavenumbers, distances = np.geomspace(_LEAST / far, _GREATEST / near, count), np.geomspace(near, far, 10 * count)
    matrix = distances[:, None] * k0(np.outer(distances, wavenumbers))
    return wavenumbers, np.linalg.lstsq(matrix, np.ones(len(distances)))[0] / 2

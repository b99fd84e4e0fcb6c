import numpy as np
import pytest

from invsolve.inference.choice.cross_validation import roughness
from tests.reference import nodes


@pytest.mark.parametrize("missing", [0, 0.1, 0.3, 0.5])
def test_the_noise_on_a_smooth_field_is_found_among_gaps(missing, rng):
    y, x = nodes(200, 200)
    field = np.sin(3 * x) * np.cos(2 * y) + 0.01 * rng.normal(size=x.shape)
    field[rng.random(x.shape) < missing] = np.nan
    assert roughness(field) == pytest.approx(0.01, rel=0.04)


def test_isolated_points_give_no_estimate(rng):
    field = rng.normal(size=(60, 60))
    field[::2] = np.nan
    assert roughness(field) is None

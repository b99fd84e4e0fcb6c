from types import SimpleNamespace

import numpy as np
import pytest

from invsolve.parallel import products


@pytest.mark.parametrize("length", [100, 3 * 7001, 20011])
def test_rows_that_are_cut_into_parts_keep_their_products(length, rng, monkeypatch):
    monkeypatch.setattr(products, "default_device", lambda: SimpleNamespace(platform="gpu"))
    first, second = rng.standard_normal((3, length)), rng.standard_normal((5, length))
    np.testing.assert_allclose(products.inner_products(first, second), first @ second.T, atol=1e-10)

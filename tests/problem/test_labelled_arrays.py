"""Problems built from xarray's and pandas' objects."""

import numpy as np
import pandas
import pytest
import xarray

from invsolve import Data, Equation, InputError


def test_a_field_whose_labels_say_that_it_lies_otherwise_is_refused(rng):
    field = xarray.DataArray(rng.random((5, 5)), coords={"y": np.arange(5), "x": np.arange(5)})
    np.testing.assert_array_equal(Data(field=field).field, field.values)
    with pytest.raises(InputError, match=r"sortby\('y'\)"):
        Data(field=field[::-1])
    with pytest.raises(InputError, match="transpose it"):
        Equation(coefficient=field.T)


@pytest.mark.parametrize("dtype", ["float64", "Int64"])
def test_numbered_experiments_keep_their_names_beside_a_blank(dtype):
    wells = pandas.DataFrame({"x": 0.5, "y": 0.5, "rate": 1.0, "experiment": pandas.Series([1, None, 2], dtype=dtype)})
    assert Equation(wells=wells).wells["experiment"].tolist() == ["1", "", "2"]

"""What the printed summary says of several unknowns."""

import pytest

from invsolve.cli.summary import describe
from invsolve.io.estimates import Interval, describe_interval

FIT = {"model": "poisson", "status": "converged", "steps": 4, "optimizer": "gauss-newton", "seconds": 1.0}
FIT |= {"solver": "red-black", "sweeps": None, "readings": 69, "experiments": 1, "unknown": "coefficient"}
FIT |= {"backend": "jax", "hardware": "CPU", "dtype": "float64", "cost": 30.0, "chi2": 1.0, "freedom": 2.0}
FIT |= {"sigma": 0.05, "sigma_source": "given", "prior": {"kind": "uniform"}, "uncertainty": "laplace"}


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.0053541, 0.0051, 0.00562), "0.005354 (95%: 0.0051 to 0.00562)"),
        ((1203.4567, 1203.4412, 1203.4722), "1203.457 (95%: 1203.441 to 1203.472)"),
        ((2.0, 0.0, None), "2 (95%: 0 to inf)"),
        ((2.0, None, None), "2"),
    ],
)
def test_an_interval_has_the_digits_that_tell_its_ends_apart(numbers, text):
    assert describe_interval(Interval("xmin", "", *numbers)) == text


@pytest.mark.parametrize(
    ("shape", "meaning"), [((4, 4), "transmissivity T, and storage the storativity"), ((4, 4, 4), "specific storage")]
)
def test_a_transient_fit_lists_its_unknowns_and_what_they_mean(shape, meaning):
    entry = {"value": 2.0, "low": 1.0, "high": 4.0}
    found = {"estimates": {"skin": entry}, "zones": {"storage": {"3": entry}}, "series_sigma": 0.007, "rms": 0.05}
    text = " ".join(describe(FIT | found | {"shape": shape, "shifts": 14, "grid": "cells of 2"}).split())
    expected = ["coefficient, storage and skin on", "skin 2 (95%: 1 to 4)", "storage zone 3: 2 (95%", "14 shifts"]
    assert all(part in text for part in [*expected, meaning, "grid cells of 2", "shared error 0.007", "RMS error 0.05"])

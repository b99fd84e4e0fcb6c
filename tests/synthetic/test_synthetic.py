import numpy as np
import pytest

from invsolve.physics.steady.poisson import Discretisation, Poisson
from invsolve.problem.choices import GENERATORS
from invsolve.problem.grid import unit_grid
from invsolve.synthetic.fields import draw_field
from invsolve.synthetic.observations import synthesise
from tests.reference import direct_solve, looped_sweeps, relative_error


def line(n):
    return np.arange(1, n + 1) / (n + 1)


def model(unknown="source", sweeps=None):
    known = {"source" if unknown == "coefficient" else "coefficient": np.ones(())}
    return Poisson(known, Discretisation(unit_grid((9, 9)), "red-black", sweeps, "fused", "float64"))


@pytest.mark.parametrize("kind", GENERATORS)
def test_a_seed_gives_one_function_on_every_grid(kind):
    coarse = draw_field(kind, 4, line(20), line(31))
    np.testing.assert_allclose(draw_field(kind, 4, line(41), line(63))[1::2, 1::2], coarse, atol=1e-12)
    assert relative_error(draw_field(kind, 5, line(20), line(31)), coarse) > 0.5


@pytest.mark.parametrize("kind", ["bumps", "inclusions"])
def test_features_have_both_signs_and_heights_near_one(kind):
    for seed in range(30):
        field = draw_field(kind, seed, line(80), line(80))
        assert 0.35 < field.max() < 1.25 and 0.35 < -field.min() < 1.25


def test_random_fields_have_the_stated_spread():
    fields = [draw_field("random", seed, line(20), line(20)) for seed in range(50)]
    assert np.std(fields) == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("unknown", ["source", "coefficient"])
def test_converged_data_comes_from_a_finer_grid(unknown):
    theta, observed, _ = synthesise(model(unknown), "bumps", 0.0, 2)
    fine = draw_field("bumps", 2, line(19), line(19))
    expected = direct_solve(fine) if unknown == "source" else direct_solve(np.ones((19, 19)), np.exp(fine))
    np.testing.assert_allclose(theta, fine[1::2, 1::2], atol=1e-12)
    assert relative_error(observed, expected[1::2, 1::2]) < 1e-7


def test_data_of_plain_sweeps_comes_from_the_same_sweeps():
    theta, observed, _ = synthesise(model(sweeps=7), "bumps", 0.0, 2)
    assert relative_error(observed, looped_sweeps(theta, None, "red-black", 7)) < 1e-12


def test_noise_is_a_fraction_of_the_rms():
    clean, noisy = (synthesise(model(), "bumps", noise, 2) for noise in (0.0, 0.1))
    assert noisy.sigma == pytest.approx(0.1 * np.sqrt(np.mean(clean.observed**2)))
    assert np.std(noisy.observed - clean.observed) == pytest.approx(noisy.sigma, rel=0.25)

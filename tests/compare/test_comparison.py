import jax
import pytest

from invsolve.compare import plain, scaling
from invsolve.compare.comparison import failed_checks
from tests.reference import looped_sweeps, relative_error


def test_the_baseline_does_the_same_work(solver, rng):
    source = rng.normal(size=(7, 7))
    u = getattr(plain, solver.replace("-", "_"))(jax.numpy.asarray(source), 5)
    assert relative_error(u, looped_sweeps(source, None, solver, 5)) < 1e-12


def test_a_wrong_gradient_fails_the_check(monkeypatch):
    def half_hidden(source, sweeps, **_):
        u = plain.jacobi(source, sweeps)
        return (u + jax.lax.stop_gradient(u)) / 2

    monkeypatch.setattr(scaling, "sweep", half_hidden)
    (rows,) = scaling.measure_scaling("jacobi", ["jax"], [6], 3, "float64", 5.0, 0)
    assert rows[1].gradient_error == pytest.approx(0.5)
    assert failed_checks(rows, "float64") == ["jacobi jax at n = 6"]

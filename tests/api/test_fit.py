import hashlib

import h5py
import jax
import numpy as np
import pytest

from invsolve import InputError, InvsolveWarning, fit, load_result
from tests.measured import field_problem, measured
from tests.reference import direct_solve, looped_sweeps, nodes, relative_error


@pytest.fixture(scope="module")
def recovered():
    return fit(field_problem(measured()[1]), quiet=True)


def test_the_result_holds_the_solution_at_the_estimate(recovered):
    arrays = recovered.arrays
    assert relative_error(arrays["u"], direct_solve(recovered.theta)) < 1e-7
    np.testing.assert_array_equal(arrays["data/observed"], measured()[1])
    residual = (arrays["data/predicted"] - arrays["data/observed"]) / arrays["data/sigma"]
    assert recovered.summary["chi2"] == pytest.approx(np.mean(residual**2))
    assert arrays["history/loss"][-1] == pytest.approx(recovered.summary["cost"])
    assert "theta_true" not in arrays and "relative_error" not in recovered.summary


def test_the_result_reads_back_here_and_in_xarray(recovered, tmp_path):
    recovered.save(tmp_path / "fit.h5")
    loaded = load_result(tmp_path / "fit.h5")
    assert (loaded.summary, loaded.settings) == (recovered.summary, recovered.settings)
    np.testing.assert_array_equal(loaded.theta, recovered.theta)
    pytest.importorskip("h5netcdf")
    with pytest.importorskip("xarray").open_dataset(tmp_path / "fit.h5") as dataset:
        assert dataset.theta.dims == ("y", "x")
        assert dataset.theta.sel(x=3 / 49, y=5 / 41, method="nearest") == recovered.theta[4, 2]


@pytest.mark.parametrize("name", ["u.npy", "u.csv", "u.h5"])
def test_a_file_gives_the_same_fit_as_its_array(name, recovered, tmp_path):
    path, u = tmp_path / name, measured()[1]
    if name == "u.h5":
        with h5py.File(path, "w") as file:
            file["head"] = u
    else:
        np.save(path, u) if name == "u.npy" else np.savetxt(path, u, delimiter=",")
    result = fit(data=path, quiet=True)
    assert relative_error(result.theta, recovered.theta) < 1e-9
    assert result.input_hashes["data_file"] == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "options", [{"solver": "jacobi"}, {"solver": "lexicographic"}, {"backend": "jax"}, {"dtype": "float32"}], ids=str
)
@pytest.mark.slow
def test_the_way_of_solving_does_not_change_the_estimate(options, recovered):
    result = fit(field_problem(measured()[1]), quiet=True, **options)
    assert result.status == "converged" and options.items() <= result.summary.items()
    assert relative_error(result.theta, recovered.theta) < 1e-3


def test_fit_turns_float64_on_for_itself_alone(recovered):
    with jax.enable_x64(False):
        result = fit(field_problem(measured()[1]), quiet=True)
        assert jax.numpy.ones(1).dtype == np.float32
    assert relative_error(result.theta, recovered.theta) < 1e-9


def test_plain_sweeps_report_their_distance_from_converged():
    result = fit(n=24, sweeps=10, quiet=True)
    swept = looped_sweeps(result.theta, None, "red-black", 10)
    assert result.summary["relative_error"] < 0.05 and not result.summary["warnings"]
    assert result.summary["distance_from_converged"] == pytest.approx(relative_error(swept, direct_solve(result.theta)))


def test_plain_sweeps_on_other_data_get_a_warning(tmp_path):
    np.save(tmp_path / "u.npy", direct_solve(np.sin(3 * nodes(24, 24)[0])))
    with pytest.warns(InvsolveWarning, match="plain sweeps do not solve the equation"):
        fit(data=tmp_path / "u.npy", sweeps=10, quiet=True)


@pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
@pytest.mark.parametrize(
    ("change", "prior", "message"),
    [
        (lambda u: u + 0.1, {"weight": 1.0}, "the model holds u at 0 on the edge"),
        (lambda u: np.pad(u[1:-1, 1:-1], 1), {"weight": 1.0}, "outer ring is all zero"),
        (lambda u: u, {"weight": 1e4}, "the weight may be too large"),
    ],
)
def test_doubtful_fits_keep_a_warning(change, prior, message):
    result = fit(field_problem(change(measured()[1]), **prior), quiet=True)
    assert any(message in warning for warning in result.summary["warnings"])


@pytest.mark.parametrize(
    ("scale", "options", "message"),
    [
        (1e-200, {}, "change its units"),
        (1e30, {"dtype": "float32"}, "change its units"),
        (1, {"n": 40}, "cannot go with a Problem"),
        (1, {"optimizer": "newton"}, "optimizer must be one of"),
    ],
)
def test_what_cannot_be_fitted_is_refused(scale, options, message):
    with pytest.raises(InputError, match=message):
        fit(field_problem(scale * measured()[1]), quiet=True, **options)

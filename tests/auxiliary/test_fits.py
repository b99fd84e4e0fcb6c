"""Whole fits, each under the transfer guard and strict promotion, with its compilations counted."""

import json
import re
from collections import Counter

import h5py
import jax
import numpy as np
import pytest
from scipy import stats

import invsolve
from invsolve.auxiliary.fit import Training
from invsolve.cli import main


@pytest.fixture
def fit(device, monkeypatch, caplog):
    run = Training.run

    def watched(descent, loop):
        caplog.clear()
        with jax.transfer_guard("disallow"), jax.log_compiles():
            status = run(descent, loop)
        compiled = Counter(re.findall(r"Compiling (\S+)", caplog.text))
        assert set(compiled.values()) <= {1}
        point = descent.point
        assert {leaf.dtype for leaf in jax.tree.leaves(point)} == {point.loss.dtype}
        assert {found.platform for found in point.loss.devices()} == {device}
        program = str(jax.make_jaxpr(descent.task.model.loss)(point.parameters))
        assert "callback" not in program
        assert not re.search(r"f32\[" if point.loss.dtype == "float64" else r"f64\[\d", program)
        seen.update(compiled=compiled, dtype=point.loss.dtype)
        return status

    def guarded_fit(**options):
        with jax.numpy_dtype_promotion("strict"):
            result = invsolve.fit(device=device, quiet=True, **options)
        assert seen["dtype"] == result.summary["dtype"] == options.get("dtype", "float64")
        assert seen["compiled"] or options["model"] in ("cubic", "gamma")  # only these reuse another test's step
        assert result.status == "converged"
        return result

    seen = {}
    monkeypatch.setattr(Training, "run", watched)
    return guarded_fit


def check_file_and_figure(result, folder, capsys, line):
    path, figure = folder / "result.h5", folder / "figure.svg"
    result.save(path)
    assert main(["inspect", str(path), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert {"status", "model", "solver", "optimizer", "backend", "device", "cost", "chi2", "seconds"} < set(summary)
    with h5py.File(path) as file:
        assert len(file["parameters"]) and "theta" not in file
        assert file["history/loss"][summary["steps"]] == summary["cost"]
    assert main(["inspect", str(path), "--plot", str(figure)]) == 0
    assert line in capsys.readouterr().out
    return figure.read_text(encoding="utf-8")


@pytest.mark.parametrize(("dtype", "backend", "tolerance"), [("float64", "fused", 1e-9), ("float32", "jax", 1e-4)])
def test_cubic_recovers_p(fit, dtype, backend, tolerance, tmp_path, capsys):
    result = fit(model="cubic", n=12, dtype=dtype, backend=backend)
    arrays, inside = result.arrays, (slice(1, -1),) * 3
    p, truth = result.parameters["p"][inside], arrays["truth/p"][inside]
    assert result.summary["backend"] == backend
    assert result.summary["relative_error"] == pytest.approx(
        np.linalg.norm(p - truth) / np.linalg.norm(truth), rel=1e-4
    )
    assert 0.004 < result.summary["relative_error"] < 0.01
    np.testing.assert_allclose(p, np.cbrt(arrays["data/observed"] / arrays["data/A"])[inside], rtol=tolerance)
    if dtype == "float64":
        assert "Estimated p" in check_file_and_figure(result, tmp_path, capsys, "1,728 readings")


def test_cubic_on_data_of_any_sign_and_size_with_gaps(fit, tmp_path, rng):
    p = rng.choice([-1, 1], (14,) * 3) * 10 ** rng.uniform(-30, 30, (14,) * 3)
    a = rng.normal(size=p.shape)
    p[3, 3, 3], a[4, 4, 4], p[5, 5, 5] = 0, 0, np.nan
    np.savez(tmp_path / "cells.npz", A=a, out=np.pad((a * p**3)[1:-1, 1:-1, 1:-1], 1))
    with pytest.warns(invsolve.InvsolveWarning, match="NaN in 2 of the 1,728"):
        found = fit(model="cubic", data=tmp_path / "cells.npz").parameters["p"]
    p[4, 4, 4] = np.nan
    np.testing.assert_allclose(found, np.pad(p[1:-1, 1:-1, 1:-1], 1, constant_values=np.nan), rtol=1e-9)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_gamma_matches_scipy_on_synthetic_samples(fit, dtype, tmp_path, capsys):
    result = fit(model="gamma", n=2000, dtype=dtype)
    samples, summary = result.arrays["data/observed"], result.summary
    k, _, theta = stats.gamma.fit(samples, floc=0)
    np.testing.assert_allclose([result.parameters["k"], result.parameters["theta"]], [k, theta], rtol=1e-4)
    assert summary["cost"] == pytest.approx(-stats.gamma.logpdf(samples, k, scale=theta).mean(), rel=1e-5)
    assert summary["k_std"] == pytest.approx(np.sqrt(2 * k * (k - 1 / 3) / 2000), rel=0.03)
    if dtype == "float64":
        assert "Quantiles" in check_file_and_figure(result, tmp_path, capsys, "2,000 samples")


@pytest.mark.parametrize(("k", "theta"), [(0.02, 1e-9), (0.5, 1), (40, 1e12), (1e4, 1e-3)])
def test_gamma_matches_scipy_on_a_file(fit, k, theta, tmp_path, rng):
    np.save(tmp_path / "samples.npy", samples := rng.gamma(k, theta, 2000))
    found = fit(model="gamma", data=tmp_path / "samples.npy").parameters
    np.testing.assert_allclose([found["k"], found["theta"]], stats.gamma.fit(samples, floc=0)[::2], rtol=1e-6)


def test_gamma_says_where_float32_is_not_enough(tmp_path, rng):
    np.save(path := tmp_path / "samples.npy", rng.gamma(1e3, 1, 2000))
    with pytest.warns(invsolve.InvsolveWarning, match="use dtype float64"):
        invsolve.fit(model="gamma", data=path, dtype="float32", quiet=True)
    for samples, message in (([1e-60, 1], "more than float32 can hold"), ([1, 1.00001], "too nearly equal")):
        np.save(path, samples)
        with pytest.raises(invsolve.InputError, match=message):
            invsolve.fit(model="gamma", data=path, dtype="float32", quiet=True)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.slow
def test_epidemic_finds_the_policy(fit, dtype, tmp_path, capsys):
    result = fit(model="epidemic", dtype=dtype)
    summary, arrays = result.summary, result.arrays
    assert summary["euler_rms"] <= 0.01 and summary["bellman_rms"] <= 0.02 and summary["relative_error"] <= 0.01
    assert np.nanmax(np.abs(arrays["policy/consumption"] / arrays["policy/reference"] - 1)) < 0.02
    assert result.parameters["phi/weights_1"].shape == (32, 32)
    assert 0.02 < arrays["path/I"].max() < 0.03 and arrays["path/I"][-1] < 0.001
    if dtype == "float32":
        figure = check_file_and_figure(result, tmp_path, capsys, "Bellman")
        assert "The epidemic's path" in figure and "The policy" in figure


@pytest.mark.parametrize(
    ("weighting", "sampler", "dtype"),
    [("fixed", "latin-hypercube", "float32"), ("min-max", "gauss", "float64"), ("gradient-scale", "gauss", "float32")],
)
@pytest.mark.slow
def test_flow_recovers_the_pressure(fit, weighting, sampler, dtype, tmp_path, capsys):
    result = fit(model="flow", weighting=weighting, sampler=sampler, dtype=dtype, n=144 if sampler == "gauss" else 400)
    for name in ("U", "V", "T", "uu", "uv", "vv", "ut", "vt", "P"):
        found, truth = result.arrays[f"fields/{name}"], result.arrays[f"truth/{name}"]
        assert np.linalg.norm(found - truth) <= (0.05 if name == "P" else 0.02) * np.linalg.norm(truth)
    assert "data/P" not in result.arrays
    weights = np.array(result.summary["loss_weights"]["data"])
    if weighting == "fixed":
        np.testing.assert_array_equal(weights, 0.5)
        assert "Estimated P" in check_file_and_figure(result, tmp_path, capsys, "field errors")
    else:
        assert weights.min() > 1.005

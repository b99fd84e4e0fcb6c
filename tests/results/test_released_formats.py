"""Files as released versions wrote them. Never regenerate one: add a file for each new format."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

from invsolve import forward, load_result
from invsolve.cli import main
from invsolve.io.stored_problem import stored_problem

FORMAT_1 = Path(__file__).with_name("format-1.h5")


def test_format_1_opens_whole():
    result = load_result(FORMAT_1)
    assert (result.status, result.settings["title"]) == ("converged", "Two tests")
    assert result.summary["cost"] == pytest.approx(2.318875158885796, rel=1e-12)
    assert result.arrays["experiment"].tolist() == ["north", "süd"]
    with h5py.File(FORMAT_1) as file:
        assert file.attrs["format_version"] == 1
        names = []
        file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)
        assert len(names) > 25 and set(names) <= set(result.arrays)
        for name in (name for name in names if file[name].dtype.kind in "fi"):
            np.testing.assert_array_equal(result.arrays[name], file[name][()])


def test_format_1_can_be_inspected_drawn_and_exported(tmp_path, capsys):
    plot, export = tmp_path / "old.png", tmp_path / "old.nc"
    assert main(["inspect", str(FORMAT_1), "--json", "--plot", str(plot), "--export", str(export)]) == 0
    assert json.loads(capsys.readouterr().out)["readings"] == 12
    assert plot.stat().st_size and export.stat().st_size
    assert main(["inspect", str(FORMAT_1)]) == 0
    assert "gauss-newton" in capsys.readouterr().out


def test_format_1_can_forecast():
    result = load_result(FORMAT_1)
    arrays = forward(stored_problem(result), theta=result).arrays
    np.testing.assert_allclose(arrays["data/predicted"], result.arrays["data/predicted"], rtol=1e-6)
    assert np.all((arrays["data/predicted_std"] > 0) & (arrays["data/predicted_std"] < result.arrays["data/sigma"]))

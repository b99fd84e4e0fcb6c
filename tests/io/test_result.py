import json
import pickle
from dataclasses import replace

import h5py
import numpy as np
import pytest
import xarray

from invsolve.cli import main
from invsolve.errors import InputError
from invsolve.io.fields import FieldFile, read_raster
from invsolve.io.result import Result, load_result

pytestmark = pytest.mark.filterwarnings("error")

LABELS = ["007", "=1+1", "Süd 北 $x$"]


def survey(rng, shape=(3, 4)):
    axes = ("z", "y", "x")[-len(shape) :]
    readings = {f"data/{name}": rng.normal(size=5) for name in ("observed", "predicted", "sigma", *axes)}
    readings |= {"data/experiment": rng.choice(LABELS, 5), "data/line": np.arange(2, 7)}
    fields = {"theta": axes, "theta_samples": ("sample", *axes), "u": ("experiment", *axes), "problem/active": axes}
    arrays = {axis: 5.4e6 + np.arange(n) / 3 for axis, n in zip(axes, shape, strict=True)}
    arrays |= {"theta": np.where(rng.random(shape) < 0.2, np.nan, rng.normal(size=shape))}
    arrays |= {"theta_samples": rng.random((2, *shape), np.float32), "u": rng.normal(size=(3, *shape))}
    arrays |= {"experiment": np.array(LABELS), "problem/active": rng.random(shape) < 0.5}
    arrays |= {"problem/wells": np.empty((0, 3)), "problem/names": np.array([], str), "problem/title": np.array("Süd")}
    return Result(
        arrays=arrays | readings | {"problem/source": np.array(0.5)},
        dimensions=fields | dict.fromkeys(readings, ("data/reading",)),
        summary={"status": "converged", "cost": rng.random(), "sigma": None},
        settings={"seed": 3, "title": "Süd"},
        versions={"invsolve": "0"},
        input_hashes={},
    )


@pytest.fixture
def saved(tmp_path, rng):
    survey(rng).save(tmp_path / "result.h5")
    return tmp_path / "result.h5"


@pytest.mark.parametrize("seed", range(8))
def test_everything_comes_back_twice_over(tmp_path, seed):
    rng = np.random.default_rng(seed)
    found = result = survey(rng, tuple(rng.integers(1, 6, 2 + seed % 2)))
    for _ in range(2):
        found.save(tmp_path / "result.h5")
        found = load_result(tmp_path / "result.h5")
    assert set(found.arrays) == {*result.arrays, "sample", "data/reading"}
    for name, values in result.arrays.items():
        np.testing.assert_array_equal(found.arrays[name], values, strict=values.dtype.kind != "U")
    assert (found.dimensions, found.summary, found.settings) == (result.dimensions, result.summary, result.settings)


@pytest.mark.parametrize("shape", [(3, 4), (2, 3, 4)])
def test_xarray_and_h5py_read_labels_and_dimensions(tmp_path, rng, shape):
    result, path = survey(rng, shape), tmp_path / "result.h5"
    result.save(path)
    with xarray.open_dataset(path, engine="h5netcdf") as root:
        assert {name: root[name].dims for name in root} == {name: result.dimensions[name] for name in root}
        np.testing.assert_array_equal(root.u.sel(experiment=LABELS[2]), result.arrays["u"][2])
        assert (root.format_version, root.status, root.seed) == (1, "converged", 3)
    with xarray.open_dataset(path, engine="h5netcdf", group="data") as data:
        assert (data.x.dims, data.observed.dims) == (("reading",), ("reading",))
        assert data.experiment.values.tolist() == result.arrays["data/experiment"].tolist()
    with h5py.File(path) as file:
        assert file["u"].dims[0][0].asstr()[:].tolist() == LABELS


def test_a_result_is_read_while_xarray_has_it_open(saved):
    with xarray.open_dataset(saved, engine="h5netcdf") as root:
        np.testing.assert_array_equal(load_result(saved).theta, root.theta)
        np.testing.assert_array_equal(read_raster(FieldFile(saved, "theta")).values, root.theta)


def test_a_forward_result_says_that_it_has_no_theta(tmp_path, rng):
    replace(survey(rng), arrays={"u": np.ones((2, 2))}, dimensions={}, settings={}).save(tmp_path / "u.h5")
    with pytest.raises(InputError, match="no estimated field"):
        _ = load_result(tmp_path / "u.h5").theta


def test_an_array_that_does_not_fit_its_coordinates_is_not_written(tmp_path, rng):
    result = survey(rng)
    with pytest.raises(ValueError, match="data/sigma is 4 long"):
        replace(result, arrays={**result.arrays, "data/sigma": np.ones(4)}).save(tmp_path / "result.h5")
    assert not list(tmp_path.iterdir())


def test_a_result_cut_short_anywhere_is_refused(saved, write):
    content = saved.read_bytes()
    for length in [*range(8, len(content), 499), len(content) - 1]:
        with pytest.raises(InputError, match="damaged or cut short"):
            load_result(write(content[:length], "cut.h5"))


def test_a_damaged_result_never_gives_other_numbers(saved, fuzz):
    expected = load_result(saved)

    def read(path):
        for name, values in load_result(path).arrays.items():
            if values.dtype.kind != "U":
                np.testing.assert_array_equal(values, expected.arrays[name])

    assert fuzz(saved.read_bytes(), read, 150) > 0


def test_damaged_lengths_are_found_before_the_library_trusts_them(saved, write):
    content = saved.read_bytes()
    with h5py.File(saved) as file:
        first_label = file["experiment"].id.get_offset()
    for at, damage in ((content.index(b"GCOL") + 16, bytes(16)), (first_label, b"\xff\xff\xff\x7f")):
        with pytest.raises(InputError, match="damaged") as caught:
            load_result(write(content[:at] + damage + content[at + len(damage) :], "damaged.h5"))
        assert "impossible length" in str(caught.value.__cause__)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.attrs.modify("format_version", 2), "format 2, newer .* upgrade invsolve"),
        (lambda file: file.attrs.clear(), "not an invsolve result"),
        (lambda file: file.attrs.modify("summary", "{"), "damaged"),
        (lambda file: file.attrs.modify("summary", json.dumps({"cost": 1})), "damaged"),
        (lambda file: file.create_dataset("huge", (10**6, 10**6), float), "declares 7,450.6 GiB"),
        (lambda file: file.create_dataset("far", (1,), float, external=[("other.bin", 0, 8)]), "in other files"),
    ],
)
def test_other_hdf5_files_are_refused_with_the_reason(saved, change, message):
    with h5py.File(saved, "r+") as file:
        change(file)
    with pytest.raises(InputError, match=message):
        load_result(saved)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"x,y\n1,2\n", "not an HDF5 file"), (pickle.dumps({"theta": 1}), "not an HDF5 file")],
)
def test_inspect_refuses_other_files_in_one_line(write, capsys, content, message):
    assert main(["inspect", str(write(content, "other.h5"))]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "other.h5" in line and message in line

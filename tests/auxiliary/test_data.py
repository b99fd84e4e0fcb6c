import h5py
import numpy as np
import pytest
import scipy.io

from invsolve import InputError, InvsolveWarning
from invsolve.auxiliary.cubic.data import read_cubic
from invsolve.auxiliary.gamma.data import read_samples

SAMPLES = [1.5, 0.25, 12.0]


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("1.5\n0.25\n12\n", ""),
        ("Rain at the station\n\nrain (mm)\r\n1.5\r\n0.25\r\n12\r\n", ""),
        ("# rain\n1,5\n0,25\n12\n", ""),
        ("1.5, 0.25, 12", ""),
        ("1.5 0.25 12", ""),
        ("0,1.5\n1,0.25\n2,12\n", ""),
        (",rain\n0,1.5\n1,0.25\n2,12\n", ""),
        ("day;rain\n2024-01-01;1,5\n2024-01-02;0,25\n2024-01-03;12\n", ""),
        ("wind,rain\n7,1.5\n3,0.25\n4,12\n", ":rain"),
    ],
)
def test_samples_from_text(tmp_path, text, part):
    (tmp_path / "s.csv").write_bytes(text.encode())
    assert read_samples(f"{tmp_path}/s.csv{part}").tolist() == SAMPLES


def test_samples_from_arrays(tmp_path):
    np.savez(tmp_path / "s.npz", rain=SAMPLES, year=2024)
    scipy.io.savemat(tmp_path / "s.mat", {"rain": SAMPLES, "wind": [1, 2]})
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file["samples"], file["time"] = SAMPLES, [1, 2, 3]
    for name in ("s.npz", "s.mat:rain", "s.h5"):
        assert read_samples(f"{tmp_path}/{name}").tolist() == SAMPLES
    with pytest.raises(InputError, match="name one of 'rain', 'wind'"):
        read_samples(tmp_path / "s.mat")


def test_samples_from_a_workbook(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    both = book.create_sheet("both")
    for wind, rain in [("wind", "rain"), *zip((7, 3, 4), SAMPLES, strict=True)]:
        book.active.append([rain])
        both.append([wind, rain])
    book.save(tmp_path / "s.xlsx")
    for part in ("Sheet", "both:rain"):
        assert read_samples(f"{tmp_path}/s.xlsx:{part}").tolist() == SAMPLES


def test_a_misspelt_column_is_refused(tmp_path):
    (tmp_path / "s.csv").write_text("wind,rain\n7,1.5\n3,0.25\n")
    with pytest.raises(InputError, match="no column 'rian': name one of 'wind', 'rain'"):
        read_samples(f"{tmp_path}/s.csv:rian")


def test_gaps_are_skipped_and_counted(tmp_path):
    (tmp_path / "s.csv").write_text("rain\n1.5\nNA\n0.25\n12\n")
    with pytest.warns(InvsolveWarning, match="skipped 1 blank or NaN of 4"):
        assert read_samples(tmp_path / "s.csv").tolist() == SAMPLES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("rain\n1.5\n\n0\n-2\n", r"line 4: the sample 0 is out of range \(and so are 1 more\)"),
        ("day,rain\nMon,1.5\nTue,-3\n", "line 3: the sample -3"),
        ([1.0, np.nan, -1.0], "index 2"),
        ([1.0, np.inf], "index 1"),
        ("1.5x\n2\n3\n", "line 1: '1.5x'"),
        ("rain\n#DIV/0!\n2\n3\n", "line 2: '#DIV/0!'"),
        ("day,rain\nMon,about 2\nTue,3\nWed,5\n", "line 2, column 'rain'"),
        ("1.5\nlots\n3\n", "line 2: 'lots'"),
        ("wind,rain\n7,1\n3,2\n5,9\n", "name one of 'wind', 'rain'"),
        ("7.5,1.5\n3.5,2.5\n", "2 columns and no header"),
        ("rain\n", "no numbers"),
        ([2.0, 2.0], "two different samples"),
        ([[1.0, 2.0], [3.0, 4.0]], "1D array"),
    ],
)
def test_bad_samples_are_refused_by_position(tmp_path, content, message):
    path = tmp_path / "s.npy"
    path.write_text(content) if isinstance(content, str) else np.save(path, content)
    with pytest.raises(InputError, match=message):
        read_samples(path)


def test_a_comes_from_the_same_file_another_file_or_a_number(tmp_path, rng):
    a, out = rng.uniform(1, 2, (2, 3, 4, 5))
    np.savez(tmp_path / "both.npz", A=a, out=out)
    scipy.io.savemat(tmp_path / "one.mat", {"a": 2.0, "out": out})
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "out.npy", out)
    table = np.column_stack([*np.indices(a.shape).reshape(3, -1), a.ravel(), out.ravel()])
    np.savetxt(tmp_path / "both.csv", table, delimiter=",", header="z,y,x,A,out", comments="")
    files = [("both.npz", None, a), ("both.csv", None, a), ("one.mat", None, 2), ("out.npy", tmp_path / "a.npy", a)]
    for name, factor, expected in [*files, ("out.npy", 3.0, 3)]:
        np.testing.assert_array_equal(read_cubic(tmp_path / name, factor), np.broadcast_arrays(expected, out))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"out": np.ones((3, 3, 3))}, "no A beside out"),
        ({"A": np.ones((3, 3, 3))}, "nothing named out"),
        ({"out": np.ones((3, 3)), "A": 1}, "needs a 3D array"),
        ({"out": np.ones((4, 4, 4)), "A": np.ones((2, 2, 2))}, "A is 2 × 2 × 2 but out is 4 × 4 × 4"),
        ({"out": np.full((3, 3, 3), np.inf), "A": 1}, r"out is infinite at \[1, 1, 1\]"),
        ({"out": np.ones((3, 3, 3)), "A": 0}, "other than 0"),
    ],
)
def test_bad_cubic_data_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "cells.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_cubic(tmp_path / "cells.npz", None)

"""What a run reads is recorded as it was, and nothing that it or a later command writes replaces it."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import xarray

from invsolve import InputError, forward, load_problem, load_result
from invsolve.cli import main
from tests.problem.surveys import everything, write

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")


@pytest.fixture
def problem(tmp_path, monkeypatch):
    """Loaded by a relative path."""
    monkeypatch.chdir(tmp_path)
    (folder := Path("site")).mkdir()
    return load_problem(write(everything(), folder))


def edit(path):
    path.write_bytes(edited := path.read_bytes() + b"\n")
    return edited


def test_the_hash_is_of_the_file_that_was_read_wherever_the_program_goes_next(problem, monkeypatch):
    monkeypatch.chdir("site")
    as_read = hashlib.sha256(Path("points.csv").read_bytes()).hexdigest()
    edit(Path("points.csv"))
    assert forward(problem).input_hashes["points_file"] == as_read
    with pytest.raises(InputError, match="also an input"):
        forward(problem, out="points.csv")


def test_an_input_that_was_edited_or_moved_is_not_exported_over(problem, capsys):
    forward(problem, out="a.h5")
    edited = edit(Path("site/points.csv"))
    Path("site/wells.csv").rename("moved.csv")
    for name in ("site/points.csv", "moved.csv"):
        assert main(["inspect", "a.h5", "--export", name]) == 2
        assert "also an input" in capsys.readouterr().err
    assert Path("site/points.csv").read_bytes() == edited


def test_a_refused_inspect_writes_nothing(problem):
    forward(problem, out="a.h5")
    assert main(["inspect", "a.h5", "--export", "a.csv", "--plot", "a.bmp"]) == 2
    assert not Path("a.csv").exists()


def test_numbered_results_have_a_figure_each(problem):
    for name in ("run.1", "run.2"):
        forward(problem, out=name)
    assert sorted(map(str, Path().glob("*.png"))) == ["run.1.png", "run.2.png"]


def test_a_folder_is_no_name_for_a_result(problem, capsys):
    assert main(["forward", "site/problem.toml", "--out", "results/"]) == 2
    assert "is a folder" in capsys.readouterr().err


def test_xarray_reads_every_group(problem):
    forward(problem, out="a.h5")
    with xarray.open_datatree("a.h5", engine="h5netcdf") as tree:
        assert tree["problem"].active.dims == ("y", "x")
    with xarray.open_dataset("a.h5", group="problem/wells", engine="h5netcdf") as wells:
        np.testing.assert_array_equal(wells.x, problem.equation.wells["x"])
    np.testing.assert_array_equal(load_result("a.h5").arrays["problem/active"], problem.grid.active)

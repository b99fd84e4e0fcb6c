"""What a run writes names no folder of the machine, though every file is given by its absolute path."""

import os
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from invsolve import Problem, forward, load_problem, load_result
from invsolve.cli import main
from tests.problem.surveys import everything, inverse, write

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "private (folder)").mkdir()
    yield folder
    for path in tmp_path.rglob("*"):
        assert path.is_dir() or b"private" not in path.read_bytes(), path


def with_a_blank_reading(folder):
    problem = inverse(everything(), std=0.5, length=40.0, median=4.0)
    problem["data"]["points"]["value"][0] = np.nan
    return write(problem, folder)


def test_a_warning_names_its_file_without_the_folder(folder):
    loaded = load_problem(with_a_blank_reading(folder))
    rebuilt = Problem(grid=loaded.grid, equation=loaded.equation, boundary=loaded.boundary, data=loaded.data)
    for name, problem in {"loaded": loaded, "rebuilt": rebuilt}.items():
        result = forward(problem, theta=np.zeros(loaded.grid.shape))
        assert any(warning.startswith("points.csv: skipped") for warning in result.summary["warnings"])
        result.save(folder / f"{name}.h5")


def test_an_older_result_still_guards_its_inputs_by_their_paths(tmp_path, capsys):
    result = forward(write(everything(), tmp_path))
    settings = {key: value for key, value in result.settings.items() if key != "input_places"}
    replace(result, settings=settings | {"inputs": {"points": str(tmp_path / "points.csv")}}).save(tmp_path / "a.h5")
    (tmp_path / "points.csv").write_text("edited")
    assert main(["inspect", str(tmp_path / "a.h5"), "--export", str(tmp_path / "points.csv")]) == 2
    assert "also an input" in capsys.readouterr().err


@pytest.mark.slow
@mock.patch.dict(os.environ)
def test_every_command(folder, monkeypatch):
    monkeypatch.setattr("invsolve.workflow.checkpoints.discard", lambda _: None)  # so that they are searched too
    with_a_blank_reading(folder)
    np.save(folder / "f.npy", np.ones((8, 8)))
    np.save(folder / "samples.npy", np.random.default_rng(0).gamma(2, size=50))
    for command in (
        "fit @problem.toml --out @a.h5 --checkpoint-every 0",
        "fit @problem.toml --start @a.h5 --out @b.h5",
        "forward @problem.toml --theta @a.h5 --out @c.h5",
        "design @a.h5 --count 1 --out @next.csv",
        "inspect @b.h5 --export @b.nc --plot @b.svg",
        "generate --unknown coefficient --source @f.npy --out @drawn.h5",
        "fit --data @./drawn.h5:u_obs --source @f.npy --out @d.h5 --checkpoint-every 0",
        "fit --model gamma --data @samples.npy --out @e.h5",
    ):
        assert main([word.replace("@", f"{folder}/") for word in command.split()]) == 0, command
    assert len(list(folder.glob("*.checkpoint"))) == 2
    assert load_result(folder / "b.h5").settings["start"] == "a.h5"
    assert load_result(folder / "d.h5").settings["data"] == "drawn.h5:u_obs"

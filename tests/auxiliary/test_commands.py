import csv
import os
import re

import numpy as np
import pytest

import invsolve
from invsolve.auxiliary import auxiliary_options, compare
from invsolve.cli import main
from invsolve.compare.timing import Measurement


@pytest.fixture(autouse=True)
def _own_folder_and_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit --model cubic --solver red-black", "solver does not apply to the cubic model"),
        ("fit --model gamma --noise 0.1", "noise does not apply"),
        ("fit --model gamma --backend fused", "no fused backend"),
        ("fit --model gamma --data a.csv --n 5", "n is for synthetic data"),
        ("fit --model cubic --data a.npz --seed 5", "seed is for synthetic data"),
        ("fit --model gamma --optimizer gauss-newton", "one of lbfgs, adam, sgd"),
        ("fit --model cubic --prior tv", "prior does not apply"),
        ("fit --model gamma --n 1", "at least 2"),
        ("fit --model cubic --factor 2", "add data"),
        ("fit --model epidemic --data a.csv", "data does not apply"),
        ("fit --model epidemic --width 8", "width does not apply"),
        ("fit --model epidemic --optimizer sgd", "adam or lbfgs"),
        ("fit --model flow --weight 1", "weight does not apply"),
        ("fit --model flow --alpha 1", "between 0 and 1"),
        ("fit --model flow --depth 0", "at least 1"),
        (f"fit --model flow --width {2**63}", "width is too large"),
        ("fit --model flow --adapt-every 5", "adapt-every is for weights that adapt"),
        ("fit --model flow --weighting min-max --alpha 0.3", "alpha is for fixed weights"),
        ("fit --model flow --weighting min-max --optimizer lbfgs", "use optimizer adam"),
        ("fit --sampler gauss", "belongs to the flow model"),
        ("compare --model gamma --sweeps 100", "sweeps does not apply"),
        ("compare --model flow --solver jacobi", "solver does not apply"),
    ],
)
def test_options_that_do_not_apply_are_refused(command, message, capsys, tmp_path):
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "options", ["cubic --n 5000", "gamma --n 100000000000", "epidemic --n 10000000000", "flow --width 1000000"]
)
def test_a_size_beyond_the_memory_is_refused(options, capsys):
    assert main(f"fit --model {options}".split()) == 2
    assert re.search(r"needs about [\d,.]+ GB.*a smaller n", capsys.readouterr().err)


@pytest.mark.parametrize(("model", "shape"), [("cubic", (30, 30, 30)), ("gamma", 200_000)])
def test_data_beyond_the_memory_is_refused(model, shape, rng, monkeypatch):
    np.savez("data.npz", **dict.fromkeys(["out", "A"] if model == "cubic" else ["x"], 1 + rng.random(shape)))
    monkeypatch.setattr("invsolve.auxiliary.task.device_bytes", lambda: 0.51e9)
    with pytest.raises(invsolve.InputError, match="less data"):
        invsolve.fit(model=model, data="data.npz")


def test_python_refuses_them_too():
    with pytest.raises(invsolve.InputError, match="sweeps does not apply"):
        invsolve.fit(model="gamma", sweeps=3)


def test_the_linear_form_is_trained_by_adam():
    assert auxiliary_options({"model": "epidemic", "form": "linear"}).optimizer == "adam"


def test_a_fit_that_stops_short_still_writes_its_files(tmp_path, capsys):
    assert main(["fit", "--model", "gamma", "--n", "50", "--steps", "1", "--out", "short.h5", "--quiet"]) == 3
    assert "limit on steps" in capsys.readouterr().err
    assert invsolve.load_result("short.h5").status == "step-limit"
    assert (tmp_path / "short.png").read_bytes().startswith(b"\x89PNG")


def test_compare_times_each_backend_and_stops_at_the_budget(device, tmp_path):
    arguments = f"compare --model cubic --sizes 4,8 --budget 1e-9 --device {device} --out times"
    assert main(arguments.split()) == 0
    rows = list(csv.DictReader((tmp_path / "times.csv").read_text().splitlines()))
    assert [(row["device"], row["backend"]) for row in rows] == [(device, "jax"), (device, "fused")] * 2
    assert all(float(row["forward_seconds"]) > 0 and float(row["gradient_seconds"]) > 0 for row in rows[:2])
    assert all("budget" in row["skipped"] for row in rows[2:])
    assert (tmp_path / "times.png").exists()


@pytest.mark.parametrize(
    ("on_gpu", "verdict"), [((0.5, 3, 1), "faster from n = 30"), ((0.5, 1, 1), "from n = 10"), ((2, 1, 4), "still")]
)
def test_the_gpu_pays_from_the_size_beyond_which_it_always_wins(on_gpu, verdict):
    rows = [
        Measurement(device, "jax", n, gradient_seconds=seconds)
        for device, times in (("cpu", (1, 2, 3)), ("gpu", on_gpu))
        for n, seconds in zip((10, 20, 30), times, strict=True)
    ]
    assert verdict in compare.verdict(rows, "auto")

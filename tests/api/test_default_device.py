"""Which device "auto" takes. A stand-in plays the GPU, so that the rule is tested on every machine."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import invsolve
from invsolve.cli.summary import describe
from invsolve.parallel import devices
from invsolve.problem import workload

ROOT = Path(__file__).parents[2]


@pytest.fixture
def taken(monkeypatch):
    monkeypatch.setattr(devices, "default_device", lambda: SimpleNamespace(platform="gpu"))

    return lambda work, count=1: devices._choose(work, count)[0].platform


def test_the_gpu_gets_large_problems(taken):
    assert [taken(workload.work_to_fit_a_field(n * n)) for n in (128, 948, 949)] == ["cpu", "cpu", "gpu"]


def test_what_the_user_has_chosen_stands(taken):
    assert taken(1, count=2) == "gpu"
    with jax.default_device(jax.devices()[0]):
        assert taken(1) == "gpu"


def test_the_work_counts_every_solve_and_row():
    x, experiment = np.tile([0.2, 0.5, 0.8], 2), np.repeat(["a", "b"], 3)
    problem = invsolve.Problem(
        grid=invsolve.Grid(nx=10, ny=7),
        equation=invsolve.Equation(
            coefficient="unknown", wells={"x": [0.3, 0.6], "y": [0.3, 0.6], "rate": [1, 1], "experiment": ["a", "b"]}
        ),
        data=invsolve.Data(points={"x": x, "y": x, "value": x, "experiment": experiment}),
    )
    assert workload.work_to_solve(problem) == 70 * 2
    assert workload.work_to_fit(problem) == 70 * 4 * (10 * (2 + 3) + 6)


@pytest.fixture(scope="module")
def small_fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    (folder / "heads.csv").write_text("x,y,value\n0.3,0.3,0.02\n0.7,0.6,0.09\n")
    (folder / "problem.toml").write_text(
        '[grid]\nnx = 4\nny = 4\n[equation]\nsource = "unknown"\n[data]\npoints = "heads.csv"\nsigma = 0.01\n'
        "[prior]\nmedian = 1.0\nstd = 1.0\nlength = 0.5\nsmoothness = 1.5\n"
    )
    result = invsolve.fit(folder / "problem.toml", backend="jax", quiet=True)
    result.save(folder / "fit.h5")
    return folder, result


def test_the_summary_says_why(small_fit):
    folder, result = small_fit
    assert result.summary["device"] == "cpu"
    assert "the CPU, as the problem is too small to repay starting a GPU" in describe(result.summary)
    named = invsolve.forward(folder / "problem.toml", theta=result.theta, backend="jax", device="cpu")
    assert named.summary["device_reason"] is None


def test_each_command_chooses_before_jax_starts_a_device(small_fit):
    script = """
import os, sys
from invsolve.cli import main
from invsolve.parallel.choice import before_taking_the_cpu

def stop():
    from jax._src.xla_bridge import backends_are_initialized
    print(backends_are_initialized())
    raise KeyboardInterrupt

before_taking_the_cpu.append(stop)
os.chdir(sys.argv[1])
for line in sys.argv[2:]:
    main(line.split())
"""
    lines = ["fit problem.toml", "fit", "fit --model gamma", "forward problem.toml --theta fit.h5", "design fit.h5"]
    lines += ["sample fit.h5 --draws 8 --warmup 20", "generate"]
    command = [sys.executable, "-c", script, small_fit[0], *lines]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert finished.stdout.split() == ["False"] * len(lines), finished.stderr

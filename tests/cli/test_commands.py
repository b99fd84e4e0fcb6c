import csv
import json
import subprocess
import sys
from pathlib import Path

import h5py
import jax
import numpy as np
import pytest

from invsolve import load_result
from tests.measured import measured
from tests.reference import relative_error

PNG = b"\x89PNG"
without_gpu = pytest.mark.skipif(jax.default_backend() != "cpu", reason="needs a machine with no GPU")


def test_generate_fit_and_inspect(command):
    assert command("generate --n 48 --seed 3 --noise 0.002").status == 0
    (data,) = Path("data").iterdir()
    fitted = command(f"fit --data {data}")
    figure, result = sorted(Path("outputs").iterdir(), key=lambda path: path.suffix, reverse=True)
    assert fitted.status == 0 and "converged" in fitted.out and "chi²" in fitted.err
    assert figure == result.with_suffix(".png") and figure.read_bytes().startswith(PNG)

    summary = json.loads(command(f"inspect {result} --json --plot again.pdf").out)
    with h5py.File(data) as file:
        error = relative_error(load_result(result).theta, file["theta"][()])
    assert summary["relative_error"] == pytest.approx(error) and error < 0.05
    promised = {"status", "model", "solver", "optimizer", "backend", "device", "steps", "cost", "chi2", "sigma"}
    assert promised | {"seconds"} <= summary.keys()
    assert Path("again.pdf").read_bytes().startswith(b"%PDF")
    assert fitted.out.startswith(command(f"inspect {result}").out)


def test_a_fit_that_stops_short_is_written_and_exits_with_3(command):
    np.save("u.npy", measured()[1])
    finished = command("fit --data u.npy --steps 1 --weight 0.5 --quiet --out short.h5")
    assert (finished.status, finished.out) == (3, "")
    assert finished.err.startswith("warning: the fit stopped without converging")
    summary = load_result("short.h5").summary
    assert (summary["status"], summary["weight"]) == ("step-limit", 0.5)


def test_compare_writes_its_table_and_figure(command):
    finished = command("compare --sizes 8,12 --sweeps 4 --solver red-black --backend fused --budget 1e-9 --out speed")
    with Path("speed.csv").open() as file:
        plain, fused, *later = csv.DictReader(file)
    assert finished.status == 0 and "× plain" in finished.out
    assert (plain["backend"], fused["backend"]) == ("plain", "fused")
    ratio = float(plain["gradient_seconds"]) / float(fused["gradient_seconds"])
    assert float(fused["speedup"]) == pytest.approx(ratio, rel=0.01)
    assert float(fused["gradient_error"]) < 1e-7
    assert [row["skipped"] for row in later] == ["over the 1e-09 s budget at n = 8"] * 2
    assert Path("speed.png").read_bytes().startswith(PNG)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit --solver sor", "'sor' is not one of"),
        ("fit --n 2", "at least 4"),
        ("fit --weight nan", "finite"),
        ("fit --source 2", "add unknown coefficient"),
        ("fit --data absent.npy", "absent.npy"),
        ("fit --data line.npy", "line.npy"),
        ("fit --data u.npy --n 7", "u.npy is 40 × 48"),
        ("fit --data u.npy --noise 0.1", "is for synthetic data"),
        ("fit --data u.npy --out u.npy", "also an input"),
        ("fit --data line.npy --out earlier.h5", "line.npy"),
        ("fit --out u.npy/fit.h5", "cannot write"),
        ("fit --data u.npy --unknown coefficient --sweeps 5 --backend fused", "cannot differentiate"),
        ("generate --noise -1", "negative"),
        ("inspect earlier.h5", "not an HDF5 file"),
        ("compare --sizes 8,x", "not a list of sizes"),
        ("compare --budget 0", "positive"),
        pytest.param("fit --device gpu", "GPU", marks=without_gpu),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(command, arguments, message):
    np.save("u.npy", measured()[1])
    np.save("line.npy", np.ones(50))
    Path("earlier.h5").write_text("an earlier result")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    finished = command(arguments)
    assert (finished.status, finished.out) == (2, "")
    assert finished.err.startswith("error: ") and finished.err.count("\n") == 1 and message in finished.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_interruption_exits_with_130(command, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("invsolve.api.fit.fit_and_write", interrupted)
    assert command("fit").status == 130


@without_gpu
def test_a_gpu_that_jax_cannot_use_gets_a_hint(command, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name if name == "nvidia-smi" else None)
    refused, warned = command("fit --device gpu"), command("generate --n 48")
    assert (refused.status, warned.status) == (2, 0)
    assert "invsolve[cuda13]" in refused.err and "invsolve[cuda13]" in warned.err


def test_help_does_not_import_jax():
    script = """
import sys
from invsolve.cli import main
assert "numpy" not in sys.modules
from invsolve.cli.commands import invsolve
assert not any(main([*name, "--help"]) for name in [[], *zip(invsolve.commands)])
assert "jax" not in sys.modules
"""
    root = Path(__file__).parents[2]
    finished = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "--sweeps" in finished.stdout

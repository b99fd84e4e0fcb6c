"""Time a 3D hydraulic tomography with uncertainty: 16 tests, 1,000 readings and a given prior.

    python benchmarks/tomography_3d.py 128

The data is made in one process and fitted in another with no compiled XLA code, which is timed whole. The first
leaves the solver's own kernels cached, as any earlier run does. On a GPU the fit may take 70 GB, and the most that the
card holds meanwhile is printed: all of XLA's pool, and CUDA's own share.
"""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import numpy as np

import invsolve

DEVICE = "gpu" if shutil.which("nvidia-smi") else "cpu"
MOST_BYTES, CUDA_BYTES = 70e9, 1.5e9
TESTS, SENSORS, READINGS, SIGMA = 16, 64, 1000, 0.002
PROBLEM = f"""
[grid]
nx = {{n}}
ny = {{n}}
nz = {{n}}
[equation]
coefficient = "unknown"
wells = "wells.csv"
[boundary]
default = {{{{ value = 0.0 }}}}
zmin = {{{{ flux = 0.0 }}}}
zmax = {{{{ flux = 0.0 }}}}
[data]
points = "heads.csv"
sigma = {SIGMA}
[prior]
median = 1.0
std = 0.7
length = 0.25
"""


def true_theta(grid: invsolve.Grid, random: np.random.Generator) -> np.ndarray:
    """A sum of plane waves from the prior's spectrum."""
    waves = random.standard_normal((200, 3)) / (0.25 * np.sqrt(random.chisquare(3, (200, 1)) / 3))
    lines = (np.exp(1j * np.outer(k, centres)) for k, centres in zip(waves.T, grid.coordinates, strict=True))
    phases = np.exp(2j * np.pi * random.random(200))
    return 0.07 * np.einsum("w,wk,wj,wi->kji", phases, *lines, optimize=["einsum_path", (0, 1), (0, 2), (0, 1)]).real


def write_survey(folder: Path, n: int) -> None:
    random, grid = np.random.default_rng(0), invsolve.Grid(nx=n, ny=n, nz=n)
    wells = np.stack(np.meshgrid(*[np.linspace(0.2, 0.8, 4)] * 2), -1).reshape(-1, 2)
    wells = np.column_stack([wells, random.uniform(0.2, 0.8, TESTS), np.ones(TESTS), np.arange(TESTS)])
    sensors = np.stack(np.meshgrid(*[np.linspace(0.12, 0.88, 4)] * 3), -1).reshape(-1, 3)
    rows = np.column_stack([np.tile(sensors, (TESTS, 1)), np.repeat(np.arange(TESTS), SENSORS)])
    rows = rows[np.sort(random.permutation(len(rows))[:READINGS])]
    np.savetxt(folder / "wells.csv", wells, "%.10g", ",", header="x,y,z,rate,experiment", comments="")
    np.savetxt(folder / "heads.csv", rows, "%.10g", ",", header="x,y,z,experiment", comments="")
    (folder / "problem.toml").write_text(PROBLEM.format(n=n))
    theta = true_theta(grid, random)
    heads = invsolve.forward(folder / "problem.toml", theta=theta, device=DEVICE).arrays["data/predicted"]
    rows = np.column_stack([rows, heads + SIGMA * random.standard_normal(READINGS)])
    np.savetxt(folder / "heads.csv", rows, "%.10g", ",", header="x,y,z,experiment,value", comments="")
    np.save(folder / "theta.npy", theta)


def ask_the_card(quantity: str) -> list[str]:
    """The command that prints it, in MiB."""
    return ["nvidia-smi", "--id=0", f"--query-gpu=memory.{quantity}", "--format=csv,noheader,nounits"]


def timed_fit(folder: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "invsolve", "fit", folder / "problem.toml", "--out", folder / "fit.h5", "-q"]
    variables, watcher = {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}, None
    if DEVICE == "gpu":
        total = 2**20 * int(subprocess.check_output(ask_the_card("total")))
        variables["XLA_PYTHON_CLIENT_MEM_FRACTION"] = f"{min((MOST_BYTES - CUDA_BYTES) / total, 0.75):.3f}"
        watcher = subprocess.Popen([*ask_the_card("used"), "--loop-ms=250"], stdout=subprocess.PIPE)
    try:
        began = time.perf_counter()
        subprocess.run(command, check=True, env=os.environ | variables)
        figures = {"whole process": time.perf_counter() - began}
    finally:
        if watcher:
            watcher.terminate()
    if watcher:
        figures["peak device memory, GB"] = 2**20 * max(map(int, watcher.communicate()[0].split())) / 1e9
    return figures


def main(n: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as maker:  # it gives the device back
            maker.submit(write_survey, folder, n).result()
        measured = timed_fit(folder)
        theta, result = np.load(folder / "theta.npy"), invsolve.load_result(folder / "fit.h5")
    error = result.theta - theta
    figures = {key: result.summary[key] for key in ("hardware", "backend", "steps", "chi2", "seconds")}
    figures |= measured | {"rms error": np.sqrt(np.mean(error**2)), "rms of the truth": theta.std()}
    figures |= {"covered at 95%": np.mean(np.abs(error) < 1.96 * result.arrays["theta_std"])}
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 128)

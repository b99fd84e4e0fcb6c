"""Hydraulic tomography beside SimPEG, as whole processes with warm caches.

invsolve converges, computes the uncertainty and draws its figure. SimPEG gives an estimate alone, and is stopped at
the first step at which its error against the true θ has come down to invsolve's.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.peers.race import Race
from invsolve import load_result
from invsolve.problem.cgroups import available_cores

_ROUNDS = 5
_MOST_STEPS = 8
_SAME_ACCURACY = 1.01


def _seconds(arguments: list[object]) -> float:
    began = time.perf_counter()
    finished = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"{arguments} failed:\n{finished.stderr}")
    return time.perf_counter() - began


def run(problem: Path) -> Race:
    """`true_theta.npy` must lie beside the problem file."""
    script = import_module("benchmarks.peers.simpeg_fit").__file__
    truth = np.load(problem.with_name("true_theta.npy"))

    def error(theta: np.ndarray) -> float:
        return float(np.sqrt(np.mean((theta - truth) ** 2)))

    with tempfile.TemporaryDirectory() as folder:
        result_file, estimate_file = Path(folder, "invsolve.h5"), Path(folder, "simpeg.npy")
        commands = {"invsolve": ["-m", "invsolve", "fit", problem, "--quiet", "--out", result_file]}
        _seconds(commands["invsolve"])
        result = load_result(result_file)
        if "theta_std" not in result.arrays:
            raise RuntimeError("invsolve gave no uncertainty")
        for steps in range(1, _MOST_STEPS + 1):
            commands["SimPEG"] = [script, problem, steps, estimate_file]
            _seconds(commands["SimPEG"])
            if (theirs := error(np.load(estimate_file))) <= _SAME_ACCURACY * error(result.theta):
                break
        else:
            raise RuntimeError(f"after {steps} steps SimPEG's error is {theirs:.3f}, so the times cannot be compared")
        rounds = [{name: _seconds(command) for name, command in commands.items()} for _ in range(_ROUNDS)]

    work = f"Tomography, whole process, on {available_cores()} CPU cores; only invsolve gives the uncertainty"
    seconds = {name: round(statistics.median(times[name] for times in rounds), 2) for name in commands}
    agreement = f"RMS error in ln κ {error(result.theta):.4f}, and {theirs:.4f} by SimPEG in {steps} steps"
    return Race(work, seconds, agreement)

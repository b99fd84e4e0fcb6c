"""Hydraulic tomography beside SimPEG, as whole processes with warm caches.

invsolve converges, computes the uncertainty and draws its figure. SimPEG gives an estimate alone, and is stopped at
the first step at which its error against the true θ has come down to invsolve's.
"""

import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.peers.race import Race, in_turns, run_python
from invsolve import load_result
from invsolve.problem.cgroups import available_cores

_MOST_STEPS = 8
_SAME_ACCURACY = 1.01


def run(problem: Path) -> Race:
    """`true_theta.npy` must lie beside the problem file."""
    script = import_module("benchmarks.peers.simpeg_fit").__file__
    truth = np.load(problem.with_name("true_theta.npy"))

    def error(theta: np.ndarray) -> float:
        return float(np.sqrt(np.mean((theta - truth) ** 2)))

    with tempfile.TemporaryDirectory() as folder:
        result_file, estimate_file = Path(folder, "invsolve.h5"), Path(folder, "simpeg.npy")
        commands = {"invsolve": ["-m", "invsolve", "fit", problem, "--quiet", "--out", result_file]}
        run_python(commands["invsolve"])
        result = load_result(result_file)
        if "theta_std" not in result.arrays:
            raise RuntimeError("invsolve gave no uncertainty")
        for steps in range(1, _MOST_STEPS + 1):
            commands["SimPEG"] = [script, problem, steps, estimate_file]
            run_python(commands["SimPEG"])
            if (theirs := error(np.load(estimate_file))) <= _SAME_ACCURACY * error(result.theta):
                break
        else:
            raise RuntimeError(f"after {steps} steps SimPEG's error is {theirs:.3f}, so the times cannot be compared")
        seconds = in_turns(commands)

    work = f"Tomography, whole process, on {available_cores()} CPU cores; only invsolve gives the uncertainty"
    agreement = f"RMS error in ln κ {error(result.theta):.4f}, and {theirs:.4f} by SimPEG in {steps} steps"
    return Race(work, seconds, agreement)

"""The pumping test of Oude Korendijk beside TTim, as whole processes with warm caches.

Both give T and S with their uncertainty. TTim needs no grid, as its ground is uniform. invsolve also draws a figure.
"""

import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.peers.race import Race, in_turns, run_python
from invsolve import load_result
from invsolve.problem.cgroups import available_cores

_ROOT = Path(__file__).parents[2]


def run() -> Race:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "fit.h5")
        commands = {
            "invsolve": ["-m", "invsolve", "fit", _ROOT / "problems" / "oude-korendijk.toml", "--quiet", "--out", out],
            "TTim": [import_module("benchmarks.peers.ttim_fit").__file__, _ROOT / "data" / "oude-korendijk"],
        }
        run_python(commands["invsolve"])
        theirs = np.array(run_python(commands["TTim"]).split()[-2:], float)
        estimates = load_result(out).summary["estimates"]
        seconds = in_turns(commands)
    error = np.abs([estimates[name]["value"] for name in ("coefficient", "storage")] / theirs - 1).max()
    if not error < 0.01:
        raise RuntimeError(f"the answers differ by {error:.1%}, so their times cannot be compared")
    work = f"A pumping test in uniform ground, whole process, on {available_cores()} CPU cores"
    return Race(work, seconds, f"T and S agree to {error:.2%}")

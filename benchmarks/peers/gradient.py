"""The value and gradient in ln κ, beside SciPy's `splu` and PyAMG.

Each peer assembles the matrix, sets up once, and solves for u and the adjoint. Neither can use a second core.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyamg
import scipy.sparse
import scipy.sparse.linalg

from benchmarks.peers.race import Race
from benchmarks.workload import OBSERVED, TOLERANCE, smooth_theta, value_and_gradient
from invsolve.compare.timing import median_seconds, timed
from invsolve.problem.cgroups import available_cores

_N = 1024
_ROUNDS = 3
_Solve = Callable[[np.ndarray], np.ndarray]


def _splu(matrix: scipy.sparse.dia_matrix) -> _Solve:
    """A symmetric ordering, no pivoting and narrow panels: the fastest settings found."""
    settings = {"diag_pivot_thresh": 0, "panel_size": 2, "relax": 1, "options": {"SymmetricMode": True}}
    return scipy.sparse.linalg.splu(matrix.tocsc(), "MMD_AT_PLUS_A", **settings).solve


def _pyamg(matrix: scipy.sparse.dia_matrix) -> _Solve:
    """Ruge–Stüben under conjugate gradients: the fastest of nine settings, smoothed aggregation among them."""
    solver = pyamg.ruge_stuben_solver(
        matrix.tocsr(),
        CF=("RS", {"second_pass": True}),
        interpolation="direct",
        presmoother=("gauss_seidel", {"sweep": "forward"}),
        postsmoother=("gauss_seidel", {"sweep": "backward"}),
    )
    return partial(solver.solve, tol=TOLERANCE, accel="cg")


def _by_adjoint(set_up: Callable[[scipy.sparse.dia_matrix], _Solve], theta: np.ndarray) -> tuple[float, np.ndarray]:
    n, resistance = len(theta), np.exp(-theta) / (2 * len(theta) ** 2)  # of half a cell
    padded = np.pad(resistance, 1)
    y_faces, x_faces = 1 / (padded[1:, 1:-1] + padded[:-1, 1:-1]), 1 / (padded[1:-1, 1:] + padded[1:-1, :-1])
    diagonal = (y_faces[1:] + y_faces[:-1] + x_faces[:, 1:] + x_faces[:, :-1]).ravel()
    north, east = -y_faces[1:-1].ravel(), -np.pad(x_faces[:, 1:-1], ((0, 0), (0, 1))).ravel()[:-1]
    solve = set_up(scipy.sparse.diags([north, east, diagonal, east, north], [-n, -1, 0, 1, n]))

    u = solve(np.ones(n * n))
    adjoint = solve(u - OBSERVED)
    fields = np.pad(np.reshape([u, adjoint], (2, n, n)), ((0, 0), (1, 1), (1, 1)))
    along_y = y_faces**2 * np.diff(fields[:, :, 1:-1], axis=1).prod(0)
    along_x = x_faces**2 * np.diff(fields[:, 1:-1], axis=2).prod(0)
    gradient = -resistance * (along_y[1:] + along_y[:-1] + along_x[:, 1:] + along_x[:, :-1])
    return np.sum((u - OBSERVED) ** 2) / 2, gradient


def run() -> Race:
    theta = smooth_theta((_N, _N))
    ours = value_and_gradient(theta, "auto")
    peers = {"PyAMG": _pyamg, "SciPy splu": _splu}
    answers = {"invsolve": timed(ours)[1]}
    samples: dict[str, list[float]] = {name: [] for name in ("invsolve", *peers)}
    for _ in range(_ROUNDS):
        samples["invsolve"] += median_seconds([ours])
        for name, set_up in peers.items():
            seconds, answers[name] = timed(partial(_by_adjoint, set_up, theta))
            samples[name].append(seconds)

    error = max(
        np.linalg.norm(np.subtract(found, direct)) / np.linalg.norm(direct)
        for answer in answers.values()
        for found, direct in zip(answer, answers["SciPy splu"], strict=True)
    )
    if not error < 100 * TOLERANCE:
        raise RuntimeError(f"the answers differ by {error:.1e}, so their times cannot be compared")
    work = f"Value and gradient in ln κ on {_N} × {_N} cells, to 1e-8, on {available_cores()} CPU cores"
    seconds = {name: round(float(np.median(times)), 4) for name, times in samples.items()}
    return Race(work, seconds, f"values and gradients agree to {error:.0e}")

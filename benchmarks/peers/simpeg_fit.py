"""`python simpeg_fit.py PROBLEM.toml STEPS THETA.npy` recovers ln κ with SimPEG, importing nothing of invsolve's.

Steady groundwater flow is SimPEG's DC resistivity problem, once a subclass has added recharge and fixed heads.
"""

import sys
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from discretize import TensorMesh
from pymatsolver import SolverLU
from simpeg import data, data_misfit, inverse_problem, inversion, maps, optimization, regularization
from simpeg.electromagnetics.static import resistivity as dc

_KEYS = {
    "grid": {"nx", "ny", "x", "y"},
    "equation": {"coefficient", "source", "wells", "fixed"},
    "boundary": {"default"},
    "data": {"points", "sigma"},
    "prior": {"kind", "smoothness", "median", "std", "length"},
}
_HOLD = 1e12  # the conductance that ties a fixed cell to its head
_LU = {
    "permc_spec": "MMD_AT_PLUS_A",
    "diag_pivot_thresh": 0,
    "panel_size": 2,
    "relax": 1,
    "options": {"SymmetricMode": True},
}
# With the sensitivities stored and the factorisation above, the fastest of the settings tried.
_CG = {"cg_maxiter": 15, "cg_rtol": 1e-2}


class Aquifer(dc.Simulation3DCellCentered):
    def __init__(self, mesh: TensorMesh, survey: dc.Survey, recharge: float, fixed: np.ndarray) -> None:
        super().__init__(
            mesh, survey, "Neumann", sigmaMap=maps.ExpMap(mesh), storeJ=True, solver=SolverLU, solver_opts=_LU
        )
        cells = mesh.closest_points_index(_places(fixed))
        self._holds = scipy.sparse.diags(_HOLD * np.bincount(cells, minlength=mesh.n_cells))
        self._inflow = recharge * mesh.cell_volumes + _HOLD * np.bincount(cells, fixed["value"], mesh.n_cells)

    def getA(self) -> scipy.sparse.csc_matrix:
        return (self.Div @ self.MfRhoI @ self.Grad + self._holds).tocsc()

    def getRHS(self) -> np.ndarray:
        return self.getSourceTerm() + self._inflow[:, None]


def _places(rows: np.ndarray) -> np.ndarray:
    return np.column_stack([rows["x"], rows["y"]]).astype(float)


def _read(path: Path) -> dict[str, Any]:
    """The problem's keys without their tables, and rows in place of the names of files."""
    tables = tomllib.loads(path.read_text("utf-8"))
    if any(set(tables.get(name, ())) != keys for name, keys in _KEYS.items()):
        sys.exit(f"{path} must have exactly these keys: {_KEYS}")
    problem = {key: value for name in _KEYS for key, value in tables[name].items()}
    if (problem["default"], problem["smoothness"]) != ({"flux": 0}, 0.5):
        sys.exit(f"{path} must have no flow through its sides, and a prior of smoothness 0.5")
    for key in ("wells", "fixed", "points"):
        problem[key] = np.genfromtxt(path.parent / problem[key], None, delimiter=",", names=True, encoding="utf-8")
    if len(set(problem["wells"]["experiment"])) != len(problem["wells"]):
        sys.exit(f"{path} must have one well in each experiment")
    return problem


def _misfit(mesh: TensorMesh, problem: dict[str, Any]) -> data_misfit.L2DataMisfit:
    wells, points = problem["wells"], problem["points"]
    readings = [points[points["experiment"] == name] for name in wells["experiment"]]
    sources = [
        dc.sources.Pole([dc.receivers.Pole(_places(rows))], place, current=float(rate))
        for rows, place, rate in zip(readings, _places(wells), wells["rate"], strict=True)
    ]
    aquifer = Aquifer(mesh, dc.Survey(sources), problem["source"], problem["fixed"])
    observed = data.Data(aquifer.survey, np.concatenate(readings)["value"], noise_floor=problem["sigma"])
    return data_misfit.L2DataMisfit(observed, aquifer)


def _penalty(mesh: TensorMesh, median: np.ndarray, std: float, length: float) -> regularization.WeightedLeastSquares:
    """The exponential prior's precision is (1 − length² Δ)^(3/2) / (2π std² length²). This is a quadratic near it."""
    scale = 1 / (2 * np.pi * std**2 * length**2)
    size, slope, bend = scale * 15 / 16, scale * 15 / 8 * length**2, scale * 15 / 128 * length**4
    return regularization.WeightedLeastSquares(
        mesh, reference_model=median, alpha_s=size, alpha_x=slope, alpha_y=slope, alpha_xx=bend, alpha_yy=bend
    )


def recover(path: Path, steps: int) -> np.ndarray:
    problem = _read(path)
    widths = [np.full(problem[f"n{axis}"], np.ptp(problem[axis]) / problem[f"n{axis}"]) for axis in "xy"]
    mesh = TensorMesh(widths, [problem[axis][0] for axis in "xy"])
    median = np.full(mesh.n_cells, np.log(problem["median"]))
    penalty = _penalty(mesh, median, problem["std"], problem["length"])
    optimizer = optimization.InexactGaussNewton(maxIter=steps, **_CG)
    cost = inverse_problem.BaseInvProblem(_misfit(mesh, problem), penalty, optimizer, beta=1.0)
    return inversion.BaseInversion(cost).run(median).reshape(problem["ny"], problem["nx"])


if __name__ == "__main__":
    problem_file, steps, out = sys.argv[1:]
    np.save(out, recover(Path(problem_file), int(steps)))

"""A resistivity survey inverted by pyGIMLi with its defaults: `python pygimli_fit.py SURVEY MODEL.npz [--holdout]`.

It imports nothing of invsolve, so it can run in an environment of its own. A 3D survey needs `tetgen` on the PATH.
The recorded times are with TetGen 1.5.0, as in Debian; 1.6 makes a coarser mesh.
"""

import argparse
import os
from pathlib import Path

# pyGIMLi otherwise takes two threads fewer than there are cores. On two cores that is none, and its Jacobian is zero.
os.environ.setdefault("BERT_NUM_THREADS", str(len(os.sched_getaffinity(0))))

import numpy as np
import pygimli as pg
from pygimli import meshtools
from pygimli.physics import ert

_WEIGHT = 20
_ERROR = 0.03
_MARGIN = 4  # cells beyond the boreholes


def invert(path: str, holdout: bool) -> dict[str, np.ndarray | float]:
    """The model, and its errors: on the readings left out if there are any, or else on all."""
    data = ert.load(path)
    mesh = choose_mesh(data)
    flat = {} if mesh is None else {"numerical": False, "dim": 3}  # depths in boreholes are not topography
    data["k"] = ert.createGeometricFactors(data, **flat)
    if not data.haveData("rhoa"):
        data["rhoa"] = data["k"] * data["r"]
    if not data.haveData("err"):
        data["err"] = np.full(data.size(), _ERROR)
    is_left_out = holdout & (np.arange(data.size()) % 5 == 4)
    kept = data.copy()
    kept.remove(is_left_out)
    manager = ert.ERTManager(kept)
    manager.invert(mesh=mesh, lam=_WEIGHT)
    if holdout:
        forward = ert.ERTModelling()
        forward.data = data
        forward.setMesh(manager.mesh)
        errors = np.array(forward.response(manager.inv.model) / data["rhoa"])[is_left_out] - 1
    else:
        errors = np.array(manager.inv.response / data["rhoa"]) - 1
    return {
        "centres": np.array(manager.paraDomain.cellCenters()),
        "resistivity": np.array(manager.model),
        "chi2": manager.inv.chi2(),
        "relative_rms": np.sqrt(np.mean(errors**2)),
        "relative_median": np.median(np.abs(errors)),
    }


def choose_mesh(data: pg.DataContainerERT) -> pg.Mesh | None:
    """None for a line on the surface, which pyGIMLi meshes itself. Other layouts are meshed as in its examples."""
    places = np.array(data.sensors())
    x, y, z = places.T
    spacing = np.linalg.norm(np.diff(places, axis=0), axis=1).min()
    if len(np.unique(x)) == len(x):
        return None
    if np.ptp(y) > 0:  # at a spacing of 2.5 m, it is 12 m deep with cells of at most 3 m³
        outline = meshtools.createParaMeshPLC3D(
            data, paraDepth=4.8 * spacing, paraMaxCellSize=0.192 * spacing**3, surfaceMeshQuality=34
        )
        return meshtools.createMesh(outline, quality=1.3)
    margin = _MARGIN * spacing
    edges = [
        np.linspace(low, high, round((high - low) / spacing) + 1)
        for low, high in [(x.min() - margin, x.max() + margin), (z.min() - margin, 0)]
    ]
    return meshtools.appendTriangleBoundary(
        meshtools.createGrid(*edges, marker=2), marker=1, boundary=10 * margin, worldMarkers=True
    )


def peak_bytes() -> int:
    """`getrusage` would count the parent's memory too."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey")
    parser.add_argument("model")
    parser.add_argument("--holdout", action="store_true", help="leave out every fifth reading, and predict those")
    arguments = parser.parse_args()
    np.savez(arguments.model, **invert(arguments.survey, arguments.holdout), peak_bytes=peak_bytes())

"""`python ttim_fit.py FOLDER` fits T and S to one well's test by TTim, and prints them. It imports no invsolve.

The folder holds wells.csv and drawdowns.csv, in m and s.
"""

import sys
from pathlib import Path

import numpy as np
import ttim


def main(folder: Path) -> None:
    well, rows = (
        np.genfromtxt(folder / f"{name}.csv", delimiter=",", names=True, dtype=None) for name in ("wells", "drawdowns")
    )
    model = ttim.ModelMaq(kaq=1e-3, z=[1, 0], Saq=1e-4, tmin=rows["time"].min(), tmax=rows["time"].max())
    ttim.Well(model, float(well["x"]), float(well["y"]), rw=float(well["radius"]), tsandQ=[(0, -float(well["rate"]))])
    model.solve(silent=True)
    calibration = ttim.Calibrate(model)
    calibration.set_parameter("kaq", layers=0, initial=1e-3, pmin=0)
    calibration.set_parameter("Saq", layers=0, initial=1e-4, pmin=0)
    for name in np.unique(rows["name"]):
        series = rows[rows["name"] == name]
        calibration.series(name, series["x"][0], series["y"][0], 0, series["time"], -series["drawdown"])
    calibration.fit(printdot=False)
    print(*calibration.parameters["optimal"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))

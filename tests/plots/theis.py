"""Results of pumping tests, put together from Theis's solution without a solve."""

from dataclasses import asdict

import numpy as np
from scipy.special import exp1

from invsolve import Grid
from invsolve.io.result import Result

T, S = 0.02, 0.001
GRID = Grid(nx=20, ny=20, x=(-50, 150), y=(-100, 100))


def theis(wells, points):
    drawdown = np.zeros(len(points["time"]))
    for number, rate in enumerate(wells["rate"]):
        well = {name: values[number] for name, values in wells.items()}
        distance = np.maximum(np.hypot(points["x"] - well["x"], points["y"] - well["y"]), 0.1)
        for began, sign in ((well.get("start", 0), -1), (well.get("stop", np.nan), 1)):
            rows = (points["time"] > began) & (points["experiment"] == well["experiment"])
            u = distance[rows] ** 2 * S / (4 * T * (points["time"][rows] - began))
            drawdown[rows] += sign * rate / (4 * np.pi * T) * exp1(u)
    return drawdown


def survey(tests, sensors, times):
    """Each test pumps a well of its own, and is read at all the sensors."""
    random = np.random.default_rng(0)
    labels, places = np.array([f"W{number}" for number in range(tests)]), random.uniform(-40, 40, (2, sensors))
    wells = dict(zip("xy", random.uniform(-40, 40, (2, tests)), strict=True))
    test, sensor, time = (each.ravel() for each in np.meshgrid(labels, np.arange(sensors), times, indexing="ij"))
    points = {"experiment": test, "name": np.char.add("P", sensor.astype(str)), "time": time}
    wells |= {"experiment": labels, "name": labels, "rate": np.full(tests, -0.01), "radius": np.full(tests, 0.1)}
    return wells, points | dict(zip("xy", places[:, sensor], strict=True))


def result_of(wells, points, noise=0.0, fields=(), grid=GRID):
    """Those of the coefficient and the storage that are not among the `fields` are single numbers."""
    predicted, values = theis(wells, points), {"coefficient": T, "storage": S}
    observed = predicted + noise * np.random.default_rng(1).normal(size=len(predicted))
    data = points | {"row": 2 + np.arange(len(predicted)), "observed": observed, "predicted": predicted}
    pattern = np.sin(sum(np.meshgrid(*grid.coordinates, indexing="ij")) / 20)
    arrays = {name: value * np.exp(pattern * (name in fields)) for name, value in values.items()}
    arrays |= {"theta": np.log(arrays["coefficient"]), "theta_std": 2 + pattern, "storage_std": 3 - pattern}
    arrays |= {"u": pattern} | dict(zip(grid.axes, grid.coordinates, strict=True))
    dimensions = {name: grid.axes for name in arrays if name not in grid.axes}
    arrays |= {f"data/{name}": column for name, column in data.items()}
    arrays |= {f"problem/wells/{name}": column for name, column in wells.items()}
    numbers = {name: {"value": v, "low": v / 2, "high": 2 * v} for name, v in values.items() if name not in fields}
    summary = {"status": "converged", "model": "poisson", "optimizer": "gauss-newton", "steps": 5, "rms": noise}
    summary |= {"shape": grid.shape, "shifts": 12, "unknown": "coefficient", "estimates": numbers}
    settings = {"title": "", "grid": asdict(grid), "unknown": "coefficient", "unknowns": list(values)}
    return Result(
        arrays=arrays,
        dimensions=dimensions | {f"data/{name}": ("data/reading",) for name in data},
        summary=summary,
        settings=settings | {"quantity": "drawdown"},
        versions={},
        input_hashes={},
    )

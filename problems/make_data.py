"""Makes the examples' data: `python problems/make_data.py [FOLDER]`, by default into data/.

Each truth is a formula. It is solved on a grid finer than the one that the problem file inverts, so no fit meets data
from its own model, and noise is added. `truth.npy` is θ averaged over the cells of the problem file's grid.
"""

import csv
import json
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy.special import expit

from invsolve import Boundary, Data, Equation, Grid, InvsolveWarning, Problem, forward

Table = dict[str, Any]
NO_FLOW = {"flux": 0.0}


def heat(folder: Path, rng: np.random.Generator) -> None:
    """A circuit board, in m, W and °C, between two cooled rails."""
    grid = Grid(nx=96, ny=60, x=(0.0, 0.16), y=(0.0, 0.1))
    y, x = centres(grid)
    board = ~((x > 0.125) & (y > 0.075)) & ~((abs(x - 0.08) < 0.005) & (y < 0.035))
    sticker = (abs(x - 0.025) < 0.008) & (abs(y - 0.02) < 0.006)  # too shiny for the camera to read

    fine = refined(replace(grid, active=board), 3)
    y, x = centres(fine)
    chips = [(0.045, 0.062, 0.009, 1.5), (0.105, 0.028, 0.006, 0.8), (0.1, 0.07, 0.005, 0.3), (0.135, 0.05, 0.007, 0.5)]
    source = sum(watts * bump(x - a, y - b, radius) / (2 * np.pi * radius**2) for a, b, radius, watts in chips)
    boundary = Boundary(default=NO_FLOW, xmin={"value": 25.0}, xmax={"value": 30.0})
    u = forward(Problem(grid=fine, equation=Equation(coefficient=0.04, source=source), boundary=boundary)).arrays["u"]
    image = np.where(sticker, np.nan, averaged(u, grid) + rng.normal(0, 0.05, grid.shape))
    write_raster(folder / "image.asc", grid, image, "{:.2f}")
    write_raster(folder / "board.asc", grid, board, "{:.0f}")
    write_truth(folder, source, grid)


def pumping(folder: Path, rng: np.random.Generator) -> None:
    """A valley aquifer with a buried gravel channel, in m and days, on map coordinates."""
    east, north = 500000.0, 5400000.0
    grid = Grid(nx=60, ny=45, x=(east, east + 1200), y=(north, north + 900))
    y, x = centres(grid) - np.reshape([north, east], (2, 1, 1))
    valley = (y < 900 - 220 * bump(x - 950, 0, 230)) & (y > 140 * bump(x - 250, 0, 170))
    river = np.zeros(grid.shape, bool)
    river[np.round((130 + 60 * np.sin(x[0, 28:] / 130)) / 20).astype(int), np.arange(28, 60)] = True
    leaks = {"x": east + x[river], "y": north + y[river], "conductance": 40.0, "level": 102.4 - x[river] / 500}

    fine = refined(replace(grid, active=valley), 3)
    y, x = centres(fine) - np.reshape([north, east], (2, 1, 1))
    theta = np.log(120) + 1.6 * bump(0, y - 470 - 150 * np.sin((x - 150) / 210), 70) - 1.5 * bump(x - 480, y - 330, 110)
    theta += 0.3 * np.sin(x / 170 + y / 260) - 0.9 * bump(x - 900, y - 580, 90)
    sites = {
        "x": east + np.array([190, 450, 560, 720, 930, 1010]),
        "y": north + np.array([560, 720, 250, 500, 300, 560]),
    }
    wells = {"experiment": [f"PW{n}" for n in range(1, 7)], **sites, "rate": [-900, -1200, -500, -1000, -1200, -600]}
    across, up = np.meshgrid(np.linspace(90, 1110, 8), np.linspace(190, 790, 5))
    across, up = (np.round(line + rng.uniform(-35, 35, line.shape)).ravel() for line in (across, up))
    inside = valley[(up // 20).astype(int), (across // 20).astype(int)]
    points = in_each(wells, {"x": east + across[inside], "y": north + up[inside]}, clearance=50)
    # Each reach of the river covers the nine fine cells of its coarse one.
    shifts = dict(zip("xy", np.reshape(np.meshgrid(*[[-20 / 3, 0, 20 / 3]] * 2), (2, 9, 1)), strict=True))
    bed = {axis: np.ravel(leaks[axis] + shift) for axis, shift in shifts.items()}
    bed |= {"conductance": leaks["conductance"] / 9, "level": np.tile(leaks["level"], 9)}
    equation = Equation(coefficient=np.exp(theta), source=4e-4, wells=wells, leaks=bed)
    boundary = Boundary(default=NO_FLOW, xmin={"flux": 0.3}, xmax={"value": 100.0})
    points["value"] = (read(fine, equation, boundary, points) + rng.normal(0, 0.02, len(points["x"]))).round(3)
    headers = {"experiment": "Test", "x": "Easting (m)", "y": "Northing (m)", "value": "Head (m)"}
    write_table(folder / "wells.csv", wells, headers | {"rate": "Rate (m3/d)"})
    write_table(folder / "heads.csv", points, headers)
    write_table(folder / "river.csv", leaks, headers | {"conductance": "Conductance (m2/d)", "level": "Level (m)"})
    write_raster(folder / "valley.asc", grid, valley, "{:.0f}")
    write_truth(folder, theta, grid)


def tank(folder: Path, rng: np.random.Generator) -> None:
    """Salt water with a plastic and a metal rod in it, in m, mA and V. Each channel's gain is a little off."""
    grid = Grid(nx=48, ny=48, x=(-0.15, 0.15), y=(-0.15, 0.15))
    fine = replace(refined(grid, 4), active=np.hypot(*centres(refined(grid, 4))) < 0.15)
    y, x = centres(fine)
    theta = np.log(2) - 2.0 * (np.hypot(x + 0.055, y - 0.04) < 0.04) + 1.5 * (np.hypot(x - 0.06, y + 0.045) < 0.032)
    angles = 2 * np.pi * np.arange(16) / 16
    x, y = (0.144 * np.cos(angles)).round(5), (0.144 * np.sin(angles)).round(5)
    drives = [(f"E{a + 1}-E{(a + 5) % 16 + 1}", a, (a + 5) % 16) for a in range(16)]
    wells = columns("experiment x y rate", [(n, x[e], y[e], i) for n, a, b in drives for e, i in ((a, 2), (b, -2))])
    pairs = [(n, e, (e + 1) % 16) for n, *driven in drives for e in range(16) if not {e, (e + 1) % 16} & {*driven}]
    points = columns("experiment x y x_ref y_ref", [(n, x[e], y[e], x[f], y[f]) for n, e, f in pairs])
    gains = rng.normal(1, 0.005, 16)[[e for _, e, _ in pairs]]
    volts = [
        gains * read(fine, Equation(coefficient=kappa, wells=wells), Boundary(default=NO_FLOW), points)
        for kappa in (np.exp(theta), 2.0)
    ]
    for name, values in zip(("value", "baseline"), volts, strict=True):
        points[name] = (values + rng.normal(0, 5e-4, len(values))).round(5)
    write_table(folder / "currents.csv", wells)
    write_table(folder / "voltages.csv", points)
    write_raster(folder / "tank.asc", grid, np.hypot(*centres(grid)) < 0.15, "{:.0f}")
    write_truth(folder, theta, grid)


def layers(folder: Path, rng: np.random.Generator) -> None:
    """Sand over gravel, parted by silt that has a window in it, in m and days. u is the change in head."""
    grid = Grid(nx=20, ny=16, nz=10, x=(0.0, 200.0), y=(0.0, 160.0), z=(-30.0, 0.0))
    fine = refined(grid, 3)
    z, y, x = centres(fine)
    depth = -z - 0.015 * (x - 100)  # the beds dip to the east
    silt = expit((depth - 12) / 0.7) * expit((18 - depth) / 0.7) * (1 - bump(x - 125, y - 85, 28))
    theta = np.log(6) + 1.2 * expit(depth - 18) - 2.3 * silt
    holes = [(45, 40), (100, 35), (155, 45), (40, 85), (95, 80), (160, 90), (50, 125), (105, 120), (150, 130)]
    sensors = columns("x y z", [(*hole, z) for hole in holes for z in (-4.5, -10.5, -16.5, -22.5, -27.0)])
    screens = [(70, 60, -25), (130, 62, -7), (128, 105, -25), (72, 102, -7), (125, 60, -24), (75, 104, -26)]
    wells = columns("experiment x y z rate", [(f"T{n}", *place, -300) for n, place in enumerate(screens, 1)])
    points = in_each(wells, sensors)
    equation = Equation(coefficient=np.exp(theta), wells=wells, vertical_ratio=0.2)
    boundary = Boundary(default={"value": 0.0}, zmin=NO_FLOW, zmax=NO_FLOW)
    points["value"] = (read(fine, equation, boundary, points) + rng.normal(0, 0.003, len(points["x"]))).round(4)
    write_table(folder / "wells.csv", wells)
    write_table(folder / "heads.csv", points)
    write_truth(folder, theta, grid)


def tutorial(folder: Path, rng: np.random.Generator) -> None:
    """Four pumping tests on a site with a gravel lens and a clay lens, in m and days. u is the change in head."""
    grid = Grid(nx=40, ny=30, x=(0.0, 400.0), y=(0.0, 300.0))
    fine = refined(grid, 3)
    y, x = centres(fine)
    theta = np.log(50) + 1.5 * bump(x - 140, y - 180, 45) - 1.5 * bump(x - 265, y - 120, 40)
    tests = [("A", 105, 90, -400), ("B", 300, 210, -400), ("C", 170, 215, -600), ("D", 235, 85, -300)]
    wells = columns("experiment x y rate", tests)
    across, up = np.meshgrid(np.linspace(65, 335, 5), np.linspace(55, 245, 4))
    sensors = {
        axis: np.round(line + rng.uniform(-12, 12, line.shape)).ravel() for axis, line in (("x", across), ("y", up))
    }
    points = in_each(wells, sensors, clearance=15)
    heads = read(fine, Equation(coefficient=np.exp(theta), wells=wells), Boundary(), points)
    points["value"] = (heads + rng.normal(0, 0.01, len(heads))).round(3)
    headers = {"experiment": "Test", "x": "x (m)", "y": "y (m)", "rate": "Rate (m3/d)", "value": "Head change (m)"}
    write_table(folder / "wells.csv", wells, headers)
    write_table(folder / "heads.csv", points, headers)
    write_truth(folder, theta, grid)


def catchment(folder: Path, rng: np.random.Generator) -> None:
    """An aquifer round a rock outcrop, fed by rain and drained by a brook, in m and days, on map coordinates."""
    corner, turns = np.array([612000.0, 5730000.0]), np.linspace(0, 2 * np.pi, 40, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    rim = (1500, 1000) + circle * (1400, 900) * (1 + 0.06 * np.sin(3 * turns) + 0.04 * np.cos(5 * turns))[:, None]
    outline = shapely.Polygon((corner + rim).round(), [(corner + (950, 1300) + circle[::2] * (230, 150)).round()])
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::25832"}}
    feature = {"type": "Feature", "properties": {}, "geometry": outline.__geo_interface__}
    (folder / "outline.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "crs": crs, "features": [feature]})
    )

    (west, south, east, north), cell = outline.bounds, 50
    nx, ny = (int(np.ceil(extent / cell)) for extent in (east - west, north - south))
    x, y = ((low + high + cell * n * np.array([-1, 1])) / 2 for low, high, n in ((west, east, nx), (south, north, ny)))
    grid = Grid(nx=nx, ny=ny, x=tuple(x), y=tuple(y))
    grid = replace(grid, active=shapely.intersects_xy(outline, *centres(grid)[::-1]))
    fine = refined(grid, 3)
    y, x = centres(fine) - corner[::-1, None, None]
    theta = np.log(150) + 1.1 * bump(0, y - 500 - 0.35 * x, 220) - 1.2 * bump(x - 1700, y - 1550, 300)
    theta += 0.35 * np.sin(x / 210 + y / 330) * np.cos(y / 190)
    across = grid.coordinates[1][26:-4]
    bed = np.searchsorted(grid.coordinates[0], corner[1] + 720 + 90 * np.sin(across / 260))
    brook = {"name": "Mill Brook", "x": across, "y": grid.coordinates[0][bed], "conductance": 60.0}
    brook["level"] = np.linspace(52, 49, len(across)).round(2)
    shifts = dict(zip("xy", np.reshape(np.meshgrid(*[[-cell / 3, 0, cell / 3]] * 2), (2, 9, 1)), strict=True))
    reaches = brook | {axis: np.ravel(brook[axis] + shift) for axis, shift in shifts.items()}
    reaches |= {"conductance": brook["conductance"] / 9, "level": np.tile(brook["level"], 9)}
    places = corner + np.reshape(np.meshgrid(np.linspace(350, 2650, 7), np.linspace(350, 1650, 4)), (2, -1)).T
    places = (places + rng.uniform(-110, 110, places.shape)).round()
    places = places[shapely.intersects_xy(outline.buffer(-50), *places.T)]
    wells = {"name": [f"B{n + 1}" for n in range(len(places))], "x": places[:, 0], "y": places[:, 1]}
    slugs = {key: values[1::4] for key, values in wells.items()}
    data = Data(points=wells, samples=slugs, flows={"name": ["Mill Brook"]})
    equation = Equation(coefficient=np.exp(theta), source=6e-4, leaks=reaches)
    true = forward(Problem(grid=fine, equation=equation, boundary=Boundary(default=NO_FLOW), data=data)).arrays
    heads, tested, (flow,) = (true[f"{group}/predicted"] for group in ("data", "samples", "flows"))
    write_table(folder / "brook.csv", brook)
    write_table(folder / "heads.csv", wells | {"value": rng.normal(heads, 0.03).round(2)})
    write_table(folder / "slug_tests.csv", slugs | {"value": rng.lognormal(np.log(tested), 0.3).round(), "sigma": 0.3})
    write_table(
        folder / "gauge.csv", {"name": ["Mill Brook"], "value": rng.normal(flow, 100, 1).round(-1), "sigma": 100}
    )
    write_table(folder / "new_well.csv", columns("name x y rate", [("New well", 614000, 5731250, -600)]))
    watched = [("Farm", 613750, 5731400, ""), ("Wetland", 614350, 5731150, "")]
    write_table(folder / "watched.csv", columns("name x y drawdown", watched))
    write_truth(folder, theta, grid)


def bump(x: Any, y: Any, radius: float) -> np.ndarray:
    return np.exp(-(x**2 + y**2) / (2 * radius**2))


def centres(grid: Grid) -> np.ndarray:
    return np.array(np.meshgrid(*grid.coordinates, indexing="ij"))


def refined(grid: Grid, factor: int) -> Grid:
    counts: dict[str, Any] = {f"n{axis}": factor * n for axis, n in zip(grid.axes, grid.shape, strict=True)}
    active = None if grid.active is None else np.kron(grid.active, np.ones((factor,) * len(grid.shape)))
    return replace(grid, **counts, active=active)


def averaged(field: np.ndarray, grid: Grid) -> np.ndarray:
    blocks = field.reshape([size for n, m in zip(grid.shape, field.shape, strict=True) for size in (n, m // n)])
    return blocks.mean(axis=tuple(range(1, blocks.ndim, 2)))


def columns(names: str, rows: list[tuple]) -> Table:
    return dict(zip(names.split(), zip(*rows, strict=True), strict=True))


def in_each(wells: Table, sensors: Table, clearance: float = 0.0) -> Table:
    """Every sensor in every experiment, but for those too near the well."""
    distances = np.hypot(*(np.subtract.outer(wells[axis], sensors[axis]) for axis in "xy"))
    well, sensor = np.nonzero(distances >= clearance)
    return {"experiment": np.take(wells["experiment"], well)} | {a: np.take(v, sensor) for a, v in sensors.items()}


def read(grid: Grid, equation: Equation, boundary: Boundary, points: Table) -> np.ndarray:
    result = forward(Problem(grid=grid, equation=equation, boundary=boundary, data=Data(points=points)))
    return result.arrays["data/predicted"]


def write_table(path: Path, table: Table, headers: Mapping[str, str] | None = None) -> None:
    rows = zip(*np.broadcast_arrays(*table.values()), strict=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([(headers or {}).get(name, name) for name in table])
        writer.writerows([cell if isinstance(cell, str) else f"{cell + 0:.10g}" for cell in row] for row in rows)


def write_raster(path: Path, grid: Grid, values: np.ndarray, style: str) -> None:
    """ESRI ASCII, whose first row is the north."""
    header = {"ncols": grid.nx, "nrows": grid.ny, "xllcorner": grid.x[0], "yllcorner": grid.y[0]}
    header |= {"cellsize": grid.spacing[0], "NODATA_value": -9999}
    lines = [f"{key} {value:.12g}" for key, value in header.items()]
    lines += [
        " ".join("-9999" if np.isnan(value) else style.format(value) for value in row) for row in 1.0 * values[::-1]
    ]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def write_truth(folder: Path, theta: np.ndarray, grid: Grid) -> None:
    np.save(folder / "truth.npy", averaged(theta, grid).astype(np.float32))


EXAMPLES: list[Callable[[Path, np.random.Generator], None]] = [heat, pumping, tank, layers, tutorial, catchment]

if __name__ == "__main__":
    warnings.simplefilter("error", InvsolveWarning)
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "data"
    for seed, make in enumerate(EXAMPLES):
        (root / make.__name__).mkdir(parents=True, exist_ok=True)
        make(root / make.__name__, np.random.default_rng(seed))

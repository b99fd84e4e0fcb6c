"""Problems with every feature at once, on grids with no symmetry. Few shapes, so that tests share compiled code."""

import copy
import csv
import json

import numpy as np

from tests.problem.looped import Looped, rows

EXPERIMENTS = ["north", "007", "=south"]
_TABLES = ("wells", "fixed", "leaks", "points", "samples", "flows")
_BOX = {"x": [-30.0, 100.0], "y": [10.0, 80.0], "z": [-12.0, 0.0]}


def everything(dimensions=2, centering="cell", closed=False, large=False):
    """In a `closed` one nothing fixes the level of u. Only a `large` one has several levels of multigrid."""
    rng, axes = np.random.default_rng(dimensions), "xyz"[:dimensions]
    counts = {2: [(13, 10), (45, 34)], 3: [(7, 6, 5), (17, 14, 9)]}[dimensions][large]
    grid = {f"n{axis}": n for axis, n in zip(axes, counts, strict=True)} | {axis: _BOX[axis] for axis in axes}
    active = np.ones(counts[::-1], bool)
    active[..., -2:, :2] = active[..., 2, 3] = False
    grid |= {"centering": centering, "active": active}
    plain = Looped({"grid": grid, "equation": {}})

    def places(count, *chosen):
        """Some given as fractions of the box, and the rest at random."""
        fractions = [np.array(place[:dimensions]) for place in chosen] + list(rng.random((5 * count, dimensions)))
        points = [
            {a: _BOX[a][0] + t * np.ptp(_BOX[a]) for a, t in zip(axes, place, strict=True)} for place in fractions
        ]
        points = [point for point in points if active[plain.cell(point)]][:count]
        return {axis: np.array([point[axis] for point in points]) for axis in axes}

    wells = places(7, (0.01, 0.31, 0.4), (1.0, 0.63, 0.97), (0.69, 0.22, 0.33))
    wells |= {"rate": np.array([3.0, -3, -5, 5, 2, -2, 1.5]), "experiment": [*np.repeat(EXPERIMENTS, 2), ""]}
    equation = {"coefficient": np.where(active, 4 * np.exp(0.5 * rng.normal(size=active.shape)), np.nan)}
    equation |= {"wells": wells} | ({"vertical_ratio": 0.3} if dimensions == 3 else {})
    sensors = places(14, (0, 0, 0), (1, 1, 1), (1, 0, 0.5), (0.02, 0.45, 0.99), (0.55, 0.99, 0.01), (0.74, 0.27, 0.3))
    points = {axis: np.tile(values, 3) for axis, values in sensors.items()} | {"experiment": np.repeat(EXPERIMENTS, 14)}
    paired = (np.arange(42) % 4 == 1) | closed
    points |= {f"{axis}_ref": np.where(paired, np.roll(points[axis], 3), np.nan) for axis in axes}
    if closed:
        wells["rate"][-1] = 0.0
        boundary = {"default": {"flux": 0.0}}
    else:
        equation["source"] = 1e-3 * rng.normal(size=active.shape)
        equation["fixed"] = places(2, (0.72, 0.24, 0.31)) | {"value": np.array([11.0, 12.5])}
        equation["leaks"] = places(3) | {"conductance": np.array([2.0, 0.5, 7]), "level": np.array([9.0, 13, 10])}
        boundary = {"default": {"flux": 0.0}, "xmin": {"value": 12.0}, "ymin": {"value": 10.0}, "xmax": {"flux": -0.02}}
        boundary |= {"zmax": {"flux": 0.001}, "zmin": {"value": 11.0}} if dimensions == 3 else {}
    return {"grid": grid, "equation": equation, "boundary": boundary, "data": {"points": points}}


def inverse(problem, unknown="coefficient", sigma=0.01, **prior):
    """The same with noisy readings of it, and one field unknown."""
    problem = copy.deepcopy(problem)
    points = problem["data"]["points"]
    points["value"] = Looped(problem).read(points) + sigma * np.random.default_rng(1).normal(size=len(points["x"]))
    problem["data"]["sigma"], problem["equation"][unknown], problem["prior"] = sigma, "unknown", prior
    return problem


def in_other_units(problem, length=1.0, time=1.0, head=1.0, origin=(0.0, 0.0), datum=0.0):
    """Lengths are multiplied by `length`, κ by 1/`time` and u by `head`. Then the map and u are shifted."""
    problem = copy.deepcopy(problem)
    grid, equation, data = problem["grid"], problem["equation"], problem.get("data", {})
    dimensions = 3 if "nz" in grid else 2
    flow = head / time * length ** (dimensions - 2)
    changes = {"coefficient": (1 / time, 0), "median": (1 / time, 0), "source": (flow / length**dimensions, 0)}
    changes |= {"rate": (flow, 0), "flux": (flow / length ** (dimensions - 1), 0), "conductance": (flow / head, 0)}
    changes |= dict.fromkeys(("value", "level", "field"), (head, datum)) | {"sigma": (head, 0), "length": (length, 0)}
    changes |= {
        axis + end: (length, shift) for axis, shift in zip("xyz", (*origin, 0), strict=True) for end in ("", "_ref")
    }
    if equation.get("source") is not None and isinstance(equation["source"], str):
        changes["median"] = changes["std"] = changes["source"]

    def convert(table):
        for key, value in table.items():
            if isinstance(value, dict):
                convert(value)
            elif key in changes and not isinstance(value, str):
                changed = np.asarray(value) * changes[key][0] + changes[key][1]
                table[key] = changed if isinstance(value, np.ndarray) else changed.tolist()

    convert(problem)
    if "value" in (points := data.get("points", {})):  # a difference has no datum
        points["value"] -= datum * ~np.isnan(points["x_ref"])
    return problem


def write(problem, folder):
    """As a problem file with its tables and fields beside it. Returns its path."""
    folder.mkdir(exist_ok=True)
    lines = [f"title = {json.dumps(problem['title'])}"] if "title" in problem else []
    for section, keys in problem.items():
        if section != "title":
            lines += [f"[{section}]", *(f"{key} = {_written(key, value, folder)}" for key, value in keys.items())]
    (folder / "problem.toml").write_text("\n".join(lines), "utf-8")
    return folder / "problem.toml"


def _written(key, value, folder):
    if isinstance(value, np.ndarray):
        np.save(folder / f"{key}.npy", value)
        return f'"{key}.npy"'
    if not isinstance(value, dict):
        return json.dumps(value)
    if key not in _TABLES or all(isinstance(item, str) for item in value.values()):
        return f"{{ {', '.join(f'{name} = {_written(name, item, folder)}' for name, item in value.items())} }}"
    with (folder / f"{key}.csv").open("w", newline="", encoding="utf-8") as file:
        cells = [["" if cell != cell else cell for cell in row.values()] for row in rows(value)]
        csv.writer(file).writerows([list(value), *cells])
    return f'"{key}.csv"'


def with_groups(problem):
    """One of the fixed cells and two of the leaks have names."""
    problem["equation"]["fixed"]["name"] = ["lake", ""]
    problem["equation"]["leaks"]["name"] = ["river", "", "river"]
    return problem

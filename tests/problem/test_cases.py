"""Answers from outside: the reference cases, and a closed form in 3D."""

from dataclasses import replace

import numpy as np
import pytest

from invsolve import Boundary, Equation, Grid, Problem, forward, load_problem

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
ORIGIN = {"x": 500000.0, "y": 5400000.0}


def converted(problem, length, time):
    """A 2D problem on a map, with lengths multiplied by `length`, and κ and all flows divided by `time`."""

    def table(rows):
        places = {axis: rows[axis] * length + shift for axis, shift in ORIGIN.items()} if rows else {}
        return rows and dict(rows) | places | {
            name: rows[name] / time for name in ("rate", "conductance") if name in rows
        }

    grid, equation, data = problem.grid, problem.equation, problem.data
    return Problem(
        grid=replace(grid, **{axis: np.multiply(getattr(grid, axis), length) + ORIGIN[axis] for axis in "xy"}),
        equation=Equation(
            coefficient=equation.coefficient / time,
            source=equation.source / time / length**2,
            **{name: table(getattr(equation, name)) for name in ("wells", "fixed", "leaks")},
        ),
        boundary=problem.boundary,  # these cases have no flux but zero
        data=data and replace(data, points=table(data.points)),
    )


@pytest.mark.parametrize(("name", "bar"), [("freyberg", 2e-4), ("blocks", 7e-4), ("channels", 1e-6)])
def test_reference_cases_in_their_own_units_and_in_others(name, bar, cases):
    problem = load_problem(cases / name / "forward.toml")
    result, other = forward(problem), forward(converted(problem, length=3.28084, time=86400.0))
    found = result.arrays["data/predicted" if name == "blocks" else "u"]
    expected = {
        "freyberg": lambda: np.loadtxt(cases / "freyberg/modflow_heads.asc", skiprows=6)[::-1],
        "blocks": lambda: problem.data.points["value"],
        "channels": lambda: np.load(cases / "channels/direct_u.npy"),
    }[name]()
    error, change = np.nanmax(np.abs(found - expected)), np.nanmax(np.abs(other.arrays["u"] - result.arrays["u"]))
    print(f"{name}: error {error:.2g}, {result.summary['iterations']} iterations, change with units {change:.2g}")
    assert error < bar and change < 1e-6 and result.summary["iterations"] <= 50


def manufactured(n, width, ratio):
    """u = 3 + sin(πX) cos(πY) cos(πZ/2) under ln κ = sin 2X + YZ, where capitals are fractions of the box."""
    grid = Grid(nx=n, ny=n, nz=n, x=(0, width), y=(0, width))
    z, y, x = np.meshgrid(*[(np.arange(n) + 0.5) / n] * 3, indexing="ij")
    kappa, (a, b, c) = np.exp(np.sin(2 * x) + y * z), (np.pi * x, np.pi * y, np.pi * z / 2)
    wave = np.sin(a) * np.cos(b) * np.cos(c)
    level = np.pi * (2 * np.cos(2 * x) * np.cos(a) * np.cos(b) - z * np.sin(a) * np.sin(b)) * np.cos(c)
    upright = -np.pi / 2 * y * np.sin(a) * np.cos(b) * np.sin(c)
    source = -kappa * ((level - 2 * np.pi**2 * wave) / width**2 + ratio * (upright - np.pi**2 / 4 * wave))
    closed = {"flux": 0.0}
    boundary = Boundary(default={"value": 3.0}, ymin=closed, ymax=closed, zmin=closed)
    equation = Equation(coefficient=kappa, source=source, vertical_ratio=ratio)
    return Problem(grid=grid, equation=equation, boundary=boundary), 3 + wave


@pytest.mark.parametrize(("width", "ratio", "most"), [(1.0, 1.0, 20), (20.0, 0.1, 40)], ids=["cubes", "flat cells"])
def test_second_order_and_few_iterations_in_3d(width, ratio, most):
    errors = []
    for n in (32, 64):
        problem, exact = manufactured(n, width, ratio)
        result = forward(problem)
        errors.append(np.sqrt(np.mean((result.arrays["u"] - exact) ** 2)))
    order = np.log2(errors[0] / errors[1])
    print(f"64³, width {width:g}: order {order:.2f}, {result.summary['iterations']} iterations")
    assert order == pytest.approx(2, abs=0.1) and result.summary["iterations"] <= most

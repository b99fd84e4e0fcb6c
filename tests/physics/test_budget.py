"""The budget, against a plain loop and closed forms."""

import numpy as np
import pytest
from scipy.special import erfc

from invsolve import Boundary, Data, Equation, Grid, Problem, fit, forward, load_problem
from invsolve.cli.summary import describe
from invsolve.physics.budget import budget_of
from tests.problem.looped import Looped
from tests.problem.surveys import EXPERIMENTS, everything, with_groups, write

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
STRIP = Grid(x_edges=[0, 8, 12, 14, 15, 18, 25, 40], ny=3, y=(0, 6))
CLOSED = {"flux": 0.0}


def imbalance(budget):
    return abs(sum(budget.values())) / max(map(abs, budget.values()))


def acting(budget):
    return {name: flow for name, flow in budget.items() if flow}


@pytest.mark.parametrize("kind", [(2, "cell"), (2, "node"), (3, "cell")], ids=str)
def test_every_term_matches_a_plain_loop(kind, tmp_path):
    problem = with_groups(everything(*kind, large=True))
    budgets = forward(write(problem, tmp_path)).summary["budget"]
    assert list(budgets) == EXPERIMENTS
    for name, budget in budgets.items():
        assert acting(budget) == pytest.approx(acting(Looped(problem).budget(name)), abs=1e-5)
        assert imbalance(budget) < 1e-6


def test_a_graded_strip_has_darcys_flow_and_parts_its_recharge():
    boundary = Boundary(default=CLOSED, xmin={"value": 103.0}, xmax={"value": 101.0})
    summary = forward(Problem(grid=STRIP, equation=Equation(coefficient=5.0, source=0.01), boundary=boundary)).summary
    darcy, recharge = 5 * 6 * 2 / 40, 0.01 * 6 * 40
    expected = {"xmin": darcy - recharge / 2, "xmax": -darcy - recharge / 2, "source": recharge}
    assert summary["budget"] == pytest.approx(expected | {"ymin": 0, "ymax": 0, "wells": 0})
    assert "inflow          source 2.4, xmin 0.3\noutflow         xmax 2.7" in describe(summary)


def test_a_group_keeps_apart_from_a_term_of_its_name_and_supplies_the_well_in_its_cell():
    fixed = {"x": [4.0, 30.0, 30.0], "y": [1.0, 1.0, 5.0], "value": 2.0, "name": ["source", "lake", "lake"]}
    equation = Equation(fixed=fixed, wells={"x": 4.0, "y": 1.0, "rate": -3.0})
    budget = forward(Problem(grid=STRIP, equation=equation, boundary=Boundary(default=CLOSED))).summary["budget"]
    assert acting(budget) == {"source (fixed)": 3, "wells": -3} and "lake" in budget


def test_a_closed_domain_balances_its_flux_with_its_well():
    boundary = Boundary(default=CLOSED, ymax={"flux": 0.5})
    problem = Problem(grid=STRIP, equation=Equation(wells={"x": 13.0, "y": 3.0, "rate": -20.0}), boundary=boundary)
    assert acting(forward(problem).summary["budget"]) == pytest.approx({"ymax": 20, "wells": -20})


def test_a_far_side_brings_what_crosses_the_edge_of_the_stated_grid():
    """In a leaky strip the flow towards a well falls off as exp(−x/λ). The reading makes it a sum over wells."""
    grid, wells = Grid(nx=41, ny=1, x=(-20.5, 20.5), y=(0, 1)), {"x": 0.0, "y": 0.5, "rate": -2.0}
    equation = Equation(coefficient=4.0, leakance=0.01, wells=wells)
    boundary, data = Boundary(default=CLOSED, xmin="far", xmax="far"), Data(points={"x": 5, "y": 0.5, "drawdown": 1})
    budget = forward(Problem(grid=grid, equation=equation, boundary=boundary, data=data)).summary["budget"]
    side = np.exp(-20.5 / 20)
    assert acting(budget) == pytest.approx({"xmin": side, "xmax": side, "wells": -2, "leakance": 2 - 2 * side}, 5e-3)
    assert imbalance(budget) < 1e-6


def test_a_leak_and_a_well_on_a_far_side_are_counted_once():
    leaks, wells = {"x": 40.0, "y": 3.0, "conductance": 2.0, "level": 1.0}, {"x": 39.0, "y": 1.0, "rate": -1.0}
    boundary = Boundary(default=CLOSED, xmax="far")
    budget = forward(Problem(grid=STRIP, equation=Equation(leaks=leaks, wells=wells), boundary=boundary)).summary[
        "budget"
    ]
    assert budget["leaks"] == pytest.approx(1, abs=1e-3) and imbalance(budget) < 1e-6


@pytest.mark.parametrize("conductance", [1.0, 1e3, 1e6])
def test_a_river_that_gains_and_loses_far_more_than_its_net_flow_balances_too(conductance):
    leaks = {"x": np.linspace(0, 1, 30), "y": 0.5, "conductance": conductance, "level": np.linspace(300, 310, 30)}
    equation = Equation(source=1e-4, leaks=leaks)
    problem = Problem(grid=Grid(nx=45, ny=34), equation=equation, boundary=Boundary(default=CLOSED))
    assert imbalance(forward(problem).summary["budget"]) < 1e-6


def test_a_u_that_is_slightly_wrong_does_not_balance():
    problem = Problem(grid=STRIP, equation=Equation(source=1.0))
    budget = budget_of(problem, {}, 1.00001 * forward(problem).arrays["u"][None], None)
    assert imbalance(budget) == pytest.approx(1e-5, 0.01)


def test_a_transient_budget_is_that_of_the_last_reading():
    """A strip that is pumped at its closed end draws erfc(x/√(4κt/S)) of the rate from beyond x."""
    wells = {"x": 0.0, "y": 0.5, "rate": [-2.0, -2.0], "stop": [np.nan, 300.0], "experiment": ["on", "off"]}
    points = {"x": 9.0, "y": 0.5, "time": [50.0, 400.0, 500.0], "experiment": ["on", "on", "off"]}
    problem = Problem(
        grid=Grid(nx=40, ny=1, x=(0, 20), y=(0, 1)),
        equation=Equation(coefficient=0.1, storage=0.2, wells=wells),
        boundary=Boundary(default=CLOSED, xmax="far"),
        data=Data(points=points),
    )
    summary = forward(problem).summary
    at_400, at_500, at_200 = 2 * erfc(20 / np.sqrt(2 * np.array([400, 500, 200])))
    assert summary["budget_time"] == {"on": 400, "off": 500} and "off, at time 500: xmax" in describe(summary)
    assert acting(summary["budget"]["on"]) == pytest.approx({"wells": -2, "xmax": at_400, "storage": 2 - at_400}, 0.01)
    assert acting(summary["budget"]["off"]) == pytest.approx(
        {"xmax": at_500 - at_200, "storage": at_200 - at_500}, 0.01
    )
    assert max(map(imbalance, summary["budget"].values())) < 1e-4


def test_a_casing_gives_what_its_level_falls_by():
    wells = {"x": 0.0, "y": 0.0, "rate": -0.01, "radius": 0.2, "casing_radius": 0.5}
    data = Data(points={"x": 0.0, "y": 0.0, "time": [299.0, 300.0]})
    result = forward(Problem(equation=Equation(coefficient=1e-3, storage=1e-3, wells=wells), data=data))
    budget, fall = result.summary["budget"], -np.diff(result.arrays["data/predicted"])[0]
    assert budget["casing"] == pytest.approx(np.pi * 0.5**2 * fall, 2e-3) and imbalance(budget) < 1e-3


@pytest.mark.slow
def test_a_fit_to_a_whole_field_has_one():
    result = fit(n=16, quiet=True)
    assert result.summary["budget"]["source"] == pytest.approx(result.arrays["source"].sum() / 17**2)
    assert imbalance(result.summary["budget"]) < 1e-6


def test_freyberg_balances(cases):
    budget = forward(load_problem(cases / "freyberg/forward.toml")).summary["budget"]
    assert budget["source"] == pytest.approx(695 * 250**2 * 1.6e-9) and imbalance(budget) < 1e-6

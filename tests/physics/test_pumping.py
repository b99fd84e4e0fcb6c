"""The model of a pumping test, against closed forms and time steps."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import erfc, k0

from invsolve import Boundary, Data, Equation, Grid, InputError, InvsolveWarning, Problem, forward, predict
from invsolve.physics.models import model_of
from invsolve.physics.pumping.shifts import choose_shifts, step_weights
from invsolve.problem.options import Options
from invsolve.problem.problem import mesh_of
from invsolve.problem.warnings import about_the_problem
from tests.aquifers import hantush, lone_well, random_ground, superposed, theis, wide_well, worst

T, S, C, RADIUS = 2e-3, 3e-4, 2e-8, 0.15
STEPS = [(0, 3e3, -0.004), (3e3, 2e4, -0.009), (5e4, np.inf, 0.002)]
TIMES = np.sort([*np.geomspace(1, 1e5, 21), 3e3, 3e3 + 1, 2e4, 2e4 + 1, 2e4 + 30, 5e4 + 2])
DISTANCES = [0, 4, 25, 110]
GRADED = Grid(x_edges=np.cumsum([0, 9, 5, 3, 2, 2, 1, 1, 2, 3, 4, 7]), y_edges=np.cumsum([0, 2, 1, 1, 1, 3, 4, 6, 9]))


def test_weights_make_every_modes_response_from_steady_ones(rng):
    for decades in rng.uniform(0, 7, 4):
        lags = 10 ** (rng.uniform(-3, 3) + np.linspace(0, decades, 30))
        shifts, rates = choose_shifts(lags), np.geomspace(1e-9 / lags[-1], 1e9 / lags[0], 300)[:, None]
        found = 1 / (rates + shifts) @ step_weights(shifts, "float64")(lags)
        np.testing.assert_allclose(found, -np.expm1(-rates * lags) / rates, rtol=2e-3)


@pytest.mark.parametrize("leakance", [0.0, C])
def test_steps_and_recovery_follow_theis_and_hantush_in_the_well_and_away(leakance, device):
    ground = {"coefficient": T, "storage": S, "leakance": leakance, "skin": 2.0}
    problem, r, t = lone_well(DISTANCES, TIMES, STEPS, well={"radius": RADIUS}, **ground)
    curve = partial(hantush, T=T, S=S, c=leakance) if leakance else partial(theis, T=T, S=S)
    expected = superposed(lambda r, t: curve(np.maximum(r, RADIUS), t) + (r == 0) / (np.pi * T), r, t, STEPS)
    assert worst(np.asarray(predict(problem)), expected, r) < 1e-3


def test_a_wide_well_with_water_in_its_casing_follows_papadopulos_and_cooper():
    well, ground = {"radius": 1.0, "casing_radius": 1.2}, {"coefficient": T, "storage": 0.1}
    problem, r, t = lone_well([0, 3, 12], TIMES, STEPS, well=well, skin="unknown", **ground)
    for skin, radius in ((3.0, 1.0), (-0.5, np.exp(0.5))):  # a negative skin is a wider well
        curve = partial(wide_well, T=T, S=0.1, radius=radius, casing=1.2, skin=max(skin, 0))
        assert worst(np.asarray(predict(problem, skin=skin)), superposed(curve, r, t, STEPS), r) < 2e-3


def test_single_precision_is_within_one_percent(device):
    problem, r, t = lone_well(DISTANCES, TIMES, STEPS, well={"radius": RADIUS}, coefficient="unknown", storage=S)
    with jax.enable_x64(False):
        found = predict(problem, coefficient=T)
    assert found.dtype == np.float32
    assert worst(np.asarray(found), superposed(partial(theis, T=T, S=S), np.maximum(r, RADIUS), t, STEPS), r) < 1e-2


@pytest.mark.slow
def test_a_point_source_in_layered_space_follows_its_closed_form():
    x, z, t = np.repeat([0.0, 3, 8], 8), np.repeat([0.0, 1, -2], 8), np.tile(np.geomspace(1, 1e4, 8), 3)
    wells = {"x": 0, "y": 0, "z": 0, "rate": 1e-3, "radius": 0.1}
    equation = Equation(coefficient=1e-4, storage=1e-4, vertical_ratio=0.25, wells=wells)
    found = predict(Problem(equation=equation, data=Data(points={"x": x, "y": 0, "z": z, "time": t})))
    r = np.maximum(np.hypot(x, 2 * z), 0.1)
    assert worst(np.asarray(found), 1e-3 * erfc(r / np.sqrt(4 * t)) / (4 * np.pi * 0.5e-4 * r), x) < 1e-3


@pytest.fixture(scope="module")
def random_case():
    return random_ground(
        GRADED, 1, np.array([3.0, 20, 150, 400, 401, 900, 5e3]), [(0, 400, -1e-3), (100, np.inf, 2e-3)]
    )


@pytest.mark.parametrize("backend", ["fused", pytest.param("jax", marks=pytest.mark.slow)])
def test_random_fields_agree_with_fine_time_steps(random_case, backend, device):
    problem, fields, expected, series = random_case
    assert worst(np.asarray(predict(problem, backend=backend, **fields)), expected, series) < 1e-3


def test_gradients_equal_finite_differences(random_case, rng):
    problem, fields, expected, _ = random_case
    weights, way = rng.normal(size=len(expected)), {name: rng.normal(size=GRADED.shape) for name in fields}

    def loss(steps):
        return weights @ predict(problem, **{name: fields[name] * jnp.exp(steps[name] * way[name]) for name in fields})

    zero = dict.fromkeys(fields, 0.0)
    value_and_gradient = jax.jit(jax.value_and_grad(loss))
    for name, slope in value_and_gradient(zero)[1].items():
        losses = [value_and_gradient(zero | {name: 0.01 * step})[0] for step in (-2, -1, 1, 2)]
        np.testing.assert_allclose(slope, np.dot([1, -8, 8, -1], losses) / 0.12, rtol=1e-5)


def _everything(**equation):
    """Two tests, a casing, differences, a well that is read, and a steady state with a side and a source unknown."""
    wells = {"x": [15.0, 22.5], "y": [4.2, 9.0], "rate": [-1e-3, 2e-3], "experiment": ["a", "b"], "radius": 0.1}
    points = {"x": [15, 22.5, 28, 19] * 4, "y": [4.2, 9, 6, 3] * 4, "experiment": np.repeat(["a", "b"], 8)}
    points |= {"x_ref": [np.nan, np.nan, np.nan, 28] * 4, "y_ref": [np.nan, np.nan, np.nan, 6] * 4}
    if "storage" in equation:
        wells, points = wells | {"casing_radius": [0.2, np.nan]}, points | {"time": np.repeat([30.0, 200, 50, 90], 4)}
    equation = Equation(coefficient="unknown", leakance="unknown", source="unknown", wells=wells, **equation)
    boundary = Boundary(default={"flux": 0.0}, xmin={"value": "unknown"}, xmax={"value": 2.0})
    return Problem(grid=GRADED, equation=equation, boundary=boundary, data=Data(points=points))


@pytest.mark.slow
def test_the_jacobians_products_and_rows_are_the_derivative(rng):
    model = model_of(_everything(storage="unknown", skin="unknown"), Options(), "fused")
    fields = {"coefficient": -7, "storage": -7, "leakance": -13}
    unknowns = {name: mean + 0.5 * rng.normal(size=GRADED.shape) for name, mean in fields.items()}
    unknowns |= {"source": 1e-6 * rng.normal(size=GRADED.shape), "skin": np.float64(1.5), "xmin": np.float64(3)}
    change = {name: rng.normal(size=np.shape(values)) * np.abs(values).mean() / 7 for name, values in unknowns.items()}
    jacobian, weights = model.linearise(unknowns, model.solve(unknowns).state, True), rng.normal(size=16)
    ahead, behind = (model.predict(jax.tree.map(lambda a, b, h=h: a + h * b, unknowns, change)) for h in (1e-4, -1e-4))

    @jax.jit
    def products(jacobian):
        rows, gradient = jacobian.rows(jnp.arange(16)), jacobian.transposed(weights)
        by_rows = sum(jnp.tensordot(rows[name], change[name], np.ndim(change[name])) for name in change)
        return jacobian.apply(change), by_rows, sum(jnp.vdot(gradient[name], change[name]) for name in change)

    applied, by_rows, paired = products(jacobian)
    np.testing.assert_allclose(applied, (ahead - behind) / 2e-4, rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(by_rows, applied, rtol=1e-7, atol=1e-10)
    np.testing.assert_allclose(paired, weights @ applied, rtol=1e-7)


def test_values_start_from_the_steady_state_and_drawdowns_from_zero():
    grid = Grid(nx=20, ny=9, x=(0, 100), y=(0, 45))
    boundary = Boundary(default={"flux": 0.0}, xmin={"value": 12.0}, xmax={"value": 10.0})
    wells, times = {"x": 42.5, "y": 22.5, "rate": -1e-3, "start": 5.0}, np.array([-3.0, 5, 40, 1e6])
    points = {"x": 62.5, "y": 12.5, "time": times}
    problem = Problem(
        grid=grid, equation=Equation(coefficient=T, storage=S, wells=wells), boundary=boundary, data=Data(points=points)
    )
    heads, drawdowns = forward(problem), forward(replace(problem, data=Data(points=points | {"drawdown": np.nan})))
    steady = forward(replace(problem, equation=Equation(coefficient=T, wells=wells), data=None))
    level = heads.arrays["data/predicted"]
    np.testing.assert_allclose(level[:2], 10.75, rtol=1e-8)
    np.testing.assert_allclose(drawdowns.arrays["data/predicted"], 10.75 - level, atol=1e-7)
    for result in (heads, drawdowns):
        np.testing.assert_allclose(result.arrays["u"], steady.arrays["u"], atol=3e-4)


def test_a_steady_drawdown_in_leaky_ground_follows_de_glee():
    r = np.array([0, 5.0, 60, 400])
    wells, points = {"x": 0, "y": 0, "rate": -0.01, "radius": RADIUS}, {"x": r, "y": 0, "drawdown": np.nan}
    found = predict(Problem(equation=Equation(coefficient=T, leakance=C, wells=wells), data=Data(points=points)))
    np.testing.assert_allclose(found, 0.01 * k0(np.maximum(r, RADIUS) * np.sqrt(C / T)) / (2 * np.pi * T), rtol=1e-5)


def test_the_level_in_a_well_does_not_depend_on_stated_cells_and_coarse_ones_are_named():
    grid = Grid(nx=9, ny=9, x=(-90, 90), y=(-85, 95))
    problem, r, t = lone_well(
        [0, 22], TIMES[:8], STEPS[:1], grid=grid, well={"radius": RADIUS}, coefficient=T, storage=S
    )
    with pytest.warns(InvsolveWarning, match=r"rows .*10.*cells are too coarse"):
        found = forward(replace(problem, boundary=Boundary(default="far"))).arrays["data/predicted"]
    np.testing.assert_allclose(found[r == 0], 0.004 * theis(RADIUS, t[r == 0], T, S), rtol=2e-3)


def test_fine_cells_are_not_called_coarse_where_a_river_damps_the_readings():
    grid, times = Grid(nx=60, ny=60, x=(-30, 30), y=(-30, 30)), np.array([3.0, 30, 300])
    equation = Equation(coefficient=T, storage=S, wells={"x": 20.5, "y": 0.5, "rate": -0.01})
    data = Data(points={"x": 29.5, "y": 27.5, "time": times, "drawdown": np.nan})
    river = Boundary(default="far", xmax={"value": 0})
    result = forward(Problem(grid=grid, equation=equation, boundary=river, data=data))
    well, image = (0.01 * theis(np.hypot(dx, 27), times, T, S) for dx in (9, 10))
    np.testing.assert_allclose(result.arrays["data/predicted"], well - image, atol=0.02 * (well - image).max())
    assert not result.summary["warnings"]


def test_a_well_with_a_casing_has_the_right_slope_at_a_skin_of_zero():
    well = {"radius": RADIUS, "casing_radius": 0.1}
    problem, r, t = lone_well([0], TIMES[:10], STEPS[:1], well=well, coefficient=T, storage=S, skin="unknown")
    low, high = (0.004 * wide_well(r, t, T=T, S=S, radius=RADIUS, casing=0.1, skin=skin) for skin in (0, 0.01))
    slope = jax.grad(lambda skin: predict(problem, skin=skin).sum())(0.0)
    assert slope == pytest.approx((high - low).sum() / 0.01, rel=0.01)


def test_a_reading_at_a_stop_belongs_to_the_period_that_ends():
    times = np.array([0.1, 0.1 + 0.2, 0.3001])  # the second is a rounding error after the stop
    problem, *_ = lone_well([0], times, [(0, 0.3, -1.0)], well={"radius": 0.1}, coefficient=1, storage=1e-4, skin=20)
    skin = np.asarray(predict(problem)) - superposed(
        partial(theis, T=1, S=1e-4), 0.1 + 0 * times, times.round(9), [(0, 0.3, -1)]
    )
    np.testing.assert_allclose(skin, np.array([20, 20, 0]) / (2 * np.pi), atol=3e-3)


def test_more_readings_over_the_same_span_need_no_more_solves():
    problems = (lone_well([9], np.geomspace(1, 1e4, n), STEPS[:1], coefficient=T, storage=S)[0] for n in (20, 200))
    problems = (replace(p, equation=replace(p.equation, wells={"x": 0, "y": 0, "rate": -1.0})) for p in problems)
    few, many = (model_of(problem, Options(), "jax").adjoints for problem in problems)
    assert few == many


def test_a_cone_that_reaches_the_end_of_the_padding_is_named():
    problem, *_ = lone_well([1], [1e10, 1e11], [(0, np.inf, -1.0)], coefficient=1, storage=1e-4)
    assert mesh_of(problem).x[1] < np.sqrt(4e15)
    with pytest.warns(InvsolveWarning, match="cone of depression spreads"):
        forward(problem)


def test_too_many_decades_are_refused():
    with pytest.raises(InputError, match="over 15 decades"):
        predict(lone_well([1], [1e-12, 1e5], [(0, np.inf, -1.0)], coefficient=T, storage=S)[0])


def test_a_closed_aquifer_loses_what_was_pumped():
    grid, wells = Grid(nx=9, ny=9, x=(-90, 90), y=(-85, 95)), {"x": 0, "y": 0, "rate": -0.004}
    problem = Problem(
        grid=grid,
        equation=Equation(coefficient=T, storage=S, wells=wells),
        boundary=Boundary(default={"flux": 0.0}),
        data=Data(points={"x": 60, "y": 0, "time": [1e4]}),
    )
    assert forward(problem).arrays["u"].mean() * S * 180**2 == pytest.approx(-0.004 * 1e4, rel=1e-3)


@pytest.mark.parametrize(
    ("distance", "ground", "message"),
    [
        (0, {"storage": 0.2, "skin": -3.0}, "rows 0, 1: a negative skin does not hold"),
        (40, {"storage": 0.9}, "reaches no sensor"),
        (0, {"storage": 4.0}, "storativity is 4, but"),
    ],
)
def test_ground_that_the_model_does_not_suit_is_named(distance, ground, message):
    times, well = [1, 50, 2e4], {"radius": 0.1}
    with pytest.warns(InvsolveWarning, match=message):
        forward(lone_well([distance], times, [(0, np.inf, -0.01)], well=well, coefficient=T, **ground)[0])


def test_a_well_that_is_read_beside_a_side_is_named():
    grid = Grid(nx=5, ny=5, x=(-1, 49), y=(-25, 25))
    problem, *_ = lone_well([0], [9.0], STEPS[:1], grid=grid, well={"radius": RADIUS}, coefficient=T, storage=S)
    assert any("cell touches a side" in message for message in about_the_problem(problem))

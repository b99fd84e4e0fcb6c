"""Apparent resistivities against closed forms, and their derivatives against finite differences."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import k0

from invsolve import Boundary, Equation, Grid, InputError, forward, predict
from invsolve.inference.linearise import HeldJacobian
from invsolve.physics.resistivity.from_problem import calibration_of, resistivity_of
from invsolve.physics.resistivity.wavenumbers import choose_wavenumbers
from invsolve.priors.partition import in_pairs
from invsolve.priors.space import Space
from invsolve.problem.options import Options
from invsolve.problem.problem import mesh_of
from invsolve.problem.warnings import about_the_problem
from invsolve.solvers.elimination import eliminate
from invsolve.solvers.stencil import Stencil
from tests import grounds
from tests.grounds import apparent, problem_of

LINE, AREA, HOLES = grounds.line(), grounds.area(), grounds.boreholes()
ON_THE_LINE, ON_THE_AREA = problem_of(LINE), problem_of(AREA)
HOLES_IN_3D = pytest.param(grounds.boreholes(((0, 0), (5, 0), (1, 4))), marks=pytest.mark.slow)


@pytest.mark.parametrize("far", [10, 1e3, 1e5])
def test_the_wavenumbers_make_a_point_source(far):
    (wavenumbers, weights), r = choose_wavenumbers(1.0, far), np.geomspace(1, far, 333)
    np.testing.assert_allclose(2 * k0(np.outer(r, wavenumbers)) @ weights, 1 / r, rtol=5e-3)


def test_elimination_solves_any_stencil(rng):
    faces, leak = [rng.lognormal(0, 3, shape) for shape in ((6, 7), (5, 8))], rng.random((5, 7))
    faces[0][4:, 2] = faces[1][4, 2:4] = leak[4, 2] = 0  # a cell in the air
    stencil, sources = Stencil(tuple(map(jnp.asarray, faces)), jnp.asarray(leak)), rng.normal(size=(3, 5, 7))
    sources[:, 4, 2] = 0
    u = eliminate(stencil, jnp.asarray(sources))
    np.testing.assert_allclose(jax.vmap(stencil.apply)(u), sources, atol=1e-9)
    assert not u[:, 4, 2].any()


@pytest.mark.parametrize("table", [LINE, HOLES, AREA, HOLES_IN_3D])
def test_uniform_ground_reads_its_own_resistivity(table):
    """The grid's own answer must be near the truth too, or dividing by it would hide a fault."""
    problem = problem_of(table)
    np.testing.assert_allclose(predict(problem, coefficient=np.full(problem.grid.shape, 1 / 500)), 500, rtol=1e-3)
    true, on_grid = calibration_of(problem, "fused")
    np.testing.assert_allclose(true, grounds.resistances(table, grounds.half_space), rtol=1e-9)
    assert np.median(np.abs(on_grid / true - 1)) < 0.04


@pytest.mark.parametrize(("table", "problem", "depth"), [(LINE, ON_THE_LINE, 2.0), (AREA, ON_THE_AREA, 4.0)])
@pytest.mark.parametrize("lower", [10.0, 1000.0])
def test_two_layers_match_the_series_of_images(table, problem, depth, lower, device):
    kappa, potential = grounds.layered(problem, 100.0, lower, depth)
    np.testing.assert_allclose(predict(problem, coefficient=kappa), apparent(table, potential), rtol=0.02)


@pytest.mark.parametrize("table", [HOLES, HOLES_IN_3D])
def test_buried_electrodes_see_a_vertical_contact(table):
    """In 3D, neighbours in a hole are only two cells apart."""
    kappa, potential = grounds.divided(problem := problem_of(table), 100.0, 20.0, 3.0)
    tolerance = 0.04 if problem.grid.nz else 0.02
    np.testing.assert_allclose(predict(problem, coefficient=kappa), apparent(table, potential), rtol=tolerance)


def test_uneven_spacing_on_a_lopsided_grid_in_map_coordinates(rng):
    x = 512_000 + np.cumsum(rng.uniform(1.5, 3, 16))
    table = grounds.survey(grounds.along(16, ["Wenner", "dipole–dipole"], 4), x)
    grid = Grid(x_edges=np.linspace(x[0] - 3, x[-1] + 20, 200), y_edges=1 - np.geomspace(21, 1, 28))
    kappa, potential = grounds.layered(problem := problem_of(table, grid=grid), 500.0, 100.0, 3.0)
    np.testing.assert_allclose(predict(problem, coefficient=kappa), apparent(table, potential), rtol=0.02)


def test_uneven_electrodes_are_at_the_centres_of_chosen_cells(rng):
    for _ in range(20):
        x = rng.uniform(-1e3, 1e3) + np.cumsum(rng.uniform(1, 4, 12))
        grid = problem_of(grounds.survey(grounds.along(12, ["Wenner"]), x)).grid
        assert np.abs(np.subtract.outer(x, grid.coordinates[1])).min(axis=1).max() < 1e-5


def test_slanting_holes_are_queried_until_the_ground_is_given():
    slanting = HOLES | {"x": HOLES["x"] + np.where(HOLES["x"] > 0, -0.5, 0.5) * HOLES["z"]}
    assert "if they are buried" in next(about_the_problem(problem_of(slanting)))
    problem = problem_of(slanting | {"topography": [[-10, 0, 0], [20, 0, 0]]})
    assert not list(about_the_problem(problem))
    np.testing.assert_allclose(problem.data.survey.spread.depths, -HOLES["z"])


def test_a_far_electrode_beside_the_line_leaves_it_a_section():
    table = grounds.line(["pole–dipole"])
    table |= {"x": np.append(table["x"], 20), "y": np.append(table["y"], 300), "z": 0.0, "b": table["b"] + 21}
    kappa, potential = grounds.layered(problem := problem_of(table), 100.0, 20.0, 3.0)
    assert problem.grid.nz is None
    table["z"] = 0 * table["x"]
    np.testing.assert_allclose(predict(problem, coefficient=kappa), apparent(table, potential), rtol=0.02)


def test_a_sounding_gets_a_grid():
    reach = np.geomspace(1.5, 300, 12)
    table = grounds.survey([(3 + i, 15 + i, 1, 2) for i in range(12)], np.r_[-0.5, 0.5, -reach, reach])
    kappa, potential = grounds.layered(problem := problem_of(table), 100.0, 20.0, 5.0)
    np.testing.assert_allclose(predict(problem, coefficient=kappa), apparent(table, potential), rtol=0.03)


@pytest.mark.slow
def test_the_factors_beside_a_ridge_are_those_of_a_wedge():
    """Flanks at 45° make a quarter space, where a source on one face has one image, doubled."""
    x = np.sqrt(2) * (np.arange(-6, 7))
    table = grounds.survey(grounds.along(13, ["Wenner"], 2), x, z=-np.abs(x))
    table["topography"] = [[-60, 0, -60], [60, 0, -60]]
    grid = Grid(x_edges=np.linspace(-24, 24, 257), y_edges=np.linspace(-26, 0, 140))

    def wedge(source, probe):
        return (1 / np.linalg.norm(probe - source) + 1 / np.linalg.norm(probe + source)) / (2 * np.pi)

    factors = forward(problem_of(table, 1.0, grid=grid)).arrays["data/factor"]
    np.testing.assert_allclose(factors, 1 / grounds.resistances(table, wedge), rtol=0.03)


@pytest.mark.slow
def test_the_factors_on_a_long_slope_are_those_of_flat_ground():
    table = grounds.line(["dipole–dipole"], 30)
    table["z"] = 0.4 * table["x"]
    factors, flat = forward(problem_of(table, 1.0)).arrays["data/factor"], problem_of(table).data.survey.flat_factors
    middle = (table["b"] > 8) & (table["n"] < 23)
    np.testing.assert_allclose(factors[middle], flat[middle], rtol=0.015)


@pytest.mark.slow
def test_the_factors_of_a_measured_slope(cases):
    expected = np.genfromtxt(cases / "resistivity/slagdump_factors.csv", delimiter=",", names=True)["k"]
    result = forward(problem_of(cases / "resistivity/slagdump.ohm", 0.002))
    errors = result.arrays["data/factor"] / expected - 1
    assert np.sqrt(np.mean(errors**2)) < 0.01 and np.abs(errors).max() < 0.03
    np.testing.assert_allclose(result.arrays["data/predicted"], 500, rtol=1e-6)


@pytest.fixture(scope="module")
def hillside():
    table = grounds.line(count=10)
    return table | {"z": 50 + 1.5 * np.sin(table["x"] / 4)}


def test_flat_factors_on_a_slope_are_undone_and_signs_are_kept(hillside):
    """A file made with the factors of flat ground shows false anomalies, which uniform ground must predict."""
    swapped = hillside | {
        "m": np.r_[hillside["n"][0], hillside["m"][1:]],
        "n": np.r_[hillside["m"][0], hillside["n"][1:]],
    }
    true = forward(problem_of(swapped, 0.01)).arrays["data/factor"]
    result = forward(problem_of(swapped | {"rhoa": 100.0}, 0.01))
    flat, predicted = result.arrays["data/factor"], result.arrays["data/predicted"]
    np.testing.assert_allclose(predicted / flat, 100 / true, rtol=1e-6)
    assert np.abs(predicted / 100 - 1).max() > 0.1 and true[0] < 0 and flat[0] < 0 < predicted[0]
    assert np.isnan(result.arrays["resistivity"][-1, 0]) and result.arrays["y"].max() > 51
    np.testing.assert_array_equal(result.arrays["problem/electrodes/x"], hillside["x"])


def test_multigrid_agrees_with_elimination(rng, backend):
    kappa = rng.lognormal(-4, 1, ON_THE_LINE.grid.shape)
    direct = predict(ON_THE_LINE, coefficient=kappa)
    np.testing.assert_allclose(predict(ON_THE_LINE, coefficient=kappa, backend=backend), direct, rtol=1e-5)


@pytest.mark.parametrize("dimensions", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_every_form_of_the_jacobian_matches_finite_differences(dimensions, hillside, rng, device):
    problem = problem_of(hillside) if dimensions == 2 else ON_THE_AREA
    model, mesh = resistivity_of(problem, Options(), "fused"), mesh_of(problem)
    model = replace(model, knee=np.ones(len(model.factors)))
    space = Space(("coefficient",), (in_pairs(mesh)[0],))
    theta, change = -4 + 0.5 * rng.normal(size=space.size), rng.normal(size=space.size)
    above, below = (model.predict(space.unknowns(theta + step * change)) for step in (1e-3, -1e-3))
    expected, weights = (above - below) / 2e-3, rng.normal(size=len(above))

    unknowns = space.unknowns(theta)
    jacobian = model.linearise(unknowns, model.solve(unknowns).state, True)
    held = HeldJacobian.of(jacobian, space, np.ones(len(weights)))
    for product in (jax.jit(type(jacobian).apply)(jacobian, space.unknowns(change)), held.apply(change)):
        np.testing.assert_allclose(product, expected, atol=1e-4)
    pulled = space.pulled_back(jax.jit(type(jacobian).transposed)(jacobian, weights))
    np.testing.assert_allclose(pulled, held.transposed(weights), atol=1e-7)


def test_predict_has_a_gradient_under_jit(rng):
    """Scaling κ scales every reading inversely."""
    kappa = jnp.asarray(rng.lognormal(-4, 0.5, ON_THE_LINE.grid.shape))
    gradient = jax.jit(jax.grad(lambda kappa: jnp.log(predict(ON_THE_LINE, coefficient=kappa)).mean()))(kappa)
    assert float(jnp.vdot(gradient, kappa)) == pytest.approx(-1, abs=1e-8)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"equation": Equation(coefficient="unknown", storage=1.0)}, "leave storage out"),
        ({"boundary": Boundary(xmin={"value": 0.0})}, r"leave \[boundary\] out"),
        ({"grid": Grid(nx=20, ny=10, x=(0, 10), y=(-5, 0))}, "electrode 7, or the ground about it, lies outside"),
        ({"grid": Grid(nx=4, ny=4, nz=4)}, "on a line"),
        ({"grid": Grid(cell=1e-6)}, "same units"),
    ],
)
def test_what_a_survey_cannot_have_is_refused(keys, complaint):
    with pytest.raises(InputError, match=complaint):
        replace(ON_THE_LINE, **keys)

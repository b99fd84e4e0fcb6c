"""`predict` against plain loops, against `forward`, and under JAX's transformations."""

import copy
import inspect
from dataclasses import fields, replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from invsolve import (
    Boundary,
    Data,
    Equation,
    Grid,
    InputError,
    InvsolveWarning,
    Problem,
    fit,
    forward,
    load_problem,
    predict,
)
from invsolve.auxiliary import OPTIONS
from invsolve.cli import main
from invsolve.physics.steady.from_problem import equation_of, readings_of
from invsolve.physics.steady.survey import Survey
from invsolve.problem.options import Options
from tests.problem.looped import Looped
from tests.problem.surveys import everything, inverse, write
from tests.reference import direct_solve, relative_error, slope

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
SIDES = {"xmin": "value", "xmax": "flux"}
PLAIN = Problem(grid=Grid(nx=7, ny=6, centering="node"), equation=Equation(coefficient="unknown", source=1.0))


def check_transformations(problem, kappa, expected, backend, rng):
    """Returns the errors of the value and of the gradient."""

    def model(theta):
        return jnp.nan_to_num(predict(problem, coefficient=jnp.exp(theta), backend=backend))

    theta, expected = np.log(np.nan_to_num(kappa, nan=1)), np.nan_to_num(expected)
    mixture, direction, compiled = rng.normal(size=expected.shape), rng.normal(size=theta.shape), jax.jit(model)
    differences = slope(lambda theta: np.asarray(compiled(theta)), theta, direction, 0.02)
    gradient = jax.jit(jax.grad(lambda theta: jnp.vdot(mixture, model(theta))))(theta)
    batch = jax.vmap(model)(np.stack([theta, theta + direction]))
    assert relative_error(batch, np.stack([compiled(theta), compiled(theta + direction)])) < 1e-8
    assert relative_error(jax.jvp(model, (theta,), (direction,))[1], differences) < 1e-5
    return relative_error(compiled(theta), expected), abs(
        np.vdot(gradient, direction) / np.vdot(mixture, differences) - 1
    )


@pytest.mark.parametrize("closed", [False, True])
def test_it_matches_plain_loops_under_every_transformation(closed, device, tmp_path, rng):
    stated = everything(closed=closed)
    problem, expected = load_problem(write(inverse(stated), tmp_path)), Looped(stated).read(stated["data"]["points"])
    value, gradient = check_transformations(problem, stated["equation"]["coefficient"], expected, "fused", rng)
    assert value < 1e-8 and gradient < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["freyberg/forward", "tomography/problem", "tank/target1"])
def test_it_equals_forward_on_the_reference_cases(name, cases, backend, rng):
    problem = load_problem(cases / f"{name}.toml")
    kappa = problem.equation.coefficient
    if isinstance(kappa, str):
        kappa = problem.prior.median * np.exp(0.5 * rng.normal(size=problem.grid.shape))
    problem = replace(problem, equation=replace(problem.equation, coefficient="unknown"))
    arrays = forward(problem, theta=np.log(kappa)).arrays
    value, gradient = check_transformations(problem, kappa, arrays.get("data/predicted", arrays["u"]), backend, rng)
    print(f"{name}: value {value:.1e}, gradient {gradient:.1e}")
    assert value < 1e-6 and gradient < 1e-5


@pytest.fixture
def open_sides(tmp_path):
    """A problem in which a side's value and another's flux are unknown too, and what they truly are."""
    stated = everything(2, "node")
    asked = inverse(stated)
    asked["boundary"] |= {name: {key: "unknown"} for name, key in SIDES.items()}
    truth = {name: stated["boundary"][name][key] for name, key in SIDES.items()}
    return stated, write(asked, tmp_path), truth | {"coefficient": stated["equation"]["coefficient"]}


def test_derivatives_flow_through_a_value_and_a_flux(open_sides):
    stated, path, truth = open_sides
    problem, points = load_problem(path), stated["data"]["points"]
    np.testing.assert_allclose(predict(problem, **truth), Looped(stated).read(points), atol=1e-7)
    found = jax.jacrev(lambda sides: predict(problem, **truth | sides))({name: truth[name] for name in SIDES})
    for name, key in SIDES.items():
        raised = copy.deepcopy(stated)
        raised["boundary"][name][key] += 1
        np.testing.assert_allclose(found[name], Looped(raised).read(points) - Looped(stated).read(points), atol=1e-6)


@pytest.mark.parametrize("rows", [True, False])
@pytest.mark.slow
def test_the_jacobian_in_two_fields_and_two_numbers_is_the_automatic_one(rows, open_sides, rng):
    stated, path, truth = open_sides
    problem = load_problem(path)
    survey = Survey.of(replace(equation_of(problem, Options(), "fused"), known={}), readings_of(problem))
    unknowns = {name: jnp.nan_to_num(jnp.asarray(value), nan=1) for name, value in truth.items()}
    unknowns |= {"coefficient": jnp.log(unknowns["coefficient"]), "source": jnp.asarray(stated["equation"]["source"])}
    jacobian, dense = (
        survey.linearise(unknowns, survey.solve(unknowns).state, rows),
        jax.jacrev(survey.predict)(unknowns),
    )
    change, weights = {name: rng.normal(size=value.shape) for name, value in unknowns.items()}, rng.normal(size=42)
    expected = sum(np.tensordot(dense[name], values, values.ndim) for name, values in change.items())
    assert relative_error(jacobian.apply(change), expected) < 1e-7
    for name, gradient in jacobian.transposed(weights).items():
        assert relative_error(gradient, np.tensordot(weights, dense[name], 1)) < 1e-7
    for name, found in jacobian.rows(np.arange(42)).items() if rows else ():
        assert relative_error(found, dense[name]) < 1e-7


def test_an_unknown_side_is_checked_and_drawn_and_forward_asks_for_it(open_sides, tmp_path, capsys):
    _, path, _ = open_sides
    assert main(["check", str(path), "--out", str(tmp_path / "layout.png")]) == 0
    assert "xmin value unknown, xmax flux unknown" in capsys.readouterr().out
    with pytest.raises(InputError, match="the xmin is unknown: give it a number, or take it from a fit"):
        forward(path, theta=np.zeros((10, 13)))
    with pytest.raises(InputError, match='default cannot be "unknown"'):
        Boundary(default={"value": "unknown"})
    with pytest.raises(InputError, match="flux through xmin must balance"):
        replace(PLAIN, boundary=Boundary(default={"flux": 0.0}, xmin={"flux": "unknown"}))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-8), ("float32", 1e-4)])
def test_without_points_it_gives_u_in_the_precision_of_the_field(dtype, tolerance, rng):
    kappa = np.exp(rng.normal(size=(6, 7)))
    for problem in (PLAIN, replace(PLAIN, data=Data(field=np.ones((6, 7))))):
        u = predict(problem, coefficient=kappa.astype(dtype))
        assert u.dtype == dtype and relative_error(u, direct_solve(np.ones((6, 7)), kappa)) < tolerance
    with jax.enable_x64(False):
        assert relative_error(predict(PLAIN, coefficient=np.full((6, 7), 2)), direct_solve(np.ones((6, 7))) / 2) < 1e-4


def test_inactive_cells_are_nan_in_u_and_have_no_say(tmp_path):
    stated = everything()
    kappa = stated["equation"]["coefficient"]
    problem = replace(load_problem(write(inverse(stated), tmp_path)), data=None)
    np.testing.assert_allclose(predict(problem, coefficient=kappa), forward(problem, theta=np.log(kappa)).arrays["u"])
    gradient = jax.grad(lambda kappa: jnp.nansum(predict(problem, coefficient=kappa)))(kappa)
    assert np.isfinite(gradient).all() and not gradient[np.isnan(kappa)].any()


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({}, "which is coefficient, but was given nothing"),
        ({"coefficient": 1.0, "source": 2.0}, "but was given coefficient, source"),
        ({"coefficient": np.ones((7, 6))}, "looks transposed"),
        ({"coefficient": np.zeros((6, 7))}, "coefficient must be positive"),
        ({"coefficient": "kappa.npy"}, "must hold real numbers"),
        ({"coefficient": np.ones((6, 7), complex)}, "must hold real numbers"),
        ({"coefficient": 1.0, "backend": "cuda"}, "backend must be one of"),
    ],
)
def test_bad_fields_are_refused(given, complaint):
    with pytest.raises(InputError, match=complaint):
        predict(PLAIN, **given)


def test_what_cannot_be_solved_is_nan_and_is_reported_where_it_can_be():
    assert np.isnan(jax.jit(lambda kappa: predict(PLAIN, coefficient=kappa))(-1.0)).all()
    assert np.isnan(jax.jit(jax.grad(lambda kappa: predict(PLAIN, coefficient=kappa).sum()))(0.0))
    with pytest.warns(InvsolveWarning, match="did not converge"):
        assert np.isnan(predict(PLAIN, coefficient=1e308)).all()


def test_fit_lists_every_option_of_every_model():
    options = {option.name for kind in (Options, *OPTIONS.values()) for option in fields(kind)}
    assert options <= set(inspect.signature(fit).parameters)

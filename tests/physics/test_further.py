"""Samples and flows as readings: their values against a plain loop, and their Jacobian against differences of it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from invsolve import Boundary, Data, Equation, Grid, Problem, forward, load_problem
from invsolve.physics.models import reader_of
from invsolve.problem.options import Options
from invsolve.problem.problem import mesh_of
from tests.problem.looped import Looped, rows
from tests.problem.surveys import everything, with_groups, write

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
FLOWS = {
    "name": ["river", "xmin", "lake", "river", "xmax", "leaks", "fixed"],
    "experiment": ["007", "north", "007", "=south", "north", "north", "=south"],
}
SAMPLES = {"x": [41.0, -22.0, 93.0], "y": [70.0, 12.0, 44.0]}


def surveyed(*kind):
    problem = with_groups(everything(*kind))
    problem["data"] |= {"samples": SAMPLES | ({"z": [-1.0, -5.0, -11.0]} if 3 in kind else {}), "flows": FLOWS}
    return problem


def looped_readings(problem, coefficient, source, xmin, xmax):
    plain = Looped(problem | {"boundary": problem["boundary"] | {"xmin": {"value": xmin}, "xmax": {"flux": xmax}}})
    fields, data = {"coefficient": np.exp(coefficient), "source": source}, problem["data"]
    budgets = {name: plain.budget(name, **fields) for name in set(FLOWS["experiment"])}
    samples = [coefficient[plain.cell(row)] for row in rows(data["samples"])]
    flows = [budgets[row["experiment"]][row["name"]] for row in rows(FLOWS)]
    return np.concatenate([plain.read(data["points"], **fields), samples, flows])


def test_forward_predicts_them_without_values(tmp_path):
    problem = surveyed(3, "cell")
    result, equation = forward(write(problem, tmp_path), out=tmp_path / "result.h5"), problem["equation"]
    expected = looped_readings(problem, np.log(equation["coefficient"]), equation["source"], 12.0, -0.02)
    np.testing.assert_allclose(result.arrays["data/predicted"], expected[:42], atol=1e-7)
    np.testing.assert_allclose(result.arrays["samples/predicted"], np.exp(expected[42:45]))
    np.testing.assert_allclose(result.arrays["flows/predicted"], expected[45:], atol=1e-5)
    assert result.arrays["flows/name"].tolist() == FLOWS["name"] and np.isnan(result.arrays["flows/observed"]).all()


def test_the_jacobian_matches_differences_of_a_plain_loop(tmp_path, rng):
    problem = surveyed(2, "node")
    equation, sides = problem["equation"], {"xmin": {"value": "unknown"}, "xmax": {"flux": "unknown"}}
    at = {"coefficient": np.nan_to_num(np.log(equation["coefficient"])), "source": equation["source"]}
    at |= {"xmin": np.float64(12), "xmax": np.float64(-0.02)}
    opened = {"equation": equation | {"coefficient": "unknown", "source": "unknown"}}
    opened |= {"boundary": problem["boundary"] | sides}
    model = jax.device_put(reader_of(load_problem(write(problem | opened, tmp_path)), Options(), "fused"))
    predicted, state = model.solve(at)
    np.testing.assert_allclose(predicted, looped_readings(problem, **at), atol=1e-6)

    change = {
        name: rng.normal(size=np.shape(values)) * (1e-3 if name == "source" else 1) for name, values in at.items()
    }
    ends = (looped_readings(problem, **{name: at[name] + h * change[name] for name in at}) for h in (1e-5, -1e-5))
    expected, weights = np.subtract(*ends) / 2e-5, rng.normal(size=len(predicted))
    jacobian, numbers = model.linearise(at, state, True), np.array([48, 3, 43, 45, 48])
    chosen = jax.device_put(model.select(numbers[2:])).linearise(at, state, True)

    @jax.jit
    def products():
        def times_change(stack):
            return sum(jnp.tensordot(stack[name], change[name], np.ndim(change[name])) for name in at)

        gradient = jax.grad(lambda unknowns: weights @ model.predict(unknowns))(at)
        stacks = jacobian.transposed(weights), gradient, jacobian.rows(numbers), chosen.rows(np.arange(3))
        return jacobian.apply(change), *map(times_change, stacks)

    wanted = expected, weights @ expected, weights @ expected, expected[numbers], expected[numbers[2:]]
    for found, right in zip(products(), wanted, strict=True):
        np.testing.assert_allclose(found, right, rtol=1e-5, atol=1e-6)


@pytest.mark.slow
def test_flows_beside_drawdowns_through_a_far_side_match_the_budget(rng):
    def problem(**fields):
        return Problem(
            grid=Grid(nx=9, ny=7, x=(0, 90), y=(0, 70)),
            equation=Equation(**fields, wells={"x": 88.0, "y": 30.0, "rate": -2.0}),
            boundary=Boundary(default={"flux": 0.0}, xmin={"value": 3.0}, xmax="far"),
            data=Data(points={"x": 20.0, "y": 50.0, "drawdown": 0.1}, flows={"name": ["xmax", "xmin"]}),
        )

    opened = problem(coefficient="unknown", leakance="unknown")
    at = {"coefficient": np.float64(1), "leakance": rng.normal(-7, 0.3, mesh_of(opened).shape)}
    at["leakance"][:, 9:] = at["leakance"][:, 8:9]

    def budget(step):
        known = problem(coefficient=np.exp(1 + 2 * step), leakance=np.exp(at["leakance"][:, :9] - step))
        return np.array([forward(known).summary["budget"][name] for name in ("xmax", "xmin")])

    model = jax.device_put(reader_of(opened, Options(), "fused"))
    predicted, state = model.solve(at)
    slopes = model.linearise(at, state, True).apply({"coefficient": 2.0, "leakance": 0 * at["leakance"] - 1})
    np.testing.assert_allclose(predicted[1:], budget(0), rtol=1e-6)
    np.testing.assert_allclose(slopes[1:], (budget(1e-3) - budget(-1e-3)) / 2e-3, rtol=1e-4)

"""Priors on graded grids, padded meshes and zones, against dense matrices written from their definitions."""

from dataclasses import dataclass, replace

import jax
import numpy as np
import pytest

from invsolve import Grid, Prior, Status
from invsolve.inference.estimate import InverseProblem, Observations
from invsolve.inference.forward import Forward
from invsolve.inference.recovery import Recovery
from invsolve.priors.family import Family, Imaging, Member
from invsolve.priors.joint import JointPrior
from invsolve.priors.penalties import TotalVariation
from invsolve.problem.grid import edges
from invsolve.problem.mesh import continued, cropped, padded
from invsolve.problem.options import Options
from tests.inference.test_priors import dense
from tests.surveys import matern

GRID = Grid(x_edges=[10, 10.1, 10.3, 11, 13, 18], y_edges=[-3, 0, 0.5, 1.5, 2])
MESH = padded(GRID, [(False, True), (True, False)], 1e3)
SOLID = Grid(x_edges=[0, 1, 4], y_edges=[0, 2, 2.5, 3], z_edges=[0, 0.01, 0.1, 1])
AREAS = np.outer(*map(np.diff, edges(GRID)))
ZONES = np.array([[7, 7, 7, 2, 2], [7, 7, 2, 2, 2], [-1, -1, -1, 2, 2], [-1, -1, 7, 7, 2]])


def centres(grid):
    lines = [(line[1:] + line[:-1]) / 2 for line in edges(grid)]
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, len(lines))


def product(covariance, shape):
    size = np.prod(shape)
    return np.asarray(jax.jit(jax.vmap(covariance.apply))(np.eye(size).reshape(size, *shape))).reshape(size, size)


def field_of(family, parameters):
    return JointPrior({"a": family}).space.unknowns(np.ravel(parameters))["a"]


@pytest.mark.parametrize(
    ("grid", "length", "smoothness"),
    [(GRID, (2.0, 0.7), 1.5), (GRID, (0.05, 0.05), 0.1), (GRID, (50.0, 50.0), 8.0), (SOLID, (0.2, 3.0, 1.0), 0.5)],
)
def test_matern_on_a_graded_grid_is_that_of_the_centres(grid, length, smoothness):
    covariance = Family(Prior(smoothness=smoothness), grid).covariance(Member(0, 2.0, length))
    expected = 4 * matern(centres(grid), np.array(length), smoothness)
    np.testing.assert_allclose(product(covariance, grid.shape), expected, atol=6e-5)


def test_a_cell_of_the_padding_is_an_average_and_the_farthest_stay_at_the_mean():
    family = Family(Prior(), MESH)
    covariance = family.covariance(Member(0, 1.0, (3.0, 3.0)))
    matrix, of_root = dense(covariance, MESH.shape)
    inner = cropped(MESH, np.arange(len(matrix)).reshape(MESH.shape)).ravel()
    np.testing.assert_allclose(matrix[np.ix_(inner, inner)], matern(centres(GRID), 3.0, 1.5), atol=2e-5)
    np.testing.assert_allclose(of_root, matrix, atol=1e-10)
    np.testing.assert_allclose(covariance.variance().ravel(), np.diag(matrix), atol=1e-12)
    assert family.std_of(covariance) == pytest.approx(1.0) and not covariance.variance()[-1].any()
    for column, (low, high) in enumerate(zip(edges(MESH)[1][:-6], edges(MESH)[1][1:-5], strict=True)):
        points = low + (high - low) * (np.arange(200)[:, None] + 0.5) / 200
        average = matern(points, 3.0, 1.5).mean() if high - low < 200 else 0.0
        assert covariance.variance()[0, column] == pytest.approx(average, abs=0.03)


def test_lengths_and_weights_refer_to_the_stated_grid_and_no_length_compiles_anew():
    family = Family(Prior(), MESH)
    assert family.first.length == pytest.approx((0.25 * 40**0.5,) * 2)
    assert family.shortest == pytest.approx((0.25, 0.05)) and family.longest == pytest.approx((20, 32))
    np.testing.assert_allclose(cropped(MESH, family.cell_counts), AREAS / AREAS.mean())
    assert family.cell_counts.sum() == pytest.approx(AREAS.size)
    small, large = (jax.tree.map(np.shape, family.covariance(Member(0, 1, (l, l)))) for l in (0.25, 32.0))  # noqa: E741
    assert small == large


def test_the_smooth_prior_is_the_integral_over_cells_of_any_width():
    def conductances(line):
        steps = np.diff(np.eye(len(line) - 1), axis=0)
        return steps.T @ np.diag(1 / np.diff((line[1:] + line[:-1]) / 2)) @ steps

    (y, x), area = edges(GRID), AREAS.ravel()
    stiffness = np.kron(conductances(y), np.diag(np.diff(x))) + np.kron(np.diag(np.diff(y)), conductances(x))
    operator = np.eye(len(area)) / 1.7**2 + stiffness / area[:, None]
    family = Family(Prior(kind="smooth"), MESH)
    expected = np.linalg.inv(4 * operator.T @ np.diag(area) @ operator)
    for matrix in dense(family.covariance(Member(0, 0.5, (1.7, 1.7))), GRID.shape):
        np.testing.assert_allclose(matrix, expected, atol=1e-8)
    np.testing.assert_array_equal(field_of(family, AREAS), np.pad(AREAS, MESH.padding, "edge"))


def test_total_variation_of_a_step_between_unequal_cells_is_its_height_times_its_length():
    variation = TotalVariation.of(GRID, np.ones(GRID.shape, bool), 0.5, 1e-10)
    rows, columns = np.indices(GRID.shape)
    assert float(variation(3.0 * (columns > 2))) == pytest.approx(0.5 * 3 * 5)
    assert float(variation(3.0 * (rows > 0))) == pytest.approx(0.5 * 3 * 8)


@pytest.mark.parametrize(("count", "owners"), [(2, [0, 0, 0, 0, 1]), (4, [0, 0, 1, 2, 3]), (5, [0, 1, 2, 3, 4])])
def test_blocks_are_equal_in_space_but_never_empty(count, owners):
    family = Family(Prior(blocks_x=count, blocks_y=1), MESH)
    np.testing.assert_array_equal(field_of(family, np.arange(count)), continued(MESH, np.tile(owners, (4, 1))))
    areas = np.bincount(owners, AREAS.sum(axis=0))
    middles = 10 + (np.cumsum(areas) - areas / 2)[:, None] / 5
    covariance = family.covariance(Member(0, 1.0, (3.0, 3.0)))
    np.testing.assert_allclose(product(covariance, (1, count)), matern(middles, 3.0, 1.5), atol=2e-5)
    np.testing.assert_allclose(family.averaged(centres(GRID)[:, 1].reshape(GRID.shape)), middles.T)


def test_a_uniform_unknown_is_one_number_and_a_field_gives_it_its_average():
    prior = JointPrior({"a": Family(Prior(kind="uniform"), MESH), "b": Family(Prior(median=3.0))})
    field = np.pad(ZONES.astype(float), MESH.padding, constant_values=99)
    np.testing.assert_allclose(prior.parameters({"a": field}), [np.average(ZONES, weights=AREAS), 3])
    assert prior.space.unknowns(np.ones(2))["a"].shape == ()
    assert prior.filled_in(prior.first, {})["a"].kind == "uniform"


def test_a_zone_with_no_active_cell_has_no_parameter():
    zones = np.where(ZONES == -1, [np.nan, 5, 5, 5, 5], ZONES)
    family = Family(Prior(zones=zones), replace(GRID, active=ZONES != -1))
    assert family.zones == (2, 7)
    np.testing.assert_array_equal(field_of(family, [2, 7])[ZONES != -1], ZONES[ZONES != -1])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sums(Forward):
    matrix: np.ndarray

    def predict(self, unknowns):
        return self.matrix @ unknowns["a"].ravel()


MATRIX = np.random.default_rng(0).normal(size=(30, np.prod(MESH.shape))) / 10
SIGMA, TRUTH = 0.3, continued(MESH, 1.0 * ZONES).ravel()
OBSERVED = MATRIX @ TRUTH + SIGMA * np.random.default_rng(1).normal(size=30)
BY_ZONE = np.equal.outer(TRUTH, [-1, 2, 7]).astype(float)


def fit(prior, **options):
    data = Observations(OBSERVED, np.full(30, SIGMA), np.ones(30, bool))
    estimate = Recovery(InverseProblem(Sums(MATRIX), data, {"a": Family(prior, MESH)}), Options(**options)).run()
    assert estimate.status is Status.CONVERGED
    return estimate


@pytest.mark.parametrize("prior", [Prior(zones=ZONES), Prior(kind="independent"), Prior(length=3.0)])
def test_a_fit_on_a_mesh_is_the_dense_posterior(prior):
    if prior.length:
        covariance = product(Family(prior, MESH).covariance(Member(0, 0.4, (3.0, 3.0))), MESH.shape)
    else:
        owners = TRUTH if prior.kind is None else continued(MESH, np.arange(20).reshape(GRID.shape)).ravel()
        covariance = 0.4**2 * np.equal.outer(owners, owners)
    gain = covariance @ MATRIX.T @ np.linalg.inv(MATRIX @ covariance @ MATRIX.T + SIGMA**2 * np.eye(30))
    estimate = fit(replace(prior, median=1.0, std=0.4))
    np.testing.assert_allclose(estimate.unknowns["a"].ravel(), 1 + gain @ (OBSERVED - MATRIX.sum(axis=1)), atol=1e-6)
    variance = np.diag(covariance - gain @ MATRIX @ covariance)
    np.testing.assert_allclose(estimate.uncertainty.std["a"].ravel() ** 2, variance, atol=1e-8)


@pytest.mark.slow
def test_bounds_hold_in_the_padding_but_only_stated_cells_are_counted():
    estimate = fit(Prior(median=1.0, std=3.0, length=3.0, bounds=(0.0, 4.0)))
    found = estimate.unknowns["a"]
    touched = np.minimum(found, 4 - found) < 2e-3 * 3
    assert (
        found.min() >= 0 and found.max() <= 4 and 0 < estimate.on_bounds == cropped(MESH, touched).sum() < touched.sum()
    )


@pytest.mark.slow
def test_total_variation_finds_the_zones_on_a_mesh():
    found = fit(Prior(kind="tv")).unknowns["a"]
    np.testing.assert_array_equal(found, continued(MESH, cropped(MESH, found)))
    assert np.corrcoef(found.ravel(), TRUTH)[0, 1] > 0.95


@pytest.mark.parametrize("smoothness", [0.5, 1.5])
def test_the_prior_of_a_survey_is_matern_s_with_an_image_in_the_ground(smoothness):
    grid = Grid(x_edges=np.linspace(-30, 30, 241), y_edges=-np.r_[np.geomspace(12, 4.2, 12), np.linspace(4, 0, 41)])
    family = Family(Prior(smoothness=smoothness), grid, imaging=Imaging(1.0, False))
    covariance, unit = family.covariance(Member(0.0, 0.7, (1.0, 3.0))), np.zeros(grid.shape)
    unit[-5, 120] = 1
    points, here = centres(grid), np.flatnonzero(unit)[0]
    near = np.flatnonzero(np.abs(points - points[here]).max(axis=1) < 1.6)
    table = 0.7**2 * matern(np.vstack([points[here], points[here] * [-1, 1], points[near]]), [1.0, 3.0], smoothness)
    column = np.asarray(covariance.apply(jax.numpy.asarray(unit)))
    np.testing.assert_allclose(column.ravel()[near], table[0, 2:] + table[1, 2:], rtol=0.04)
    np.testing.assert_allclose(covariance.solve(column), unit, atol=1e-6)

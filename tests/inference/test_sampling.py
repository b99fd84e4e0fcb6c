"""The chains on linear models, whose posteriors are known, and without an equation."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from invsolve import Grid, Prior
from invsolve.inference.forward import Forward
from invsolve.inference.journal import Journal
from invsolve.inference.objective import Objective
from invsolve.inference.sampling import target as targets
from invsolve.inference.sampling.chains import run_chains
from invsolve.inference.sampling.diagnostics import mixing_of
from invsolve.priors.family import Family
from invsolve.priors.joint import JointPrior
from invsolve.problem.sampling import Sampling

GRID, MATERN = Grid(nx=5, ny=4), {"kind": "matern", "median": 0.5, "std": 1.0, "length": 0.6}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Linear(Forward):
    """Its solve fails where the first parameter is above `limit`."""

    matrix: np.ndarray
    limit: float = np.inf

    def predict(self, unknowns):
        values = jnp.concatenate([jnp.ravel(unknowns[name]) for name in sorted(unknowns)])
        return jnp.where(values[0] > self.limit, jnp.nan, self.matrix @ values)


def target_of(forward, observed, estimate, **families):
    prior, ones = JointPrior(families), np.ones(len(observed))
    means = {name: np.float64(member.mean) for name, member in prior.first.items()}
    objective = Objective(forward, prior.space, observed, ones, np.inf, means, prior.covariance(prior.first))
    return targets.Target.of(objective, prior, objective.at(estimate))


def chains_of(target):
    return run_chains(target, Sampling(2000), 0, Journal(), lambda news, fraction: None)


def gaussian_posterior(matrix, observed):
    """Under MATERN, by the textbook's kernel for a smoothness of 3/2."""
    points = np.stack(np.meshgrid(*GRID.coordinates, indexing="ij"), -1).reshape(-1, 2)
    lags = np.sqrt(3) * np.linalg.norm(points - points[:, None], axis=-1) / MATERN["length"]
    covariance = np.linalg.inv(np.linalg.inv((1 + lags) * np.exp(-lags)) + matrix.T @ matrix)
    return 0.5 + covariance @ matrix.T @ (observed - 0.5 * matrix.sum(axis=1)), covariance


@pytest.mark.parametrize("most_dense", [100, 0], ids=["dense root", "the prior's own root"])
def test_a_gaussian_posterior_is_a_unit_one_in_the_coordinates(most_dense, rng, monkeypatch):
    monkeypatch.setattr(targets, "_MOST_DENSE", most_dense)
    matrix, observed = 5 * rng.normal(size=(6, 20)), rng.normal(size=6)
    mean, covariance = gaussian_posterior(matrix, observed)
    target = target_of(Linear(matrix), observed, mean, field=Family(Prior(**MATERN), GRID))
    position, root = rng.normal(size=target.size), jax.jit(jax.jacrev(target.change))(jnp.zeros(target.size))
    assert (target.size == 20) == bool(most_dense)
    assert np.allclose(root @ root.T, covariance, atol=1e-5) and np.allclose(target.parameters(0 * position), mean)
    assert np.allclose(jax.jit(jax.grad(target.log_density))(position), -position, atol=1e-3)


@pytest.mark.slow
def test_a_correlated_field_is_truncated_as_by_rejection(rng):
    matrix, observed, (low, high) = np.eye(20)[[0, 7, 19]] * 2, np.array([3.4, 1.0, -0.6]), (-0.2, 1.5)
    mean, covariance = gaussian_posterior(matrix, observed)
    exact = rng.multivariate_normal(mean, covariance, 400_000)
    exact = exact[((low < exact) & (exact < high)).all(axis=1)]
    field = Family(Prior(**MATERN, bounds=(low, high)), GRID)
    chains = chains_of(target_of(Linear(matrix), observed, np.clip(mean, low + 0.1, high), field=field))
    draws = chains.parameters.reshape(-1, 20)
    assert len(exact) > 3000 and low < draws.min() and draws.max() < high and mixing_of(chains.parameters).is_enough
    assert np.all(np.abs(draws.mean(axis=0) - exact.mean(axis=0)) < 0.15 * exact.std(axis=0))
    assert np.allclose(draws.std(axis=0), exact.std(axis=0), rtol=0.1)


def test_numbers_with_vast_priors_tight_bounds_and_failed_solves():
    """The first is read, and its solve fails above 1. The second is never read. The third is pressed on its bound."""
    forward, observed = Linear(np.array([[1.0, 0, 0], [0, 0, 1]]), limit=1.0), np.array([0.0, -200.0])
    families = {
        "a": Family(Prior(median=0.0, std=1e6)),
        "b": Family(Prior(median=2.5, std=1e30, bounds=(2.0, 3.0))),
        "c": Family(Prior(median=1.0, std=1e3, bounds=(0.0, 1e4))),
    }
    chains = chains_of(target_of(forward, observed, np.array([0.0, 2.5, 0.0]), **families))
    laws = stats.truncnorm(-np.inf, 1), stats.uniform(2, 1), stats.expon(scale=1 / 200)
    for draws, law in zip(chains.parameters.reshape(-1, 3).T, laws, strict=True):
        assert stats.kstest(draws, law.cdf).statistic < 0.06
    assert 0 < chains.counts["failed_solves"] <= chains.counts["divergences"]


def test_chains_that_disagree_or_never_move_have_not_mixed(rng):
    draws = rng.normal(size=(4, 200, 3))
    assert mixing_of(draws).is_enough
    for change in (lambda draws: draws + (np.arange(4) == 0)[:, None], np.zeros_like):
        assert not mixing_of(np.dstack([draws[..., :2], change(draws[..., 2])])).is_enough

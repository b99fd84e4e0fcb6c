"""The quality of estimates from point readings.

    python -m benchmarks.estimates [--cases FOLDER] [STUDY ...]

The synthetic studies use 16 pumping tests read at 36 sensors on a 40 × 40 grid. The others need the reference cases.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.studies import rms, run
from invsolve import Data, Equation, Grid, Prior, Problem, design, fit, forward, load_problem

N, STD, LENGTH, SIGMA = 40, 0.7, 0.25, 0.001
PRIOR = Prior(median=1.0, std=STD, length=LENGTH)


def lattice(count: int, margin: float) -> np.ndarray:
    return np.reshape(np.meshgrid(*[np.linspace(margin, 1 - margin, count)] * 2), (2, -1))


def survey(n: int = N, values: np.ndarray | None = None, prior: Prior = PRIOR) -> Problem:
    (x, y), sensors = lattice(4, 0.21), lattice(6, 0.08)
    wells = {"x": x, "y": y, "rate": 1.0, "experiment": np.arange(16)}
    points = dict(zip("xy", np.tile(sensors, 16), strict=True)) | {
        "experiment": np.repeat(np.arange(16), len(sensors.T))
    }
    points |= {} if values is None else {"value": values}
    equation = Equation(coefficient="unknown", wells=wells)
    return Problem(grid=Grid(nx=n, ny=n), equation=equation, data=Data(points=points, sigma=SIGMA), prior=prior)


def observe(theta: np.ndarray, seed: int) -> np.ndarray:
    exact = forward(survey(len(theta)), theta=theta).arrays["data/predicted"]
    return exact + SIGMA * np.random.default_rng([seed, 1]).standard_normal(len(exact))


def covariance() -> np.ndarray:
    points = lattice(N, 0.5 / N).T
    r = np.sqrt(3) * np.linalg.norm(points[:, None] - points, axis=-1) / LENGTH
    return STD**2 * (1 + r) * np.exp(-r)


def truths(count: int) -> np.ndarray:
    normals = np.random.default_rng(0).standard_normal((count, N * N))
    return (normals @ np.linalg.cholesky(covariance()).T).reshape(count, N, N)


def calibration(_: Path) -> None:
    covered = []
    for seed, theta in enumerate(truths(20)):
        result = fit(survey(values=observe(theta, seed)), quiet=True)
        covered.append(np.mean(np.abs(result.theta - theta) < 1.96 * result.arrays["theta_std"]))
    print(f"95% intervals cover {np.mean(covered):.1%} of cells over 20 truths, with the prior given")


def refinement(_: Path) -> None:
    values = observe(truths(1)[0], 0)
    print("steps by grid:", {n: fit(survey(n, values), quiet=True).summary["steps"] for n in (N, 2 * N, 4 * N)})


def sharpness(_: Path) -> None:
    for seed in range(10, 13):
        a, b, c, d = np.random.default_rng(seed).uniform(-0.08, 0.08, 4)
        x, y = lattice(2 * N, 0.25 / N).reshape(2, 2 * N, 2 * N)
        fine = 1.2 * (np.hypot(x - 0.7 - a, y - 0.65 - b) < 0.16) - 1.2 * (
            np.maximum(abs(x - 0.3 - c), abs(y - 0.35 - d)) < 0.15
        )
        theta, problem = fine.reshape(N, 2, N, 2).mean(axis=(1, 3)), survey(values=observe(fine, seed), prior=Prior())
        errors = {kind: rms(fit(problem, prior=kind, quiet=True).theta - theta) for kind in ("matern", "tv")}
        print(f"inclusions: RMS error {errors}, {1 - errors['tv'] / errors['matern']:.0%} less with tv")


def outliers(_: Path) -> None:
    for seed, theta in enumerate(truths(6)):
        values, random = observe(theta, seed), np.random.default_rng(seed)
        spoilt, rows = values.copy(), random.permutation(len(values))[: len(values) // 20]
        spoilt[rows] += SIGMA * random.choice([-1, 1], len(rows)) * random.uniform(10, 100, len(rows))
        runs = {"clean": (values, "squared"), "huber": (spoilt, "huber")}
        errors = {k: rms(fit(survey(values=v), loss=loss, quiet=True).theta - theta) for k, (v, loss) in runs.items()}
        print(f"5% outliers: RMS error {errors}, {errors['huber'] / errors['clean'] - 1:+.0%} with Huber")


def placement(_: Path) -> None:
    """Each placement is judged by giving it to `design` as the only candidates."""
    result, random = fit(survey(values=observe(truths(1)[0], 0)), quiet=True), np.random.default_rng(0)
    places = (dict(zip("xy", random.uniform(0, 1, (2, 3)), strict=True)) for _ in range(40))
    by_chance = [design(result, candidates=candidates).reduction[-1] for candidates in places]
    print(
        f"3 sensors remove {design(result).reduction[-1]:.1%}; at random, of 40:",
        np.quantile(by_chance, [0.5, 0.95, 1]),
    )


def tomography(cases: Path) -> None:
    given, truth = load_problem(cases / "tomography/problem.toml"), np.load(cases / "tomography/true_theta.npy")
    result, direct = fit(given, quiet=True), np.load(cases / "tomography/direct_estimate.npz")
    print({key: result.summary[key] for key in ("cost", "steps")}, "RMS error", rms(result.theta - truth))
    spread = np.abs(result.arrays["theta_std"] / direct["theta_std"] - 1).max()
    print(f"from the direct estimate: θ {rms(result.theta - direct['theta']):.1e} RMS, std at most {spread:.2%}")
    result = fit(replace(given, prior=Prior(), data=replace(given.data, sigma=None)), quiet=True)
    print(f"nothing given: RMS error {rms(result.theta - truth):.3f}, sigma {result.summary['sigma']:.4f}")


def blocks(cases: Path) -> None:
    for optimizer in ("gauss-newton", "lbfgs"):
        summary = fit(cases / "blocks/problem.toml", optimizer=optimizer, quiet=True).summary
        print(f"blocks by {optimizer}: cost {summary['cost']:.5f} in {summary['steps']} steps")


def tank(cases: Path) -> None:
    for kind in ("matern", "tv"):
        correlations = []
        for target in range(1, 5):
            theta = fit(cases / f"tank/target{target}.toml", prior=kind, quiet=True).theta
            shapes, inside = np.load(cases / f"tank/target{target}_shapes.npy"), ~np.isnan(theta)
            correlations.append(np.corrcoef(theta[inside], shapes[inside])[0, 1])
        print(f"tank, {kind}: correlations {np.round(correlations, 3)}, mean {np.mean(correlations):.3f}")


SYNTHETIC, REFERENCE = (calibration, refinement, sharpness, outliers, placement), (tomography, blocks, tank)

if __name__ == "__main__":
    run(__doc__, SYNTHETIC, REFERENCE)

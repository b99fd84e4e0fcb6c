"""Whether error bars and forecasts hold, and what they cost.

    python -m benchmarks.error_bars [--cases FOLDER] [STUDY ...]

The synthetic aquifer is 1 km square, on 32 × 32 cells, between two rivers and under recharge.
"""

import itertools
import multiprocessing
import resource
import time
import warnings
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.studies import rms, run
from invsolve import Boundary, Data, Equation, Grid, Prior, Problem, Result, fit, forward, load_problem

SIDE, SIGMA, STD, LENGTH, MEDIAN = 1000.0, 0.02, 0.8, 250.0, 50.0
CORRELATIONS = {
    "rough": lambda r: np.exp(-r),
    "smooth": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}


def aquifer(points: dict, sigma: float | None = None, n: int = 32, **terms: object) -> Problem:
    return Problem(
        grid=Grid(nx=n, ny=n, x=(0, SIDE), y=(0, SIDE)),
        equation=Equation(coefficient="unknown", source=1e-3, **terms),
        boundary=Boundary(default={"flux": 0.0}, xmin={"value": 12.0}, xmax={"value": 10.0}),
        data=Data(points=points, sigma=sigma),
    )


def true_field(kind: str, random: np.random.Generator, n: int = 32) -> np.ndarray:
    places = (np.indices((n, n)).reshape(2, -1).T + 0.5) * SIDE / n
    covariance = STD**2 * CORRELATIONS[kind](np.linalg.norm(places[:, None] - places, axis=-1) / LENGTH)
    return np.log(MEDIAN) + (np.linalg.cholesky(covariance + 1e-9 * np.eye(n * n)) @ random.normal(size=n * n)).reshape(
        n, n
    )


def calibrated(truth: np.ndarray, count: int, random: np.random.Generator, sigma: float | None = SIGMA) -> Result:
    points = dict(zip("xy", random.uniform(0.03, 0.97, (2, count)) * SIDE, strict=True))
    heads = forward(aquifer(points), theta=truth).arrays["data/predicted"] + random.normal(0, SIGMA, count)
    return fit(aquifer(points | {"value": heads}, sigma), quiet=True)


def report(name: str, fits: list[tuple[Result, np.ndarray]]) -> None:
    errors = [(result.theta - truth)[np.isfinite(result.theta)] for result, truth in fits]
    stds = [result.arrays["theta_std"][np.isfinite(result.theta)] for result, _ in fits]
    shares = [np.mean(np.abs(error) < 1.96 * std) for error, std in zip(errors, stds, strict=True)]
    ratio = rms(np.array(stds)) / rms(np.array(errors))
    print(f"{name}: the 95% band holds {np.mean(shares):.1%}, at worst {min(shares):.1%}; bars/error {ratio:.2f}")


def fields(_: Path) -> None:
    for kind, count, sigma in itertools.product(CORRELATIONS, (15, 50, 200), (SIGMA, None)):
        randoms = [np.random.default_rng([count, seed]) for seed in range(10)]
        truths = [true_field(kind, random) for random in randoms]
        fits = [(calibrated(truth, count, random, sigma), truth) for truth, random in zip(truths, randoms, strict=True)]
        report(f"{kind}, {count} heads, sigma {'given' if sigma else 'estimated'}", fits)


def forecasts(_: Path) -> None:
    """The drawdown 60 m from a new well, after a fit to 30 heads with no prior given."""
    scores = []
    for seed in range(50):
        random = np.random.default_rng([1, seed])
        truth, (x, y) = true_field(list(CORRELATIONS)[seed % 2], random), random.uniform(0.2, 0.8, (2, 1)) * SIDE
        new = aquifer({"x": x + 60, "y": y, "drawdown": [np.nan]}, wells={"x": x, "y": y, "rate": -100.0})
        arrays, true = forward(new, theta=calibrated(truth, 30, random)).arrays, forward(new, theta=truth).arrays
        scores.append((arrays["data/predicted"] - true["data/predicted"]) / arrays["data/predicted_std"])
    print(f"{np.sum(np.abs(scores) < 1.96)} of 50 forecasts lie in their 95% interval; RMS score {rms(scores):.2f}")


def _survey(tests: int, sensors: int) -> tuple[float, float, object]:
    warnings.simplefilter("ignore")
    random, n = np.random.default_rng(0), 64
    places, truth = random.uniform(0.03, 0.97, (2, sensors)) * SIDE, true_field("smooth", random, n)
    wells = dict(zip("xy", random.uniform(0.1, 0.9, (2, tests)) * SIDE, strict=True))
    terms = {"n": n, "wells": wells | {"rate": -100.0, "experiment": np.arange(tests)}}
    points = dict(zip("xy", np.tile(places, tests), strict=True)) | {"experiment": np.arange(tests).repeat(sensors)}
    heads = forward(aquifer(points, **terms), theta=truth).arrays["data/predicted"]
    problem = aquifer(points | {"value": heads + random.normal(0, SIGMA, len(heads))}, SIGMA, **terms)
    began = time.perf_counter()
    result = fit(problem, quiet=True)
    seconds, inside = time.perf_counter() - began, np.abs(result.theta - truth) < 1.96 * result.arrays["theta_std"]
    notes = {key: result.summary.get(key) for key in ("status", "rank", "freedom")} | {"holds": inside.mean()}
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, notes


def size(_: Path) -> None:
    """Each fit has a fresh process, and its time includes compilation."""
    for tests, sensors in ((10, 500), (100, 500), (10, 5000)):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, memory, notes = pool.apply(_survey, (tests, sensors))
        print(f"{tests} tests at {sensors} sensors: {seconds:.1f} s, {memory:.2f} GB, {notes}")


def approximations(_: Path) -> None:
    """Each against the dense algebra, under the same prior."""
    random, n = np.random.default_rng(0), 56
    truth, gap = true_field("smooth", random, n), np.hypot(*(np.indices((n, n)) - 0.6 * n)) < 0.2 * n
    for unknown, noise in itertools.product(("source", "coefficient"), (1e-2, 1e-3)):
        given = Problem(grid=Grid(nx=n, ny=n), equation=Equation(**{"source": 1.0, unknown: "unknown"}))
        u = forward(given, theta=truth).arrays["u"]
        field = np.where(gap, np.nan, random.normal(u, noise * rms(u)))
        spectral = fit(replace(given, data=Data(field=field)), quiet=True)
        stated = replace(
            given, data=Data(field=field, sigma=spectral.summary["sigma"]), prior=Prior(**spectral.summary["prior"])
        )
        exact = fit(stated, optimizer="gauss-newton", quiet=True).arrays["theta_std"]
        with mock.patch("invsolve.inference.linearise.MOST_EXACT", 0):
            low_rank = fit(stated, optimizer="gauss-newton", quiet=True)
        for name, result in (("spectral", spectral), ("low rank", low_rank)):
            excess = result.arrays["theta_std"] / exact - 1
            print(
                f"{unknown}, noise {noise}, {name}: RMS {rms(excess):.1%}, {excess.min():+.1%} to {excess.max():+.1%}"
            )


def freyberg(cases: Path) -> None:
    known = load_problem(cases / "freyberg/forward.toml")
    active, heads = known.grid.active, np.loadtxt(cases / "freyberg/modflow_heads.asc", skiprows=6)[::-1]
    y, x = (axis[active] for axis in np.meshgrid(*known.grid.coordinates, indexing="ij"))
    truth, fits = np.log(np.where(active, known.equation.coefficient, np.nan)), []
    for seed in range(20):
        random = np.random.default_rng(seed)
        cells = random.choice(len(x), 20, replace=False)
        points = {"x": x[cells], "y": y[cells], "value": heads[active][cells] + random.normal(0, 0.05, 20)}
        equation, data = replace(known.equation, coefficient="unknown"), Data(points=points, sigma=0.05)
        fits.append((fit(replace(known, equation=equation, data=data), quiet=True), truth))
    report("Freyberg, 20 wells", fits)


SYNTHETIC, REFERENCE = (fields, forecasts, size, approximations), (freyberg,)

if __name__ == "__main__":
    run(__doc__, SYNTHETIC, REFERENCE)

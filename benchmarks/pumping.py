"""The accuracy and the speed of pumping tests.

    python -m benchmarks.pumping [curves] [steps] [sites] [maps] [refinement] [intervals] [loggers] [recovery]

`sites` and `refinement` take the folder of measured tests from INVSOLVE_CASES, or else only the example.
"""

import json
import os
import sys
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import invsolve
from benchmarks.problem_files import run
from invsolve import Boundary, Grid
from tests.aquifers import hantush, lone_well, random_ground, superposed, theis, wide_well, with_recovery, worst

EXAMPLES = Path(__file__).parents[1] / "problems"
CONSTANT, STEPPED = [(0, np.inf, -0.01)], [(0, 3e3, -0.004), (3e3, 2e4, -0.009), (5e4, 7e4, -0.002)]


def uniform_sites() -> list[Path]:
    if not os.environ.get("INVSOLVE_CASES"):
        return [EXAMPLES / "oude-korendijk.toml"]
    folder = Path(os.environ["INVSOLVE_CASES"]) / "pumping"
    return [folder / name / "problem.toml" for name in ("oude_korendijk", "dalem", "hardinxveld", "schroth")]


def curves() -> None:
    """The worst error over twelve grounds, and that of the same cells when they are stated, and so not corrected."""
    times = np.sort([*np.geomspace(1, 1e5, 41), 3e3, 3e3 + 1, 2e4, 2e4 + 1, 2e4 + 30, 5e4 + 2, 7e4 + 1])
    unknown = dict.fromkeys(("coefficient", "storage", "leakance"), "unknown")
    for name, periods in (("constant", CONSTANT), ("steps and recovery", STEPPED)):
        chosen, r, t = lone_well([0, 3, 20, 90], times, periods, well={"radius": 0.15}, **unknown)
        stated = replace(chosen, grid=replace(chosen.grid, cell=None), boundary=Boundary(default="far"))
        for leaky in (False, True):
            errors, random = [], np.random.default_rng(0)
            for _ in range(12):
                T, S = 10 ** random.uniform(-4, -1), 10 ** random.uniform(-5, -2.5)
                c = leaky * T / 10 ** random.uniform(3.5, 6.5)
                curve = partial(hantush, T=T, S=S, c=c) if leaky else partial(theis, T=T, S=S)
                exact = superposed(curve, np.maximum(r, 0.15), t, periods)
                found = [
                    np.asarray(invsolve.predict(p, coefficient=T, storage=S, leakance=c)) for p in (chosen, stated)
                ]
                errors.append([worst(each[part], exact[part], r[part]) for each in found for part in (r == 0, r > 0)])
            print(
                "{}, {}: {:.1e} in the well, {:.1e} away; stated cells {:.1e}, {:.1e}".format(
                    "Hantush–Jacob" if leaky else "Theis", name, *np.max(errors, axis=0)
                )
            )
    well = {"radius": 0.3, "casing_radius": 0.25}
    problem, r, t = lone_well([0, 3, 20], times, STEPPED, well=well, coefficient=1e-3, storage=1e-2, skin=4)
    exact = superposed(partial(wide_well, T=1e-3, S=1e-2, radius=0.3, casing=0.25, skin=4), r, t, STEPPED)
    print(f"Papadopulos–Cooper with skin: {worst(np.asarray(invsolve.predict(problem)), exact, r):.1e}")


def gradient_error(problem: invsolve.Problem, fields: dict, name: str, way: np.ndarray) -> float:
    def loss(step: float) -> jax.Array:
        return jnp.sum(invsolve.predict(problem, **fields | {name: fields[name] * jnp.exp(step * way)}) ** 2)

    near, far = (loss(step) - loss(-step) for step in (3e-3, 6e-3))
    return abs((8 * near - far) / (12 * 3e-3) / jax.grad(loss)(0.0) - 1)


def steps() -> None:
    random, times = np.random.default_rng(0), np.array([2.0, 9, 40, 150, 400, 402, 450, 900, 5e3, 2e4])
    for shape in ((18, 24), (6, 7, 8)):
        grid = Grid(
            **{f"{a}_edges": np.cumsum(random.uniform(1, 5, n + 1)) for a, n in zip("xyz", shape[::-1], strict=False)}
        )
        errors, slopes = [], []
        for seed in range(3):
            problem, fields, exact, series = random_ground(grid, seed, times, [(0, 400, -1e-3), (100, np.inf, -2e-3)])
            errors.append(worst(np.asarray(invsolve.predict(problem, **fields)), exact, series))
            slopes += [gradient_error(problem, fields, name, random.normal(size=shape)) for name in fields]
        print(f"{len(shape)}D: {max(errors):.1e} from time steps; gradients {max(slopes):.1e} from finite differences")


def command(*arguments: object) -> tuple[dict, float, float]:
    """The summary, the seconds and the gigabytes of a whole `invsolve fit`."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = run("fit", *arguments, "--out", out := Path(folder) / "fit.h5")
        return dict(invsolve.load_result(out).summary), seconds, peak / 1e9


def timed(*arguments: object) -> dict:
    runs = [command(*arguments) for _ in range(4)]
    seconds = sorted(each[1] for each in runs[1:])
    later, memory = f"{seconds[1]:.1f} s ({seconds[0]:.1f} to {seconds[2]:.1f})", max(each[2] for each in runs)
    print(f"  first {runs[0][1]:.1f} s, then {later}; {memory:.2f} GB")
    return runs[0][0]


def sites() -> None:
    for path in uniform_sites():
        print(invsolve.load_problem(path).title)
        summary = timed(path)
        print(f"  {summary['steps']} steps, RMS {1e3 * summary['rms']:.4g} mm, {json.dumps(summary['estimates'])}")


def maps() -> None:
    path = EXAMPLES / "lauswiesen.toml"
    print(f"Lauswiesen: RMS {1e3 * timed(path)['rms']:.2f} mm")
    errors = []
    for test in ("B2", "B3", "B4", "B5"):
        summary, seconds, _ = command(path, "--holdout", test)
        errors.append(1e3 * summary["holdout"]["rms"])
        print(f"  without {test}: {summary['status']}, RMS {errors[-1]:.2f} mm in it, {seconds:.1f} s")
    print(f"  left out in turn: {np.sqrt(np.mean(np.square(errors))):.2f} mm")


def refinement() -> None:
    """The last cells grow by 2.5, so a reach only twice as long might add none."""

    def estimates(problem: invsolve.Problem) -> np.ndarray:
        return np.array([entry["value"] for entry in invsolve.fit(problem, quiet=True).summary["estimates"].values()])

    for path in uniform_sites():
        problem = invsolve.load_problem(path)
        usual, finer = estimates(problem), estimates(replace(problem, grid=Grid(cell=problem.grid.cell / 2)))
        with mock.patch("invsolve.problem.problem._FARTHER_REACH", 2.5 * invsolve.problem.problem._FARTHER_REACH):
            farther = estimates(invsolve.load_problem(path))
        moves = (np.abs(other / usual - 1).max() for other in (finer, farther))
        print("{}: {:.1e} with cells half as wide, {:.1e} with far 2.5 times as far".format(problem.title, *moves))


def theis_test(times: np.ndarray, seed: int, is_sigma_given: bool) -> tuple[invsolve.Problem, np.ndarray]:
    """And its T and S. The noise is 2% of the largest drawdown."""
    random = np.random.default_rng(seed)
    truth = 10 ** random.uniform([-3.5, -4.5], [-1.5, -3])
    sigma = 0.02 * 0.01 * theis(20, times[-1], *truth)

    def drawdown(r: np.ndarray, t: np.ndarray) -> np.ndarray:
        return 0.01 * theis(r, t, *truth) + sigma * random.normal(size=len(r))

    unknown = {"coefficient": "unknown", "storage": "unknown"}
    return lone_well([20, 60], times, CONSTANT, drawdown, sigma if is_sigma_given else None, **unknown)[0], truth


def intervals() -> None:
    for is_given in (True, False):
        held = []
        for seed in range(100):
            problem, truth = theis_test(np.geomspace(30, 3e4, 20), seed, is_given)
            found = invsolve.fit(problem, quiet=True).summary["estimates"].values()
            held.append([entry["low"] <= value <= entry["high"] for entry, value in zip(found, truth, strict=True)])
        sigma = "given" if is_given else "estimated"
        print("sigma {}: of 100 intervals {} hold T, and {} S".format(sigma, *np.sum(held, axis=0)))


def loggers() -> None:
    for count in (30, 300, 3000, 30000):
        problem, _ = theis_test(np.geomspace(10, 1e5, count), 0, False)
        summary = [invsolve.fit(problem, quiet=True).summary for _ in range(2)][1]
        print(f"{count} times: {summary['shifts']} shifts, {summary['steps']} steps, {summary['seconds']:.2f} s")


def recovery() -> None:
    """Two hours of pumping and two of recovery, with 1 mm of noise and no sigma. The drift is a barometer's."""
    truth, by_hand = np.array([3e-3, 2e-4]), np.geomspace(30, 7200, 20)

    def fitted(times: np.ndarray, seed: int, drift: float = 0.0, slip: float = 0.0) -> np.ndarray:
        problem = with_recovery(times, *truth, np.random.default_rng(seed), drift, slip)
        found = invsolve.fit(problem, quiet=True).summary["estimates"].values()
        return np.array([[entry[key] for key in ("value", "low", "high")] for entry in found]).T / truth

    for name, times in (("every 5 s", np.arange(5, 14400, 5.0)), ("by hand", np.append(by_hand, 7200 + by_hand))):
        for drift in (0.0, 0.003):
            value, low, high = np.stack([fitted(times, seed, drift) for seed in range(40)], axis=1)
            held, errors = np.sum((low < 1) & (high > 1), axis=0), np.sqrt(np.mean((value - 1) ** 2, axis=0))
            print("{}, drift {}: {} of 40 hold T, {} S; RMS errors {:.2%}, {:.2%}".format(name, drift, *held, *errors))
        for slip in (-15, 15):
            print("{}, stop {} s late: T {:+.1%}, S {:+.1%}".format(name, slip, *fitted(times, 0, 0, slip)[0] - 1))


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore", invsolve.InvsolveWarning)
    parts = {part.__name__: part for part in (curves, steps, sites, maps, refinement, intervals, loggers, recovery)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()

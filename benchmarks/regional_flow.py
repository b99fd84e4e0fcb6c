"""Fits to regional flow between two fixed sides, with no prior given.

    python benchmarks/regional_flow.py [COUNT [FIRST_SEED]]

Each seed draws the units, the level and spread of κ, the recharge, the wells, the noise, and perhaps a pump and a
river. The heads come from SciPy's direct solver.
"""

import sys
import warnings

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import diags_array, eye_array, kron, vstack
from scipy.sparse.linalg import spsolve

from invsolve import Boundary, Data, Equation, Grid, InputError, Problem, fit

NX, NY = 28, 18
MOUNDS = {
    "none": 0.0,
    "weak": 0.05,
    "fair": 0.4,
    "strong": 3.0,
}  # of recharge, over the fall between the sides
WORST_PATTERN, WORST_LEVEL = 1.5, 5.0  # errors of a sensible field: in the truth's stds, and in ln κ


def heads(kappa: np.ndarray, west: float, east: float, inflow: np.ndarray, leak: np.ndarray) -> np.ndarray:
    """On square cells, with no flow to the north or south. Each cell gains inflow − leak · head."""
    resistance = np.pad(0.5 / kappa, ((0, 0), (1, 1)))
    across, along = 1 / (resistance[:, 1:] + resistance[:, :-1]), 2 / (1 / kappa[1:] + 1 / kappa[:-1])
    in_x, in_y = eye_array(NX + 1, NX) - eye_array(NX + 1, NX, k=-1), eye_array(NY - 1, NY) - eye_array(NY - 1, NY, k=1)
    steps = vstack([kron(eye_array(NY), in_x), kron(in_y, eye_array(NX))])
    matrix = steps.T @ diags_array(np.append(across, along)) @ steps + diags_array(leak.ravel())
    load = inflow.copy()
    load[:, [0, -1]] += across[:, [0, -1]] * [west, east]
    return spsolve(matrix.tocsc(), load.ravel())


def survey(seed: int, **settled: object) -> tuple[np.ndarray, Problem, dict]:
    """The true ln κ, the problem, and what was drawn. `settled` overrules the draws."""
    random = np.random.default_rng(seed)
    drawn = {
        "recharge": random.choice(list(MOUNDS)).item(),
        "median": 10 ** random.uniform(-9, 4),
        "std": random.uniform(0.3, 1.3),
        "wells": random.choice([10, 20, 50]).item(),
        "noise": 10 ** random.uniform(-3, -1.5),  # of the fall
        "sigma given": random.random() < 0.5,
        "pump": random.random() < 0.3,
        "river": random.random() < 0.3,
    } | settled
    h, east, fall = [0.5, 100.0][random.random() < 0.5], random.uniform(0, 500), 10 ** random.uniform(0, 1.5)
    field = gaussian_filter(random.standard_normal((NY, NX)), random.uniform(2, 5))
    truth, flow = np.log(drawn["median"]) + drawn["std"] * (field - field.mean()) / field.std(), drawn["median"] * fall

    def at(cells: np.ndarray) -> dict[str, np.ndarray]:
        return {"x": (cells % NX + 0.5) * h, "y": (cells // NX + 0.5) * h}

    cells, recharge = random.permutation(NX * NY), 8 * MOUNDS[drawn["recharge"]] * flow / (NX * h) ** 2
    pump, read = cells[:1], cells[1 : drawn["wells"] + 1]
    inflow, leak, tables = np.full(NX * NY, recharge * h**2), np.zeros(NX * NY), {}
    if drawn["pump"]:
        tables["wells"] = at(pump) | {"rate": -flow * 10 ** random.uniform(-1, 0.5)}
        inflow[pump] += tables["wells"]["rate"]
    if drawn["river"]:
        river = random.integers(NY) * NX + np.arange(NX)
        level, leak[river] = east + fall * np.linspace(0.7, 0, NX), drawn["median"] * 10 ** random.uniform(-2, 1)
        tables["leaks"] = at(river) | {"conductance": leak[river], "level": level}
        inflow[river] += leak[river] * level
    sigma = drawn["noise"] * fall
    given = sigma if drawn["sigma given"] else None
    value = heads(np.exp(truth), east + fall, east, inflow.reshape(NY, NX), leak)[read]
    problem = Problem(
        grid=Grid(nx=NX, ny=NY, x=(0, NX * h), y=(0, NY * h)),
        equation=Equation(coefficient="unknown", source=recharge, **tables),
        boundary=Boundary(default={"flux": 0.0}, xmin={"value": east + fall}, xmax={"value": east}),
        data=Data(points=at(read) | {"value": random.normal(value, sigma)}, sigma=given),
    )
    return truth, problem, drawn


def is_fitted(seed: int) -> bool:
    """With nothing but the sides to drive the flow, the level of κ is arbitrary and does not count."""
    truth, problem, drawn = survey(seed)
    label = f"{seed:4} {drawn['recharge']:6} {'pump' * drawn['pump']:4} {'river' * drawn['river']:5} {drawn['wells']:2}"
    try:
        result = fit(problem, quiet=True)
    except InputError as error:
        print(label, "refused:", error)
        return False
    error, is_driven = result.theta - truth, drawn["recharge"] != "none" or drawn["pump"] or drawn["river"]
    pattern, level = error.std() / truth.std(), error.mean() if is_driven else 0.0
    told = "; ".join(message[:40] for message in result.summary["warnings"])
    print(f"{label} {result.status:13} {pattern:7.2f} {level:6.2f}  {told}", flush=True)
    return result.status == "converged" and pattern < WORST_PATTERN and abs(level) < WORST_LEVEL


def main(count: int = 50, first: int = 0) -> None:
    warnings.simplefilter("ignore")
    print("seed, recharge, wells, status, error of the pattern over the truth's std, error of mean ln κ, warnings")
    print(f"fitted {sum(is_fitted(seed) for seed in range(first, first + count))} of {count}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

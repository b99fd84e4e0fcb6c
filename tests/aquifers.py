"""Answers for pumping tests that owe nothing to invsolve: closed forms, and finite volumes stepped in time."""

import numpy as np
from scipy import sparse
from scipy.integrate import quad
from scipy.sparse.linalg import splu
from scipy.special import exp1, kve

from invsolve import Data, Equation, Prior, Problem


def theis(r, t, T, S):
    """The drawdown for a unit rate of extraction."""
    return exp1(r**2 * S / (4 * T * t)) / (4 * np.pi * T)


def hantush(r, t, T, S, c):
    def well_function(r, t):
        u, leak = r**2 * S / (4 * T * t), r**2 * c / (4 * T)
        return quad(lambda v: np.exp(-np.exp(v) - leak * np.exp(-v)), np.log(u), max(np.log(u), 0) + 5, limit=200)[0]

    return np.vectorize(well_function)(r, t) / (4 * np.pi * T)


def wide_well(r, t, T, S, radius, casing, skin):
    """Papadopulos and Cooper's well, with a skin, by Talbot's inversion of its Laplace transform."""

    def transform(p):
        q = np.sqrt(p * S / T)
        wall = q * radius * kve(1, q * radius) * 2 * np.pi * T
        inside = kve(0, q * radius) / wall + skin / (2 * np.pi * T)
        outside = kve(0, q * r[:, None]) * np.exp(q * (radius - r[:, None])) / wall
        return np.where(r[:, None] <= radius, inside, outside) / (p * (1 + np.pi * casing**2 * p * inside))

    nodes = 24
    angle = (np.arange(nodes) + 0.5) * np.pi / nodes
    scale, cot = 2 * nodes / (5 * t[:, None]), 1 / np.tan(angle)
    p, slope = scale * angle * (cot + 1j), 1 + 1j * (angle + (angle * cot - 1) * cot)
    return np.real(np.sum(scale * np.exp(p * t[:, None]) * transform(p) * slope, axis=1)) / nodes


def superposed(response, r, t, periods):
    """The drawdown for `periods` of (start, stop, rate), from the `response(r, t)` to a unit extraction."""
    total = np.zeros(len(t))
    for start, stop, rate in periods:
        for switch, step in ((start, -rate), (stop, rate)):
            if (after := t > switch).any():
                total[after] += step * response(r[after], t[after] - switch)
    return total


def worst(found, expected, series):
    """The largest error, as a share of its series' largest value."""
    return max(
        np.abs(found - expected)[series == one].max() / np.abs(expected[series == one]).max() for one in set(series)
    )


def lone_well(distances, times, periods, drawdown=None, sigma=None, grid=None, prior=None, well=None, **equation):
    """A well at the origin with sensors on a spiral round it, and no grid. Also each reading's distance and time."""
    r, t = (each.ravel() for each in np.meshgrid(np.asarray(distances, float), times, indexing="ij"))
    angle = np.repeat(2.1 * np.arange(len(distances)), len(times))
    start, stop, rate = np.transpose(periods)
    wells = {"x": 0.0, "y": 0.0, "start": start, "stop": np.where(np.isinf(stop), np.nan, stop), "rate": rate}
    values = np.full(len(r), np.nan) if drawdown is None else drawdown(r, t)
    data = Data(points={"x": r * np.cos(angle), "y": r * np.sin(angle), "time": t, "drawdown": values}, sigma=sigma)
    equation = Equation(wells=wells | (well or {}), **equation)
    return Problem(grid=grid, equation=equation, data=data, prior=prior or Prior(kind="uniform")), r, t


def with_recovery(times, T, S, rng, drift=0.0, slip=0.0):
    """A stop logged at 7200 s comes `slip` later. Besides 1 mm of noise, each sensor has a drift that lasts 30 min."""

    def drawdown(r, t):
        values = superposed(lambda r, t: theis(r, t, T, S), r, t, [(0, 7200 + slip, -0.01)])
        wander, kept = rng.normal(size=(2, len(times))), np.exp(-np.diff(times) / 1800)
        for i, share in enumerate(kept):
            wander[:, i + 1] = share * wander[:, i] + np.sqrt(1 - share**2) * wander[:, i + 1]
        return values + drift * wander.ravel() + 0.001 * rng.normal(size=len(t))

    return lone_well([10, 40], times, [(0, 7200, -0.01)], drawdown, coefficient="unknown", storage="unknown")[0]


def stepped(edges, kappa, storage, leakance, wells, times, steps=40):
    """u in each cell at each of the `times`, in a box with u = 0 all round, by second-order implicit steps.

    `edges` are in array order, and `wells` is a list of (cell, start, stop, rate). The steps grow after each switch.
    """
    shape, sizes = kappa.shape, np.meshgrid(*map(np.diff, edges), indexing="ij")
    volume, number = np.prod(sizes, axis=0), np.arange(kappa.size).reshape(kappa.shape)
    matrix = sparse.lil_array(sparse.diags_array((leakance * volume).ravel()))
    for cell in np.ndindex(shape):
        for axis in range(len(shape)):
            for step in (-1, 1):
                other = tuple(index + step * (a == axis) for a, index in enumerate(cell))
                is_inside = 0 <= other[axis] < shape[axis]
                resistance = sum(sizes[axis][each] / (2 * kappa[each]) for each in [cell, other][: 1 + is_inside])
                conductance = volume[cell] / sizes[axis][cell] / resistance
                matrix[number[cell], number[cell]] += conductance
                if is_inside:
                    matrix[number[cell], number[other]] -= conductance
    mass, matrix = (storage * volume).ravel(), matrix.tocsc()
    switches = sorted({when for _, *period, _ in wells for when in period if when < times.max()})
    ramps = [
        switch + np.geomspace(1e-3 * np.min(times[times > switch] - switch), times.max(), steps * 8)
        for switch in switches
    ]
    marks = np.unique(np.concatenate([[0], switches, times, *ramps]))
    u, found, gamma = np.zeros(kappa.size), {}, 1 - np.sqrt(0.5)
    for begin, end in zip(marks[:-1], marks[1:][marks[1:] <= times.max()], strict=False):
        source = np.zeros(shape)
        for cell, start, stop, rate in wells:
            source[cell] += rate * (start <= begin < stop)
        solve = splu(sparse.csc_array(sparse.diags_array(mass) + gamma * (end - begin) * matrix)).solve
        first = solve(source.ravel() - matrix @ u)  # the two stages of Alexander's L-stable method
        second = solve(source.ravel() - matrix @ (u + (1 - gamma) * (end - begin) * first))
        u = found[end] = u + (end - begin) * ((1 - gamma) * first + gamma * second)
    return np.array([found[time].reshape(shape) for time in times])


def random_ground(grid, seed, times, periods):
    """A problem whose κ, S and c are unknown, random fields for them, and the readings that time steps give."""
    random, shape = np.random.default_rng(seed), grid.shape
    sizes = {"coefficient": 1e-3, "storage": 1e-3, "leakance": 1e-8}
    fields = {name: size * np.exp(random.normal(size=shape)) for name, size in sizes.items()}
    cells = np.transpose(np.unravel_index(random.choice(np.prod(shape), 6, replace=False), shape))
    places = {axis: line[cells[:, a]] for a, (axis, line) in enumerate(zip(grid.axes, grid.coordinates, strict=True))}
    pumped = np.arange(len(periods)) % 2
    start, stop, rate = np.transpose(periods)
    wells = {axis: values[pumped] for axis, values in places.items()}
    wells |= {"start": start, "stop": np.where(np.isinf(stop), np.nan, stop), "rate": rate}
    points = {axis: np.repeat(values, len(times)) for axis, values in places.items()} | {"time": np.tile(times, 6)}
    equation = Equation(**dict.fromkeys(fields, "unknown"), wells=wells)
    edges = [np.array(getattr(grid, f"{axis}_edges")) for axis in grid.axes]
    u = stepped(
        edges, *fields.values(), [(tuple(cells[w]), *period) for w, period in zip(pumped, periods, strict=True)], times
    )
    series = np.repeat(np.arange(6), len(times))
    return Problem(grid=grid, equation=equation, data=Data(points=points)), fields, u[:, *cells.T].T.ravel(), series

"""Arrays of electrodes, and closed forms for the ground under them."""

import numpy as np

from invsolve import Data, Equation, Problem

ARRAYS = {
    "Wenner": lambda i, n: (i, i + 3 * n, i + n, i + 2 * n),
    "dipole–dipole": lambda i, n: (i + 1, i, i + 1 + n, i + 2 + n),
    "pole–dipole": lambda i, n: (i, 0, i + n, i + n + 1),
    "pole–pole": lambda i, n: (i, 0, i + n, 0),
}


def survey(readings, x, y=0.0, z=0.0):
    places = dict(zip("xyz", np.broadcast_arrays(x, y, z), strict=True))
    return places | dict(zip("abmn", np.transpose(readings), strict=True))


def along(count, arrays, levels=6):
    every = (ARRAYS[name](i, n) for name in arrays for n in range(1, levels + 1) for i in range(1, count + 1))
    return [reading for reading in every if max(reading) <= count]


def line(arrays=tuple(ARRAYS), count=20, spacing=2.0):
    return survey(along(count, arrays), spacing * np.arange(count))


def area(arrays=tuple(ARRAYS), count=8, lines=3):
    readings = np.array(along(count, arrays))
    stacked = np.concatenate([readings + count * row * (readings > 0) for row in range(lines)])
    return survey(stacked, np.tile(2.0 * np.arange(count), lines), np.repeat(2.0 * np.arange(lines), count))


def boreholes(plan=((0, 0), (5, 0)), count=8):
    """Current flows from one hole to the next."""
    pairs = [(i, j) for i in range(1, count + 1) for j in range(i + 1, min(i + 4, count + 1))]
    starts = [(count * hole, count * (hole + 1)) for hole in range(len(plan) - 1)]
    readings = [(one + i, other + i, one + j, other + j) for one, other in starts for i, j in pairs]
    return survey(
        readings, *np.repeat(np.array(plan, float), count, 0).T, np.tile(-np.arange(1.0, count + 1), len(plan))
    )


def problem_of(table, coefficient="unknown", sigma=None, **keys):
    return Problem(equation=Equation(coefficient=coefficient), data=Data(survey=table, sigma=sigma), **keys)


def resistances(table, potential):
    """`potential` takes the places of a unit current and of a probe."""
    places = np.column_stack([table[axis] for axis in "xyz"])

    def between(source, probe):
        return potential(places[source - 1], places[probe - 1]) if source and probe else 0.0

    readings = zip(*(table[pole] for pole in "abmn"), strict=True)
    return np.array([between(a, m) - between(a, n) - between(b, m) + between(b, n) for a, b, m, n in readings])


def apparent(table, potential):
    return resistances(table, potential) / resistances(table, half_space)


def half_space(source, probe):
    return (1 / np.linalg.norm(probe - source) + 1 / np.linalg.norm(probe - source * [1, 1, -1])) / (4 * np.pi)


def two_layers(upper, lower, thickness):
    """The series of images, for electrodes on the ground."""
    reflection, orders = (lower - upper) / (lower + upper), np.arange(1, 400)

    def potential(source, probe):
        r = np.linalg.norm(probe - source)
        return upper / (2 * np.pi) * (1 / r + 2 * np.sum(reflection**orders / np.hypot(r, 2 * orders * thickness)))

    return potential


def contact(left, right, x):
    """Of two quarter spaces, by one image."""

    def potential(source, probe):
        own, other = (left, right) if source[0] < x else (right, left)
        reflection = (other - own) / (other + own)
        if (source[0] < x) != (probe[0] < x):
            return own * (1 + reflection) * half_space(source, probe)
        return own * (half_space(source, probe) + reflection * half_space(source * [-1, 1, 1] + [2 * x, 0, 0], probe))

    return potential


def nearest_edge(problem, axis, place):
    line = np.array(getattr(problem.grid, f"{axis}_edges"))
    return line[np.abs(line - place).argmin()]


def layered(problem, upper, lower, depth):
    """κ, and its potential. The contact is at the face that is nearest to `depth`."""
    level = nearest_edge(problem, problem.grid.axes[0], -depth)
    heights = np.meshgrid(*problem.grid.coordinates, indexing="ij")[0]
    return 1 / np.where(heights > level, upper, lower), two_layers(upper, lower, -level)


def divided(problem, left, right, place):
    x = nearest_edge(problem, "x", place)
    return np.broadcast_to(1 / np.where(problem.grid.coordinates[-1] < x, left, right), problem.grid.shape), contact(
        left, right, x
    )

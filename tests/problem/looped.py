"""What a problem file means, cell by cell, in plain loops and SciPy. It shares no code with the package.

A problem is a dict of the file's tables, with arrays and dicts of columns where the file names other files.
"""

import collections
import itertools
import math

import numpy as np
import scipy.sparse
import scipy.sparse.linalg


def rows(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)] if table else []


class Looped:
    def __init__(self, problem):
        self.grid, self.equation, self.boundary = problem["grid"], problem["equation"], problem.get("boundary", {})
        self.axes = "zyx" if "nz" in self.grid else "yx"
        self.shape = tuple(self.grid[f"n{axis}"] for axis in self.axes)
        nodes = self.grid.get("centering") == "node"
        self.h = [(self.grid[axis][1] - self.grid[axis][0]) / (self.grid[f"n{axis}"] + nodes) for axis in self.axes]
        self.centres = [
            self.grid[axis][0] + (np.arange(n) + (1 if nodes else 0.5)) * h
            for axis, n, h in zip(self.axes, self.shape, self.h, strict=True)
        ]
        self.active = np.broadcast_to(self.grid.get("active", True), self.shape)
        self.fixed = {self.cell(row): row["value"] for row in rows(self.equation.get("fixed"))}

    def side(self, axis, high):
        name = self.axes[axis] + ("max" if high else "min")
        return self.boundary.get(name, self.boundary.get("default", {"value": 0.0}))

    def gap(self, axis):
        return self.centres[axis][0] - self.grid[self.axes[axis]][0]

    def width(self, cell, axis):
        """A cell reaches halfway to its neighbours, and all the way to a side with a flux."""
        ends = ((0, False), (self.shape[axis] - 1, True))
        return sum(
            self.gap(axis) if cell[axis] == end and "flux" in self.side(axis, high) else self.h[axis] / 2
            for end, high in ends
        )

    def cell(self, row):
        return tuple(int(np.argmin(abs(c - row[axis]))) for axis, c in zip(self.axes, self.centres, strict=True))

    def weights(self, row, suffix=""):
        """(weight, cell, value) triples, where the value is that of a side, or None for the cell's own u."""
        along = []
        for axis, centres in enumerate(self.centres):
            place, last = row[self.axes[axis] + suffix], len(centres) - 1
            if centres[0] <= place <= centres[-1]:
                i = min(int((place - centres[0]) / self.h[axis]), last - 1)
                t = (place - centres[i]) / self.h[axis]
                along.append([(1 - t, i, None), (t, i + 1, None)])
                continue
            i = last if place > centres[-1] else 0
            t, value = abs(place - centres[i]) / self.gap(axis), self.side(axis, i == last).get("value")
            along.append([(1, i, None)] if value is None else [(1 - t, i, None), (t, i, value)])
        found = []
        for corner in itertools.product(*along):
            factors, cell, values = zip(*corner, strict=True)
            values = [value for value in values if value is not None]
            if self.active[cell]:
                found.append((math.prod(factors), cell, np.mean(values) if values else None))
        total = sum(weight for weight, _, _ in found)
        return [(weight / total, cell, value) for weight, cell, value in found]

    def solve(self, experiment="", **fields):
        given = {"coefficient": 1.0, "source": 0.0} | self.equation | fields
        kappa, source = (np.broadcast_to(given[name], self.shape) for name in ("coefficient", "source"))
        size = math.prod(self.shape)
        number, entries, gain = np.arange(size).reshape(self.shape), [], np.zeros(self.shape)
        for cell in np.ndindex(self.shape):
            if self.is_free(cell):
                links, gain[cell] = self.balance(cell, kappa, source)
                entries += [(value, number[cell], number[other]) for value, other in links]
            else:
                entries.append((1.0, number[cell], number[cell]))
                gain[cell] = self.fixed.get(cell, 0.0)
        for row in rows(given.get("leaks")):
            if self.is_free(cell := self.cell(row)):
                entries.append((row["conductance"], number[cell], number[cell]))
                gain[cell] += row["conductance"] * row["level"]
        for row in rows(given.get("wells")):
            for weight, cell, value in self.weights(row):
                if row.get("experiment", "") in ("", experiment) and value is None and self.is_free(cell):
                    gain[cell] += weight * row["rate"]
        values, i, j = zip(*entries, strict=True)
        matrix = scipy.sparse.csc_array((values, (i, j)))
        if self.floats():  # a multiplier holds the mean at zero
            mean = 1.0 * self.active.reshape(1, -1)
            matrix = scipy.sparse.block_array([[matrix, mean.T], [mean, None]], format="csc")
        u = scipy.sparse.linalg.spsolve(matrix, np.append(gain, [0.0] * self.floats()))[:size]
        return np.where(self.active, u.reshape(self.shape), np.nan)

    def is_free(self, cell):
        return self.active[cell] and cell not in self.fixed

    def floats(self):
        held = any("value" in self.side(axis, high) for axis in range(len(self.shape)) for high in (False, True))
        return not (held or self.fixed or "leaks" in self.equation)

    def balance(self, cell, kappa, source):
        """One cell's row of the matrix, and what it gains whatever u is."""
        widths = [self.width(cell, axis) for axis in range(len(cell))]
        links, gain = [], source[cell] * math.prod(widths)
        for axis, step in itertools.product(range(len(cell)), (-1, 1)):
            area = math.prod(widths) / widths[axis]
            ratio = self.equation.get("vertical_ratio", 1.0) if self.axes[axis] == "z" else 1.0
            other, side = tuple(i + step * (a == axis) for a, i in enumerate(cell)), self.side(axis, step > 0)
            if 0 <= other[axis] < self.shape[axis]:
                if self.active[other]:
                    conductance = ratio * 2 / (1 / kappa[cell] + 1 / kappa[other]) * area / self.h[axis]
                    links += [(conductance, cell), (-conductance, other)]
            elif "flux" in side:
                gain += side["flux"] * area
            else:
                conductance = ratio * kappa[cell] * area / self.gap(axis)
                links.append((conductance, cell))
                gain += conductance * side["value"]
        return links, gain

    def read(self, points, **fields):
        names = points.get("experiment", [""])
        solutions = {name: self.solve(name, **fields) for name in set(names)}

        def at(row, suffix):
            if np.isnan(row.get(f"x{suffix}", np.nan)):
                return 0.0
            u = solutions[row.get("experiment", "")]
            return sum(w * (u[cell] if value is None else value) for w, cell, value in self.weights(row, suffix))

        return np.array([at(row, "") - at(row, "_ref") for row in rows(points)])

    def budget(self, experiment="", **fields):
        given = {"coefficient": 1.0, "source": 0.0} | self.equation | fields
        kappa, source = (np.broadcast_to(given[name], self.shape) for name in ("coefficient", "source"))
        u, terms = self.solve(experiment, **fields), collections.defaultdict(float)
        groups = {self.cell(row): row.get("name") or "fixed" for row in rows(given.get("fixed"))}
        for cell in filter(self.is_free, np.ndindex(self.shape)):
            widths = [self.width(cell, axis) for axis in range(len(cell))]
            terms["source"] += source[cell] * math.prod(widths)
            for axis, step in itertools.product(range(len(cell)), (-1, 1)):
                area, side = math.prod(widths) / widths[axis], self.side(axis, step > 0)
                ratio = self.equation.get("vertical_ratio", 1.0) if self.axes[axis] == "z" else 1.0
                other = tuple(i + step * (a == axis) for a, i in enumerate(cell))
                if other in groups:
                    mean = 2 / (1 / kappa[cell] + 1 / kappa[other])
                    terms[groups[other]] += ratio * mean * area * (u[other] - u[cell]) / self.h[axis]
                elif not 0 <= other[axis] < self.shape[axis]:
                    slope = (side.get("value", 0) - u[cell]) / self.gap(axis)
                    name = self.axes[axis] + ("max" if step > 0 else "min")
                    terms[name] += area * side.get("flux", ratio * kappa[cell] * slope)
        for row in rows(given.get("leaks")):
            gain = row["conductance"] * (row["level"] - u[self.cell(row)])
            terms[row.get("name") or "leaks"] += gain * self.is_free(self.cell(row))
        for row in (row for row in rows(given.get("wells")) if row.get("experiment", "") in ("", experiment)):
            terms["wells"] += row["rate"]
            for weight, cell, value in self.weights(row):  # what lands on a side or a fixed cell goes straight there
                if value is not None:
                    terms[self.side_with(value, row)] -= weight * row["rate"]
                elif cell in groups:
                    terms[groups[cell]] -= weight * row["rate"]
        return dict(terms)

    def side_with(self, value, row):
        """The side of this value that a point is next to."""
        for axis, (name, centres) in enumerate(zip(self.axes, self.centres, strict=True)):
            is_high = row[name] > centres[-1]
            if (is_high or row[name] < centres[0]) and self.side(axis, is_high).get("value") == value:
                return name + ("max" if is_high else "min")
        raise ValueError("it is next to two sides")

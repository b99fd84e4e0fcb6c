"""A small problem whose counts four devices do not divide: 5 experiments, 7 sensors and 35 readings."""

import numpy as np

import invsolve

FILE = """
[grid]
nx = 12
ny = 10
x = [0.0, 1.2]
y = [0.0, 1.0]

[equation]
coefficient = "unknown"
wells = "wells.csv"

[boundary]
default = { flux = 0.0 }
xmin = { value = 1.0 }

[data]
points = "heads.csv"
sigma = 0.01

[prior]
median = 1.0
std = 0.5
length = 0.4
"""
SHAPE = 10, 12


def write(folder):
    """The readings are those of a smooth κ, with noise."""
    random = np.random.default_rng(3)
    wells, sensors = random.uniform(0.1, 0.9, (5, 2)), random.uniform(0.1, 0.9, (7, 2))
    rows = [(x, y, test) for test in range(len(wells)) for x, y in sensors]

    def table(name, header, rows):
        np.savetxt(folder / name, rows, "%.9g", ",", header=header, comments="")

    table("wells.csv", "x,y,experiment,rate", [(x, y, test, 1) for test, (x, y) in enumerate(wells)])
    table("heads.csv", "x,y,experiment", rows)
    (path := folder / "problem.toml").write_text(FILE)
    y, x = np.indices(SHAPE)
    exact = invsolve.forward(path, theta=0.5 * np.sin(x / 3) * np.cos(y / 4)).arrays["data/predicted"]
    table("heads.csv", "x,y,experiment,value", np.column_stack([rows, exact + random.normal(0, 0.01, len(rows))]))
    return path


def write_transient(folder):
    """The same ground with a storage to find, one well with a casing, and 10 shifts."""
    (folder / "wells.csv").write_text("x,y,rate,radius,casing_radius\n0.55,0.45,1,0.01,0.02\n")
    rows = [(x, y, time) for x, y in ((0.55, 0.45), (0.2, 0.7), (0.9, 0.2)) for time in (0.1, 0.2, 0.3)]
    np.savetxt(folder / "heads.csv", rows, "%g", ",", header="x,y,time", comments="")
    (path := folder / "problem.toml").write_text(FILE.replace("wells =", 'storage = "unknown"\nwells ='))
    values = np.asarray(invsolve.predict(path, coefficient=1.3, storage=0.4)) + np.resize([0.01, -0.01], len(rows))
    np.savetxt(folder / "heads.csv", np.column_stack([rows, values]), "%g", ",", header="x,y,time,value", comments="")
    return path

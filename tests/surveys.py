"""A small pumping survey, and its posterior by dense algebra. Nothing here uses invsolve's numerics."""

import functools

import numpy as np
import scipy.special
from scipy.sparse import eye_array, kron, vstack
from scipy.sparse.linalg import splu

from invsolve import Data, Equation, Grid, Prior, Problem

NX, NY, WIDTH, HEIGHT = 20, 16, 1.25, 0.8
PRIOR = Prior(kind="matern", median=2.0, std=0.7, length=(0.35, 0.2))
SIGMA = 0.001


def _lattice(across, up, margin):
    x, y = np.meshgrid(np.linspace(margin, 1 - margin, across), np.linspace(margin, 1 - margin, up))
    return np.column_stack([WIDTH * x.ravel(), HEIGHT * y.ravel()])


WELLS, SENSORS = _lattice(3, 2, 0.27), _lattice(6, 4, 0.08)


def centres(refine=1):
    x, y = ((np.arange(n * refine) + 0.5) * length / (n * refine) for n, length in ((NX, WIDTH), (NY, HEIGHT)))
    return np.meshgrid(x, y)


def weights(points, shape):
    """Bilinear weights of points that lie among the cell centres."""
    lines = []
    for values, n, length in zip(points.T[::-1], shape, (HEIGHT, WIDTH), strict=True):
        lines.append(np.maximum(1 - np.abs(values[:, None] * n / length - 0.5 - np.arange(n)), 0))
    return np.einsum("pj,pi->pji", *lines).reshape(len(points), -1)


@functools.cache
def _differences(ny, nx):
    """Across every face: the difference of the two cells, their sum, and the spacing."""
    lines = [eye_array(n + 1, n) - eye_array(n + 1, n, k=-1) for n in (ny, nx)]
    steps = vstack([kron(lines[0], eye_array(nx)), kron(eye_array(ny), lines[1])], format="csc")
    return steps, abs(steps), np.repeat([HEIGHT / ny, WIDTH / nx], [(ny + 1) * nx, ny * (nx + 1)])


def readings(theta, sensors=SENSORS, source=0.0):
    """Each sensor in each test, for ln κ = `theta`, with u = 0 all round."""
    steps, sums, h = _differences(*theta.shape)
    matrix = steps.T @ (steps * (2 / h**2 / (sums @ np.exp(-theta).ravel()))[:, None])
    u = splu(matrix.tocsc()).solve(weights(WELLS, theta.shape).T / (h[0] * h[-1]) + np.reshape(source, (-1, 1)))
    return (weights(sensors, theta.shape) @ u).T.ravel()


def jacobian(predict, theta):
    steps = 1e-5 * np.eye(theta.size).reshape(-1, *theta.shape)
    return np.column_stack([(predict(theta + step) - predict(theta - step)) / 2e-5 for step in steps])


def matern(points, lengths, smoothness):
    scaled = points / lengths
    r = np.sqrt(2 * smoothness) * np.linalg.norm(scaled[:, None] - scaled, axis=-1) + 1e-30
    return 2 ** (1 - smoothness) / scipy.special.gamma(smoothness) * r**smoothness * scipy.special.kv(smoothness, r)


@functools.cache
def covariance():
    return PRIOR.std**2 * matern(np.column_stack([c.ravel() for c in centres()]), PRIOR.length, 1.5)


def drawn(seed):
    """A truth from the prior, and its noisy readings."""
    random = np.random.default_rng(seed)
    theta = np.log(PRIOR.median) + (np.linalg.cholesky(covariance()) @ random.standard_normal(NX * NY)).reshape(NY, NX)
    return theta, readings(theta) + SIGMA * random.standard_normal(len(WELLS) * len(SENSORS))


def problem(values, prior=PRIOR, sigma=SIGMA, refine=1, **equation):
    names = [f"T{number}" for number in range(len(WELLS))]
    x, y = np.tile(SENSORS.T, len(WELLS))
    wells = {"x": WELLS[:, 0], "y": WELLS[:, 1], "rate": 1.0, "experiment": names}
    return Problem(
        grid=Grid(nx=NX * refine, ny=NY * refine, x=(0, WIDTH), y=(0, HEIGHT)),
        equation=Equation(wells=wells, **(equation or {"coefficient": "unknown"})),
        data=Data(points={"x": x, "y": y, "value": values, "experiment": np.repeat(names, len(SENSORS))}, sigma=sigma),
        prior=prior,
    )


def cost(theta, values):
    deviation = theta.ravel() - np.log(PRIOR.median)
    return (
        np.sum((readings(theta) - values) ** 2) / SIGMA**2 + deviation @ np.linalg.solve(covariance(), deviation)
    ) / 2


def rms(values):
    return float(np.sqrt(np.nanmean(np.square(values))))

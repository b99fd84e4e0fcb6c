"""Source recovery from data that SciPy computed, and the converged solve's iterations against n."""

import jax
import numpy as np
import scipy.sparse
from scipy.sparse.linalg import spsolve

import invsolve

N, NOISE = 200, 0.003


def nodes(n: int) -> tuple[np.ndarray, ...]:
    return np.meshgrid(*[np.arange(1, n + 1) / (n + 1)] * 2, indexing="ij")


def ramp_with_bumps() -> tuple[np.ndarray, np.ndarray]:
    """f and u at the N × N nodes, from a direct solve at half the spacing."""
    fine = 2 * N + 1
    y, x = nodes(fine)
    source = 1 + 2 * x + y / 2
    for height, centre_x, centre_y, width in ((1.5, 0.3, 0.6, 0.07), (-1.2, 0.7, 0.3, 0.09)):
        source += height * np.exp(-((x - centre_x) ** 2 + (y - centre_y) ** 2) / (2 * width**2))
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(fine, fine)) * (fine + 1) ** 2
    u = spsolve(scipy.sparse.kronsum(line, line, "csc"), source.ravel()).reshape(fine, fine)
    return source[1::2, 1::2], u[1::2, 1::2]


def report_recovery() -> None:
    truth, u = ramp_with_bumps()
    rng = np.random.default_rng(1)
    observed = u + NOISE * np.sqrt(np.mean(u**2)) * rng.normal(size=u.shape)

    def recover(name: str, field: np.ndarray, weight: float | None = None) -> float:
        problem = invsolve.Problem(
            grid=invsolve.Grid(nx=N, ny=N, centering="node"),
            equation=invsolve.Equation(source="unknown"),
            data=invsolve.Data(field=field),
        )
        result = invsolve.fit(problem, weight=weight, quiet=True)
        error = np.linalg.norm(result.theta - truth) / np.linalg.norm(truth)
        print(f"{name:<24}{result.status}, error {error:.2%}")
        return result.summary["weight"]

    chosen = recover("chosen weight", observed)
    for factor in (0.1, 0.5, 1.4, 2, 10):
        recover(f"{factor} × that weight", observed, factor * chosen)
    observed[rng.random(u.shape) < 0.2] = np.nan
    observed[60:90, 120:160] = np.nan
    recover("with gaps", observed)


def report_iterations() -> None:
    for n in (64, 127, 512, 1025, 2048):
        y, x = nodes(n)
        kappa = np.exp(2 * np.sin(5 * x + 1) * np.cos(4 * y))
        for solver in ("red-black", "lexicographic", "jacobi"):
            solution = invsolve.solve(np.ones((n, n)), kappa, solver=solver)
            print(f"n = {n:<6}{solver:<15}{solution.iterations} iterations, converged: {solution.converged}")


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    report_recovery()
    report_iterations()

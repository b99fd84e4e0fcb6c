"""`python -m benchmarks.solves [PART]...` times the solve on JAX's device. `--help` lists the parts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.workload import smooth_theta, unit_cells, value_and_gradient
from invsolve import Grid, Solution, solve
from invsolve.compare.timing import median_seconds
from invsolve.problem.checks import describe_shape
from invsolve.problem.mesh import padded

_BACKENDS = ("jax", "fused")


def backends(on_gpu: bool) -> None:
    for shape in ((1024,) * 2, (4096,) * 2, (256,) * 3) if on_gpu else ((512,) * 2, (1024,) * 2, (96,) * 3):
        click.echo(f"value and gradient, {describe_shape(shape)}: {_gradients(smooth_theta(shape))}")


def ensembles(on_gpu: bool) -> None:
    """Many small systems, each with its own κ."""
    thetas = np.stack([smooth_theta((64, 64), seed) for seed in range(1024 if on_gpu else 128)])
    click.echo(f"value and gradient, {len(thetas):,} κ of 64 × 64: {_gradients(thetas, ensemble=True)}")


def growth(on_gpu: bool) -> None:
    """Ten times the cells, from a size that already overflows the caches."""
    for ndim, sizes in ((2, (4096, 12953)), (3, (256, 552))) if on_gpu else ((2, (1500, 4744)), (3, (128, 276))):
        figures = []
        for n in sizes:
            program = _solves((n,) * ndim, 1, "fused")
            iterations, memory = int(program().iterations[0]), program.func.memory_analysis()
            held = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
            figures.append((median_seconds([program])[0], held))
            click.echo(
                f"one solve, {describe_shape((n,) * ndim)}: {1000 * figures[-1][0]:.1f} ms, {iterations} iterations, "
                f"{held / n**ndim:.0f} bytes a cell"
            )
        time, memory = np.divide(figures[1], figures[0])
        click.echo(f"  {(sizes[1] / sizes[0]) ** ndim:.1f}× the cells: {time:.1f}× the time, {memory:.1f}× the memory")


def batches(on_gpu: bool) -> None:
    """Many point sources on one κ, as in tomography."""
    for shape, count in (((75, 100), 36), ((128,) * 3, 80) if on_gpu else ((48,) * 3, 16)):
        programs = [_solves(shape, count, backend) for backend in _BACKENDS]
        iterations = max(int(program().iterations.max()) for program in programs)
        click.echo(f"{count} solves, {describe_shape(shape)}: {_side_by_side(programs)}; {iterations} iterations")


def barriers(on_gpu: bool) -> None:
    """A uniform source among four nested walls, one cell thick."""
    for shape in ((512, 512), (64, 64, 64)):
        ring = np.abs(np.indices(shape) - shape[0] // 2).max(0)
        walls = np.isin(ring, np.round(shape[0] * np.array([0.1, 0.2, 0.3, 0.4])))
        for contrast in (1, 1e6, 1e12):
            program = partial(solve, jnp.ones(shape), jnp.where(walls, 1 / contrast, 1.0))
            found = program()
            click.echo(
                f"{describe_shape(shape)}, contrast {contrast:.0e}: {1000 * median_seconds([program])[0]:.1f} ms, "
                f"{found.iterations} iterations, converged {found.converged}, fall-back {found.fallback}"
            )


def graded(on_gpu: bool) -> None:
    """A well among even cells, padded with cells that grow to 20:1, or as far as a `far` side's."""
    growing = np.geomspace(1.25, 20, 13)
    for shape in ((64, 64), (486, 486), (38, 38, 38)):
        lines = (np.cumsum([0, *growing[::-1], *np.ones(n), *growing]) for n in shape)
        to_20 = Grid(**{f"{axis}_edges": line for axis, line in zip("xyz", lines, strict=False)})
        for name, grid in (("20:1", to_20), ("far", padded(unit_cells(shape), [(True, True)] * len(shape), 1e5))):
            well = jnp.zeros(grid.shape).at[tuple(n // 2 for n in grid.shape)].set(1)
            program = partial(solve, well, jnp.exp(smooth_theta(grid.shape)), grid=grid)
            found = program()
            click.echo(
                f"{describe_shape(grid.shape)}, {name}: {1000 * median_seconds([program])[0]:.1f} ms, "
                f"{found.iterations} iterations, converged {found.converged}, fall-back {found.fallback}"
            )


def _solves(shape: tuple[int, ...], count: int, backend: str) -> partial[Solution]:
    kappa = jnp.exp(smooth_theta(shape))
    wells = np.random.default_rng(0).integers(kappa.size, size=count)
    sources = jnp.zeros((count, kappa.size)).at[np.arange(count), wells].set(1).reshape(count, *shape)
    solve_each = jax.vmap(partial(solve, grid=unit_cells(shape), backend=backend), (0, None))
    program = partial(jax.jit(solve_each).lower(sources, kappa).compile(), sources, kappa)
    if not program().converged.all():
        raise RuntimeError(f"a solve on {describe_shape(shape)} cells did not converge")
    return program


def _gradients(theta: np.ndarray, ensemble: bool = False) -> str:
    """Both backends' times, and the relative difference of their gradients: in an ensemble, the worst member's."""
    programs = [value_and_gradient(theta, backend, ensemble=ensemble) for backend in _BACKENDS]
    plain, fused = (np.reshape(program()[1], (len(theta) if ensemble else 1, -1)) for program in programs)
    error = np.max(np.linalg.norm(fused - plain, axis=1) / np.linalg.norm(plain, axis=1))
    return f"{_side_by_side(programs)}; gradients agree to {error:.0e}"


def _side_by_side(programs: Sequence[Callable[[], Any]]) -> str:
    plain, fused = median_seconds(programs)
    return f"jax {1000 * plain:.2f} ms, fused {1000 * fused:.2f} ms ({plain / fused:.1f}×)"


_PARTS = {part.__name__: part for part in (backends, ensembles, growth, batches, barriers, graded)}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(_PARTS))
def main(names: tuple[str, ...]) -> None:
    jax.config.update("jax_enable_x64", True)
    for name in names or _PARTS:
        _PARTS[name](jax.default_backend() == "gpu")


if __name__ == "__main__":
    main()

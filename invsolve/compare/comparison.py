"""A run of `compare` on the Poisson solvers, and its table, CSV and figure."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import jax

from invsolve.compare.convergence import measure_convergence
from invsolve.compare.report import describe_hardware, print_table, write_csv
from invsolve.compare.scaling import measure_scaling
from invsolve.compare.timing import Measurement, backends_to_time
from invsolve.io.progress import progress_bar
from invsolve.parallel.devices import running_on
from invsolve.plots.scaling import plot_scaling

_GRADIENT_TOLERANCE = {"float64": 1e-7, "float32": 1e-2}
_CONVERGENCE_SIZE = 512


def compare_solvers(
    solvers: Sequence[str],
    csv_path: Path,
    figure_path: Path,
    *,
    sizes: Sequence[int],
    budget: float,
    sweeps: int,
    backend: str,
    device: str,
    dtype: str,
    seed: int,
    quiet: bool,
) -> list[str]:
    """Returns the measurements whose gradient failed its check."""
    rows: list[Measurement] = []
    curves: list[dict] = []
    with running_on(device) as found, progress_bar(quiet) as show:
        backends = backends_to_time(backend, found)
        for number, solver in enumerate(solvers):
            for done, measured in enumerate(measure_scaling(solver, backends, sizes, sweeps, dtype, budget, seed), 1):
                rows += measured
                show(f"{solver}, n = {measured[0].n} done", (number + done / (len(sizes) + 1)) / len(solvers))
            curves += measure_convergence(solver, backends[-1], min(max(sizes), _CONVERGENCE_SIZE), dtype)
        show("done", 1)

    shared = {"sweeps": sweeps, "dtype": dtype, "hardware": describe_hardware(found), "jax": jax.__version__}
    records = [{"solver": row.pop("group")} | row | shared for row in map(asdict, rows)]
    title = f"{sweeps} sweeps in {dtype} on {shared['hardware']}, JAX {jax.__version__}"
    write_csv(csv_path, records)
    plot_scaling(records, curves, title, figure_path)
    if not quiet:
        print_table(title, "solver", "n", records)
    return failed_checks(rows, dtype)


def failed_checks(rows: Sequence[Measurement], dtype: str) -> list[str]:
    return [
        f"{row.group} {row.backend} at n = {row.n}"
        for row in rows
        if row.gradient_error is not None and not row.gradient_error <= _GRADIENT_TOLERANCE[dtype]
    ]

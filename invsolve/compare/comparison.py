"""A whole run of `compare`, and its table, CSV and figure."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import jax
from rich import box
from rich.console import Console
from rich.table import Column, Table

from invsolve.compare.convergence import Curve, measure_convergence
from invsolve.compare.report import describe_hardware, write_csv
from invsolve.compare.scaling import Measurement, measure_scaling
from invsolve.io.progress import progress_bar
from invsolve.parallel.devices import running_on
from invsolve.plots.scaling import plot_scaling
from invsolve.solvers.backends import choose_backend

_GRADIENT_TOLERANCE = {"float64": 1e-7, "float32": 1e-2}
_CONVERGENCE_SIZE = 512
_TABLE_WIDTH = 100
_HEADINGS = ("n", "forward\nms", "gradient\nms", "× plain", "compile\ns", "memory\nMB", "gradient\nerror")


@dataclass(frozen=True)
class Comparison:
    rows: list[Measurement]
    curves: list[Curve]
    sweeps: int
    dtype: str
    hardware: str

    @property
    def title(self) -> str:
        return f"{self.sweeps} sweeps in {self.dtype} on {self.hardware}, JAX {jax.__version__}"

    def failed_checks(self) -> list[str]:
        return [
            f"{row.solver} {row.backend} at n = {row.n}"
            for row in self.rows
            if row.gradient_error is not None and not row.gradient_error <= _GRADIENT_TOLERANCE[self.dtype]
        ]

    def save(self, csv_path: Path, figure_path: Path) -> None:
        shared = {
            "sweeps": self.sweeps,
            "dtype": self.dtype,
            "hardware": self.hardware,
            "jax": jax.__version__,
        }
        records = [asdict(row) | shared for row in self.rows]
        write_csv(csv_path, records)
        plot_scaling(records, [asdict(curve) for curve in self.curves], self.title, figure_path)

    def print_table(self) -> None:
        columns = [Column(heading, justify="right") for heading in _HEADINGS]
        table = Table("solver", "backend", *columns, title=self.title, box=box.SIMPLE_HEAD, padding=0)
        for row in self.rows:
            table.add_row(row.solver, row.backend, str(row.n), *_figures(row))
        console = Console(highlight=False)
        console.width = max(console.width, _TABLE_WIDTH)  # better to wrap a line than to cut a figure short
        console.print(table)
        for note in dict.fromkeys(f"{row.solver} {row.backend}: {row.skipped}" for row in self.rows if row.skipped):
            console.print(f"stopped {note}")


def _figures(row: Measurement) -> list[str]:
    if row.skipped:
        return ["skipped"]
    figures = [
        (row.forward_seconds, 1e3, ",.3f"),
        (row.gradient_seconds, 1e3, ",.3f"),
        (row.speedup, 1, ",.1f"),
        (row.compile_seconds, 1, ".2f"),
        (row.gradient_bytes, 1e-6, ".2f"),
        (row.gradient_error, 1, ".0e"),
    ]
    return ["" if value is None else format(value * scale, style) for value, scale, style in figures]


def run_comparison(
    solvers: Sequence[str],
    *,
    sizes: Sequence[int],
    budget: float,
    sweeps: int,
    backend: str,
    device: str,
    dtype: str,
    seed: int,
    quiet: bool,
) -> Comparison:
    rows: list[Measurement] = []
    curves: list[Curve] = []
    with running_on(device) as found, progress_bar(quiet) as show:
        fastest = choose_backend(backend, found)
        backends = list(dict.fromkeys(["jax", fastest])) if backend == "auto" else [backend]
        for number, solver in enumerate(solvers):
            for done, measured in enumerate(measure_scaling(solver, backends, sizes, sweeps, dtype, budget, seed), 1):
                rows += measured
                show(f"{solver}, n = {measured[0].n} done", (number + done / (len(sizes) + 1)) / len(solvers))
            curves += measure_convergence(solver, fastest, min(max(sizes), _CONVERGENCE_SIZE), dtype)
        show("done", 1)
    return Comparison(rows, curves, sweeps, dtype, describe_hardware(found))

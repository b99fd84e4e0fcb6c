"""A run of `compare --model`: an auxiliary model's times against size, on the CPU and on the GPU."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table

from invsolve.compare.report import describe_hardware, write_csv
from invsolve.compare.timing import median_seconds, timed
from invsolve.compare.workloads import WORKLOADS, Programs
from invsolve.errors import is_out_of_memory
from invsolve.io.progress import progress_bar
from invsolve.parallel.devices import running_on
from invsolve.plots.auxiliary.scaling import plot_model_scaling
from invsolve.problem.auxiliary import ModelOptions
from invsolve.solvers.backends import choose_backend


@dataclass(frozen=True)
class Timing:
    """One row of the table. Where `skipped` gives a reason, there are no figures."""

    device: str
    hardware: str
    backend: str
    n: int
    forward_seconds: float | None = None
    gradient_seconds: float | None = None
    compile_seconds: float | None = None
    skipped: str = ""


@dataclass(frozen=True)
class ModelComparison:
    options: ModelOptions
    rows: list[Timing]

    @property
    def title(self) -> str:
        return f"{self.options.model} in {self.options.dtype}, JAX {jax.__version__}"

    @property
    def verdict(self) -> str:
        """From what size the GPU pays, taking each device's fastest backend."""
        best: dict[str, dict[int, float]] = {"cpu": {}, "gpu": {}}
        for row in self.rows:
            if row.gradient_seconds is not None:
                best[row.device][row.n] = min(row.gradient_seconds, best[row.device].get(row.n, np.inf))
        sizes = sorted(best["cpu"].keys() & best["gpu"].keys())
        if not sizes:
            return "JAX sees no GPU here" if self.options.device == "auto" and not best["gpu"] else ""
        last_loss = max((n for n in sizes if best["gpu"][n] >= best["cpu"][n]), default=0)
        if last_loss == sizes[-1]:
            return f"the CPU's gradient is still the faster at n = {last_loss:,}"
        return f"the GPU's gradient is the faster from n = {min(n for n in sizes if n > last_loss):,}"

    def save(self, csv_path: Path, figure_path: Path) -> None:
        shared = {"dtype": self.options.dtype, "jax": jax.__version__}
        records = [{"model": self.options.model} | asdict(row) | shared for row in self.rows]
        write_csv(csv_path, records)
        title = ": ".join(filter(None, (self.title, self.verdict)))
        plot_model_scaling(records, WORKLOADS[self.options.model].size_label, title, figure_path)

    def print_table(self) -> None:
        headings = (WORKLOADS[self.options.model].size_label, "forward ms", "gradient ms", "compile s")
        columns = [Column(heading.replace(" ", "\n", 1), justify="right") for heading in headings]
        table = Table("device", "backend", *columns, title=self.title, box=box.SIMPLE_HEAD)
        for row in self.rows:
            seconds = (row.forward_seconds, 1e3), (row.gradient_seconds, 1e3), (row.compile_seconds, 1)
            figures = ["skipped" if value is None else f"{value * scale:,.3f}" for value, scale in seconds]
            table.add_row(row.hardware, row.backend, f"{row.n:,}", *figures)
        console = Console(highlight=False)
        console.print(table)
        notes = [f"stopped {row.device} {row.backend}: {row.skipped}" for row in self.rows if row.skipped]
        for note in dict.fromkeys(filter(None, [*notes, self.verdict])):
            console.print(note)


def compare_model(options: ModelOptions, sizes: Sequence[int] | None, budget: float, quiet: bool) -> ModelComparison:
    """With the device "auto", the CPU and any GPU. A series stops once a gradient takes over `budget` seconds."""
    workload = WORKLOADS[options.model]
    sizes = sizes or workload.sizes
    with running_on(options.device) as found:
        platforms = dict.fromkeys(["cpu", found.platform] if options.device == "auto" else [found.platform])
    rows: list[Timing] = []
    with progress_bar(quiet) as show:
        for number, platform in enumerate(platforms):
            with running_on(platform) as device:
                hardware = describe_hardware(device)
                stopped = dict.fromkeys(_backends(options, device), "")
                for done, n in enumerate(sizes):
                    show(f"{platform}, n = {n:,}", (number + done / len(sizes)) / len(platforms))
                    for backend, reason in stopped.items():
                        row = Timing(platform, hardware, backend, n, skipped=reason)
                        if not reason:
                            row = _measure(row, options)
                        rows.append(row)
                        over = (row.gradient_seconds or 0) > budget
                        stopped[backend] = f"over the {budget:g} s budget at n = {n:,}" if over else row.skipped
        show("done", 1)
    return ModelComparison(options, rows)


def _backends(options: ModelOptions, device: jax.Device) -> list[str]:
    names = list(WORKLOADS[options.model].programs)
    if "fused" not in names:
        return names
    chosen = choose_backend(options.backend, device)
    return list(dict.fromkeys(["jax", chosen])) if options.backend == "auto" else [chosen]


def _measure(row: Timing, options: ModelOptions) -> Timing:
    workload = WORKLOADS[options.model]
    try:
        arguments = jax.device_put(workload.draw(row.n, np.random.default_rng(options.seed), options.dtype))
        compile_seconds, programs = timed(partial(_compiled, workload.programs[row.backend], arguments))
        for program in programs:
            jax.block_until_ready(program())
        forward, gradient = median_seconds(programs)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        return replace(row, skipped=f"out of memory at n = {row.n:,}")
    return replace(row, forward_seconds=forward, gradient_seconds=gradient, compile_seconds=compile_seconds)


def _compiled(programs: Programs, arguments: Any) -> list[Any]:
    return [partial(jax.jit(program).lower(*arguments).compile(), *arguments) for program in programs]

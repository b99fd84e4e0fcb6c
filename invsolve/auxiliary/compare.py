"""A run of `compare --model`: an auxiliary model's times against size, on the CPU and on the GPU."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from invsolve.auxiliary import module_of
from invsolve.auxiliary.options import ModelOptions
from invsolve.compare.report import describe_hardware, print_table, write_csv
from invsolve.compare.timing import Measurement, Prepared, backends_to_time, measure_series, timed
from invsolve.io.progress import progress_bar
from invsolve.parallel.devices import running_on
from invsolve.plots.scaling import plot_device_scaling

_KEPT = "backend", "n", "forward_seconds", "gradient_seconds", "compile_seconds", "skipped"
Draw = Callable[[int, np.random.Generator, str], Any]  # for a size and a dtype


class Programs(NamedTuple):
    """Both take all of a workload's arguments."""

    forward: Callable[..., Any]
    gradient: Callable[..., Any]


class Workload(NamedTuple):
    size_label: str
    sizes: tuple[int, ...]
    draw: Draw  # the arguments
    programs: Mapping[str, Programs]  # by backend


def network_workload(size_label: str, sizes: tuple[int, ...], draw_model: Draw) -> Workload:
    def draw(n: int, rng: np.random.Generator, dtype: str) -> Any:
        model = draw_model(n, rng, dtype)
        return model.start(), model

    def loss(networks: Any, model: Any) -> jax.Array:
        return model.loss(networks)[0]

    return Workload(size_label, sizes, draw, {"jax": Programs(loss, jax.grad(loss))})


def compare_model(
    options: ModelOptions, sizes: Sequence[int] | None, budget: float, csv_path: Path, figure_path: Path, quiet: bool
) -> None:
    """With the device "auto", the CPU and any GPU."""
    workload = module_of(options.model, "benchmark").WORKLOAD
    sizes, prepare = sizes or workload.sizes, partial(_prepare, workload, options)
    with running_on(options.device) as found:
        hardware = dict.fromkeys(["cpu", found.platform] if options.device == "auto" else [found.platform], "")
    rows: list[Measurement] = []
    with progress_bar(quiet) as show:
        for number, platform in enumerate(hardware):
            with running_on(platform) as device:
                hardware[platform] = describe_hardware(device)
                backends = backends_to_time(options.backend, device) if options.has_kernels else list(workload.programs)
                series = measure_series(platform, backends, sizes, budget, prepare)
                for done, n in enumerate(sizes):
                    show(f"{platform}, n = {n:,}", (number + done / len(sizes)) / len(hardware))
                    rows += next(series)
        show("done", 1)

    records = [
        {"model": options.model, "device": row.group, "hardware": hardware[row.group]}
        | {name: getattr(row, name) for name in _KEPT}
        | {"dtype": options.dtype, "jax": jax.__version__}
        for row in rows
    ]
    title, note = f"{options.model} in {options.dtype}, JAX {jax.__version__}", verdict(rows, options.device)
    write_csv(csv_path, records)
    plot_device_scaling(records, workload.size_label, f"{title}: {note}" if note else title, figure_path)
    if not quiet:
        title += f" on {' and '.join(hardware.values())}"
        print_table(title, "device", workload.size_label.replace(" ", "\n", 1), records, note)


def verdict(rows: Sequence[Measurement], device: str) -> str:
    """From what size the GPU pays, taking each device's fastest backend."""
    best: dict[str, dict[int, float]] = {"cpu": {}, "gpu": {}}
    for row in rows:
        if row.gradient_seconds is not None:
            best[row.group][row.n] = min(row.gradient_seconds, best[row.group].get(row.n, np.inf))
    sizes = sorted(best["cpu"].keys() & best["gpu"].keys())
    if not sizes:
        return "JAX sees no GPU here" if device == "auto" and not best["gpu"] else ""
    last_loss = max((n for n in sizes if best["gpu"][n] >= best["cpu"][n]), default=0)
    if last_loss == sizes[-1]:
        return f"the CPU's gradient is still the faster at n = {last_loss:,}"
    return f"the GPU's gradient is the faster from n = {min(n for n in sizes if n > last_loss):,}"


def _prepare(workload: Workload, options: ModelOptions, backend: str, n: int) -> Prepared:
    arguments = jax.device_put(workload.draw(n, np.random.default_rng(options.seed), options.dtype))
    seconds, compiled = timed(lambda: [jax.jit(run).lower(*arguments).compile() for run in workload.programs[backend]])
    forward, gradient = (partial(program, *arguments) for program in compiled)
    jax.block_until_ready(forward())
    return Prepared(forward, gradient, timed(gradient)[0], {"compile_seconds": seconds})

"""The figures of docs/performance.md that the tests do not hold.

python -m benchmarks.auxiliary accuracy [MODEL ...]    the worst error over seeds and options
python -m benchmarks.auxiliary speed                   bandwidth and training steps, on the default device
"""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import click
import jax
import jax.numpy as jnp
import numpy as np
from scipy import special, stats

import invsolve
from invsolve.auxiliary import OPTIONS, epidemic, module_of
from invsolve.auxiliary.epidemic.fit import prepare
from invsolve.auxiliary.fit import Training
from invsolve.auxiliary.flow import SAMPLERS, WEIGHTINGS
from invsolve.compare.timing import median_seconds, timed
from invsolve.inference.loop import Loop
from invsolve.parallel.devices import running_on
from invsolve.problem.cgroups import available_cores
from invsolve.problem.choices import DTYPES

VARIANTS: dict[str, list[dict[str, str]]] = {
    "cubic": [{}],
    "gamma": [{}],
    "epidemic": [{}],
    "flow": [{"weighting": weighting, "sampler": sampler} for weighting, sampler in product(WEIGHTINGS, SAMPLERS)],
}
WORKLOADS = {model: module_of(model, "benchmark").WORKLOAD for model in OPTIONS}
QUEUED = 20  # calls launched before one wait


@click.group()
def main() -> None:
    jax.config.update("jax_enable_x64", True)
    print(f"JAX {jax.__version__}, {jax.devices()[0].device_kind}, {available_cores()} CPU cores")


@main.command()
@click.argument("models", nargs=-1, type=click.Choice(list(VARIANTS)))
@click.option("--seeds", default=3)
@click.option("--dtype", "dtypes", multiple=True, default=DTYPES, type=click.Choice(DTYPES))
def accuracy(models: tuple[str, ...], seeds: int, dtypes: tuple[str, ...]) -> None:
    for model, dtype in product(models or VARIANTS, dtypes):
        if model == "gamma":
            print(f"gamma {dtype}: value and gradients within {logpdf_error(dtype):.1e} of the terms' size")
        for variant in VARIANTS[model]:
            fit = partial(invsolve.fit, model=model, dtype=dtype, quiet=True, **variant)
            results = [fit(seed=seed) for seed in range(seeds)]
            runs = [dict(figures(result)) for result in results]
            worst = ", ".join(f"{name} {max(run[name] for run in runs):.4g}" for name in runs[0])
            statuses = "/".join(sorted({result.status for result in results}))
            print(model, dtype, *variant.values(), f"{statuses}: at most {worst}", flush=True)


def figures(result: invsolve.Result) -> Iterator[tuple[str, float]]:
    summary = result.summary
    names = ("steps", "relative_error", "euler_rms", "bellman_rms")
    yield from ((name, summary[name]) for name in names if name in summary)
    if summary["model"] == "flow":
        yield "observed_fields", max(summary["field_errors"].values())
    if summary["model"] == "gamma":
        k, _, theta = stats.gamma.fit(result.arrays["data/observed"], floc=0)
        yield "from_scipy", max(abs(summary["k"] / k - 1), abs(summary["theta"] / theta - 1))


def logpdf_error(dtype: str) -> float:
    x, theta = 10 ** np.random.default_rng(0).uniform(-3, 3, (2, 10**6))
    arguments = [values.astype(dtype) for values in (x, np.geomspace(1e-6, 1e4, x.size), theta)]
    forward, gradient = WORKLOADS["gamma"].programs["jax"]
    found = np.array([forward(*arguments), *jax.jit(gradient)(*arguments)], float)
    x, k, theta = np.array(arguments, float)
    terms = (
        [-special.gammaln(k), -k * np.log(theta), (k - 1) * np.log(x), -x / theta],
        [(k - 1) / x, -1 / theta],
        [-special.digamma(k), -np.log(theta), np.log(x)],
        [-k / theta, x / theta**2],
    )
    return max(np.max(np.abs(a - sum(b)) / np.abs(b).sum(axis=0)) for a, b in zip(found, terms, strict=True))


@main.command()
@click.option("--elements", default=10**8, help="For the bandwidths.")
@click.option("--steps", default=300, help="Of training, in each of three timed runs.")
def speed(elements: int, steps: int) -> None:
    rng = np.random.default_rng(0)
    cells = jax.device_put(WORKLOADS["cubic"].draw(int(np.ceil(elements ** (1 / 3))) - 2, rng, "float32"))
    numbers = jax.device_put(WORKLOADS["gamma"].draw(elements, rng, "float32"))
    runs = {"copy": partial(jax.jit(jnp.copy), numbers[0])}
    for model, arguments in (("cubic", cells), ("gamma", numbers)):
        for backend, programs in WORKLOADS[model].programs.items():
            runs[f"{model} gradient, {backend}"] = partial(jax.jit(programs.gradient), *arguments)
    moved = [sum(array.nbytes for array in jax.tree.leaves((run.args, run()))) for run in runs.values()]
    for mode, seconds in both_ways(list(runs.values())).items():
        rates = np.divide(moved, seconds)
        for name, time, rate in zip(runs, seconds, rates, strict=True):
            print(f"{mode}: {name:<22}{1e3 * time:8.3f} ms {rate / 1e9:6.0f} GB/s {rate / rates[0]:5.0%} of the copy")

    million = [array[: 10**6] for array in numbers]
    gradient = partial(jax.jit(WORKLOADS["gamma"].programs["jax"].gradient), *million)
    for mode, (time, empty) in both_ways([gradient, partial(jax.jit(jnp.copy), million[0][:1])]).items():
        print(f"{mode}: gamma gradient of 1e6 elements {1e3 * time:.3f} ms; a copy of one {1e3 * empty:.3f} ms")

    for optimizer, dtype in product(("lbfgs", "adam"), DTYPES):
        options = epidemic.Options(optimizer=optimizer, dtype=dtype)
        devices = dict.fromkeys(["cpu", jax.default_backend()])
        times = ", ".join(f"{device} {1e3 * step_seconds(options, device, steps):.3f} ms" for device in devices)
        print(f"epidemic step, {optimizer}, {dtype}: {times}", flush=True)


def both_ways(runs: list[Callable[[], Any]]) -> dict[str, list[float]]:
    """Waiting after every call includes the round trip to the device. Queueing calls hides it."""

    def queue(run: Callable[[], Any]) -> Any:
        for _ in range(QUEUED - 1):
            run()
        return run()

    jax.block_until_ready([run() for run in runs])
    queued = median_seconds([partial(queue, run) for run in runs])
    return {"waited": median_seconds(runs), "queued": [seconds / QUEUED for seconds in queued]}


def step_seconds(options: epidemic.Options, device: str, steps: int) -> float:
    """In the loop that `fit` runs, with its line search and its looks from the host."""
    with running_on(device):
        begin = partial(Training, prepare(options), options.optimizer)
        Loop(2).run(begin(), 0)
        samples = []
        for descent in (begin() for _ in range(3)):
            Loop(2).run(descent, 0)
            seconds, _ = timed(partial(Loop(steps).run, descent, 0))
            samples.append(seconds / (descent.steps - 2))
    return statistics.median(samples)


if __name__ == "__main__":
    main()

"""`fit` for the auxiliary models. Each sets up its task; the loop and the result are shared."""

import time
from dataclasses import asdict
from pathlib import Path

import jax
import numpy as np

from invsolve.auxiliary import module_of
from invsolve.auxiliary.options import SYNTHETIC_ONLY, ModelOptions
from invsolve.auxiliary.task import Task
from invsolve.errors import InputError, warn
from invsolve.inference.loop import Loop
from invsolve.inference.methods.optimizers import make_optimizer, network_optimizer
from invsolve.inference.methods.training import Training
from invsolve.inference.model import Parameters
from invsolve.io.checkpoint import Inputs
from invsolve.io.progress import progress_bar
from invsolve.io.provenance import with_inputs
from invsolve.io.result import Result
from invsolve.parallel.devices import running_on
from invsolve.report.assembly import as_json, versions
from invsolve.report.warnings import stopped_short
from invsolve.status import Status
from invsolve.workflow.checkpoints import Checkpoints
from invsolve.workflow.fingerprint import digest, fingerprint
from invsolve.workflow.inputs import files_read, input_files

_OWN_REASONS = {Status.STALLED: "no shorter step lowered the loss; try float64, or another optimizer"}


def training_for(task: Task, options: ModelOptions) -> Training:
    name = options.optimizer
    optimizer = network_optimizer(name, *task.adam) if task.adam else make_optimizer(name)
    line_search = task.adam is None or name == "lbfgs"
    return Training(task.model, optimizer, line_search, task.loss_noise, task.tolerance, task.shortfall)


def fit_auxiliary(
    options: ModelOptions, earlier: Result | None, inputs: dict[str, Path], checkpoints: Checkpoints, quiet: bool
) -> Result:
    began = time.perf_counter()
    with running_on(options.device) as device, progress_bar(quiet) as show:
        show("preparing the data", 0)
        task = module_of(options.model, "fit").prepare(options)
        training, read = training_for(task, options), files_read(inputs)
        start = earlier and task.start_from(earlier.parameters)
        journal = checkpoints.journal(lambda: _fingerprint(task, options, start), inputs)
        show("compiling", 0)
        descent = training.begin(start)

        def on_progress() -> None:
            loss, _ = loop.history[-1] if loop.history else descent.first
            show(f"step {descent.steps}, loss {loss + task.loss_offset:.4g}", descent.steps / options.steps)

        loop = Loop(options.steps, journal, on_progress)
        status = training.run(descent, loop)
        if status == Status.SOLVER_FAILED:
            raise InputError(f"the {options.model} model's loss is not finite at its start in {options.dtype}")
        found = task.outputs(*jax.device_get((descent.point.parameters, descent.point.report)))
        show(f"{status} after {descent.steps} steps", 1)
    told = warn(
        ([] if status == Status.CONVERGED else [stopped_short(status, _OWN_REASONS.get(status))]) + found.warnings
    )

    losses, gains = np.transpose([descent.first, *loop.history])
    losses += task.loss_offset
    history = {"history/loss": losses, "history/gradient_norm": np.sqrt(2 * gains)}
    summary = {
        "status": status,
        **{name: getattr(options, name) for name in ("model", "optimizer", "dtype")},
        "solver": None,
        "backend": task.backend,
        "device": device.platform,
        "hardware": device.device_kind,
        "steps": len(losses) - 1,
        "cost": losses[-1],
        "chi2": None,
        **found.summary,
        "seconds": time.perf_counter() - began,
        "warnings": told,
    }
    settings = {"model": options.model, **asdict(options), "grid": found.grid and asdict(found.grid)}
    if "data" in inputs:
        settings |= {name: None for name in SYNTHETIC_ONLY if name in settings}
    result = Result(
        arrays={**found.arrays, "history/step": np.arange(len(losses)), **history},
        dimensions={**found.dimensions, **dict.fromkeys(history, ("history/step",))},
        summary=as_json(summary),
        settings=as_json(settings),
        versions=versions(),
        input_hashes={},
    )
    return with_inputs(result, read)


def _fingerprint(task: Task, options: ModelOptions, start: Parameters) -> Inputs:
    """Synthetic data follows from the options."""
    data = digest(*task.data) if input_files(options) else None
    return fingerprint(options, data=data, start=None if start is None else digest(*jax.tree.leaves(start)))

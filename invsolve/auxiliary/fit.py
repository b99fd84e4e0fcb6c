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
from invsolve.inference.loop import Loop, Steps
from invsolve.inference.methods.descent import Descent, Parameters
from invsolve.inference.methods.optimizers import make_optimizer, network_optimizer
from invsolve.io.checkpoint import Inputs
from invsolve.io.progress import progress_bar
from invsolve.io.result import Result
from invsolve.parallel.devices import describe_run, running_on
from invsolve.report.assembly import Findings, as_result
from invsolve.report.warnings import stopped_short
from invsolve.solvers.backends import fallback_warnings
from invsolve.status import Status
from invsolve.workflow.checkpoints import Checkpoints
from invsolve.workflow.fingerprint import digest, fingerprint
from invsolve.workflow.inputs import files_read, input_files, values_in

_STEPS_BETWEEN_TESTS = 100
_OWN_REASONS = {Status.STALLED: "no shorter step lowered the loss; try float64, or another optimizer"}


class Training(Descent):
    """A network's gradient never vanishes, so now and then it is judged by its task's shortfall."""

    def __init__(self, task: Task, optimizer: str, start: Parameters = None) -> None:
        method = network_optimizer(optimizer, *task.adam) if task.adam else make_optimizer(optimizer)
        super().__init__(task.model, method, task.loss_noise, task.adam is None or optimizer == "lbfgs", start)
        self.task = task

    def run(self, loop: Loop) -> Status:
        return loop.run(self, self.task.tolerance**2 / 2)

    def step(self, tolerance: float, most: int) -> Steps:
        if self.task.shortfall is None:
            return super().step(tolerance, most)
        most = min(most, _STEPS_BETWEEN_TESTS - max(self.steps, 0) % _STEPS_BETWEEN_TESTS)
        steps = super().step(tolerance, most)
        is_due = len(steps.history) == most or steps.stalled
        is_met = is_due and jax.device_get(self.task.shortfall(self.point.parameters)) <= 1
        return steps._replace(gain=0.0) if is_met else steps


def fit_auxiliary(
    options: ModelOptions, earlier: Result | None, inputs: dict[str, Path], checkpoints: Checkpoints, quiet: bool
) -> Result:
    began = time.perf_counter()
    with running_on(options.device, work=values_in(options, options.work)) as device, progress_bar(quiet) as show:
        hardware = describe_run(device)
        show("preparing the data", 0)
        task = module_of(options.model, "fit").prepare(options)
        read, start = files_read(inputs), earlier and task.start_from(earlier.parameters)
        journal = checkpoints.journal(lambda: _fingerprint(task, options, start), inputs)
        show("compiling", 0)
        descent = Training(task, options.optimizer, start)

        def on_progress() -> None:
            loss, _ = loop.history[-1] if loop.history else descent.first
            show(f"step {descent.steps}, loss {loss + task.loss_offset:.4g}", descent.steps / options.steps)

        loop = Loop(options.steps, journal, on_progress)
        status = descent.run(loop)
        if status == Status.SOLVER_FAILED:
            raise InputError(f"the {options.model} model's loss is not finite at its start in {options.dtype}")
        found = task.outputs(*jax.device_get((descent.point.parameters, descent.point.report)))
        show(f"{status} after {descent.steps} steps", 1)
    stopped = [] if status == Status.CONVERGED else [stopped_short(status, _OWN_REASONS.get(status))]
    told = fallback_warnings(options.backend, device) if options.has_kernels else []
    told += warn(*stopped, *found.warnings)

    losses, gains = np.transpose([descent.first, *loop.history])
    losses += task.loss_offset
    history = {"history/loss": losses, "history/gradient_norm": np.sqrt(2 * gains)}
    summary = {
        "status": status,
        **{name: getattr(options, name) for name in ("model", "optimizer", "dtype")},
        "solver": None,
        "backend": task.backend,
        **hardware,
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
    arrays = {**found.arrays, "history/step": np.arange(len(losses)), **history}
    dimensions = found.dimensions | dict.fromkeys(history, ("history/step",))
    return as_result(Findings(arrays, summary, settings), dimensions, read, {})


def _fingerprint(task: Task, options: ModelOptions, start: Parameters) -> Inputs:
    """Synthetic data follows from the options."""
    data = digest(*task.data) if input_files(options) else None
    return fingerprint(options, data=data, start=None if start is None else digest(*jax.tree.leaves(start)))

"""`fit` for the auxiliary models. A module for each sets up its case; the loop and the result are shared."""

import time
import warnings
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import jax
import numpy as np

from invsolve.api.auxiliary.case import Case
from invsolve.errors import InputError, InvsolveWarning
from invsolve.inference.descent import CONVERGED, FAILED, STALLED
from invsolve.inference.model import Parameters
from invsolve.io.checkpoint import Inputs
from invsolve.io.progress import progress_bar
from invsolve.io.provenance import with_inputs
from invsolve.io.result import Result
from invsolve.parallel.devices import running_on
from invsolve.problem.auxiliary import SYNTHETIC_ONLY, ModelOptions
from invsolve.report.assembly import as_json, versions
from invsolve.report.warnings import stopped_short
from invsolve.workflow.checkpoints import Checkpoints
from invsolve.workflow.fingerprint import digest, fingerprint
from invsolve.workflow.inputs import files_read, input_files

_OWN_REASONS = {STALLED: "no shorter step lowered the loss; try float64, or another optimizer"}


def prepare(options: ModelOptions) -> Case:
    """Read or draw the data, and set the model up on JAX's default device."""
    return import_module(f"{__name__}.{options.model}").prepare(options)


def fit_auxiliary(
    options: ModelOptions, earlier: Result | None, inputs: dict[str, Path], checkpoints: Checkpoints, quiet: bool
) -> Result:
    began = time.perf_counter()
    with running_on(options.device) as device, progress_bar(quiet) as show:
        show("preparing the data", 0)
        case, read = prepare(options), files_read(inputs)
        start = earlier and case.start_from(earlier.parameters)
        journal = checkpoints.journal(lambda: _fingerprint(case, options, start), inputs)
        show("compiling", 0)
        descent = case.training.begin(journal, start)

        def on_progress() -> None:
            step = descent.steps
            show(f"step {step}, loss {descent.losses[-1] + case.loss_offset:.4g}", step / options.steps)

        status = case.training.run(descent, options.steps, on_progress)
        if status == FAILED:
            raise InputError(f"the {options.model} model's loss is not finite at its start in {options.dtype}")
        found = case.findings(jax.device_get(descent.point))
        show(f"{status} after {descent.steps} steps", 1)
    told = [] if status == CONVERGED else [stopped_short(status, _OWN_REASONS.get(status))]
    told += found.cautions
    for message in told:
        warnings.warn(message, InvsolveWarning, stacklevel=5)

    losses = np.array(descent.losses) + case.loss_offset
    history = {"history/loss": losses, "history/gradient_norm": np.array(descent.gradient_norms)}
    summary = {
        "status": status,
        **{name: getattr(options, name) for name in ("model", "optimizer", "dtype")},
        "solver": None,
        "backend": case.backend,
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


def _fingerprint(case: Case, options: ModelOptions, start: Parameters) -> Inputs:
    """Synthetic data follows from the options."""
    data = digest(*case.data) if input_files(options) else None
    return fingerprint(options, data=data, start=None if start is None else digest(*jax.tree.leaves(start)))

"""`fit`: recovering θ."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from invsolve.auxiliary import auxiliary_options
from invsolve.auxiliary.fit import fit_auxiliary
from invsolve.errors import InputError, warn
from invsolve.inference.estimate import Start
from invsolve.inference.recovery import Recovery
from invsolve.io.checkpoint import Inputs
from invsolve.io.progress import progress_bar
from invsolve.io.result import Result
from invsolve.outputs import check_outputs, holds_converged_result, write_outputs
from invsolve.parallel.devices import describe_run, running_on
from invsolve.parallel.sharding import leads, require_same
from invsolve.physics.inversion import inverse_problem, preconditioner_for
from invsolve.problem.footprint import require_room_for_samples
from invsolve.problem.mistakes import about_the_input
from invsolve.problem.options import DEFAULT_N, Options, PathLike, is_path, refuse
from invsolve.problem.prior import FOREIGN_KEYS
from invsolve.problem.problem import Problem, has_field, is_plain, priors_of, survey_of, unknown_field
from invsolve.problem.workload import work_to_fit, work_to_fit_a_field
from invsolve.report.assembly import Findings, assemble
from invsolve.report.disagreement import about_the_level, about_the_range, disagreements
from invsolve.report.estimates import on_the_grid
from invsolve.report.findings import findings_of
from invsolve.report.pumping import about_the_medians
from invsolve.report.resistivity import trusted_depth
from invsolve.report.warnings import before_fitting
from invsolve.solvers import fallback
from invsolve.solvers.backends import choose_backend, with_fallback
from invsolve.status import Status
from invsolve.workflow.checkpoints import Checkpoints
from invsolve.workflow.fingerprint import fingerprint
from invsolve.workflow.inputs import (
    FitInput,
    as_problem,
    check_for_fitting,
    files_read,
    input_paths,
    make_input,
    values_in,
)
from invsolve.workflow.start import load_start, poisson_start

_NO_OPTIONS = ("problem", "out", "quiet", "start", "resume", "checkpoint_every")


def fit(
    problem: Problem | PathLike | None = None,
    *,
    out: PathLike | None = None,
    quiet: bool = False,
    start: Result | PathLike | None = None,
    resume: bool = False,
    checkpoint_every: float | None = None,
    model: str | None = None,
    unknown: str | None = None,
    source: float | PathLike | None = None,
    data: PathLike | None = None,
    n: int | None = None,
    generator: str | None = None,
    noise: float | None = None,
    seed: int | None = None,
    solver: str | None = None,
    sweeps: int | None = None,
    optimizer: str | None = None,
    steps: int | None = None,
    prior: str | None = None,
    weight: float | None = None,
    loss: str | None = None,
    holdout: str | Sequence[str] | None = None,
    samples: int | None = None,
    backend: str | None = None,
    device: str | None = None,
    devices: int | str | None = None,
    dtype: str | None = None,
    factor: float | PathLike | None = None,
    form: str | None = None,
    weighting: str | None = None,
    alpha: float | None = None,
    adapt_every: int | None = None,
    sampler: str | None = None,
    depth: int | None = None,
    width: int | None = None,
) -> Result:
    """Recover θ in a problem, or in a problem file. The options are those of `invsolve fit`, by the same names.

    None stands for an option's default.
    Without a `problem`, the data comes from the file `data` or is synthetic, as in the command.
    With `out`, the result is saved there and its figure beside it. A fit that stops short, also by
    Ctrl-C, still returns, with a warning and a `status` that says why.

    A long fit keeps a checkpoint beside `out`, or else in the current folder, and the same call with `resume`
    goes on from it. `start` is an earlier result to begin a new fit from.
    """
    options = {name: value for name, value in locals().items() if value is not None and name not in _NO_OPTIONS}
    checkpoints = Checkpoints(out, Path(), resume, checkpoint_every, quiet)
    return fit_and_write(problem, options, start, out, checkpoints, quiet)[0]


@with_fallback
def fit_and_write(
    problem: Problem | PathLike | None,
    options: dict[str, Any],
    start: Result | PathLike | None,
    out: PathLike | None,
    checkpoints: Checkpoints,
    quiet: bool,
) -> tuple[Result, bool]:
    """The result, and whether it was written."""
    settings = auxiliary_options(options) or Options(**options)
    if problem is not None and not isinstance(settings, Options):
        raise InputError(f"a problem describes a Poisson equation, and does not apply to the {settings.model} model")
    problem = None if problem is None else as_problem(problem)
    if problem is not None and survey_of(problem):  # field files nearly always hold a few bad readings
        settings = Options(**dict[str, Any](loss="huber") | options)
    inputs = input_paths(settings, problem)
    if is_path(start):
        inputs["start"] = Path(start)
    check_outputs(out, inputs.values())
    earlier = None if start is None else load_start(start, settings.model)
    with checkpoints.guarding():
        if isinstance(settings, Options):
            result = _fit_poisson(problem, settings, earlier, inputs, checkpoints, quiet)
        else:
            result = fit_auxiliary(settings, earlier, inputs, checkpoints, quiet)
        result = replace(
            result,
            summary={**result.summary, "resumed": checkpoints.resumed},
            settings={
                **result.settings,
                "start": earlier and result.settings["inputs"].get("start", "a result in memory"),
            },
        )
        out = out if checkpoints.leads else None
        # A job that is queued again runs its finished fits once more, and may then be cut short.
        if checkpoints.resume and result.status == Status.INTERRUPTED and holds_converged_result(out):
            warn(f"{out} keeps its earlier, converged result: this run's estimate is in the checkpoint alone")
            out = None
        write_outputs(result, out)
    return result, out is not None


def _fit_poisson(
    problem: Problem | None,
    settings: Options,
    earlier: Result | None,
    inputs: dict[str, Path],
    checkpoints: Checkpoints,
    quiet: bool,
) -> Result:
    began, handed_over = time.perf_counter(), fallback.tally["solves"]
    if settings.devices != 1 and (problem is None or has_field(problem)):
        raise InputError("a whole field is one experiment, and cannot be split across devices: use devices 1")
    work = work_to_fit(problem) if problem else work_to_fit_a_field(values_in(settings, (settings.n or DEFAULT_N) ** 2))
    with running_on(settings.device, settings.devices, work) as device, progress_bar(quiet or not leads()) as show:
        hardware = describe_run(device)
        backend = choose_backend(settings.backend, device)
        show("preparing the data", 0)
        given = _with_prior_options(make_input(problem, settings, backend), settings)
        read = files_read(inputs, problem)
        check_for_fitting(given.problem, settings.dtype)
        _refuse_unsuited_options(given.problem, settings)
        start = None if earlier is None else poisson_start(earlier, given.problem)
        journal = checkpoints.journal(partial(_fingerprint, given, settings, start), inputs)
        told = warn(*before_fitting(given.problem, given.recipe, settings))
        show("compiling", 0)
        require_same((settings.optimizer, settings.steps, settings.loss, settings.samples, settings.seed, start))
        posed, _, comparison, guesses = inversion = inverse_problem(given.problem, settings, backend)
        at_odds = warn(
            *disagreements(given.problem, comparison) if comparison else about_the_medians(given.problem, guesses)
        )
        recovery = Recovery(posed, settings, journal, start, show)
        estimate = recovery.run()
        is_suspect = bool(at_odds or about_the_input(given.problem))
        arrays, summary, chosen = findings_of(given.problem, settings, backend, inversion, estimate, is_suspect)
        if (
            survey_of(given.problem)
            and posed.priors["coefficient"].grid
            and (reduction := recovery.variance_reduction())
        ):
            arrays["variance_reduction"] = on_the_grid(given.problem, reduction["coefficient"])
            summary["trusted_depth"] = trusted_depth(given.problem, arrays["variance_reduction"])
        show(f"step {summary['steps']}, chi² {summary['chi2']:.4g}", 1)
    summary |= {name: getattr(settings, name) for name in ("model", "solver", "sweeps", "dtype")}
    summary |= hardware | {"seconds": time.perf_counter() - began}
    summary["fallback_solves"] = fallback.tally["solves"] - handed_over
    is_cut_short = estimate.status == Status.INTERRUPTED or summary["steps"] == settings.steps
    if comparison and not at_odds:
        ranges = () if is_cut_short else about_the_range(comparison, summary.get("robust_chi2", summary["chi2"]))
        summary["warnings"] = [*about_the_level(given.problem, comparison, estimate), *summary["warnings"], *ranges]
    summary["warnings"] = told + at_odds + warn(*summary["warnings"])
    if given.truth is not None:
        arrays["theta_true"] = given.truth
        summary["relative_error"] = np.linalg.norm(arrays["theta"] - given.truth) / np.linalg.norm(given.truth)
    stored = asdict(settings) | {"optimizer": estimate.optimizer, "synthetic": given.recipe or None} | chosen
    return assemble(given.problem, Findings(arrays, summary, stored), read)


def _fingerprint(given: FitInput, options: Options, start: Start | None) -> Inputs:
    """Synthetic data follows from the options, and its last digits depend on the machine."""
    drawn = {"data": None} if given.recipe and options.data is None else {}
    # The problem's prior has taken these two options in.
    options = replace(options, prior=None, weight=None)
    return fingerprint(options, **vars(given.problem) | drawn, start=start and start.unknowns)


def _with_prior_options(given: FitInput, options: Options) -> FitInput:
    """Another kind of prior drops the keys that mean nothing, or something else, to it."""
    prior, changes = given.problem.prior, dict[str, Any]()
    if options.prior is not None and options.prior != prior.kind:
        changes |= dict.fromkeys((*FOREIGN_KEYS[options.prior], "weight")) | {"kind": options.prior}
    if options.weight is not None:
        changes["weight"] = options.weight
    return replace(given, problem=replace(given.problem, prior=replace(prior, **changes))) if changes else given


def _refuse_unsuited_options(problem: Problem, options: Options) -> None:
    if not (preconditioner_for(problem, options) == "spectral" and is_plain(problem)):
        reason = "serves only an Optax fit to a field, under the smooth prior, with u = 0 all round"
        refuse(vars(options), ["sweeps"], reason)
    if options.sweeps is not None and options.backend == "fused" and unknown_field(problem) == "coefficient":
        raise InputError("the fused backend cannot differentiate plain sweeps in κ: use backend auto or jax")
    if options.samples and any(prior.kind == "tv" for prior in priors_of(problem).values()):
        raise InputError("samples need a Gaussian prior, and total variation is none: leave samples out")
    require_room_for_samples(problem.grid.shape, options.samples)

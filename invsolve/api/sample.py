"""`sample`: draws from a fit's exact posterior."""

import json
import math
import time
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from invsolve.errors import InputError, warn
from invsolve.inference.loop import SolverFailure
from invsolve.inference.sampling.diagnostics import Chains, mixing_of
from invsolve.inference.sampling.target import Target
from invsolve.io.checkpoint import Inputs
from invsolve.io.output import figure_beside
from invsolve.io.progress import progress_bar
from invsolve.io.provenance import check_output_of
from invsolve.io.result import Result, load_result
from invsolve.io.stored_problem import stored_problem
from invsolve.outputs import check_outputs, holds_converged_result, write_outputs
from invsolve.parallel.devices import describe_run, running_on
from invsolve.problem.equation import FIELDS
from invsolve.problem.footprint import require_room_for_samples
from invsolve.problem.options import Options, PathLike, is_path
from invsolve.problem.problem import Problem, mesh_of, unknowns_of
from invsolve.problem.sampling import FEWEST_DRAWS, Sampling
from invsolve.problem.workload import work_to_sample
from invsolve.report.assembly import versions
from invsolve.report.draws import about_the_chains, with_draws, without_spread
from invsolve.solvers import fallback
from invsolve.solvers.backends import choose_backend, fallback_warnings, with_fallback
from invsolve.status import Status
from invsolve.workflow.checkpoints import Checkpoints
from invsolve.workflow.fingerprint import digest, fingerprint
from invsolve.workflow.restored import Restored, restored


def sample(
    result: Result | PathLike,
    *,
    draws: int = Sampling.draws,
    chains: int = Sampling.chains,
    warmup: int = Sampling.warmup,
    seed: int = 0,
    backend: str = "auto",
    device: str = "auto",
    out: PathLike | None = None,
    quiet: bool = False,
    resume: bool = False,
    checkpoint_every: float | None = None,
) -> Result:
    """`draws` in all from the exact posterior of a fit, by `chains` that each first take `warmup` steps to tune.

    The prior and the sigmas are those that the fit settled on. The answer is the fit's result with the draws, and with
    error bars and intervals from them. Its `status` is "unmixed", with a warning, if the chains need to be longer.
    `out`, `quiet`, `resume` and `checkpoint_every` are as for `fit`.
    """
    options = Options(seed=seed, backend=backend, device=device)
    checkpoints = Checkpoints(out, Path(), resume, checkpoint_every, quiet, "sample")
    return sample_and_write(result, Sampling(draws, chains, warmup), options, out, checkpoints, quiet)[0]


@with_fallback
def sample_and_write(
    given: Result | PathLike,
    sampling: Sampling,
    options: Options,
    out: PathLike | None,
    checkpoints: Checkpoints,
    quiet: bool,
) -> tuple[Result, bool]:
    """The result, and whether it was written."""
    if not isinstance(given, Result) and not is_path(given):
        raise InputError(f"sample takes a fit's result or its file, not {type(given).__name__}")
    fit, files = (given, {}) if isinstance(given, Result) else (load_result(given), {"result": Path(given)})
    problem = stored_problem(fit)
    copies = 2 * max(sum(name in FIELDS for name in unknowns_of(problem)), 1)  # each field is also stored by chain
    require_room_for_samples((copies, *mesh_of(problem).shape), sampling.chains * sampling.per_chain)
    if fit.settings.get("sweeps") is not None:
        raise InputError("this fit's model is a few plain sweeps, and not the equation: fit again without sweeps")
    check_outputs(out, files.values())
    for path in () if out is None else (Path(out), figure_beside(Path(out))):
        check_output_of(fit, path)
    with checkpoints.guarding():
        result = _sampled(fit, problem, sampling, options, files, checkpoints, quiet)
        if result.status == Status.INTERRUPTED and holds_converged_result(out):
            warn(f"{out} keeps its earlier, converged result: this run's draws are in the checkpoint alone")
            out = None
        write_outputs(result, out)
    return result, out is not None


def _sampled(
    fit: Result,
    problem: Problem,
    sampling: Sampling,
    options: Options,
    files: dict[str, Path],
    checkpoints: Checkpoints,
    quiet: bool,
) -> Result:
    began, handed_over = time.perf_counter(), fallback.tally["solves"]
    asked = asdict(sampling) | {"seed": options.seed}
    with running_on(options.device, work=work_to_sample(problem, sampling)) as device, progress_bar(quiet) as show:
        from invsolve.inference.sampling.chains import run_chains, thinning_of  # importing BlackJAX starts JAX

        backend = choose_backend(options.backend, device)
        journal = checkpoints.journal(partial(_fingerprint, fit, options, asked), files)
        show("preparing the Laplace approximation", 0)
        posed = restored(fit, replace(options, solver=fit.settings["solver"]), backend, problem)
        told = fallback_warnings(options.backend, device) + warn(*_about_the_fit(fit))
        try:
            target = Target.of(posed.objective, posed.prior, posed.point)
        except SolverFailure as error:
            raise InputError("a solve at this fit's estimate did not converge: sample needs a sound fit") from error
        show("compiling", 0)
        chains = run_chains(target, sampling, options.seed, journal, show)
        result, verdict = (
            without_spread(fit),
            {"status": Status.INTERRUPTED.value, "draws": 0, "rhat": None, "ess": None},
        )
        if chains.parameters.shape[1] >= FEWEST_DRAWS:
            draws = min(sampling.draws, chains.parameters[..., 0].size)
            result, verdict = with_draws(result, problem, posed.prior, chains, draws), _verdict(posed, chains, draws)
        summary = {**result.summary, **asked, **verdict, **chains.counts, **describe_run(device)}
    summary |= {"command": "sample", "uncertainty": "mcmc", "thinning": thinning_of(target, sampling)}
    summary |= {"status": Status.INTERRUPTED.value} if journal.stopped else {}
    summary |= {
        "fit_status": _status_of(fit),
        "backend": backend,
        "dtype": options.dtype,
        "resumed": checkpoints.resumed,
    }
    summary |= {"seconds": time.perf_counter() - began, "fallback_solves": fallback.tally["solves"] - handed_over}
    summary["warnings"] = told + warn(*about_the_chains(summary))
    stored = versions() | {"blackjax": version("blackjax")}
    return replace(result, summary=summary, settings={**fit.settings, "sample": asked}, versions=stored)


def _verdict(posed: Restored, chains: Chains, draws: int) -> dict[str, Any]:
    """It goes by what the result shows, and not by the padding or a shared error."""
    space, names = posed.prior.space, unknowns_of(posed.problem)
    is_shown = space.filled({name: name in names for name in space.names}) * posed.prior.cell_counts() > 0
    mixing = mixing_of(chains.parameters[..., is_shown])
    status = Status.CONVERGED if mixing.is_enough else Status.UNMIXED
    rhat = mixing.rhat if math.isfinite(mixing.rhat) else None
    return {"status": status.value, "draws": draws, "rhat": rhat, "ess": float(np.nan_to_num(mixing.ess))}


def _status_of(fit: Result) -> str:
    """An earlier sample stands for its fit."""
    return fit.summary.get("fit_status", fit.status.value)


def _about_the_fit(fit: Result) -> list[str]:
    doubts = [f"the fit warned: {message}" for message in fit.settings.get("input_warnings", ())]
    if (status := _status_of(fit)) != Status.CONVERGED:
        doubts.insert(0, f"the fit did not converge (its status is {status}), so any prior that it chose may be poor")
    return doubts


def _fingerprint(fit: Result, options: Options, asked: dict[str, int]) -> Inputs:
    contents = digest(json.dumps(dict(fit.settings)), *(fit.arrays[name] for name in sorted(fit.arrays)))
    return fingerprint(options, result=contents, **asked)

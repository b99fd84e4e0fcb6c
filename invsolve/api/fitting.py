"""`fit` and `generate`."""

import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from invsolve.api import auxiliary, cautions
from invsolve.api.assembly import Findings, assemble
from invsolve.api.cases import Case, as_problem, check_for_fitting, input_paths, make_case, problem_inputs
from invsolve.api.field_fit import fit_field, suits_field_fit
from invsolve.api.outputs import check_outputs, write_outputs
from invsolve.api.survey_fit import fit_survey
from invsolve.errors import InputError, warn
from invsolve.io.generated import write_generated
from invsolve.io.output import check_writable
from invsolve.io.progress import progress_bar
from invsolve.io.result import Result
from invsolve.problem.auxiliary import ModelOptions, auxiliary_options
from invsolve.problem.options import Options, PathLike
from invsolve.problem.prior import FOREIGN_KEYS
from invsolve.problem.tables import Problem, is_plain, prior_kind, unknown_field
from invsolve.solvers.backends import choose_backend
from invsolve.solvers.devices import running_on


def fit(
    problem: Problem | PathLike | None = None, *, out: PathLike | None = None, quiet: bool = False, **options: Any
) -> Result:
    """Recover θ in a problem, or in a problem file. The options are those of `invsolve fit`, by the same names.

    Without a `problem`, the data comes from the file `data` or is synthetic, as in the command.
    With `out`, the result is saved there and its figure beside it. A fit that stops short still
    returns, with a warning and a `status` that says why.
    """
    if model_options := auxiliary_options(options):
        return _fit_auxiliary(problem, model_options, out, quiet)
    began, settings = time.perf_counter(), Options(**options)
    problem = None if problem is None else as_problem(problem)
    inputs = input_paths(settings) | ({} if problem is None else problem_inputs(problem))
    check_outputs(out, inputs.values())
    with running_on(settings.device) as device, progress_bar(quiet) as show:
        backend = choose_backend(settings.backend, device)
        show("preparing the data", 0)
        case = _with_prior_options(make_case(problem, settings, backend), settings)
        check_for_fitting(case.problem, settings.dtype)
        _refuse_unsuited_options(case.problem, settings)
        told = warn(cautions.before_fitting(case, settings))
        show("compiling", 0)
        method = fit_field if suits_field_fit(case.problem, settings) else fit_survey
        arrays, summary, chosen = method(case.problem, settings, backend, show)
    summary |= {name: getattr(settings, name) for name in ("model", "solver", "sweeps", "dtype")}
    summary |= {"device": device.platform, "hardware": device.device_kind, "seconds": time.perf_counter() - began}
    summary["warnings"] = told + warn(summary["warnings"])
    if case.truth is not None:
        arrays["theta_true"] = case.truth
        summary["relative_error"] = np.linalg.norm(arrays["theta"] - case.truth) / np.linalg.norm(case.truth)
    stored = asdict(settings) | {"optimizer": summary["optimizer"], "synthetic": case.recipe or None} | chosen
    result = assemble(case.problem, Findings(arrays, summary, stored), inputs)
    write_outputs(result, out)
    return result


def generate(out: Path, settings: Options) -> None:
    check_writable(out, input_paths(settings).values())
    with running_on(settings.device) as device:
        case = make_case(None, settings, choose_backend(settings.backend, device))
    assert case.truth is not None
    write_generated(out, case.problem, case.truth, case.recipe)


def _with_prior_options(case: Case, options: Options) -> Case:
    """Another kind of prior drops the keys that mean nothing, or something else, to it."""
    prior, changes = case.problem.prior, dict[str, Any]()
    if options.prior not in (None, prior.kind):
        changes |= dict.fromkeys((*FOREIGN_KEYS[options.prior or ""], "weight")) | {"kind": options.prior}
    if options.weight is not None:
        changes["weight"] = options.weight
    return replace(case, problem=replace(case.problem, prior=replace(prior, **changes))) if changes else case


def _refuse_unsuited_options(problem: Problem, options: Options) -> None:
    if not (suits_field_fit(problem, options) and is_plain(problem)):
        options.refuse(("sweeps",), "serves only an Optax fit to a field, under the smooth prior, with u = 0 all round")
    if options.sweeps is not None and options.backend == "fused" and unknown_field(problem) == "coefficient":
        raise InputError("the fused backend cannot differentiate plain sweeps in κ: use backend auto or jax")
    if options.samples and prior_kind(problem) == "tv":
        raise InputError("samples need a Gaussian prior, and total variation is none: leave samples out")


def _fit_auxiliary(problem: object, options: ModelOptions, out: PathLike | None, quiet: bool) -> Result:
    if problem is not None:
        raise InputError(f"a problem describes a Poisson equation, and does not apply to the {options.model} model")
    check_outputs(out, auxiliary.input_paths(options))
    result = auxiliary.fit_auxiliary(options, quiet)
    write_outputs(result, out)
    return result

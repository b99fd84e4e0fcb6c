"""`fit` and `generate`."""

import time
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from invsolve.api import auxiliary, cautions
from invsolve.api.assembly import assemble
from invsolve.api.cases import check_whole_field, input_paths, make_case, make_model
from invsolve.errors import InputError, InvsolveWarning
from invsolve.inference.whole_field import Progress, recover
from invsolve.io.generated import write_generated
from invsolve.io.output import check_writable
from invsolve.io.progress import progress_bar
from invsolve.io.result import Result
from invsolve.models.poisson import Poisson
from invsolve.problem.auxiliary import ModelOptions, auxiliary_options
from invsolve.problem.options import Options, PathLike
from invsolve.problem.tables import Problem
from invsolve.solvers.backends import choose_backend
from invsolve.solvers.devices import running_on


def fit(problem: Problem | None = None, *, out: PathLike | None = None, quiet: bool = False, **options: Any) -> Result:
    """Recover θ. The options are those of `invsolve fit`, by the same names.

    Without a `problem`, the data comes from the file `data` or is synthetic, as in the command.
    With `out`, the result is saved there and its figure beside it. A fit that stops short still
    returns, with a warning and a `status` that says why.
    """
    if model_options := auxiliary_options(options):
        return _fit_auxiliary(problem, model_options, out, quiet)
    began, settings = time.perf_counter(), Options(**options)
    paths = None if out is None else _outputs(Path(out), input_paths(settings))
    with running_on(settings.device) as device, progress_bar(quiet) as show:
        backend = choose_backend(settings.backend, device)
        show("preparing the data", 0)
        case = make_case(problem, settings, backend)
        if settings.weight is not None:
            case = replace(
                case, problem=replace(case.problem, prior=replace(case.problem.prior, weight=settings.weight))
            )
        problem = case.problem
        check_whole_field(problem, settings.dtype)
        model = _differentiable(make_model(problem.grid, problem.equation, settings, backend), settings)
        told = _warn(cautions.before_fitting(case, settings))

        def on_progress(progress: Progress) -> None:
            show(f"step {progress.steps}, chi² {progress.chi2:.4g}", progress.fraction)

        show("compiling", 0)
        estimate = recover(model, problem.data, problem.prior, settings.optimizer, settings.steps, on_progress)
        run: dict[str, Any] = {
            "backend": model.method.backend,
            "device": device.platform,
            "hardware": device.device_kind,
        }
        if settings.sweeps is not None:
            run["distance_from_converged"] = _distance_from_converged(model, estimate.theta, estimate.u, backend)
    told += _warn(cautions.after_fitting(estimate, int(np.count_nonzero(~np.isnan(problem.data.field)))))
    result = assemble(case, settings, estimate, run | {"seconds": time.perf_counter() - began, "warnings": told})
    if paths:
        result.save(paths[0])
        from invsolve.plots.recovery import plot_recovery  # Matplotlib is slow to import

        plot_recovery(result, paths[1])
    return result


def generate(out: Path, settings: Options) -> None:
    check_writable(out, input_paths(settings))
    with running_on(settings.device) as device:
        case = make_case(None, settings, choose_backend(settings.backend, device))
    assert case.truth is not None
    write_generated(out, case.problem, case.truth, case.recipe)


def _fit_auxiliary(problem: Problem | None, options: ModelOptions, out: PathLike | None, quiet: bool) -> Result:
    if problem is not None:
        raise InputError(f"a problem describes a Poisson equation, and does not apply to the {options.model} model")
    paths = None if out is None else _outputs(Path(out), auxiliary.input_paths(options))
    result = auxiliary.fit_auxiliary(options, quiet)
    if paths:
        result.save(paths[0])
        from invsolve.plots.auxiliary import plot_auxiliary

        plot_auxiliary(result, paths[1])
    return result


def _outputs(out: Path, inputs: list[Path]) -> tuple[Path, Path]:
    check_writable(out, inputs)
    if out.suffix.lower() == ".png":
        raise InputError(f"{out} would be the name of the figure too: give the result a name that ends in .h5")
    check_writable(out.with_suffix(".png"), inputs)
    return out, out.with_suffix(".png")


def _differentiable(model: Poisson, settings: Options) -> Poisson:
    """Only the jax backend differentiates plain sweeps in κ."""
    if model.unknown == "source" or settings.sweeps is None:
        return model
    if settings.backend == "fused":
        raise InputError("the fused backend cannot differentiate plain sweeps in κ: use backend auto or jax")
    return replace(model, method=replace(model.method, backend="jax"))


def _distance_from_converged(model: Poisson, theta: np.ndarray, u: np.ndarray, backend: str) -> float:
    """‖u − u∞‖/‖u∞‖ at the estimate, where u∞ solves the equation."""
    converged = replace(model, method=replace(model.method, sweeps=None, backend=backend))
    solution = np.asarray(jax.jit(Poisson.predict)(converged, theta))
    return float(np.linalg.norm(u - solution) / np.linalg.norm(solution))


def _warn(messages: Iterable[str]) -> list[str]:
    told = list(messages)
    for message in told:
        warnings.warn(message, InvsolveWarning, stacklevel=3)
    return told

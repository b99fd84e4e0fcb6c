"""The maximum-likelihood shape and scale of a gamma distribution."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from invsolve.auxiliary.gamma import Options
from invsolve.auxiliary.gamma.data import read_samples
from invsolve.auxiliary.gamma.model import GammaLikelihood, information, rough_shape
from invsolve.auxiliary.task import Outputs, Report, Task, relative_error, require_memory, stored
from invsolve.errors import InputError

_TOLERANCE = 1e-10
_WORTH_A_WARNING = 1e-4  # rounding in k, relative


def prepare(options: Options) -> Task:
    truth, sample_bytes = None, 8 * options.itemsize
    if options.data is None:
        require_memory(options, sample_bytes * options.n)
        rng = np.random.default_rng(options.seed)
        truth = rng.uniform(1, 5), rng.uniform(0.5, 2)  # k and θ
        samples = rng.gamma(*truth, options.n)
    else:
        samples = read_samples(options.data)
        require_memory(options, sample_bytes * samples.size)
    # In units of the mean, so that the user's own units cost no digits.
    unit = samples.max() * np.mean(samples / samples.max())
    scaled, precision = samples / unit, np.finfo(options.dtype)
    remedy = "use dtype float64" if options.dtype == "float32" else "check them"
    if scaled.min() < precision.tiny:
        span = f"{samples.min():.3g} to {samples.max():.3g}"
        raise InputError(f"the samples run from {span}, more than {options.dtype} can hold: {remedy}")

    def rounding(k: float) -> float:
        """Of the loss and its gradient, whose terms are near k·ln k and cancel."""
        return 2 * float(precision.eps) * (4 + k * (1 + abs(np.log(k))))

    first_k = rough_shape(scaled)
    if rounding(first_k) > 0.5:
        raise InputError(f"the samples are too nearly equal to give k and θ in {options.dtype}: {remedy}")

    def outputs(_: Any, report: Report) -> Outputs:
        k, theta = float(report["k"]), unit * float(report["theta"])
        variances = 1 / (samples.size * information(k))  # of ln k and ln(kθ)
        found = Outputs({"readings": samples.size, "k": k, "theta": theta})
        found.summary |= {"k_std": k * np.sqrt(variances[0]), "theta_std": theta * np.sqrt(variances.sum())}
        found.add("parameters", {"k": k, "theta": theta})
        found.add("data", {"observed": samples}, {"data/sample": np.arange(samples.size)})
        if truth is not None:
            found.add("truth", {"k": truth[0], "theta": truth[1]})
            found.summary["relative_error"] = relative_error((k, theta), truth)
        if (error := 2 * rounding(k)) > _WORTH_A_WARNING:
            advice = f": {remedy}" if options.dtype == "float32" else ""
            found.warnings.append(f"{options.dtype} gives so large a k only to about {error:.0e} of itself{advice}")
        return found

    model, noise = GammaLikelihood.of(scaled, options.dtype), rounding(first_k)
    loss_noise = 4 * (noise + float(precision.eps) * float(np.abs(np.log(scaled)).mean()))
    tolerance, offset = max(_TOLERANCE, float(noise)), float(np.log(unit))

    def start_from(parameters: Mapping[str, np.ndarray]) -> np.ndarray:
        k, theta = (stored(parameters, name, ()) for name in ("k", "theta"))
        return model.step_to(float(k), float(theta / unit))

    return Task(
        model, outputs, start_from, tolerance, loss_noise=float(loss_noise), loss_offset=offset, data=(samples,)
    )

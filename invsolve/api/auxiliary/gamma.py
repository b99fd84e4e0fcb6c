"""The maximum-likelihood shape and scale of a gamma distribution."""

from collections.abc import Mapping

import numpy as np

from invsolve.api.auxiliary.case import Case, Findings, relative_error, stored
from invsolve.errors import InputError
from invsolve.inference.descent import Point
from invsolve.inference.optimizers import make_optimizer
from invsolve.inference.training import Training
from invsolve.io.samples import read_samples
from invsolve.models.gamma import GammaLikelihood, information, rough_shape
from invsolve.parallel.memory import device_bytes
from invsolve.problem.auxiliary import GammaOptions
from invsolve.problem.footprint import require_room_for_model
from invsolve.synthetic.gamma import draw_samples

_TOLERANCE = 1e-10
_WORTH_A_WARNING = 1e-4  # rounding in k, relative


def prepare(options: GammaOptions) -> Case:
    truth = None
    if options.data is None:
        require_room_for_model(options, options.n, device_bytes())
        truth, samples = draw_samples(options.n, np.random.default_rng(options.seed))
    else:
        samples = read_samples(options.data)
        require_room_for_model(options, samples.size, device_bytes())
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

    def findings(point: Point) -> Findings:
        k, theta = float(point.report["k"]), unit * float(point.report["theta"])
        variances = 1 / (samples.size * information(k))  # of ln k and ln(kθ)
        summary = {"readings": samples.size, "k": k, "theta": theta}
        summary |= {"k_std": k * np.sqrt(variances[0]), "theta_std": theta * np.sqrt(variances.sum())}
        arrays = {"parameters/k": np.array(k), "parameters/theta": np.array(theta)}
        arrays |= {"data/sample": np.arange(samples.size), "data/observed": samples}
        if truth is not None:
            arrays |= {"truth/k": np.array(truth[0]), "truth/theta": np.array(truth[1])}
            summary["relative_error"] = relative_error((k, theta), truth)
        blur = 2 * rounding(k)
        caution = f"{options.dtype} gives so large a k only to about {blur:.0e} of itself"
        if options.dtype == "float32":
            caution += f": {remedy}"
        dimensions = {"data/observed": ("data/sample",)}
        return Findings(arrays, summary, dimensions, cautions=[caution] if blur > _WORTH_A_WARNING else [])

    model, noise = GammaLikelihood.of(scaled, options.dtype), rounding(first_k)
    loss_noise = 4 * (noise + float(precision.eps) * float(np.abs(np.log(scaled)).mean()))
    tolerance = max(_TOLERANCE, float(noise))
    training = Training(model, make_optimizer(options.optimizer), loss_noise=float(loss_noise), tolerance=tolerance)

    def start_from(parameters: Mapping[str, np.ndarray]) -> np.ndarray:
        k, theta = (stored(parameters, name, ()) for name in ("k", "theta"))
        return model.step_to(float(k), float(theta / unit))

    return Case(training, findings, start_from, loss_offset=float(np.log(unit)), data=(samples,))

"""The steady 2D Reynolds-averaged equations with Boussinesq buoyancy, in non-dimensional form."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from invsolve.auxiliary.precision import in_one_precision
from invsolve.errors import InputError
from invsolve.problem.checks import describe_shape, require_finite

FIELDS = ("U", "V", "T", "uu", "uv", "vv", "ut", "vt", "P")
OBSERVED, MEAN_FLOW = FIELDS[:8], FIELDS[:3]
EQUATIONS = ("continuity", "x_momentum", "y_momentum", "temperature")
VISCOSITY, DIFFUSIVITY, BUOYANCY = 0.01, 0.014, 0.5

Fields = Callable[[Float[Array, "points 2"]], Mapping[str, Float[Array, " points"]]]


def flow_residuals(
    fields: Fields,
    points: ArrayLike,
    *,
    viscosity: float = VISCOSITY,
    diffusivity: float = DIFFUSIVITY,
    buoyancy: float = BUOYANCY,
) -> Float[Array, "4 points"]:
    """The residuals of continuity, x momentum, y momentum and temperature at `points`, whose rows are (x, y).

    `fields` maps such rows to a dict of U, V, T, uu, uv, vv, ut, vt and P, each with one number a
    point, which depends on that point alone. T is Θ, `ut` is u′θ′, and y points up.

    >>> at_rest = lambda xy: dict.fromkeys("U V T uu uv vv ut vt P".split(), 0 * xy[:, 0])
    >>> float(abs(flow_residuals(at_rest, jnp.ones((5, 2)))).max())
    0.0
    """
    viscosity, diffusivity = require_finite("viscosity", viscosity), require_finite("diffusivity", diffusivity)
    buoyancy = require_finite("buoyancy", buoyancy)
    (points,) = in_one_precision(points=points)
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(f"points must have a row (x, y) for each point, but is {describe_shape(points.shape)}")

    def along(axis: int) -> tuple[dict[str, Array], ...]:
        # One direction for all points at once: no point is indexed, and no Jacobian is formed.
        direction = jnp.zeros_like(points).at[:, axis].set(1)

        def with_slopes(points: Array) -> tuple[dict[str, Array], dict[str, Array]]:
            return jax.jvp(lambda points: _checked(fields(points), points), (points,), (direction,))

        (values, slopes), (_, curvatures) = jax.jvp(with_slopes, (points,), (direction,))
        return values, slopes, curvatures

    (f, dx, dxx), (_, dy, dyy) = along(0), along(1)

    def transport(name: str, x_flux: str, y_flux: str, diffusion: float) -> Array:
        advection = f["U"] * dx[name] + f["V"] * dy[name]
        return advection + dx[x_flux] + dy[y_flux] - diffusion * (dxx[name] + dyy[name])

    return jnp.stack(
        [
            dx["U"] + dy["V"],
            transport("U", "uu", "uv", viscosity) + dx["P"],
            transport("V", "uv", "vv", viscosity) + dy["P"] - buoyancy * f["T"],
            transport("T", "ut", "vt", diffusivity),
        ]
    )


def _checked(values: Mapping[str, Array], points: Array) -> dict[str, Array]:
    for name in FIELDS:
        if name not in values or jnp.shape(values[name]) != points.shape[:1]:
            raise InputError(f"fields must return {name!r}, with one number for each point")
    arrays = in_one_precision(points=points, **{name: values[name] for name in FIELDS})
    return dict(zip(FIELDS, arrays[1:], strict=True))

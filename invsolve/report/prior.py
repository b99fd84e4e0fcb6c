"""The prior that a fit used, as its summary states it."""

import json
from dataclasses import asdict
from typing import Any

from invsolve.problem.prior import Prior


def prior_summary(given: Prior, used: Prior, chosen_sigma: float | None) -> dict[str, Any]:
    """The prior in full, which keys of it were chosen, and the lines that state those choices in a problem file."""
    prior = {key: value for key, value in asdict(used).items() if value is not None}
    chosen = [key for key in prior if getattr(given, key) is None and key not in ("kind", "smoothness")]
    lines = ["[prior]", *(f"{key} = {_as_toml(value)}" for key, value in prior.items())]
    if chosen_sigma is not None:
        chosen.append("sigma")
        lines = [f"sigma = {_as_toml(chosen_sigma)}  # under [data]", "", *lines]
    return {"prior": prior, "weight": used.weight, "chosen": chosen, "prior_toml": "\n".join(lines)}


def _as_toml(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return repr(float(f"{value:.6g}")) if isinstance(value, float) else json.dumps(value)

"""How well the samples and flows were fitted, and what looks wrong with them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from invsolve.inference.estimate import Estimate
from invsolve.parallel.sharding import placed
from invsolve.physics.inversion import Inversion, uniform
from invsolve.problem.further import by_kind, is_logarithmic, sampled_field
from invsolve.problem.problem import Problem, further_of, prior_of
from invsolve.problem.rows import Rows
from invsolve.report.residuals import outliers

_MOST_LISTED = 1000
_CLEAR, _MISSED = 2, 4  # sigmas
_LEAST_SHARE = 0.2  # of a measured flow: ground that varies may well reverse one that is less
_FAR_FACTOR = 30  # between the samples and another estimate of the field's level


def further_summary(problem: Problem, columns: dict[str, np.ndarray], used: np.ndarray) -> dict[str, Any]:
    """From columns over all the readings. Where there is none of u, the readings and chi² of the run are these."""
    observed, predicted, sigma = (columns[key] for key in ("observed", "predicted", "sigma"))
    places, errors = by_kind(problem, len(used)), predicted - observed

    def statistics(own: slice) -> dict[str, Any]:
        misses, sigmas = errors[own][used[own]], sigma[own][used[own]]
        chi2, square = (np.sum(each**2) / (len(each) or math.nan) for each in (misses / sigmas, misses))
        return {"readings": len(misses), "chi2": chi2, "rms": np.sqrt(square)}

    summary: dict[str, Any] = {key: statistics(places[key]) for key in further_of(problem)}
    if flows := further_of(problem).get("flows"):
        own = places["flows"]
        listed = {"name": flows["name"], "experiment": flows.labels(), "held_out": ~used[own]}
        listed |= {"observed": observed[own], "predicted": predicted[own]}
        rows = range(min(len(flows.lines), _MOST_LISTED))
        summary["flows"]["by_flow"] = [{key: values[row] for key, values in listed.items()} for row in rows]
    if summary and not places["data"].stop:
        summary |= {key: statistics(slice(None))[key] for key in ("readings", "chi2")} | {"sigma": None}
    return summary


def about_the_further(problem: Problem, inversion: Inversion, estimate: Estimate, leverage: np.ndarray) -> list[str]:
    """After a fit: the likeliest causes of any disagreement, or else the rows that disagree."""
    causes, misses = list[str](), list[str]()
    for key, rows in further_of(problem).items():
        own = by_kind(problem, len(leverage))[key]
        observed, predicted = inversion.posed.data.value[own], np.asarray(estimate.response.predicted)[own]
        residuals, weight = (predicted - observed) / estimate.sigma[own], estimate.weight[own]
        is_missed = np.isin(rows.lines, [entry["row"] for entry in outliers(rows, residuals, leverage[own], weight)])
        is_missed |= (weight > 0) & (np.abs(residuals) > _MISSED)
        if is_missed.any():
            what = "sign (positive into the domain)" if key == "flows" else "value"
            remedy = f"check the {what} and the units, and that sigma allows for the model's error too"
            misses.append(f"{rows.place(is_missed)}: the other readings do not bear this out; {remedy}")
        if key == "samples":
            causes += list(_about_the_level(problem, inversion, rows))[:1]
        else:  # the fit may have bent the ground until the flow turned round
            start = uniform(problem, {name: guess.theta for name, guess in inversion.start.items()})
            at_first = np.asarray(inversion.posed.forward.solve(placed(start)).predicted)[own]
            is_telling = is_missed | (np.abs(at_first) > _LEAST_SHARE * np.abs(observed))
            causes += about_the_directions(rows, np.where(is_telling & (at_first * observed < 0), at_first, predicted))
    return causes or misses


def about_the_directions(flows: Rows, modelled: np.ndarray) -> Iterator[str]:
    value = flows.get("value", 0 * modelled)
    if (is_opposed := (value * modelled < 0) & (np.abs(value) > _CLEAR * flows.get("sigma", 0))).any():
        yield (
            f"{flows.place(is_opposed)}: the flow has the opposite sign to the model's. It counts as positive into the "
            "domain, so what a river gains from it, or a spring discharges, is negative"
        )


def _about_the_level(problem: Problem, inversion: Inversion, samples: Rows) -> Iterator[str]:
    """Beside the prior's median, or else what the readings of u suggest."""
    name, comparison = sampled_field(problem), inversion.comparison
    if not is_logarithmic(problem, "samples"):
        return
    usual, suggested = float(np.exp(np.median(np.log(samples["value"])))), inversion.start[name].matched
    if comparison and comparison.uniform.line:  # if it is vague, any larger κ would do
        suggested = max(comparison.uniform.theta, math.log(usual) if comparison.is_vague else -math.inf)
    median = prior_of(problem, name).median
    others = {"the readings of u suggest about": suggested, "the prior's median is": median and math.log(median)}
    for source, theta in others.items():
        if theta is not None and abs(math.log(usual) - theta) > math.log(_FAR_FACTOR):
            cause = "check their units, and in 2D multiply a hydraulic conductivity by the thickness"
            if min(abs(usual * base - theta) for base in (1, math.log(10))) < math.log(_FAR_FACTOR) / 2:
                cause = f"if they are logarithms, give the {name} itself; if not, {cause}"
            yield f"{samples.origin}: the samples are about {usual:.2g}, but {source} {math.exp(theta):.2g}; {cause}"

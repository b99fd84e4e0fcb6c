"""The epidemic model's figure: the path of an outbreak, and the policy."""

from matplotlib.figure import Figure

from invsolve.auxiliary.panels import BLUE, GREEN, ORANGE, UNIT_SQUARE, draw_history, draw_map, panels
from invsolve.io.result import Result
from invsolve.plots.figure import about_zero


def draw(result: Result) -> tuple[Figure, str]:
    arrays, summary = result.arrays, result.summary
    figure, (shares, infected, spending, policy, error, history) = panels(2, 3)
    week, s, i, r = (arrays[f"path/{name}"] for name in ("week", "S", "I", "R"))

    for label, values, colour in (("susceptible", s, BLUE), ("infected", i, ORANGE), ("recovered", r, GREEN)):
        shares.plot(week, 100 * values, color=colour, label=label)
    shares.set(title="The epidemic's path", ylabel="% of the first population")
    infected.plot(week, 100 * i, color=ORANGE, label="infected")
    infected.plot(week, 100 * (1 - s - i - r), color="0.2", label="dead")
    infected.set(title="Infected and dead", ylabel="% of the first population")
    spending.plot(week, arrays["path/consumption"], color=BLUE, label="networks")
    spending.plot(week, arrays["path/reference"], "--", color="0.2", label="grid solution")
    spending.set(title="A susceptible person's consumption", ylabel="c")
    for axes in (shares, infected, spending):
        axes.set_xlabel("week")
        axes.legend(frameon=False)

    consumption = arrays["policy/consumption"]
    draw_map(policy, "The policy c, where R = 1 − S − I", consumption, "SI", extent=UNIT_SQUARE)
    policy.plot(s, i, color=ORANGE, label="the path")
    policy.legend(frameon=False)
    percent = 100 * (consumption / arrays["policy/reference"] - 1)
    title = f"% off the grid solution (RMS {summary['relative_error']:.2%})"
    draw_map(error, title, percent, "SI", extent=UNIT_SQUARE, **about_zero(percent))
    draw_history(history, result)
    residuals = f"RMS residuals {summary['euler_rms']:.2g} (Euler) and {summary['bellman_rms']:.2g} (Bellman)"
    return figure, f"Economic SIR model, {summary['form']} form: {residuals}"

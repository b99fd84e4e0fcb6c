"""The figure of a transient result."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.colors import LogNorm

from invsolve.outputs import plot_result
from invsolve.plots.design import plot_design
from invsolve.plots.series import log_derivative, periods, series_of
from tests.plots.test_problems import MARKUP, panels
from tests.plots.theis import S, T, result_of, survey

TIMES = np.geomspace(10, 1e4, 12)


def stepped(sensors, times):
    """Up, further up, down and off."""
    wells, points = survey(1, sensors, times)
    steps = {"rate": [-0.01, -0.02, -0.015], "start": [0, 1e4, 2e4], "stop": [1e4, 2e4, 3e4]}
    return {name: np.array(steps.get(name, np.repeat(wells.get(name), 3))) for name in wells | steps}, points


def texts(part):
    return [text.get_text() for text in part.texts]


def test_the_derivative_is_that_of_theis():
    (series,) = series_of(result_of(*survey(1, 1, np.geomspace(1e5, 10, 60))))
    time, observed, predicted = log_derivative(series, *next(periods(series)))
    exact = 0.01 / (4 * np.pi * T) * np.exp(-(series.distance**2) * S / (4 * T * time))
    assert np.isnan(observed).sum() == 4  # two at either end have no window
    np.testing.assert_allclose([observed[2:-2], predicted[2:-2]], [exact[2:-2]] * 2, atol=0.01 * exact.max())


def test_a_noisy_logger_gives_one_plateau_in_every_step_and_in_recovery():
    (series,) = series_of(result_of(*stepped(1, np.arange(0, 5e4, 2.0)), noise=0.002))
    assert [series.time[rows][-1] for _, rows in periods(series)] == [1e4, 2e4, 3e4, 49998]
    for number, rows in periods(series):
        time, observed, _ = log_derivative(series, number, rows)
        late = observed[(time > 500) & (time < 1500)]
        np.testing.assert_allclose(late, np.full(max(len(late), 8), 0.01 / (4 * np.pi * T)), rtol=0.1)


def test_uniform_unknowns_are_written_and_every_reading_is_drawn(drawn):
    wells, points = stepped(2, np.arange(-200, 4e4, 200.0))
    result = result_of(wells, points, noise=0.01)
    late = {name: result.arrays[name] + 1e6 for name in ("data/time", "problem/wells/start", "problem/wells/stop")}
    plot_result(replace(result, arrays=result.arrays | late), None)
    assert panels(drawn[0]) == ["Drawdown", "After each change of rate", "Logarithmic derivative"]
    assert "transmissivity T = 0.02 (95%: 0.01 to 0.04)" in texts(drawn[0])[0]
    whole, later, _ = drawn[0].axes
    marked = np.vstack([line.get_xydata() for line in whole.lines if line.get_linestyle() == "None"])
    expected = zip(np.maximum(points["time"], 0), result.arrays["data/observed"], strict=True)
    assert sorted(map(tuple, marked[~np.isnan(marked[:, 0])])) == sorted(expected)
    assert "4 from before the start" in texts(whole)[0] and {"step 2", "off"} <= set(texts(later))


def test_of_a_meters_many_steps_the_largest_are_drawn(drawn):
    wells, points = survey(1, 1, np.arange(30, 9e3, 30.0))
    steps = {
        "rate": -0.01 - 1e-4 * (np.arange(99) % 3),
        "start": 60.0 * np.arange(99),
        "stop": 60.0 * np.arange(1, 100),
    }
    plot_result(result_of({name: np.repeat(values, 99) for name, values in wells.items()} | steps, points), None)
    whole, later, _ = drawn[0].axes
    dotted = [segment[0, 0] for segment in whole.collections[0].get_segments()]
    assert len(dotted) == 12 and 5940 in dotted and "the 12 largest of 99" in texts(later)


def test_fields_are_mapped_in_their_own_units_and_names_stay_text(drawn):
    wells, points = survey(2, 3, TIMES)
    wells["name"], points["name"] = np.array([MARKUP, "W1"]), np.char.replace(points["name"], "P0", MARKUP)
    result = result_of(wells, points, fields=["storage"])
    result.arrays["data/held_out"] = points["experiment"] == "W1"
    plot_result(result, None)
    curves = ["Test W0", "Test W1 (held out)", *["Logarithmic derivative"] * 2]
    assert panels(drawn[0]) == [*curves, "Storativity S", "Uncertainty of S"]
    storage, std = (axes.images[0] for axes in drawn[0].axes[4:])
    assert isinstance(storage.norm, LogNorm) and sorted(texts(storage.axes)) == [MARKUP, MARKUP, "P1", "P2", "W1"]
    np.testing.assert_array_equal(storage.get_array(), result.arrays["storage"])
    np.testing.assert_array_equal(std.get_array(), np.exp(result.arrays["storage_std"]))


def test_a_forecast_of_levels_needs_no_readings(drawn):
    result = result_of(*survey(1, 1, TIMES))
    levels = {"data/predicted": 90 - result.arrays["data/predicted"], "data/observed": np.full(len(TIMES), np.nan)}
    summary, settings = result.summary | {"command": "forward"}, result.settings | {"quantity": "value"}
    plot_result(replace(result, arrays=result.arrays | levels, summary=summary, settings=settings), None)
    assert panels(drawn[0]) == ["Level", "Logarithmic derivative", "Contours of u, at the end"]
    assert np.nanmax(drawn[0].axes[1].lines[1].get_ydata()) == pytest.approx(0.01 / (4 * np.pi * T), rel=0.02)


@pytest.mark.parametrize("fields", [[], ["storage"]])
def test_a_design_maps_the_fields_and_states_the_numbers(drawn, fields):
    result = result_of(*survey(1, 2, TIMES), fields=fields)
    result.arrays["theta_std"][:] = 0.5
    stds = {"coefficient": result.arrays["theta_std"] / 2, "storage": result.arrays["storage_std"] / 3}
    plot_design(result, {"x": np.array([9.0]), "y": np.array([600.0])}, 0.8, stds, None, of_forecast=True)
    assert drawn[0].get_suptitle().endswith("80.0% of the forecast's variance")
    assert panels(drawn[0]) == (["Uncertainty of S now", "With the new sensors"] if fields else ["The new sensors"])
    assert "std of ln T: from 0.5 to 0.25" in texts(drawn[0])[0]
    plan = drawn[0].axes[-1]
    assert plan.viewLim.contains(9, 600) and plan.viewLim.width == pytest.approx(plan.viewLim.height)
    if fields:
        np.testing.assert_array_equal(drawn[0].axes[1].images[0].get_array(), np.exp(stds["storage"]))


@pytest.mark.slow
def test_of_many_tests_the_worst_are_drawn_and_the_rest_counted(drawn):
    wells, points = survey(20, 10, TIMES)
    result = result_of(wells, points, noise=0.001)
    result.arrays["data/observed"][points["experiment"] == "W19"] += 0.01
    plot_result(result, None)
    assert "Test W19" in panels(drawn[0]) and "12 of 20 tests" in "".join(texts(drawn[0]))

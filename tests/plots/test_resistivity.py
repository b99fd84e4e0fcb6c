"""The figures of a resistivity survey."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from invsolve import Data, Equation, Grid, Problem, forward
from invsolve.outputs import plot_result
from invsolve.plots.layout import plot_layout
from invsolve.plots.resistivity.pseudosection import pseudo_depths, pseudo_positions, tiles
from invsolve.plots.resistivity.section import _resistivity, ground_of
from invsolve.problem.resistivity.survey import from_columns
from tests.plots.electrodes import HILL, WENNER, X, area, boreholes, columns, line, result_of
from tests.plots.test_problems import MARKUP, panels

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
MEASURED, PREDICTED = "Measured apparent resistivity", "Predicted apparent resistivity"
MISFIT = "Misfit: predicted / measured − 1"


def colour_at(axes, *place):
    canvas = FigureCanvasAgg(axes.figure)
    canvas.draw()
    column, row = axes.transData.transform(place).astype(int)
    return np.asarray(canvas.buffer_rgba())[-1 - row, column] / 255


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize(
    ("reading", "depth", "x"),
    [  # the depths, in spacings, are those that Edwards (1977) tabulates
        ((1, 4, 2, 3), 0.519, 1.5),  # Wenner
        ((2, 1, 3, 4), 0.416, 1.5),  # dipole-dipole, n = 1
        ((2, 1, 8, 9), 1.730, 4),  # and 6
        ((1, 8, 4, 5), 1.318, 3.5),  # Wenner-Schlumberger, n = 3
        ((1, 0, 3, 4), 0.925, 1.2),  # pole-dipole, n = 2
        ((0, 1, 2, 0), 0.866, 0.5),  # pole-pole
    ],
)
def test_a_reading_stands_at_its_median_depth_of_investigation(reading, depth, x):
    survey = from_columns(columns([reading]))
    assert pseudo_depths(survey) / 2 == pytest.approx([depth], abs=1e-3)
    assert pseudo_positions(survey) / 2 == pytest.approx([x])


def test_a_gradient_array_stands_between_its_potential_electrodes():
    m = np.arange(2, 15)
    x = pseudo_positions(from_columns(columns([(1, 16, each, each + 1) for each in m])))
    assert ((X[m - 1] < x) & (x < X[m])).all()


def test_mixed_and_reciprocal_readings_all_show():
    dipoles = [(i + 1, i, i + n + 1, i + n + 2) for n in range(1, 7) for i in range(1, 15 - n)]
    readings = (
        WENNER + dipoles + [(m, n, a, b) for a, b, m, n in dipoles] + [(i, 0, i + 1, i + 2) for i in range(1, 15)]
    )
    corners = tiles(from_columns(columns(readings)))
    low, high = corners.min(axis=1), corners.max(axis=1)
    assert (high - low > [0.3, 0.05]).all()
    overlap = (np.minimum(high, high[:, None]) - np.maximum(low, low[:, None])).min(axis=-1) > 1e-9
    assert np.array_equal(overlap, np.eye(len(readings)))


def test_a_hill_does_not_break_up_the_levels():
    angle = np.linspace(-0.7, 0.7, 16)
    corners = tiles(from_columns(columns(WENNER, 20 * np.sin(angle), z=20 * np.cos(angle))))
    assert len(np.unique(corners[:, 0, 1])) == 4


def test_the_section_lies_under_its_ground_and_fades_with_depth():
    axes = Figure(figsize=(10, 5)).subplots()
    result = result_of(line(), resistivity=lambda x, depth: np.where(depth > 3.5, 1e6, np.where(x < 15, 10, 1000)))
    (field := _resistivity(ground_of(result), result)).draw_section(0, (), axes)
    scale = field.scale
    assert scale.get_clim() == pytest.approx((10, 1000))  # the deep cells are not trusted
    hill = np.interp(7.2, X, HILL)
    np.testing.assert_allclose(colour_at(axes, 7.2, hill - 0.3), scale.to_rgba(10), atol=0.01)
    np.testing.assert_array_equal(colour_at(axes, 7.2, hill + 0.3), 1)
    np.testing.assert_allclose(colour_at(axes, 25, 99.5), scale.to_rgba(1000), atol=0.01)
    assert (colour_at(axes, 12, 96) > 0.85).all()
    surface, electrodes, trusted = (each.get_xydata() for each in axes.lines)
    np.testing.assert_allclose(electrodes, np.column_stack([X, HILL]))
    np.testing.assert_allclose(surface[:, 1], np.interp(surface[:, 0], X, HILL))
    np.testing.assert_allclose(trusted[:, 1], np.interp(trusted[:, 0], X, HILL) - 3)
    assert trusted[[0, -1], 0] == pytest.approx([7.5, 22.5])


def test_a_line_has_pseudosections_on_one_scale_with_its_odd_readings_marked(drawn):
    order = np.arange(len(WENNER))
    observed = np.where(order == 2, -80.0, 80 + order)
    flags = {"held_out": order % 5 == 4, "weight": np.where(order == 2, 0.1, 0.9)}
    result = result_of(line(), observed=observed, predicted=2.0 * (80 + order), **flags)
    plot_result(replace(result, settings={**result.settings, "title": MARKUP}), None)
    assert panels(drawn[0]) == ["Resistivity", "Error bar (1σ)", MEASURED, PREDICTED, MISFIT]
    assert legend(drawn[0]) == ["electrodes", "trusted depth", "negative", "held out", "discounted"]
    section, _, measured, predicted, misfit = drawn[0].axes
    assert measured.child_axes[0].get_ylim() == predicted.child_axes[0].get_ylim()
    assert section.get_xlim() == measured.get_xlim() == misfit.get_xlim()
    assert [len(each.get_xdata()) for each in (*measured.lines, *predicted.lines, *misfit.lines)] == [1, 6, 1]
    assert measured.lines[0].get_xdata() == pytest.approx([7], abs=0.1)
    red, _, blue, _ = colour_at(misfit, 15, 2)
    assert red > blue  # too much is predicted


@pytest.mark.parametrize(
    ("depth", "note"),
    [(3.0, "depth of 3 m. "), (0.0, "No depth"), (None, "nothing is faded")],
)
def test_the_figure_says_how_deep_it_holds(drawn, depth, note):
    result = result_of(line(z=0 * X), Grid(nx=38, ny=10, x=(-4, 34), y=(-15, 0)))
    dropped = ("variance_reduction", "theta_std") if depth is None else ()
    arrays = {name: values for name, values in result.arrays.items() if name not in dropped}
    plot_result(replace(result, arrays=arrays, summary={**result.summary, "trusted_depth": depth}), None)
    assert any(note in text.get_text() for text in drawn[0].texts)


def test_boreholes_get_charts_in_place_of_pseudosections(drawn):
    plot_result(result_of(boreholes(), Grid(nx=12, ny=20, x=(-1, 5), y=(-10, 0))), None)
    assert panels(drawn[0]) == ["Resistivity", "Error bar (1σ)", "Apparent resistivity", MISFIT]
    assert legend(drawn[0]) == ["buried electrodes", "trusted depth"]
    np.testing.assert_allclose(drawn[0].axes[3].lines[1].get_ydata(), 2)


def test_a_volume_is_cut_through_its_anomaly_and_sliced_under_its_slope(drawn):
    def resistivity(x, y, depth):
        return np.where(depth > 1, 100, 10) * np.where(np.hypot(x - 500010, y - 5400002) < 1, 1000, 1)

    grid = Grid(nx=18, ny=12, nz=60, x=(499998, 500016), y=(5399998, 5400010), z=(44, 53))
    plot_result(result_of(area(), grid, resistivity), None)
    slices = [f"Resistivity at a depth of {depth} m" for depth in (0.45, 1.4, 2.4)]
    sections = ["Resistivity at y = 5400002 m", "Resistivity at x = 500010 m", "Error bar (1σ) at y = 5400002 m"]
    assert panels(drawn[0]) == [*slices, *sections, "Apparent resistivity", MISFIT]
    shallow, deeper = ([colour_at(axes, x, 5400007) for x in (500001, 500013)] for axes in drawn[0].axes[:2])
    np.testing.assert_allclose(*shallow, atol=0.03)
    np.testing.assert_allclose(*deeper, atol=0.03)
    assert np.abs(shallow[0] - deeper[0]).max() > 0.2


@pytest.mark.parametrize(
    ("table", "titles"),
    [
        (line(), ["Electrodes and grid"]),
        (line(r=np.ones(len(WENNER))), ["Electrodes and grid", MEASURED]),
        (boreholes() | {"r": 1.0}, ["Electrodes and grid", MEASURED]),
        (area() | {"rhoa": 9.0}, ["Electrodes and grid, from above", "Electrodes and grid at y = 5400004 m", MEASURED]),
    ],
)
def test_check_draws_a_survey_before_any_fit(drawn, table, titles):
    plot_layout(Problem(equation=Equation(coefficient="unknown"), data=Data(survey=table)), None)
    assert panels(drawn[0]) == titles


def test_a_forward_solve_of_a_scheme_draws_what_it_predicts(drawn):
    plot_result(forward(Problem(equation=Equation(coefficient=0.01), data=Data(survey=columns(WENNER)))), None)
    assert panels(drawn[0]) == ["Resistivity", PREDICTED]
    for axes in drawn[0].axes:
        assert axes.child_axes[0].get_ylim() == pytest.approx((91, 110), rel=0.02)

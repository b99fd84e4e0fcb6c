"""The figures of `check`, `forward` and a fit to points."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from invsolve import Data, Equation, Grid, Problem, forward, load_problem
from invsolve.outputs import plot_result
from invsolve.plots import figure as drawing
from invsolve.plots.colours import suited
from invsolve.plots.layout import plot_layout
from invsolve.plots.maps import Map, Marks
from tests.problem.surveys import everything, in_other_units, write

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
MARKUP = r"$\nosuch{$"
AGREEMENT = "Observed against predicted"


def panels(figure):
    """Their titles, once they are seen to stay apart and on the page."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [part.get_tightbbox(renderer) for part in (*figure.axes, *figure.legends, *figure.texts)]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    return [axes.get_title() for axes in figure.axes]


def test_the_layout_shows_every_feature_at_its_map_coordinates(drawn, tmp_path):
    problem = in_other_units(everything(), origin=(500000.0, 5400000.0)) | {"title": 30 * MARKUP}
    plot_layout(load_problem(write(problem, tmp_path)), None)
    assert panels(drawn[0]) == ["Domain (grey: inactive)", "Coefficient κ", "Source f"]
    legend = [text.get_text() for text in drawn[0].legends[0].get_texts()]
    assert legend == ["fixed cells", "leaks", "wells", "sensors", "u = 12", "flux -0.02", "u = 10", "no flow"]
    domain, wells = drawn[0].axes[0], problem["equation"]["wells"]
    assert domain.bbox.width / domain.bbox.height == pytest.approx(130 / 70)
    assert domain.images[0].get_extent() == pytest.approx([499970, 500100, 5400010, 5400080], abs=1e-6)
    assert set(map(tuple, domain.lines[2].get_xydata())) == set(zip(wells["x"], wells["y"], strict=True))


def test_the_layout_marks_the_samples_of_a_problem_that_has_no_points(drawn):
    data = Data(samples={"x": [0.2, 0.7], "y": [0.3, 0.6], "value": [2.0, 5.0], "sigma": 0.1, "name": ["A", "B"]})
    plot_layout(Problem(grid=Grid(nx=8, ny=6), equation=Equation(coefficient="unknown"), data=data), None)
    (domain,) = drawn[0].axes
    assert domain.lines[0].get_xydata().tolist() == [[0.2, 0.3], [0.7, 0.6]]
    assert [text.get_text() for text in domain.texts] == ["A", "B"]


def test_a_fit_to_points_and_a_forward_solve_keep_labels_as_text(drawn, tmp_path):
    problem = everything()
    points = problem["data"]["points"]
    for table in (problem["equation"]["wells"], points):
        table["experiment"] = [name.replace("north", MARKUP) for name in table["experiment"]]
    problem["data"]["sigma"], points["value"] = 0.1, np.ones(len(points["x"]))
    result = forward(write(problem, tmp_path))
    plot_result(result, None)
    assert panels(drawn[0]) == [
        f"Contours of u in {MARKUP}",
        "Contours of u in 007",
        "Coefficient κ",
        "Source f",
        AGREEMENT,
    ]

    theta, history = (
        np.log(result.arrays["coefficient"]),
        {"history/loss": np.array([900, 40]), "history/step": np.arange(2)},
    )
    summary = result.summary | {"command": "fit", "unknown": "coefficient"}
    arrays = result.arrays | history | {"theta": theta, "theta_std": np.abs(theta)}
    settings = result.settings | {"unknowns": ["coefficient"]}
    plot_result(replace(result, arrays=arrays, summary=summary, settings=settings), None)
    maps = ["Coefficient κ", "Uncertainty of κ", f"Contours of u in {MARKUP}"]
    assert panels(drawn[1]) == [*maps, AGREEMENT, "Residuals", "Loss history"]


def test_slices_pass_through_what_a_3d_field_holds(drawn):
    grid, values = Grid(nx=6, ny=5, nz=8, x=(0, 600), y=(0, 500), z=(-8, 0)), np.zeros((8, 5, 6))
    values += np.arange(8)[:, None, None]
    values[7, 1, 2], values[0, 1, 4], values[3] = 20, 9, np.nan
    drawing.draw_figure(grid, "Slices", [Map("f", "f", values, suited(values))], [], None)
    assert panels(drawn[0]) == ["f, z = -0.5", "f, z = -7.5", "f, y = 150"]
    assert "stretched" in drawn[0].axes[2].get_ylabel()
    np.testing.assert_array_equal(drawn[0].axes[2].images[0].get_array().filled(np.nan), values[:, 1])


def test_slices_pass_through_the_marks_in_focus(drawn):
    grid = Grid(nx=10, ny=10, nz=10, x=(0, 10), y=(0, 10), z=(0, 10))
    places = {"x": np.full(4, 5.0), "y": np.array([1.4, 2.4, 3.4, 8.4]), "z": np.array([0.6, 0.7, 2.6, 9.6])}
    marks = Marks("new", places, {"marker": "*"})
    drawing.draw_figure(grid, "Plan", [Map("θ", None, np.zeros(grid.shape), {}, [marks])], [], None, marks)
    assert panels(drawn[0]) == ["θ, z = 2.5", "θ, z = 0.5", "θ, y = 8.5"]


@pytest.mark.parametrize("depths", [None, [-9, -2, -1, 0]])
def test_graded_cells_are_drawn_where_they_lie(depths, drawn):
    x, y = 5e5 + np.array([0, 60, 90, 100]), 54e5 + np.array([0, 5, 15, 30, 50])
    grid = Grid(x_edges=x, y_edges=y, z_edges=depths)
    values = np.broadcast_to(np.arange(12.0).reshape(4, 3), grid.shape)
    drawing.draw_figure(grid, "Graded", [Map("f", "f", values, {"cmap": "gray"})], [], None)
    canvas, axes = FigureCanvasAgg(drawn[0]), drawn[0].axes[0]
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, 0]
    assert axes.bbox.width / axes.bbox.height == pytest.approx(2)
    for row, column in np.ndindex(4, 3):
        for corner in ((x[column] + 1, y[row] + 1), (x[column + 1] - 1, y[row + 1] - 1)):
            across, up = axes.transData.transform(corner).astype(int)
            assert pixels[up, across] == pytest.approx(255 * (3 * row + column) / 11, abs=2)


def test_many_names_are_thinned_and_counted(drawn):
    places = dict(zip("xy", np.random.default_rng(0).random((2, 300)), strict=True))
    marks = Marks("sensors", places | {"name": np.array([f"Piezometer north {n}" for n in range(300)])}, {})
    drawing.draw_figure(Grid(nx=2, ny=2), "Names", [Map("θ", None, np.eye(2), {}, [marks])], [], None)
    *names, note = drawn[0].axes[0].texts
    boxes = [name.get_window_extent(FigureCanvasAgg(drawn[0]).get_renderer()) for name in names]
    assert len(names) > 10 and not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert note.get_text() == f"no room for {300 - len(names)} names" and names[0].get_text() == "Piezom…north 0"

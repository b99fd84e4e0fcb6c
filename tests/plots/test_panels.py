"""Panels alone: what they show, their names, and their files."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import LogNorm

from invsolve import Grid, InputError, load_result, plot
from invsolve.cli import main
from tests.plots import electrodes
from tests.plots.test_problems import MARKUP, panels
from tests.plots.theis import result_of, survey
from tests.results.test_released_formats import FORMAT_1

UTM = Grid(nx=30, ny=20, x=(500000, 500300), y=(5700000, 5700200))


def steady(grid=UTM, tests=2, sensors=5, **arrays):
    """A fit's result, made up. u is a plane that rises by 1 in 100 eastward."""
    wells, points = survey(tests, sensors, [1e4])
    result = result_of(wells, points, noise=0.01, fields=["coefficient"], grid=grid)
    found = {name: values for name, values in result.arrays.items() if name not in ("data/time", "storage")}
    del found["storage_std"]
    for axis, table in ((axis, table) for axis in "xy" for table in ("data", "problem/wells")):
        found[f"{table}/{axis}"] = found[f"{table}/{axis}"] * 2 + np.mean(getattr(grid, axis))
    plane = np.broadcast_to((grid.coordinates[-1] - grid.x[0]) / 100, grid.shape)
    found |= {"u": np.stack([plane + 10 * number for number in range(tests)]), "experiment": wells["name"]}
    found |= {"data/sigma": np.full(tests * sensors, 0.01), "theta_std": found["theta_std"] / 4} | arrays
    summary = {key: value for key, value in result.summary.items() if key not in ("shifts", "estimates")}
    summary |= {"sweeps": None, "solver": "jacobi", "chi2": 1.0, "iterations": 3}
    return replace(result, arrays=found, summary=summary, settings=result.settings | {"unknowns": ["coefficient"]})


def forecast(result, std):
    count = len(result.arrays["data/row"])
    arrays = {"data/observed": np.full(count, np.nan), "data/predicted_std": std * result.arrays["data/predicted"]}
    return replace(result, arrays=result.arrays | arrays, summary=result.summary | {"command": "forward"})


def offered(result):
    with pytest.raises(InputError, match="no panel 'nothing'") as refusal:
        plot(result, panel="nothing")
    return str(refusal.value).split("one of ")[1].split(", ")


def texts(axes):
    return [text.get_text() for text in axes.texts]


def test_the_coefficient_is_in_its_own_units_at_its_true_shape_and_coordinates():
    result = steady()
    figure = plot(replace(result, settings=result.settings | {"crs": "EPSG:25832"}), panel="coefficient", title=MARKUP)
    (axes,), (image,) = figure.axes, figure.axes[0].images
    assert panels(figure) == ["Coefficient κ"] and figure.get_suptitle() == MARKUP and figure.get_figwidth() < 7
    assert isinstance(image.norm, LogNorm) and np.array_equal(image.get_array(), result.arrays["coefficient"])
    assert axes.bbox.width / axes.bbox.height == pytest.approx(1.5) and axes.get_xlabel() == "x (EPSG:25832)"
    assert all(re.fullmatch(r"5\d{5,6}", label.get_text()) for label in axes.get_xticklabels() + axes.get_yticklabels())
    assert sorted(texts(axes)) == ["P0", "P1", "P2", "P3", "P4", "W0", "W1"]
    factors = plot(result, panel="theta_std").axes[0].images[0].get_array()
    np.testing.assert_allclose(np.log(factors), result.arrays["theta_std"])


def test_each_contour_bears_the_value_of_u_where_its_label_stands():
    axes = plot(steady(), panel="u:W1").axes[0]
    labels = [text for text in axes.texts if re.fullmatch(r"[\d.]+", text.get_text())]
    assert len(labels) > 8 and "contour interval 0.2" in texts(axes) and "W0" not in texts(axes)
    for label in labels:
        assert float(label.get_text()) == pytest.approx(10 + (label.get_position()[0] - 500000) / 100)
    boxes = [text.get_window_extent() for text in axes.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_predicted_stands_against_observed_on_equal_axes():
    result = steady()
    axes, (observed, predicted) = (
        plot(result, panel="predicted").axes[0],
        (result.arrays[f"data/{key}"] for key in ("observed", "predicted")),
    )
    np.testing.assert_array_equal(axes.lines[0].get_data(), [observed, predicted])
    assert axes.get_xlim() == axes.get_ylim() and axes.bbox.width == pytest.approx(axes.bbox.height)
    assert f"RMS {np.sqrt(np.mean((predicted - observed) ** 2)):.3g}" in texts(axes)[-1]


def test_a_forecast_gives_each_sensor_its_interval():
    result = forecast(steady(tests=1), 0.1)
    predicted, axes = result.arrays["data/predicted"], plot(result, panel="forecast").axes[0]
    ends = np.array(axes.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends, np.outer(predicted, [0.804, 1.196]))
    assert texts(axes)[:2] == ["P0", f"{predicted[0]:.3f} ± {0.196 * predicted[0]:.3f}"]
    assert panels(plot(result))[-1] == "Forecast"


def test_a_forecast_in_time_has_a_band_and_lists_the_greatest_drawdowns():
    wells, points = survey(1, 2, np.arange(1e3, 2e4, 1e3))
    result = forecast(result_of(wells | {"stop": np.array([9e3])}, points), 0.1)
    peaks = result.arrays["data/predicted"][points["time"] == 9e3]
    bands = [band.get_paths()[0].vertices[:, 1] for band in plot(result, panel="curves").axes[0].collections[:2]]
    assert sorted(band.max() for band in bands) == pytest.approx(sorted(1.196 * peaks))
    figure = plot(result, panel="forecast")
    assert panels(figure) == ["Forecast: greatest drawdown"] and texts(figure.axes[0])[2] == "P1 at t = 9000"
    np.testing.assert_array_equal(figure.axes[0].collections[1].get_offsets()[:, 0], peaks)


def test_direct_samples_take_the_colours_of_the_map_even_with_no_points():
    samples = {"x": [500050.0, 500250.0], "y": [5700150.0] * 2, "observed": [1e-6, 1.0], "predicted": [2e-6, 0.5]}
    flows = {"name": ["xmin", MARKUP], "observed": [1.0, -2.0], "predicted": [1.1, -1.9], "sigma": [0.1, 0.2]}
    flows["predicted_std"] = [1e-4, 1e-4]  # their labels are too long for the margin
    tables = {"samples": samples, "flows": flows}
    result = steady(**{f"{name}/{key}": np.array(row) for name, table in tables.items() for key, row in table.items()})
    result = replace(
        result, arrays={name: each for name, each in result.arrays.items() if not name.startswith("data/")}
    )
    figure = plot(result)
    assert panels(figure) == ["Coefficient κ", "Uncertainty of κ", "Contours of u in W0", "Direct samples", "Flows"]
    (image,), (marks,) = figure.axes[0].images, figure.axes[0].collections
    np.testing.assert_allclose(marks.get_facecolors(), image.cmap([0.0, 1.0]))
    assert "10⁻⁶" in [label.get_text() for label in image.colorbar.ax.get_yticklabels()]


def test_a_budget_of_many_terms_still_adds_up():
    terms = {"xmin": 0.0, "wells": -5050.0} | {f"reach {number}": float(number) for number in range(1, 101)}
    result = steady()
    figure = plot(replace(result, summary=result.summary | {"budget": {"W0": {}, "W1": terms}}), panel="budget:W1")
    bars, labels = [bar.get_width() for bar in figure.axes[0].patches], texts(figure.axes[0])
    assert panels(figure) == ["Budget in W1"] and sum(bars) == 0 and bars[:2] == [-5050, 73]
    assert labels[:2] == ["wells", "−5050"] and labels[-3:] == ["72 more", "2628", "in 5050; out 5050"]


def test_a_river_is_named_once():
    x = np.linspace(500010, 500290, 29)
    river = {"problem/leaks/x": x, "problem/leaks/y": 0 * x + 5700190, "problem/leaks/name": np.full(29, "Ems")}
    assert texts(plot(steady(**river), panel="coefficient").axes[0]).count("Ems") == 1


def test_the_draws_of_a_posterior_are_shown_by_their_mean_and_their_trace():
    lp = np.random.default_rng(0).normal(size=(3, 40))
    result = steady(**{"theta_mean": np.full(UTM.shape, -3.0), "sample_stats/lp": lp})
    summary = result.summary | {"command": "sample", "draws": 120, "rhat": None, "ess": None}
    figure = plot(replace(result, summary=summary))
    assert panels(figure)[::5] == ["Posterior geometric mean of κ", "Trace of each chain"]
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), np.exp(-3))
    np.testing.assert_array_equal([line.get_ydata() for line in figure.axes[5].lines], lp)


KINDS = {
    "steady": (steady, "coefficient theta_std theta u u:EXPERIMENT predicted residuals"),
    "transient": (
        lambda: result_of(*survey(1, 2, np.geomspace(10, 1e4, 12))),
        "coefficient storage theta_std storage_std theta u predicted residuals "
        "curves curves:EXPERIMENT derivative derivative:EXPERIMENT",
    ),
    "line": (
        lambda: electrodes.result_of(electrodes.line()),
        "resistivity theta_std observed predicted crossplot residuals",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_panel_that_is_offered_stands_alone(kind):
    make, names = KINDS[kind]
    result = make()
    assert offered(result) == names.split()
    for name in names.replace("EXPERIMENT", "W0").split():
        figure = plot(result, panel=name)
        assert len(panels(figure)) == 1 and figure.axes[0].get_xlabel() + figure.axes[0].get_ylabel()


@pytest.mark.parametrize(
    ("at", "title", "cells"), [("z=-2.9", "z = -2.5", np.s_[1]), ("x=500011", "x = 500015", np.s_[..., 1])]
)
def test_a_slice_goes_through_the_cells_at_the_place_that_is_named(at, title, cells):
    result = steady(replace(UTM, nz=4, z=(-4, 0)), **{"data/z": np.full(10, -1.0), "problem/wells/z": np.zeros(2)})
    figure = plot(result, panel=f"coefficient@{at}")
    assert panels(figure) == [f"Coefficient κ, {title}"]
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array(), result.arrays["coefficient"][cells])
    with pytest.raises(InputError, match="outside the grid: give one from -4 to 0"):
        plot(result, panel="u:W1@z=3")


def test_an_experiment_that_is_not_there_gets_those_that_are():
    with pytest.raises(InputError, match="choose one of 'u:W0', 'u:W1'"):
        plot(steady(), panel="u:W7")


def test_a_panel_says_if_its_fit_stopped_short():
    result = steady()
    figure = plot(replace(result, summary=result.summary | {"status": "step-limit"}), panel="predicted")
    assert "step-limit" in figure.texts[0].get_text()


@pytest.mark.parametrize(("kind", "text"), [("svg", b">Contours of u in W0</text>"), ("pdf", b"/FontFile2")])
def test_vector_files_keep_their_text_and_stay_small_on_a_large_grid(kind, text, tmp_path):
    result = steady(replace(UTM, nx=1500, ny=1000), tests=1)
    result.arrays["u"] += result.theta
    plot(result, panel="u", out=tmp_path / f"u.{kind}")
    content = (tmp_path / f"u.{kind}").read_bytes()
    assert text in content and len(content) < 1e6


def test_inspect_draws_a_panel_and_writes_nothing_for_a_wrong_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    inspect = ["inspect", str(FORMAT_1), "--plot", "a.svg", "--export", "a.csv", "--title", "T\a(m²/d)", "--panel"]
    assert main([*inspect, "kappa"]) == 2 and ", ".join(offered(load_result(FORMAT_1))) in capsys.readouterr().err
    assert main(["inspect", str(FORMAT_1), "--panel", "u"]) == 2 and "add --plot" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
    assert main([*inspect, "u"]) == 0 and ">T (m²/d)</text>" in Path("a.svg").read_text(encoding="utf-8")

"""The tutorial, the examples, and the scripts in problems/."""

import re
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from click.testing import CliRunner

from invsolve import fit, forward, load_problem, load_result
from invsolve.problem.warnings import about_the_problem
from tests.test_docs import ROOT, blocks

NOISE = {"heat": 0.05, "layers": 0.003, "pumping": 0.02, "tank": 0.0007}
each_example = pytest.mark.parametrize("path", [ROOT / f"problems/{name}.toml" for name in NOISE], ids=list(NOISE))


@pytest.mark.slow
def test_the_tutorial_runs_and_finds_both_lenses(command):
    page, data = ROOT / "docs/guides/tutorial.md", ROOT / "data/tutorial"
    for name, shown in zip(("wells.csv", "heads.csv"), blocks(page, "text"), strict=True):
        assert Path(shutil.copy(data / name, name)).read_text().startswith(shown.removesuffix("...\n"))
    Path("site.toml").write_text(*blocks(page, "toml"))
    for line in "".join(blocks(page, "sh")).splitlines():
        status, _, err = command(line.removeprefix("invsolve "))
        assert status == 0 and "warning" not in err and Path(re.search(r"--(?:out|export) (\S+)", line)[1]).exists()
    theta = load_result("site.h5").theta
    assert Path("site.png").exists() and np.corrcoef(theta.ravel(), np.load(data / "truth.npy").ravel())[0, 1] > 0.9


@pytest.mark.slow
def test_the_calibration_guide_runs_and_its_forecast_is_near_the_truth(command):
    page, printed = ROOT / "docs/guides/calibrate.md", ""
    shutil.copytree(ROOT / "data/catchment", ".", dirs_exist_ok=True)
    for name, text in zip(("site.toml", "scheme.toml"), blocks(page, "toml"), strict=True):
        Path(name).write_text(text)
    for line in "".join(blocks(page, "sh")).splitlines():
        status, out, err = command(line.removeprefix("invsolve ").replace("Transmissivity (m²/d)", "T"))
        assert status == 0 and "warning" not in err, line
        printed += out
    assert blocks(page, "text")[0] == Path("watched.csv").read_text()
    for shown in blocks(page, "text")[1].splitlines():
        assert shown[:26] in printed
    site, scheme, truth = load_result("site.h5"), load_problem("scheme.toml"), np.load("truth.npy")
    assert np.mean((np.abs(site.theta - truth) < 1.96 * site.arrays["theta_std"])[scheme.grid.active]) > 0.9
    true = forward(replace(scheme, equation=replace(scheme.equation, source=6e-4)), theta=truth).arrays[
        "data/predicted"
    ]
    for value, forecast in zip(true, load_result("scheme.h5").summary["forecasts"], strict=True):
        assert abs(value - forecast["value"]) < 3 * forecast["std"] < 0.2 * value


@each_example
def test_an_example_draws_no_warning_and_its_truth_explains_its_data(path):
    """The data comes from a finer grid, so the truth misses it by somewhat more than the noise."""
    problem = load_problem(path)
    assert not list(about_the_problem(problem))
    truth = np.load(ROOT / "data" / path.stem / "truth.npy")
    at_truth, at_uniform = (forward(problem, theta=t).summary["rms"] for t in (truth, 0 * truth + truth.mean()))
    assert NOISE[path.stem] / 2 < at_truth < at_uniform / 4


@pytest.mark.slow
@each_example
def test_the_fit_of_an_example_finds_its_truth(path):
    result, truth = fit(load_problem(path), quiet=True), np.load(ROOT / "data" / path.stem / "truth.npy")
    active = np.isfinite(result.theta)
    assert result.status == "converged" and np.corrcoef(result.theta[active], truth[active])[0, 1] > 0.95


def test_the_pumping_guide_shows_the_files_that_are_kept():
    page = ROOT / "docs/guides/pumping-test.md"
    for name, shown in zip(("wells", "drawdowns"), blocks(page, "text"), strict=False):
        assert (ROOT / f"data/oude-korendijk/{name}.csv").read_text().startswith(shown.removesuffix("...\n"))
    for name, shown in zip(("oude-korendijk", "lauswiesen"), blocks(page, "toml"), strict=True):
        path = ROOT / f"problems/{name}.toml"
        assert shown.strip() in path.read_text("utf-8") and not list(about_the_problem(load_problem(path)))


@pytest.mark.slow
def test_the_pumping_guide_runs_and_prints_what_it_shows(command):
    page, printed = ROOT / "docs/guides/pumping-test.md", ""
    for folder in ("problems", "data"):
        shutil.copytree(ROOT / folder, folder)
    for line in "".join(blocks(page, "sh")).splitlines():
        status, out, _ = command(line.removeprefix("invsolve "))
        assert status == 0, line
        printed += out
    assert set(blocks(page, "text")[-1].splitlines()) <= set(printed.splitlines())


def test_the_script_makes_the_data_that_is_kept(tmp_path):
    script = runpy.run_path(str(ROOT / "problems/make_data.py"))
    script["tutorial"](tmp_path, np.random.default_rng(script["EXAMPLES"].index(script["tutorial"])))
    for name in ("wells.csv", "heads.csv"):
        assert (tmp_path / name).read_text() == (ROOT / "data/tutorial" / name).read_text()


@pytest.fixture
def kuopio(tmp_path, monkeypatch):
    """Runs the converter beside mock files of two injections, whose voltages count up from 1."""
    monkeypatch.chdir(tmp_path)
    currents, pairs, voltages = np.zeros((32, 2)), np.eye(32, 31) - np.eye(32, 31, -1), np.arange(1.0, 63)[:, None]
    currents[[0, 2], 0], currents[[8, 16], 1] = (1.5, -1.5), (-1.4, 1.4)
    scipy.io.savemat("ref.mat", {"Injref": currents, "Mpat": pairs, "Uelref": -voltages})
    scipy.io.savemat("data1.mat", {"Inj": currents, "Mpat": pairs, "Uel": voltages})
    scipy.io.savemat("other.mat", {"Inj": currents[::-1], "Mpat": pairs, "Uel": voltages})
    convert = runpy.run_path(str(ROOT / "problems/kuopio.py"))["convert"]
    return lambda arguments: CliRunner().invoke(convert, arguments)


def test_the_kuopio_files_become_a_problem(kuopio):
    assert kuopio("ref.mat data1.mat out").exit_code == 0
    problem = load_problem("out/data1.toml")
    points, wells = problem.data.points, problem.equation.wells
    assert sorted(set(range(1, 63)) - set(points["value"])) == [1, 2, 3, 39, 40, 47, 48]  # on a driven electrode
    np.testing.assert_allclose(
        [wells["x"][2:], wells["y"][2:], wells["rate"][2:]], [[-0.112, 0], [0, -0.112], [-1.4, 1.4]]
    )
    row = {name: values[points["value"] == 32][0] for name, values in points.items()}  # the second test's first pair
    expected = {"x": 0, "y": 0.112, "x_ref": -0.02185, "y_ref": 0.10985, "value": 32, "baseline": -32, "sigma": 0.444}
    assert row.pop("experiment") == "I2" and row == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("files", "message"), [("data1.mat ref.mat", "give ref.mat first"), ("ref.mat other.mat", "different electrodes")]
)
def test_the_wrong_kuopio_files_are_refused(files, message, kuopio):
    finished = kuopio(f"{files} out")
    assert finished.exit_code == 2 and message in finished.output and not Path("out").exists()


@pytest.mark.slow
def test_the_resistivity_guide_runs_and_finds_the_bed_in_the_borehole(command):
    page, names = ROOT / "docs/guides/resistivity.md", {}
    shutil.copytree(ROOT / "data/bedrock", "data/bedrock")
    for line in "".join(blocks(page, "sh")).splitlines():
        assert command(line.removeprefix("invsolve "))[0] == 0, line
    exec(*blocks(page, "python"), names)
    above, bed, below = np.interp([-9, -19, -30], names["fit"]["y"], names["fitted"])
    assert bed > 1.5 * max(above, below) and Path("outputs/borehole.png").exists()
    Path("line.toml").write_text(*blocks(page, "toml"))
    assert load_problem("line.toml").grid == load_problem("data/bedrock/bedrock.dat").grid

import functools
import hashlib
from dataclasses import replace

import numpy as np
import pytest

from invsolve import Data, Equation, Grid, InputError, InvsolveWarning, Problem, design, fit
from invsolve.cli import main
from invsolve.workflow.candidates import lattice
from tests import surveys
from tests.measured import field_problem, measured
from tests.surveys import HEIGHT, NX, NY, SENSORS, SIGMA, WIDTH, covariance, drawn, problem, readings


@functools.cache
def fitted():
    return fit(problem(drawn(0)[1]), quiet=True)


@functools.cache
def slopes():
    """Of the existing readings, and of a reading at each cell's centre in each test."""
    places = np.concatenate([SENSORS, np.column_stack([c.ravel() for c in surveys.centres()])])
    rows = surveys.jacobian(lambda theta: readings(theta, places), fitted().theta).reshape(6, len(places), -1) / SIGMA
    return rows[:, : len(SENSORS)].reshape(-1, NX * NY), rows[:, len(SENSORS) :]


def variance_left(cells, references=None):
    new = slopes()[1][:, cells] - (0 if references is None else slopes()[1][:, references])
    rows = np.concatenate([slopes()[0], new.reshape(-1, NX * NY)])
    spread = rows @ covariance()
    return np.trace(covariance()) - np.sum(spread * np.linalg.solve(np.eye(len(rows)) + spread @ rows.T, spread))


def cells_of(sensors):
    return ((sensors["y"] * NY / HEIGHT).astype(int) * NX + (sensors["x"] * NX / WIDTH).astype(int)).tolist()


def test_three_sensors_beat_random_placements_and_remove_what_they_promise():
    plan = design(fitted(), count=3)
    left = variance_left(cells_of(plan.sensors))
    assert plan.reduction[-1] == pytest.approx(1 - left / variance_left([]), rel=1e-3)
    assert np.sum(plan.theta_std**2) == pytest.approx(left, rel=1e-3)
    random = np.random.default_rng(0)
    assert left < np.quantile([variance_left(random.choice(NX * NY, 3, replace=False)) for _ in range(200)], 0.05)


def test_the_command_chooses_the_best_of_a_table(tmp_path, capsys):
    cells = [3, 45, 170, 210, 288, 301]
    x, y = (c.ravel()[cells] for c in surveys.centres())
    (tmp_path / "spots.csv").write_text("X (m);Y (m)\n" + "".join(f"{a};{b}\n" for a, b in zip(x, y, strict=True)))
    fitted().save(tmp_path / "fit.h5")
    arguments = ["design", str(tmp_path / "fit.h5"), "--candidates", str(tmp_path / "spots.csv")]
    assert main([*arguments, "--count", "1", "--out", str(tmp_path / "next.csv")]) == 0
    chosen = np.genfromtxt(tmp_path / "next.csv", delimiter=",", names=True, ndmin=1)
    assert cells_of(chosen) == [min(cells, key=lambda cell: variance_left([cell]))]
    assert (tmp_path / "next.png").stat().st_size > 0
    assert main([*arguments, "--count", "7"]) == 2
    assert "only 6 candidates" in capsys.readouterr().err
    assert main([*arguments, "--out", str(tmp_path / "spots.csv")]) == 2


def test_a_candidate_is_read_against_the_reference_that_it_names(tmp_path):
    x, y = (c.ravel() for c in surveys.centres())
    (tmp_path / "spots.csv").write_text(f"x,y,x_ref,y_ref\n{x[170]},{y[170]},{x[171]},{y[171]}\n")
    plan = design(fitted(), count=1, candidates=tmp_path / "spots.csv")
    assert plan.reduction[0] == pytest.approx(1 - variance_left([170], [171]) / variance_left([]), rel=1e-3)
    assert plan.sensors["x_ref"] == pytest.approx([x[171]])

    mixed = {"x": x[[170, 45]], "y": y[[170, 45]], "x_ref": [x[171], np.nan], "y_ref": [y[171], np.nan]}
    first = design(fitted(), count=2, candidates=mixed, out=tmp_path / "next.csv")
    assert np.isnan(first.sensors["x_ref"]).sum() == 1
    assert design(fitted(), count=2, candidates=tmp_path / "next.csv").reduction == pytest.approx(first.reduction)
    with pytest.raises(InputError, match="row 1: give all of x_ref, y_ref or none"):
        design(fitted(), count=1, candidates=mixed | {"x_ref": x[[171, 46]]})


def test_a_design_replaces_neither_the_readings_nor_the_figure_of_its_fit(tmp_path):
    (tmp_path / "heads.csv").write_text("readings")
    (tmp_path / "fit.png").write_text("figure")
    replace(fitted(), input_hashes={"points_file": hashlib.sha256(b"readings").hexdigest()}).save(tmp_path / "fit.h5")
    for name, reason in (("heads.csv", "also an input"), ("next.xlsx", "written as CSV")):
        with pytest.raises(InputError, match=reason):
            design(tmp_path / "fit.h5", out=tmp_path / name)
    design(tmp_path / "fit.h5", count=1, out=tmp_path / "fit.csv")
    assert [(tmp_path / name).read_text() for name in ("heads.csv", "fit.png")] == ["readings", "figure"]
    assert (tmp_path / "fit-design.png").exists()


def test_a_design_from_a_result_in_memory_spares_its_figure_and_doubts_an_unfinished_fit(tmp_path):
    fitted().save(tmp_path / "fit.h5")
    unfinished = replace(fitted(), summary={**fitted().summary, "status": "step-limit"})
    with pytest.warns(InvsolveWarning, match="did not converge"):
        design(unfinished, count=1, out=tmp_path / "fit.csv")
    assert [path.name for path in tmp_path.glob("*.png")] == ["fit-design.png"]


def test_a_design_starts_from_the_uncertainty_of_a_huber_fit():
    with pytest.warns(InvsolveWarning, match="outliers"):
        result = fit(problem(drawn(0)[1] + 0.1 * (np.arange(144) % 29 == 0)), loss="huber", quiet=True)
    plan = design(result, count=1)
    before = np.sum(plan.theta_std**2) / (1 - plan.reduction[0])
    assert before == pytest.approx(np.sum(result.arrays["theta_std"] ** 2), rel=1e-5)


def test_every_layer_of_a_thin_aquifer_has_candidates():
    data = Data(points={"x": 0.5, "y": 0.5, "z": 0.5, "value": 1.0})
    places = lattice(Problem(grid=Grid(nx=60, ny=50, nz=5), equation=Equation(source="unknown"), data=data), 3)
    assert set(places[:, 0]) == set(range(5))
    assert 400 < len(places) <= 600


def test_a_fit_to_a_field_has_no_design():
    with pytest.raises(InputError, match="not that of a fit to point readings"):
        design(fit(field_problem(measured()[1]), quiet=True))


def test_a_design_repeats_what_was_said_of_the_input_and_looks_over_its_candidates():
    result = replace(fitted(), settings={**fitted().settings, "input_warnings": ["the units differ"]})
    with pytest.warns(InvsolveWarning) as caught:
        design(result, count=1, candidates={"x": [WIDTH / 3], "y": [HEIGHT / 3], "cost": [5]})
    first, second = (str(each.message) for each in caught)
    assert first == "the fit warned: the units differ" and second.startswith("candidates: the column 'cost'")

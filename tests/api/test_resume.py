"""Checkpoints, interruptions and starts, within one process."""

import copy
import errno
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from invsolve import Data, Grid, InputError, InvsolveWarning, Prior, fit, load_result
from invsolve.auxiliary.fit import Training
from invsolve.auxiliary.gamma.model import GammaLikelihood
from invsolve.auxiliary.networks import initial_networks, store_networks, stored_networks
from invsolve.auxiliary.task import Outputs, Task
from invsolve.inference.journal import Journal
from invsolve.inference.loop import Loop
from invsolve.inference.methods import descent
from invsolve.workflow import checkpoints, signals
from invsolve.workflow.start import poisson_start
from tests import surveys
from tests.api.test_resistivity_fits import LAYERS
from tests.grounds import problem_of
from tests.measured import field_problem, measured

pytestmark = pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
GAMMA = {"model": "gamma", "n": 1000, "quiet": True}


def survey(prior):
    return surveys.problem(surveys.drawn(1)[1], prior)


FITS = {
    "whole field": lambda: {"problem": field_problem(measured()[1])},
    "chosen total variation in bounds": lambda: {"problem": survey(Prior(kind="tv", bounds=(0.8, 5.0))), "steps": 18},
    "whitened": lambda: {"problem": survey(surveys.PRIOR), "optimizer": "lbfgs", "steps": 8},
    "resistivity": lambda: {"problem": problem_of(LAYERS)},
    "auxiliary": lambda: GAMMA,
}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(descent, "_SECONDS_BETWEEN_LOOKS", 0)  # a pause after each evaluation


@pytest.fixture
def interrupted(monkeypatch):
    """A fit that gets these signals at its first pause, and so stops at its second."""

    def run(numbers=(signal.SIGINT,), **options):
        def write_and_signal(*arguments):
            write(*arguments)
            while waiting:
                signal.raise_signal(waiting.pop())

        write, waiting = checkpoints.write_checkpoint, list(numbers)
        with monkeypatch.context() as patch, signals.handled_by(signal.default_int_handler, [signal.SIGINT]):
            patch.setattr(checkpoints, "write_checkpoint", write_and_signal)
            return fit(**{"quiet": True, "checkpoint_every": 0} | options)

    return run


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize("name", FITS)
@pytest.mark.slow
def test_a_fit_that_is_broken_at_every_step_takes_the_same_path(name, interrupted):
    options = FITS[name]() | {"quiet": True}
    unbroken, parts = fit(**options), [interrupted(**options)]
    while parts[-1].status == "interrupted" and len(parts) < 100:
        assert np.isfinite(parts[-1].summary["cost"]) and len(files()) == 1
        parts.append(interrupted(resume=True, **options))
    assert len(parts) > 2 and parts[-1].summary["resumed"] and parts[-1].status == unbroken.status
    for key in (key for key in unbroken.arrays if key.startswith(("theta", "history", "parameters"))):
        np.testing.assert_allclose(parts[-1].arrays[key], unbroken.arrays[key], rtol=1e-6, atol=1e-9, err_msg=key)
    assert not files()


def test_a_finished_job_that_is_queued_again_and_cut_short_keeps_its_result(interrupted):
    fit(**GAMMA, out="job.h5", resume=True)
    with pytest.warns(InvsolveWarning, match="keeps its earlier, converged result"):
        assert interrupted(**GAMMA, out="job.h5", resume=True).status == "interrupted"
    assert load_result("job.h5").status == "converged"
    assert fit(**GAMMA, out="job.h5", resume=True).summary["resumed"]
    interrupted(**GAMMA, out="job.h5")
    assert load_result("job.h5").status == "interrupted"


def test_a_short_fit_neither_hashes_nor_writes(monkeypatch):
    monkeypatch.setattr(checkpoints, "_SECONDS_APART", 600)  # however busy the machine is
    monkeypatch.setattr("invsolve.auxiliary.fit.fingerprint", None)
    assert fit(**GAMMA).status == "converged" and not list(Path().iterdir())


def test_a_long_fit_saves_unasked_but_not_while_writing_takes_much_of_its_time(monkeypatch):
    clock, written = [0.0], []

    def tick(seconds):
        clock[0] += seconds
        return clock[0]

    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(checkpoints, "write_checkpoint", lambda *_: written.append(tick(1)))
    keeper = checkpoints.Checkpoints("a.h5", Path(), resume=False, every=None, quiet=True)
    with keeper.guarding():
        journal = keeper.journal(dict, {})
        while tick(1) < 50:
            journal.pause()
    assert written == [6, 27, 48]


def test_training_is_tested_at_the_same_steps_after_a_break():
    def train(saved, stop_at):
        def on_pause(journal):
            kept.update(copy.deepcopy(journal.arrays()))
            return run.steps == stop_at

        task = Task(model, None, None, shortfall=lambda _: 2 * (run.steps < 130), adam=(1e-4, np.inf))
        kept, run = {}, Training(task, "adam")
        return run.run(Loop(1000, Journal(saved, on_pause))), run.steps, kept

    model = GammaLikelihood.of(np.array([0.5, 1.0, 1.5]), "float64")
    for step in (100, 150, 200):
        status, steps, kept = train(None, step)
        assert (status, steps) == ("interrupted", step) and train(kept, None)[:2] == ("converged", 200)


def test_with_nothing_to_resume_it_starts_afresh_and_says_so():
    with pytest.warns(InvsolveWarning, match="nothing to resume in ./, so the fit starts afresh"):
        result = fit(resume=True, **GAMMA)
    assert result.status == "converged" and not result.summary["resumed"]


@pytest.mark.parametrize("out", [None, "a.h5"])
def test_changed_inputs_are_named(out, interrupted):
    problem = field_problem(measured()[1])
    interrupted(problem=problem, optimizer="lbfgs", out=out)
    before, field = files(), np.array(problem.data.field)
    field[3, 4] *= 1 + 1e-12
    for changed, named in (
        ({"optimizer": "sgd"}, r"optimizer \(was lbfgs, now sgd\);"),
        ({"weight": 2.0}, r"prior.weight \(was not given, now 2.0\);"),
        ({"problem": replace(problem, data=Data(field=field))}, "data.field;"),
    ):
        with pytest.raises(InputError, match=f"inputs have changed: {named}"):
            fit(**{"problem": problem, "optimizer": "lbfgs"} | changed, out=out, resume=True, quiet=True)
    assert files() == before


def test_a_data_file_counts_by_its_content(interrupted, rng):
    samples, options = rng.gamma(2.0, size=1000), {"model": "gamma", "data": "x.npy", "quiet": True}
    np.save("x.npy", samples)
    interrupted(**options)
    np.save("x.npy", 2 * samples)
    with pytest.raises(InputError, match=r"changed: data \(x.npy\);"):
        fit(resume=True, **options)
    np.save("x.npy", samples)
    assert fit(resume=True, **options).summary["resumed"]


def test_fits_without_a_name_each_find_their_own_checkpoint(interrupted):
    for seed in (1, 2):
        interrupted(seed=seed, **GAMMA)
    for seed in (1, 2):
        resumed = fit(seed=seed, resume=True, **GAMMA)
        assert resumed.summary["resumed"] and resumed.summary["k"] == fit(seed=seed, **GAMMA).summary["k"]


def test_an_unusable_checkpoint_is_refused_and_a_new_fit_replaces_it(interrupted, capsys):
    interrupted(**GAMMA)
    path = Path(files()[0])
    with h5py.File(path, "r+") as file:
        file.attrs["loops"] = '{"descent": 3}'
    with pytest.raises(InputError, match="other versions"):
        fit(resume=True, **GAMMA)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="is damaged"):
        fit(resume=True, **GAMMA)
    fit(**GAMMA | {"quiet": False})
    assert "in place of the unfinished fit" in capsys.readouterr().err and not files()


def test_a_fit_outlives_checkpoints_that_cannot_be_written(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.warns(InvsolveWarning, match="no checkpoint was saved") as told:
        assert fit(checkpoint_every=0, **GAMMA).status == "converged"
    assert len(told) == 1


def test_sigterm_reaches_the_programs_own_handler_once_the_result_is_written(interrupted):
    seen = []

    def handler(*_):
        seen.append(load_result("a.h5").status)

    with signals.handled_by(handler, [signal.SIGTERM]):
        interrupted([signal.SIGTERM], out="a.h5", **GAMMA)
        assert seen == ["interrupted"] and signal.getsignal(signal.SIGTERM) is handler


def test_a_second_interrupt_stops_at_once_unless_it_is_an_echo(interrupted, monkeypatch):
    assert interrupted([signal.SIGINT] * 2, **GAMMA).status == "interrupted"
    monkeypatch.setattr(signals, "_ECHO_SECONDS", -1)
    earlier = signal.getsignal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt):
        interrupted([signal.SIGINT] * 2, resume=True, **GAMMA)
    assert signal.getsignal(signal.SIGTERM) is earlier and fit(resume=True, **GAMMA).summary["resumed"]


def test_the_same_fit_runs_in_two_threads_at_once():
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: fit(checkpoint_every=0, **GAMMA), range(2)))
    assert [result.summary["k"] for result in results] == [fit(**GAMMA).summary["k"]] * 2 and not files()


@pytest.mark.parametrize("name", ["whole field", "whitened", "auxiliary"])
def test_a_start_from_an_estimate_is_far_ahead(name):
    options = FITS[name]() | {"quiet": True}
    first = fit(**options)
    again = fit(start=first, **options)
    if first.status == "converged":
        assert again.status == "converged" and again.summary["steps"] < first.summary["steps"]
        assert again.summary["cost"] == pytest.approx(first.summary["cost"], rel=0.05)
    else:
        assert again.arrays["history/loss"][0] < first.arrays["history/loss"][0]


def test_networks_are_read_back_from_a_result(rng):
    old, new, wider = (initial_networks(2, (3, width, 1), rng, "float64") for width in (4, 4, 5))
    store_networks(outputs := Outputs({}), "ab", old)
    stored = {name.removeprefix("parameters/"): outputs.arrays[name] for name in outputs.dimensions}
    for read, written in zip(stored_networks("ab", new, stored), old, strict=True):
        np.testing.assert_array_equal(read.weights, written.weights)
    with pytest.raises(InputError, match="same size"):
        stored_networks("ab", wider, stored)


def test_a_start_is_carried_to_another_grid_and_over_its_gaps():
    problem = field_problem(measured()[1])
    result = fit(problem, quiet=True)
    y, x = np.meshgrid(*problem.grid.coordinates, indexing="ij")
    plane = replace(result, arrays={"theta": np.where((x == x.min()) & (y == y.min()), np.nan, 2 * x - y)})
    other = replace(problem, grid=Grid(nx=7, ny=9), data=Data(field=np.ones((9, 7))))
    y, x = np.meshgrid(*other.grid.coordinates, indexing="ij")
    theta = poisson_start(plane, other).unknowns["source"]
    np.testing.assert_allclose(theta[1:], (2 * x - y)[1:], atol=1e-12)
    assert np.isfinite(theta).all()


def test_a_start_that_does_not_suit_is_refused():
    problem = field_problem(measured()[1])
    fit(problem, quiet=True).save("old.h5")
    for options, complaint in (
        (GAMMA, "of the poisson model"),
        ({"problem": survey(Prior())}, "not an estimate of the coefficient"),
        (
            {"problem": replace(problem, grid=replace(problem.grid, x=(0, 2)))},
            r"covers x = \[0, 1\], y = \[0, 1\], but",
        ),
        ({"problem": problem, "out": "old.h5"}, "also an input"),
    ):
        with pytest.raises(InputError, match=complaint):
            fit(start="old.h5", **options)

"""From a Problem with wells to the model that adds up their responses."""

from dataclasses import replace

import numpy as np

from invsolve.errors import InputError
from invsolve.parallel.memory import device_bytes
from invsolve.parallel.sharding import shares
from invsolve.physics.budget import Moment
from invsolve.physics.pumping.aquifer import Aquifer
from invsolve.physics.pumping.model import Pumping
from invsolve.physics.pumping.shifts import choose_shifts
from invsolve.physics.pumping.singularity import singularity_of
from invsolve.physics.pumping.superposition import Superposition, Switches, weights_of
from invsolve.physics.pumping.wellbore import Wellbores
from invsolve.physics.steady.from_problem import equation_of, readings_of
from invsolve.physics.steady.poisson import Poisson
from invsolve.physics.steady.survey import Survey
from invsolve.problem.data import quantity
from invsolve.problem.equation import table
from invsolve.problem.footprint import require_room_for_shifts
from invsolve.problem.layout import lay_out, probe
from invsolve.problem.options import Options
from invsolve.problem.outlets import Pumped
from invsolve.problem.ports import Ports, ports_of
from invsolve.problem.problem import Problem, mesh_of, points_of, schedule, setup
from invsolve.problem.readings import Readings
from invsolve.problem.steady_state import is_at_rest

_TOLERANCE = {"float64": 1e-11, "float32": 1e-6}  # of a transient solve, whose error the weights magnify
_MOST_DECADES = 15


def pumping_of(
    problem: Problem, options: Options, backend: str, readings: Readings, times: np.ndarray | None
) -> Pumping:
    """Of any readings at times that the problem's own span. All such models of one problem share their state."""
    mesh, steady, ports = mesh_of(problem), wells_off(problem, options, backend), _ports(problem, readings)
    switches, wells, equation, shifts = _switches(problem, ports), len(ports.radius), steady, np.zeros(1)
    if schedule(problem):
        equation = replace(steady, method=replace(steady.method, floating=False, tol=_TOLERANCE[options.dtype]))
        shifts = _shifts(problem, switches)
        require_room_for_shifts(mesh.shape, len(shifts), wells, shares() * device_bytes())
    at_wells, at_sensors = (probe(mesh, steady.laid_out, part) for part in np.split(ports.positions, [wells]))
    aquifer = Aquifer(equation, shifts, at_wells, at_sensors)

    ratio, casing = equation.method.vertical_ratio, ports.casing if ports.casing.any() and schedule(problem) else None
    wellbores = Wellbores(singularity_of(mesh, ports, ratio), ports.radius, casing, len(mesh.axes), ratio)
    weights, well = weights_of(switches, shifts, readings.experiment, times, options.dtype)
    sign, port = -1 if quantity(points_of(problem)) == "drawdown" else 1, np.append(ports.of_sensor, -1)
    terms = Superposition(sign * weights, well, port[readings.sensor], port[readings.reference])
    background = None if is_at_rest(problem) else Survey.of(steady, readings._replace(experiment=0 * readings.sensor))
    return Pumping(aquifer, wellbores, terms, background)


def wells_off(problem: Problem, options: Options, backend: str) -> Poisson:
    layout = None if schedule(problem) else lay_out(mesh_of(problem), problem.equation, problem.boundary, None)
    return equation_of(problem, options, backend, layout)


def final_weights(problem: Problem, shifts: np.ndarray, dtype: str) -> np.ndarray:
    """On the model's distinct `shifts` and the wells, for u at the last reading of each experiment."""
    ports, numbers = _ports(problem, readings_of(problem)), np.arange(len(setup(problem).experiments))
    times = _final_times(problem) if schedule(problem) else None
    weights, well = weights_of(_switches(problem, ports), shifts, numbers, times, dtype)
    return np.einsum("kem,emw->kew", weights, np.eye(len(ports.radius))[well])


def final_moment(problem: Problem, rise: np.ndarray, in_wells: np.ndarray) -> Moment:
    """That of the last reading of each experiment, when u and the levels in the wells rise at these rates."""
    ports, times = _ports(problem, readings_of(problem)), _final_times(problem)
    wells = len(ports.radius)
    rates = np.array([own.rates(time, wells) for own, time in zip(_switches(problem, ports), times, strict=True)])
    released = -ports.casing * in_wells if ports.casing.any() else None
    return Moment(times, rise, Pumped(ports.positions[:wells], rates), released)


def _final_times(problem: Problem) -> np.ndarray:
    (experiments, _, readings), timing = setup(problem), schedule(problem)
    assert readings and timing
    return np.array([timing.time[readings.experiment == number].max() for number in range(len(experiments))])


def _ports(problem: Problem, readings: Readings) -> Ports:
    wells = table(problem.equation, "wells")
    assert wells is not None
    return ports_of(mesh_of(problem), wells, readings.positions)


def _switches(problem: Problem, ports: Ports) -> list[Switches]:
    wells = table(problem.equation, "wells")
    assert wells is not None
    return [Switches.of(wells, ports.of_row, schedule(problem), name) for name in setup(problem).experiments]


def _shifts(problem: Problem, switches: list[Switches]) -> np.ndarray:
    readings, timing = setup(problem).readings, schedule(problem)
    assert readings and timing
    lags = np.concatenate([own.span(timing.time[readings.experiment == n]) for n, own in enumerate(switches)])
    if lags.max() > 10**_MOST_DECADES * lags.min():
        raise InputError(
            f"the readings come from {lags.min():.3g} to {lags.max():.3g} after a well is switched, which is over "
            f"{_MOST_DECADES} decades: give the earliest the time of the switch itself, or leave them out"
        )
    return choose_shifts(lags)

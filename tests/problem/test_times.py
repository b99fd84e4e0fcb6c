"""Times as people write them come out as the seconds that they stand for, or are refused by row."""

from datetime import UTC, datetime, timedelta, timezone
from unittest import mock

import numpy as np
import openpyxl
import pandas
import pytest

from invsolve import Data, Equation, Grid, InputError, Problem, load_problem
from invsolve.problem.equation import table
from invsolve.problem.mistakes import about_the_input
from invsolve.problem.problem import points_of

GRID = Grid(nx=6, ny=4, x=(0, 60), y=(0, 40))
PROBLEM = """
[grid]
nx = 6
ny = 4
x = [0, 60]
y = [0, 40]
[equation]
storage = 1e-4
wells = "wells.{0}"
[data]
points = "points.{0}"
"""


def tables(time, start=None, stop=None):
    periods = {name: cells for name, cells in (("start", start), ("stop", stop)) if cells is not None}
    return {"x": 25, "y": 15, "rate": -2, **periods}, {"x": 12, "y": 8, "drawdown": 0.5, "time": time}


def built(wells, points):
    return Problem(grid=GRID, equation=Equation(storage=1e-4, wells=wells), data=Data(points=points))


def seconds(problem):
    wells = table(problem.equation, "wells")
    return [points_of(problem)["time"].tolist(), *(wells[name].tolist() for name in ("start", "stop") if name in wells)]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def loaded(wells, points, suffix="csv", **options):
        for name, columns in (("wells", wells), ("points", points)):
            count = max(len(cells) if isinstance(cells, list) else 1 for cells in columns.values())
            frame = pandas.DataFrame(columns, index=range(count), dtype=object)
            if suffix == "csv":
                frame.to_csv(f"{name}.csv", index=False, **options)
                continue
            book = openpyxl.Workbook()
            for row in [list(columns), *frame.to_numpy().tolist()]:
                book.active.append(row)
            book.save(f"{name}.xlsx")
        (tmp_path / "p.toml").write_text(PROBLEM.format(suffix))
        return load_problem("p.toml")

    return loaded


FORMS = [
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y/%m/%d %H:%M:%S", "%Y%m%dT%H%M%S", "%Y-%m-%dT%H:%M:%SZ"),
    *("%Y-%m-%d %H:%M:%S.%f", "%d.%m.%Y %H:%M:%S,%f", "%d.%m.%Y %H:%M:%S", "%d.%m.%y %H:%M:%S", "%d. %m. %Y %H:%M:%S"),
    *("%d %b %Y %H:%M:%S", "%d-%b-%y %H:%M:%S", "%B %d, %Y %I:%M:%S %p", "%a %b %d %H:%M:%S %Y", "%H:%M:%S %d.%m.%Y"),
    *("%Y-%m-%d %H:%M:%S CET", "%Y.%m.%d %H:%M:%S"),
]
EITHER_WAY = ["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %I:%M:%S %p", "%d-%m-%Y %H:%M:%S"]


def random_test(random, fractions=False):
    """Its start, and the seconds from then to some readings and to its stop: over minutes, or over months."""
    start = datetime(2001, 1, 1) + timedelta(seconds=int(random.integers(30 * 365 * 86400)))
    ticks = 1000 if fractions else 1
    return start, (np.sort(random.integers(1, 10 ** random.uniform(2, 7) * ticks, 6)) / ticks).tolist()


@pytest.mark.parametrize("form", FORMS + EITHER_WAY)
def test_dates_give_the_true_seconds_or_are_called_ambiguous(form, rng):
    refused = 0
    for _ in range(12):
        start, elapsed = random_test(rng, "%f" in form)
        moments = [start + timedelta(seconds=each) for each in [0, *elapsed]]
        first, *later = (moment.strftime(form) for moment in moments)
        in_doubt = all(moment.day <= 12 for moment in moments) and moments[0].date() != moments[-1].date()
        if form in EITHER_WAY and in_doubt:
            with pytest.raises(InputError, match="day or the month"):
                built(*tables(later, first, later[-1]))
            refused += 1
        else:
            assert seconds(built(*tables(later, first, later[-1]))) == [elapsed, [0], elapsed[-1:]]
    assert refused < 12


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S%z", "%d %b %Y %H:%M:%S %z", "%d.%m.%Y %H:%M:%S UTC%z", None])
def test_each_date_may_have_its_own_offset(form, rng):
    for _ in range(10):
        start, elapsed = random_test(rng)
        zones = [timezone(timedelta(minutes=15 * int(quarters))) for quarters in rng.integers(-44, 52, 7)]
        moments = [start.replace(tzinfo=UTC) + timedelta(seconds=each) for each in [0, *elapsed]]
        local = [moment.astimezone(zone) for moment, zone in zip(moments, zones, strict=True)]
        first, *later = (moment.strftime(form) if form else moment for moment in local)
        assert seconds(built(*tables(later, first))) == [elapsed, [0]]


START = datetime(2024, 2, 1, 23, 30)
ELAPSED = [0.0, 0.5, 1800.0, 90000.0]
MOMENTS = [START + timedelta(seconds=each) for each in ELAPSED]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda moments: np.array(moments, "datetime64[ns]"),
        lambda moments: np.array(moments, "datetime64[ms]"),
        pandas.Series,
        pandas.DatetimeIndex,
        lambda moments: pandas.Series(moments).dt.tz_localize("UTC"),
        lambda moments: pandas.Series(moments).astype("string"),
        lambda moments: [moment and moment - START for moment in moments],
        lambda moments: pandas.Series(moments) - START,
        lambda moments: (pandas.Series(moments) - START).to_numpy(),
        lambda moments: (pandas.Series(moments) - START).astype(str),
    ],
)
def test_python_has_many_kinds_of_time(convert):
    wells, points = tables(convert(MOMENTS), convert([START, MOMENTS[2]]), convert([MOMENTS[2], None]))
    np.testing.assert_equal(seconds(built(wells, points)), [ELAPSED, [0, 1800], [1800, np.nan]])


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_files_hold_dates_and_durations(load, suffix):
    dated = load(*tables(MOMENTS, [START, MOMENTS[2]], [MOMENTS[2], None]), suffix)
    np.testing.assert_equal(seconds(dated), [ELAPSED, [0, 1800], [1800, np.nan]])
    assert seconds(load(*tables([moment - START for moment in MOMENTS], 0), suffix)) == [ELAPSED, [0]]


def test_dates_with_dots_do_not_disturb_a_decimal_comma(load):
    wells, points = tables(["01.02.2024 10:01", "02.02.2024 10:00"], "01.02.2024 10:00")
    problem = load(wells, points | {"drawdown": ["0,25", "1,5"]}, sep=";")
    assert seconds(problem) == [[60, 86400], [0]] and points_of(problem)["drawdown"].tolist() == [0.25, 1.5]


def test_one_table_may_settle_the_order_of_day_and_month_for_the_other():
    assert seconds(built(*tables("02/03/2023", "01/03/2023", "13/03/2023")))[0] == [86400]
    assert seconds(built(*tables("02/03/2023", "01/03/2023", "03/13/2023")))[0] == [31 * 86400]


def test_each_experiment_counts_from_its_own_first_start():
    starts = ["2024-05-01 10:00", "2024-05-01 09:00", "2024-05-02 09:00", "2024-05-02 09:10"]
    wells = {"x": [5, 15, 25, 35], "y": 15, "rate": -2, "experiment": ["A", "A", "B", ""], "start": starts}
    points = tables(["2024-05-02 09:01", "2024-05-01 10:01"])[1] | {"experiment": ["B", "A"]}
    problem = built(wells, points)
    rows = table(problem.equation, "wells")
    assert points_of(problem)["time"].tolist() == [60, 3660]
    found = set(zip(*(rows[name].tolist() for name in ("experiment", "x", "start")), strict=True))
    assert found == {("A", 5, 3600), ("A", 15, 0), ("A", 35, 87000), ("B", 25, 0), ("B", 35, 600)}


def test_a_logger_is_parsed_once_an_hour():
    import dateutil.parser

    times = [f"{START + timedelta(seconds=second):%d.%m.%Y %H:%M:%S}" for second in range(7200)]
    with mock.patch("dateutil.parser.parse", wraps=dateutil.parser.parse) as parse:
        assert seconds(built(*tables(times, START)))[0] == list(range(7200))
    assert parse.call_count < 10


NOON = "2024-05-01 12:00"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((["2024-05-01 12:01", 120, NOON], NOON), "points.csv, row 3: time '120' is a number, but .* is a date"),
        (([60, 120], NOON), "wells.csv, row 2: start .* is a date, but points.csv, row 2: time '60' is a number"),
        (([NOON, NOON], 0), "wells.csv, row 2: start '0' is a number, but"),
        (([NOON, NOON], NOON, 3600), "wells.csv, row 2: stop '3600' is a number"),
        (([NOON],), "points.csv, row 2: .* nothing says when the pumping began"),
        (([NOON], "", NOON), "wells.csv, row 2: start is blank"),
        ((["12:01:00", "12:02:00"], NOON), "write the date in the same cell"),
        ((["0:01:00", "0:02:00"], 0, 20), "stop '20' is a number, but .* is a duration"),
        (([60, "12O"],), "points.csv, row 3: time '12O' is no number and no whole date"),
        *((([NOON, text], NOON), "row 3: .* no whole date") for text in ("12:30", "May 2024", "1 May", "2024-02-30")),
        ((["02/05/2024 12:00"], "01/05/2024 12:00"), "wells.csv, row 2: start .* day or the month"),
        ((["13/05/2024", "05/14/2024"], NOON), "row 3: .* has the month first, but .* row 2: .* has the day first"),
        ((["24-05-02 12:00"], "24-05-01 12:00"), "year may come first or last"),
        (([f"{NOON}+02:00"], NOON), "points.csv, row 2: .* has an offset from UTC, but wells.csv.* no time zone"),
        (([f"{NOON} CEST"], f"{NOON} CET"), "has the zone CEST, but .* the zone CET"),
    ],
)
def test_times_that_cannot_be_read_are_refused_by_row(load, given, message):
    with pytest.raises(InputError, match=message):
        load(*tables(*given))


@pytest.mark.parametrize("times", [[45413.51, 45413.52, 45413.6], ["10:01:00", "10:05:00", "11:30:00"]])
def test_a_clock_with_no_start_is_named(load, times):
    (message,) = about_the_input(load(*tables(times)))
    assert message.startswith("points.csv") and "clock" in message


def test_a_clock_that_passes_midnight_is_refused(load):
    with pytest.raises(InputError, match=r"points\.csv, row 4: the clock seems to pass midnight"):
        load(*tables(["23:30:00", "23:59:00", "00:30:00"], "23:00:00"))


def test_scrambled_dates_are_read_or_refused(rng):
    refused, pieces = 0, [*"0123456789:./-+ TZ,", "AM", "PM", "May", "UTC", "1e999", "\n", "٣", "99999999999999999999"]
    for _ in range(300):
        letters = list(START.strftime(rng.choice(FORMS + EITHER_WAY + ["%H:%M:%S", "%j.5"])))
        letters[rng.integers(len(letters))] = rng.choice(pieces)
        text = "".join(letters)
        try:
            assert np.isfinite(seconds(built(*tables([text, "2124-01-01"], text)))[0]).all()
        except InputError as error:
            assert "\n" not in str(error) and "row" in str(error)
            refused += 1
    assert 0 < refused < 300

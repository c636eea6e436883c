"""Windows of a series: what they hold, what they cost, and the series that would mislead."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from potatolemon import Input, Model, layers
from potatolemon.utils import timeseries_windows

VALUES = np.random.default_rng(0).normal(size=(12, 3))
HOURS = pd.date_range("2020-01-01", periods=12, freq="h")
PLAIN = pd.DataFrame(VALUES, columns=["a", "b", "c"])
INDEXED, DATED = PLAIN.set_index(HOURS), PLAIN.assign(time=HOURS)
FRAMES = {
    "pandas": PLAIN,
    "index": INDEXED,
    "column": DATED.set_axis(range(12, 0, -1)),  # as after sorting by the column
    "polars": pl.from_pandas(DATED[["time", "a", "b", "c"]]),
    "dict": dict(zip("abc", VALUES.T)),
}


def test_each_target_follows_its_window():
    x, y = timeseries_windows(range(6), 3)
    assert (x.tolist(), y.tolist()) == ([[0, 1, 2], [1, 2, 3], [2, 3, 4]], [3, 4, 5])
    x, y = timeseries_windows(range(6), 3, horizon=3)
    assert (x.tolist(), y.tolist()) == ([[0, 1, 2]], [5])
    assert timeseries_windows(np.zeros((9, 5, 4)), 2)[0].shape == (7, 2, 5, 4)


@pytest.mark.parametrize("series", [VALUES, *FRAMES.values()], ids=["array", *FRAMES])
@pytest.mark.parametrize(("names", "positions"), [(None, None), ("b", -2), (["c", "a"], [2, 0])])
def test_every_container_gives_what_a_loop_gives(series, names, positions):
    x, y = timeseries_windows(series, 4, 2, targets=positions if series is VALUES else names)
    assert_array_equal(x, np.array([VALUES[i : i + 4] for i in range(7)]), strict=True)
    assert_array_equal(y, VALUES[5:, positions or slice(None)], strict=True)


def test_windows_are_read_only_views_and_the_series_stays_writable():
    series = VALUES.astype("float32")
    for part in timeseries_windows(series, 4):
        assert np.shares_memory(part, series)
        assert not part.flags.writeable
    assert series.flags.writeable


def test_a_frames_numbered_columns_go_by_name():
    frame = pd.DataFrame(VALUES, columns=[2, 1, 0])
    assert_array_equal(timeseries_windows(frame, 4, targets=2)[1], VALUES[4:, 0])


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-31", periods=12, freq="ME"),
        pd.date_range("2020-03-25", periods=12, freq="D", tz="Europe/London"),
        pd.date_range("2020-10-24 20:00", periods=12, freq="h", tz="Europe/London"),
        pd.period_range("2020", periods=12, freq="Q"),
        pd.Index(pd.date_range("2020-01-01", periods=12).date),
        pd.to_timedelta(range(12), "s"),
        pd.Index(np.arange(12) / 10),
        pd.Index(np.arange(0, 24, 2, dtype="uint8")),
    ],
    ids=lambda index: str(index.dtype),
)
def test_any_steady_clock_will_do_until_it_skips_or_runs_backwards(index):
    series = pd.Series(VALUES[:, 0], index)
    assert_array_equal(timeseries_windows(series, 3)[1], VALUES[3:, 0])
    with pytest.raises(ValueError, match="missing steps: rows 4 and 5"):
        timeseries_windows(series.drop(index[5]), 3)
    with pytest.raises(ValueError, match="is reversed"):
        timeseries_windows(series.iloc[::-1], 3)


@pytest.mark.parametrize("frame", [INDEXED, DATED, PLAIN, FRAMES["polars"]], ids=type)
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([0, 1, 3, 2, 4], "is not sorted: rows 2 and 3"),
        ([4, 3, 2, 1, 0], "is reversed"),
        ([0, 1, 1, 2, 3], "repeats a time: rows 1 and 2"),
        ([0, 1, 2, 4, 5], "has missing steps: rows 2 and 3"),
        ([0, 1, 3, 4, 6], "has missing steps: rows 1 and 2"),
        ([0, 3, 6, 7, 10], "has uneven steps: rows 2 and 3"),
    ],
)
def test_rows_out_of_step_are_an_error(frame, rows, message):
    with pytest.raises(ValueError, match=message):
        timeseries_windows(getattr(frame, "iloc", frame)[rows], 2)


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (np.where(VALUES[7, 1] == VALUES, np.nan, VALUES), {}, r"\(nan\) in row 7, column 1,"),
        (DATED.replace(VALUES[7, 1], np.inf), {}, r"\(inf\) in row 7, column 'b'"),
        (pl.DataFrame({"a": [1, 2, None, 4, 5]}), {}, "gap .* row 2, column 'a'"),
        ([1, 2, 3, 4, None], {}, "gap .* row 4,"),
        (PLAIN.assign(wind="NW"), {}, "'NW' in row 0, column 'wind'"),
        (pl.DataFrame({"a": range(5), "wind": ["NW"] * 5}), {}, "'NW' in row 0, column 'wind'"),
        (PLAIN.set_index(HOURS.astype(str)), {}, "index of series holds '2020.*no time"),
        (DATED.set_index(["a", "time"]), {}, "index of series holds .*no time"),
        (DATED.assign(time=HOURS.where(HOURS.hour != 3)), {}, "'time' .* no time in row 3"),
        (DATED.assign(end=HOURS), {}, r"dates in \['time', 'end'\]"),
        (DATED[["time"]], {}, "needs numbers"),
        (VALUES.T, {}, "too short: it has 3 rows.*at least 4"),
        (INDEXED[:1], {}, "too short"),
        (VALUES, {"horizon": 0}, "horizon must be a whole number from 1"),
        (VALUES, {"targets": 3}, "positions from 0 to 2"),
        (VALUES, {"targets": "a"}, "positions from 0 to 2"),
        (VALUES, {"targets": [True, False, True]}, "positions from 0 to 2"),
        (VALUES, {"targets": []}, "no column"),
        (VALUES[:, 0], {"targets": 0}, "one value a step"),
        (PLAIN, {"targets": 0}, "no column 0"),
        (PLAIN.add_prefix("wind_"), {"targets": "Wind_a"}, "Did you mean 'wind_a'"),
    ],
)
def test_errors_name_the_cause(series, options, message):
    with pytest.raises(ValueError, match=message):
        timeseries_windows(series, 3, **options)


def linear(x):
    model = Model([Input(x.shape[1:]), layers.Flatten(), layers.Dense(1)], seed=0)
    model.compile("sgd", "mae", jit_compile=False)
    return model


def test_fit_and_predict_never_copy_all_the_windows():
    x, y = timeseries_windows(np.random.default_rng(0).normal(size=(20_000, 4)), 250, targets=0)
    model = linear(x)
    tracemalloc.start()
    model.fit(x, y, 256, validation_split=0.2, verbose=0)
    model.predict(x, verbose=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(300, 3)),
        lambda rng: np.arange(300.0)[:, None],
        lambda rng: rng.integers(2, size=(300, 1)),
        lambda rng: np.eye(300)[:, [150]] + np.eye(300)[:, [250]],  # rain on two days
        lambda rng: pd.DataFrame(rng.normal(size=(300, 2)).cumsum(axis=0).round()),
    ],
)
def test_validation_split_holds_out_the_last_windows(make):
    x, y = timeseries_windows(make(np.random.default_rng(0)), 10, targets=0)
    model = linear(x)
    history = model.fit(x, y, validation_split=0.2, verbose=0).history
    assert history["val_loss"] == pytest.approx([model.evaluate(x[232:], y[232:], verbose=0)])

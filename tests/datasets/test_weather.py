import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from potatolemon import utils
from potatolemon.datasets import weather


def test_the_windows_are_those_of_each_year_in_the_file():
    frame = pd.read_csv(weather.CSV_PATH, parse_dates=["time"], index_col="time")
    assert tuple(frame.columns) == weather.FEATURE_NAMES
    for year, (x, y) in zip(["2013", "2014"], weather.load_data(6, 2)):
        expected = utils.timeseries_windows(frame.loc[year], 6, 2, targets="temperature_c")
        assert x.shape == (365 * 24 - 7, 6, 4)
        assert_allclose(x, expected[0], rtol=1e-6)
        assert_allclose(y, expected[1], rtol=1e-6)


def test_the_first_and_last_hours_are_the_originals():
    earlier, later = weather.load_series()
    assert_allclose([earlier[0], later[-1]], [[-10, -5, 1018, 5.81], [-21, -3, 1034, 249.85]])
    assert earlier.dtype == np.float32

"""Two years of hourly weather in Beijing, 2013 and 2014: a series to forecast.

For the readings with their times, hand `CSV_PATH` to `pandas.read_csv`, with
`parse_dates=["time"]`.

From S. Chen's Beijing PM2.5 data, in the UCI Machine Learning Repository, under CC BY 4.0.
"""

import numpy as np

from potatolemon.data.series import timeseries_windows
from potatolemon.datasets.bundled import FILES, Pair
from potatolemon.support.arrays import Array

CSV_PATH = FILES / "weather.csv.gz"
FEATURE_NAMES = ("dew_point_c", "temperature_c", "pressure_hpa", "cumulated_wind_speed")


def load_series() -> tuple[Array, Array]:
    """Give 2013 and 2014: each 8,760 hours, from midnight on 1 January, by `FEATURE_NAMES`."""
    table = np.loadtxt(CSV_PATH, np.float32, delimiter=",", skiprows=1, usecols=(1, 2, 3, 4))
    return table[:8760], table[8760:]


def load_data(length: int = 48, horizon: int = 24) -> tuple[Pair, Pair]:
    """Give `(x, y), (x_test, y_test)`: windows of 2013 to train on, and of 2014 to test on.

    `x` has shape `(n, length, 4)`, unscaled, and `y` is the temperature `horizon` hours after each
    window's last. Windows overlap, so the arrays are read-only views.
    """
    column = FEATURE_NAMES.index("temperature_c")
    training, test = (timeseries_windows(s, length, horizon, targets=column) for s in load_series())
    return training, test

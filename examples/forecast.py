"""Forecast Beijing's temperature 24 hours ahead: learn from 2013, and be judged on 2014.

The forecast to beat is "the same as now", which already knows the season and the time of day.
"""

import numpy as np

from potatolemon import Input, Model, layers, optimizers, utils
from potatolemon.datasets import weather

LENGTH, HORIZON, BATCH = 48, 24, 64
TEMPERATURE = weather.FEATURE_NAMES.index("temperature_c")


def with_clock(year):
    """Add the time of day and of year, each as a point on a circle, so that its ends meet."""
    angles = 2 * np.pi * np.arange(len(year))[:, None] / [24, 24 * 365]
    return np.hstack([year, np.sin(angles), np.cos(angles)], dtype="float32")


def main(epochs=10, units=16, seed=0):
    earlier, later = map(with_clock, weather.load_series())
    x, y = utils.timeseries_windows(earlier, LENGTH, HORIZON, targets=TEMPERATURE)
    x_test, y_test = utils.timeseries_windows(later, LENGTH, HORIZON, targets=TEMPERATURE)

    scaling = layers.Normalization()
    scaling.adapt(earlier)  # the later year has no say, even in the scale
    window = Input(x.shape[1:])
    change = layers.Dense(1)(layers.GRU(units)(scaling(window)))
    now = window[:, -1, TEMPERATURE : TEMPERATURE + 1]
    model = Model(window, now + change, seed=seed)  # so it has only the difference to learn

    rate = optimizers.schedules.CosineDecay(0.003, decay_steps=epochs * len(x) / BATCH)
    model.compile(optimizers.Adam(rate), "mae")
    model.fit(x, y, BATCH, epochs)

    print("Mean error in 2014, in °C")
    print(f"The same as now: {np.abs(x_test[:, -1, TEMPERATURE] - y_test).mean():.2f}")
    print(f"The network: {model.evaluate(x_test, y_test, verbose=0):.2f}")


if __name__ == "__main__":
    main()

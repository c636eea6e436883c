"""`validation_split` holds out the tail of overlapping windows, and otherwise a random share."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view as windows
from small_models import network

from potatolemon import callbacks, datasets, layers, metrics

rng = np.random.default_rng(0)
SERIES = rng.normal(size=(600, 3)).cumsum(axis=0)
WINDOWS = windows(SERIES[:, 0], 8)


def lags():
    series = pd.Series(SERIES[:, 0])
    columns = {f"lag {n}": series.shift(n) for n in (1, 2, 7)}
    return pd.DataFrame({"other": SERIES[:, 1], **columns}).dropna()


def rows_seen(x):
    """Return the row numbers that were trained on, in order, and those that were held out."""
    seen = []

    class Spy(metrics.Metric):
        def tally(self, y, a):
            seen.extend(y.ravel().astype(int).tolist())
            return [0, 1]

    class Divider(callbacks.Callback):
        def on_test_begin(self, logs):
            self.trained = len(seen)

    model = network(layers.Flatten(), layers.Dense(1), shape=np.shape(x)[1:], metrics=[Spy()])
    model.fit(x, np.arange(len(x)), validation_split=0.2, callbacks=[end := Divider()], verbose=0)
    return seen[: end.trained], seen[end.trained :]


@pytest.mark.parametrize(
    "x",
    [
        WINDOWS,
        WINDOWS[::3].copy(),
        WINDOWS[..., None].astype(np.float32),
        (WINDOWS - WINDOWS.mean(axis=0)) / WINDOWS.std(axis=0),
        windows(SERIES, 8, axis=0),
        windows(SERIES, 8, axis=0).swapaxes(1, 2),
        windows(np.arange(100.0), 5),
        windows(np.sin(np.arange(300) / 7), 10),
        windows(rng.integers(2, size=400), 6),
        np.concatenate([windows(rng.normal(size=40), 5) for _ in range(10)]),
        lags(),
    ],
)
def test_windows_hold_out_the_tail_and_still_shuffle(x):
    trained, held_out = rows_seen(x)
    assert held_out == list(range(len(trained), len(x)))
    assert trained != sorted(trained)


LINE = np.linspace(0, 1, 200)


@pytest.mark.parametrize(
    "x",
    [
        SERIES,
        np.stack([LINE, 2 * LINE, LINE**2], axis=1),
        np.repeat(SERIES[:, :1], 2, axis=1),
        np.repeat(SERIES[:100], 4, axis=0),
        rng.integers(2, size=(300, 2000)),
        np.eye(10)[np.arange(200) // 20],
        np.zeros((50, 4)),
        datasets.digits.load_data()[0][0],
        datasets.iris.load_data()[0][0],
    ],
)
def test_other_rows_are_held_out_at_random(x):
    trained, held_out = rows_seen(x)
    assert min(held_out) < len(trained)

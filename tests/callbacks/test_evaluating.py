"""Callbacks in `evaluate`, in validation and in `predict`, and what they print."""

import io
import sys

import numpy as np
import pytest
from small_models import IDS, QUANTITIES, X, classifier, fitted, regressor

from potatolemon import callbacks


def recorder(base, calls):
    class Recorder(base):
        def __init__(self):
            super().__init__()
            for name in filter(lambda name: name.startswith("on_"), dir(callbacks.Callback)):
                setattr(self, name, lambda *given, name=name, logs=None: note(name, given, logs))

    def note(name, given, logs):
        logs = next((item for item in given if isinstance(item, dict)), logs) or {}
        calls.append((name, *(item for item in given if isinstance(item, int)), dict(logs)))

    return Recorder()


def test_the_calls_and_their_logs_are_those_of_keras():
    twins = pytest.importorskip("twins")
    results = []
    pair = twins.twins((3,), lambda layers: [layers.Dense(1)])
    for model, module in zip(pair, (callbacks, twins.keras.callbacks)):
        model.compile("sgd", "mse", metrics=["mae"])
        options = {
            "batch_size": 16,
            "verbose": 0,
            "callbacks": [recorder(module.Callback, calls := [])],
        }
        model.fit(X, QUANTITIES, validation_data=(X, QUANTITIES), shuffle=False, **options)
        model.evaluate(X, QUANTITIES, **options)
        model.predict(X, **options)
        results.append(calls)
    assert [call[:-1] for call in results[0]] == [call[:-1] for call in results[1]]
    for (name, *_, ours), (*_, theirs) in zip(*results):
        assert ours.keys() == theirs.keys(), name
        for key in ours:
            np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-4)


def test_callbacks_change_no_result():
    model = fitted(classifier(metrics=["accuracy"]), X, IDS)
    listed = [recorder(callbacks.Callback, []), callbacks.EarlyStopping()]
    assert model.evaluate(X, IDS, 5, callbacks=listed) == pytest.approx(model.evaluate(X, IDS))
    np.testing.assert_allclose(model.predict(X, 5, callbacks=listed), model.predict(X), atol=1e-6)


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def lines(self):
        """What stays on the screen, where a carriage return goes back to the margin."""
        for line in self.getvalue().split("\n"):
            shown = ""
            for part in line.split("\r"):
                shown = part + shown[len(part) :]
            yield shown.rstrip()


def test_what_callbacks_print_stays_clear_of_the_bar(monkeypatch):
    class Talker(callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            print("epoch", epoch)

        def on_test_end(self, logs):
            print("tested", end="")

    monkeypatch.setattr(sys, "stdout", screen := Terminal())
    rates = callbacks.LearningRateScheduler(lambda epoch: 0.5, verbose=1)
    regressor().fit(X, QUANTITIES, epochs=2, validation_split=0.2, callbacks=[Talker(), rates])
    assert sys.stdout is screen
    assert "%|" in screen.getvalue()
    assert list(screen.lines())[:6] == [
        line
        for epoch in (0, 1)
        for line in (f"Epoch {epoch + 1}: the learning rate is 0.5.", "tested", f"epoch {epoch}")
    ]


@pytest.mark.parametrize("labels", [[1, 2, 3], ["c", "a", "b"]])
def test_row_losses_know_the_classes(labels):
    y, model = np.array(labels)[IDS], classifier()
    model.classes = labels
    fitted(model, X, y)
    some = IDS < 2  # which alone could pass for ids
    expected = -np.log(model.predict(X)[np.arange(24), IDS])
    np.testing.assert_allclose(model.row_losses(X[some], y[some]), expected[some], rtol=1e-5)
    assert model.row_losses(X, y).mean() == pytest.approx(model.evaluate(X, y))

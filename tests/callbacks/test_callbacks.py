"""The callbacks, mostly on scripted losses, so that the right answer can be read off."""

import csv
import functools

import numpy as np
import pytest
from small_models import IDS, QUANTITIES, X, classifier, fitted, refused, regressor, state

from potatolemon import callbacks, models, optimizers
from potatolemon.callbacks import (
    Callback,
    CSVLogger,
    EarlyStopping,
    LearningRateScheduler,
    ModelCheckpoint,
    ReduceLROnPlateau,
)


def script(base, values, name="val_loss"):
    class Script(base):
        def on_epoch_end(self, epoch, logs):
            logs[name] = values[epoch]

    return Script()


def run(values, *listed, name="val_loss", model=None):
    listed = [script(Callback, values, name), *listed]
    return fitted(model or regressor(), epochs=len(values), callbacks=listed)


def test_hooks_are_called_in_order_with_running_means():
    calls = []

    class Recorder(Callback):
        def __init__(self):
            for name in filter(lambda name: name.startswith("on_"), dir(Callback)):
                setattr(self, name, lambda *given, name=name: calls.append((name[3:], *given)))

    model = regressor(optimizer=optimizers.SGD(0))
    fitted(model, batch_size=16, epochs=2, initial_epoch=1, shuffle=False, callbacks=Recorder())
    first, whole = (model.evaluate(X[:n], QUANTITIES[:n], return_dict=True) for n in (16, 24))
    assert calls == [
        ("train_begin", {}),
        ("epoch_begin", 1, {}),
        ("train_batch_begin", 0, {}),
        ("train_batch_end", 0, pytest.approx(first)),
        ("train_batch_begin", 1, {}),
        ("train_batch_end", 1, pytest.approx(whole)),
        ("epoch_end", 1, pytest.approx(whole)),
        ("train_end", pytest.approx(whole)),
    ]


def test_the_weights_exist_when_training_begins():
    class Counter(Callback):
        def on_train_begin(self, logs):
            self.count = self.model.count_params()

    model = fitted(regressor(shape=None), callbacks=[counter := Counter()])
    assert counter.count == model.count_params() > 0


def test_a_callback_can_set_the_rate_and_stop_between_batches():
    class Steer(Callback):
        def on_batch_end(self, batch, logs=None):
            self.model.optimizer.learning_rate = 0
            self.model.stop_training = batch == 2

    model = fitted(regressor(), batch_size=4, epochs=5, shuffle=False, callbacks=[Steer()])
    assert (model.optimizer.iterations, model.history.epoch) == (3, [0])
    assert (
        state(model)["weights"]
        == state(fitted(regressor(), X[:4], QUANTITIES[:4], shuffle=False))["weights"]
    )
    assert model.fit(X, IDS, epochs=2).epoch == [0, 1]


def test_history_has_sorted_keys_and_then_what_callbacks_add():
    extra = script(Callback, [7.0], "a")
    history = classifier(metrics=["acc"]).fit(X, IDS, validation_split=0.2, callbacks=[extra])
    assert list(history.history) == ["acc", "loss", "val_acc", "val_loss", "a"]
    assert {type(values[0]) for values in history.history.values()} == {float}


@pytest.mark.parametrize(
    ("options", "values", "epochs", "best"),
    [
        ({}, [3, 2, 2, 1], 3, 2),
        ({"patience": 1}, [3, 2, 2, 1], 3, 2),
        ({"patience": 2}, [3, 4, 2, 5, 5, 1], 5, 3),
        ({"patience": 9}, [3, 1, 2, 4], 4, 2),
        ({"min_delta": 1}, [5, 3, 2, 0], 3, 2),
        ({"start_from_epoch": 2}, [1, 2, 9, 8, 9, 0], 5, 4),
        ({"mode": "max"}, [1, 2, 1, 5], 3, 2),
        ({"restore_best_weights": False}, [1, 2, 0], 2, 2),
        ({"patience": 2}, [np.nan, 2, np.nan, 3, 1], 4, 2),
    ],
)
def test_early_stopping(options, values, epochs, best):
    stopper = EarlyStopping(**options)
    for _ in range(2):  # it starts afresh
        model = run(values, stopper)
        assert len(model.history.epoch) == epochs
        assert state(model)["weights"] == state(fitted(regressor(), epochs=best))["weights"]


def test_a_metric_tells_which_way_is_better():
    for name, epochs in ("r2_score", 3), ("mae", 2):
        model = run([1, 2, 1, 0], EarlyStopping(name), name=name, model=regressor(metrics=[name]))
        assert len(model.history.epoch) == epochs


def test_reduce_on_plateau():
    plateau = ReduceLROnPlateau(factor=0.5, patience=2, cooldown=2, min_lr=0.2)
    model = run([1] * 10, plateau, model=regressor(optimizer=optimizers.Adam(1)))
    assert model.history.history["learning_rate"] == [1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.2]


def test_stopping_and_rates_agree_with_keras():
    keras = pytest.importorskip("keras")
    theirs = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    theirs.compile("adam", "mse")
    rng = np.random.default_rng(0)
    for _ in range(20):
        values = (rng.integers(6, size=15) - np.arange(15) / 2).tolist()
        patience, cooldown, start, delta = rng.integers(4, size=4).tolist()
        ours, reference = (
            [
                module.ReduceLROnPlateau(patience=patience, cooldown=cooldown, min_delta=delta),
                module.EarlyStopping(
                    min_delta=delta, patience=patience + 3, start_from_epoch=start
                ),
            ]
            for module in (callbacks, keras.callbacks)
        )
        theirs.optimizer.learning_rate, theirs.stop_training, rates = 0.001, False, []
        listed = keras.callbacks.CallbackList(reference, model=theirs)
        listed.on_train_begin()
        for epoch, value in enumerate(values):
            if not theirs.stop_training:
                rates.append(float(theirs.optimizer.learning_rate))
                listed.on_epoch_end(epoch, {"val_loss": value})
        assert run(values, *ours).history.history["learning_rate"] == pytest.approx(
            rates, abs=0, rel=1e-5
        )


@pytest.mark.parametrize(
    "schedule",
    [
        lambda epoch: 0.001 / 2**epoch,
        lambda epoch, rate: np.where(epoch, rate / 2, rate),
        functools.partial(lambda epoch, start: start / 2**epoch, start=0.001),
    ],
)
def test_learning_rate_scheduler(schedule):
    model = fitted(regressor(), epochs=3, callbacks=[LearningRateScheduler(schedule)])
    assert model.history.history["learning_rate"] == [0.001, 0.0005, 0.00025]
    by_step = optimizers.Adam(optimizers.schedules.ExponentialDecay(0.001, 1, 0.5))
    assert state(model) == state(fitted(regressor(optimizer=by_step), epochs=3))


def test_a_rate_has_one_master():
    model = regressor(optimizer=optimizers.SGD(optimizers.schedules.CosineDecay(0.1, 10)))
    for callback in LearningRateScheduler(lambda epoch: 0.1), ReduceLROnPlateau("loss"):
        with refused(model, "follows a schedule", TypeError):
            model.fit(X, IDS, callbacks=[callback])
    with pytest.raises(ValueError, match=r"rate for epoch 0.* received None"):
        regressor().fit(X, IDS, callbacks=[LearningRateScheduler(lambda epoch: None)])


def test_checkpoints_are_named_by_epoch_and_logs(tmp_path):
    model = run([0.5, 0.75], ModelCheckpoint(tmp_path / "new" / "{epoch:02d}-{val_loss}.keras"))
    first, second = sorted((tmp_path / "new").iterdir())
    assert (first.name, second.name) == ("01-0.5.keras", "02-0.75.keras")
    assert state(models.load_model(second)) == state(model)


def test_the_best_checkpoint_outlasts_a_call_of_fit(tmp_path):
    saver = ModelCheckpoint(tmp_path / "best", save_best_only=True, save_weights_only=True)
    model = run([2, 3], saver, model=run([3, 1, 2], saver))
    model.load_weights(tmp_path / "best")
    assert state(model)["weights"] == state(fitted(regressor(), epochs=2))["weights"]


def test_csv_logger_writes_no_formula_for_a_spreadsheet_to_run(tmp_path):
    class Noting(Callback):
        def on_epoch_end(self, epoch, logs):
            logs |= {"=A1": -1.5, "note": "@SUM(B:B)"}

    path = tmp_path / "log.csv"
    for _ in range(2):
        fitted(regressor(), epochs=1, callbacks=[Noting(), CSVLogger(path, append=True)])
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert [(row["'=A1"], row["note"]) for row in rows] == [("-1.5", "'@SUM(B:B)")] * 2


def test_csv_logger_overwrites_unless_it_appends_or_resumes(tmp_path):
    path, model = tmp_path / "logs" / "log.csv", regressor(metrics=["mae"])

    def logged(append=False, **options):
        fitted(model, callbacks=[CSVLogger(path, ";", append)], **options)
        return list(csv.DictReader(path.read_text().splitlines(), delimiter=";"))

    assert [row["epoch"] for row in logged(epochs=2)] == ["0", "1"]
    assert [row["epoch"] for row in logged(epochs=3, initial_epoch=2)] == ["0", "1", "2"]
    assert len(logged(append=True)) == 4
    with refused(model, r"no columns for \['val_loss', 'val_mae'\]"):
        logged(append=True, validation_split=0.2)
    assert logged() == [{"epoch": "0"} | {k: str(v[0]) for k, v in model.history.history.items()}]


class Misspelt(Callback):
    def on_epoch_ends(self, epoch, logs): ...


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (EarlyStopping(), "'val_loss', which is not logged.* validation_split"),
        (EarlyStopping("los"), "Did you mean 'loss'"),
        (ReduceLROnPlateau("accuracy"), "not logged.* choices are: loss"),
        (ModelCheckpoint("unused", save_best_only=True), "not logged"),
        (ModelCheckpoint("{los}"), "file name uses 'los'.* Did you mean 'loss'"),
        (ModelCheckpoint("."), "is a folder"),
        (CSVLogger("."), "is a folder"),
        (Misspelt(), "never be called.* Did you mean 'on_epoch_end'"),
        (EarlyStopping, "an instance of a Callback"),
    ],
)
def test_a_callback_that_cannot_work_is_refused_before_training(callback, message):
    with refused(model := regressor(shape=None), message, (ValueError, TypeError)):
        model.fit(X, IDS, callbacks=[callback])


def test_a_value_that_a_callback_logs_needs_a_direction():
    with pytest.raises(ValueError, match="mode='max' or mode='min'"):
        run([1, 2], EarlyStopping("mine"), name="mine")
    with pytest.raises(ValueError, match="Did you mean 'mine'"):
        run([1, 2], EarlyStopping("mien", mode="min"), name="mine")

"""A run that resumes loses nothing that the run before it had, or knew."""

import numpy as np
import pytest
from small_models import IDS, QUANTITIES, X, classifier, fitted, refused, regressor, state

from potatolemon import DivergenceError, models, optimizers
from potatolemon.callbacks import (
    Callback,
    EarlyStopping,
    LearningRateScheduler,
    ModelCheckpoint,
    ReduceLROnPlateau,
)

VALIDATION = {"validation_data": (X, QUANTITIES)}


class Logs(Callback):
    def __init__(self, values, name="mine"):
        self.values, self.name = values, name

    def on_epoch_end(self, epoch, logs):
        logs[self.name] = self.values[epoch]


def best_only(path, **options):
    return ModelCheckpoint(path, save_best_only=True, **options)


def trained(*listed, **options):
    model = regressor(optimizer=optimizers.SGD(0.02))
    return fitted(model, epochs=30, callbacks=list(listed), **VALIDATION, **options)


def spoil(model, *listed, initial_epoch=30):
    """Train towards wrong targets."""
    span = {"initial_epoch": initial_epoch, "epochs": initial_epoch + 3}
    return fitted(model, X, -QUANTITIES, callbacks=list(listed), **span, **VALIDATION)


def loss_of(path):
    model = regressor()
    model.load_weights(path)
    return model.evaluate(X, QUANTITIES)


@pytest.mark.parametrize("weights_only", [False, True])
@pytest.mark.parametrize("monitor", ["val_loss", "loss"])
@pytest.mark.parametrize("how", ["same model", "loaded", "new model"])
@pytest.mark.parametrize("initial_epoch", [0, 30])
def test_a_new_checkpoint_keeps_the_best_file(tmp_path, weights_only, monitor, how, initial_epoch):
    path, options = tmp_path / "best", {"save_weights_only": weights_only, "monitor": monitor}
    model = trained(best_only(path, **options))
    best = loss_of(path)
    if how != "same model":
        model = regressor()
    if how == "loaded":
        model.load_weights(path)
    spoil(model, best_only(path, **options), initial_epoch=initial_epoch)
    starts_anew = how == "new model" and not initial_epoch
    assert loss_of(path) > 2 * best if starts_anew else loss_of(path) == best


def test_a_resumed_run_still_saves_what_is_better(tmp_path):
    trained(best_only(path := tmp_path / "best"))
    before, model = loss_of(path), models.load_model(path)
    fitted(model, initial_epoch=30, epochs=60, callbacks=[best_only(path)], **VALIDATION)
    assert loss_of(path) == pytest.approx(min(model.history.history["val_loss"]))
    assert loss_of(path) < before


def test_a_file_without_a_recorded_score_is_scored_or_else_asked_about(tmp_path):
    trained().save(path := tmp_path / "best")
    content = path.read_bytes()
    spoil(models.load_model(path), best_only(path))
    with pytest.raises(ValueError, match=r"does not record its 'loss'.*initial_value_threshold"):
        spoil(models.load_model(path), best_only(path, monitor="loss"))
    spoil(models.load_model(path), best_only(path, monitor="loss", initial_value_threshold=1))
    assert path.read_bytes() == content


def test_the_best_file_is_judged_on_the_present_validation_data(tmp_path):
    model = trained(best_only(path := tmp_path / "best"))
    fitted(model, X, -QUANTITIES, callbacks=[best_only(path)], validation_data=(X, -QUANTITIES))
    assert state(models.load_model(path))["weights"] == state(model)["weights"]


def test_numbered_checkpoints_go_on_from_the_best_so_far(tmp_path):
    trained(best_only(tmp_path / "{epoch:02d}"))
    before = sorted(tmp_path.iterdir())
    spoil_on_same_data = LearningRateScheduler(lambda epoch: 0.0)
    listed = [spoil_on_same_data, best_only(tmp_path / "{epoch:02d}")]
    fitted(
        models.load_model(before[-1]), initial_epoch=30, epochs=33, callbacks=listed, **VALIDATION
    )
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize("undefined", [np.nan, -np.inf])
def test_an_undefined_score_is_never_the_best(tmp_path, capsys, undefined):
    saver = best_only(tmp_path / "best", monitor="mine", mode="min")
    fitted(regressor(), epochs=2, callbacks=[Logs([undefined] * 2), saver])
    assert not (tmp_path / "best").exists()
    assert "Nothing was saved" in capsys.readouterr().out


@pytest.mark.parametrize("stop_at", range(1, 9))
def test_monitors_go_on_from_any_checkpoint_as_if_never_stopped(tmp_path, stop_at):
    def listed():
        watch = {"monitor": "mine", "mode": "min"}
        return [
            Logs([5, 4, 6, 6, 3, 6, 6, 6, 6, 1, 1]),
            ModelCheckpoint(tmp_path / "{epoch}"),  # listed before those that it must wait for
            ReduceLROnPlateau(patience=2, factor=0.5, **watch),
            EarlyStopping(patience=4, **watch),
        ]

    whole = fitted(regressor(), epochs=11, callbacks=listed())
    resumed = models.load_model(tmp_path / str(stop_at))
    fitted(resumed, initial_epoch=stop_at, epochs=11, callbacks=listed())
    assert resumed.history.epoch == list(range(stop_at, 9))
    assert state(resumed) == state(whole)


def test_monitors_start_afresh_on_other_data():
    model = trained(EarlyStopping("loss", patience=5))
    before = model.evaluate(X, -QUANTITIES)
    assert spoil(model, EarlyStopping("loss", patience=5)).evaluate(X, -QUANTITIES) < before / 2


@pytest.mark.parametrize("error", [DivergenceError, ZeroDivisionError])
def test_early_stopping_restores_the_best_after_an_error(error):
    def rate(epoch):
        return 0.02 if epoch < 20 else 30 if error is DivergenceError else 1 / (22 - epoch)

    model = regressor(activation="linear", optimizer="sgd")
    listed = [LearningRateScheduler(rate), EarlyStopping(patience=99)]
    with pytest.raises(error, match="restored the weights of epoch"):
        fitted(model, epochs=99, callbacks=listed, **VALIDATION)
    assert model.evaluate(X, QUANTITIES) == min(model.history.history["val_loss"])


@pytest.mark.parametrize(
    ("rate", "listed"),
    [
        (optimizers.schedules.ExponentialDecay(0.1, 1, 0.5), []),
        (0.1, [ReduceLROnPlateau("loss")]),
        (0.1, [LearningRateScheduler(lambda epoch, rate: rate / 2)]),
    ],
)
def test_a_rate_with_a_past_cannot_resume_from_weights_alone(tmp_path, rate, listed):
    def new():
        return regressor(optimizer=optimizers.SGD(rate))

    first = fitted(new(), epochs=10, callbacks=listed)
    first.save(tmp_path / "model")
    for model in new(), fitted(new(), epochs=15):
        model.load_weights(tmp_path / "model")
        with refused(model, "initial_epoch=10 depends on.*load_model"):
            model.fit(X, QUANTITIES, initial_epoch=10, epochs=12, callbacks=listed)
    loaded = models.load_model(tmp_path / "model")
    for model in first, loaded:
        fitted(model, initial_epoch=10, epochs=12, callbacks=listed)
    assert state(loaded) == state(first)


def test_a_rate_by_epoch_resumes_from_weights_and_a_new_schedule_may_follow_a_fit():
    by_epoch = LearningRateScheduler(lambda epoch, rate: 1 / epoch)
    model = fitted(regressor(), initial_epoch=10, epochs=11, callbacks=[by_epoch])
    assert model.optimizer.learning_rate == 0.1
    model.compile(optimizers.SGD(optimizers.schedules.CosineDecay(0.01, 5)), "mse")
    assert fitted(model, initial_epoch=11, epochs=13).optimizer.iterations == 2


@pytest.mark.parametrize("schedule", [lambda epoch: 0.01, lambda epoch, rate: 0.01 / (1 + epoch)])
def test_a_scheduler_may_not_undo_the_cuts_on_a_plateau(schedule):
    listed = [LearningRateScheduler(schedule), ReduceLROnPlateau("loss")]
    with refused(model := regressor(), "undo every cut"):
        model.fit(X, QUANTITIES, epochs=5, callbacks=listed)


def test_a_warm_up_works_with_cuts_on_a_plateau():
    warm_up = LearningRateScheduler(lambda epoch, rate: (epoch + 1) / 2 if epoch < 2 else rate)
    cuts = ReduceLROnPlateau("mine", 0.5, patience=2, mode="min")
    model = fitted(regressor(), epochs=5, callbacks=[Logs([1] * 5), warm_up, cuts])
    assert model.history.history["learning_rate"] == [0.5, 1, 1, 0.5, 0.5]


@pytest.mark.parametrize("save", ["save", "save_weights"])
def test_the_rows_held_out_travel_with_the_weights(tmp_path, save):
    frozen = {"optimizer": optimizers.SGD(0)}
    first = fitted(regressor(**frozen), validation_split=0.3)
    getattr(first, save)(tmp_path / "file")
    other = models.clone_model(first, seed=1)
    other.compile(optimizers.SGD(0), "mse")
    other.load_weights(tmp_path / "file")
    other.save(tmp_path / "again")
    for model in other, models.load_model(tmp_path / "again"):
        held_out = fitted(model, validation_split=0.3).history.history["val_loss"]
        assert held_out == first.history.history["val_loss"]


def test_trained_classes_cannot_change_places():
    model = fitted(classifier(), X, np.array(["a", "b", "c"])[IDS])
    with refused(model, "swap their outputs"):
        model.classes = ["b", "a", "c"]


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop", "adagrad"])
def test_infinite_optimizer_state_is_divergence(optimizer):
    x = X.copy()
    x[0, 0] = 1e11
    model = fitted(regressor(activation="linear", optimizer=optimizer))
    with refused(model, "the optimizer's state is no longer finite", DivergenceError):
        model.fit(x, QUANTITIES)

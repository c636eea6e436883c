"""Building, training and using a model."""

import importlib
import sys
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import potatolemon
from potatolemon import Input, Model, callbacks, layers, losses, metrics, optimizers
from potatolemon.layers import Dense

X, Y = np.random.default_rng(0).normal(size=(50, 4)), np.arange(50) % 3


def classifier(*middle, optimizer="adam", **options):
    model = Model([Input((4,)), Dense(8, "tanh"), *middle, Dense(3, "softmax")], seed=0)
    model.compile(optimizer, "sparse_categorical_crossentropy", **options)
    return model


def flat(model):
    return np.concatenate([w.ravel() for w in model.get_weights()])


@pytest.mark.parametrize(
    "start",
    [
        lambda: [Input(shape=[4]), Dense(8, "tanh")],
        lambda: [layers.InputLayer(shape=(4,)), Dense(8), layers.Activation("tanh")],
        lambda: [Dense(8, "tanh", input_shape=(4,))],
        lambda: [Dense(8, "tanh", input_shape=[4])],
        lambda: [Dense(8, "tanh", input_dim=4)],
        lambda: [Dense(units=8, activation=potatolemon.activations.tanh)],
        lambda: [Dense(8, layers.Activation("tanh"))],
        lambda: [Model([Dense(8, "tanh")])],
    ],
)
@pytest.mark.parametrize("by_adding", [False, True])
def test_every_way_to_build_gives_the_same_model(start, by_adding):
    parts = [*start(), Dense(3, "softmax")]
    model = potatolemon.Sequential([] if by_adding else parts, seed=0)
    for part in parts if by_adding else []:
        model.add(part)
        model.summary()
    model.compile(optimizers.Adam, losses.sparse_categorical_crossentropy)
    expected = classifier()
    for each in (model, expected):
        each.fit(X, Y, verbose=0)
    assert_allclose(flat(model), flat(expected), atol=1e-7)
    assert not any(isinstance(layer, Input) for layer in model.layers)


def test_a_model_predicts_without_compile_and_a_call_builds_it():
    model = Model([Dense(1)])
    a = model(X)
    assert (type(a), a.shape, a.dtype) == (np.ndarray, (50, 1), np.float32)
    kernel, bias = model.get_weights()
    assert_allclose(model.predict(X, batch_size=7), X @ kernel + bias, atol=1e-6)
    with pytest.raises(ValueError, match="not compiled"):
        model.fit(X, Y)


def test_compile_defaults_to_rmsprop_and_needs_a_loss():
    model = Model([Dense(1)])
    model.compile(loss="mse")
    assert type(model.optimizer) is optimizers.RMSprop
    with pytest.raises(TypeError, match="needs a loss"):
        model.compile("adam")


def test_history_has_sorted_keys_as_they_were_spelt_and_plain_floats():
    def spread(y, a):
        return a.std()

    listed = ["acc", spread, metrics.TopKCategoricalAccuracy(2, "top"), metrics.MeanSquaredError]
    model = classifier(metrics=listed)
    history = model.fit(X, Y, epochs=5, initial_epoch=2, validation_split=0.2, verbose=0)
    names = ["acc", "loss", "mean_squared_error", "spread", "top"]
    assert list(history.history) == names + [f"val_{name}" for name in names]
    assert history.epoch == [2, 3, 4]
    assert {(len(v), type(v[0])) for v in history.history.values()} == {(3, float)}
    assert model.history is history
    assert model.optimizer.iterations == 3 * 2  # 40 rows: a batch of 32, and a short one


def test_training_scores_come_from_before_the_update_and_validation_scores_from_after():
    model = classifier(metrics=["accuracy"])
    before = model.evaluate(X, Y, verbose=0)
    logs = model.fit(X, Y, batch_size=50, validation_data=(X, Y), verbose=0).history
    assert_allclose(logs["loss"] + logs["accuracy"], before, rtol=1e-6)
    assert logs["val_loss"] + logs["val_accuracy"] == model.evaluate(X, Y, verbose=0) != before


def test_a_second_fit_goes_on_where_the_first_stopped():
    once, twice = classifier(layers.Dropout(0.5)), classifier(layers.Dropout(0.5))
    once.fit(X, Y, epochs=4, verbose=0)
    first, second = (twice.fit(X, Y, epochs=2, verbose=0) for _ in range(2))
    assert first.history["loss"] + second.history["loss"] == once.history.history["loss"]
    assert_array_equal(flat(once), flat(twice))


def test_each_epoch_takes_every_row_once_in_a_new_order():
    orders = []

    def order(y, a):
        orders.append(y.ravel().tolist())
        return 0

    model = Model([Dense(1)], seed=0)
    model.compile("sgd", "mse", metrics=[order])
    model.fit(X, range(50), epochs=2, verbose=0)
    model.fit(X, range(50), shuffle=False, verbose=0)
    assert sorted(orders[0]) == sorted(orders[1]) == orders[2] == list(range(50))
    assert orders[2] != orders[0] != orders[1]


def test_train_on_batch_is_one_step_of_fit():
    stepped, fitted = classifier(metrics=["accuracy"]), classifier()
    weights = {0: 2.0, 1: 0.5}
    before = stepped.evaluate(X[:25], Y[:25], sample_weight=np.take([2, 0.5, 1], Y[:25]), verbose=0)
    assert_allclose(stepped.train_on_batch(X[:25], Y[:25], class_weight=weights), before, rtol=1e-6)
    logs = stepped.train_on_batch(X[25:], Y[25:], class_weight=weights, return_dict=True)
    assert list(logs) == ["loss", "accuracy"]
    fitted.fit(X, Y, 25, shuffle=False, class_weight=weights, verbose=0)
    assert_array_equal(flat(stepped), flat(fitted))


def test_evaluate_returns_a_float_a_list_or_a_dict():
    a = classifier().predict(X)
    loss, accuracy = -np.log(a[range(50), Y]).mean(), np.mean(a.argmax(axis=1) == Y)
    alone = classifier().evaluate(X, Y)
    assert (type(alone), alone) == (float, pytest.approx(loss))
    model = classifier(metrics=["mae", "accuracy"])
    assert model.metrics_names == ["loss", "mae", "accuracy"]
    assert model.evaluate(X, Y)[::2] == pytest.approx([loss, accuracy])
    assert model.evaluate(X, Y, return_dict=True)["accuracy"] == accuracy
    assert_array_equal(model.predict_classes(X), a.argmax(axis=1))


def test_dropout_is_on_only_in_training():
    model = classifier(layers.Dropout(0.5))
    assert_array_equal(model(X), classifier().predict(X))
    assert not np.allclose(model(X, training=True), model(X, training=True))


def test_a_callback_without_a_constructor_call_can_assign_the_rate():
    class Halt(callbacks.Callback):
        def __init__(self):
            self.weights = []

        def on_epoch_end(self, epoch, logs=None):
            self.weights.append(flat(self.model))
            if epoch == 1:
                self.model.optimizer.learning_rate = 0

    halt = Halt()
    classifier().fit(X, Y, epochs=3, callbacks=[halt], verbose=0)
    assert (halt.weights[0] != halt.weights[1]).all()
    assert_array_equal(halt.weights[1], halt.weights[2])


def test_get_weights_copies_and_set_weights_is_all_or_nothing():
    model = classifier()
    model.fit(X, Y, verbose=0)
    before, weights = flat(model), model.get_weights()
    weights[0] += 1
    with pytest.raises(ValueError, match=r"\(3,\); received \(4,\)"):
        model.set_weights([*weights[:3], np.zeros(4)])
    assert_array_equal(flat(model), before)
    model.set_weights(weights)
    model.fit(X, Y, verbose=0)
    assert_allclose(model.weights[0], weights[0], atol=0.01)


def test_summary(capsys):
    model = classifier(layers.BatchNormalization(name="norm"))
    model.layers[0].trainable = False
    model.summary()
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert rows[2:5] == [
        "dense Dense, tanh (None, 8) 40",
        "norm BatchNormalization (None, 8) 32",
        "dense_1 Dense, softmax (None, 3) 27",
    ]
    assert rows[-1] == "Total params: 99 (43 trainable, 56 not)"
    lines = []
    Model([Dense(2)]).summary(print_fn=lines.append)
    assert "not known yet" in lines[-1]


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_a_watcher_gets_one_bar_and_a_closing_line(place, monkeypatch, capsys):
    if place == "terminal":
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    else:
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    model = classifier()
    loss = model.fit(X, Y, epochs=30).history["loss"][-1]
    printed = capsys.readouterr()
    assert "%|" in printed.out
    assert printed.out.split("\r")[-1] == f"Epoch 30/30 - loss: {loss:.4g}\n"
    assert printed.out.count("\n") == 1
    assert not printed.err  # which a notebook would show in red

    model.predict(X)
    model.fit(X, Y, verbose=0)
    model.evaluate(X, Y, verbose=0)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("terminal", "verbose"), [(False, "auto"), (False, 1), (True, 2)])
def test_a_log_gets_a_plain_line_for_each_epoch(terminal, verbose, monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    first, second = classifier().fit(X, Y, epochs=2, verbose=verbose).history["loss"]
    expected = f"Epoch 1/2 - loss: {first:.4g}\nEpoch 2/2 - loss: {second:.4g}\n"
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize(
    "path",
    [
        "activations.relu",
        "callbacks.EarlyStopping",
        "datasets.mnist.load_data",
        "initializers.HeNormal",
        "layers.MaxPool2D",
        "losses.Huber",
        "metrics.AUC",
        "models.Sequential",
        "optimizers.schedules.CosineDecay",
        "regularizers.l2",
        "utils.to_categorical",
    ],
)
def test_submodules_are_real(path):
    module, name = f"potatolemon.{path}".rsplit(".", 1)
    assert callable(getattr(importlib.import_module(module), name))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("ConvLSTM2D", lambda: layers.ConvLSTM2D),
        ("Hinge", lambda: losses.Hinge),
        ("Nadam", lambda: optimizers.Nadam),
        ("cifar10", lambda: potatolemon.datasets.cifar10),
        ("TensorBoard", lambda: callbacks.TensorBoard),
        ("nadam", lambda: classifier(optimizer="nadam")),
        ("mape", lambda: classifier(metrics=["mape"])),
        ("hard_sigmoid", lambda: Dense(1, "hard_sigmoid")),
        ("kernel_constraint", lambda: Dense(1, kernel_constraint="max_norm")),
        ("activity_regularizer", lambda: Dense(1, activity_regularizer="l1")),
        ("data_format", lambda: layers.MaxPooling2D(data_format="channels_first")),
        ("axis", lambda: layers.BatchNormalization(axis=1)),
        ("max_value", lambda: layers.ReLU(max_value=6)),
        ("amsgrad", lambda: optimizers.Adam(amsgrad=True)),
        ("reduction", lambda: losses.MeanSquaredError(reduction="sum")),
        ("sum", lambda: losses.MeanSquaredError("sum")),
        ("weighted_metrics", lambda: classifier(weighted_metrics=["accuracy"])),
        ("steps_per_epoch", lambda: classifier().fit(X, Y, steps_per_epoch=1)),
        ("sample_weight", lambda: metrics.AUC()(Y > 0, Y > 1, sample_weight=Y)),
    ],
)
def test_what_keras_has_and_we_lack_is_an_error_that_says_so(name, call):
    with pytest.raises((AttributeError, TypeError, ValueError), match="support") as error:
        call()
    assert name in str(error.value)


def test_a_method_that_we_lack_is_named_as_unsupported():
    with pytest.raises(AttributeError, match=r"model\.predict_on_batch is not supported"):
        Model().predict_on_batch([[1]])


def test_parameters_cannot_be_counted_before_they_exist():
    with pytest.raises(ValueError, match="no weights to count"):
        Model([Dense(2)]).count_params()


def test_older_ways_to_give_the_input_shape():
    assert Model([layers.InputLayer(input_shape=[4]), Dense(2)]).count_params() == 10
    assert Model([layers.Embedding(5, 2, input_length=3)]).output_shape == (3, 2)


def test_row_losses_without_targets_are_refused():
    class Autoencoder(Model):
        def train_step(self, x):
            return super().train_step((x, x))

    model, x = Autoencoder([Input((2, 2)), Dense(2)]), X[:2].reshape(2, 2, 2)
    model.compile("sgd", "mse")
    with pytest.raises(TypeError, match="needs y"):
        model.row_losses(x)
    assert_allclose(model.row_losses(x, x), ((model.predict(x) - x) ** 2).mean((1, 2)), rtol=1e-5)


def test_summary_shows_a_class_by_its_own_name(capsys):
    class StartToken(layers.Layer):
        def call(self, x):
            return x

    Model([Input((4,)), StartToken()]).summary()
    assert "StartToken" in capsys.readouterr().out

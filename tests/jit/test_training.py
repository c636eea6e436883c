"""`jit_compile=True` through `fit`: the same training as on NumPy, and as safe."""

import copy
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from potatolemon import (
    DivergenceError,
    Input,
    Model,
    activations,
    layers,
    losses,
    optimizers,
    regularizers,
)
from potatolemon.callbacks import Callback, EarlyStopping, LearningRateScheduler
from potatolemon.jit import RecordingError
from potatolemon.models import load_model

pytest.importorskip("llvmlite")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(45, 5)).astype(np.float32)  # at batch 16, the last batch is short
LABELS = RNG.integers(3, size=45)
WEIGHTS = RNG.uniform(0.5, 2, 45)
ACTIVATIONS = [
    *["sigmoid", "tanh", "relu", "leaky_relu", "elu", "selu"],
    *["gelu", "silu", "softplus", "softmax", "linear"],
    lambda z: z * np.tanh(np.log1p(np.exp(z))),
]
TASKS = [
    ("softmax", "sparse_categorical_crossentropy", LABELS),
    (None, losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1), LABELS),
    ("sigmoid", "binary_crossentropy", X[:, :3] > 0),
    *[(None, loss, X[:, :3]) for loss in ("mse", "mae", "huber")],
]
OPTIMIZERS = [
    optimizers.SGD(0.05, clipvalue=0.1),
    optimizers.SGD(0.05, momentum=0.9, nesterov=True, global_clipnorm=0.5),
    # A larger ε, or these would turn a gradient that is mere rounding into a full step.
    optimizers.Adagrad(0.05),
    optimizers.RMSprop(0.01, momentum=0.5, epsilon=1e-4),
    optimizers.Adam(optimizers.schedules.ExponentialDecay(0.02, 2, 0.5), epsilon=1e-3, clipnorm=1),
    optimizers.AdamW(0.01, weight_decay=0.1, epsilon=1e-3),
]
EXTRAS = [
    layers.Dropout(0.3),
    layers.BatchNormalization(),
    layers.LayerNormalization(),
    layers.PReLU(),
    layers.Rescaling(0.5, 1),
    layers.Dense(8, use_bias=False, kernel_regularizer=regularizers.L1L2(0.01, 0.02)),
    layers.Dense(8, trainable=False),
]


def network(hidden=(), task=TASKS[0], optimizer="adam", jit=True, activation="tanh", **options):
    stack = layers.Dense(8, activation), *copy.deepcopy(hidden), layers.Dense(3, task[0])
    model = Model([Input((5,)), *stack], seed=0, **options)
    metric = "accuracy" if task[0] else None
    model.compile(copy.deepcopy(optimizer), task[1], metrics=metric, jit_compile=jit)
    return model


def fit(model, y=LABELS, epochs=3, x=X, batch_size=16, **options):
    return model.fit(x, y, batch_size, epochs, verbose=0, **options).history


def assert_same_weights(a, b, tolerance=0.0):
    for got, expected in zip(a.get_weights(), b.get_weights(), strict=True):
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def assert_trains_as_numpy(tolerance=2e-5, fitting=dict, task=TASKS[0], **options):
    compiled, plain = (network(task=task, jit=jit, **options) for jit in (True, False))
    got, expected = (fit(model, task[2], **fitting()) for model in (compiled, plain))
    assert "def loop" in compiled.jit_source
    assert got["loss"] == pytest.approx(expected["loss"], rel=tolerance)
    assert got.keys() == expected.keys()
    assert_same_weights(compiled, plain, tolerance)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    activation=st.sampled_from(ACTIVATIONS),
    hidden=st.lists(st.sampled_from(EXTRAS), max_size=2, unique_by=id),
    task=st.sampled_from(TASKS),
    optimizer=st.sampled_from(OPTIMIZERS),
    weight=st.sampled_from([None, WEIGHTS]),
    batch_size=st.sampled_from([16, 22, 64]),
)
def test_random_models_train_as_on_numpy(weight, batch_size, **options):
    fitting = {"sample_weight": weight, "batch_size": batch_size}
    assert_trains_as_numpy(2e-4, fitting.copy, **options)


@pytest.mark.parametrize(
    "options",
    [{"activation": activation} for activation in ACTIVATIONS]
    + [{"task": task} for task in TASKS]
    + [{"optimizer": optimizer} for optimizer in OPTIMIZERS]
    + [{"hidden": [layer]} for layer in EXTRAS],
)
def test_every_part_compiles(options):
    assert_trains_as_numpy(**{"optimizer": "sgd", **options})


def test_float64_keeps_its_precision():
    assert_trains_as_numpy(1e-12, dtype="float64")


def test_dense_layers_on_sequences():
    models = []
    for jit in (True, False):
        stack = layers.Dense(4, "relu"), layers.Flatten(), layers.Dense(3, "softmax")
        models.append(Model([Input((5, 1)), *stack], seed=0))
        models[-1].compile("sgd", "sparse_categorical_crossentropy", jit_compile=jit)
        fit(models[-1])
    assert_same_weights(*models, 1e-5)


def test_callbacks_change_the_rate_and_read_the_weights():
    def fitting():
        halve = LearningRateScheduler(lambda epoch, rate: rate / 2)
        return {"callbacks": [halve, EarlyStopping(patience=5)], "validation_split": 0.2}

    assert_trains_as_numpy(fitting=fitting)


def test_a_setting_changed_between_epochs_is_never_stale():
    slope = [0.1]

    class Meddle(Callback):
        def on_epoch_begin(self, epoch, logs):
            slope[0] = 0.1 + epoch / 4
            self.model.optimizer.beta_1 = 0.9 - epoch / 4
            self.model.layers[1].rate = epoch / 4
            self.model.layers[0].bias[...] = epoch

    assert_trains_as_numpy(
        fitting=lambda: {"callbacks": [Meddle()]},
        activation=lambda z: np.tanh(slope[0] * z),
        hidden=[layers.Dropout(0.1)],
    )


def test_a_setting_changed_between_fits_is_never_stale():
    models = network(), network(jit=False)
    for model in models:
        fit(model)
        model.optimizer.beta_2 = 0.5
        fit(model)
    assert_same_weights(*models, 1e-5)


@pytest.mark.parametrize("hidden", [[], [layers.Dropout(0.3), layers.BatchNormalization()]])
def test_resuming_from_a_file_is_exact(hidden, tmp_path):
    whole, halves = network(hidden), network(hidden)
    expected = fit(whole, epochs=80)
    first = fit(halves, epochs=37)
    halves.save(tmp_path / "model")
    halves = load_model(tmp_path / "model")
    halves.jit_compile = True
    second = fit(halves, epochs=80, initial_epoch=37)
    assert first["loss"] + second["loss"] == expected["loss"]
    assert_same_weights(halves, whole)


@pytest.mark.parametrize("shuffle", [True, False])
def test_being_watched_changes_no_bit(shuffle):
    alone, watched = network(), network()
    options = {"epochs": 80, "shuffle": shuffle, "sample_weight": WEIGHTS}
    assert fit(alone, **options) == fit(watched, callbacks=[Callback()], **options)
    assert_same_weights(alone, watched)


def test_divergence_goes_back_to_the_last_good_epoch():
    models = [network(task=TASKS[3], optimizer=optimizers.SGD(9.0)) for _ in range(2)]
    with pytest.raises(DivergenceError):
        fit(models[0], X[:, :3], epochs=100)
    good = len(models[0].history.epoch)
    assert good > 1
    fit(models[1], X[:, :3], epochs=good)
    assert_same_weights(*models)


def test_other_settings_and_batch_sizes_share_machine_code(monkeypatch):
    from llvmlite import binding

    model = network()
    fit(model, x=X[:32], y=LABELS[:32], batch_size=32)  # whole tiles, however wide the vectors
    monkeypatch.delattr(binding, "parse_assembly")
    model.optimizer.beta_1 = 0.8
    fit(model, x=X[:32], y=LABELS[:32], batch_size=32)
    fit(other := network(), x=np.resize(X, (96, 5)), y=np.resize(LABELS, 96), batch_size=96)
    assert other.jit_source


def test_a_step_that_cannot_be_recorded_leaves_the_model_as_it_was():
    def branching(z):
        return z if z.size and abs(z).max() >= 0 else -z

    model = network(activation=branching)
    with pytest.raises(RecordingError, match="Python branch"):
        fit(model)
    assert_same_weights(model, network())


def test_no_name_reaches_the_source():
    model = network([layers.Dense(8, name="lemonade")])
    fit(model)
    assert "lemonade" not in model.jit_source


def test_a_saved_model_opens_without_llvmlite(tmp_path):
    model = network()
    fit(model)
    model.save(tmp_path / "model")
    code = (
        "import sys; sys.modules['llvmlite'] = None; from potatolemon.models import load_model;"
        "load_model(sys.argv[1]).predict([[1, 2, 3, 4, 5]])"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "model"], check=True)


@pytest.mark.parametrize(
    "name",
    [
        "sigmoid",
        "logistic",
        "step",
        "linear",
        "tanh",
        "relu",
        "leaky_relu",
        "elu",
        "selu",
        "gelu",
        "silu",
        "softplus",
    ],
)
def test_a_users_activation_may_call_ours(name):
    def trained(jit):
        hidden = layers.Dense(4, lambda z: z * getattr(activations, name)(z))
        model = Model([Input((5,)), hidden, layers.Dense(3)], seed=0)
        model.compile("sgd", "mse", jit_compile=jit)
        model.fit(X, X[:, :3], 15, epochs=2, verbose=0)
        return model.predict(X)

    np.testing.assert_allclose(trained(True), trained(False), atol=1e-4)

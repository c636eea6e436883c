"""A model that is saved, pickled, copied or cloned is the model that it was."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from small_models import (
    IDS,
    NAMES,
    X,
    classifier,
    fitted,
    network,
    output_of,
    refused,
    regressor,
    state,
)

from potatolemon import Input, Model, initializers, layers, losses, metrics, optimizers
from potatolemon.callbacks import ModelCheckpoint
from potatolemon.layers import Dense
from potatolemon.models import clone_model, load_model

FRAME = pd.DataFrame(X, columns=["größe", "<b>", 3])


@pytest.fixture(params=["file", "pickle", "deepcopy"])
def duplicate(request, tmp_path):
    def through_a_file(model):
        model.save(tmp_path / "model.keras")
        return load_model(tmp_path / "model.keras")

    ways = {"pickle": lambda model: pickle.loads(pickle.dumps(model)), "deepcopy": copy.deepcopy}
    return ways.get(request.param, through_a_file)


def assert_alike(twin, model, x=X, y=IDS):
    """The two agree now and after more training, and training one leaves the other alone."""
    assert np.array_equal(twin.predict(x), model.predict(x))
    before = state(model)
    fitted(twin, x, y, batch_size=5)
    assert state(model) == before
    assert state(fitted(model, x, y, batch_size=5)) == state(twin)
    assert twin.history.history == model.history.history


def noisy(optimizer="adam", **options):
    hidden = Dense(8, "relu", kernel_regularizer="l2"), layers.BatchNormalization()
    last = layers.Dropout(0.3), Dense(3, "softmax")
    return network(*hidden, *last, loss="categorical_crossentropy", optimizer=optimizer, **options)


def test_resuming_in_a_new_process_gives_the_same_bits(tmp_path):
    def makers():
        cosine = optimizers.schedules.CosineDecay(0.1, 20)
        nesterov = optimizers.SGD(cosine, momentum=0.9, nesterov=True, global_clipnorm=1)
        return map(noisy, ["sgd", "rmsprop", "adagrad", "adam", "adamw", nesterov])

    options = {"batch_size": 5, "validation_split": 0.25}
    paths = [tmp_path / str(i) for i in range(6)]
    for model, path in zip(makers(), paths):
        fitted(model, X, NAMES, epochs=3, **options).save(path)
    code = f"""
    from potatolemon.models import load_model
    from small_models import NAMES, X, fitted, state
    for path in sys.argv[1:]:
        print(state(fitted(load_model(path), X, NAMES, initial_epoch=3, epochs=6, **{options})))
    """
    whole = [str(state(fitted(model, X, NAMES, epochs=6, **options))) for model in makers()]
    assert output_of(code, *paths).splitlines() == whole


def test_a_file_is_the_same_with_jit_compile_and_resumes_with_it_on_request(tmp_path):
    pytest.importorskip("llvmlite")
    model = network(Dense(1), jit_compile=True)
    model.save(tmp_path / "with")
    network(Dense(1)).save(tmp_path / "without")
    assert (tmp_path / "with").read_bytes() == (tmp_path / "without").read_bytes()
    fitted(model, X, IDS, batch_size=5).save(tmp_path / "with")
    twin = load_model(tmp_path / "with")
    twin.jit_compile = True
    assert_alike(twin, model)


@pytest.mark.parametrize(
    "y",
    [
        NAMES,
        np.array(["ä\n", '"', "猫"])[IDS],
        IDS + 2**60,
        IDS - 0.5,
        IDS > 0,
        pd.get_dummies(NAMES),
    ],
)
def test_labels_and_columns_are_kept(duplicate, y):
    model = fitted(noisy(metrics=["acc", metrics.TopKCategoricalAccuracy(2, "top")]), FRAME, y)
    twin, mixed = duplicate(model), FRAME.iloc[:, ::-1]
    assert twin.classes.dtype == model.classes.dtype
    assert np.array_equal(twin.predict_classes(mixed), model.predict_classes(FRAME))
    assert_alike(twin, model, mixed, y)


CHANGES = {
    "nothing": lambda model: None,
    "rate": lambda model: setattr(model.optimizer, "learning_rate", 0.05),
    "momentum on": lambda model: setattr(model.optimizer, "momentum", 0.9),
    "clipping": lambda model: setattr(model.optimizer, "clipvalue", 0.01),
    "smoothing": lambda model: setattr(model.loss, "label_smoothing", 0.2),
    "dropout": lambda model: setattr(model.layers[2], "rate", 0.6),
    "activation": lambda model: setattr(
        model.layers[0], "activation", layers.LeakyReLU().activation
    ),
    "penalty": lambda model: setattr(model.layers[0].kernel_regularizer, "l2", 0.5),
    "freeze": lambda model: setattr(model.layers[1], "trainable", False),
    "compile": lambda model: model.compile(
        "adam", losses.CategoricalCrossentropy(label_smoothing=0.1)
    ),
    "compile, same optimizer": lambda model: model.compile(model.optimizer, "mae"),
    "pop and add": lambda model: (model.pop(), model.add(Dense(3, "softmax"))),
    "set_weights": lambda model: model.set_weights([w / 2 for w in model.get_weights()]),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_changes_after_training_are_kept(duplicate, change):
    y = np.eye(3)[IDS]
    model = fitted(noisy("rmsprop"), X, y)
    change(model)
    assert_alike(duplicate(model), model, X, y)


def test_a_change_that_settings_cannot_show_is_refused(tmp_path):
    model = network(Dense(2), layers.LeakyReLU(0.1))
    model.layers[1].activation.negative_slope = 0.5
    with pytest.raises(ValueError, match=r"cannot be saved.* LeakyReLU.* was changed"):
        model.save(tmp_path / "model")
    model = fitted(regressor())
    model.layers[0].use_bias = False
    with pytest.raises(ValueError, match=r"cannot be saved.*bias"):
        model.save(tmp_path / "model")


def nested():
    shared, scaler = Dense(3, "tanh", name="shared"), layers.Normalization()
    scaler.adapt(X)
    inner = Model([scaler, shared, Dense(3, trainable=False)], name="inner", seed=1)
    return network(inner, shared, Dense(1))


def test_nested_and_shared_layers_stay_so(duplicate):
    model = fitted(nested())
    twin = duplicate(model)
    assert twin.get_layer("inner").get_layer("shared") is twin.get_layer("shared")
    assert_alike(twin, model)


def test_models_at_any_stage_of_life(duplicate):
    unbuilt = regressor(shape=None)
    assert state(fitted(duplicate(unbuilt))) == state(fitted(unbuilt))
    uncompiled = Model([Input((None, 3)), layers.Conv1D(2, 2)], dtype="float64")
    twin = duplicate(uncompiled)
    assert not twin.compiled
    assert twin.predict(X[None]).tobytes() == uncompiled.predict(X[None]).tobytes()


def test_settings_may_be_series_and_large_arrays(duplicate):
    model = network(layers.Normalization(mean=FRAME.mean(), variance=FRAME.var()), Dense(1))
    assert_alike(duplicate(model), model)
    vectors = initializers.Constant(np.random.default_rng(0).normal(size=(20_000, 50)))
    model = network(
        layers.Embedding(20_000, 50, vectors, trainable=False), layers.Flatten(), Dense(1)
    )
    assert_alike(duplicate(model), model)


def test_statistics_from_a_frame_are_matched_by_name():
    scalers = [
        layers.Normalization(mean=FRAME.mean(), variance=FRAME.var()),
        layers.Rescaling(1 / FRAME.std()),
    ]
    for scaler in scalers:
        assert np.array_equal(scaler(FRAME.iloc[:, ::-1]), scaler(FRAME))


def test_a_clone_has_the_layers_but_not_the_weights():
    model = fitted(nested())
    before, clone = state(model), clone_model(model, seed=5)
    assert not clone.compiled
    assert state(clone) == state(clone_model(model, seed=5)) != state(clone_model(model, seed=6))
    inner = clone.get_layer("inner")
    assert inner.get_layer("shared") is clone.get_layer("shared")
    assert [layer.trainable for layer in inner.layers] == [True, True, False]
    assert np.array_equal(inner.layers[0].mean, model.layers[0].layers[0].mean)
    assert not np.array_equal(clone.predict(X), model.predict(X))
    clone.set_weights(model.get_weights())
    assert np.array_equal(clone.predict(X), model.predict(X))
    clone.compile("adam", "mse")
    fitted(clone)
    assert state(model) == before


@pytest.mark.parametrize("save", [Model.save, Model.save_weights])
@pytest.mark.parametrize("shape", [(3,), None])
def test_weights_come_with_their_labels_and_columns(save, shape, tmp_path):
    model, other = fitted(noisy(), FRAME, NAMES), noisy(shape=shape)
    save(model, tmp_path / "weights")
    other.load_weights(tmp_path / "weights")
    assert np.array_equal(other.predict(FRAME.iloc[:, ::-1]), model.predict(FRAME))
    assert other.classes.tolist() == ["ant", "bee", "cat"]
    for wrong in classifier(shape=shape), network(*clone_model(model).layers[:3], Dense(2)):
        with refused(wrong, "shape|Expected 4 weight arrays"):
            wrong.load_weights(tmp_path / "weights")


def test_weights_alone_are_no_model(tmp_path):
    regressor(activation=lambda z: z).save_weights(tmp_path / "weights")
    with pytest.raises(ValueError, match=r"weights only.* load_weights"):
        load_model(tmp_path / "weights")
    for model in regressor(shape=None), network(layers.Normalization()):
        with pytest.raises(ValueError, match=r"no weights yet|no statistics yet"):
            model.save_weights(tmp_path / "weights")


def test_a_checkpoint_that_could_not_be_loaded_stops_fit_before_it_starts(tmp_path):
    model = regressor(activation=lambda z: z, shape=None)
    with refused(model, "<lambda> could not be loaded back"):
        model.fit(X, IDS, callbacks=[ModelCheckpoint(tmp_path / "model")])
    model.fit(X, IDS, callbacks=[ModelCheckpoint(tmp_path / "model", save_weights_only=True)])
    assert [path.name for path in tmp_path.iterdir()] == ["model"]

"""Layers and models that write `call` are saved, cloned and exported as built-in ones are."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import fitted

from potatolemon import Input, Model, layers, losses, ops, regularizers
from potatolemon.layers import Dense
from potatolemon.models import clone_model, load_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # tests use no network
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(6, 5, 3)).astype(np.float32), RNG.normal(size=(6, 2))


class TravellingSnake(layers.Layer):
    def build(self, input_shape):
        self.rate = self.add_weight(shape=input_shape[-1:], initializer="ones", name="rate")

    def call(self, z):
        return z + np.sin(self.rate * z) ** 2 / self.rate


class TravellingBlock(layers.Layer):
    def __init__(self, depth, **options):
        super().__init__(**options)
        self.stack = [Dense(3, "tanh") for _ in range(depth)]
        self.parts = {"norm": layers.BatchNormalization(), "drop": layers.Dropout(0.2)}

    def build(self, input_shape):
        self.gate = Dense(input_shape[-1], "sigmoid")

    def call(self, x, training=None):
        for layer in self.stack:
            x = x + layer(x)
        return self.parts["drop"](self.parts["norm"](x), training=training) * self.gate(x)


class TravellingWrapper(layers.Layer):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def call(self, x, factor=1.0):
        self.add_loss(0.1 * ops.mean(x**2))
        return factor * self.inner(x), x[:, ::-1]


class TravellingMixer(layers.Layer):
    """Each step looks at those before it, whatever the length."""

    def call(self, x):
        length = ops.shape(x)[1]
        steps = ops.arange(length)
        scores = ops.einsum("nic,njc->nij", x, x) / ops.sqrt(ops.cast(length, "float32"))
        mixed = ops.softmax(ops.where(steps[:, None] >= steps, scores, -1e9)) @ x
        return ops.reshape(ops.reshape(mixed, (-1, 3)), (x.shape[0], length, 3))


class TravellingNetwork(Model):
    def __init__(self, units, **options):
        super().__init__(**options)
        self.block, self.last = TravellingBlock(1), Dense(units)
        self.front = Model([Dense(3, TravellingSnake())])

    def call(self, x):
        return self.last(ops.mean(self.block(self.front(x)), axis=1))


class TravellingWired(Model):
    def __init__(self, units, **options):
        x = Input((None, 3))
        super().__init__(x, Dense(units)(ops.max(x + Dense(3)(x), axis=1)), **options)


@layers.register
def travelling_shift(x, by):
    return x - by * x.mean(axis=1, keepdims=True)


@losses.register
def travelling_loss(y, a):
    return np.abs(y - a).mean(axis=-1)


@regularizers.register
def travelling_penalty(w):
    return 0.1 * np.sum(w**4)


def around(middle, **options):
    x = Input((None, 3))
    return Model(x, Dense(2)(ops.mean(middle(Dense(3)(x)), axis=1)), seed=0, **options)


def shared_with_a_wrapper(x):
    shared = Dense(3)
    return layers.add([*TravellingWrapper(shared)(x, factor=0.5), shared(x)])


def shared_activation(x):
    snake = TravellingSnake()
    return Dense(3, snake)(Dense(3, snake)(x))


MODELS = {
    "learned activation": lambda: around(shared_activation),
    "sublayers": lambda: around(TravellingBlock(2)),
    "float64": lambda: around(TravellingBlock(1), dtype="float64"),
    "a layer as a setting": lambda: around(shared_with_a_wrapper),
    "free length": lambda: around(TravellingMixer()),
    "Lambda": lambda: around(layers.Lambda(travelling_shift, arguments={"by": 0.5})),
    "regularizer": lambda: around(Dense(3, kernel_regularizer=travelling_penalty)),
    "constants": lambda: around(lambda x: (x * np.float32([1, 2, 3]))[..., [2, 0, 1]][:, 1:]),
    "training=False": lambda: around(lambda x: layers.BatchNormalization()(x, training=False)),
    "subclass": lambda: TravellingNetwork(2, seed=0),
    "subclass inside": lambda: Model([Input((None, 3)), TravellingNetwork(2)], seed=0),
    "subclass that wires": lambda: TravellingWired(2),
}


@pytest.fixture(params=MODELS)
def model(request):
    model = MODELS[request.param]()
    model.compile("adam", travelling_loss)
    return fitted(model, X, Y, batch_size=3)


def bits(model):
    return [one.tobytes() for one in model.get_weights()]


def test_they_resume_from_a_file(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert type(loaded) is type(model)
    assert_array_equal(loaded.predict(X), model.predict(X))
    for one in model, loaded:
        fitted(one, X, Y, batch_size=3)
    assert bits(loaded) == bits(model)
    assert loaded.history.history == model.history.history


def test_a_clone_shares_nothing_and_takes_the_weights(model, tmp_path):
    clone = clone_model(model, seed=1)
    assert bits(clone) == bits(clone_model(model, seed=1)) != bits(clone_model(model, seed=2))
    assert not set(clone.weights) & set(model.weights)
    model.save_weights(tmp_path / "weights")
    clone.load_weights(tmp_path / "weights")
    assert_array_equal(clone.predict(X), model.predict(X))


def test_they_are_exported_with_their_free_sizes(model, tmp_path):
    pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    model.export(tmp_path / "model")
    session = onnxruntime.InferenceSession(tmp_path / "model")
    for x in X, X[:1, : 2 if model.input_shape[0] is None else None]:
        (found,) = session.run(None, {"input": x.astype(model.dtype)})
        assert_allclose(found, model.predict(x), atol=1e-5, strict=True)


class TravellingNoise(layers.Layer):
    def __init__(self):
        super().__init__()
        self.drop = layers.Dropout(0.5)

    def call(self, x):
        return self.drop(x, training=True)


@pytest.mark.parametrize(
    "middle", [TravellingNoise(), lambda x: layers.Dropout(0.5)(x, training=True)]
)
def test_dropout_that_stays_on_is_saved_but_not_exported(middle, tmp_path):
    pytest.importorskip("onnx")
    model = around(middle)
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert not np.array_equal(loaded.predict(X), loaded.predict(X))
    with pytest.raises(ValueError, match=r"Cannot export Dropout.*training=True"):
        model.export(tmp_path / "onnx")


def test_a_clone_keeps_statistics_that_a_constructor_cannot_know():
    class TravellingScaler(Model):
        def __init__(self):
            super().__init__()
            self.scaler = layers.Normalization()

        def call(self, x):
            return self.scaler(x)

    model = TravellingScaler()
    model.scaler.adapt(X)
    assert_array_equal(model(X), clone_model(model)(X))


def test_their_summary_counts_every_weight(model):
    model.summary(print_fn=(lines := []).append)
    assert lines[-1].startswith(f"Total params: {sum(w.size for w in model.get_weights())} ")


class TravellingPair(Model):
    def __init__(self):
        super().__init__(seed=0)
        self.words, self.size, self.kind = layers.Embedding(4, 3), Dense(2), Dense(2, "softmax")

    def call(self, inputs):
        hidden = ops.mean(self.words(inputs["ids"]) * inputs["floats"], axis=1)
        return {"size": self.size(hidden), "kind": self.kind(hidden)}


def test_a_subclass_with_several_inputs_and_outputs(tmp_path):
    x = {"ids": np.arange(30).reshape(6, 5) % 4, "floats": X}
    y = {"kind": np.array(["no", "yes"] * 3), "size": Y}
    model = TravellingPair()
    model.compile("adam", {"kind": "sparse_categorical_crossentropy", "size": "mse"})
    fitted(model, x, y).save(tmp_path / "model")
    loaded, fresh = load_model(tmp_path / "model"), TravellingPair()
    fresh.load_weights(tmp_path / "model")
    for twin in loaded, fresh:
        assert_array_equal(twin.predict_classes(x)["kind"], model.predict_classes(x)["kind"])
    assert bits(fitted(loaded, x, y)) == bits(fitted(model, x, y))
    pytest.importorskip("onnx")
    model.export(tmp_path / "onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "onnx")
    (found,) = session.run(["size"], {name: one.astype(np.float32) for name, one in x.items()})
    assert_allclose(found, model.predict(x)["size"], atol=1e-5)


def test_a_subclass_that_was_frozen_in_part_stays_so(tmp_path):
    model = TravellingNetwork(2)
    model(X)
    model.block.stack[0].trainable = model.last.bias.trainable = False
    model.save(tmp_path / "model")
    for twin in load_model(tmp_path / "model"), clone_model(model):
        assert [w.trainable for w in twin.weights] == [w.trainable for w in model.weights]


def test_changes_that_no_constructor_shows_are_refused(tmp_path):
    replaced, longer = TravellingNetwork(2), around(block := TravellingBlock(1))
    replaced.last = Dense(2, "relu")
    replaced(X)
    block.stack.append(block.stack[0])
    for model in replaced, longer:
        with pytest.raises(ValueError, match="cannot be saved"):
            model.save(tmp_path / "model")
        with pytest.raises(ValueError, match="cannot be cloned"):
            clone_model(model)


def test_a_setting_changed_inside_a_layer_is_refused(tmp_path):
    model = around(block := TravellingBlock(1))
    block.parts["drop"].rate = 0.5
    with pytest.raises(ValueError, match=r"cannot be saved.*Dropout"):
        model.save(tmp_path / "model")


def test_a_function_without_a_name_cannot_be_saved(tmp_path):
    with pytest.raises(ValueError, match="<lambda> could not be loaded back"):
        around(layers.Lambda(lambda x: x * 2)).save(tmp_path / "model")

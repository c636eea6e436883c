"""Layers that write only `call`, as in Keras."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from potatolemon import GradientTape, Input, Model, layers, metrics, models, ops, testing, utils
from potatolemon.callbacks import Callback
from potatolemon.layers import Dense, Layer

rng = np.random.default_rng(0)
X = rng.normal(size=(24, 4)).astype("float32")
Y = np.sin(X[:, :2]) + X[:, 2:]


def network(*middle, optimizer="sgd", **options):
    model = Model([Input((4,)), Dense(4, "tanh"), *middle, Dense(2)], seed=0)
    model.compile(optimizer, "mse", **options)
    return model


def fit(model, **options):
    return model.fit(X, Y, **{"batch_size": 10, "epochs": 2, "verbose": 0} | options).history


def moved(model, **options):
    """Train, and say of each weight whether it changed."""
    before = model.get_weights()
    fit(model, **options)
    return [not np.array_equal(*pair) for pair in zip(before, model.get_weights(), strict=True)]


def assert_same_weights(one, other, tolerance=1e-6):
    for w, twin in zip(one.get_weights(), other.get_weights(), strict=True):
        assert_allclose(w, twin, atol=tolerance)


@utils.register_keras_serializable(package="tests")
class Affine(Layer):
    def __init__(self, units, **options):
        super().__init__(**options)
        self.units = units

    def build(self, input_shape):
        self.w = self.add_weight(shape=(input_shape[-1], self.units), initializer="glorot_uniform")
        self.b = self.add_weight(shape=(self.units,), initializer="zeros", dtype="float32")

    def call(self, inputs):
        return ops.matmul(inputs, self.w) + self.b

    def get_config(self):
        return {**super().get_config(), "units": self.units}


class Holder(Layer):
    """A residual block that keeps its two layers in one of several ways."""

    def __init__(self, way, **options):
        super().__init__(**options)
        self.way = way
        if way == "attributes":
            self.first, self.second = Dense(3, "tanh"), Dense(4)
        elif way == "list":
            self.parts = []
            self.parts.append(Dense(3, "tanh"))
            self.parts.append(Dense(4))
        elif way == "dict":
            self.parts = {"z": [Dense(3, "tanh")], "a": (Dense(4),)}
        elif way == "model":
            self.parts = [Model([Dense(3, "tanh")]), Affine(4)]

    def build(self, input_shape):
        if self.way == "build":
            self.parts = [Dense(3, "tanh"), Dense(input_shape[-1])]

    def call(self, x):
        if self.way == "attributes":
            return x + self.second(self.first(x))
        if self.way == "dict":
            return x + self.parts["a"][0](self.parts["z"][0](x))
        return x + self.parts[1](self.parts[0](x))


class Rattlesnake(Layer):
    def build(self, input_shape):
        self.rate = self.add_weight(shape=input_shape[-1:], initializer="ones", name="rate")

    def call(self, z):
        return z + np.sin(self.rate * z) ** 2 / self.rate


class Busy(Layer):
    def call(self, x):
        self.add_loss(0.1 * ops.mean(ops.square(x)))
        return x


WAYS = ["attributes", "list", "dict", "model", "build"]


def test_a_layer_with_call_trains_as_the_built_in_one_does():
    ours, own = network(Dense(3), optimizer="adam"), network(Affine(3), optimizer="adam")
    assert_allclose(fit(own)["loss"], fit(ours)["loss"], rtol=1e-6)
    assert_same_weights(ours, own)


@pytest.mark.parametrize("way", WAYS)
def test_sublayers_are_counted_trained_and_frozen_with_their_owner(way):
    model = network(block := Holder(way))
    assert block.count_params() == 15 + 16
    assert model.count_params() == 20 + 31 + 10
    testing.check_model(model, X[:3], Y[:3])
    assert moved(model) == [True] * 8
    block.trainable = False
    assert moved(model) == [True] * 2 + [False] * 4 + [True] * 2
    block.trainable = True
    assert moved(model) == [True] * 8


@pytest.mark.parametrize("way", WAYS)
def test_a_frozen_owner_freezes_the_sublayers_that_it_makes_later(way):
    model = network(Holder(way, trainable=False))
    assert moved(model) == [True] * 2 + [False] * 4 + [True] * 2


@pytest.mark.parametrize("way", WAYS)
def test_sublayers_are_saved_and_cloned_with_their_owner(way, tmp_path):
    model, fresh = network(Holder(way), optimizer="adam"), network(Holder(way))
    fit(model)
    model.save(tmp_path / "whole.lemon")
    model.save_weights(tmp_path / "weights.lemon")
    fresh.load_weights(tmp_path / "weights.lemon")
    assert_array_equal(fresh.predict(X), model.predict(X))
    loaded = models.load_model(tmp_path / "whole.lemon")
    assert fit(loaded) == fit(model)
    clone = models.clone_model(model)
    assert clone.count_params() == model.count_params()
    assert not set(clone.weights) & set(model.weights)


def test_get_config_makes_the_layer_again():
    config = Affine(3, name="mine", trainable=False).get_config()
    assert config == {"name": "mine", "trainable": False, "units": 3}
    assert Affine(**config).get_config() == config


def test_a_layer_works_outside_a_model():
    layer = Affine(3)
    output = layer(X)
    w, b = layer.get_weights()
    assert_allclose(output, X @ w + b, strict=True)
    with GradientTape() as tape:
        total = layer(X).sum()
    assert_allclose(tape.gradient(total, layer.w), X.T @ np.ones((24, 3)), atol=1e-5)


@pytest.mark.parametrize("as_layer", [lambda: Dense(4, Rattlesnake()), lambda: Dense(4, "relu")])
def test_an_activation_is_the_same_inside_a_layer_as_after_it(as_layer):
    inside = network(layer := as_layer())
    after = network(Dense(4), layers.Activation(type(layer.activation)()))
    assert fit(inside) == fit(after)
    assert_same_weights(inside, after, 0)


@pytest.mark.parametrize("activation", [Rattlesnake, layers.PReLU])
def test_an_activation_learns_its_own_weights(activation, tmp_path):
    model = network(Dense(4, activation()))
    testing.check_model(model, X[:3], Y[:3])
    assert moved(model) == [True] * 7
    model.save(tmp_path / "model.lemon")
    assert_array_equal(models.load_model(tmp_path / "model.lemon").predict(X), model.predict(X))


def test_added_losses_count_once_for_each_use():
    busy = Busy()
    model = Model([Input((4,)), busy, first := Dense(2), busy], seed=0)
    model.compile("sgd", "mse")
    a = first(X)
    expected = np.mean((a - Y) ** 2) + 0.1 * np.mean(X**2) + 0.1 * np.mean(a**2)
    assert model.evaluate(X, Y, batch_size=10, verbose=0) == pytest.approx(expected)
    testing.check_model(model, X[:3], Y[:3])
    for _ in range(2):
        model(X)
        assert_allclose(model.losses, [0.1 * np.mean(X**2), 0.1 * np.mean(a**2)], rtol=1e-6)
    assert model.train_on_batch(X, Y) == pytest.approx(expected)


def test_added_losses_are_enough_to_train():
    model = Model([Input((4,)), Dense(2), Busy()], seed=0)
    model.compile("sgd")
    first, second = model.fit(X, epochs=2, verbose=0).history["loss"]
    assert model.evaluate(X, verbose=0) < second < first


class Shifted(Layer):
    def call(self, x, training=False):
        return x + 1 if training else x


class Wrapper(Layer):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def call(self, x):
        return self.inner(x)


def test_training_reaches_sublayers_and_only_in_training():
    model = Model([Input((4,)), first := Dense(2), Wrapper(Wrapper(Shifted()))], seed=0)
    model.compile("sgd", "mse")
    a = first(X)
    assert_array_equal(model.predict(X), a)
    assert_array_equal(model(X, training=True), a + 1)
    assert model.evaluate(X, Y, verbose=0) == pytest.approx(np.mean((a - Y) ** 2))
    assert fit(model, batch_size=24)["loss"][0] == pytest.approx(np.mean((a + 1 - Y) ** 2))


@pytest.mark.parametrize("kind", [lambda: layers.Dropout(0.5), layers.BatchNormalization])
@pytest.mark.parametrize("wrap", [lambda layer: layer, Wrapper])
def test_gradients_for_weights_need_to_know_if_it_is_training(kind, wrap):
    model, plain = network(wrap(kind())), network(kind())
    with GradientTape() as tape:
        loss = np.mean(model(X) ** 2)
    with pytest.raises(TypeError, match="training=True"):
        tape.gradient(loss, model.trainable_weights)
    with GradientTape() as tape:
        loss = np.mean(model(x := tape.watch(X)) ** 2)
    assert tape.gradient(loss, x).any()
    assert fit(model) == fit(plain)


class Tally(Layer):
    def build(self, input_shape):
        self.rows = self.add_weight(shape=(), initializer="zeros", trainable=False)

    def call(self, x, training=False):
        if training:
            self.rows.assign_add(len(x))
        return x


def test_call_may_keep_state_in_a_weight_that_is_not_trainable():
    fit(network(tally := Tally()), validation_data=(X, Y))
    assert tally.get_weights() == [48]


class Hinted(Layer):
    """Has a second output, for the loss alone, that only training uses."""

    def __init__(self):
        super().__init__()
        self.hint = Dense(1)

    def call(self, x, training=False):
        if training:
            self.add_loss(np.mean(self.hint(x) ** 2))
        return x


def test_a_sublayer_that_only_training_uses_is_built_with_the_rest():
    model, twin = network(Hinted(), optimizer="adam"), network(Hinted(), optimizer="adam")
    assert model.count_params() == 20 + 5 + 10
    assert moved(model) == [True] * 6
    fit(model)
    fit(twin, epochs=4)
    assert_same_weights(model, twin, 0)


class Wasteful(Layer):
    def __init__(self, use):
        super().__init__(name="wasteful")
        self.waste = use

    def build(self, input_shape):
        self.gain = self.add_weight(shape=input_shape[-1:], initializer="ones", name="gain")

    def call(self, x):
        return x + self.waste(x * self.gain)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(
    "use", [np.round, ops.stop_gradient, lambda z: 0, lambda z: z > 0], ids=range(4)
)
def test_a_weight_that_no_gradient_reaches_is_named(use, jit):
    if jit:
        pytest.importorskip("llvmlite")
    model = network(Wasteful(use), jit_compile=jit)
    before = model.predict(X)
    for train in (lambda: fit(model), lambda: model.train_on_batch(X, Y)):
        with pytest.raises(ValueError, match=r"'gain'.* no gradient"):
            train()
        assert_array_equal(model.predict(X), before)


def test_a_weight_behind_argmax_is_named():
    model = network(Wasteful(lambda z: np.argmax(z, axis=-1)[:, None]))
    with pytest.raises(ValueError, match="'gain' of Wasteful"):
        fit(model)


class Forgetful(Layer):
    def __init__(self, how):
        super().__init__()
        self.how = how

    def call(self, x, training=False):
        if self.how == "attribute":
            self.inner = Dense(4)
            return self.inner(x)
        if self.how == "weight":
            return x * self.add_weight(shape=(4,))
        if self.how == "model":
            return Model([Dense(4)])(x)
        return Dense(4)(x) if training or self.how == "local" else x


@pytest.mark.parametrize("how", ["local", "attribute", "weight", "model", "in training"])
def test_weights_made_inside_call_are_refused(how):
    with pytest.raises(ValueError, match="not in call"):
        fit(network(Forgetful(how)))


def test_a_gradient_for_an_array_that_was_never_tracked_is_refused():
    model = network()
    with GradientTape() as tape:
        loss = model(X).sum()
    for source in (X, model.get_weights()):
        with pytest.raises((TypeError, ValueError), match="watch"):
            tape.gradient(loss, source)


@dataclass
class Gain(Layer):
    start: str = "ones"

    def build(self, input_shape):
        self.gain = self.add_weight(shape=input_shape[-1:], initializer=self.start)

    def call(self, x):
        return x * self.gain


def test_layers_that_compare_equal_are_frozen_one_at_a_time():
    model = network(first := Gain(), second := Gain())
    assert first == second
    first.trainable = False
    assert moved(model)[2:4] == [False, True]
    first.trainable, second.trainable = True, False
    assert moved(model)[2:4] == [True, False]


@pytest.mark.parametrize("how", ["attribute", "assign", "set_weights"])
def test_weights_may_be_changed_between_batches(how):
    model, twin = network(layer := Dense(3)), network(other := Dense(3))

    class Clip(Callback):
        def on_train_batch_end(self, batch, logs=None):
            clipped = np.clip(layer.kernel, -0.3, 0.3)
            if how == "attribute":
                layer.kernel = clipped
            elif how == "assign":
                layer.kernel.assign(clipped)
            else:
                layer.set_weights([clipped, layer.bias])

    fit(model, shuffle=False, epochs=1, callbacks=[Clip()])
    for start in (0, 10, 20):
        twin.train_on_batch(X[start : start + 10], Y[start : start + 10])
        other.kernel[...] = np.clip(other.kernel, -0.3, 0.3)
    assert np.abs(layer.kernel).max() == np.float32(0.3)
    assert_same_weights(model, twin, 0)


def test_weights_taken_before_fit_stay_current():
    model = network(Affine(3))
    weights, before = model.weights, model.get_weights()
    fit(model)
    for w, old, new in zip(weights, before, model.get_weights(), strict=True):
        assert_array_equal(w, new)
        assert not np.array_equal(w, old)


@pytest.mark.parametrize(
    "edit",
    [
        lambda found: found.pop(),
        lambda found: found.__setitem__(-1, Dense(3)),
        lambda found: found.__delitem__(0),
        lambda found: found.append(Dense(3)),
    ],
)
def test_the_list_of_layers_cannot_be_edited(edit):
    model = network()
    with pytest.raises(TypeError, match="pop"):
        edit(model.layers)
    assert len(model.layers) == 2


def test_a_sublayer_may_be_replaced():
    model = network(block := Holder("list"))
    fit(model)
    block.parts[1] = new = Dense(4)
    fit(model)
    assert set(new.weights) < set(model.weights)
    assert moved(model) == [True] * 8


def test_pop_forgets_the_labels():
    model = Model([Input((4,)), Dense(4), Dense(2, "softmax")], seed=0)
    model.compile("sgd", "categorical_crossentropy")
    model.fit(X, np.where(X[:, 0] > 0, "up", "down"), verbose=0)
    model.pop()
    model.add(Dense(2, "softmax"))
    model.fit(X, np.where(X[:, 1] > 0, "left", "right"), verbose=0)
    assert list(model.classes) == ["left", "right"]


@pytest.mark.parametrize(
    "make",
    [lambda: Holder("dict"), lambda: Dense(4, Rattlesnake()), Busy, Tally, Hinted],
    ids=range(5),
)
def test_compiled_steps_agree(make):
    pytest.importorskip("llvmlite")
    plain, compiled = network(make()), network(make(), jit_compile=True)
    assert_allclose(fit(compiled, batch_size=8)["loss"], fit(plain, batch_size=8)["loss"], 1e-5)
    assert_same_weights(plain, compiled, 1e-5)
    assert compiled.jit_source


def test_a_name_that_would_hide_one_of_our_methods_is_refused():
    with pytest.raises(TypeError, match=r"Busy\.sublayers would hide"):
        Busy().sublayers = [Dense(2)]
    with pytest.raises(TypeError, match=r"Runner\.run would hide"):
        type("Runner", (Layer,), {"run": lambda self, x: x})


class Jittery(Layer):
    def call(self, x, training=False):
        if not training:
            return x
        noise = self.rng.normal(1, 0.5, x.shape) * self.rng.uniform(0.5, [1, 2, 3, 4])
        return x * noise + self.rng.random()


def test_compiled_noise_is_the_same_noise():
    pytest.importorskip("llvmlite")
    plain, compiled = (
        network(Jittery(), layers.Dropout(0.3), jit_compile=j) for j in (False, True)
    )
    assert_allclose(fit(compiled)["loss"], fit(plain)["loss"], rtol=1e-5)
    assert_same_weights(plain, compiled, 1e-5)


def test_finding_a_shape_leaves_moving_averages_alone():
    fit(network(inner := layers.BatchNormalization()))
    before = inner.get_weights()
    network(Wrapper(inner))
    assert_array_equal(inner.get_weights(), before)


def test_a_subclass_of_an_activation_layer_keeps_its_call_inside_another_layer():
    class Lifted(layers.ReLU):
        def call(self, x):
            return super().call(x) + 7

    assert Dense(2, Lifted())(X).min() == 7


def test_finding_a_shape_adds_nothing_to_a_mean():
    class Watched(Layer):
        def __init__(self):
            super().__init__()
            self.level = metrics.Mean()

        def call(self, x):
            self.level.update_state(x)
            return x

    Model([Input((4,)), layer := Watched()]).predict(X)
    assert layer.level.result() == pytest.approx(X.mean())

"""Parts of one's own: they train, are checked on first use, and come back from a file."""

import copy
import dataclasses
import inspect

import numpy as np
import pytest
from small_models import IDS, X, fitted, network, output_of, refused, regressor, state

from potatolemon import (
    Activation,
    activations,
    initializers,
    layers,
    losses,
    metrics,
    models,
    optimizers,
    regularizers,
    sigmoid,
    testing,
)
from potatolemon.layers import Dense, Layer


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        model.save(tmp_path / "model")
        return models.load_model(tmp_path / "model")

    return reload


def test_any_elementwise_function_trains_as_its_exact_twin_does():
    numeric, exact = (fitted(regressor(activation=a), epochs=5) for a in (np.tanh, "tanh"))
    assert numeric.predict(X) == pytest.approx(exact.predict(X), abs=1e-5)
    assert numeric.predict(X).dtype == np.float32


def test_three_lines_train_save_and_load_in_a_new_process(tmp_path):
    @activations.register
    def squareplus(z):
        return (z + np.sqrt(z * z + 4)) / 2

    model = fitted(regressor(activation="squareplus"), epochs=20)
    assert model.history.history["loss"][-1] < model.history.history["loss"][0]
    model.save(tmp_path / "model")
    code = f"""
    import numpy as np
    from potatolemon import activations, models
    try:
        models.load_model(sys.argv[1])
    except ValueError as error:
        print(error)\n{inspect.getsource(squareplus)}
    print(models.load_model(sys.argv[1]).predict({X.tolist()}).tolist())
    """
    error, predictions = output_of(code, tmp_path / "model").splitlines()
    assert "'squareplus'" in error
    assert "@activations.register" in error
    assert predictions == str(model.predict(X).tolist())


def model_of_own_parts():
    """One of each kind. None calls `super().__init__`, and none has a `get_config`."""

    @dataclasses.dataclass(frozen=True)
    class Snake(Activation):
        frequency: float = 1.0

        def forward(self, z):
            return z + np.sin(self.frequency * z) ** 2

        def derivative(self, z, a):
            return 1 + self.frequency * np.sin(2 * self.frequency * z)

    @dataclasses.dataclass
    class Gain(layers.Layer):
        gain: float  # an argument, and then a weight
        notes: list = dataclasses.field(default_factory=list)

        def build(self, shape):
            self.add_weight("gain", shape, initializers.Constant(self.gain))
            return shape

        def forward(self, x, context):
            def backward(dz, gradients):
                gradients["gain"] = (dz * x).sum(axis=0)
                return dz * self.gain

            return x * self.gain, backward

    class Wide(layers.Dense):
        def __init__(self, factor, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.units *= factor

    class Pinball(losses.Loss):
        def __init__(self, quantile):
            self.quantile = quantile

        def forward(self, y, a):
            slope = (a > y) - self.quantile
            return (slope * (a - y)).sum(axis=-1), slope

    class Lion(optimizers.Optimizer):
        def __init__(self, rate, beta=0.9):
            self.learning_rate, self.beta = rate, beta

        def slots(self):
            return {"trend": 0.0}

        def update(self, w, dw, state, rate, t):
            state["trend"] += (1 - self.beta) * (dw - state["trend"])
            w -= rate * np.sign(state["trend"])

    @dataclasses.dataclass
    class Within(metrics.Metric):
        margin: float

        def tally(self, y, a):
            return np.array([np.sum(np.abs(a - y) < self.margin), y.size])

    class Spread(initializers.Initializer):
        def __init__(self, width):
            self.width = width / 2  # not the argument, though it has its name

        def draw(self, shape, rng):
            return rng.uniform(-self.width, self.width, shape)

    class Quartic(regularizers.Regularizer):
        def forward(self, w):
            return np.sum(w**4) / 100, w**3 / 25

    @dataclasses.dataclass
    class Harmonic(optimizers.schedules.LearningRateSchedule):
        start: float

        def __call__(self, step):
            return self.start / (1 + step)

    @metrics.register
    def worst(y, a):
        return np.abs(a - y).max()

    return network(
        Wide(2, 3, Snake(0.5), kernel_initializer=Spread(1), kernel_regularizer="quartic"),
        Gain(2.0),
        layers.Dense(1),
        loss=Pinball(0.8),
        optimizer=Lion(Harmonic(0.01), beta=0.5),
        metrics=[Within(1.5), worst],
    )


def test_every_kind_of_part_resumes_in_a_new_process(tmp_path):
    model = fitted(model_of_own_parts(), batch_size=8)
    model.save(tmp_path / "model")
    code = f"""
import dataclasses, numpy as np
from potatolemon import *
from small_models import fitted, network, state
{inspect.getsource(model_of_own_parts)}
model_of_own_parts()
model = fitted(models.load_model(sys.argv[1]), batch_size=8)
print(state(model), model.history.history)
"""
    fitted(model, batch_size=8)
    assert list(model.history.history) == ["loss", "within", "worst"]
    assert output_of(code, tmp_path / "model") == f"{state(model)} {model.history.history}\n"


def test_every_kind_of_part_is_cloned_and_copied():
    model = fitted(model_of_own_parts())
    testing.check_model(model, X, IDS)
    fresh = models.clone_model(model, seed=0)
    assert state(fresh)["weights"] == state(model_of_own_parts())["weights"]
    assert state(fitted(copy.deepcopy(model))) == state(fitted(model))


def test_a_rate_is_saved_even_if_the_constructor_does_not_take_it(reloaded):
    class Preset(optimizers.SGD):
        def __init__(self):
            super().__init__(0.01, momentum=0.5)

    model = fitted(regressor(optimizer="preset"))
    model.optimizer.learning_rate = 0.002
    assert state(fitted(reloaded(model))) == state(fitted(model))


@pytest.mark.parametrize(
    ("slope", "at_two"),
    [(lambda z, a: sigmoid(a) * (1 - sigmoid(a)), 0.207), (lambda z, a: z * (1 - z), -2)],
    ids=["output as input", "input as output"],
)
def test_a_mixed_up_derivative_is_refused_with_its_worst_point(slope, at_two):
    class Mine(Activation):
        def forward(self, z):
            return sigmoid(z)

        def derivative(self, z, a):
            return slope(z, a)

    assert Mine().gradient(2.0) == pytest.approx(at_two, abs=1e-3)
    model = regressor(activation=Mine(), shape=None)
    for call in model.fit, model.train_on_batch:
        with refused(model, "'Mine' is wrong. At the worst point.* check_gradient = False"):
            call(X, IDS)
    Mine.check_gradient = False
    assert model.fit(X, IDS).epoch == [0]


class Doubling(Layer):
    def forward(self, x, context):
        return 2 * x, lambda dz, gradients: dz


class Forgetful(Layer):
    def build(self, shape):
        self.add_weight("shift", shape, "zeros")
        return shape

    def forward(self, x, context):
        return x + self.shift, lambda dz, gradients: dz


class Halving(Layer):
    def forward(self, x, context):
        return x[:, :1], lambda dz, gradients: dz


class Backwards(losses.Loss):
    def forward(self, y, a):
        return np.sum((a - y) ** 2, axis=-1), 2 * (y - a)


class Averaged(losses.Loss):
    def forward(self, y, a):
        return np.mean((a - y) ** 2), 2 * (a - y)


class Lax(regularizers.Regularizer):
    def forward(self, w):
        return np.sum(w * w), w


@pytest.mark.parametrize(
    ("layer", "loss", "message"),
    [
        (Doubling(), "mse", "Doubling.* for its input is wrong"),
        (Forgetful(), "mse", "Forgetful.* for shift is wrong"),
        (Halving(), "mse", r"shape \(1,\), but build says \(3,\)"),
        (Dense(3), Backwards(), "Backwards's gradient is wrong"),
        (Dense(3), Averaged(), "one value for each example"),
        (Dense(3, kernel_regularizer=Lax()), "mse", "Lax is wrong"),
        (Dense(3, lambda z: z - z.mean()), "mse", "not elementwise"),
        (Dense(3, lambda z: np.abs(z, out=z)), "mse", "changes its input in place"),
        (Dense(3, lambda z: z.sum(axis=-1)), "mse", "in the shape of its input"),
        (Dense(3, lambda z: max(z, 0)), "mse", "<lambda>.* whole arrays"),
    ],
)
def test_faulty_parts_are_refused_on_first_use(layer, loss, message):
    with refused(model := network(layer, loss=loss), message):
        model.fit(X, X)


class Returning(optimizers.Optimizer):
    def update(self, w, dw, state, rate, t):
        return w - rate * dw


class Rebinding(optimizers.SGD):
    def update(self, w, dw, state, rate, t):
        state["velocity"] = self.momentum * state["velocity"] - rate * dw
        w += state["velocity"]


@pytest.mark.parametrize("optimizer", [Returning(), Rebinding(momentum=0.9)])
def test_an_optimizer_must_work_in_place(optimizer):
    with refused(model := regressor(optimizer=optimizer), "in place"):
        model.fit(X, IDS)


def test_a_tally_may_be_a_plain_pair():
    class Gap(metrics.Metric):
        def tally(self, y, a):
            return np.abs(a - y).sum(), y.size

    scores = regressor(metrics=[Gap(), "mae"]).evaluate([(X, IDS), (X, IDS + 9)])
    assert scores[1] == pytest.approx(scores[2])


def test_a_missing_method_is_named():
    class Unfinished(Activation):
        def derivative(self, z, a):
            return z

    with pytest.raises(TypeError, match="forward"):
        Dense(1, "unfinished")


def test_a_part_that_is_swapped_in_later_is_checked_too():
    model = fitted(regressor())
    model.add(Doubling())
    with refused(model, "Doubling.* is wrong"):
        model.fit(X, IDS)


def test_the_name_of_a_built_in_is_taken():
    def relu(z):
        return z

    with pytest.raises(ValueError, match="'relu' is the name of a built-in activation"):
        activations.register(relu)
    with pytest.raises(ValueError, match="'Adam' is the name of a built-in optimizer"):
        type("Adam", (optimizers.SGD,), {"__module__": __name__})
    with pytest.raises(ValueError, match="defined with def"):
        activations.register(lambda z: z)
    assert activations.get("relu")(-1.0) == 0


def define_function(factor):
    @activations.register
    def stretched(z):
        return factor * np.tanh(z)

    return Dense(2, "stretched")


def define_activation(factor):
    class Steep(activations.Linear):
        check_gradient = False

        def forward(self, z):
            return factor * z

    return Dense(2, "Steep")


def define_layer(factor):
    class Times(Layer):
        def forward(self, x, context):
            return factor * x, lambda dz, gradients: factor * dz

    return Times()


@pytest.mark.parametrize("define", [define_function, define_activation, define_layer])
def test_defining_a_part_again_never_changes_a_saved_model(define, reloaded, tmp_path):
    old = network(define(2))
    define(2)  # as when a notebook's cell is run twice
    assert np.array_equal(reloaded(old).predict(X), old.predict(X))
    new = network(define(3))
    assert new.predict(X) == pytest.approx(1.5 * old.predict(X))
    with pytest.raises(ValueError, match=r"Cannot load.* defined anew"):
        models.load_model(tmp_path / "model")
    with pytest.raises(ValueError, match=r"cannot be saved.* defined anew"):
        old.save(tmp_path / "model")
    new.load_weights(tmp_path / "model")


def test_a_constructor_that_has_changed_is_not_called_damage(reloaded, tmp_path):
    class Offset(Doubling):
        def __init__(self, by): ...

    reloaded(network(Offset(1)))

    class Offset(Doubling):
        def __init__(self): ...

    with pytest.raises(ValueError, match=r"as they are now defined.* argument 'by'"):
        models.load_model(tmp_path / "model")


class Projection(Layer):
    def build(self, shape):
        self.matrix = np.random.default_rng().normal(size=(shape[0], 2))  # not by add_weight
        return (2,)

    def forward(self, x, context):
        return x @ self.matrix, lambda dz, gradients: dz @ self.matrix.T


class Holding(Doubling):
    def __init__(self, *things): ...


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (Projection(), "neither weights nor arguments"),
        (Holding(1, 2), r"Holding takes \*args"),
        (Dense(1, lambda z: z), "<lambda> could not be loaded back.* @activations.register"),
    ],
)
def test_what_would_not_load_back_is_refused_at_save(layer, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        network(layer).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_an_activation_and_a_metric_may_share_a_name(reloaded):
    @metrics.register
    def bent(y, a):
        return 1.0

    @activations.register
    def bent(z):  # noqa: F811
        return np.sin(z)

    model = regressor(activation="bent", metrics=["bent"])
    assert reloaded(model).evaluate(X, IDS) == model.evaluate(X, IDS)


def test_a_function_where_a_class_is_needed_says_which():
    with pytest.raises(TypeError, match="subclass of Optimizer"):
        regressor(optimizer=lambda w, dw: w - dw)


def test_a_base_class_is_not_a_part():
    with pytest.raises(ValueError, match="'Loss' is not supported"):
        regressor(loss="Loss")
    with pytest.raises(ValueError, match="'Layer' is not supported"):
        Layer.resolve("Layer")

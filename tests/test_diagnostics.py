import itertools
import math
import pickle

import numpy as np
import pytest

from potatolemon import Input, Model, datasets, initializers, layers, losses, optimizers
from potatolemon.layers import Dense

(PIXELS, DIGITS), _ = datasets.digits.load_data()
IMAGES = PIXELS / 16
FLAT = IMAGES.reshape(-1, 64)
SPARSE = "sparse_categorical_crossentropy"
NORMAL = np.random.default_rng(0).normal(size=(300, 5))
TASKS = {
    "digits": (FLAT, DIGITS, 10, "softmax", SPARSE),
    "moons": (*datasets.moons(200, seed=0), 1, "sigmoid", "binary_crossentropy"),
    "spirals": (*datasets.spirals(200, classes=3, seed=0), 3, "softmax", SPARSE),
    "xor": (*datasets.xor(), 1, "sigmoid", "binary_crossentropy"),
    "regression": (NORMAL, np.sin(NORMAL[:, 0]) + NORMAL[:, 1], 1, None, "mse"),
    "autoencoder": (FLAT[:200], FLAT[:200], 64, "sigmoid", "mse"),
}


def classifier(hidden, optimizer="adam", **options):
    model = Model([Input((64,)), *hidden, Dense(10, "softmax", **options)], seed=0)
    model.compile(optimizer, SPARSE)
    return model


def found(model, x=FLAT, y=DIGITS):
    return {finding.kind: finding for finding in model.diagnose(x, y).findings}


def normal(deviation):
    return {"kernel_initializer": initializers.RandomNormal(stddev=deviation)}


@pytest.mark.parametrize(
    ("task", "activation"), list(itertools.product(TASKS, ["relu", "tanh", "sigmoid", "gelu"]))
)
def test_healthy_dense_models_have_no_findings(task, activation):
    x, y, outputs, last, loss = TASKS[task]
    for seed, (sizes, optimizer) in enumerate([((32,), "sgd"), ((32, 16), "adam")]):
        model = Model([*(Dense(n, activation) for n in sizes), Dense(outputs, last)], seed=seed)
        model.compile(optimizer, loss)
        assert found(model, x, y) == {}
        model.fit(x, y, epochs=15, verbose=0)
        assert found(model, x, y) == {}


HEALTHY = {
    "convolution": lambda: [layers.Conv2D(8, 3, activation="relu"), layers.MaxPooling2D()],
    "batch normalization": lambda: [
        layers.Conv2D(8, 3, padding="same"),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.Conv2D(8, 3, activation="relu"),
        layers.GlobalAveragePooling2D(),
    ],
    "dropout": lambda: [layers.Flatten(), Dense(64, "relu"), layers.Dropout(0.5)],
    "deep": lambda: [
        layers.Flatten(),
        *(Dense(32, "relu", kernel_initializer="he_normal") for _ in range(8)),
    ],
    "frozen": lambda: [layers.Flatten(), Dense(32, "relu", trainable=False)],
    "own activation": lambda: [layers.Flatten(), Dense(32, np.sin), layers.LayerNormalization()],
    "embedding": lambda: [layers.Flatten(), layers.Embedding(17, 4)],
}


@pytest.mark.parametrize("name", HEALTHY)
def test_other_healthy_models_have_no_findings(name):
    scaling = [] if name == "embedding" else [layers.Rescaling(1 / 16)]
    model = Model(
        [Input((8, 8, 1)), *scaling, *HEALTHY[name](), layers.Flatten(), Dense(10)], seed=0
    )
    model.compile("rmsprop", losses.SparseCategoricalCrossentropy(from_logits=True))
    assert found(model, PIXELS, DIGITS) == {}
    model.fit(PIXELS, DIGITS, epochs=5, verbose=0)
    assert found(model, PIXELS, DIGITS) == {}


def test_unscaled_inputs_name_the_column_and_the_remedy_cures_them():
    pandas = pytest.importorskip("pandas")
    frame = pandas.read_csv(datasets.penguins.CSV_PATH).dropna()
    x, y = frame[list(datasets.penguins.FEATURE_NAMES)], frame["species"]
    model = Model([Dense(16, "tanh"), Dense(3, "softmax")], seed=0)
    model.compile("adam", SPARSE)
    findings = found(model, x, y)
    assert list(findings)[:2] == ["unscaled_inputs", "saturated_units"]
    assert "'body_mass_g'" in findings["unscaled_inputs"].seen
    assert findings["unscaled_inputs"].value == pytest.approx(np.sqrt(np.mean(x.body_mass_g**2)))
    assert not model.built

    normalization = layers.Normalization()
    normalization.adapt(x)
    cured = Model([normalization, Dense(16, "tanh"), Dense(3, "softmax")], seed=0)
    cured.compile("adam", SPARSE)
    assert found(cured, x, y) == {}


def test_tiny_inputs():
    assert "unscaled_inputs" in found(classifier([Dense(32, "relu")]), FLAT * 1e-4)


def test_unscaled_targets_and_their_remedy():
    y = 200_000 + 50_000 * NORMAL[:, 0]
    model = Model([Dense(16, "relu"), Dense(1)], seed=0)
    model.compile("adam", "mse")
    assert list(found(model, NORMAL, y)) == ["unscaled_targets"]
    model.add(layers.Rescaling(y.std(), y.mean()))
    assert found(model, NORMAL, y) == {}


def test_first_loss_far_from_ln_k():
    model = classifier([Dense(32, "relu")], **normal(5))
    finding = found(model, FLAT[:300], DIGITS[:300])["first_loss"]
    assert finding.value == pytest.approx(model.evaluate(FLAT[:300], DIGITS[:300], verbose=0))
    assert f"ln 10 = {math.log(10):.3g}" in finding.seen


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
def test_saturated_units(activation):
    model = classifier([Dense(32, activation, name="hot", **normal(10))])
    assert found(model)["saturated_units"].layer == "hot"


def test_a_saturated_output_stalls_squared_error_but_not_cross_entropy():
    x, y, *_ = TASKS["moons"]
    model = Model([Input((2,)), Dense(1, "sigmoid")], seed=0)
    model.layers[0].bias[:] = -9
    model.compile("sgd", "mse")
    assert "saturated_units" in found(model, x, y)
    model.compile("sgd", "binary_crossentropy")
    assert "saturated_units" not in found(model, x, y)


def test_dead_units_are_counted():
    model = classifier([Dense(20, name="cold"), layers.ReLU()])
    model.layers[0].bias[:] = [-50] * 17 + [1] * 3
    finding = found(model)["dead_units"]
    assert (finding.layer, finding.value) == ("cold", 0.85)


def test_dead_filters_are_blamed_on_their_layer_and_not_on_the_pooling():
    convolution = layers.Conv2D(4, 3, activation="relu")
    stack = [layers.Reshape((8, 8, 1)), convolution, layers.MaxPooling2D(), layers.Flatten()]
    model = classifier(stack)
    convolution.bias[:] = -20
    assert found(model)["dead_units"].layer == "conv2d"


@pytest.mark.parametrize(
    ("activation", "options"), [("sigmoid", {}), ("relu", normal(0.01)), ("step", {})]
)
def test_vanishing_gradients(activation, options):
    model = classifier([Dense(30, activation, **options) for _ in range(8)])
    assert found(model)["vanishing_gradients"].layer == "dense"


@pytest.mark.parametrize("depth", [6, 80])
def test_exploding_gradients_even_when_they_overflow(depth):
    model = classifier([Dense(32, "relu", **normal(1)) for _ in range(depth)])
    assert not found(model)["exploding_gradients"].value < 100


@pytest.mark.parametrize(
    ("optimizer", "rate", "kind"),
    [
        (optimizers.Adam, 1.0, "rate_too_high"),
        (optimizers.SGD, 50.0, "rate_too_high"),
        (optimizers.Adam, 1e-5, "rate_too_low"),
        (optimizers.SGD, 1e-5, "rate_too_low"),
        (optimizers.SGD, 0.0, "rate_too_low"),
    ],
)
@pytest.mark.parametrize("epochs", [0, 1])
def test_a_bad_rate_comes_first_before_and_after_training(optimizer, rate, kind, epochs):
    model = classifier([Dense(32, "relu"), Dense(32, "relu")], optimizer(rate))
    if epochs:
        model.fit(FLAT[:320], DIGITS[:320], epochs=epochs, verbose=0)
    first = model.diagnose(FLAT, DIGITS).findings[0]
    assert (first.kind, first.value) == (kind, rate)


def test_a_rate_that_diverges():
    x, y, *_ = TASKS["regression"]
    model = Model([Dense(16, "relu"), Dense(1)], seed=0)
    model.compile(optimizers.SGD(5.0), "mse")
    assert "to infinity" in found(model, x, y)["rate_too_high"].seen


def test_a_rate_that_would_ruin_a_trained_model():
    model = classifier([Dense(32, "relu"), Dense(32, "relu")])
    model.fit(FLAT, DIGITS, epochs=10, verbose=0)
    model.compile(optimizers.Adam(2.0), SPARSE)
    assert list(found(model)) == ["rate_too_high"]


def test_the_model_is_left_as_it_was():
    model = classifier([Dense(16), layers.BatchNormalization(), layers.Dropout(0.2)])
    model.fit(FLAT[:64], DIGITS[:64], verbose=0)
    twin = pickle.loads(pickle.dumps(model))
    assert model.diagnose(FLAT, DIGITS) == model.diagnose(FLAT, DIGITS)
    for each in (model, twin):
        each.fit(FLAT, DIGITS, verbose=0)
    for ours, theirs in zip(model.get_weights(), twin.get_weights()):
        np.testing.assert_array_equal(ours, theirs)


def test_the_report_reads_well():
    model = classifier([Dense(32, "relu")])
    assert str(model.diagnose(FLAT, DIGITS)).startswith("Found nothing wrong.")
    report = model.diagnose(FLAT * 255, DIGITS)
    text = " ".join(repr(report).split())
    assert "1. Unscaled inputs" in text
    assert all(finding.seen in text and finding.remedy in text for finding in report.findings)
    assert max(map(len, str(report).splitlines())) <= 80
    assert report.baseline == pytest.approx(math.log(10), abs=0.02)


def test_bad_calls_get_the_errors_of_fit():
    with pytest.raises(ValueError, match="not compiled"):
        Model([Dense(1)]).diagnose(NORMAL, NORMAL[:, 0])
    with pytest.raises(ValueError, match="rows"):
        classifier([]).diagnose(FLAT, DIGITS[:5])


def blamed(model, x, y):
    return [(finding.kind, finding.layer) for finding in model.diagnose(x, y).findings]


@pytest.mark.parametrize("shortcuts", [False, True])
def test_shortcuts_cure_vanishing_gradients_even_if_the_last_layer_is_declared_first(shortcuts):
    class Deep(Model):
        def __init__(self):
            super().__init__(seed=0)
            self.last = Dense(1)
            self.blocks = [Dense(5, "sigmoid", name=f"block_{i}") for i in range(10)]

        def call(self, a):
            for block in self.blocks:
                a = a + block(a) - 0.5 if shortcuts else block(a)
            return self.last(a)

    model = Deep()
    model.compile("adam", "mse")
    expected = [] if shortcuts else [("vanishing_gradients", "block_0")]
    assert blamed(model, NORMAL, NORMAL[:, 0]) == expected


def test_each_input_and_output_of_a_branching_model_is_examined():
    a, b = Input((5,), name="a"), Input((5,), name="b")
    both = layers.concatenate([Dense(8, name="on_a")(a), Dense(8, name="on_b")(b)])
    model = Model([a, b], [Dense(1, "sigmoid")(both), Dense(1)(both)], seed=0)
    model.compile("adam", ["binary_crossentropy", "mse"])
    sign, size = NORMAL[:, 0] > 0, NORMAL[:, 1]
    assert blamed(model, [NORMAL, NORMAL], [sign, size]) == []
    assert blamed(model, [NORMAL, NORMAL * 500], [sign, size])[0] == ("unscaled_inputs", "on_b")
    assert blamed(model, [NORMAL, NORMAL], [sign, size * 1e4])[0] == ("unscaled_targets", None)


def test_dead_units_are_found_on_a_side_branch():
    x = Input((5,))
    side = Dense(5, "relu", bias_initializer=initializers.Constant(-50), name="side")(x)
    model = Model(x, Dense(1)(x + side), seed=0)
    model.compile("adam", "mse")
    assert ("dead_units", "side") in blamed(model, NORMAL, NORMAL[:, 0])

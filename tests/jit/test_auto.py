"""`jit_compile="auto"`: when it compiles, when it keeps to NumPy, and that neither shows."""

import importlib.util

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import output_of

from potatolemon import Input, Model, activations, callbacks, layers, optimizers
from potatolemon.callbacks import Callback, EarlyStopping
from potatolemon.jit import RecordingError
from potatolemon.models import load_model
from potatolemon.training import automatic

program = pytest.importorskip("potatolemon.jit.program")
vectors = pytest.importorskip("potatolemon.jit.vectors")
pytestmark = pytest.mark.skipif(not automatic.has_compiler(), reason="auto keeps to NumPy here")

X = np.random.default_rng(0).normal(size=(203, 4)).astype(np.float32)
Y = X[:, 0] * X[:, 1]
LONG = 100  # epochs of 102 steps, which is well past the point where compiling pays


@pytest.fixture
def runs(monkeypatch):
    """A list that grows whenever compiled code is run."""
    seen, run = [], program.Run.__call__
    monkeypatch.setattr(program.Run, "__call__", lambda *given: seen.append(1) or run(*given))
    return seen


def network(*middle, activation="tanh", optimizer="adam", cls=Model, **options):
    model = cls([Input((4,)), layers.Dense(8, activation), *middle, layers.Dense(1)], seed=0)
    model.compile(optimizer, "mse", **options)
    return model


def fit(model, epochs, **options):
    return model.fit(X, Y, 2, epochs, 0, **options).history


def test_a_short_run_stays_on_numpy_and_a_long_one_moves(runs):
    model, plain = network(), network(jit_compile=False)
    assert model.jit_compile == "auto"
    assert fit(model, 5) == fit(plain, 5)
    assert not runs
    assert fit(model, LONG)["loss"] == pytest.approx(fit(plain, LONG)["loss"], rel=0.05)
    assert runs
    assert model.jit_source


def test_false_never_compiles(runs):
    model = network(jit_compile=False)
    fit(model, LONG)
    model.predict(np.zeros((10**6, 4), np.float32))
    assert not runs


@pytest.mark.parametrize("pause", [10, LONG - 5])
def test_resuming_is_exact_on_either_side_of_the_move(pause, tmp_path):
    options = {
        "validation_split": 0.1,
        "callbacks": [EarlyStopping(patience=999, restore_best_weights=False)],
    }
    whole, halves = (network(layers.Dropout(0.1)) for _ in range(2))
    expected, first = fit(whole, LONG, **options), fit(halves, pause, **options)
    halves.save(tmp_path / "model")
    halves = load_model(tmp_path / "model")
    second = fit(halves, LONG, initial_epoch=pause, **options)
    assert halves.jit_source
    assert {name: first[name] + second[name] for name in first} == expected


def test_many_short_fits_move_as_one_long_one_does():
    whole, parts = network(), network()
    fit(whole, LONG)
    for _ in range(LONG):
        fit(parts, 1)
    assert parts.jit_source
    assert_array_equal(parts.predict(X), whole.predict(X))


class OwnLayer(layers.Layer):
    def forward(self, x, context):
        return x, lambda dz, gradients: dz


class OwnOptimizer(optimizers.SGD):
    pass


class OwnModel(Model):
    pass


class EachBatch(Callback):
    def on_train_batch_end(self, batch, logs):
        pass


@pytest.mark.parametrize(
    "make",
    [
        lambda: network(OwnLayer()),
        lambda: network(layers.Lambda(np.tanh)),
        lambda: network(optimizer=OwnOptimizer()),
        lambda: network(cls=OwnModel),
        lambda: network(activation=lambda z: np.tanh(z) if np.max(z) < 1e9 else z),
    ],
)
def test_own_parts_and_what_cannot_be_recorded_stay_on_numpy_without_a_word(
    make, runs, monkeypatch
):
    monkeypatch.setattr(automatic, "_START", 0)
    fit(network(), 5)
    assert runs
    runs.clear()
    model, plain = make(), make()
    plain.jit_compile = False
    assert fit(model, 5) == fit(plain, 5)
    assert not runs


class Counting(activations.Activation):
    calls, check_gradient = 0, False

    def forward(self, z):
        self.calls += 1
        return np.tanh(z * (1 + (self.calls > 300)))

    def derivative(self, z, a):
        return 1 - a * a


@pytest.mark.parametrize("reads", ["weights", "iterations", "a count", "a schedule's global"])
def test_what_moves_on_is_never_compiled_in(reads, monkeypatch):
    def history(jit):
        model, rate = network(activation=Counting() if reads == "a count" else "tanh"), [1.0]
        kernel = model.layers[0].kernel
        extra = {
            "weights": lambda: 1e-4 * np.sum(kernel**2),
            "iterations": lambda: float(model.optimizer.iterations > 300),
        }.get(reads, lambda: rate[0])
        model.compile("sgd", lambda y, a: np.mean((y - a) ** 2, -1) + extra(), jit_compile=jit)

        def schedule(epoch, old):
            rate[0] = 1.0 + epoch
            return old

        return fit(model, 5, callbacks=[callbacks.LearningRateScheduler(schedule)])["loss"]

    monkeypatch.setattr(automatic, "_START", 150 * 100)  # so the second epoch may compile
    monkeypatch.setattr(automatic, "estimate", lambda *_, **__: automatic.Estimate(100, 0))
    assert history("auto") == pytest.approx(history(False), rel=1e-5)


def test_a_function_activation_is_compiled():
    model = network(activation=lambda z: z + np.sin(z) ** 2)
    fit(model, LONG)
    assert "np.sin" in model.jit_source


@pytest.mark.parametrize("missing", ["extra", "platform"])
def test_without_the_extra_or_on_an_untested_platform_numpy_does_it_all(missing, runs, monkeypatch):
    if missing == "extra":
        monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    else:
        monkeypatch.setattr(automatic, "TESTED", set())
    monkeypatch.setattr(automatic, "has_compiler", automatic.has_compiler.__wrapped__)
    assert fit(network(), LONG)["loss"][-1] < 0.1
    assert not runs


def test_a_short_script_never_loads_llvm():
    code = (
        "import sys; from potatolemon import Model, layers; m = Model([layers.Dense(1)]); "
        "m.compile('sgd', 'mse'); m.fit([[0], [1]], [0, 1], epochs=9, verbose=0); "
        "m.predict([[2]] * 999); print('llvmlite' in sys.modules)"
    )
    assert output_of(code).strip() == "False"


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_program_that_disagrees_with_numpy_is_not_used(optimizer, monkeypatch):
    """Here the fault is in the cosine, which only the gradient uses."""
    monkeypatch.setattr(automatic, "_START", 0)
    monkeypatch.setattr("potatolemon.jit.machine._addresses", _Forgetful())
    monkeypatch.setitem(vectors.FORMULAS, np.cos, lambda x: np.sin(x + 1))
    options = {"activation": lambda z: np.sin(z), "optimizer": optimizer}
    with pytest.warns(RuntimeWarning, match="Going on with NumPy"):
        history = fit(network(**options), 5)
    assert history == fit(network(jit_compile=False, **options), 5)
    with pytest.raises(RecordingError, match="NumPy's result"):
        fit(network(jit_compile=True, **options), 1)


class _Forgetful(dict):
    """An empty store of kernels, whose names go on from far beyond those in use."""

    start = 10**6

    def __init__(self):
        self.start = _Forgetful.start = _Forgetful.start + 10**6

    def __len__(self):
        return self.start + super().__len__()


def test_only_a_large_prediction_is_compiled(runs):
    model, many = network(), np.resize(X, (10**7, 4))
    few = model.predict(X)
    assert not runs
    model.add(layers.Dense(64, "tanh"))
    model.add(layers.Dense(1))
    few = model.predict(X)
    assert_allclose(model.predict(many)[: len(X)], few, atol=1e-5)
    assert runs
    assert_array_equal(model.predict(X), few)


def test_compiled_predictions_follow_every_change(runs):
    def changes(model):
        yield
        model.layers[0].bias[...] = 1
        yield
        model.layers[1].activation.negative_slope = 0.7
        yield
        model.layers[0].activation = layers.Dense(1, "relu").activation
        yield
        model.fit(X, Y, verbose=0)  # which moves the weights into one array
        yield
        model.set_weights([w * 2 for w in model.get_weights()])
        yield

    models = [network(layers.Dense(3, "leaky_relu"), jit_compile=jit) for jit in (True, False)]
    for _ in zip(*map(changes, models)):
        for _ in range(2):
            runs.clear()
            assert_allclose(*(model.predict(X[:3]) for model in models), rtol=1e-4)
            assert runs


def test_a_compiled_prediction_names_a_bad_value():
    model, x = network(jit_compile=True), X.copy()
    model.predict(x), model.predict(x)
    x[150, 2] = np.inf  # of which tanh would make a finite number
    with pytest.raises(ValueError, match="150"):
        model.predict(x)


def test_threads_predict_at_once():
    from concurrent.futures import ThreadPoolExecutor

    model, parts = network(jit_compile=True), [X[: 1 + i % 7] + i for i in range(200)]
    expected = [*map(network(jit_compile=False).predict, parts)]
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(
            np.vstack([*pool.map(model.predict, parts)]), np.vstack(expected), atol=1e-5
        )


def test_rare_batch_sizes_of_a_source_are_left_to_numpy(monkeypatch):
    monkeypatch.setattr(automatic, "_START", 0)
    built, build = [], program.Program.__init__
    monkeypatch.setattr(
        program.Program, "__init__", lambda *given: built.append(1) or build(*given)
    )
    network().fit([(X[:n], Y[:n]) for n in [*range(2, 60), *[64] * 300]], verbose=0)
    assert len(built) == 1


def test_making_another_model_has_nothing_recorded_again(monkeypatch):
    from potatolemon.training import compiled

    fit(model := network(jit_compile=True), 1)
    monkeypatch.setattr(compiled, "record", None)
    network()
    fit(model, 1)
    model.layers[0].trainable = False
    with pytest.raises(TypeError, match="NoneType"):
        fit(model, 1)

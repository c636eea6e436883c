"""Random branching models train as Keras's do, and come back from a file and from ONNX Runtime."""

import os
import random

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from small_models import fitted

import potatolemon
from potatolemon.models import clone_model, load_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # tests use no network
SEEDS = st.integers(0, 2**32)
WIDTH = 3  # of every value, so that any can meet any other


def graph(library, seed):
    """Return a compiled model and its data. One seed gives the same graph in either library."""
    rng, L, ops = random.Random(seed), library.layers, library.ops

    def dense():
        activation, penalty = rng.choice(["tanh", "relu", None]), rng.choice([None, "l2"])
        return L.Dense(WIDTH, activation, kernel_regularizer=penalty)

    def nested():
        a, b = library.Input((WIDTH,)), library.Input((WIDTH,))
        hidden = dense()(a)
        return library.Model([a, b], [hidden * dense()(b), hidden - b])

    shared, inner, norm = dense(), nested(), L.BatchNormalization(momentum=0.8, epsilon=0.1)
    steps = [
        lambda a, b: dense()(a) + b,
        lambda a, b: shared(a) * 0.5 - shared(b),
        lambda a, b: shared(a),
        lambda a, b: L.subtract(inner([a, b])),
        lambda a, b: norm(a),
        lambda a, b: library.Sequential([dense(), L.LayerNormalization(epsilon=0.1)])(a),
        lambda a, b: L.Add()([a, b, a]),
        lambda a, b: L.Multiply()([a, ops.tanh(b)]),
        lambda a, b: L.Average()([dense()(a), dense()(b)]),
        lambda a, b: dense()(L.Concatenate()([a, b])),
        lambda a, b: a * L.Dot(1, normalize=True)([a + 2, ops.exp(ops.sin(b))]),
        lambda a, b: ops.concatenate([a[:, 1:], b[:, :1]], axis=-1),
        lambda a, b: (1 - a) / (2 + b**2) - ops.mean(b, axis=-1, keepdims=True),
        lambda a, b: ops.where(a > 0.123, ops.softmax(a), -b),
    ]
    names = ["z", "b", "m"][: rng.randint(1, 3)]  # not in the alphabet's order
    inputs = [library.Input((WIDTH,), name=name) for name in names]
    values = [dense()(one) for one in inputs]
    for _ in range(rng.randint(1, 5)):
        values.append(rng.choice(steps)(rng.choice(values[-2:]), rng.choice(values)))

    data = np.random.default_rng(seed)
    heads = {
        "size": (2, None, "mse", "mae", data.normal(size=(8, 2))),
        "kind": (3, "softmax", "sparse_categorical_crossentropy", "accuracy", np.arange(8) % 3),
        "flag": (1, "sigmoid", "binary_crossentropy", "mse", np.arange(8.0)[:, None] % 2),
    }
    chosen = rng.sample(list(heads), rng.randint(1, 3))
    units, activations, losses, metrics, ys = zip(*map(heads.get, chosen))
    sources = [L.concatenate([values[-1], *values[: len(names)]]), *rng.choices(values, k=2)]
    outputs = [
        L.Dense(n, activation, name=name)(source)
        for name, n, activation, source in zip(chosen, units, activations, sources)
    ]

    def container(keys):
        if len(keys) == 1:
            return lambda items: items[0]
        return rng.choice([list, lambda items: dict(zip(keys, items))])

    as_inputs, as_outputs = container(names), container(chosen)
    model = library.Model(as_inputs(inputs), as_outputs(outputs))
    model.compile(
        library.optimizers.SGD(0.05, momentum=0.5),
        loss=as_outputs(losses),
        loss_weights=as_outputs([rng.choice([0.3, 1.0, 2.0]) for _ in chosen]),
        metrics=as_outputs([[name] for name in metrics]),
    )
    if library is potatolemon:
        model.set_weights([data.uniform(0.1, 0.6, w.shape) * sign(w) for w in model.weights])
    x = np.random.default_rng(0).normal(size=(len(names), 8, WIDTH)).astype(np.float32)
    return model, as_inputs(list(x)), as_outputs(ys)


def sign(weight):
    """Kernels get both signs. The rest stay positive, since some are variances."""
    return np.resize([1, -1, -1, 1, 1], weight.shape) if weight.ndim > 1 else 1


def test_weights_are_listed_as_in_keras_whatever_the_order_of_a_dict():
    def shapes(library):
        x, Dense = library.Input((2,)), library.layers.Dense
        a, b = library.Input((3,), name="z"), library.Input((4,), name="b")
        inner = library.Model({"z": a, "b": b}, library.layers.concatenate([a, b]))
        joined = inner({"z": Dense(3)(x), "b": Dense(4)(x)})
        model = library.Model(x, {"size": Dense(5)(joined), "kind": Dense(6)(joined)})
        return [w.shape for w in model.get_weights()]

    assert shapes(potatolemon) == shapes(pytest.importorskip("keras"))


def assert_close(found, expected, tolerance):
    assert type(found) is type(expected)
    if not isinstance(expected, list | dict):
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
        return
    assert len(found) == len(expected)
    for key in expected if isinstance(expected, dict) else range(len(expected)):
        assert_close(found[key], expected[key], tolerance)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("graphs") / "model"


@settings(max_examples=4, phases=[Phase.generate])  # a smaller seed is no simpler graph
@given(SEEDS)
def test_they_train_as_keras_does(seed):
    keras = pytest.importorskip("keras")
    (ours, x, y), (theirs, _, _) = graph(potatolemon, seed), graph(keras, seed)
    theirs.set_weights(before := ours.get_weights())
    found, expected = (
        fitted(model, x, y, batch_size=4, epochs=2, shuffle=False).history.history
        for model in (ours, theirs)
    )
    assert_close(found, expected, 1e-4)
    assert_close(ours.get_weights(), theirs.get_weights(), 1e-4)
    assert max(np.abs(w - start).max() for w, start in zip(ours.get_weights(), before)) > 1e-3


def trained_state(model):
    return [w.tobytes() for w in model.get_weights()], model.history.history


@settings(max_examples=20)
@given(SEEDS)
def test_they_resume_from_a_file_and_can_be_cloned(path, seed):
    model, x, y = graph(potatolemon, seed)
    fitted(model, x, y, batch_size=3).save(path)
    loaded, clone = load_model(path), clone_model(model)
    clone.set_weights(model.get_weights())
    for twin in loaded, clone:
        assert_close(twin.predict(x), model.predict(x), 0)
        assert [one.name for one in twin.layers] == [one.name for one in model.layers]
    for one in model, loaded:
        fitted(one, x, y, batch_size=3, initial_epoch=1, epochs=2)
    assert trained_state(loaded) == trained_state(model)


@given(SEEDS)
def test_onnx_runtime_predicts_the_same(path, seed):
    pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    model, x, _ = graph(potatolemon, seed)
    model.export(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    if not isinstance(x, dict):
        feed = dict(zip("zbm", x)) if isinstance(x, list) else {"input": x}
    else:
        feed = x
    expected = model.predict(x)
    if isinstance(expected, dict):
        found = dict(zip(expected, session.run(list(expected), feed)))
    else:
        found = session.run(None, feed)
    assert_close(found[0] if isinstance(expected, np.ndarray) else found, expected, 1e-5)

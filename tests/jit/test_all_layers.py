"""Every kind of layer, compiled, against NumPy: in training, `evaluate` and `predict`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from potatolemon import Input, Model, layers, optimizers

program = pytest.importorskip("potatolemon.jit.program")

WINDOWS = st.fixed_dictionaries(
    {"strides": st.integers(1, 2), "padding": st.sampled_from(["valid", "same"])}
)
SIZES = st.integers(1, 3)
IMAGE_LAYERS = st.one_of(
    st.tuples(st.just("Conv2D"), st.tuples(st.integers(1, 19), SIZES), WINDOWS),
    st.tuples(st.sampled_from(["MaxPooling2D", "AveragePooling2D"]), st.tuples(SIZES), WINDOWS),
    st.sampled_from(
        [
            ("Conv2D", (5, 2), {"dilation_rate": 2, "activation": "relu", "padding": "same"}),
            ("BatchNormalization", (), {}),
            ("Dropout", (0.2,), {}),
            ("Activation", ("tanh",), {}),
        ]
    ),
)
MORE_IMAGE_LAYERS = {
    "transposed": lambda: layers.Conv2DTranspose(9, 3, 2, "same", activation="relu"),
    "transposed to one channel": lambda: layers.Conv2DTranspose(1, 3, padding="same"),
    "transposed to few channels": lambda: layers.Conv2DTranspose(2, (4, 3), 2, output_padding=1),
    "transposed with gaps": lambda: layers.Conv2DTranspose(5, 2, (3, 2), use_bias=False),
    "nearest": lambda: layers.UpSampling2D((3, 2)),
    "bilinear": lambda: layers.UpSampling2D((2, 5), interpolation="bilinear"),
    "padding": lambda: layers.ZeroPadding2D(((0, 1), (2, 3))),
    "flip": layers.RandomFlip,
    "translation": lambda: layers.RandomTranslation(0.9, 0.2, "wrap", "nearest"),
    "rotation": lambda: layers.RandomRotation(0.5),
    "zoom": lambda: layers.RandomZoom(0.5, 0.9, "constant", fill_value=2),
}
IMAGE_ENDS = "Flatten", "GlobalMaxPooling2D", "GlobalAveragePooling2D"
SEQUENCE_LAYERS = {
    "rnn": lambda x, n: layers.SimpleRNN(n, return_sequences=True, go_backwards=True)(x),
    "lstm": lambda x, n: layers.LSTM(n, return_sequences=True, recurrent_dropout=0.2)(x),
    "gru": lambda x, n: layers.Bidirectional(layers.GRU(n, return_sequences=True, dropout=0.2))(x),
    "attention": lambda x, n: x + layers.MultiHeadAttention(2, n, dropout=0.1)(x, x),
    "causal": lambda x, n: layers.MultiHeadAttention(1, n)(x, x, use_causal_mask=True),
    "positions": lambda x, n: x + layers.PositionEmbedding(9)(x),
    "norm": lambda x, n: layers.LayerNormalization()(layers.Dense(n + 2, "gelu")(x)),
    "convolution": lambda x, n: layers.Conv1D(n, 2, padding="causal")(x),
}
SEQUENCE_ENDS = {
    "steps": lambda x: x,
    "mean": lambda x: layers.GlobalAveragePooling1D()(x),
    "max": lambda x: layers.GlobalMaxPooling1D()(x),
    "last": lambda x: layers.LSTM(3)(x),
}


@st.composite
def convnets(draw):
    shape = draw(st.tuples(st.integers(15, 19), st.integers(15, 19), st.integers(1, 3)))
    recipe = draw(st.lists(IMAGE_LAYERS, min_size=1, max_size=3))
    end, rng = draw(st.sampled_from(IMAGE_ENDS)), np.random.default_rng(0)

    def make(dtype):
        stack = [getattr(layers, name)(*given, **named) for name, given, named in recipe]
        ends = getattr(layers, end)(), layers.Dense(3)
        return Model([Input(shape), layers.Conv2D(3, 1), *stack, *ends], seed=0, dtype=dtype)

    return make, rng.normal(size=(27, *shape)), rng.normal(size=(27, 3))


@st.composite
def sequence_models(draw):
    pair = st.tuples(st.sampled_from(sorted(SEQUENCE_LAYERS)), st.integers(1, 19))
    recipe, end = draw(st.lists(pair, max_size=3)), draw(st.sampled_from(sorted(SEQUENCE_ENDS)))
    masked, length, rng = draw(st.booleans()), draw(st.integers(1, 9)), np.random.default_rng(0)

    def make(dtype):
        ids = Input((None,), dtype="int32")
        x = layers.Embedding(7, 40, "normal", mask_zero=masked)(ids)
        for name, size in recipe:
            x = SEQUENCE_LAYERS[name](x, size)
        return Model(ids, layers.Dense(3)(SEQUENCE_ENDS[end](x)), seed=0, dtype=dtype)

    ids = rng.integers(1, 7, (27, length)) * (np.arange(length) <= rng.integers(9, size=(27, 1)))
    return make, ids, rng.normal(size=(27, length, 3) if end == "steps" else (27, 3))


def outcome(make, x, y, dtype, jit):
    model = make(dtype)
    model.compile(optimizers.SGD(0.01, momentum=0.5), "mse", metrics=["mae"], jit_compile=jit)
    runs, run = [], program.Run.__call__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(program.Run, "__call__", lambda *given: runs.append(1) or run(*given))
        results = []
        for job in (
            lambda: [*model.fit(x, y, 16, 2, 0).history.values()],
            lambda: model.evaluate(x, y, verbose=0),
            lambda: model.predict(x),
        ):
            results.append(job())
            assert bool(runs) == jit
            runs.clear()
    return results + model.get_weights()


def assert_agrees(case, dtype):
    tolerance = 1e-9 if dtype == "float64" else 1e-3
    for got, expected in zip(*(outcome(*case, dtype, jit) for jit in (True, False)), strict=True):
        assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


@settings(max_examples=24)
@given(convnets() | sequence_models(), st.sampled_from(["float64", "float32"]))
def test_random_models_agree_with_numpy(case, dtype):
    assert_agrees(case, dtype)


@pytest.mark.parametrize("name", SEQUENCE_LAYERS)
def test_each_sequence_layer(name):
    def make(dtype):
        ids = Input((5,), dtype="int32")
        x = SEQUENCE_LAYERS[name](layers.Embedding(7, 60, mask_zero=True)(ids), 5)
        return Model(ids, layers.Dense(2)(x), seed=0, dtype=dtype)

    rng = np.random.default_rng(0)
    assert_agrees((make, rng.integers(7, size=(27, 5)), rng.normal(size=(27, 5, 2))), "float64")


@pytest.mark.parametrize("name", MORE_IMAGE_LAYERS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_layer_that_moves_pixels(name, dtype):
    def make(dtype):
        stack = layers.Conv2D(11, 1), MORE_IMAGE_LAYERS[name](), layers.Conv2D(2, 1)
        return Model([Input((5, 9, 3)), *stack], seed=0, dtype=dtype)

    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(27, 5, 9, 3)), rng.normal(size=(27, *make(dtype).output_shape))
    assert_agrees((make, x, y), dtype)


def test_several_inputs_and_outputs():
    def make(dtype):
        a, b, shared = Input((3,)), Input((3,)), layers.Dense(4, "tanh")
        joined = layers.concatenate([shared(a), shared(b) * 2])
        return Model([a, b], [layers.Dense(2)(joined), layers.Dense(2)(a - b)], seed=0, dtype=dtype)

    x = np.random.default_rng(0).normal(size=(2, 27, 3))
    results = []
    for jit in True, False:
        model = make("float64")
        model.compile("sgd", "mse", jit_compile=jit)
        model.fit([*x], [*x[..., :2]], 16, 2, 0)
        results.append([model.predict([*x]), model.evaluate([*x], [*x[..., :2]], verbose=0)])
    for got, expected in zip(*results):
        assert_allclose(got, expected, rtol=1e-10)


@settings(max_examples=4)
@given(convnets() | sequence_models())
def test_the_number_of_threads_changes_no_bit(case):
    results = []
    for threads in 1, 2:
        with threadpool_limits(threads):
            results.append(outcome(*case, "float32", True))
    for one, two in zip(*results):
        assert_array_equal(one, two)


@pytest.mark.parametrize("job", ["fit", "evaluate", "predict"])
@pytest.mark.parametrize("wrong", [7, -1, 2.5])
def test_a_wrong_id_is_named_and_changes_nothing(job, wrong):
    model = Model([Input((2,)), layers.Embedding(7, 3), layers.Flatten(), layers.Dense(1)], seed=0)
    model.compile("sgd", "mse", jit_compile=True)
    x, y = np.ones((40, 2), np.float32), np.ones(40)
    call = {
        "fit": lambda: model.fit(x, y, 4, verbose=0, shuffle=False),
        "evaluate": lambda: model.evaluate(x, y, verbose=0),
        "predict": lambda: model.predict(x),
    }[job]
    call()
    x[30, 1], before = wrong, model.get_weights()
    with pytest.raises(ValueError, match=f"from 0 to 6; received {wrong}"):
        call()
    for now, then in zip(model.get_weights(), before):
        assert_array_equal(now, then)

"""Padding changes nothing: no output, no score and no weight."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from potatolemon import GradientTape, Input, Model, layers, losses, metrics, ops, optimizers, utils

SENTENCES = [[3, 1, 4, 1], [5, 2], [6], [2, 6, 5], [3, 5, 1, 2], [4, 4]]


class OwnMean(layers.Layer):
    def call(self, x, mask):
        real = ops.cast(mask, x.dtype)[..., None]
        return np.sum(x * real, axis=1) / np.sum(real, axis=1)


class OwnBlock(layers.Layer):
    """It knows nothing of masks, which travel with the values."""

    def __init__(self):
        self.attention, self.dense = layers.MultiHeadAttention(2, 2), layers.Dense(4, "tanh")

    def call(self, x):
        x = x + self.attention(x, x)
        return x + np.sin(self.dense(x))


KEEP_STEPS = {
    "rnn": lambda x: layers.SimpleRNN(4, return_sequences=True)(x),
    "lstm": lambda x: layers.LSTM(4, return_sequences=True)(x),
    "both ways": lambda x: layers.Bidirectional(layers.GRU(2, return_sequences=True))(x),
    "attention": lambda x: layers.MultiHeadAttention(2, 3)(x, x),
    "causal": lambda x: layers.MultiHeadAttention(1, 3)(x, x, use_causal_mask=True),
    "positions": lambda x: x + layers.PositionEmbedding(4)(x),
    "residual": lambda x: layers.add([x, layers.Dense(4, layers.PReLU(shared_axes=1))(x)]),
    "normalized": lambda x: layers.LayerNormalization()(layers.ReLU()(x + 1)),
    "causal convolution": lambda x: layers.Conv1D(4, 2, padding="causal", dilation_rate=2)(x),
    "convolution": lambda x: layers.Conv1D(4, 3, padding="same", activation="tanh")(x),
    "each step": lambda x: layers.TimeDistributed(layers.Dense(4, "sigmoid"))(x),
    "own": lambda x: OwnBlock()(x),
}
ENDS = {
    "steps": lambda x: x,
    "mean": lambda x: layers.GlobalAveragePooling1D()(x),
    "max": lambda x: layers.GlobalMaxPooling1D()(x),
    "last": lambda x: layers.GRU(3)(x),
    "first": lambda x: layers.LSTM(3, go_backwards=True)(x),
    "both": lambda x: layers.Bidirectional(layers.SimpleRNN(2), "sum")(x),
    "own": lambda x: OwnMean()(x),
}


def padded_model(middle, end):
    ids = Input((None,), dtype="int32")
    x = layers.Embedding(7, 4, "normal", mask_zero=True)(ids)
    for name in middle:
        x = KEEP_STEPS[name](x)
    model = Model(ids, layers.Dense(3, "softmax")(ENDS[end](x)), seed=0, dtype="float64")
    scores = ["accuracy", "categorical_crossentropy"]
    model.compile(optimizers.SGD(0.5), "sparse_categorical_crossentropy", metrics=scores)
    return model


def require_no_change(middle, end, extra, side):
    results = []
    for length, padding in (4, "post"), (4 + extra, side):
        model, x = (
            padded_model(middle, end),
            utils.pad_sequences(SENTENCES, length, padding=padding),
        )
        y = np.where(x > 0, x % 3, extra % 3 * (length > 4)) if end == "steps" else np.arange(6) % 3
        history = model.fit(x, y, 4, 2, 0, shuffle=False).history
        outputs = model.predict(x)[x > 0] if end == "steps" else model.predict(x)
        scores = model.evaluate(x, y, 1 + length % 5, 0), model.row_losses(x, y)
        results.append([*history.values(), outputs, *scores, *model.get_weights()])
    for short, long in zip(*results, strict=True):
        assert_allclose(long, short, atol=1e-9)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(sorted(KEEP_STEPS)), max_size=3),
    st.sampled_from(sorted(ENDS)),
    st.integers(1, 5),
    st.sampled_from(["pre", "post"]),
)
def test_more_padding_changes_nothing_in_random_models(middle, end, extra, side):
    require_no_change(middle, end, extra, side)


@pytest.mark.parametrize(("middle", "end"), list(zip(KEEP_STEPS, [*ENDS, *ENDS])))
def test_more_padding_changes_nothing_in_each_layer(middle, end):
    require_no_change([middle], end, 2, "pre")


def test_the_loss_and_the_metrics_count_real_steps():
    model = Model([Input((None, 1)), layers.Masking(), layers.Dense(1, use_bias=False)])
    model.set_weights([[[1]]])
    model.compile("sgd", "mae", metrics=["mse"])
    x, y = np.reshape([1, 3, 0, 0], (1, 4, 1)), np.reshape([0, 0, 9, 9], (1, 4, 1))
    assert model.evaluate(x, y) == [2, 5]
    assert model.evaluate(x, y, sample_weight=[[2, 0, 7, 7]]) == [1, 5]
    assert model.evaluate(np.r_[x, 0 * x], np.r_[y, y], batch_size=1) == [2, 5]
    model.compile("sgd", lambda y, a: np.abs(y - a))
    assert model.evaluate(x, y) == 2


def test_pooling_leaves_the_padding_out():
    x = np.reshape([-3, -1, 0], (1, 3, 1))
    for pooling, expected in (layers.GlobalMaxPooling1D, -1), (layers.GlobalAveragePooling1D, -2):
        model = Model([layers.Masking(), pooling()])
        assert model.predict(np.r_[x, 0 * x]).tolist() == [[expected], [0]]


@pytest.mark.parametrize(
    "layer",
    [
        layers.Flatten(),
        layers.BatchNormalization(),
        layers.MaxPooling1D(),
        layers.Conv1D(2, 2),
        layers.TimeDistributed(layers.BatchNormalization()),
        layers.Lambda(lambda x: x.mean(axis=1)),
        layers.Lambda(lambda x: x[:, -1]),
    ],
    ids=str,
)
def test_what_would_count_the_padding_is_refused(layer):
    with pytest.raises((ValueError, TypeError), match="unmask"):
        Model([Input((4,)), layers.Embedding(7, 2, mask_zero=True), layer]).predict([[1, 2, 0, 0]])


def test_a_summing_rnn_in_both_directions():
    layer = layers.Bidirectional(layers.SimpleRNN(1, None, False, return_sequences=True))
    model = Model([Input((None, 1)), layers.Masking(), layer])
    model.set_weights([[[1]]] * 4)
    assert model.predict([[[1], [2], [3], [0]]])[0].T.tolist() == [[1, 3, 6, 0], [6, 5, 3, 0]]


def test_attention_with_every_key_masked_gives_zero_and_finite_gradients():
    layer, x = layers.MultiHeadAttention(2, 3), np.random.default_rng(0).normal(size=(2, 3, 4))
    layer(x, x)
    layer.set_weights([w + 1 for w in layer.get_weights()])
    mask = np.reshape([False, True], (2, 1, 1))
    with GradientTape() as tape:
        watched = tape.watch(x)
        output, scores = layer(watched, watched, attention_mask=mask, return_attention_scores=True)
    assert not output.value[0].any()
    assert not scores.value[0].any()
    assert output.value[1].all()
    gradients = tape.gradient(output, [watched, *layer.trainable_weights])
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    assert not gradients[0][0].any()


def test_pad_sequences_pads_and_cuts_as_keras_does():
    keras = pytest.importorskip("keras")
    for options in (
        {},
        {"maxlen": 2},
        {"maxlen": 3, "padding": "post", "truncating": "post", "value": 9},
    ):
        given = [*SENTENCES, []]
        expected = keras.utils.pad_sequences(given, **options)
        np.testing.assert_array_equal(utils.pad_sequences(given, **options), expected, strict=True)
    assert utils.pad_sequences([[[0.5, 1]], []]).tolist() == [[[0.5, 1]], [[0, 0]]]
    with pytest.raises(ValueError, match=r"0\.5"):
        utils.pad_sequences([[0.5]], dtype="int32")


def test_the_mask_passes_between_calls_on_arrays():
    x, y = np.array([[3, 1, 0, 0]]), np.array([[1, 2, 0, 0]])
    embedding, lstm = layers.Embedding(7, 3, mask_zero=True), layers.LSTM(3)
    assert_allclose(lstm(embedding(x)), lstm(embedding(x[:, :2])), atol=1e-7)
    model, loss = Model([embedding, layers.Dense(3, "softmax")]), losses.CategoricalCrossentropy()
    assert loss(y, model(x)) == pytest.approx(loss(y[:, :2], model(x[:, :2])))
    scores = [metrics.CategoricalCrossentropy()(y[:, :n], model(x[:, :n])) for n in (2, 4)]
    assert scores[0] == pytest.approx(scores[1])


def test_a_mask_may_be_given_with_the_call():
    x, real, lstm = np.arange(8.0).reshape(1, 4, 2), np.array([[1, 1, 0, 0]]), layers.LSTM(3)
    assert_allclose(lstm(x, mask=real), lstm(x[:, :2], mask=None), atol=1e-7)
    inputs = Input((4, 2)), Input((4,))
    model = Model(inputs, layers.GlobalAveragePooling1D()(inputs[0], mask=inputs[1]))
    assert model.predict([x, real]).tolist() == [[1, 2]]


def test_what_cannot_know_of_the_padding_is_not_taken_at_its_word():
    class Pooled(layers.Layer):
        supports_masking = True

        def call(self, x):
            return x.mean(axis=1)

    with pytest.raises(ValueError, match=r"would depend on the padding.*mask="):
        Model([Input((4, 1)), layers.Masking(), Pooled()])
    scale = layers.Normalization()
    scale.adapt(x := np.reshape([1, 3, 0, 0], (1, 4, 1)))
    with pytest.raises(ValueError, match="real steps"):
        Model([layers.Masking(), scale]).predict(x)


@pytest.mark.parametrize(
    "first", [layers.Dense(2), layers.Rescaling(1, -1), layers.Normalization()]
)
def test_masking_after_the_padding_has_been_changed_is_refused(first):
    with pytest.raises(ValueError, match="no longer equals 0"):
        Model([Input((4, 2)), first, layers.Masking()])


def test_a_masking_inside_a_layer_of_ones_own_needs_the_padding_too():
    class Reader(layers.Layer):
        def __init__(self):
            self.masking, self.gru = layers.Masking(), layers.GRU(2)

        def call(self, x):
            return self.gru(self.masking(x))

    x = np.ones((2, 3, 2))
    assert Model([Input((3, 2)), Reader()]).predict(x).shape == (2, 2)
    with pytest.raises(ValueError, match="padding no longer equals 0"):
        Model([Input((3, 2)), layers.Dense(2), Reader()]).predict(x)

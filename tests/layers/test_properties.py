"""One set of properties that every layer has."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from parts import built_in, names_of, read_only

from potatolemon import GradientTape, Input, Model, layers, testing


class SelfAttention(layers.Layer):
    def __init__(
        self, causal=False, num_heads=1, key_dim=1, value_dim=None, dropout=0.0, output_shape=None
    ):
        self.causal = causal
        self.attention = layers.MultiHeadAttention(
            num_heads, key_dim, value_dim, dropout, True, output_shape
        )

    def call(self, x):
        return self.attention(x, x, use_causal_mask=self.causal)


class Positioned(layers.Layer):
    def __init__(self):
        self.positions = layers.PositionEmbedding(9)

    def call(self, x):
        return x + self.positions(x)


SIGNAL, IMAGE = (7, 3), (7, 6, 2)
CASES = [  # a layer, and the shape of an example
    (layers.Dense(4, "tanh"), (3,)),
    (layers.Dense(1, use_bias=False), (2, 3)),
    (layers.Activation("gelu"), (3,)),
    (layers.ReLU(), SIGNAL),
    (layers.Softmax(), SIGNAL),
    (layers.LeakyReLU(), (3,)),
    (layers.PReLU(), (3,)),
    (layers.PReLU("ones", shared_axes=[1, 2]), IMAGE),
    (layers.Dropout(0.4), SIGNAL),
    (layers.Flatten(), IMAGE),
    (layers.Reshape((-1, 7)), SIGNAL),
    (layers.Rescaling([1, 2, -3], 0.5), SIGNAL),
    (layers.Normalization(mean=[1, 2, 3], variance=[4, 0, 0.5]), (3,)),
    (layers.Embedding(5, 3), (4,)),
    (layers.BatchNormalization(), (3,)),
    (layers.BatchNormalization(center=False), IMAGE),
    (layers.BatchNormalization(scale=False, trainable=False), SIGNAL),
    (layers.LayerNormalization(), (4,)),
    (layers.LayerNormalization(center=False, scale=False), IMAGE),
    (layers.Conv1D(2, 3), SIGNAL),
    (layers.Conv1D(2, 4, 2, "same", use_bias=False), SIGNAL),
    (layers.Conv2D(3, (2, 3), activation="relu"), IMAGE),
    (layers.Conv2D(3, 3, (1, 2), "same"), (5, 8, 1)),
    (layers.Conv2D(1, 1, 3), IMAGE),
    (layers.MaxPooling1D(), SIGNAL),
    (layers.MaxPooling2D(), IMAGE),
    (layers.MaxPooling2D(3, 2, "same"), IMAGE),
    (layers.MaxPooling2D((3, 1), (1, 2)), IMAGE),
    (layers.AveragePooling1D(4, 1, "same"), SIGNAL),
    (layers.AveragePooling2D(2), IMAGE),
    (layers.AveragePooling2D(3, 2, "same"), IMAGE),
    (layers.GlobalMaxPooling1D(), SIGNAL),
    (layers.GlobalMaxPooling2D(), IMAGE),
    (layers.GlobalAveragePooling1D(), SIGNAL),
    (layers.GlobalAveragePooling2D(), IMAGE),
    (layers.Lambda(np.sin), SIGNAL),
    (layers.Conv1D(2, 3, padding="causal", dilation_rate=2), SIGNAL),
    (layers.Conv1D(2, 2, 2, "causal"), SIGNAL),
    (layers.Conv2D(2, 3, padding="same", dilation_rate=(2, 1)), (7, 6, 3)),
    (layers.Conv2D(2, 2, dilation_rate=3), IMAGE),
    (layers.Conv1DTranspose(2, 3, 2, activation="tanh"), SIGNAL),
    (layers.Conv2DTranspose(3, 3, 2, "same"), (3, 4, 2)),
    (layers.Conv2DTranspose(1, 3, padding="same", use_bias=False), IMAGE),
    (layers.Conv2DTranspose(2, (1, 2), (3, 2), output_padding=1), (3, 4, 2)),
    (layers.UpSampling2D((1, 3)), IMAGE),
    (layers.UpSampling2D((4, 3), interpolation="bilinear"), (2, 3, 2)),
    (layers.ZeroPadding2D(((1, 0), (2, 3))), IMAGE),
    (layers.RandomFlip(), IMAGE),
    (layers.RandomTranslation(0.9, 0.3, "wrap", "nearest"), IMAGE),
    (layers.RandomRotation(0.4), IMAGE),
    (layers.RandomZoom(0.5, 0.9, "constant", fill_value=2), IMAGE),
    (layers.SimpleRNN(4, return_sequences=True, use_bias=False), SIGNAL),
    (layers.LSTM(4), SIGNAL),
    (layers.LSTM(2, "softplus", dropout=0.3, recurrent_dropout=0.3, return_sequences=True), SIGNAL),
    (layers.GRU(4, go_backwards=True, return_sequences=True), SIGNAL),
    (layers.GRU(3, dropout=0.3, recurrent_dropout=0.3), SIGNAL),
    (layers.Bidirectional(layers.GRU(2, return_sequences=True)), SIGNAL),
    (layers.Bidirectional(layers.LSTM(2), "mul"), SIGNAL),
    (layers.TimeDistributed(layers.Conv1D(2, 3, activation="sigmoid")), IMAGE),
    (layers.RepeatVector(3), (4,)),
    (Positioned(), SIGNAL),
    (layers.ReversibleEmbedding(5, 3), (4,)),
    (SelfAttention(num_heads=2, key_dim=3), SIGNAL),
    (SelfAttention(True, num_heads=3, key_dim=2, value_dim=4, dropout=0.3, output_shape=5), SIGNAL),
]
# These take several inputs or are made of other layers, and have tests of their own.
JOINING = {"Add", "Average", "Concatenate", "Dot", "Multiply", "Subtract", "Operation", "Model"}
JOINING |= {"Masking", "WithMask"}
JOINING |= {"TableVectorization", "TextVectorization"}  # which read raw data, and have no gradient
every_layer = pytest.mark.parametrize(("layer", "shape"), CASES, ids=str)


def build(layer, shape, dtype="float32"):
    """Return a built copy of the layer, and five examples for it."""
    layer, rng = copy.deepcopy(layer), np.random.default_rng(0)
    Model([Input(shape), layer], seed=0, dtype=dtype)
    ids = isinstance(layer, layers.Embedding)
    x = rng.integers(5, size=(5, *shape)) if ids else rng.normal(size=(5, *shape))
    return layer, x.astype(dtype)


def both_ways(layer, x):
    """Return the output, the input's gradient and the weights' gradients, as in training."""
    with GradientTape() as tape:
        given = read_only(x)
        if not isinstance(layer, layers.Embedding):
            given = tape.watch(given)
            given.value = read_only(given.value)
        np.random.seed(0)  # for dropout
        z = layer(given, training=True)
    if isinstance(layer, layers.Embedding):
        return z.value, np.zeros_like(x), *tape.gradient(z, layer.trainable_weights)
    return z.value, *tape.gradient(z, [given, *layer.trainable_weights])


def test_the_table_has_every_layer():
    inside = [inner for layer, _ in CASES for inner in layer.inventory.layers]
    assert names_of(inside) - {"SelfAttention", "Positioned"} | JOINING == built_in(layers.Layer)


@every_layer
def test_gradients_equal_finite_differences(layer, shape):
    testing.check_layer(layer, shape)


@every_layer
def test_gradients_are_right_between_other_layers(layer, shape):
    layer, x = build(layer, shape)
    front = [] if isinstance(layer, layers.Embedding) else [layers.Dense(shape[-1], "tanh")]
    model = Model([Input(shape), *front, layer, layers.Flatten(), layers.Dense(2)], seed=0)
    model.compile("sgd", "mse")
    testing.check_model(model, x, np.arange(10).reshape(5, 2) / 10)


@every_layer
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("rows", [1, 5])
def test_shape_dtype_and_inputs_are_kept(layer, shape, dtype, rows):
    layer, x = build(layer, shape, dtype)
    z, dx, *_ = both_ways(layer, x[:rows])
    assert (z.shape, z.dtype) == ((rows, *layer(Input(shape)).shape[1:]), dtype)
    assert (dx.shape, dx.dtype) == ((rows, *shape), dtype)


@every_layer
@pytest.mark.parametrize("scale", [0, 1e-30, 1e15])
def test_extremes_stay_finite(layer, shape, scale):
    layer, x = build(layer, shape)
    x = x if isinstance(layer, layers.Embedding) else x * scale
    assert all(np.isfinite(array).all() for array in (layer(x), *both_ways(layer, x)))


@every_layer
def test_predicting_stores_nothing_and_takes_each_row_alone(layer, shape):
    layer, x = build(layer, shape)
    before = pickle.dumps(layer)
    together = layer(x)
    assert pickle.dumps(layer) == before
    assert_allclose(together, np.concatenate([layer(row[None]) for row in x]), atol=1e-6)


@every_layer
def test_the_memory_layout_of_the_input_does_not_matter(layer, shape):
    layer, x = build(layer, shape, "float64")
    for plain, strided in zip(both_ways(layer, x), both_ways(layer, np.asfortranarray(x))):
        assert_allclose(strided, plain, atol=1e-12)


def test_dropout_zeroes_its_share_in_training_and_keeps_the_mean():
    x, model = np.ones((200, 200)), Model([layers.Dropout(0.2)], seed=0)
    dropped = model(x, training=True)
    assert set(dropped.ravel()) == {0, 1.25}
    assert np.mean(dropped == 0) == pytest.approx(0.2, abs=0.01)
    assert_array_equal(model(x), x)


@pytest.mark.parametrize("axis", [-1, None])
def test_adapt_measures_the_mean_and_the_biased_variance(axis):
    x = np.random.default_rng(0).normal([0, 1e3, -5], [1, 10, 0.1], (60_000, 2, 3))
    layer, over = layers.Normalization(axis), None if axis is None else (0, 1)
    layer.adapt(x)
    assert_allclose(layer(x[:9]), (x[:9] - x.mean(over)) / x.std(over), atol=1e-5)


def test_batch_normalization_averages_its_batches_until_momentum_takes_over():
    layer, means = layers.BatchNormalization(momentum=0.75), []
    for centre in (4, 8, 0, 4, 12):
        layer([[centre - 3], [centre + 3]], training=True)
        means.append(layer.moving_mean.item())
    assert_allclose(means, [4, 6, 4, 4, 0.75 * 4 + 0.25 * 12])
    assert_allclose(layer.moving_variance, 9)

"""Transposed convolution, upsampling and padding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from potatolemon import GradientTape, Input, Model, layers, models, testing

PAIRS = st.tuples(st.integers(1, 4), st.integers(1, 4))
CHANNELS = st.sampled_from([1, 3, 9])


def painted(x, kernel, strides):
    """The definition: each pixel adds a window of its own to a canvas."""
    size = kernel.shape[:2]
    sizes = [(n - 1) * s + max(k, s) for n, k, s in zip(x.shape[1:], size, strides)]
    canvas = np.zeros((len(x), *sizes, kernel.shape[2]))
    for at in np.ndindex(x.shape[1:3]):
        window = (slice(i * s, i * s + k) for i, k, s in zip(at, size, strides))
        canvas[:, *window] += np.einsum("nc,hwfc->nhwf", x[:, *at], kernel)
    return canvas


@settings(max_examples=60)
@given(PAIRS, PAIRS, PAIRS, CHANNELS, CHANNELS, st.sampled_from(["valid", "same"]))
def test_a_transposed_convolution_equals_its_definition_and_finite_differences(
    sizes, size, strides, channels, filters, padding
):
    layer = layers.Conv2DTranspose(filters, size, strides, padding, bias_initializer="ones")
    model = Model([Input((*sizes, channels)), layer], seed=0, dtype="float64")
    x = np.random.default_rng(0).normal(size=(3, *sizes, channels))
    expected = painted(x, layer.get_weights()[0], strides) + 1
    if padding == "same":
        top, left = (max(0, k - s) // 2 for k, s in zip(size, strides))
        expected = expected[:, top:, left:][:, : sizes[0] * strides[0], : sizes[1] * strides[1]]
    assert_allclose(model.predict(x), expected, atol=1e-12, strict=True)
    testing.check_layer(layer, x.shape[1:])


@pytest.mark.parametrize(("length", "output_padding"), [(9, 0), (10, 1), (11, 2)])
def test_output_padding_returns_to_each_length_that_a_convolution_merges(length, output_padding):
    convolution = layers.Conv1D(4, 3, 3, use_bias=False)
    transposed = layers.Conv1DTranspose(2, 3, 3, output_padding=output_padding, use_bias=False)
    Model([Input((length, 2)), convolution, transposed], seed=0)
    transposed.set_weights(convolution.get_weights())
    with GradientTape() as tape:
        x = tape.watch(np.random.default_rng(0).normal(size=(5, length, 2)).astype("float32"))
        z = convolution(x)
        half_squares = np.sum(z * z) / 2
    assert_allclose(transposed(z.value), tape.gradient(half_squares, x), atol=1e-5)


@given(PAIRS, PAIRS, st.sampled_from(["nearest", "bilinear"]))
def test_the_gradient_of_upsampling_equals_finite_differences(sizes, times, interpolation):
    testing.check_layer(layers.UpSampling2D(times, interpolation=interpolation), (*sizes, 2))


@pytest.mark.parametrize("times", [1, 2, 3, 6])
def test_bilinear_upsampling_joins_the_centres_of_pixels(times):
    row, layer = [3.0, -1, 4, 10], layers.UpSampling2D((1, times), interpolation="bilinear")
    expected = np.interp((np.arange(4 * times) + 0.5) / times, np.arange(4) + 0.5, row)
    assert_allclose(layer(np.reshape(row, (1, 1, 4, 1))).ravel(), expected, atol=1e-6)


def test_a_model_that_shrinks_and_enlarges_equals_its_layers_one_after_another():
    """Edges that no window reaches are cropped early, but a transposed one reaches them all."""
    stack = [layers.Conv2DTranspose(2, 3, 2), layers.Conv2D(2, 3, 2), layers.MaxPooling2D(3)]
    a = x = np.random.default_rng(0).normal(size=(3, 12, 10, 1))
    model = Model([Input(x.shape[1:]), *stack], seed=0)
    for layer in stack:
        a = layer(a)
    assert_allclose(model.predict(x), a, atol=1e-6, strict=True)


def test_free_sizes_survive_saving_and_cloning(tmp_path, capsys):
    stack = [
        layers.ZeroPadding2D(((0, 1), (2, 0))),
        layers.Conv2DTranspose(2, (3, 2), 2, output_padding=(0, 1)),
        layers.UpSampling2D((1, 2), interpolation="bilinear"),
    ]
    model = Model([Input((None, None, 3)), *stack], seed=0)
    model.summary()
    assert "(None, None, None, 2)" in capsys.readouterr().out
    model.save(tmp_path / "model")
    loaded, clone = models.load_model(tmp_path / "model"), models.clone_model(model)
    clone.set_weights(model.get_weights())
    for sizes, enlarged in ((1, 1), (5, 14)), ((4, 2), (11, 18)):
        x = np.random.default_rng(0).normal(size=(2, *sizes, 3))
        assert model.predict(x).shape == (2, *enlarged, 2)
        assert_array_equal(loaded.predict(x), model.predict(x))
        assert_array_equal(clone.predict(x), model.predict(x))


def test_padded_steps_make_no_difference_if_the_length_is_kept_and_are_refused_otherwise():
    def model(strides):
        embedding = layers.Embedding(9, 3, "normal", mask_zero=True)
        stack = embedding, layers.Conv1DTranspose(2, 4, strides, "same")
        return Model([Input((None,), dtype="int32"), *stack], seed=0)

    padded = model(1).predict([[0, 0, 5, 2, 7, 0]])
    assert_allclose(padded[:, 2:5], model(1).predict([[5, 2, 7]]), atol=1e-7)
    with pytest.raises(ValueError, match=r"Conv1DTranspose.* padded sequences"):
        model(2).predict([[0, 5]])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.Conv1DTranspose(2, 3, padding="causal"), "padding='causal'"),
        (lambda: layers.Conv2DTranspose(2, 3, 2, output_padding=2), "less than the strides"),
        (lambda: layers.Conv2DTranspose(2, 4, 2, "same", 0), "above 0 for an even window"),
        (lambda: layers.Conv2DTranspose(2, 3)(Input((8, 8))), "height, width, channels"),
        (lambda: layers.UpSampling2D()(Input((8, 8))), "height, width, channels"),
        (lambda: layers.ZeroPadding2D()(Input((8, 8))), "height, width, channels"),
        (lambda: layers.UpSampling2D(1.5), "size must be a whole number"),
        (lambda: layers.UpSampling2D(interpolation="bicubic"), "'bicubic' is not supported"),
        (lambda: layers.ZeroPadding2D(-1), "from 0 up"),
        (lambda: layers.ZeroPadding2D((1, 1, 2, 2)), "each of 2 axes"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()

"""The layers for images give Keras's values, and train as they do there."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from twins import assert_same_training, keras, twins

from potatolemon import layers

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(4, 7, 10, 3)).astype("float32")
ENLARGING = [
    ("Conv1DTranspose", (3, 4, 3), {}),
    ("Conv1DTranspose", (2, 4), {"padding": "same", "dilation_rate": 3}),
    ("Conv2DTranspose", (5, (3, 4), 2, "same"), {"activation": "leaky_relu"}),
    ("Conv2DTranspose", (1, 3), {"padding": "same", "use_bias": False}),
    ("Conv2DTranspose", (2, (1, 2), (3, 4), "same"), {}),
    ("Conv2DTranspose", (2, (2, 3), 3), {}),
    ("Conv2DTranspose", (2, (2, 5), 3, "valid", (2, 0)), {}),
    ("Conv2DTranspose", (2, (4, 3), 3, "same", (1, 0)), {}),
    ("Conv2DTranspose", (2, (1, 2), 4, "same", 3), {}),
    ("UpSampling2D", (), {}),
    ("UpSampling2D", ((1, 3),), {}),
    ("UpSampling2D", ((2, 3),), {"interpolation": "bilinear"}),
    ("UpSampling2D", ((5, 4),), {"interpolation": "bilinear"}),
    ("ZeroPadding2D", (), {}),
    ("ZeroPadding2D", ((2, 0),), {}),
    ("ZeroPadding2D", (((0, 1), (3, 2)),), {}),
]
# Equal bounds leave nothing to chance. No place falls halfway between two pixels.
MOVES = [
    ("RandomTranslation", [(0.23, 0.23), (-0.97, -0.97)]),
    ("RandomRotation", [(0.11, 0.11)]),
    ("RandomZoom", [(0.93, 0.93)]),
    ("RandomZoom", [(-0.37, -0.37), (0.61, 0.61)]),
]


@pytest.mark.parametrize(("name", "arguments", "options"), ENLARGING, ids=str)
def test_training_through_a_layer_that_enlarges(name, arguments, options):
    x, rng = IMAGES[:, 0] if "1D" in name else IMAGES[:, :3, :4], np.random.default_rng(0)
    models = twins(x.shape[1:], lambda m: [m.Dense(6), getattr(m, name)(*arguments, **options)])
    y = rng.normal(size=(len(x), *models[1].output_shape[1:]))
    assert_same_training(models, lambda _: {"optimizer": "sgd", "loss": "mse"}, x, y, epochs=2)


@pytest.mark.parametrize("initializer", ["glorot_uniform", "he_uniform"])
def test_a_transposed_kernel_starts_at_the_same_scale(initializer):
    both = [m.Conv2DTranspose(8, 5, kernel_initializer=initializer) for m in (layers, keras.layers)]
    for layer in both:
        layer.build((None, 4, 4, 64))
    ours, theirs = (np.abs(layer.get_weights()[0]).max() for layer in both)
    assert ours == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize(("name", "factors"), MOVES, ids=str)
@pytest.mark.parametrize("fill_mode", ["reflect", "wrap", "nearest", "constant"])
@pytest.mark.parametrize("interpolation", ["bilinear", "nearest"])
def test_a_warp_moves_and_fills_alike(name, factors, fill_mode, interpolation):
    options = {"fill_mode": fill_mode, "interpolation": interpolation}
    options |= {"fill_value": 2.5} if fill_mode == "constant" else {}
    ours, theirs = (getattr(m, name)(*factors, **options) for m in (layers, keras.layers))
    assert_allclose(ours(IMAGES, training=True), theirs(IMAGES, training=True), atol=2e-5)


@pytest.mark.parametrize("mode", ["horizontal", "vertical"])
def test_a_flip_has_the_same_outcomes(mode):
    x = IMAGES[:1].repeat(40, axis=0)
    np.random.seed(0)
    both = layers.RandomFlip(mode), keras.layers.RandomFlip(mode, seed=0)
    ours, theirs = (np.unique(layer(x, training=True), axis=0) for layer in both)
    assert_allclose(ours, theirs, strict=True)

"""Random flips, shifts, turns and zooms: what they draw, and when."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from potatolemon import GradientTape, Input, Model, layers, models, testing

X = np.random.default_rng(0).normal(size=(40, 6, 5, 2)).astype("float32")
Y = X.mean(axis=(1, 2))
MAKERS = {
    "flip": layers.RandomFlip,
    "translation": lambda: layers.RandomTranslation(0.2, (0, 0.5), "constant", fill_value=1),
    "rotation": lambda: layers.RandomRotation(0.2),
    "zoom": lambda: layers.RandomZoom(0.3, None, "wrap", "nearest"),
}
every_layer = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def regressor(*front, cls=Model, jit=False):
    model = cls([Input(X.shape[1:]), *front, layers.Flatten(), layers.Dense(2)], seed=0)
    model.compile("adam", "mse", jit_compile=jit)
    return model


def slopes_and_centres(layer):
    """Augment 2,000 images whose two channels hold each pixel's own place, from the centre."""
    places = np.moveaxis(np.mgrid[-10:11, -20:21], 0, -1)
    z = Model([layer], seed=0)(np.tile(places, (2000, 1, 1, 1)), training=True)
    centres = z[:, 10, 20]
    return z[:, 11, 20] - centres, z[:, 10, 21] - centres, centres


def assert_uniform(values, low, high):
    quantiles = np.linspace(0, 1, 5)
    found = (np.quantile(values, quantiles) - low) / (high - low)
    assert_allclose(found, quantiles, atol=0.03)


def test_each_image_is_shifted_by_its_own_share_of_each_size():
    *_, centres = slopes_and_centres(layers.RandomTranslation(0.2, (0.3, -0.1)))
    assert_uniform(-centres[:, 0] / 21, -0.2, 0.2)
    assert_uniform(-centres[:, 1] / 41, -0.1, 0.3)
    assert abs(np.corrcoef(centres.T)[0, 1]) < 0.1


def test_each_image_is_turned_by_its_own_share_of_a_full_turn():
    _, across, centres = slopes_and_centres(layers.RandomRotation((-0.1, 0.4)))
    assert_uniform(np.arctan2(*across.T) / (2 * np.pi), -0.1, 0.4)
    assert_allclose(centres, 0, atol=1e-5)


def test_a_positive_factor_turns_anticlockwise():
    turned = layers.RandomRotation((0.25, 0.25))(X[:, :5], training=True)
    assert_allclose(turned, np.rot90(X[:, :5], axes=(1, 2)), atol=1e-5)


def test_a_zoom_keeps_the_proportions_unless_it_has_a_factor_for_the_width():
    down, across, _ = slopes_and_centres(layers.RandomZoom(0.3))
    assert_uniform(down[:, 0], 0.7, 1.3)
    assert_allclose(across[:, 1], down[:, 0], atol=1e-5)
    down, across, _ = slopes_and_centres(layers.RandomZoom(0.3, (0, 0.5)))
    assert_uniform(across[:, 1], 1, 1.5)
    assert abs(np.corrcoef(across[:, 1], down[:, 0])[0, 1]) < 0.1


@pytest.mark.parametrize(
    ("mode", "shares"),
    [
        ("horizontal", [0.5, 0.5, 0, 0]),
        ("vertical", [0.5, 0, 0.5, 0]),
        ("horizontal_and_vertical", [0.25] * 4),
    ],
)
def test_each_image_and_each_direction_has_its_own_coin(mode, shares):
    down, across, _ = slopes_and_centres(layers.RandomFlip(mode))
    outcomes = 2 * (down[:, 0] == -1) + (across[:, 1] == -1)
    assert_allclose(np.bincount(outcomes, minlength=4) / 2000, shares, atol=0.03)


@pytest.mark.parametrize("fill_mode", ["reflect", "wrap", "nearest", "constant"])
@pytest.mark.parametrize("interpolation", ["bilinear", "nearest"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 9, 3)])
def test_gradients_equal_finite_differences(fill_mode, interpolation, shape):
    testing.check_layer(layers.RandomRotation(0.5, fill_mode, interpolation), shape)
    testing.check_layer(layers.RandomZoom(1, 1, fill_mode, interpolation), shape)


@every_layer
def test_only_training_is_augmented(make):
    model, plain = regressor(make()), regressor()
    history = model.fit(X, Y, validation_data=(X, Y), verbose=0).history
    assert history["loss"] != plain.fit(X, Y, verbose=0).history["loss"]
    plain.set_weights(model.get_weights())
    assert_array_equal(model.predict(X), plain.predict(X))
    assert history["val_loss"] == [pytest.approx(plain.evaluate(X, Y, verbose=0))]
    assert model.evaluate(X, Y, verbose=0) == plain.evaluate(X, Y, verbose=0)


@every_layer
@pytest.mark.parametrize("jit", [False, True])
def test_a_saved_run_resumes_exactly(make, jit, tmp_path):
    if jit:
        pytest.importorskip("llvmlite")
    unbroken, first = regressor(make(), jit=jit), regressor(make(), jit=jit)
    unbroken.fit(X, Y, 8, epochs=4, verbose=0)
    first.fit(X, Y, 8, epochs=2, verbose=0)
    first.save(tmp_path / "model")
    resumed = models.load_model(tmp_path / "model")
    resumed.jit_compile = jit
    resumed.fit(X, Y, 8, epochs=4, initial_epoch=2, verbose=0)
    assert_array_equal(resumed.predict(X), unbroken.predict(X))


class AsWritten(Model):
    """A subclass is a user's code, so its steps are never replayed."""


@pytest.mark.parametrize(
    "make",
    [
        *MAKERS.values(),
        layers.ZeroPadding2D,
        layers.UpSampling2D,
        lambda: layers.UpSampling2D(interpolation="bilinear"),
    ],
)
def test_replayed_steps_give_the_same_bits(make):
    both = [regressor(layers.Dense(2), make(), cls=cls) for cls in (Model, AsWritten)]
    for model in both:
        model.fit(X, Y, 4, epochs=6, verbose=0)
    assert both[0].inventory.notes["replayed"].steps
    assert_array_equal(*(model.predict(X) for model in both))


@every_layer
def test_a_batch_that_is_cut_into_pieces_is_augmented_as_a_whole_one(make):
    x = np.random.default_rng(0).normal(size=(64, 80, 80, 2))
    cut, whole = (Model([make(), layers.AveragePooling2D()], seed=0) for _ in range(2))
    with GradientTape():
        in_pieces = cut(x, training=True).value
    assert_allclose(in_pieces, whole(x, training=True), atol=1e-6)


@every_layer
def test_a_clone_takes_images_of_any_size(make):
    np.random.seed(0)
    model = models.clone_model(Model([Input((None, None, 2)), make()]))
    for x in X, X[:, :5, :4].repeat(2, axis=1):
        z = model(x, training=True)
        assert z.shape == x.shape
        assert not np.allclose(z, x)


@every_layer
def test_what_is_no_image_is_refused(make):
    with pytest.raises(ValueError, match=r"\(height, width, channels\), but is given \(8, 8\)"):
        Model([Input((8, 8)), make()])
    with pytest.raises(ValueError, match="padded sequences"):
        Model([Input((4, 4, 2)), layers.Masking(), make()]).predict(X[:, :4, :4])


@every_layer
def test_a_tape_must_be_told_whether_it_is_training(make):
    model = regressor(layers.Dense(2), make())
    with GradientTape() as tape:
        loss = np.sum(model(X))
    with pytest.raises(TypeError, match="training=True"):
        tape.gradient(loss, model.trainable_weights)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.RandomRotation(15), r"degrees / 360.*received 15"),
        (lambda: layers.RandomRotation((0, 0.1, 0.2)), "factor must be"),
        (lambda: layers.RandomRotation(np.nan), "finite"),
        (lambda: layers.RandomTranslation(0.1, (-4, 0)), "width_factor.*not pixels"),
        (lambda: layers.RandomZoom((0.8, 1.2)), "height_factor is a change of scale"),
        (lambda: layers.RandomZoom(0.1, fill_mode="mirror"), "fill_mode='mirror'"),
        (lambda: layers.RandomZoom(0.1, interpolation="linear"), "Did you mean 'bilinear'"),
        (lambda: layers.RandomZoom(0.1, fill_value=255), "needs fill_mode='constant'"),
        (lambda: layers.RandomFlip("horizontally"), "Did you mean 'horizontal'"),
        (lambda: layers.RandomFlip(seed=1), "does not support the argument 'seed'"),
        (lambda: layers.RandomRotation(0.1, seed=1), "does not support the argument 'seed'"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()

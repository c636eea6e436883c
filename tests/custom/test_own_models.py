"""Subclasses of `Model`, with a `call` or with steps of their own."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from potatolemon import GradientTape, Input, Model, callbacks, layers, losses, metrics, models, ops
from potatolemon.jit import RecordingError
from potatolemon.layers import Dense
from potatolemon.optimizers import SGD, Adam

rng = np.random.default_rng(0)
X = rng.uniform(size=(20, 4)).astype("float32")
Y = np.sin(3 * X[:, :2])


def assert_same(one, other, tolerance=1e-5):
    assert one.history.history.keys() == other.history.history.keys()
    for name, values in one.history.history.items():
        assert_allclose(values, other.history.history[name], rtol=tolerance, err_msg=name)
    for w, twin in zip(one.get_weights(), other.get_weights(), strict=True):
        assert_allclose(w, twin, atol=tolerance)


def trained(model, **settings):
    model.compile(**{"optimizer": Adam(0.01), "loss": "mse", "metrics": ["mae"]} | settings)
    model.fit(X, Y, 8, 3, verbose=0, validation_data=(X[:13], Y[:13]))
    return model


def wired(cls=Model):
    x = Input((4,))
    return cls(x, Dense(2)(x + Dense(4, "tanh")(x)), seed=0)


class Skip(Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.hidden, self.last = Dense(4, "tanh"), Dense(2)

    def call(self, inputs):
        return self.last(inputs + self.hidden(inputs))


class Spelt(Model):
    def train_step(self, data):
        x, y = data
        with GradientTape() as tape:
            y_pred = self(x, training=True)
            loss = self.compute_loss(y=y, y_pred=y_pred)
        gradients = tape.gradient(loss, self.trainable_variables)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        return self.report(loss, y, y_pred)

    def test_step(self, data):
        x, y = data
        y_pred = self(x, training=False)
        return self.report(self.compute_loss(y=y, y_pred=y_pred), y, y_pred)

    def report(self, loss, y, y_pred):
        return {"loss": loss, **self.compute_metrics(None, y, y_pred)}


class Tracking(Spelt):
    def report(self, loss, y, y_pred):
        for metric in self.metrics:
            if metric.name == "loss":
                metric.update_state(loss, len(y))
            else:
                metric.update_state(y, y_pred)
        return {metric.name: metric.result() for metric in self.metrics}


class Delegating(Model):
    def train_step(self, data):
        return super().train_step(data)


class OwnLoss(Model):
    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        return ops.mean(ops.square(y - y_pred))


KINDS = {
    "call": lambda **settings: trained(Skip(seed=0), **settings),
    "steps": lambda **settings: trained(wired(Spelt), **settings),
    "super": lambda **settings: trained(wired(Delegating), **settings),
    "compute_loss": lambda **settings: trained(wired(OwnLoss), loss=None, **settings),
    "trackers": lambda **settings: trained(wired(Tracking), **settings),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_subclass_trains_as_the_plain_model_does(kind, tmp_path):
    model, plain = KINDS[kind](), trained(wired())
    assert_same(model, plain)
    assert_allclose(model.evaluate(X, Y, 7, 0), plain.evaluate(X, Y, 7, 0), rtol=1e-5)
    assert_allclose(model.train_on_batch(X, Y), plain.train_on_batch(X, Y), rtol=1e-5)
    model.save(tmp_path / "model.lemon")
    loaded = models.load_model(tmp_path / "model.lemon")
    assert type(loaded) is type(model)
    assert loaded.fit(X, Y, 8, verbose=0).history == model.fit(X, Y, 8, verbose=0).history


@pytest.mark.parametrize("kind", KINDS)
def test_a_subclass_compiles(kind):
    pytest.importorskip("llvmlite")
    scores = {"metrics": None} if kind == "trackers" else {}
    assert_same(KINDS[kind](jit_compile=True, **scores), KINDS[kind](**scores))


def test_a_metric_that_a_compiled_step_cannot_update_is_refused():
    pytest.importorskip("llvmlite")
    with pytest.raises(TypeError, match="compute_metrics"):
        KINDS["trackers"](jit_compile=True)


@pytest.mark.parametrize("method", ["forward", "__call__", "predict_step"])
def test_a_method_that_would_be_ignored_is_refused(method):
    with pytest.raises(TypeError, match=r"Write call"):
        type("Ignored", (Model,), {method: lambda self, x: x})


def test_the_call_of_a_subclass_is_used_inside_another_model():
    inner = Skip()
    outer = Model([Input((4,)), inner], seed=0)
    assert_allclose(outer.predict(X), inner.last(X + inner.hidden(X)), rtol=1e-6)


def test_the_steps_of_a_subclass_cannot_be_skipped_by_row_losses():
    with pytest.raises(ValueError, match="compute_loss"):
        KINDS["compute_loss"]().row_losses(X, Y)


def test_five_frames_lead_from_fit_to_the_rule():
    class Spy(SGD):
        def update(self, *arguments):
            stacks.append([one for one in inspect.stack(0) if ours(one.frame)])
            super().update(*arguments)

    def ours(frame):
        return frame.f_globals["__name__"].startswith("potatolemon.")

    stacks, model = [], wired()
    model.compile(Spy(), "mse")
    model.fit(X, Y, verbose=0)
    names = [one.function for one in stacks[-1]]
    assert (names[0], names[-1]) == ("apply", "fit")
    assert len(names) <= 5


def test_a_mean_weighs_its_values():
    mean = metrics.Mean()
    mean.update_state([1, 3])
    mean.update_state([[5, 7], [100, 100]], sample_weight=[2, 0])
    assert mean.result() == pytest.approx(28 / 6)
    mean.reset_state()
    assert mean(2.0) == 2


class Sampling(layers.Layer):
    def call(self, inputs):
        z_mean, z_log_var = inputs
        epsilon = self.rng.normal(size=z_mean.shape)
        return z_mean + ops.exp(0.5 * z_log_var) * epsilon


class VAE(Model):
    def __init__(self, encoder, decoder, **options):
        super().__init__(**options)
        self.encoder, self.decoder = encoder, decoder
        self.total_loss_tracker = metrics.Mean(name="total_loss")
        self.kl_loss_tracker = metrics.Mean(name="kl_loss")

    @property
    def metrics(self):
        return [self.total_loss_tracker, self.kl_loss_tracker]

    def total_loss(self, data):
        z_mean, z_log_var, z = self.encoder(data)
        reconstruction_loss = ops.mean(losses.binary_crossentropy(data, self.decoder(z)))
        kl_loss = -0.5 * (1 + z_log_var - ops.square(z_mean) - ops.exp(z_log_var))
        kl_loss = ops.mean(ops.sum(kl_loss, axis=1))
        self.total_loss_tracker.update_state(reconstruction_loss + kl_loss)
        self.kl_loss_tracker.update_state(kl_loss)
        return reconstruction_loss + kl_loss

    def train_step(self, data):
        with GradientTape() as tape:
            total_loss = self.total_loss(data)
        grads = tape.gradient(total_loss, self.trainable_weights)
        self.optimizer.apply_gradients(zip(grads, self.trainable_weights))
        return {"loss": self.total_loss_tracker.result(), "kl_loss": self.kl_loss_tracker.result()}

    def test_step(self, data):
        self.total_loss(data)
        return {"loss": self.total_loss_tracker.result(), "kl_loss": self.kl_loss_tracker.result()}


def make_vae(**settings):
    x = Input((4,))
    z_mean, z_log_var = Dense(2)(x), Dense(2)(x)
    encoder = Model(x, [z_mean, z_log_var, Sampling()([z_mean, z_log_var])], seed=1)
    vae = VAE(encoder, Model([Input((2,)), Dense(4, "sigmoid")], seed=2), seed=0)
    vae.compile(optimizer=Adam(0.02), **settings)
    return vae


class GAN(Model):
    def __init__(self, discriminator, generator, **options):
        super().__init__(**options)
        self.discriminator, self.generator = discriminator, generator

    def compile(self, d_optimizer, g_optimizer, loss_fn, **options):
        super().compile(**options)
        self.d_optimizer, self.g_optimizer, self.loss_fn = d_optimizer, g_optimizer, loss_fn
        self.d_loss_metric = metrics.Mean(name="d_loss")
        self.g_loss_metric = metrics.Mean(name="g_loss")

    @property
    def metrics(self):
        return [self.d_loss_metric, self.g_loss_metric]

    def train_step(self, real):
        size = ops.shape(real)[0]
        fake = self.generator(self.rng.normal(size=(size, 2)))
        combined = ops.concatenate([fake, real], axis=0)
        labels = ops.concatenate([ops.ones((size, 1)), ops.zeros((size, 1))], axis=0)
        labels = labels + 0.05 * self.rng.uniform(size=labels.shape)
        with GradientTape() as tape:
            d_loss = self.loss_fn(labels, self.discriminator(combined))
        grads = tape.gradient(d_loss, self.discriminator.trainable_weights)
        self.d_optimizer.apply_gradients(zip(grads, self.discriminator.trainable_weights))

        with GradientTape() as tape:
            fake = self.generator(self.rng.normal(size=(size, 2)))
            g_loss = self.loss_fn(ops.zeros((size, 1)), self.discriminator(fake))
        grads = tape.gradient(g_loss, self.generator.trainable_weights)
        self.g_optimizer.apply_gradients(zip(grads, self.generator.trainable_weights))

        self.d_loss_metric.update_state(d_loss)
        self.g_loss_metric.update_state(g_loss)
        return {"d_loss": self.d_loss_metric.result(), "g_loss": self.g_loss_metric.result()}


def make_gan(**settings):
    discriminator = Model([Input((4,)), Dense(8, "tanh"), Dense(1, "sigmoid")], seed=1)
    gan = GAN(discriminator, Model([Input((2,)), Dense(4)], seed=2), seed=0)
    gan.compile(Adam(0.02), Adam(0.01), losses.BinaryCrossentropy(), **settings)
    return gan


def test_a_vae_learns_with_validation_and_callbacks():
    vae = make_vae()
    stop = callbacks.EarlyStopping("val_kl_loss", patience=50, restore_best_weights=True)
    history = vae.fit(X, None, 10, 30, 0, [stop], validation_data=(X[:10],)).history
    assert set(history) == {"loss", "kl_loss", "val_loss", "val_kl_loss"}
    assert history["kl_loss"][-1] < history["kl_loss"][0] / 10
    z_mean, z_log_var, _ = vae.encoder.predict(X[:10])
    kl = np.mean(np.sum(z_mean**2 + np.exp(z_log_var) - 1 - z_log_var, axis=1)) / 2
    assert min(history["val_kl_loss"]) == pytest.approx(kl, rel=1e-3)
    scores = vae.evaluate(X[:10], verbose=0, return_dict=True)
    assert scores["kl_loss"] == pytest.approx(kl, rel=1e-3)


def test_a_gan_moves_its_samples_towards_the_data():
    gan, noise = make_gan(), rng.normal(size=(200, 2))
    history = gan.fit(X + 1, batch_size=10, epochs=100, verbose=0).history
    assert set(history) == {"d_loss", "g_loss"}
    assert gan.generator.predict(noise).mean() > 1
    assert gan.d_optimizer.iterations == gan.g_optimizer.iterations == 200


@pytest.mark.parametrize("make", [make_vae, make_gan])
def test_two_fits_are_the_same_as_one(make):
    model, twin = make(), make()
    model.fit(X, batch_size=8, epochs=1, verbose=0)
    model.fit(X, batch_size=8, epochs=3, initial_epoch=1, verbose=0)
    twin.fit(X, batch_size=8, epochs=3, verbose=0)
    for w, other in zip(model.get_weights(), twin.get_weights(), strict=True):
        assert_array_equal(w, other)


@pytest.mark.parametrize("make", [make_vae, make_gan])
def test_generative_models_compile(make):
    pytest.importorskip("llvmlite")
    plain, compiled = make(), make(jit_compile=True)
    for model in (plain, compiled):
        held_out = {"validation_split": 0.1} if make is make_vae else {}
        quiet = callbacks.Callback()
        model.fit(X, batch_size=8, epochs=3, verbose=0, callbacks=[quiet], **held_out)
    assert_same(compiled, plain, 1e-4)
    assert compiled.jit_source


def test_a_gan_is_checkpointed_by_a_loss_of_its_own(tmp_path):
    gan, fresh, path = make_gan(), make_gan(), tmp_path / "gan.lemon"
    keep = callbacks.ModelCheckpoint(path, "g_loss", save_best_only=True, save_weights_only=True)
    gan.fit(X, verbose=0, callbacks=[keep])
    fresh.load_weights(path)
    assert_array_equal(fresh.generator.predict(Y), gan.generator.predict(Y))


def test_a_discriminator_that_was_frozen_for_a_gan_points_to_the_tape():
    discriminator = Model([Input((4,)), Dense(1, "sigmoid")])
    discriminator.compile("adam", "binary_crossentropy")
    discriminator.trainable = False
    Model([Input((2,)), Dense(4), discriminator]).compile("adam", "binary_crossentropy")
    with pytest.raises(ValueError, match="GradientTape"):
        discriminator.train_on_batch(X, X[:, 0] > 0.5)


class Counting(Model):
    calls = 0

    def compute_loss(self, *arguments):
        self.calls += 1
        return super().compute_loss(*arguments) * (2 if self.calls % 5 == 0 else 1)


class WarmingUp(Model):
    def compute_loss(self, *arguments):
        return super().compute_loss(*arguments) * min(1, 0.1 + self.optimizer.iterations / 5)


@pytest.mark.parametrize(("cls", "cause"), [(Counting, r"self\.calls"), (WarmingUp, "iterations")])
def test_a_count_that_a_compiled_step_would_hold_still_is_refused(cls, cause):
    pytest.importorskip("llvmlite")
    with pytest.raises(RecordingError, match=cause):
        trained(wired(cls), jit_compile=True)


def test_a_setting_that_a_callback_changes_reaches_the_compiled_step():
    class Annealed(Model):
        def compute_loss(self, *arguments):
            return self.share * super().compute_loss(*arguments)

    class Anneal(callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            self.model.share = 0.5**epoch

    pytest.importorskip("llvmlite")
    plain, compiled = wired(Annealed), wired(Annealed)
    for model in (plain, compiled):
        model.compile("sgd", "mse", jit_compile=model is compiled)
        model.fit(X, Y, 10, 3, verbose=0, callbacks=[Anneal()])
    assert_same(compiled, plain)

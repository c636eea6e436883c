"""What goes wrong in training, and what a user is told or left with."""

import _thread
import copy
import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from small_models import IDS, QUANTITIES, X, classifier, fitted, network, refused, regressor, state

import potatolemon
from potatolemon import DivergenceError, Model, activations, layers, losses, metrics, optimizers
from potatolemon.callbacks import Callback, EarlyStopping
from potatolemon.layers import Dense


def held_out(model, y, **options):
    """Find the validation rows of a `fit`, by giving each row its number as its only feature."""
    seen = set()

    class Spy(layers.Layer):
        def forward(self, x, context):
            if not context.training:
                seen.update(x[:, 0].astype(int).tolist())
            return x, lambda dz, gradients: dz

    spied = Model([Spy(), model], seed=model.seed)
    spied.compile("sgd", model.loss)
    spied.fit(np.arange(len(y)), y, validation_split=0.2, verbose=0, **options)
    return sorted(seen)


@pytest.mark.parametrize("one_hot", [False, True])
def test_validation_split_is_random_stratified_and_always_the_same(one_hot):
    ids = np.repeat([0, 1, 2], [50, 40, 10])
    model, y = classifier(shape=1), np.eye(3)[ids] if one_hot else ids
    rows = held_out(model, y)
    assert np.bincount(ids[rows]).tolist() == [10, 8, 2]
    assert rows[:10] != list(range(40, 50))
    assert held_out(model, y, epochs=2) == rows
    assert held_out(model, y, shuffle=False) == list(range(80, 100))


def test_validation_split_of_sorted_quantities_covers_their_range():
    rows = held_out(regressor(shape=1), np.arange(100.0))
    assert (len(rows), rows[0] < 30, rows[-1] > 70) == (20, True, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation_split": 20}, r"validation_split must be.*\[0, 1\)"),
        ({"validation_split": 0.99}, "leaves 0 for training"),
        ({"validation_split": 0.1, "validation_data": (X, IDS)}, "not both"),
        ({"validation_data": X}, r"In validation_data: Expected \(x, y\)"),
        ({"sample_weight": IDS, "class_weight": {0: 2}}, "not both"),
        ({"sample_weight": IDS * 0}, "nothing to learn from"),
        ({"class_weight": {0: 2}}, "one class for each row"),
        ({"batch_size": 0}, "batch_size must be a whole number"),
        ({"epochs": 2, "initial_epoch": 5}, "epochs must be a whole number from 5"),
        ({"verbose": "loud"}, "verbose"),
        ({"shuffle": "False"}, "shuffle"),
    ],
)
def test_arguments_that_cannot_work(options, message):
    with refused(model := regressor(shape=None), message):
        model.fit(X, QUANTITIES, **options)


def test_divergence_goes_back_to_the_last_good_epoch():
    def unstable():
        return network(Dense(1), optimizer=optimizers.SGD(3, momentum=0.5))

    model = unstable()
    with pytest.raises(DivergenceError, match="learning rate below 3") as caught:
        model.fit(X, QUANTITIES, 8, epochs=500, verbose=0)
    good = len(model.history.epoch)
    assert f"epoch {good + 1}:" in str(caught.value)
    reference = fitted(unstable(), batch_size=8, epochs=good)
    assert reference.history.history["loss"][-1] > 1e20  # bad but finite, so it ran to its end
    assert state(model) == state(reference)
    with refused(model, "diverged", DivergenceError):
        model.train_on_batch(X * 1e20, QUANTITIES)


def test_weights_that_overflow_in_the_last_step_are_divergence_too():
    model = fitted(network(Dense(1), optimizer="sgd"))
    model.optimizer.learning_rate = 1e38
    with refused(model, "epoch 1: a weight", DivergenceError):
        model.fit(X, QUANTITIES * 100)


@pytest.mark.parametrize("hook", ["on_epoch_begin", "on_train_batch_end", "on_epoch_end"])
def test_ctrl_c_leaves_a_usable_model_and_its_history(hook):
    def press(number, logs):
        if model.optimizer.iterations >= 7:
            _thread.interrupt_main()

    model, keyboard = regressor(), Callback()
    setattr(keyboard, hook, press)
    with pytest.raises(KeyboardInterrupt, match=r"model\.history"):
        model.fit(X, QUANTITIES, 8, epochs=50, callbacks=[keyboard])
    assert model.history.epoch == ([0, 1] if "batch" in hook else [0, 1, 2])
    assert model.evaluate(X, QUANTITIES) < model.history.history["loss"][0]
    assert model.fit(X, QUANTITIES).epoch == [0]


def test_ctrl_c_inside_a_step_keeps_the_step_count_and_the_best_weights():
    class Interrupted(optimizers.Adam):
        def update(self, w, dw, state, rate, t):
            if t == 9:
                raise KeyboardInterrupt
            super().update(w, dw, state, rate, t)

    model = regressor(optimizer=Interrupted())
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, QUANTITIES, 8, epochs=50, callbacks=[EarlyStopping("loss")])
    assert state(model)["weights"] == state(fitted(regressor(), batch_size=8, epochs=2))["weights"]
    assert model.optimizer.iterations == 9  # a step counts from the moment it begins


@pytest.mark.parametrize("batch_size", [1, 2, 4, 5, 32])
def test_a_short_last_batch_does_not_sway_the_scores(batch_size):
    model = network(Dense(1), shape=1, optimizer=optimizers.SGD(0), metrics=["precision", "recall"])
    model.set_weights([[[1]], [0]])
    x, y = [1, 0, 1, 0, 3], [1, 0, 1, 0, 0]
    expected = {"loss": 1.8, "precision": 2 / 3, "recall": 1}
    assert model.evaluate(x, y, batch_size, return_dict=True) == pytest.approx(expected)
    history = model.fit(x, y, batch_size, validation_data=(x, y)).history
    for name, value in expected.items():
        assert history[name] + history[f"val_{name}"] == pytest.approx([value, value])


@pytest.mark.parametrize("rows", [320, 321])
def test_batch_normalization_is_sound_after_a_few_steps(rows):
    x = np.random.default_rng(0).normal(100, 5, (rows, 3))
    model = fitted(network(layers.BatchNormalization()), x, 0 * x, epochs=2)
    assert model.predict(x).mean() == pytest.approx(0, abs=0.1)
    assert model.predict(x).std() == pytest.approx(1, abs=0.1)


def test_the_same_seed_gives_the_same_bits():
    def run(seed, global_seed):
        np.random.seed(global_seed)
        model = Model([Dense(4, "relu"), layers.Dropout(0.3), Dense(1)], seed=seed)
        np.random.seed(None)
        model.compile("adam", "mse")
        return state(fitted(model, batch_size=4, epochs=2, validation_split=0.2))

    assert run(1, 0) == run(1, 5) != run(2, 0)
    assert run(None, 3) == run(None, 3) != run(None, 4)


def test_looking_at_a_model_does_not_change_its_training(tmp_path):
    class Looking(Callback):
        def on_epoch_end(self, epoch, logs):
            self.model.predict(X)
            self.model.evaluate(X, IDS)
            self.model.save(tmp_path / "model")
            fitted(copy.deepcopy(self.model))

    def run(callbacks):
        model = network(Dense(4), layers.BatchNormalization(), layers.Dropout(0.3), Dense(1))
        return state(fitted(model, batch_size=8, epochs=3, callbacks=callbacks))

    assert run([Looking()]) == run([])


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: Dense(1, "rleu"), "relu"),
        (lambda: Dense(1, activaton="relu"), "activation"),
        (lambda: Dense(1, kernel_initializer="he_norml"), "he_normal"),
        (lambda: layers.Conv2D(1, 3, padding="sane"), "same"),
        (lambda: optimizers.Adam(lr=0.1), "learning_rate"),
        (lambda: setattr(optimizers.Adam(), "lr", 0.1), "learning_rate"),
        (lambda: Model(sed=1), "seed"),
        (lambda: regressor(optimizer="adma"), "adam"),
        (lambda: regressor(loss="binary_cross_entrpy"), "binary_crossentropy"),
        (lambda: regressor(metrics=["acuracy"]), "accuracy"),
        (lambda: regressor(metric=["mae"]), "metrics"),
        (lambda: regressor().fit(X, IDS, epoch=3), "epochs"),
        (lambda: regressor().predict(X, batchsize=3), "batch_size"),
        (lambda: regressor().get_layer("dense1"), "dense_1"),
        (lambda: potatolemon.SigmoidNeuron().fit(X, IDS, lr=1), "learning_rate"),
        (lambda: EarlyStopping(patiense=3), "patience"),
        (lambda: losses.huber([1], [2], detla=2), "delta"),
        (lambda: activations.sigmiod, "sigmoid"),
        (lambda: metrics.Precission, "Precision"),
        (lambda: potatolemon.Sequental, "Sequential"),
    ],
)
def test_a_misspelt_name_is_answered_with_the_nearest(call, meant):
    with pytest.raises((ValueError, TypeError, AttributeError), match=f"Did you mean '{meant}'"):
        call()


def test_a_part_without_settings_does_not_swallow_an_argument():
    with pytest.raises(TypeError, match="MeanSquaredError does not support any arguments"):
        losses.MeanSquaredError("sum")


def test_a_word_in_the_place_of_a_switch_is_not_taken_as_true():
    with pytest.raises(ValueError, match="use_bias must be True or False; received 'he_normal'"):
        Dense(4, "relu", "he_normal")


@pytest.mark.parametrize(
    "make", [lambda: optimizers.SGD(momentum=0.9), optimizers.Adam, optimizers.RMSprop]
)
def test_momentum_without_a_gradient_is_never_left_subnormal(make):
    model = fitted(network(Dense(1), optimizer=make()))
    x = X * [1, 1, 0]
    for _ in range(12):
        fitted(model, x, batch_size=1, epochs=4)
        for name in model.optimizer.slots():
            size = np.abs(model.optimizer.state[name])
            assert not ((size > 0) & (size < np.finfo(np.float32).tiny)).any()


def test_a_model_that_is_not_ready_says_what_it_needs():
    model = regressor(shape=None)
    for call in model.predict, model.predict_classes, lambda x: model.evaluate(x, IDS):
        with refused(model, "no weights yet.* Input, or call fit"):
            call(X)
    with pytest.raises(ValueError, match=r"model\.compile"):
        Model([Dense(1)]).fit(X, IDS)
    with refused(model := network(layers.Normalization(), Dense(1)), "adapt"):
        model.fit(X, IDS)


def test_predict_from_many_threads():
    model = fitted(network(Dense(8, "relu"), layers.BatchNormalization(), Dense(2)), X, X[:, :2])
    pieces = [X[i % 20 : i % 20 + 1 + i % 4] for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(model.predict, pieces))
    assert all(map(np.array_equal, answers, map(model.predict, pieces)))


def test_predicting_one_row_again_and_again_is_silent_and_keeps_nothing(capfd):
    model, row = classifier(), X[:1]
    first = model.predict(row)
    tracemalloc.start()
    for _ in range(3000):
        last = model.predict(row)
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 3000  # under a byte a call
    assert np.array_equal(first, last)
    assert capfd.readouterr() == ("", "")


def test_frozen_layers_stay_as_they_are_with_or_without_a_new_compile():
    model = fitted(regressor())
    for frozen in True, False:
        model.layers[0].trainable = not frozen
        before = model.get_weights()
        kept = [np.array_equal(a, b) for a, b in zip(before, fitted(model).get_weights())]
        assert kept == [frozen, frozen, False, False]
    model.trainable = False
    with refused(model, "no trainable weights"):
        model.fit(X, IDS)


def test_freezing_does_not_send_a_schedule_back_to_its_start():
    schedule = optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)
    model = fitted(regressor(optimizer=optimizers.SGD(schedule)), epochs=3)
    model.layers[0].trainable = False
    assert fitted(model).optimizer.learning_rate == schedule(4)


def test_a_regularizer_that_comes_too_late_is_not_ignored():
    with pytest.raises(AttributeError, match=r"kernel_regularizer.* constructor"):
        regressor().layers[0].kernel_regularizer = potatolemon.regularizers.L2()


def test_two_models_can_take_turns_to_train_a_shared_layer():
    shared = Dense(4, "tanh")
    one, other = (network(shared, Dense(1)) for _ in range(2))
    for model in one, other, one:
        before = shared.kernel.copy()
        fitted(model)
        assert not np.array_equal(one.get_weights()[0], before)
        assert np.array_equal(one.get_weights()[0], other.get_weights()[0])


def test_an_optimizer_does_not_carry_its_momentum_to_another_model():
    used = fitted(regressor()).optimizer
    with refused(model := regressor(optimizer=used), "trained another model"):
        model.fit(X, IDS)


def test_a_rate_set_on_the_model_is_not_ignored():
    with pytest.raises(AttributeError, match=r"model\.optimizer\.learning_rate"):
        regressor().learning_rate = 0.1


def test_normalization_refuses_differences_that_float32_would_lose():
    times = 1.7e9 + np.arange(60.0)[:, None]
    scale = layers.Normalization()
    scale.adapt(times)
    with pytest.raises(ValueError, match=r"Feature 0 varies too little.*float64"):
        Model([scale])
    assert Model([scale], dtype="float64").predict(times).std() == pytest.approx(1)

    in_float32 = network(layers.Normalization(), Dense(1), shape=(1,)).layers[0]
    with pytest.raises(ValueError, match="varies too little"):
        in_float32.adapt(times)
    in_float32.adapt([[0.3], [0.1 + 0.2]])  # a constant, but for rounding
    assert in_float32([[1.3]]) == pytest.approx(1)


def test_a_softmax_of_a_softmax_is_refused():
    with pytest.raises(ValueError, match="after another softmax"):
        network(Dense(3, "softmax"), layers.Softmax(), loss="categorical_crossentropy")

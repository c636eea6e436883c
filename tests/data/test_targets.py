"""Labels, outputs and losses that go together, and those that do not."""

import enum

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from small_models import (
    IDS,
    NAMES,
    QUANTITIES,
    X,
    classifier,
    fitted,
    network,
    refused,
    regressor,
    state,
)

from potatolemon import Model, Perceptron, SigmoidNeuron, layers, losses, metrics, optimizers
from potatolemon.layers import Dense

ONE_HOT = np.eye(3)[IDS]
Animal = enum.Enum("Animal", {"A": "ant", "B": "bee", "C": "cat"}, type=str)


def identity(width=1, activation=None, **options):
    model = network(Dense(width, activation), shape=(width,), **options)
    model.set_weights([np.eye(width), np.zeros(width)])
    return model


def test_flat_targets_are_aligned_with_a_column_of_outputs():
    flat, column = [1, 2, 3], [[1], [2], [3]]
    assert identity(metrics=["mae"]).evaluate(column, flat) == [0, 0]
    assert identity().fit(column, flat, validation_data=(column, flat)).history["val_loss"] == [0]
    for score in losses.MeanSquaredError(), metrics.MeanSquaredError():
        assert score(flat, column) == score(column, flat) == 0


@pytest.mark.parametrize("rows", [1, 3, 24])
def test_flat_targets_never_broadcast_over_several_outputs(rows):
    model, x, y = regressor(3), X[:rows], QUANTITIES[:rows]
    for call in model.fit, model.evaluate, model.train_on_batch, lambda x, y: losses.mse(y, x):
        with refused(model, rf"shape \({rows},\).* shape \({rows}, 3\)"):
            call(x, y)


def test_unsigned_integers_do_not_wrap():
    y, a = np.uint8([10, 200]), np.uint8([30, 100])
    assert losses.MeanSquaredError()(y, a) == metrics.MeanSquaredError()(y, a) == 5200
    assert identity().evaluate(a, y) == 5200


LABELS = {
    "ids": IDS,
    "from one": IDS + 1,
    "around zero": (IDS - 1).astype(np.int8),
    "floats": IDS * 1.5 + 2,
    "huge": IDS + 2**60,
    "big-endian": (IDS + 1).astype(">u2"),
    "text": NAMES,
    "text list": NAMES.tolist(),
    "digits as text": IDS.astype(str),
    "variable-width text": NAMES.astype("T"),
    "enum": [Animal(name) for name in NAMES],
    "pandas text": pd.Series(NAMES, dtype="string"),
    "pandas categories": pd.Series(pd.Categorical(NAMES, ["cat", "dog", "bee", "ant"])),
    "pandas nullable": pd.Series(IDS + 1, dtype="Int64"),
    "polars text": polars.Series(NAMES),
    "polars enum": polars.Series(NAMES, dtype=polars.Enum(["cat", "bee", "ant"])),
}


@pytest.mark.parametrize("y", LABELS.values(), ids=LABELS)
def test_labels_are_mapped_in_sorted_order(y):
    model, reference = (fitted(classifier(), X, labels) for labels in (y, IDS))
    assert state(model)["weights"] == state(reference)["weights"]
    assert model.classes.tolist() == list(y)[:3]
    assert np.array_equal(model.predict_classes(X), model.classes[reference.predict_classes(X)])
    assert model.evaluate(X[1:3], y[1:3]) == reference.evaluate(X[1:3], IDS[1:3])  # mapped once
    assert model.loss(y, model.predict(X)) == model.loss(IDS, model.predict(X))


@pytest.mark.parametrize(
    "y", [NAMES[:, None], NAMES.astype("S"), pd.DataFrame({"kind": NAMES}), pd.get_dummies(NAMES)]
)
def test_other_forms_of_the_same_labels(y):
    assert state(fitted(classifier(), X, y)) == state(fitted(classifier(), X, NAMES))


@pytest.mark.parametrize("pair", [(-1, 1), (1, 2), ("no", "yes"), (False, True), (0.0, 1.0)])
def test_any_two_labels_suit_one_output(pair):
    x, y = [3, -3, 2, -2], [pair[1], pair[0]] * 2
    model = network(Dense(1, "sigmoid"), shape=1, loss="binary_crossentropy", optimizer="sgd")
    for learner in model, Perceptron(), SigmoidNeuron():
        learner.fit(x, y, epochs=200)
        predicted = learner.predict_classes(x)
        assert (predicted.tolist(), predicted.dtype) == (y, np.array(y).dtype)


def test_ids_are_used_as_they_are_even_if_some_are_absent():
    assert fitted(classifier(5), X, IDS * 2).classes.tolist() == [0, 1, 2, 3, 4]


def test_a_spare_output_is_never_predicted():
    model = fitted(classifier(5), X, NAMES)
    model.layers[-1].bias[4] = 99
    assert set(model.predict_classes(X)) <= set(NAMES)


def test_classes_can_be_set_in_any_order():
    model = classifier()
    model.classes = ["cat", "bee", "ant"]
    reference = fitted(classifier(), X, 2 - IDS)
    assert state(fitted(model, X, NAMES))["weights"] == state(reference)["weights"]


def test_one_hot_frames_are_matched_by_name():
    dummies = pd.get_dummies(NAMES)
    backwards = dummies[["cat", "bee", "ant"]]
    for y, classes in (NAMES, list(dummies)), (backwards, list(backwards)):
        model = fitted(classifier(), X, y)
        assert model.classes.tolist() == classes
        assert len({model.evaluate(X, same) for same in (NAMES, dummies, backwards)}) == 1
    with refused(model, r"y has the columns \['dog'\]"):
        model.evaluate(X, dummies.assign(dog=False))
    assert fitted(classifier(), X, pd.get_dummies(IDS + 1)).classes.tolist() == [1, 2, 3]


def test_frames_of_quantities_are_matched_by_name():
    y = pd.DataFrame(X, columns=["a", "b", "c"])
    model = fitted(regressor(3), X, y)
    assert model.evaluate(X, y[["c", "a", "b"]]) == model.evaluate(X, X)
    assert not losses.mse(y, y[["c", "a", "b"]]).any()
    assert not losses.mse(y[["a"]], y[["a"]].rename(columns={"a": "predicted"})).any()


def test_labels_are_not_guessed_for_a_model_that_was_trained_without_them():
    model = fitted(classifier(), X, ONE_HOT[:, ::-1])
    with refused(model, r"label 'ant'.* model\.classes"):
        model.evaluate(X, NAMES)
    model.classes = ["cat", "bee", "ant"]
    assert model.evaluate(X, NAMES) == model.evaluate(X, ONE_HOT[:, ::-1])


def test_a_metric_on_its_own_keeps_its_labels_from_batch_to_batch():
    accuracy = metrics.SparseCategoricalAccuracy()
    accuracy.update_state([1, 2, 3], np.eye(3))
    accuracy.update_state([1, 2], np.eye(3)[:2])
    assert accuracy.result() == 1


def test_soft_targets_are_probabilities():
    z, y = np.array([[0.5], [-1.0]]), np.array([0.9, 0.2])
    model = identity(1, "sigmoid", loss="binary_crossentropy")
    expected = np.mean(np.logaddexp(0, z[:, 0]) - y * z[:, 0])
    assert model.evaluate(z, y) == pytest.approx(expected)
    assert model.loss(y, model.predict(z)) == pytest.approx(expected)
    assert fitted(model, z, y).classes is None
    pixels = X / 3
    autoencoder = fitted(identity(3, "sigmoid", loss="binary_crossentropy"), pixels, pixels)
    with refused(autoencoder, "between 0 and 1.* 0 to 255.* divide by 255"):
        autoencoder.fit(pixels, pixels * 255)


@pytest.mark.parametrize(
    ("outputs", "y", "message"),
    [
        (2, NAMES, "3 classes.* 2 outputs"),
        (1, IDS, "3 classes.* 1 output"),
        (3, QUANTITIES + 0.5, "'mse' if y is a quantity"),
        (3, ["ant"] * 24, "only the labels 'ant'"),
        (3, ["ant", 1] * 12, "all text or all numbers.* int and str"),
        (3, ["ant", "bee", np.nan] * 8, "missing.* row 2"),
        (3, ["ant", "bee", ""] * 8, "blank.* row 2"),
        (3, pd.Categorical(["ant", "bee", None] * 8), "missing.* row 2"),
        (3, polars.Series(["ant", "bee", None] * 8), "missing.* row 2"),
        (3, ["ant", "bee", " "] * 8, "blank.* row 2"),
        (3, ["ant", "bee", np.ma.masked] * 8, "missing.* row 2"),
        (3, polars.Series(["ant", "bee", None] * 8, dtype=polars.Categorical), "missing.* row 2"),
        (
            3,
            pa.chunked_array([pa.array(["ant", "bee", None]).dictionary_encode()] * 8),
            "missing.* row 2",
        ),
        (3, IDS.astype("datetime64[D]"), r"datetime64.* astype\(str\)"),
        (3, pd.cut(IDS, 3), r"Interval.* astype\(str\)"),
        (3, X > 1, "add up to 1.* 'binary_crossentropy'"),
    ],
)
def test_labels_that_cannot_work(outputs, y, message):
    with refused(model := classifier(outputs), message):
        model.fit(X, y)


def test_a_label_never_seen_in_training_is_named():
    model, other = fitted(classifier(), X, NAMES), np.where(IDS == 2, "dog", NAMES)
    for call in model.fit, model.evaluate, model.train_on_batch:
        with refused(model, "label 'dog'.*'ant', 'bee', 'cat'"):
            call(X, other)
    with refused(model := classifier(), "In validation_data.* label 'dog'"):
        model.fit(X, NAMES, validation_data=(X, other))


def test_labels_outlast_compile_but_not_a_new_last_layer():
    model = fitted(classifier(), X, NAMES)
    model.compile("sgd", "sparse_categorical_crossentropy")
    assert fitted(model, X[IDS > 0], NAMES[IDS > 0]).classes.tolist() == ["ant", "bee", "cat"]
    model.pop()
    model.add(Dense(2, "softmax"))
    assert fitted(model, X, ["up", "down"] * 12).classes.tolist() == ["down", "up"]


def test_labels_follow_the_outputs_into_a_larger_model():
    loss = losses.CategoricalCrossentropy(from_logits=True)
    model = fitted(network(Dense(3), loss=loss), X, IDS + 1)
    expected = model.predict_classes(X)
    assert np.array_equal(Model([model, layers.Softmax()]).predict_classes(X), expected)
    assert Model([model, Dense(3, "softmax")]).classes is None
    model.compile("adam", "mse")
    assert fitted(model, X, X).classes is None


def test_trained_classes_can_be_renamed_but_not_dropped():
    with refused(model := fitted(classifier(), X, IDS), "3 classes"):
        model.classes = ["ant", "bee"]


def test_ids_and_one_hot_rows_work_with_either_loss():
    names = "categorical_crossentropy", "sparse_categorical_crossentropy"
    pairs = [(loss, y) for loss in names for y in (IDS, ONE_HOT)]
    states = [state(fitted(classifier(loss=loss), X, y)) for loss, y in pairs]
    assert all(other == states[0] for other in states)
    assert len({losses.get(loss)(y, ONE_HOT / 2 + 1 / 6) for loss, y in pairs}) == 1


def test_softmax_over_one_unit_suggests_sigmoid():
    with pytest.raises(ValueError, match=r"always 1.* 'sigmoid'"):
        network(Dense(1, "softmax"))
    late = network(Dense(1), layers.Softmax(), shape=None)
    logits = network(Dense(1), loss=losses.CategoricalCrossentropy(from_logits=True))
    for model in late, logits:
        with refused(model, "always 1.* 'sigmoid'"):
            model.fit(X, IDS % 2)


@pytest.mark.parametrize(
    ("activation", "loss"),
    [
        ("linear", losses.BinaryCrossentropy()),
        ("relu", losses.SparseCategoricalCrossentropy()),
        ("softmax", losses.CategoricalCrossentropy(from_logits=True)),
        ("sigmoid", losses.BinaryCrossentropy(from_logits=True)),
    ],
)
def test_logits_and_probabilities_are_not_mixed_up(activation, loss):
    message = f"'{activation}'.*from_logits"
    with pytest.raises(ValueError, match=message):
        network(Dense(3, activation), loss=loss)
    model = network(loss=loss)
    model.add(Dense(3, activation))
    for call in model.fit, model.evaluate:
        with refused(model, message):
            call(X, IDS)


def test_a_loss_on_its_own_refuses_logits_as_probabilities():
    with pytest.raises(ValueError, match="from_logits=True"):
        losses.binary_crossentropy([0, 1], [-2, 3])


def test_classes_from_logits_are_never_cut_at_the_wrong_place(tmp_path):
    loss = losses.BinaryCrossentropy(from_logits=True)
    model = fitted(identity(loss=loss, metrics=["accuracy"]), [-1, 1], ["no", "yes"])
    assert model.predict_classes([-0.2, 0.2]).tolist() == ["no", "yes"]
    assert model.evaluate([-0.2, 0.2], ["no", "yes"])[1] == 1
    model.save_weights(tmp_path / "weights")
    uncompiled = Model([Dense(1)])
    uncompiled.load_weights(tmp_path / "weights")
    with pytest.raises(ValueError, match="compile"):  # only the loss tells that these are logits
        uncompiled.predict_classes([0.2])


def test_targets_must_be_within_reach_of_the_last_activation():
    model = network(Dense(1, "tanh"))
    for call in model.fit, model.train_on_batch:
        with refused(model, "target 80.* 'tanh'"):
            call(X, np.where(IDS == 2, 80, 0))
    with refused(fitted(model, X, IDS / 2), "In batch 1.* target 80.* 'tanh'"):
        model.fit([(X, IDS * 0.5), (X, IDS * 0 + 80)], verbose=0)
    history = model.fit(X, IDS * 0.50001, validation_data=(X, IDS * 0.55), verbose=0)
    assert history.epoch == [0]
    with pytest.raises(ValueError, match=r"classes|between 0 and 1"):
        SigmoidNeuron().fit(X, QUANTITIES, loss="mse")


def test_accuracy_follows_the_task():
    model = regressor(metrics=["accuracy"])
    for call in model.fit, model.evaluate:
        with refused(model, "regression.* 'mae'"):
            call(X, QUANTITIES)
    tagger = identity(3, "sigmoid", loss="binary_crossentropy", metrics=["accuracy"])
    z, y = [[1, 2, -1], [1, -1, -1]], [[1, 1, 0], [1, 1, 1]]
    assert tagger.evaluate(z, y)[1] == metrics.Accuracy()(y, tagger.predict(z)) == 4 / 6
    assert fitted(tagger, z, y).predict_classes(z).tolist() == [[1, 1, 0], [1, 0, 0]]
    with pytest.raises(ValueError, match=r"quantities.* Use predict"):
        fitted(regressor()).predict_classes(X)


def test_text_needs_a_cross_entropy():
    with refused(model := regressor(), "text such as 'ant'.* cross-entropy"):
        model.fit(X, NAMES)


def test_class_weight_goes_by_label():
    by_row = fitted(classifier(), X, NAMES, sample_weight=np.where(IDS == 1, 5, 1))
    assert state(fitted(classifier(), X, NAMES, class_weight={"bee": 5})) == state(by_row)
    for y, key in (NAMES, 1), (IDS + 1, 0), (ONE_HOT, 3):
        with refused(model := classifier(), f"class_weight has the label {key}"):
            model.fit(X, y, class_weight={key: 2})


@pytest.mark.parametrize("activation", ["sigmoid", None])
def test_a_confidently_wrong_answer_keeps_its_gradient(activation):
    loss = losses.BinaryCrossentropy(from_logits=activation is None)
    model = identity(1, activation, loss=loss, optimizer=optimizers.SGD(1))
    model.set_weights([[[0]], [-200]])
    assert model.evaluate([0], [1]) == model.train_on_batch([0], [1]) == 200
    assert model.get_weights()[1] == -199
    assert SigmoidNeuron([0], -200).fit([0], [1], learning_rate=1, epochs=1).bias[1] == -199

"""F1, the confusion matrix and the focal losses, as a model with a rare class meets them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as theirs

from potatolemon import Input, Model, callbacks, layers, losses, metrics, optimizers
from potatolemon.activations import softmax
from potatolemon.models import load_model

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
IDS = (X + rng.normal(size=X.shape) + [1.5, 0, -1]).argmax(axis=1)
WORDS = np.array(["well", "ill", "dying"])[IDS]
GUESSES = np.array(["well", "ill", "dying"])[X.argmax(axis=1)]


def classifier(last, outputs, loss, scores=None, jit=False):
    model = Model([Input((3,)), layers.Dense(5, "mish"), layers.Dense(outputs, last)], seed=0)
    model.compile(optimizers.SGD(0.5), loss, metrics=scores, jit_compile=jit)
    return model


@pytest.mark.parametrize("y", [WORDS, IDS, np.eye(3)[IDS], WORDS == "well"], ids=lambda y: y.dtype)
@pytest.mark.parametrize("last", ["softmax", None])
def test_f1_in_a_model_takes_any_labels(y, last):
    loss = losses.CategoricalCrossentropy(from_logits=not last)
    scores = [metrics.F1Score("macro"), metrics.F1Score("micro", 0.3, "low")]
    model = classifier(last, 2 if y.dtype == bool else 3, loss, scores)
    model.fit(X, y, epochs=5, verbose=0)
    true, a = y if y.ndim == 1 else IDS, model.predict(X)
    expected = [
        theirs.f1_score(true, model.predict_classes(X), average="macro"),
        theirs.f1_score(
            true[:, None] == model.classes, (a if last else softmax(a)) > 0.3, average="micro"
        ),
    ]
    assert model.evaluate(X, y, 7, verbose=0)[1:] == pytest.approx(expected)


def test_early_stopping_keeps_the_highest_f1():
    model, y = classifier("sigmoid", 1, "binary_crossentropy", ["f1_score"]), IDS == 1
    stop = callbacks.EarlyStopping("val_f1_score", patience=20)
    history = model.fit(X, y, epochs=9, callbacks=[stop], validation_data=(X, y), verbose=0)
    scores = history.history["val_f1_score"]
    assert theirs.f1_score(y, model.predict_classes(X)) == pytest.approx(max(scores))
    assert max(scores) > min(scores)


def test_a_log_needs_an_average_of_several_scores():
    with pytest.raises(ValueError, match="average='macro'"):
        classifier("softmax", 3, "categorical_crossentropy", ["f1_score"]).fit(X, WORDS)
    with pytest.raises(ValueError, match="Did you mean 'macro'"):
        metrics.F1Score("Macro")


def test_a_class_that_never_comes_up_has_no_f1():
    assert_array_equal(metrics.F1Score()([0, 1, 1], np.eye(4)[[0, 1, 2]]), [1, 2 / 3, 0, np.nan])


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
@pytest.mark.parametrize("classes", [None, ["well", "ill", "dying"]])
@pytest.mark.parametrize("box", [list, pd.Series, pl.Series, lambda y: y[:, None]])
def test_the_confusion_matrix_is_scikit_learns(normalize, classes, box):
    ours = metrics.confusion_matrix(box(WORDS), GUESSES, classes=classes, normalize=normalize)
    expected = theirs.confusion_matrix(WORDS, GUESSES, labels=classes, normalize=normalize)
    assert_allclose(ours, expected, strict=True)


def test_a_class_that_was_only_predicted_has_a_row_without_shares():
    shares = metrics.confusion_matrix([True, True], [1.0, 0.0], normalize="true")
    assert_array_equal(shares, [[np.nan, np.nan], [0.5, 0.5]])


@pytest.mark.parametrize(
    ("y", "guesses", "options", "message"),
    [
        (IDS, softmax(X), {}, "y_pred .*predict_classes"),
        ([0, 1], [[0.2], [0.9]], {}, "y_pred .* fractions"),
        (np.eye(3)[IDS], IDS, {}, "y_true .* argmax"),
        (WORDS, IDS, {}, "'dying', 'ill', 'well', but y_pred has 0, 1, 2"),
        (IDS, IDS[1:], {}, "200 rows, but y_pred has 199"),
        ([0, None], [0, 1], {}, "y_true has a missing"),
        ([], [], {}, "one label for each"),
        (IDS, IDS, {"classes": [0, 1]}, "y_true has the label 2"),
        (IDS, IDS, {"normalize": True}, "Did you mean 'true'"),
        (pd.Series(IDS), pd.Series(IDS)[::-1], {}, "different orders"),
    ],
)
def test_the_confusion_matrix_refuses_what_it_would_miscount(y, guesses, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.confusion_matrix(y, guesses, **options)


MODELS = [
    ("sigmoid", 1, "binary_focal_crossentropy", IDS == 1),
    (None, 3, losses.BinaryFocalCrossentropy(True, 0.7, 0.5, from_logits=True), X > 1),
    ("softmax", 3, "categorical_focal_crossentropy", WORDS),
    ("softmax", 3, losses.CategoricalFocalCrossentropy([3, 2, 1], 1.5), WORDS),
    ("softmax", 3, "kl_divergence", softmax(X)),
    (None, 3, losses.KLDivergence(from_logits=True), WORDS),
]


@pytest.mark.parametrize(("last", "outputs", "loss", "y"), MODELS)
def test_a_model_learns_compiles_and_comes_back_from_a_file(last, outputs, loss, y, tmp_path):
    pytest.importorskip("llvmlite")
    scores = [metrics.F1Score("weighted", name="f")]
    plain, compiled = (classifier(last, outputs, loss, scores, jit) for jit in (False, True))
    expected, got = (m.fit(X, y, 8, 3, verbose=0).history for m in (plain, compiled))
    assert expected["loss"][-1] < expected["loss"][0]
    assert "def loop" in compiled.jit_source
    assert got == {name: pytest.approx(values, rel=1e-3) for name, values in expected.items()}
    plain.save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.evaluate(X, y, verbose=0) == plain.evaluate(X, y, verbose=0)


def test_a_program_may_keep_its_own_parts_of_these_names():
    program = """
from potatolemon import activations, losses, metrics

@activations.register
def mish(z): return z + 1

@metrics.register
def f1_score(y, a): return 7

class KLDivergence(losses.Huber): pass

assert activations.get("mish")(1.0) == 2 and metrics.get("f1_score")([1], [1]) == 7
assert type(losses.get("kl_divergence")) is KLDivergence
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_alphabet_never_decides_which_class_alpha_weighs():
    model = classifier("sigmoid", 1, losses.BinaryFocalCrossentropy(True, 0.9))
    y = np.where(IDS == 1, "ill", "well")
    with pytest.raises(ValueError, match=r"alpha needs to know .* model\.classes"):
        model.fit(X, y, verbose=0)
    model.classes = ["well", "ill"]
    model.fit(X, y, epochs=20, verbose=0)
    assert np.mean(model.predict_classes(X) == "ill") > np.mean(y == "ill")

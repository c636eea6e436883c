"""The alphabet never decides which class is positive."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from potatolemon import Input, Model, layers, metrics, optimizers
from potatolemon.models import load_model

X = np.random.default_rng(0).normal(size=(60, 1))
RARE = X[:, 0] + np.random.default_rng(1).normal(size=60) > 1
WORDS = np.where(RARE, "fraud", "normal")


def classifier(metric, outputs=1):
    model = Model(
        [Input((1,)), layers.Dense(outputs, "softmax" if outputs > 1 else "sigmoid")], seed=0
    )
    loss = "categorical_crossentropy" if outputs > 1 else "binary_crossentropy"
    model.compile(optimizers.SGD(1), loss, metrics=[metric])
    return model


@pytest.mark.parametrize("y", [WORDS, 2 - RARE], ids=["words", "1 and 2"])
@pytest.mark.parametrize(
    ("metric", "outputs"),
    [
        (metrics.Recall(), 1),
        (metrics.Precision(), 1),
        (metrics.FalseNegatives(), 1),
        (metrics.F1Score(), 1),
        (metrics.AUC(curve="PR"), 1),
        (metrics.Recall(class_id=1), 2),
    ],
)
def test_labels_that_do_not_say_are_an_error(metric, outputs, y):
    model = classifier(metric, outputs)
    for call in model.fit, model.evaluate, model.train_on_batch:
        with pytest.raises(ValueError, match=r"model.classes = \[negative, positive\]"):
            call(X, y)
    assert model.classes is None
    with pytest.raises(ValueError, match="y_true == positive_label"):
        metric(y, model.predict(X))


@pytest.mark.parametrize(
    ("y", "classes"),
    [(WORDS, ["normal", "fraud"]), (RARE, None), (1 * RARE, None), (2.0 * RARE - 1, None)],
)
def test_labels_that_say_or_were_ordered_are_scored(y, classes):
    model = classifier("recall")
    if classes:
        model.classes = classes
    model.fit(X, y, epochs=20, verbose=0)
    recall = recall_score(RARE, model.predict(X) > 0.5)
    assert 0 < recall < 1
    assert model.evaluate(X, y, verbose=0)[1] == pytest.approx(recall)


def test_the_order_survives_saving(tmp_path):
    model = classifier("recall")
    model.classes = ["normal", "fraud"]
    model.fit(X, WORDS, verbose=0)
    model.save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.evaluate(X, WORDS, verbose=0) == model.evaluate(X, WORDS, verbose=0)


def test_a_models_roc_area_is_the_same_for_either_class():
    model = classifier("auc")
    model.fit(X, WORDS, epochs=20, verbose=0)
    assert model.evaluate(X, WORDS, verbose=0)[1] == pytest.approx(roc_auc_score(RARE, X))
    with pytest.raises(ValueError, match="positive_label"):  # whose probability is y_pred?
        metrics.AUC()(WORDS, model.predict(X))


def test_class_id_is_never_mistaken_for_a_label():
    with pytest.raises(ValueError, match=r"model\.classes"):
        classifier(metrics.Recall(class_id=2), 3).fit(X, np.arange(60) % 3 + 1)


def test_one_hot_columns_give_the_order():
    model, y = classifier(metrics.Recall(class_id=0), 2), pd.get_dummies(WORDS)
    model.fit(X, y, epochs=20, verbose=0)
    recall = recall_score(RARE, model.predict(X)[:, 0] > 0.5)
    assert model.evaluate(X, y, verbose=0)[1] == pytest.approx(recall)

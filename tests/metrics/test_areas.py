"""AUC is exact, however small, tied or saturated the outputs are."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from potatolemon import Input, Model, layers, losses, metrics
from potatolemon.models import load_model

rng = np.random.default_rng(0)
TAGS = rng.random((400, 3)) < [0.05, 0.5, 0.9]
CHANCES = np.round((rng.random((400, 3)) + 0.3 * TAGS) / 2, 2)  # with many ties
CURVES = pytest.mark.parametrize(
    ("curve", "exact"), [("ROC", roc_auc_score), ("PR", average_precision_score)]
)


def passing_on(outputs, activation, loss, metric):
    model = Model([Input((outputs,)), layers.Dense(outputs, activation, use_bias=False)])
    model.set_weights([np.eye(outputs)])
    model.compile("sgd", loss, metrics=[metric])
    return model


def test_rare_events_are_ranked_and_thresholds_give_the_estimate():
    y, a = [0, 0, 1, 1], [0.001, 0.002, 0.003, 0.004]
    assert (metrics.AUC()(y, a), metrics.AUC(num_thresholds=200)(y, a)) == (1, 0.5)


@CURVES
@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize(("pool", "average"), [(None, "macro"), (False, "micro")])
def test_against_scikit_learn(curve, exact, scale, pool, average):
    metric = metrics.AUC(curve=curve, multi_label=pool)
    for rows in (slice(0, 300), slice(300, None)):
        metric.update_state(TAGS[rows], scale * CHANCES[rows])
    assert metric.result() == pytest.approx(exact(TAGS, CHANCES, average=average), rel=1e-12)


def test_a_model_that_ignores_its_input_scores_a_half():
    assert metrics.AUC()(TAGS, np.tile(TAGS.mean(axis=0), (400, 1))) == 0.5
    labels = rng.choice(3, 400, p=[0.9, 0.05, 0.05])
    assert metrics.AUC(multi_label=True)(labels, np.tile([0.9, 0.05, 0.05], (400, 1))) == 0.5


def test_a_batch_of_tags_may_look_one_hot_by_chance():
    metric = metrics.AUC()
    metric.update_state(TAGS, CHANCES)
    area = roc_auc_score(np.r_[TAGS, [[0, 1, 0]]], np.r_[CHANCES, CHANCES[:1]])
    assert metric([[0, 1, 0]], CHANCES[:1]) == pytest.approx(area)


def test_a_label_that_never_occurs_is_left_out_of_the_mean():
    area = metrics.AUC()(TAGS & [False, True, True], CHANCES)
    assert area == pytest.approx(roc_auc_score(TAGS[:, 1:], CHANCES[:, 1:]))


@CURVES
@pytest.mark.parametrize("from_logits", [False, True])
def test_sigmoid_outputs_that_round_to_1_are_still_ranked(curve, exact, from_logits):
    activation, loss = None if from_logits else "sigmoid", losses.BinaryCrossentropy(from_logits)
    model = passing_on(1, activation, loss, metrics.AUC(curve=curve, name="area"))
    z, y = 30 + CHANCES[:, 1], TAGS[:, 1]
    assert model.evaluate(z, y, verbose=0)[1] == pytest.approx(exact(y, z))
    history = model.fit(z, y, len(y), verbose=0)
    assert history.history["area"] == pytest.approx([exact(y, z)])


@pytest.mark.parametrize("lead", [-200, 0, 200])
def test_softmax_outputs_are_too(lead):
    labels = rng.integers(3, size=400)
    z = np.float32(rng.normal(size=(400, 3)) + np.eye(3)[labels] + [0, lead, 0])
    model = passing_on(3, "softmax", "categorical_crossentropy", metrics.AUC(class_id=1))
    powers = np.exp(z.astype(float))
    area = roc_auc_score(labels == 1, powers[:, 1] / (powers[:, 0] + powers[:, 2]))
    assert model.evaluate(z, labels, verbose=0)[1] == pytest.approx(area)


def test_a_model_with_three_classes_needs_class_id():
    model = passing_on(3, "softmax", "categorical_crossentropy", "auc")
    with pytest.raises(ValueError, match="class_id"):
        model.fit(CHANCES, np.arange(400) % 3, verbose=0)


@pytest.mark.parametrize(("thresholds", "area"), [(None, 1), (200, 0.5)])
def test_a_saved_model_keeps_its_kind_of_area(thresholds, area, tmp_path):
    passing_on(1, "sigmoid", "binary_crossentropy", metrics.AUC(thresholds)).save(
        tmp_path / "m.npz"
    )
    assert load_model(tmp_path / "m.npz").evaluate([-9, -8], [0, 1], verbose=0)[1] == area

"""Every metric against scikit-learn, however the data is cut into batches."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from parts import built_in, names_of, read_only
from scipy.stats import entropy
from sklearn import metrics as theirs

from potatolemon import Model, activations, layers, losses, metrics

rng = np.random.default_rng(0)
LABELS, YES, TAGS = rng.integers(7, size=300), rng.random(300) < 0.3, rng.random((300, 3)) < 0.4
SHARES = activations.softmax(rng.normal(size=(300, 7)) + np.eye(7)[LABELS])
CHANCES = np.round(activations.sigmoid(rng.normal(size=300) + YES - 0.5), 2)  # with ties at 0.5
TAG_CHANCES = activations.sigmoid(rng.normal(size=(300, 3)) + TAGS)
TRUTH = rng.normal([0, 1e6], [1, 5], (300, 2))
GUESSES = TRUTH + rng.normal(size=(300, 2))
TN, FP, FN, TP = theirs.confusion_matrix(YES, CHANCES > 0.5).ravel()
BEST = SHARES.argmax(axis=1)

CASES = [  # a metric, its arguments and its score
    (metrics.Accuracy(), YES, CHANCES, theirs.accuracy_score(YES, CHANCES > 0.5)),
    (metrics.Accuracy(), LABELS, SHARES, theirs.accuracy_score(LABELS, BEST)),
    (metrics.Accuracy(), TAGS, TAG_CHANCES, 1 - theirs.hamming_loss(TAGS, TAG_CHANCES > 0.5)),
    (metrics.BinaryAccuracy(threshold=0.7), YES, CHANCES, np.mean((CHANCES > 0.7) == YES)),
    (metrics.CategoricalAccuracy(), np.eye(7)[LABELS], SHARES, np.mean(LABELS == BEST)),
    (metrics.SparseCategoricalAccuracy(), LABELS, np.log(SHARES), np.mean(LABELS == BEST)),
    (
        metrics.TopKCategoricalAccuracy(2),
        LABELS,
        SHARES,
        theirs.top_k_accuracy_score(LABELS, SHARES),
    ),
    (
        metrics.SparseTopKCategoricalAccuracy(),
        LABELS,
        SHARES,
        theirs.top_k_accuracy_score(LABELS, SHARES, k=5),
    ),
    (metrics.TruePositives(), YES, CHANCES, TP),
    (metrics.TrueNegatives(), YES, CHANCES, TN),
    (metrics.FalsePositives(), YES, CHANCES, FP),
    (metrics.FalseNegatives(), YES, CHANCES, FN),
    (metrics.Precision(), YES, CHANCES, theirs.precision_score(YES, CHANCES > 0.5)),
    (metrics.Recall(0.8), YES, CHANCES, theirs.recall_score(YES, CHANCES > 0.8)),
    (
        metrics.Precision(),
        TAGS,
        TAG_CHANCES,
        theirs.precision_score(TAGS, TAG_CHANCES > 0.5, average="micro"),
    ),
    (
        metrics.Recall(class_id=2),
        LABELS,
        SHARES,
        theirs.recall_score(LABELS == 2, SHARES[:, 2] > 0.5),
    ),
    (metrics.F1Score(), YES, CHANCES, theirs.f1_score(YES, CHANCES > 0.5)),
    (metrics.F1Score(threshold=0.3), YES, CHANCES, theirs.f1_score(YES, CHANCES > 0.3)),
    *[
        (metrics.F1Score(average), y, a, theirs.f1_score(y, called, average=average))
        for average in (None, "macro", "micro", "weighted")
        for y, a, called in [(LABELS, SHARES, BEST), (TAGS, TAG_CHANCES, TAG_CHANCES > 0.5)]
    ],
    (metrics.KLDivergence(), SHARES[::-1], SHARES, entropy(SHARES[::-1], SHARES, axis=1).mean()),
    (metrics.AUC(), YES, CHANCES, theirs.roc_auc_score(YES, CHANCES)),
    (metrics.MeanSquaredError(), TRUTH, GUESSES, theirs.mean_squared_error(TRUTH, GUESSES)),
    (metrics.MeanAbsoluteError(), TRUTH, GUESSES, theirs.mean_absolute_error(TRUTH, GUESSES)),
    (
        metrics.RootMeanSquaredError(),
        TRUTH,
        GUESSES,
        theirs.mean_squared_error(TRUTH, GUESSES) ** 0.5,
    ),
    (metrics.R2Score(), TRUTH, GUESSES, theirs.r2_score(TRUTH, GUESSES)),
    (metrics.BinaryCrossentropy(), YES, CHANCES, theirs.log_loss(YES, CHANCES)),
    (metrics.CategoricalCrossentropy(), np.eye(7)[LABELS], SHARES, theirs.log_loss(LABELS, SHARES)),
    (metrics.SparseCategoricalCrossentropy(), LABELS, SHARES, theirs.log_loss(LABELS, SHARES)),
    (metrics.get(theirs.median_absolute_error), YES, CHANCES, np.median(abs(YES - CHANCES))),
]


def test_the_table_has_every_metric():
    assert names_of(case[0] for case in CASES) == built_in(metrics.Metric) - {"Mean"}


@pytest.mark.parametrize(("metric", "y", "a", "score"), CASES, ids=[c[0].label for c in CASES])
def test_the_score_is_that_of_the_whole_set(metric, y, a, score):
    metric = copy.deepcopy(metric)
    assert metric(read_only(y), read_only(a)) == pytest.approx(score, rel=1e-9)
    metric.reset_state()
    for rows in (slice(0, 200), slice(200, 290), slice(290, None)):
        metric.update_state(y[rows], a[rows])
    assert metric.result() == pytest.approx(score, rel=1e-9)


@pytest.mark.parametrize(
    ("metric", "y", "a"),
    [
        (metrics.AUC(), [0, 0], [0.9, 0.2]),
        (metrics.AUC(), [1, 1], [0.9, 0.2]),
        (metrics.AUC(200), [0, 0], [0.9, 0.2]),
        (metrics.AUC(curve="PR"), [0, 0], [0.9, 0.2]),
        (metrics.AUC(class_id=2), [0, 1], SHARES[:2]),
        (metrics.Recall(), [0, 0], [0.9, 0.2]),
        (metrics.Precision(), [0, 0], [0.1, 0.2]),
        (metrics.F1Score(), [0, 0], [0.1, 0.2]),
        (metrics.F1Score("macro"), [[0, 0]], [[0.1, 0.2]]),
        (metrics.F1Score("weighted"), [[0, 0]], [[0.9, 0.2]]),
        (metrics.R2Score(), [3], [4]),
        (metrics.R2Score(), [3, 3], [3, 3]),
        (metrics.R2Score(), [0.1] * 3, [0.1, 0.1, 0.2]),  # their mean rounds to another number
    ],
)
def test_a_score_that_is_undefined_is_nan(metric, y, a):
    assert np.isnan(metric(y, a))
    assert np.isnan(metric(y, a))  # and with a second batch


@pytest.mark.parametrize(
    ("y", "guesses", "score"),
    [
        ([1, 2, 3, 4], [0, 2, 3, 4], 0.75),
        ([[1], [2], [3], [4]], [1.0, 2.0, 3.0, 0.0], 0.75),
        ([0, 1, 2, 2], [0, 1, 1, 0], 0.5),
        ([1, 2], [1, 1], 0.5),
        ([-1, 1], [-1, -1], 0.5),
        ([True, False], [True, True], 0.5),
        ([1.5, 2.5], [2.5, 2.5], 0.5),
        (["ant", "bee", "cat", "cat"], ["ant", "bee", "cat", "dog"], 0.75),
        ([[1, 2], [3, 4]], [[1, 2], [3, 0]], 0.75),
        (["no", "yes"], [0.0, 1.0], 1),  # a perceptron's outputs, and not labels
        ([-1, 1], [0.0, 1.0], 1),
    ],
)
def test_accuracy_on_its_own_compares_labels(y, guesses, score):
    assert metrics.Accuracy()(y, guesses) == score


def test_the_area_under_precision_and_recall_is_near_average_precision():
    area = metrics.AUC(10_000, "PR")(TAGS[:, 0], TAG_CHANCES[:, 0])
    exact = theirs.average_precision_score(TAGS[:, 0], TAG_CHANCES[:, 0])
    assert area == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize(
    ("metric", "y", "a", "score"),
    [
        (metrics.Precision(), [0, 1], [0.1, 0.2], 0),  # nothing was called positive
        (metrics.Precision(), [0, 0], [0.9, 0.2], 0),
        (metrics.F1Score(), [0, 1], [0.1, 0.2], 0),
        (metrics.F1Score(), [0, 0], [0.9, 0.2], 0),
        (metrics.F1Score("macro"), [0, 1], np.eye(3)[:2], 1),  # of the classes that occur
        (metrics.F1Score("micro"), range(4), np.full((4, 4), 0.25), 0.25),
        (metrics.AUC(), [0, 1], [0, 1], 1),
        (metrics.AUC(), [0, 1, 1], [0.3] * 3, 0.5),
        (metrics.TopKCategoricalAccuracy(2), range(4), np.full((4, 4), 0.25), 0.5),
        (metrics.R2Score(), [[3, 0], [3, 2]], [[9, 0], [3, 1]], 0.5),  # of the output that varies
    ],
)
def test_ties_and_empty_counts(metric, y, a, score):
    assert metric(y, a) == score


@pytest.mark.parametrize(
    ("function", "y", "a", "each"),
    [
        (metrics.binary_accuracy, TAGS, TAG_CHANCES, np.mean((TAG_CHANCES > 0.5) == TAGS, axis=1)),
        (metrics.categorical_accuracy, np.eye(7)[LABELS], SHARES, LABELS == BEST),
        (metrics.sparse_categorical_accuracy, LABELS, SHARES, LABELS == BEST),
        (metrics.mae, YES, CHANCES, abs(YES - CHANCES)),
    ],
)
def test_functions_score_each_example_and_compile_under_their_names(function, y, a, each):
    assert_array_equal(function(y, a), each)
    assert metrics.get(function).label == function.__name__
    assert metrics.get(function)(y, a) == pytest.approx(np.mean(each))


def test_a_model_that_outputs_logits_is_scored_on_their_probabilities():
    model = Model([layers.Dense(1, use_bias=False, kernel_initializer="ones")])
    loss = losses.BinaryCrossentropy(from_logits=True)
    model.compile("sgd", loss, metrics=["accuracy", "recall", "auc"])
    logits = np.array([-2, -0.1, 0.1, 0.3, 2])
    model.build((None, 1))
    assert model.evaluate(logits, logits > 0, verbose=0)[1:] == [1, 1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.Recall().result(), "no data"),
        (lambda: metrics.AUC()([0, 1], [-3, 2]), "probabilities"),
        (lambda: metrics.AUC(curve="pr"), "curve"),
        (lambda: metrics.Precision()([0, 1], np.eye(2)), "class_id=1"),
        (lambda: metrics.Precision(class_id=7)(LABELS, SHARES), "7 outputs"),
        (lambda: metrics.AUC()(LABELS, SHARES), "class_id"),
        (lambda: metrics.AUC(200, "PR")(np.eye(7)[LABELS], SHARES), "class_id"),
        (lambda: metrics.TopKCategoricalAccuracy(7)(LABELS, SHARES), "1 for any model"),
        (lambda: metrics.Accuracy()(["a", "b"], ["a", None]), "y_pred has a missing"),
        (lambda: metrics.Accuracy()([0, 1], [-2.5, 1.5]), "probabilities"),
        (lambda: metrics.categorical_accuracy([0, 1], [1, 0]), "a score for each class"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()

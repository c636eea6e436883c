"""Single formulas and defaults against Keras: finite differences cannot find a wrong constant."""

import inspect
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from parts import built_in
from twins import jax, keras

import potatolemon
from potatolemon import activations, layers, losses, metrics, optimizers

rng = np.random.default_rng(0)
Z = rng.normal(0, 2, (40, 7)).astype("float32")
Z[0] = 0  # where the corners are
LABELS, TAGS = rng.integers(7, size=40), (rng.random(Z.shape) < 0.4).astype("float32")
ONE_HOT, SHARES, CHANCES = (
    np.eye(7, dtype="float32")[LABELS],
    activations.softmax(Z),
    activations.sigmoid(Z),
)
OURS_ALONE = {"Step", "FunctionActivation", "FunctionMetric"}


@pytest.mark.parametrize("name", sorted(built_in(activations.Activation) - OURS_ALONE))
def test_activations_and_their_gradients(name):
    ours = activations.get(name)
    theirs = keras.activations.get(name.lower().replace("leaky", "leaky_"))
    a, backward = jax.vjp(jax.jit(theirs), Z)
    assert_allclose(ours(Z), a, rtol=1e-5, atol=1e-6)
    assert_allclose(ours.backward(Z, ours(Z), TAGS), backward(TAGS)[0], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "y", "a", "settings"),
    [
        ("mean_squared_error", TAGS, Z, {}),
        ("mean_absolute_error", TAGS, Z, {}),
        ("huber", TAGS, Z, {}),
        ("huber", TAGS, Z, {"delta": 0.3}),
        ("binary_crossentropy", TAGS, CHANCES, {"label_smoothing": 0.2}),
        ("binary_crossentropy", CHANCES[::-1], Z, {"from_logits": True}),
        ("categorical_crossentropy", ONE_HOT, CHANCES, {}),  # rows that must be scaled to 1
        ("categorical_crossentropy", ONE_HOT, Z, {"from_logits": True, "label_smoothing": 0.2}),
        ("sparse_categorical_crossentropy", LABELS, SHARES, {}),
        ("binary_focal_crossentropy", TAGS, CHANCES, {}),
        ("binary_focal_crossentropy", TAGS, CHANCES, {"apply_class_balancing": True}),
        (
            "binary_focal_crossentropy",
            CHANCES[::-1],
            Z,
            {"from_logits": True, "gamma": 0.5, "label_smoothing": 0.2},
        ),
        ("categorical_focal_crossentropy", ONE_HOT, SHARES, {}),
        ("categorical_focal_crossentropy", ONE_HOT, SHARES, {"alpha": CHANCES[1], "gamma": 0.5}),
        (
            "categorical_focal_crossentropy",
            SHARES[::-1],
            Z,
            {"from_logits": True, "label_smoothing": 0.2},
        ),
        ("kl_divergence", SHARES[::-1], SHARES, {}),
    ],
)
def test_loss_functions(name, y, a, settings):
    ours, theirs = (getattr(lib.losses, name)(y, a, **settings) for lib in (potatolemon, keras))
    assert_allclose(ours, theirs, rtol=1e-5, strict=True)


METRICS = [
    ("BinaryAccuracy", TAGS, CHANCES, {"threshold": 0.6}),
    ("CategoricalAccuracy", ONE_HOT, SHARES, {}),
    ("SparseCategoricalAccuracy", LABELS, SHARES, {}),
    ("TopKCategoricalAccuracy", ONE_HOT[1:], SHARES[1:], {}),  # without the row of ties
    ("SparseTopKCategoricalAccuracy", LABELS[1:], SHARES[1:], {"k": 2}),
    ("Precision", TAGS, CHANCES, {}),
    ("Recall", TAGS, CHANCES, {"thresholds": 0.7, "class_id": 3}),
    ("F1Score", ONE_HOT[1:], SHARES[1:], {}),
    ("F1Score", ONE_HOT[1:], SHARES[1:], {"average": "macro"}),
    ("F1Score", ONE_HOT, SHARES, {"average": "weighted", "threshold": 0.2}),
    ("F1Score", TAGS, CHANCES, {"average": "micro", "threshold": 0.6}),
    ("KLDivergence", SHARES[::-1], SHARES, {}),
    ("TruePositives", TAGS, CHANCES, {}),
    ("TrueNegatives", TAGS, CHANCES, {}),
    ("FalsePositives", TAGS, CHANCES, {}),
    ("FalseNegatives", TAGS, CHANCES, {}),
    ("AUC", TAGS, CHANCES, {"num_thresholds": 200}),
    ("AUC", TAGS, CHANCES, {"num_thresholds": 200, "multi_label": True}),
    ("AUC", TAGS, CHANCES, {"curve": "PR", "num_thresholds": 200}),
    ("AUC", TAGS, CHANCES, {"curve": "PR", "num_thresholds": 5}),
    ("MeanSquaredError", TAGS, Z, {}),
    ("RootMeanSquaredError", TAGS, Z, {}),
    ("MeanAbsoluteError", TAGS, Z, {}),
    ("R2Score", TAGS, Z, {}),
    ("BinaryCrossentropy", TAGS, CHANCES, {}),
    ("CategoricalCrossentropy", ONE_HOT, SHARES, {}),
    ("SparseCategoricalCrossentropy", LABELS, SHARES, {}),
]


def test_the_table_has_every_metric():
    assert {case[0] for case in METRICS} | {"Accuracy", "Mean"} == built_in(
        metrics.Metric
    ) - OURS_ALONE


@pytest.mark.parametrize(("name", "y", "a", "settings"), METRICS, ids=[m[0] for m in METRICS])
def test_metrics(name, y, a, settings):
    ours, theirs = (getattr(lib.metrics, name)(**settings) for lib in (potatolemon, keras))
    assert re.fullmatch(ours.label + r"(_\d+)?", theirs.name)
    assert_allclose(ours(y, a), theirs(y, a), rtol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda schedules: schedules.ExponentialDecay(0.1, 4, 0.5),
        lambda schedules: schedules.ExponentialDecay(0.1, 4, 0.5, True),
        lambda schedules: schedules.CosineDecay(0.1, 7, 0.2),
    ],
)
def test_schedules(make):
    ours, theirs = make(optimizers.schedules), make(keras.optimizers.schedules)
    assert_allclose([ours(t) for t in range(10)], [theirs(t) for t in range(10)], rtol=1e-5)


@pytest.mark.parametrize("x", [[0, 3, 1], [[2], [0]], [[0, 1], [1, 2]]])
def test_to_categorical(x):
    ours, theirs = (lib.utils.to_categorical(np.array(x)) for lib in (potatolemon, keras))
    assert_array_equal(ours, theirs, strict=True)


SIGNATURES = [
    *(f"layers.{name}" for name in built_in(layers.Layer) - {"Model", "Operation", "WithMask"}),
    *(f"losses.{name}" for name in built_in(losses.Loss) - {"FunctionLoss"}),
    *(f"metrics.{case[0]}" for case in METRICS),
    *(f"optimizers.{name}" for name in built_in(optimizers.Optimizer)),
    *(f"initializers.{name}" for name in built_in(potatolemon.initializers.Initializer)),
    *(f"regularizers.{name}" for name in ("L1", "L2", "L1L2")),
    *(f"Sequential.{name}" for name in ("compile", "fit", "evaluate", "predict", "train_on_batch")),
]


def spelling(default):
    """Ignore case, and the difference between 2 and (2, 2)."""
    return default.lower() if isinstance(default, str) else set(np.ravel(default))


NOT_IN_KERAS = {"layers.PositionEmbedding", "layers.TableVectorization"}


@pytest.mark.parametrize("path", sorted(set(SIGNATURES) - NOT_IN_KERAS))
def test_arguments_mean_what_they_do_in_keras(path):
    """An argument that both take by position has the same name and default."""
    owner, name = path.split(".")
    ours, theirs = (getattr(getattr(lib, owner), name) for lib in (potatolemon, keras))
    if inspect.isclass(ours):
        ours, theirs = ours.__init__, theirs.__init__
    ours, theirs = (
        [p for p in inspect.signature(f).parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
        for f in (ours, theirs)
    )
    for our, their in zip(ours[1:], theirs[1:]):
        assert our.name == their.name
        exact = our.name == "num_thresholds"  # we use every threshold unless told otherwise
        if their.default not in (their.empty, None) and our.name != "name" and not exact:
            assert spelling(our.default) == spelling(their.default), our.name

"""The three neurons."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from potatolemon import (
    Input,
    McCullochPitts,
    Model,
    Perceptron,
    SigmoidNeuron,
    datasets,
    layers,
    optimizers,
    sigmoid,
)

PAIRS = [[0, 0], [0, 1], [1, 0], [1, 1]]
AND, XOR, XNOR = (0, 0, 0, 1), (0, 1, 1, 0), (1, 0, 0, 1)
SEPARABLE = [table for table in itertools.product((0, 1), repeat=4) if table not in (XOR, XNOR)]


@pytest.mark.parametrize(
    ("neuron", "table"),
    [
        (McCullochPitts(2), AND),
        (McCullochPitts(1), (0, 1, 1, 1)),
        (McCullochPitts(1, inhibitory=[1]), (0, 0, 1, 0)),
        (McCullochPitts(0, inhibitory=[0, 1]), (1, 0, 0, 0)),
        (Perceptron([1, 1], -1), AND),  # a tie gives 0
    ],
)
def test_gates_set_by_hand(neuron, table):
    assert_array_equal(neuron.predict(PAIRS), table)


@pytest.mark.parametrize(
    "neuron",
    [
        McCullochPitts(2),
        McCullochPitts(1, inhibitory=[0]),
        McCullochPitts(0, inhibitory=[1]),
        Perceptron([-2, -2], 3),
        SigmoidNeuron([1, -2], 0.5),
    ],
)
@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series])
def test_a_flat_x_is_one_example_and_gives_one_number(neuron, container):
    answers = [neuron.predict(container(pair)) for pair in PAIRS]
    assert_array_equal(answers, neuron.predict(PAIRS), strict=True)


@pytest.mark.parametrize(
    "neuron", [McCullochPitts(0, inhibitory=[0]), Perceptron(-1, 0.5), SigmoidNeuron([-2e3], 1e3)]
)
def test_with_one_input_a_flat_x_is_a_list_of_examples(neuron):
    assert neuron.predict([0, 1, 1]).tolist() == [1, 0, 0]
    assert neuron.predict([0]).tolist() == [1]
    assert neuron.predict(0).tolist() == 1


def test_a_row_cut_from_a_frame_is_never_read_by_position():
    frame, neuron = pd.DataFrame(PAIRS, columns=["a", "b"]), Perceptron()
    neuron.fit(frame, ["no", "no", "yes", "yes"])
    assert neuron.predict_classes(frame[["b", "a"]]).tolist() == ["no", "no", "yes", "yes"]
    assert neuron.predict_classes([1, 0]) == "yes"
    for row in frame[["b", "a"]].iloc[1], {"b": 1, "a": 0}:
        assert neuron.predict_classes(row) == "no"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: McCullochPitts(1).predict([[0, 2]]), "0 or 1; received 2"),
        (lambda: McCullochPitts(3).predict([1, 1]), "at least 3 inputs; these examples have 2"),
        (lambda: McCullochPitts(1, [2]).predict(PAIRS), "at least 3 inputs"),
        (lambda: Perceptron().predict(PAIRS), "no weights yet"),
        (lambda: Perceptron([1, 1]).predict([1, 1, 1]), r"shape \(2,\)"),
        (lambda: Perceptron([[1, 2], [3, 4]]), "one number for each input"),
        (lambda: Perceptron().fit(PAIRS, [0, 0.5, 1, 1]), "two classes"),
        (lambda: SigmoidNeuron().fit(np.ones((4, 2, 2)), AND), "flat examples"),
        (lambda: SigmoidNeuron().fit(PAIRS, AND, "categorical_crossentropy"), "yes or no"),
        (lambda: Perceptron().fit([1e300, 2], [1, 0], learning_rate=1e300), "diverged"),
        (lambda: SigmoidNeuron().fit([1e300, 2], [0, 1], learning_rate=1e300), "diverged"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_threshold_is_minus_the_bias():
    assert Perceptron([1], -50).threshold == 50


@pytest.mark.parametrize("table", SEPARABLE)
def test_the_perceptron_learns_every_separable_truth_table(table):
    perceptron = Perceptron()
    assert perceptron.fit(PAIRS, table).stopped_by == "zero loss"
    assert_array_equal(perceptron.predict(PAIRS), table)


@pytest.mark.parametrize("table", [XOR, XNOR])
def test_the_perceptron_says_when_it_cannot_converge(table):
    with pytest.warns(RuntimeWarning, match="linearly separable") as caught:
        assert Perceptron().fit(PAIRS, table, epochs=50).stopped_by == "epochs"
    assert caught[0].filename == __file__


def test_the_perceptron_follows_its_rule():
    x, y = datasets.blobs(40, noise=0.5, seed=0)
    path = Perceptron([1, 1], 3).fit(x, y, learning_rate=0.05)
    w, b = np.ones(2), 3
    for weights, bias in zip(path.weights, path.bias):
        assert_allclose([*weights, bias], [*w, b], atol=1e-12)
        for row, target in zip(x, y):
            change = 0.05 * (target - (w @ row + b > 0))
            w, b = w + change * row, b + change
    assert len(path.loss) > 2


@pytest.mark.filterwarnings("ignore:The perceptron did not converge")
@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("inputs", [1, 3, 20])
@pytest.mark.parametrize("grid", [None, 1, 0.1])  # whole numbers tie, and tenths nearly tie
def test_the_perceptron_matches_the_row_by_row_rule_to_the_bit(noise, inputs, grid):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, inputs))
    x = x if grid is None else np.rint(x) * grid
    y = ((x @ rng.normal(size=inputs) > 0) ^ (rng.random(1000) < noise)).astype(int)
    path = Perceptron().fit(x, y, learning_rate=0.1, epochs=4)
    w, b = np.zeros(inputs), 0.0
    for weights, bias in zip(path.weights, path.bias):
        assert [*weights, bias] == [*w, b]
        for row, target in zip(x, y):
            change = 0.1 * (target - (row.dot(w) + b > 0))
            w, b = w + change * row, b + change
    assert len(path.loss) > 1


@pytest.mark.parametrize("loss", ["binary_crossentropy", "mse"])
@pytest.mark.parametrize("batch_size", [None, 7])
def test_the_sigmoid_neuron_matches_a_dense_layer_step_for_step(loss, batch_size):
    x, y = datasets.blobs(30, noise=1, seed=0)
    path = SigmoidNeuron([0.5, -1], 0.2).fit(x, y, loss, 0.5, epochs=10, batch_size=batch_size)
    model = Model([Input((2,)), layers.Dense(1, "sigmoid")], dtype="float64")
    model.set_weights([[[0.5], [-1]], [0.2]])
    model.compile(optimizers.SGD(0.5), loss)
    assert len(path.loss) == 11
    for w, b, value in zip(path.weights, path.bias, path.loss):
        assert_allclose(np.append(*model.get_weights()), [*w, b], rtol=1e-12)
        assert_allclose(model.evaluate(x, y, verbose=0), value, rtol=1e-12)
        model.fit(x, y, batch_size or len(x), shuffle=False, verbose=0)


def test_the_path_says_what_stopped_it():
    assert SigmoidNeuron().fit(PAIRS, AND, epochs=3).stopped_by == "epochs"
    assert SigmoidNeuron().fit([1, 2], [0.5, 0.5], "mse").stopped_by == "zero loss"
    neuron = SigmoidNeuron()
    path = neuron.fit(PAIRS, AND, learning_rate=1, tolerance=0.1)
    assert path.stopped_by == "tolerance"
    assert path.loss[-1] < 0.1 <= path.loss[-2]
    assert [*path.weights[-1], path.bias[-1]] == [*neuron.weights, neuron.bias]
    assert neuron.weights.dtype == np.float64


def test_scores():
    neuron, x = SigmoidNeuron([1]), np.array([-1, 0.5, 2])
    assert neuron.accuracy(x, [0, 0, 1]) == pytest.approx(2 / 3)
    assert neuron.accuracy(x, [0, 0, 1], threshold=0.7) == 1
    assert neuron.predict_classes(x, threshold=0.7).tolist() == [0, 0, 1]
    assert neuron.rmse(x, sigmoid(x) + np.array([0.3, 0, 0])) == pytest.approx(0.3 / 3**0.5)

"""Three generations of the single neuron: set by hand, taught by mistakes, taught by descent."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from potatolemon import losses, metrics
from potatolemon.activations import sigmoid, step
from potatolemon.data.containers import as_array, column_names, is_named_row
from potatolemon.data.features import conform
from potatolemon.data.reader import Reader, one_outlet
from potatolemon.data.schema import Inlet, Schema
from potatolemon.data.table import Table
from potatolemon.data.targets import decide
from potatolemon.neuron.rule import PerceptronRule
from potatolemon.neuron.weighted import weight_gradients, weighted_sum
from potatolemon.support.arguments import number, strict, whole
from potatolemon.support.arrays import Array, all_finite


def _is_one_example(x: Any, inputs: float) -> bool:
    """A flat `x` is one example, unless the neuron has one input: then it is a list of them."""
    if np.isscalar(x):
        return True
    return inputs > 1 and column_names(x) is None and as_array(x, "x").ndim == 1


class McCullochPitts:
    """Fires if at least `threshold` binary inputs are on, and none at an `inhibitory` position."""

    def __init__(self, threshold: float, inhibitory: Sequence[int] = ()) -> None:
        self.threshold = number("threshold", threshold)
        self.inhibitory = [whole("An inhibitory position", i, 0) for i in inhibitory]

    def predict(self, x: ArrayLike) -> Array:
        """Return 0 or 1 for each row, or for one flat example.

        If a single input is enough for the neuron to fire, a flat `x` is a list of examples.
        """
        last_inhibitory = max(self.inhibitory, default=0)
        needed = max(self.threshold + len(set(self.inhibitory)), last_inhibitory + 1)
        one = _is_one_example(x, needed)
        table = Table([x] if one else x, "x", np.float64)
        on = conform(table, (None,)).checked().take(slice(None))
        if ((on != 0) & (on != 1)).any():
            raise ValueError(f"Inputs must be 0 or 1; received {on[(on != 0) & (on != 1)][0]:g}.")
        if needed > on.shape[1]:
            raise ValueError(
                f"With threshold={self.threshold:g} and inhibitory={self.inhibitory}, the neuron "
                f"needs at least {needed:g} inputs; these examples have {on.shape[1]}."
            )
        vetoed = on[:, self.inhibitory].any(axis=1)
        fires: Array = ((on.sum(axis=1) >= self.threshold) & ~vetoed).astype(np.float64)
        return fires[0] if one else fires


class Path(NamedTuple):
    """Where training went: entry 0 is the start, and entry `i` follows epoch `i`."""

    weights: Array
    bias: Array
    loss: Array
    stopped_by: Literal["zero loss", "tolerance", "epochs"]


class _LearningNeuron(ABC):
    """Weights, a bias, and the one loop that trains both kinds of neuron."""

    def __init__(self, weights: ArrayLike | None = None, bias: float = 0.0) -> None:
        self.weights: Array | None = None
        if weights is not None:
            table = Table(np.atleast_1d(weights), "weights", np.float64)
            if table.size != max(table.shape):
                raise ValueError(
                    f"weights must have one number for each input; received shape {table.shape}."
                )
            self.weights = table.checked().take(slice(None)).flatten()
        self.bias = number("bias", bias)
        self.schema = Schema()

    @abstractmethod
    def activate(self, z: Array) -> Array: ...

    def predict(self, x: ArrayLike) -> Array:
        """Return the output for each row, or for one flat example.

        With one weight, a flat `x` is a list of examples.
        """
        if self.weights is None:
            raise ValueError("This neuron has no weights yet. Pass weights=, or call fit.")
        w, columns = np.reshape(self.weights, (-1, 1)), self.schema.columns
        one = is_named_row(x, columns) or _is_one_example(x, len(w))
        table = conform(Table([x] if one else x, "x", np.float64, columns), (len(w),))
        z = [weighted_sum(block, w, np.array([self.bias])) for block in table.blocks()]
        a = self.activate(np.concatenate(z)[:, 0])
        return a[0] if one else a

    def predict_classes(self, x: ArrayLike, threshold: float = 0.5) -> Array:
        """Return one of the two labels that `fit` was given for each row."""
        ids = decide(self.predict(x)[..., None], "binary", number("threshold", threshold, 0, 1))
        classes = self.schema.task.classes
        return ids if classes is None else classes[ids]

    def accuracy(self, x: ArrayLike, y: ArrayLike, threshold: float = 0.5) -> float:
        """Return the share of rows that `predict_classes` gets right."""
        return metrics.BinaryAccuracy(threshold=threshold)(self._read(x, y)[1], self.predict(x))

    def _read(self, x: ArrayLike, y: ArrayLike, fit: bool = False) -> tuple[Array, Array, Schema]:
        inputs = None if self.weights is None else (np.size(self.weights),)
        reader = Reader(
            replace(self.schema, inlets=(Inlet(inputs, self.schema.columns),)),
            one_outlet(_one_output, "binary"),
            np.float64,
        )
        examples = reader.examples(x, y, complete=fit)
        return examples.x.take(slice(None)), examples.y.take(slice(None)), reader.schema

    @np.errstate(all="ignore")
    def _train(
        self,
        x: Array,
        losses_at: Callable[[Array], Array],
        one_epoch: Callable[[Array], None],
        epochs: int,
        enough: float,
    ) -> Path:
        """`losses_at` scores the weighted sums. `one_epoch` changes the weights, bias last."""
        start = np.zeros(x.shape[1]) if self.weights is None else self.weights
        weights = np.append(start, self.bias).astype(np.float64)
        w, b = _as_column_and_bias(weights)
        visited = []
        for epoch in range(whole("epochs", epochs, 0) + 1):
            loss = losses_at(weighted_sum(x, w, b)).mean()
            if not (all_finite(w) and all_finite(loss)):
                raise ValueError(f"Training diverged in epoch {epoch}. Lower the learning rate.")
            visited.append((w.flatten(), b[0], loss))
            if loss == 0 or loss < enough or epoch == epochs:
                break
            one_epoch(weights)
        self.weights, self.bias = w[:, 0], float(b[0])
        trail, biases, history = map(np.array, zip(*visited))
        stopped_by: Any = "zero loss" if loss == 0 else "tolerance" if loss < enough else "epochs"
        return Path(trail, biases, history, stopped_by)


def _as_column_and_bias(weights: Array) -> tuple[Array, Array]:
    return weights[:-1, None], weights[-1:]  # views, which change with `weights`


def _one_output(example: tuple[int, ...]) -> tuple[int]:
    if len(example) != 1:
        raise ValueError(f"A neuron takes flat examples, but these have shape {example}.")
    return (1,)


class Perceptron(_LearningNeuron):
    """Outputs 1 if w·x + b > 0, and 0 otherwise."""

    def activate(self, z: Array) -> Array:
        return step.of_array(z)

    @property
    def threshold(self) -> float:
        """What w·x must exceed: −b."""
        return -self.bias

    @strict
    def fit(
        self, x: ArrayLike, y: ArrayLike, learning_rate: float = 1.0, epochs: int = 1000
    ) -> Path:
        """Apply w ← w + η(y − ŷ)x row by row, until no row is wrong. Warn if that never happens.

        The path's loss is the share of wrong rows.
        """
        x, y, schema = self._read(x, y, fit=True)
        if ((y != 0) & (y != 1)).any():
            raise ValueError("A perceptron needs two classes, but y holds probabilities.")
        rule = PerceptronRule(x, y, number("learning_rate", learning_rate, 0))
        path = self._train(x, lambda z: np.abs(step.forward(z) - y), rule.one_epoch, epochs, 0)
        self.schema = schema
        if path.stopped_by == "epochs":
            warnings.warn(
                f"The perceptron did not converge: {path.loss[-1]:.0%} of the rows are still wrong "
                f"after {epochs} epochs. The classes may not be linearly separable.",
                RuntimeWarning,
                stacklevel=3,
            )
        return path


class SigmoidNeuron(_LearningNeuron):
    """Outputs σ(w·x + b): a probability, or a regression on [0, 1]."""

    def activate(self, z: Array) -> Array:
        return sigmoid.of_array(z)

    @strict
    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        loss: Any = "binary_crossentropy",
        learning_rate: float = 0.1,
        epochs: int = 1000,
        batch_size: int | None = None,
        tolerance: float = 0.0,
    ) -> Path:
        """Descend the mean loss until it is zero, it is under `tolerance`, or `epochs` have passed.

        Batches are taken in order. By default the whole set is one batch.
        """
        loss = losses.get(loss)
        if loss.targets == "categorical":
            raise ValueError("One neuron answers yes or no. Use 'binary_crossentropy' or 'mse'.")

        def blame(y: Array, z: Array) -> tuple[Array, Array]:
            """Return each example's loss, and the `dz` of the batch."""
            if isinstance(loss, losses.BinaryCrossentropy):
                values, dz = loss.forward(y, z)  # σ(z) − y: the perceptron's rule, soft
            else:
                a = sigmoid.forward(z)
                values, da = loss.forward(y, a)
                dz = sigmoid.backward(z, a, da)
            return values, dz / len(y)

        x, y, schema = self._read(x, y, fit=True)
        rate, enough = number("learning_rate", learning_rate, 0), number("tolerance", tolerance, 0)
        batch = len(x) if batch_size is None else whole("batch_size", batch_size)

        def one_epoch(weights: Array) -> None:
            gradient = np.empty_like(weights)
            (w, b), (dw, db) = _as_column_and_bias(weights), _as_column_and_bias(gradient)
            for i in range(0, len(x), batch):
                dz = blame(y[i : i + batch], weighted_sum(x[i : i + batch], w, b))[1]
                weight_gradients(x[i : i + batch], dz, dw, db)
                weights -= rate * gradient

        path = self._train(x, lambda z: blame(y, z)[0], one_epoch, epochs, enough)
        self.schema = schema
        return path

    def rmse(self, x: ArrayLike, y: ArrayLike) -> float:
        """Return the root of the mean squared error."""
        return metrics.RootMeanSquaredError()(self._read(x, y)[1], self.predict(x))

"""Losses: one number that says how wrong the outputs are, and which way is better."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from potatolemon import activations
from potatolemon.activations import Activation
from potatolemon.data.pairs import read_pair
from potatolemon.data.reader import read_weights
from potatolemon.data.targets import Kind
from potatolemon.support import registry
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array, row_sums


class Loss(registry.Configurable):
    """Subclass this with `forward`. Its gradient is checked on first use."""

    kind = "loss"
    check_gradient = True
    targets: ClassVar[Kind] = "regression"  # or "binary" or "categorical", to be given labels

    @abstractmethod
    def forward(self, y: Array, a: Array) -> tuple[Array, Array]:
        """Return each example's loss, and the gradient of that loss with respect to `a`.

        The targets `y` and the outputs `a` have the same shape. The losses lack its last axis.
        """

    def over_batch(
        self, y: Array, a: Array, weight: Array | None, rows: int
    ) -> tuple[Array, Array]:
        """Return each row's weighted loss, and the gradient of their mean over `rows` rows."""
        losses, da = self.forward(y, a)
        count = rows
        if losses.ndim > 1:  # a loss for each step or pixel of a row
            count *= losses.size // len(losses)
            losses = losses.reshape(len(losses), -1).mean(axis=1)
        if weight is None:
            return losses, da * (1 / count)
        return losses * weight, da * (weight * (1 / count)).reshape(-1, *[1] * (da.ndim - 1))

    def read(self, y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Array, Array]:
        """Check a user's arguments and return those of `forward`."""
        return read_pair(y_true, y_pred, self.targets)

    @np.errstate(over="ignore", under="ignore")
    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Any = None) -> float:
        y, a = self.read(y_true, y_pred)
        weight = None if sample_weight is None else read_weights(sample_weight, len(y), a.dtype)
        return float(self.over_batch(y, a, weight, len(y))[0].mean())


def _mean_over_outputs(losses: Array, da: Array) -> tuple[Array, Array]:
    outputs = losses.shape[-1]
    if outputs == 1:
        return losses[..., 0], da
    return row_sums(losses)[..., 0] / outputs, da / outputs


class MeanSquaredError(Loss, aliases=("mean_squared_error", "mse")):
    """(a − y)²."""

    def forward(self, y: Array, a: Array) -> tuple[Array, Array]:
        error = a - y
        return _mean_over_outputs(error * error, error + error)


class MeanAbsoluteError(Loss, aliases=("mean_absolute_error", "mae")):
    """|a − y|, which outliers sway less."""

    def forward(self, y: Array, a: Array) -> tuple[Array, Array]:
        error = a - y
        return _mean_over_outputs(np.abs(error), np.sign(error))


class Huber(Loss):
    """½(a − y)² for errors up to `delta`, and a straight line beyond."""

    def __init__(self, delta: float = 1.0) -> None:
        self.delta = number("delta", delta, 0, zero=False)

    def forward(self, y: Array, a: Array) -> tuple[Array, Array]:
        error = a - y
        capped = np.minimum(np.maximum(error, -self.delta), self.delta)
        return _mean_over_outputs(capped * (error - 0.5 * capped), capped)


class Crossentropy(Loss):
    """−ln of the probability that the model gave to the right answer.

    `forward` takes the logits `z`, from before the loss's own activation. A probability can round
    to 0 and leave no gradient, but from the logits the loss is exact and its gradient is a − y.
    """

    activation: ClassVar[Activation]

    def __init__(self, from_logits: bool = False, *, label_smoothing: float = 0.0) -> None:
        self.from_logits = from_logits
        self.label_smoothing = number("label_smoothing", label_smoothing, 0, 1)

    @abstractmethod
    def to_logits(self, a: Array) -> tuple[Array, Array]:
        """Undo the activation, for probabilities that came without logits: `z` and dz/da."""

    def smooth(self, y: Array, classes: int) -> Array:
        share = self.label_smoothing
        return y * (1 - share) + share / classes if share else y

    def read(self, y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Array, Array]:
        y, a = read_pair(y_true, y_pred, self.targets, self.from_logits)
        if self.targets == "categorical" and a.shape[-1] == 1:
            raise ValueError("y_pred has one value a row. Use a binary cross-entropy for that.")
        return y, a if self.from_logits else self.to_logits(a)[0]


def _above_zero(a: Array) -> Array:
    floored: Array = np.maximum(a, float(np.finfo(a.dtype).tiny))
    return floored


class BinaryCrossentropy(Crossentropy):
    """For sigmoid outputs, each of which answers its own yes-or-no question."""

    targets = "binary"
    activation = activations.sigmoid

    def forward(self, y: Array, z: Array) -> tuple[Array, Array]:
        y = self.smooth(y, classes=2)
        losses = activations.softplus.forward(z) - y * z  # = −y ln a − (1 − y) ln(1 − a)
        return _mean_over_outputs(losses, self.activation.forward(z) - y)

    def to_logits(self, a: Array) -> tuple[Array, Array]:
        yes, no = _above_zero(a), _above_zero(1 - a)
        return np.log(yes) - np.log(no), 1 / (yes * no)


class CategoricalCrossentropy(Crossentropy):
    """For softmax outputs, which choose one class. Targets may be labels or one-hot rows."""

    targets = "categorical"
    activation: ClassVar[activations.Softmax] = activations.softmax

    def forward(self, y: Array, z: Array) -> tuple[Array, Array]:
        y = self.smooth(y, classes=z.shape[-1])
        a, shifted, total = self.activation.terms(z)
        losses = np.log(total) - row_sums(y * shifted)  # = −Σ y ln a, since y adds up to 1
        return losses[..., 0], a - y

    def to_logits(self, a: Array) -> tuple[Array, Array]:
        a = _above_zero(a)
        return np.log(a), 1 / a


class SparseCategoricalCrossentropy(CategoricalCrossentropy):
    """The same loss, under the name that Keras uses when the targets are labels."""


class PerExample:
    """A loss in the form of a function, which gives one value for each example."""

    def __init__(self, loss: Callable[..., Loss]) -> None:
        self.loss = loss
        self.__name__ = registry.snake_case(loss.__name__)

    @np.errstate(over="ignore", under="ignore")
    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike, **settings: Any) -> Array:
        loss = self.loss(**settings)
        return loss.forward(*loss.read(y_true, y_pred))[0]


def get(spec: Any) -> Loss:
    """Turn a name, a class or one of this module's functions into a loss."""
    return Loss.resolve(spec.loss if isinstance(spec, PerExample) else spec)


mean_squared_error = mse = PerExample(MeanSquaredError)
mean_absolute_error = mae = PerExample(MeanAbsoluteError)
huber = PerExample(Huber)
binary_crossentropy = PerExample(BinaryCrossentropy)
categorical_crossentropy = PerExample(CategoricalCrossentropy)
sparse_categorical_crossentropy = PerExample(SparseCategoricalCrossentropy)

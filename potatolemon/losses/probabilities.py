"""Finding the logits for a cross-entropy, whatever the model ends in."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from potatolemon.activations import Activation
from potatolemon.autodiff.tape import Tracked
from potatolemon.losses.base import Loss
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array

_SLACK = 1e-3  # how far rounding may take a probability past 1


class OnLogits(Loss):
    """The base class of `Crossentropy`: its settings, and the way back from probabilities."""

    activation: ClassVar[Activation]

    def __init__(self, from_logits: bool = False, *, label_smoothing: float = 0.0) -> None:
        self.from_logits = from_logits
        self.label_smoothing = number("label_smoothing", label_smoothing, 0, 1)

    @abstractmethod
    def forward(self, y: Array, z: Array) -> tuple[Array, Array]: ...

    def to_logits(self, a: Any) -> Any:
        """Undo the activation, for probabilities that came without their logits."""
        least = float(np.finfo(a.dtype).tiny)
        z = np.log(a + (a < least) * np.asarray(least, a.dtype))
        if self.targets == "binary":
            z = z - np.log(1 - a + (a >= 1) * np.asarray(least, a.dtype))
        return z

    def recover_logits(self, a: Tracked) -> Tracked:
        """Return the logits of outputs that did not come straight from this loss's activation."""
        if self.targets == "categorical" and a.shape[-1] == 1:
            raise ValueError("y_pred has one value a row. Use a binary cross-entropy for that.")
        if self.from_logits:
            if type(a.activation) is type(self.activation):
                raise ValueError(
                    f"The outputs come from {a.activation.label!r}, which gives probabilities, but "
                    "the loss has from_logits=True. Drop from_logits, or drop the activation."
                )
            return a
        values = a.value
        if type(values) is np.ndarray and (values.min() < 0 or values.max() > 1 + _SLACK):
            raise ValueError(
                f"A cross-entropy needs probabilities, but the outputs run from {values.min():g} "
                f"to {values.max():g}. End in activation={self.activation.label!r}, or pass "
                f"losses.{type(self).__name__}(from_logits=True)."
            )
        logits: Tracked = self.to_logits(np.where(a > 1, 1, a))
        return logits

"""Focal losses: a cross-entropy times (1 − p)ᵞ, where p is the right answer's probability.

Examples that are already right then count for little, however many there are.
"""

from typing import Any

import numpy as np

from potatolemon.losses.base import mean_over_outputs
from potatolemon.losses.crossentropy import BinaryCrossentropy, CategoricalCrossentropy
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array, in_shape_of
from potatolemon.support.shortcuts import row_sums


def _above_zero(values: Array) -> Array:
    """Keep 0 / 0 out of the slope of an answer that is exactly right."""
    floored: Array = np.maximum(values, float(np.finfo(values.dtype).tiny))
    return floored


class BinaryFocalCrossentropy(BinaryCrossentropy):
    """For sigmoid outputs. `apply_class_balancing` weighs a yes by `alpha`, a no by 1 − that."""

    def __init__(
        self,
        apply_class_balancing: bool = False,
        alpha: float = 0.25,
        gamma: float = 2.0,
        from_logits: bool = False,
        *,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(from_logits, label_smoothing=label_smoothing)
        self.apply_class_balancing = apply_class_balancing
        self.alpha, self.gamma = number("alpha", alpha, 0, 1, zero=False), number("gamma", gamma, 0)
        if alpha != 0.25 and not apply_class_balancing:
            raise ValueError(f"alpha={alpha} has no effect without apply_class_balancing=True.")

    def forward(self, y: Array, z: Array) -> tuple[Array, Array]:
        plain, d_plain = super().forward(y[..., None], z[..., None])  # of each output on its own
        y, yes, no = self.smooth(y, 2), self.activation.forward(z), self.activation.forward(-z)
        miss = _above_zero(y * no + (1 - y) * yes)  # 1 − p
        d_miss = (1 - 2 * y) * yes * no
        weight = miss**self.gamma
        if self.apply_class_balancing:
            weight = weight * (y * self.alpha + (1 - y) * (1 - self.alpha))
        dz = weight * (d_plain[..., 0] + self.gamma * plain * (d_miss / miss))
        return mean_over_outputs(weight * plain, dz)


class CategoricalFocalCrossentropy(CategoricalCrossentropy):
    """For softmax outputs. `alpha` scales the loss; as a list, it has a weight for each output."""

    def __init__(
        self,
        alpha: Any = 0.25,
        gamma: float = 2.0,
        from_logits: bool = False,
        *,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(from_logits, label_smoothing=label_smoothing)
        self.gamma = number("gamma", gamma, 0)
        self.alpha: Any = (
            [number("Each alpha", one, 0) for one in alpha]
            if isinstance(alpha, list | tuple | np.ndarray)
            else number("alpha", alpha, 0, zero=False)
        )

    def focus(self, plain: Array) -> tuple[Array, Array]:
        """From a plain loss, −ln p, return the focal one and its slope with respect to that."""
        miss = _above_zero(-np.expm1(-plain))  # 1 − p
        weight = np.asarray(self.alpha, plain.dtype) * miss**self.gamma
        return weight * plain, weight * (1 + self.gamma * (1 - miss) * (plain / miss))

    def forward(self, y: Array, z: Array) -> tuple[Array, Array]:
        if np.shape(self.alpha) not in ((), z.shape[-1:]):
            raise ValueError(f"alpha has {len(self.alpha)} weights, for {z.shape[-1]} outputs.")
        if y.ndim < z.ndim and not (self.label_smoothing or np.ndim(self.alpha)):
            plain, dz = super().forward(y, z)  # class ids: only the right class has a term
            losses, slope = self.focus(plain)
            return losses, slope[..., None] * dz
        y = self.smooth(in_shape_of(z, y), classes=z.shape[-1])
        a, top, total = self.activation.terms(z)
        losses, slopes = self.focus(np.log(total) + (top - z))
        pull = y * slopes
        return row_sums(y * losses)[..., 0], a * row_sums(pull) - pull

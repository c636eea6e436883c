"""Adam, the update rule that most networks learn with."""

from typing import Any

import numpy as np

from potatolemon.optimizers.base import Optimizer
from potatolemon.optimizers.settings import Rate, State
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array


class Adam(Optimizer):
    """Momentum and RMSprop together: step along the mean gradient, divided by its typical size."""

    elementwise = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, **options)
        self.beta_1, self.beta_2 = number("beta_1", beta_1, 0, 1), number("beta_2", beta_2, 0, 1)
        self.epsilon = number("epsilon", epsilon, 0, zero=False)

    def slots(self) -> dict[str, float]:
        return {"mean": 0.0, "mean_square": 0.0}

    def update(self, w: Array, dw: Array, state: State, rate: float, t: int) -> None:
        m, v, beta_1, beta_2 = state["mean"], state["mean_square"], self.beta_1, self.beta_2
        # Both means start at 0, so they are too small in the first steps. This corrects that.
        rate = rate * (1 - beta_2**t) ** 0.5 / (1 - beta_1**t)
        # Writing results over `dw`, once it has been used, saves making new arrays.
        m *= beta_1
        m += (1 - beta_1) * dw  # m ← β₁·m + (1 − β₁)·dw
        v *= beta_2
        v += np.multiply(1 - beta_2, np.square(dw, dw), dw)  # v ← β₂·v + (1 − β₂)·dw²
        size = np.sqrt(v, dw)
        size += self.epsilon
        w -= np.multiply(rate, np.divide(m, size, dw), dw)  # w ← w − rate·m / (√v + ε)

"""The update rules. Each works in place, with `dw` as its scratch space."""

from typing import Any

import numpy as np

from potatolemon.optimizers.base import Optimizer, Rate, State
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array


class SGD(Optimizer):
    """Gradient descent: w ← w − rate·dw.

    With momentum, u ← momentum·u − rate·dw and w ← w + u. Nesterov's form looks one step ahead.
    """

    elementwise = True

    def __init__(
        self,
        learning_rate: Rate = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, **options)
        self.momentum, self.nesterov = number("momentum", momentum, 0, 1), nesterov

    def slots(self) -> dict[str, float]:
        return {"velocity": 0.0} if self.momentum else {}

    def update(self, w: Array, dw: Array, state: State, rate: float, t: int) -> None:
        dw *= rate
        if not self.momentum:
            w -= dw
            return
        u = state["velocity"]
        u *= self.momentum
        u -= dw
        w += self.momentum * u - dw if self.nesterov else u


class Adagrad(Optimizer):
    """Weights that have had large gradients slow down: v ← v + dw², w ← w − rate·dw / √(v + ε)."""

    elementwise = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float = 1e-7,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, **options)
        self.initial_accumulator_value = number(
            "initial_accumulator_value", initial_accumulator_value, 0
        )
        self.epsilon = number("epsilon", epsilon, 0, zero=False)

    def slots(self) -> dict[str, float]:
        return {"squares": self.initial_accumulator_value}

    def update(self, w: Array, dw: Array, state: State, rate: float, t: int) -> None:
        v = state["squares"]
        v += np.square(dw)
        w -= _scaled_step(dw, v, rate, self.epsilon)


def _scaled_step(dw: Array, v: Array, rate: float, epsilon: float) -> Array:
    root = v + epsilon
    dw /= np.sqrt(root, out=root)
    dw *= rate
    return dw


class RMSprop(Optimizer, aliases=("rmsprop",)):
    """Adagrad that forgets: v ← ρ·v + (1 − ρ)·dw², w ← w − rate·dw / √(v + ε)."""

    elementwise = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        rho: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-7,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, **options)
        self.rho, self.momentum = number("rho", rho, 0, 1), number("momentum", momentum, 0, 1)
        self.epsilon = number("epsilon", epsilon, 0, zero=False)

    def slots(self) -> dict[str, float]:
        return {"squares": 0.0, "velocity": 0.0} if self.momentum else {"squares": 0.0}

    def update(self, w: Array, dw: Array, state: State, rate: float, t: int) -> None:
        v = state["squares"]
        v *= self.rho
        v += (1 - self.rho) * np.square(dw)
        step = _scaled_step(dw, v, rate, self.epsilon)
        if self.momentum:
            u = state["velocity"]
            u *= self.momentum
            u += step
            step = u
        w -= step


class Adam(Optimizer):
    """Momentum and RMSprop together: w ← w − rate·mean(dw) / (√mean(dw²) + ε).

    Both means favour recent steps. They are kept as the fading sums m ← β₁·m + dw and
    v ← β₂·v + dw², and the division that makes them means is folded into the rate.
    """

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
        return {"gradients": 0.0, "squares": 0.0}

    def update(self, w: Array, dw: Array, state: State, rate: float, t: int) -> None:
        m, v, beta_1, beta_2 = state["gradients"], state["squares"], self.beta_1, self.beta_2
        m *= beta_1
        m += dw
        v *= beta_2
        v += np.square(dw, dw)
        # 1 + β + β² + … over t steps: the total weight that each sum has given out.
        m_total, v_total = (1 - beta_1**t) / (1 - beta_1), (1 - beta_2**t) / (1 - beta_2)
        step = np.sqrt(v, dw)
        step += self.epsilon / (1 - beta_2) ** 0.5
        np.divide(m, step, step)
        step *= rate * v_total**0.5 / m_total
        w -= step


class AdamW(Adam, aliases=("adamw",)):
    """Adam, with weight decay on by default."""

    def __init__(
        self, learning_rate: Rate = 0.001, weight_decay: float = 0.004, **options: Any
    ) -> None:
        super().__init__(learning_rate, weight_decay=weight_decay, **options)

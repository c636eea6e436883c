"""The other update rules. Each works in place, with `dw` as its scratch space."""

from typing import Any

import numpy as np

from potatolemon.optimizers.adam import Adam
from potatolemon.optimizers.base import Optimizer
from potatolemon.optimizers.settings import Rate, State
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


class AdamW(Adam, aliases=("adamw",)):
    """Adam, with weight decay on by default."""

    def __init__(
        self, learning_rate: Rate = 0.001, weight_decay: float = 0.004, **options: Any
    ) -> None:
        super().__init__(learning_rate, weight_decay=weight_decay, **options)

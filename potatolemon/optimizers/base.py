"""What all optimizers do with a gradient, before their own rule takes over."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from potatolemon.autodiff.checks import clock
from potatolemon.autodiff.following import this_thread
from potatolemon.autodiff.variable import Variable
from potatolemon.optimizers.settings import FLUSH_STEPS, DivergenceError, Settings, State
from potatolemon.support import registry
from potatolemon.support.arrays import Array, all_finite


class Optimizer(Settings, registry.Configurable):
    """Subclass this with `update`, and with `slots` if it keeps something for each weight."""

    kind = "optimizer"

    @abstractmethod
    def update(self, w: Array, dw: Array, state: State, rate: float, t: int) -> None:
        """Take step number `t`, counted from 1. Change `w` and `state` in place, and `dw` if handy."""

    def apply(self, gradients: Sequence[Any], variables: Sequence[Variable]) -> None:
        """Take one step. Every call must be for the same variables."""
        # All the weights lie in one array, so that a rule is a few long operations.
        packed = (
            self.packed if self.packed and self.packed.holds(variables) else self.pack(variables)
        )
        for variable, gradient, dw in zip(variables, gradients, packed.gradients, strict=True):
            fits = type(gradient) is type(dw) and gradient.shape == dw.shape
            dw[...] = gradient if fits else self.unusual(gradient, variable)
            variable.changed = clock.time + 1
        clock.time += 1
        if not (this_thread.context or all_finite(packed.dw)):  # `fit` looks at the loss instead
            raise DivergenceError("A gradient is not finite, so no step was taken.")
        self.clip(packed)
        rate, t = self.next_step()
        if self.weight_decay:
            packed.w -= packed.w * (rate * self.weight_decay)  # 1 − 10⁻⁷ would round in float32
        for w, dw, state in packed.blocks:
            self.update(w, dw, state, rate, t)

    def apply_gradients(self, pairs: Iterable[tuple[Any, Variable]]) -> None:
        """`apply`, for pairs of a gradient and its variable."""
        pairs = list(pairs)
        self.apply([gradient for gradient, _ in pairs], [variable for _, variable in pairs])

    def next_step(self) -> tuple[float, int]:
        """Count a step, and return its learning rate and its number."""
        done = self.iterations
        if done and done % FLUSH_STEPS == 0:
            self.flush()
        rate = self.rates(done, 1)[0]
        self.state["iterations"][()] = done + 1
        return rate, done + 1

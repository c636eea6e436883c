"""What all optimizers do with a gradient, before their own rule takes over."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from potatolemon.autodiff.checks import clock
from potatolemon.autodiff.thread import this_thread
from potatolemon.autodiff.variable import Variable
from potatolemon.optimizers.packing import Packed
from potatolemon.optimizers.settings import FLUSH_STEPS, DivergenceError, Settings, State
from potatolemon.support import registry
from potatolemon.support.arrays import Array, all_finite


class Optimizer(Settings, registry.Configurable):
    """Subclass this with `update`, and with `slots` if it keeps something for each weight."""

    kind = "optimizer"

    @abstractmethod
    def update(self, w: Array, dw: Array, state: State, rate: float, t: int) -> None:
        """Take step number `t`, counted from 1. Change `w` and `state` in place, perhaps `dw`."""

    def apply(self, gradients: Sequence[Any], variables: Sequence[Variable]) -> None:
        """Take one step. Every call must be for the same variables."""
        # All the weights lie in one array, so that a rule is a few long operations.
        packed = self.packed
        if not (packed and packed.holds(variables)):
            packed = self.pack(variables)
        for variable, gradient, dw in zip(variables, gradients, packed.gradients, strict=True):
            fits = type(gradient) is type(dw) and gradient.shape == dw.shape
            dw[...] = gradient if fits else self.checked_gradient(gradient, variable)
        rate, t = self.before_update(packed)
        for w, dw, state in packed.blocks:
            self.update(w, dw, state, rate, t)

    def before_update(self, packed: Packed) -> tuple[float, int]:
        """Clip the gradient and decay the weights. Return the step's learning rate and number."""
        if not (this_thread.context or all_finite(packed.dw)):  # `fit` looks at the loss instead
            raise DivergenceError("A gradient is not finite, so no step was taken.")
        clock.time += 1  # which tells an older tape that its record is out of date
        for variable in self.variables:
            variable.changed = clock.time
        if self.clipvalue or self.clipnorm or self.global_clipnorm:
            self.clip(packed)
        rate, t = self.next_step()
        for w in self.decaying(packed) if self.weight_decay else ():
            w -= w * (rate * (self.weight_decay or 0))  # as a factor, 1 − 10⁻⁷ would round
        return rate, t

    def next_step(self) -> tuple[float, int]:
        """Count a step, and return its learning rate and its number."""
        counter, rate = self.state["iterations"], self.schedule
        done = int(counter)
        if done % FLUSH_STEPS == 0 and done:
            self.flush()
        counter[()] = done + 1
        return rate if isinstance(rate, float) else self.rates(done, 1)[0], done + 1

"""One step of training: forward, loss, backward, update.

It uses plain NumPy operations and never branches on an array's values, so `jit` can record it.
"""

from numpy.random import Generator

from potatolemon.layers import chain
from potatolemon.layers.base import Context
from potatolemon.support.arrays import Array
from potatolemon.training.objective import Objective
from potatolemon.training.packing import Packed
from potatolemon.training.update import Update


class Step:
    def __init__(self, objective: Objective, packed: Packed, update: Update) -> None:
        self.stages, self.loss = objective.stages, objective.loss
        self.packed, self.update = packed, update

    def __call__(
        self, x: Array, y: Array, weight: Array | None, rate: float, t: int, rng: Generator
    ) -> tuple[Array, Array]:
        """Learn from one batch. Return each row's loss and output, from before the update."""
        losses, output = self.differentiate(x, y, weight, rng)
        for regularizer, w, dw in self.packed.regularized:
            penalty, d_penalty = regularizer.forward(w)
            losses = losses + penalty
            dw += d_penalty
        self.update(rate, t)
        return losses, output

    def differentiate(
        self, x: Array, y: Array, weight: Array | None, rng: Generator
    ) -> tuple[Array, Array]:
        """Fill in the gradient of the batch's loss for every weight."""
        gradients, context = self.packed.gradients, Context(True, rng)
        tape: chain.Tape = []
        output = chain.forward(self.stages, x, context, tape)
        losses, d_output = self.loss.over_batch(y, output, weight, len(x))
        chain.backward(tape, d_output, gradients.by_stage)
        for total, other_use in gradients.shared:
            total += other_use
        return losses, output

    def arrays(self) -> list[Array]:
        """List every array that a step changes in place, and every view of one that it holds."""
        return self.packed.arrays() + self.update.arrays()

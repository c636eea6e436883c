"""Steps in a row, over one chunk of batches."""

import numpy as np
from numpy.random import Generator

from potatolemon.data.examples import Chunk
from potatolemon.support.arrays import Array
from potatolemon.training.step import Step


class Loop:
    def __init__(self, step: Step) -> None:
        self.step = step

    def __call__(
        self, chunk: Chunk, rates: list[float], first_t: int, rng: Generator
    ) -> tuple[Array, Array]:
        """Take a step on each batch, and return the losses and outputs of all the rows."""
        x, y, weight, size, *_ = chunk
        results, iterations = [], self.step.update.optimizer.state["iterations"]
        for i, rate in enumerate(rates):
            rows = slice(i * size, (i + 1) * size)
            batch_weight = None if weight is None else weight[rows]
            results.append(self.step(x[rows], y[rows], batch_weight, rate, first_t + i, rng))
            iterations[()] = first_t + i
        losses, outputs = zip(*results)
        return np.concatenate(losses), np.concatenate(outputs)

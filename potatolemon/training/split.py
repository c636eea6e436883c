"""A convnet's step on all cores: the batch is cut into pieces, and their gradients are added.

Pieces also stay in the processor's cache, where a whole batch of images does not.
"""

import functools
from typing import Any

import numpy as np
from numpy.random import Generator

from potatolemon.layers import Activation, BatchNormalization, chain
from potatolemon.layers.base import Context
from potatolemon.support import parallel
from potatolemon.support.arrays import Array
from potatolemon.training import inference
from potatolemon.training.objective import Objective
from potatolemon.training.packing import Packed
from potatolemon.training.step import Step
from potatolemon.training.update import Update

_PIECE = 1 << 20  # values in a piece: with smaller ones, threads queue for Python's lock
_FEWEST_ROWS = 8
_MOST_PIECES = 32
_NOTHING = Activation(None)  # takes the place of a layer that has already run


class SplitStep(Step):
    def __init__(self, objective: Objective, packed: Packed, update: Update) -> None:
        super().__init__(objective, packed, update)
        self.buffers = [packed.gradients]

    def __call__(
        self, x: Array, y: Array, weight: Array | None, rate: float, t: int, rng: Generator
    ) -> tuple[Array, Array]:
        with parallel.team() as self.team:
            return super().__call__(x, y, weight, rate, t, rng)

    def pieces(self, shape: tuple[int, ...]) -> list[slice]:
        """Cut a batch by its shape alone, so that every machine adds up the same pieces."""
        rows, values = shape[0], shape[0] * inference.width(self.stages, shape[1:])
        wanted = max(values // _PIECE, 2 if values > inference.PIECE else 1)
        affordable = max(2, values // (2 * self.packed.flat.size))  # each has its own gradients
        count = max(1, min(wanted, affordable, rows // _FEWEST_ROWS, _MOST_PIECES))
        return parallel.cut(rows, 1 << (count.bit_length() - 1))  # a power of 2 shares out evenly

    def differentiate(
        self, x: Array, y: Array, weight: Array | None, rng: Generator
    ) -> tuple[Array, Array]:
        pieces = self.pieces(x.shape)
        x = x[inference.used_part(self.stages, x.shape[1:])]
        if len(pieces) == 1:
            return super().differentiate(x, y, weight, rng)
        self.buffers += [self.packed.new_gradients() for _ in pieces[len(self.buffers) :]]
        buffers, seeds = self.buffers[: len(pieces)], rng.integers(2**63, size=len(pieces))
        contexts = [Context(True, np.random.default_rng(seed)) for seed in seeds]
        tapes: list[chain.Tape] = [[] for _ in pieces]
        values, each = [x[rows] for rows in pieces], self.team.map

        # Batch normalization needs all the pieces at once. Elsewhere, each runs alone.
        runs: list[tuple[int, Any]] = []
        alone: list[chain.Stage] = []
        for layer, activation in self.stages:
            if type(layer) is BatchNormalization:
                values = each(functools.partial(chain.forward, alone), values, contexts, tapes)
                values, backward = layer.forward_in_pieces(values, contexts[0], each)
                runs.append((len(alone), backward))
                layer, alone = _NOTHING, []
            alone.append((layer, activation))
        output = np.concatenate(
            each(functools.partial(chain.forward, alone), values, contexts, tapes)
        )
        losses, d_output = self.loss.over_batch(y, output, weight, len(x))

        values, done = [d_output[rows] for rows in pieces], 0
        for count, backward in reversed([(0, None), *runs, (len(alone), None)]):
            if backward and done <= len(buffers[0].by_stage):
                values = backward(values, buffers[0].by_stage[done - 1])
            places = [buffer.by_stage[done : done + count] for buffer in buffers]
            values, done = each(chain.backward, tapes, values, places), done + count
        for buffer in buffers:
            for total, other_use in buffer.shared:
                total += other_use
        for buffer in buffers[1:]:
            buffers[0].flat += buffer.flat
        return losses, output

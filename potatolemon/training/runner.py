"""One pass over the data, a chunk of steps at a time, with a look at the loss after each."""

import math
from typing import Any

import numpy as np

from potatolemon.data.examples import Chunk, Examples
from potatolemon.data.streams import Dataset
from potatolemon.data.table import BLOCK
from potatolemon.layers.stack import Stack
from potatolemon.support.interrupts import HeldInterrupt
from potatolemon.training.loop import Loop
from potatolemon.training.rollback import DivergenceError, Rollback
from potatolemon.training.scoring import Scoreboard
from potatolemon.training.step import Step

_CHUNK_STEPS = 100  # of one pass, between looks at the loss and at the user
_FLUSH_STEPS = 200  # a chunk later than this is still soon enough for `Optimizer.flush`
_CHUNK_WORK = 10**10  # weights times rows: a fraction of a second, so Ctrl-C is soon heard


class Watcher:
    """Whoever follows a pass over the data. This one wants every batch, and does nothing."""

    every_batch = True

    def before_chunk(self, done: int) -> None:
        """Hear that `done` steps have been taken, and that more will follow."""

    def after_chunk(self, done: int, steps: int, board: Scoreboard) -> bool:
        """Hear of the latest `steps`, and say whether to stop."""
        return False


class Runner:
    def __init__(self, network: Stack, step: Step, jit: bool) -> None:
        self.network, self.step, self.optimizer = network, step, step.update.optimizer
        self.plain = Loop(step)
        self.compiled: Any = None
        if jit:
            with HeldInterrupt():  # or numba could be left half imported
                from potatolemon.training.compiled import CompiledLoop

            self.compiled = CompiledLoop(step)
        self.most_rows = _CHUNK_WORK // step.packed.flat.size

    def guarded(self, where: str) -> Rollback:
        return Rollback(self.step.packed.changing(), self.optimizer, self.network.rng, where)

    def learn(
        self, data: Dataset, batch_size: int, shuffle: bool, board: Scoreboard, watcher: Watcher
    ) -> None:
        """Take one pass over the data."""
        loop, most = self.compiled or self.plain, min(_CHUNK_STEPS, self.most_rows // batch_size)
        if watcher.every_batch:  # anything may change between steps, so no recording would last
            loop, most = self.plain, 1
        rng, done = self.network.rng if shuffle else None, 0
        for chunk in data.chunks(batch_size, most, rng, gather=loop is self.plain):
            watcher.before_chunk(done)
            steps = self.take_steps(loop, chunk, [board])
            done += steps
            if watcher.after_chunk(done, steps, board):
                break

    def passes_at_once(self, data: Examples, batch_size: int) -> int:
        """Count the passes that compiled code can take in one chunk, up to the next flush."""
        batches = data.batches(batch_size)
        # Dropout draws its masks between the shuffles.
        if not (self.compiled and self.compiled.draws_nothing and batches <= _CHUNK_STEPS):
            return 1
        steps = _FLUSH_STEPS - self.optimizer.iterations % _FLUSH_STEPS
        rows = min(self.most_rows, BLOCK // data.width)
        return min(math.ceil(steps / batches), rows // len(data))

    @np.errstate(all="ignore")  # an overflow is either harmless, or shows in the loss
    def take_steps(self, loop: Any, chunk: Chunk, boards: list[Scoreboard]) -> int:
        """Learn from a chunk, with a board for each of its passes. Return the number of steps."""
        optimizer, y, each = self.optimizer, chunk.y, len(chunk.y) // chunk.passes
        steps, t = chunk.passes * math.ceil(each / chunk.batch_size), optimizer.iterations
        losses, outputs = loop(chunk, optimizer.rates(t, steps), t + 1, self.network.rng)
        for i, board in enumerate(boards):
            own = slice(i * each, (i + 1) * each)
            board.add(y[own], losses[own], outputs[own])
            if not math.isfinite(board.loss):
                raise DivergenceError("the loss")
        if (t + steps) // _FLUSH_STEPS > t // _FLUSH_STEPS:
            optimizer.flush()
        return steps

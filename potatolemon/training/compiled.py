"""The loop over batches for `jit_compile=True`: the ordinary step, recorded and compiled."""

import numpy as np
from numpy.random import Generator

from potatolemon.data.examples import Chunk
from potatolemon.jit.record import record
from potatolemon.jit.tape import Rows
from potatolemon.support import cores
from potatolemon.support.arrays import Array
from potatolemon.support.extras import require
from potatolemon.support.interrupts import HeldInterrupt
from potatolemon.training.step import Step

require("numba", "jit")  # before the import that needs it, for a helpful error
from potatolemon.jit.program import Program, Run  # noqa: E402

_MOST_PROGRAMS = 64  # a stream's batches may be of any size


class CompiledLoop:
    """Takes a step on each batch of a chunk, as `Loop` does, without coming back to Python."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.threads = cores.allowed()
        self.programs: dict[object, Program] = {}  # by the shape of a batch
        self.checked: set[object] = set()  # those known to do what the step would do now
        self.runs: dict[object, Run] = {}  # by their programs and numbers of steps

    def refresh(self) -> None:
        """Compare each program with the step before its next use: a setting may have changed."""
        self.checked.clear()

    @property
    def draws_nothing(self) -> bool:
        """Whether the step is known to leave the random generator alone."""
        return bool(self.checked) and not any(p.tape.draws for p in self.programs.values())

    @property
    def source(self) -> str:
        """The generated code, for the first shape of batch that was compiled."""
        return next((program.source for program in self.programs.values()), "")

    def __call__(
        self, chunk: Chunk, rates: list[float], first_t: int, rng: Generator
    ) -> tuple[Array, Array]:
        with HeldInterrupt():  # which could leave one of numba's locks, or of our threads', taken
            results = self._run(chunk, rates, first_t, rng)
            self.step.update.optimizer.state["iterations"][()] = first_t + len(rates) - 1
        return results

    def _run(
        self, chunk: Chunk, rates: list[float], first_t: int, rng: Generator
    ) -> tuple[Array, Array]:
        x, y, weight, batch_size, rows, passes = chunk
        rows = np.arange(len(x)) if rows is None else rows
        steps, left_over = divmod(len(y) // passes, batch_size)
        parts = tuple(
            (self._program(Rows(x, rows[:size], y.dtype), y, weight, rng), count)
            for size, count in ((batch_size, steps), (left_over, 1))
            if size and count
        )
        parts = parts * passes if left_over else ((parts[0][0], steps * passes),)
        if parts not in self.runs:
            self.runs[parts] = Run(*parts)
        inputs = [x, rows, y] if weight is None else [x, rows, y, np.ascontiguousarray(weight)]
        inputs += np.array(rates, float), np.arange(first_t, first_t + len(rates), dtype=float)
        losses, outputs = self.runs[parts](inputs, rng)
        return losses, outputs

    def _program(self, x: Rows, y: Array, weight: Array | None, rng: Generator) -> Program:
        size = len(x.numbers)
        key = size, x.source.shape[1:], x.source.dtype, y.shape[1:], weight is None
        if key not in self.checked:
            examples = x, y[:size], None if weight is None else weight[:size], 1.0, 1.0, rng
            known = self.programs[key].tape if key in self.programs else None
            tape = record(self.step, examples, self.step.arrays(), like=known)
            if tape is not known:
                self.runs.clear()
                if len(self.programs) >= _MOST_PROGRAMS:
                    self.programs.clear()
                    self.checked.clear()
                self.programs[key] = Program(tape, self.threads)
            self.checked.add(key)
        return self.programs[key]

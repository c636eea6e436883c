"""When to compile. Under "auto" that follows from counts alone, never from the clock, so that a
seed gives the same bits and a resumed run takes the same path as an unbroken one.
"""

import functools
import importlib.util
import math
import platform
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from potatolemon.data.examples import Chunk, Examples
from potatolemon.data.streams import Dataset
from potatolemon.layers import Lambda
from potatolemon.layers.recurrent import Recurrent
from potatolemon.support import nest, registry
from potatolemon.support.interrupts import HeldInterrupt
from potatolemon.training import inference
from potatolemon.training.snapshot import Snapshot, has_replaced_methods

if TYPE_CHECKING:
    from potatolemon.models import Model

TESTED = {("linux", "x86_64"), ("linux", "aarch64"), ("win32", "AMD64")}
_CHUNK = 50_000  # microseconds gained between looks at the loss and at the user
_FEWEST_ROWS = 100  # for which a prediction is worth weighing up
_EPOCHS = 5  # for which we expect to see arrays of one length, if a model takes any
_START = 150_000  # microseconds, to load LLVM and compile the usual kernels


@functools.cache
def has_compiler() -> bool:
    tested = (sys.platform, platform.machine()) in TESTED
    return tested and importlib.util.find_spec("llvmlite") is not None


def may_compile(model: "Model", *others: object) -> bool:
    """Unasked, we leave a user's layer, model or optimizer to Python, for `print` and debuggers."""
    parts = *model.inventory.layers, *others
    return has_compiler() and not any(
        not registry.is_built_in(one) or isinstance(one, Lambda) or has_replaced_methods(one)
        for one in parts
    )


class Estimate(NamedTuple):
    """Microseconds on a laptop, to within a factor of two or three."""

    gain: float  # from compiling, for one batch
    planning: float  # of a program for a new shape, once the compiler has started


def estimate(model: "Model", x: Any, rows: int, training: bool) -> Estimate:
    """`x` is anything with the inputs' shapes and dtypes."""
    layers, length = model.inventory.layers, max((*one.shape, 1)[1] for one in nest.leaves(x))
    turns = length * sum(isinstance(layer, Recurrent) for layer in layers)
    calls, weights = len(layers) + 3 * turns, sum(one.size for one in model.inventory.variables)
    # Dense layers spend little time on their inputs, and recurrent ones hold several gates a step.
    inputs = sum(math.prod(one.shape[1:]) for one in nest.leaves(x))
    values = rows * (inference.width(model, x) - inputs + (4 if turns else 0.1) * inputs)
    if not training:
        return Estimate(10 * calls + values / 1500, 1500 * calls + weights / 4)
    return Estimate(16 * calls + values / 400 + weights / 500, 3000 * calls + weights / 2)


class TrainingChoice:
    """Says for each chunk of one `fit` whether its steps are to be compiled."""

    def __init__(self, model: "Model", data: Dataset, batch_size: int, meddling: bool) -> None:
        self.model, self.data, self.batch_size, self.meddling = model, data, batch_size, meddling
        self.seen: Counter[Any] = Counter()  # a source's batches in this epoch, by shape
        self.for_arrays = self.used = False
        self.chunk_steps = 1  # if arrays are compiled

    def begin(self, epoch: int) -> bool:
        """Start an epoch. For arrays, return the choice for all of it."""
        self.epoch, self.used = epoch, False
        self.seen.clear()
        data, size = self.data, self.batch_size
        if isinstance(data, Examples) and (self.meddling or not self.for_arrays):
            steps = data.batches(size)
            self.for_arrays = self._pays(data.x, min(size, len(data)), steps, steps)
        return self.for_arrays

    def steps_for(self, chunk: Chunk) -> Any:
        """Return the model's `CompiledSteps`, if this chunk is to go there."""
        if not isinstance(self.data, Examples):
            shapes = tuple(one.shape for one in nest.leaves(chunk.data[0]))
            self.seen[shapes] += 1
            if not self._pays(chunk.data[0], chunk.size, 1, self.seen[shapes]):
                return None
        elif not self.for_arrays:
            return None
        trainer = self.model.trainer
        if trainer.compiled is None:
            with HeldInterrupt():  # or LLVM could be left half imported
                from potatolemon.training.compiled import CompiledSteps

            trainer.compiled = CompiledSteps(self.model)
        self.used = True
        return trainer.compiled

    @functools.cached_property
    def _allowed(self) -> bool:
        return may_compile(self.model, *self.model.all_optimizers().values())

    def _pays(self, x: Any, rows: int, ahead: int, alike: int) -> bool:
        """Compile once NumPy has lost as much time as that takes, counting the steps just `ahead`.

        However long training then goes on, the wait or the compiling has cost one compile at most.
        """
        model = self.model
        if not (model.jit_compile is True or (model.jit_compile and self._allowed)):
            return False
        gain, planning = estimate(model, x, rows, training=True)
        self.chunk_steps = math.ceil(_CHUNK / gain)
        if model.jit_compile is True:
            return True
        if (model.optimizer.iterations + ahead) * gain < _START + planning:
            return False
        # A program that may soon be dropped or recorded again must also pay by the steps `alike`.
        arrays = isinstance(self.data, Examples)
        if not Snapshot(model).complete:  # a source could change what a user's function reads
            return arrays and alike * (1 if self.meddling else self.epoch + 1) * gain >= planning
        if arrays and all(None not in one.shape for one in model.schema.inlets if one.shape):
            return True
        return alike * max(self.epoch + 1, _EPOCHS * arrays) * gain >= planning


def inference_programs(model: "Model", x: Any, count: int, started: bool = False) -> Any:
    """Return the model's `CompiledInference`, if a call for so many rows is to be compiled.

    The compiler has `started` if this is the validation of an epoch that was compiled.
    """
    wish, notes = model.jit_compile, model.inventory.notes
    if not wish or (wish == "auto" and count < _FEWEST_ROWS and not started):
        return None
    known = notes.get("compiled inference")
    current = known and known.snapshot.complete and known.snapshot.holds()
    if not ((wish is True or started) and (current or Snapshot(model).complete)):
        rows = min(count, inference.piece_rows(model, x))
        gain, planning = estimate(model, x, rows, training=False)
        if gain * count / rows < _START + planning or not (wish is True or may_compile(model)):
            return None
    if known is None:
        with HeldInterrupt():
            from potatolemon.training.compiled_inference import CompiledInference

        known = notes["compiled inference"] = CompiledInference(model)
    elif not current:
        known.refresh()
    return known

"""When to compile. Under "auto" that follows from counts alone, never from the clock, so that a
seed gives the same bits and a resumed run takes the same path as an unbroken one.
"""

import contextlib
import functools
import importlib.util
import math
import platform
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from potatolemon.data.examples import Chunk, Examples
from potatolemon.data.streams import Dataset
from potatolemon.layers import Lambda
from potatolemon.layers.recurrent import Recurrent
from potatolemon.support import nest, registry
from potatolemon.support.extras import require
from potatolemon.support.interrupts import HeldInterrupt
from potatolemon.training import inference
from potatolemon.training.snapshot import Snapshot, has_replaced_methods

if TYPE_CHECKING:
    from potatolemon.models import Model

TESTED = {("linux", "x86_64"), ("linux", "aarch64"), ("win32", "AMD64")}
_CHUNK = 50_000  # microseconds that compiled steps save between checks for divergence and Ctrl-C
_FEWEST_ROWS = 100  # a smaller prediction is never worth compiling
_EPOCHS = 5  # how long we expect a model for sequences of any length to be given one length
_START = 150_000  # microseconds, to load LLVM and compile the usual kernels


@functools.cache
def has_compiler() -> bool:
    tested = (sys.platform, platform.machine()) in TESTED
    return tested and importlib.util.find_spec("llvmlite") is not None


@contextlib.contextmanager
def _loading_llvm() -> Iterator[None]:
    with HeldInterrupt():  # or it could be left half imported
        require("llvmlite", "jit")
        yield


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
    layers = model.inventory.layers
    length = max(one.shape[1] if one.shape[1:] else 1 for one in nest.leaves(x))
    time_steps = length * sum(isinstance(layer, Recurrent) for layer in layers)
    calls = len(layers) + 3 * time_steps
    weights = sum(one.size for one in model.inventory.variables)
    # Dense layers spend little time on their inputs, and recurrent ones hold several gates a step.
    inputs = sum(math.prod(one.shape[1:]) for one in nest.leaves(x))
    values = rows * (inference.width(model, x) - inputs + (4 if time_steps else 0.1) * inputs)
    if not training:
        return Estimate(10 * calls + values / 1500, 1500 * calls + weights / 4)
    return Estimate(16 * calls + values / 400 + weights / 500, 3000 * calls + weights / 2)


class TrainingChoice:
    """Says for each chunk of one `fit` whether its steps are to be compiled."""

    def __init__(self, model: "Model", data: Dataset, batch_size: int, may_change: bool) -> None:
        self.model, self.data, self.batch_size = model, data, batch_size
        self.may_change = may_change  # whether a user's code runs between epochs
        self.seen: Counter[Any] = Counter()  # a source's batches in this epoch, by shape
        self.for_arrays = False  # the choice, if the data is arrays and not a source
        self.chunk_steps = 1  # in a chunk of those arrays, if they are compiled
        self.used = False  # whether any chunk of this epoch has gone to the compiler

    def begin(self, epoch: int) -> bool:
        """Start an epoch. For arrays, return the choice for all of it."""
        self.epoch, self.used = epoch, False
        self.seen.clear()
        data, size = self.data, self.batch_size
        if isinstance(data, Examples) and (self.may_change or not self.for_arrays):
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
        if trainer.compiled_steps is None:
            with _loading_llvm():
                from potatolemon.training.compiled import CompiledSteps

            trainer.compiled_steps = CompiledSteps(self.model)
        self.used = True
        return trainer.compiled_steps

    @functools.cached_property
    def _allowed(self) -> bool:
        return may_compile(self.model, *self.model.all_optimizers().values())

    def _pays(self, x: Any, rows: int, ahead: int, alike: int) -> bool:
        """Compile once NumPy has lost as much time as that takes, counting the steps just `ahead`.

        However long training then goes on, the wait or the compiling has cost one compile at most.
        `alike` counts this epoch's steps on batches of this shape.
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
        # If a program may not last, the steps that are sure to use it must pay for its planning.
        arrays, epochs = isinstance(self.data, Examples), self.epoch + 1
        if not Snapshot(model).complete:  # it is recorded again whenever a user's code has run
            return arrays and alike * (1 if self.may_change else epochs) * gain >= planning
        if not arrays:
            return alike * epochs * gain >= planning
        fixed_sizes = all(None not in one.shape for one in model.schema.inlets if one.shape)
        return fixed_sizes or alike * max(epochs, _EPOCHS) * gain >= planning


def inference_programs(model: "Model", x: Any, count: int, started: bool = False) -> Any:
    """Return the model's `CompiledInference`, if a call for so many rows is to be compiled.

    The compiler has `started` if this is the validation of an epoch that was compiled.
    """
    jit, notes = model.jit_compile, model.inventory.notes
    if not jit or (jit == "auto" and count < _FEWEST_ROWS and not started):
        return None
    known = notes.get("compiled inference")
    current = known and known.snapshot.complete and known.snapshot.holds()
    # If the compiler is running anyway and a program will last, there is nothing to weigh up.
    if not ((jit is True or started) and (current or Snapshot(model).complete)):
        rows = min(count, inference.piece_rows(model, x))
        gain, planning = estimate(model, x, rows, training=False)
        if gain * count / rows < _START + planning or not (jit is True or may_compile(model)):
            return None
    if known is None:
        with _loading_llvm():
            from potatolemon.training.compiled_inference import CompiledInference

        known = notes["compiled inference"] = CompiledInference(model)
    elif not current:
        known.refresh()
    return known

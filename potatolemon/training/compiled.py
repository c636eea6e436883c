"""Compiled training: the model's own `train_step`, recorded and run for many batches at a time."""

import functools
import weakref
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from potatolemon.data.examples import Chunk
from potatolemon.jit.program import Program
from potatolemon.jit.record import Drawn, record
from potatolemon.jit.recording import FaultError, Gather, Recording, owner
from potatolemon.metrics import Mean
from potatolemon.support import cores, nest, registry
from potatolemon.support.arrays import Array
from potatolemon.support.interrupts import HeldInterrupt
from potatolemon.training.programs import Programs, contiguous, is_near
from potatolemon.training.recorded_step import Findings, RecordedStep
from potatolemon.training.rollback import Rollback
from potatolemon.training.scoring import Entries, entries
from potatolemon.training.snapshot import arrays_of, same_objects

if TYPE_CHECKING:
    from potatolemon.models import Model


def _state(model: "Model") -> list[Array]:
    """List every array that a step may change in place, and every view of one that it holds."""
    arrays = arrays_of(model) + _slots(model) + _running_sums(model)
    for optimizer in model.all_optimizers().values():
        if packed := optimizer.packed:
            arrays += nest.leaves([packed.w, packed.dw, packed.gradients, packed.blocks])
    return arrays


def _slots(model: "Model") -> list[Array]:
    optimizers = model.all_optimizers().values()
    return [one.state[name] for one in optimizers if one.variables for name in one.slots()]


def _running_sums(model: "Model") -> list[Array]:
    return [one.sums for one in (*model.metrics, *model.own_metrics()) if isinstance(one, Mean)]


class CompiledSteps(Programs):
    """Takes a step on each batch of a chunk, without coming back to Python."""

    def __init__(self, model: "Model") -> None:
        super().__init__(model)
        self.findings = weakref.WeakKeyDictionary[Program, Findings]()

    def refresh(self) -> None:
        super().refresh()
        self.optimizer_settings = self._optimizer_settings()
        self.snapshot.complete &= registry.is_built_in(self.model.optimizer)

    def _optimizer_settings(self) -> list[Any]:
        settings = vars(self.model.optimizer).items()
        return [value for key, value in settings if key not in ("schedule", "unreached")]

    def refresh_if_changed(self) -> None:
        if self.threads != cores.allowed():
            self.threads, self.programs, self.current = cores.allowed(), {}, set()
        same = same_objects(self.optimizer_settings, self._optimizer_settings())
        if not (same and self.snapshot.complete and self.snapshot.holds()):
            self.refresh()

    @property
    def draws_nothing(self) -> bool:
        """Whether the step is known to be compiled, and to leave the random generator alone."""
        programs = [self.programs[key] for key in self.current]
        return bool(programs) and all(one and not self.findings[one].draws for one in programs)

    @property
    def source(self) -> str:
        """The generated code, for the first shape of batch that was compiled."""
        return next((program.source for program in self.programs.values() if program), "")

    def take_steps(self, chunk: Chunk) -> list[Entries] | None:
        """Return the joined entries of the steps for each of the chunk's passes, if it compiles."""
        with HeldInterrupt():  # which could leave one of LLVM's locks, or of our threads', taken
            steps, left_over = divmod(chunk.size // chunk.passes, chunk.batch_size)
            sizes = (chunk.batch_size, steps), (left_over, 1)
            parts: Any = [(self._program(chunk, n), count) for n, count in sizes if n and count]
            if not all(program for program, _ in parts):
                return None
            first = parts[0][0]
            parts = parts * chunk.passes if left_over else [(first, steps * chunk.passes)]
            try:
                outputs = self._run(chunk, parts)
            except FaultError:
                for batch in chunk.gathered(self.model.dtype).batches():
                    self.model.train_step(batch)  # whose layers can say which index is wrong
                raise
        by_pass = (one.reshape(chunk.passes, -1, *one.shape[1:]) for one in outputs)
        return [dict(zip(self.findings[first].keys, own)) for own in zip(*by_pass)]

    def _run(self, chunk: Chunk, parts: list[tuple[Program, int]]) -> list[Array]:
        inputs = contiguous(chunk.data)
        if chunk.rows is not None:
            inputs.insert(1, chunk.rows)  # after the x that they are to be taken from
        steps, findings = sum(count for _, count in parts), self.findings[parts[0][0]]
        inputs += _rates_and_steps(self.model, findings.applied, steps)
        draws = [call for program, count in parts for call in self.findings[program].draws * count]
        return self.run_of(*parts)(inputs, Drawn(self.model.own_rng, draws))

    def _program(self, chunk: Chunk, size: int) -> Program | None:
        arrays = nest.leaves(chunk.data)
        key = size, chunk.rows is None, *(a is None or (a.shape[1:], a.dtype) for a in arrays)
        if key not in self.current:
            self._renew(key, chunk.first(size))
        return self.programs[key]

    def _renew(self, key: object, batch: Chunk) -> None:
        model, reports = self.model, list[Findings]()

        @functools.cache
        def on_numpy() -> _Outcome:
            data = next(batch.gathered(model.dtype).batches())
            return _tried(model, lambda: entries(model.train_step(data), batch.size).values())

        optimizers = model.all_optimizers().values()
        if not all(one.variables for one in optimizers):  # only a step shows which each one trains
            for optimizer, variables in zip(optimizers, on_numpy().variables):
                if variables and not optimizer.variables:
                    optimizer.build(variables)
        for one in optimizers:
            if one.variables and not (one.packed and one.packed.holds(one.variables)):
                one.pack(one.variables)
        if not self.current:
            self.refresh()  # for packing has moved the weights

        def recorded() -> Recording:
            examples = nest.leaves(batch.data)
            if batch.rows is not None:
                examples[0] = Gather(examples[0], batch.rows, model.dtype)
            step = RecordedStep(model, batch, reports.append)
            arguments, twice = [model.own_rng, *examples], not self.snapshot.complete
            recording = record(step, arguments, _state(model), [model.history], twice)
            # No gradient outlasts its step, so none need be stored that the step does not read.
            recording.temporaries |= {owner(pack.dw): pack.dw for pack in step.packs if pack}
            return recording

        def agrees(program: Program) -> bool:
            self.findings[program] = reports[-1]
            before, expected = _tried(model, list), on_numpy()
            got = _tried(model, lambda: self._run(batch, [(program, 1)]))
            # Adam takes a full-sized step even for a gradient that is mere rounding error. So if an
            # optimizer has slots, those are compared closely, and the weights only loosely.
            share = 0.5 if got.slots.size else 0.02
            return (
                all(is_near(a, b, 0.01) for a, b in zip(got.results, expected.results))
                and is_near(got.slots, expected.slots, 0.02, before.slots)
                and is_near(got.weights, expected.weights, share, before.weights)
            )

        self.renew(key, recorded, agrees, must=model.jit_compile is True)
        if program := self.programs[key]:
            self.findings[program] = reports[-1]


class _Outcome(NamedTuple):
    results: list[Any]
    weights: Array
    slots: Array
    variables: list[Any]  # of each optimizer


def _tried(model: "Model", step: Callable[[], Any]) -> _Outcome:
    """Take a step, see what it has done, and undo it."""
    before, sums = Rollback(model), [(array, array.copy()) for array in _running_sums(model)]
    try:
        results = [np.array(one) for one in step()]
        weights = np.concatenate([one.value.ravel() for one, _ in before.weights])
        slots = np.concatenate([weights[:0], *_slots(model)])
        return _Outcome(results, weights, slots, [one.variables for one, *_ in before.states])
    finally:
        before.undo()
        for array, values in sums:
            array[...] = values


def _rates_and_steps(model: "Model", applied: list[str], steps: int) -> list[Array]:
    """Count the steps, and return the rates and step numbers for each use of an optimizer."""
    columns = {}
    for name, uses in Counter(applied).items():
        optimizer = model.all_optimizers()[name]
        done, count = optimizer.iterations, steps * uses
        both, rate = np.empty((2, count)), optimizer.schedule
        both[0] = rate if isinstance(rate, float) else optimizer.rates(done, count)
        both[1] = np.arange(done + 1, done + count + 1)
        by_use = both.reshape(2, steps, uses).transpose(2, 0, 1)  # a step may apply it twice
        columns[name] = iter(by_use.copy())
        optimizer.state["iterations"][()] = done + count
    return [column for name in applied for column in next(columns[name])]

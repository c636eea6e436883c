"""Steps for `jit_compile=True`: the model's own `train_step`, recorded and compiled."""

import functools
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from potatolemon.autodiff.following import thread_state
from potatolemon.data.examples import Chunk
from potatolemon.jit.record import Draw, Replay, new_input, record
from potatolemon.jit.standin import refuse
from potatolemon.jit.tape import Rows
from potatolemon.layers.context import Context
from potatolemon.metrics import Mean
from potatolemon.optimizers.settings import FLUSH_STEPS
from potatolemon.support import cores, nest, registry
from potatolemon.support.arrays import Array
from potatolemon.support.extras import require
from potatolemon.support.interrupts import HeldInterrupt
from potatolemon.training.rollback import Rollback
from potatolemon.training.scoring import Entries, entries

require("numba", "jit")  # before the import that needs it, for a helpful error
from potatolemon.jit.program import Program, Run  # noqa: E402

if TYPE_CHECKING:
    from potatolemon.models import Model

_MOST_PROGRAMS = 64  # a stream's batches may be of any size


class _Notes(NamedTuple):
    """What a step does that its program does not say."""

    applied: list[str]  # the optimizers' names, in order of use
    keys: list[Any]  # of the step's entries
    draws: list[Draw]


class _Step:
    """`train_step` as a function of arrays. Recording runs it on a copy of the model."""

    def __init__(self, model: "Model", layout: Any, rows: int, report: Callable[..., Any]) -> None:
        self.model, self.layout, self.rows, self.report = model, layout, rows, report
        # A copy of an optimizer leaves out its packed weights, so they travel here.
        self.packs = [one.packed for one in model.all_optimizers().values()]

    def __call__(self, rng: Any, *arrays: Any) -> list[Any]:
        model, applied = self.model, []

        def next_step(name: str) -> tuple[Any, Any]:
            applied.append(name)  # the step's rate and number become inputs of the program
            return new_input(rng.tape, 1.0), new_input(rng.tape, 1.0)

        for (name, optimizer), pack in zip(model.all_optimizers().items(), self.packs):
            vars(optimizer).update(
                packed=pack, unreached=None, next_step=functools.partial(next_step, name)
            )
            optimizer.state["iterations"] = _Uncounted()  # type: ignore[assignment]
        data, before = nest.refilled(self.layout, arrays), _plain_numbers(model)
        with thread_state(context=Context(True, rng, model.dtype), tapes=(), added=()):
            found = entries(model.train_step(data if data[1:] else data[0]), self.rows)
        for (_, name), _ in before.items() ^ _plain_numbers(model).items():
            refuse(f"a step that changes self.{name}", "Keep it in a weight that is not trainable.")
        self.report(_Notes(applied, list(found), rng.calls))
        return list(found.values())


class _Uncounted:
    def __int__(self) -> int:
        refuse("a step that reads its optimizer's iterations or learning rate, which move on")


def _plain_numbers(model: "Model") -> dict[tuple[int, str], str]:
    """Collect the users' attributes that a program would leave as they were recorded."""
    users = [layer for layer in model.inventory.layers if not registry.is_built_in(layer)]
    return {
        (id(layer), name): repr(value)
        for layer in users
        for name, value in vars(layer).items()
        if isinstance(value, int | float | np.number)
    }


class _Compiled(Program):
    notes: _Notes


def _state(model: "Model") -> list[Array]:
    """List every array that a step may change in place, and every view of one that it holds."""
    arrays = [one.value for one in model.inventory.variables]
    for optimizer in model.all_optimizers().values():
        if packed := optimizer.packed:
            arrays += nest.leaves([packed.w, packed.dw, packed.gradients, packed.blocks])
    return arrays + _running_sums(model)


def _running_sums(model: "Model") -> list[Array]:
    return [one.sums for one in (*model.metrics, *model.own_metrics()) if isinstance(one, Mean)]


class CompiledSteps:
    """Takes a step on each batch of a chunk, without coming back to Python."""

    def __init__(self) -> None:
        self.threads = cores.allowed()
        self.programs: dict[object, _Compiled] = {}  # by the shape of a batch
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

    def take_steps(self, model: "Model", chunk: Chunk) -> list[Entries]:
        """Return the joined entries of the steps, for each of the chunk's passes."""
        with HeldInterrupt():  # which could leave one of numba's locks, or of our threads', taken
            steps, left_over = divmod(chunk.size // chunk.passes, chunk.batch_size)
            sizes = (chunk.batch_size, steps), (left_over, 1)
            parts = tuple(
                (self._program(model, chunk, n), count) for n, count in sizes if n and count
            )
            parts = parts * chunk.passes if left_over else ((parts[0][0], steps * chunk.passes),)
            if parts not in self.runs:
                self.runs[parts] = Run(*parts)
            inputs = [
                np.ascontiguousarray(one) for one in nest.leaves(chunk.data) if one is not None
            ]
            inputs[1:1] = [] if chunk.rows is None else [chunk.rows]
            notes = parts[0][0].notes
            inputs += _rates_and_steps(model, notes.applied, sum(count for _, count in parts))
            draws = [call for program, count in parts for call in program.notes.draws * count]
            outputs = self.runs[parts](inputs, Replay(model.own_rng, draws))
        by_pass = (one.reshape(chunk.passes, -1, *one.shape[1:]) for one in outputs)
        return [dict(zip(notes.keys, own)) for own in zip(*by_pass)]

    def _program(self, model: "Model", chunk: Chunk, size: int) -> _Compiled:
        arrays = nest.leaves(chunk.data)
        key = size, chunk.rows is None, *(a is None or (a.shape[1:], a.dtype) for a in arrays)
        if key not in self.checked:
            examples: list[Any] = [None if one is None else one[:size] for one in arrays]
            if chunk.rows is not None:
                examples[0] = Rows(arrays[0], chunk.rows[:size], model.dtype)
            _start_optimizers(model, chunk, examples)
            known, reports = self.programs.get(key), list[_Notes]()
            layout = nest.mapped(lambda _: None, chunk.data)
            step = _Step(model, layout, size, reports.append)
            arguments = [model.own_rng, *examples]
            like = known.tape if known else None
            tape = record(step, arguments, _state(model), like, [model.history])
            if tape is not like:
                self.runs.clear()
                if len(self.programs) >= _MOST_PROGRAMS:
                    self.programs.clear()
                    self.checked.clear()
                self.programs[key] = _Compiled(tape, self.threads)
            self.programs[key].notes = reports[-1]
            self.checked.add(key)
        return self.programs[key]


def _start_optimizers(model: "Model", chunk: Chunk, examples: list[Any]) -> None:
    """Take a step and undo it, which shows each optimizer its variables."""
    optimizers = list(model.all_optimizers().values())
    if not any(one.variables for one in optimizers):
        arrays = [
            x.source[x.numbers].astype(x.dtype) if isinstance(x, Rows) else x for x in examples
        ]
        data, before = nest.refilled(chunk.data, arrays), Rollback(model)
        sums = [(array, array.copy()) for array in _running_sums(model)]
        try:
            model.train_step(data if data[1:] else data[0])
            shown = [one.variables for one in optimizers]
        finally:
            before.undo()
        for array, values in sums:
            array[...] = values
        for optimizer, variables in zip(optimizers, shown):
            if variables:
                optimizer.build(variables)
    for one in optimizers:
        if one.variables and not (one.packed and one.packed.holds(one.variables)):
            one.pack(one.variables)


def _rates_and_steps(model: "Model", applied: list[str], steps: int) -> list[Array]:
    """Count the steps, and return the rates and step numbers for each use of an optimizer."""
    columns = {}
    for name, uses in Counter(applied).items():
        optimizer = model.all_optimizers()[name]
        done, count = optimizer.iterations, steps * uses
        if done and (done + count - 1) // FLUSH_STEPS > (done - 1) // FLUSH_STEPS:
            optimizer.flush()
        both = np.array([optimizer.rates(done, count), range(done + 1, done + count + 1)], float)
        columns[name] = iter(both.reshape(2, steps, uses).transpose(2, 0, 1).copy())
        optimizer.state["iterations"][()] = done + count
    return [column for name in applied for column in next(columns[name])]

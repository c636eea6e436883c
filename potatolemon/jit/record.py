"""Running a function on stand-ins, to learn what it does without doing it."""

import copy
import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from potatolemon.jit import functions  # noqa: F401  (which gives stand-ins their functions)
from potatolemon.jit.standin import StandIn, assign, empty, operand, refuse, write
from potatolemon.jit.tape import Array, Rows, Tape, allocate, owner, place

Draw = tuple[str, int, np.dtype[Any]]  # a generator's method, how many numbers, and their dtype


def record(
    function: Any,
    examples: Sequence[Any],
    state: Sequence[Array] = (),
    unused: Sequence[Any] = (),
    twice: bool = True,
) -> Tape:
    """Record `function(*examples)`, which returns a sequence of arrays and may update `state`.

    Arrays, `Rows` and floats among the examples become the tape's inputs. The function is copied
    with all that it holds, except the `unused` objects. Running it `twice` shows whether it does
    the same each time.
    """
    tape = Tape(state)
    try:  # in this copy, every reference to an array of the state leads to a stand-in
        function = copy.deepcopy(
            function,
            {id(a): StandIn(tape, a, place(a)) for a in state} | dict.fromkeys(map(id, unused)),
        )
    except TypeError as error:
        refuse(f"code that holds something that can't be copied: {error}")
    run(function, examples, tape)
    if twice:
        first = tape.log
        tape.rewind(first[: len(state)])
        run(function, examples, tape)
        if tape.log != first:
            refuse(
                "code that does something else each time it runs",
                "It may draw from np.random, count its calls, or keep an array between them.",
            )
    return tape


def run(function: Any, examples: Sequence[Any], tape: Tape) -> None:
    results = list(function(*[argument(tape, example) for example in examples]))
    if tape.faults:
        failed = StandIn(tape, tape.failed, "failed")
        failed[...] = functools.reduce(operator.or_, tape.faults, failed)
    for given in results:
        result = operand(tape, given, np.result_type(getattr(given, "dtype", given)))
        tape.outputs.append(allocate(result.shape, result.dtype))
        assign(StandIn(tape, tape.outputs[-1], "output"), result)


def argument(tape: Tape, example: Any) -> Any:
    if isinstance(example, np.random.Generator):
        return Draws(tape)
    if isinstance(example, Rows):
        source, numbers = argument(tape, example.source[:1]), argument(tape, example.numbers)
        tape.sources.add(owner(source.array))
        rows = empty(tape, (len(numbers), *source.shape[1:]), example.dtype)
        offsets = (numbers * source.array.nbytes).reshape(-1, *[1] * (source.ndim - 1))
        return write("take", rows, source, offsets, source)
    if not isinstance(example, np.ndarray | float):
        return example
    return new_input(tape, example)


def new_input(tape: Tape, example: Array | float) -> StandIn:
    array = allocate(np.shape(example), np.result_type(example))
    array.flags.writeable = False
    tape.inputs.append(array)
    standin = StandIn(tape, array, "input")
    standin.weak = standin.scalar = isinstance(example, float)
    return standin


class Draws:
    """Stands in for a random generator. The numbers are drawn before each run of the program."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.calls: list[Draw] = []

    def _draw(self, method: str, size: Any, dtype: Any) -> Any:
        array = allocate(np.broadcast_shapes(() if size is None else size), np.float32)
        self.tape.draws.append(array)
        self.calls.append((method, array.size, np.dtype(dtype)))
        return StandIn(self.tape, array, "draw").astype(dtype, copy=False)

    def random(self, size: Any = None, dtype: Any = np.float64) -> Any:
        return self._draw("random", size, dtype)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64) -> Any:
        return self._draw("standard_normal", size, dtype)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self.random(_size(size, low, high))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + scale * self.standard_normal(_size(size, loc, scale))

    def __getattr__(self, name: str) -> Any:
        refuse(f"rng.{name}", "Use rng.random, uniform, normal or standard_normal.")


def _size(size: Any, *parameters: Any) -> Any:
    return np.broadcast_shapes(*map(np.shape, parameters)) if size is None else size


class Replay:
    """Gives a program the numbers that its recorded calls would have drawn, rounded to float32."""

    def __init__(self, rng: np.random.Generator, calls: list[Draw]) -> None:
        self.rng, self.calls = rng, calls

    def random(self, size: int, dtype: Any) -> Any:
        if all(call[0] == "random" and call[2] == dtype for call in set(self.calls)):
            return self.rng.random(size, dtype)
        drawn = [getattr(self.rng, method)(n, own) for method, n, own in self.calls]
        return np.concatenate(drawn, dtype=dtype)

"""Running a function on stand-ins, to learn what it does without doing it."""

import copy
import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from potatolemon.jit import functions  # noqa: F401  (which gives stand-ins their functions)
from potatolemon.jit.recording import Gather, Recording, allocate, owner, place
from potatolemon.jit.standin import StandIn, assign, empty, operand, refuse, write
from potatolemon.support.arrays import Array

Draw = tuple[str, int, np.dtype[Any]]  # a generator's method, how many numbers, and their dtype


def record(
    function: Any,
    examples: Sequence[Any],
    state: Sequence[Array] = (),
    unused: Sequence[Any] = (),
    twice: bool = True,
) -> Recording:
    """Record `function(*examples)`, which returns a sequence of arrays and may update `state`.

    Each array, `Gather` and float among the examples becomes an input. The function is copied with
    all that it holds, except the `unused` objects. Running it `twice` shows whether it does the
    same each time.
    """
    recording = Recording(state)
    try:  # in this copy, every reference to an array of the state leads to a stand-in
        function = copy.deepcopy(
            function,
            {id(a): StandIn(recording, a, place(a)) for a in state}
            | dict.fromkeys(map(id, unused)),
        )
    except TypeError as error:
        refuse(f"code that holds something that can't be copied: {error}")
    run(function, examples, recording)
    if twice:
        first = recording.log
        recording.rewind(first[: len(state)])
        run(function, examples, recording)
        if recording.log != first:
            refuse(
                "code that does something else each time it runs",
                "It may draw from np.random, count its calls, or keep an array between them.",
            )
    return recording


def run(function: Any, examples: Sequence[Any], recording: Recording) -> None:
    results = list(function(*[argument(recording, example) for example in examples]))
    if recording.faults:
        failed = StandIn(recording, recording.failed, "failed")
        failed[...] = functools.reduce(operator.or_, recording.faults, failed)
    for given in results:
        result = operand(recording, given, np.result_type(getattr(given, "dtype", given)))
        recording.outputs.append(allocate(result.shape, result.dtype))
        assign(StandIn(recording, recording.outputs[-1], "output"), result)


def argument(recording: Recording, example: Any) -> Any:
    if isinstance(example, np.random.Generator):
        return Draws(recording)
    if isinstance(example, Gather):
        source, numbers = (
            argument(recording, example.source[:1]),
            argument(recording, example.numbers),
        )
        recording.sources.add(owner(source.array))
        rows = empty(recording, (len(numbers), *source.shape[1:]), example.dtype)
        offsets = (numbers * source.array.nbytes).reshape(-1, *[1] * (source.ndim - 1))
        return write("take", rows, source, offsets, source)
    if not isinstance(example, np.ndarray | float):
        return example
    return new_input(recording, example)


def new_input(recording: Recording, example: Array | float) -> StandIn:
    array = allocate(np.shape(example), np.result_type(example))
    array.flags.writeable = False
    recording.inputs.append(array)
    standin = StandIn(recording, array, "input")
    standin.weak = standin.scalar = isinstance(example, float)
    return standin


class Draws:
    """Stands in for a random generator. The numbers are drawn before each run of the program."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.calls: list[Draw] = []

    def _draw(self, method: str, size: Any, dtype: Any) -> Any:
        array = allocate(np.broadcast_shapes(() if size is None else size), np.float32)
        self.recording.draws.append(array)
        self.calls.append((method, array.size, np.dtype(dtype)))
        return StandIn(self.recording, array, "draw").astype(dtype, copy=False)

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


class Drawn:
    """Gives a program the numbers that its recorded calls would have drawn, rounded to float32."""

    def __init__(self, rng: np.random.Generator, calls: list[Draw]) -> None:
        self.rng, self.calls = rng, calls

    def random(self, size: int, dtype: Any) -> Any:
        if all(call[0] == "random" and call[2] == dtype for call in set(self.calls)):
            return self.rng.random(size, dtype)
        drawn = [getattr(self.rng, method)(n, own) for method, n, own in self.calls]
        return np.concatenate(drawn, dtype=dtype)

"""The instructions of a fused loop. It goes along each row a vector at a time."""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from potatolemon.jit import maths  # noqa: F401  (which gives vectors their formulas)
from potatolemon.jit.code import Code
from potatolemon.jit.recording import REDUCTIONS, identity
from potatolemon.jit.vectors import Vector, element, load, whole_registers


class Walk(enum.IntEnum):
    """How an array's elements follow one another along a row of the loop."""

    FIXED = 0  # it is one number
    BY_ROW = 1  # one number for each row
    ADJACENT = 2
    SPREAD = 3  # some gap apart, as in a column


class Line(NamedTuple):
    name: str  # an operation's, "load" or "store"
    dtype: np.dtype[Any]
    inputs: tuple[int, ...]  # earlier lines
    array: int = -1  # the one that it reads or writes


class Loop(NamedTuple):
    lines: tuple[Line, ...]
    walks: tuple[Walk, ...]  # for each array
    depth: int  # of the loops around a row
    lanes: int
    has_whole_vectors: bool
    rest: int  # the elements of a row that fill no vector

    def write(self) -> Code:
        return _Writer(self).code


class _Writer:
    def __init__(self, loop: Loop) -> None:
        self.loop, self.code = loop, Code()
        code, walks = self.code, loop.walks
        self.lanes = loop.lanes if loop.has_whole_vectors else whole_registers(loop.rest)
        self.pointers = [code.next_array() for _ in walks]
        length = code.next_number()
        self.gaps = {i: code.next_number() for i, walk in enumerate(walks) if walk is Walk.SPREAD}
        self.steady: dict[int, Vector] = {}  # the lines whose values do not change along a row
        self.load_steady(Walk.FIXED)
        moving = [i for i, walk in enumerate(walks) if walk is not Walk.FIXED]
        with code.walk([self.pointers[i] for i in moving], loop.depth) as rows:
            for i, row in zip(moving, rows):
                self.pointers[i] = row
            self.load_steady(Walk.BY_ROW)
            self.row(length)

    def load_steady(self, walk: Walk) -> None:
        for i, (name, dtype, _, array) in enumerate(self.loop.lines):
            if name == "load" and self.loop.walks[array] is walk:
                number = load(self.code, self.pointers[array], dtype, 1)
                self.steady[i] = number.repeated(self.lanes)

    def row(self, length: str) -> None:
        """A total for the whole row grows in a register, and its lanes are joined at the end."""
        loop, code = self.loop, self.code
        self.totals = {}
        for line in loop.lines:
            if line.name in REDUCTIONS and loop.walks[line.array] <= Walk.BY_ROW:
                start = Vector(code, line.dtype, self.lanes).like(identity(line.name, line.dtype))
                self.totals[line] = start, code.local(start.type, start.name)
        if loop.has_whole_vectors:
            with code.count(length, step=loop.lanes, never_empty=True) as column:
                self.body(column, loop.lanes)
        if loop.rest:
            self.body(length, loop.rest)
        for line, (start, local) in self.totals.items():
            total, join = start.named(local.get()), REDUCTIONS[line.name]
            while half := total.lanes // 2:
                total = join(total.resized(half), total.shuffled(range(half, 2 * half)))
            pointer = self.pointers[line.array]
            join(load(code, pointer, line.dtype, 1), total).store(pointer, 1)

    def body(self, column: str, count: int) -> None:
        """Take `count` elements through all the lines."""
        values: list[Any] = []
        for i, line in enumerate(self.loop.lines):
            given = [values[earlier] for earlier in line.inputs]
            value = self.steady[i] if i in self.steady else self.do(line, given, column, count)
            values.append(value)

    def do(self, line: Line, given: Sequence[Vector], column: str, count: int) -> Any:
        if line.array < 0:
            copies = line.name == "copy"
            return given[0].astype(line.dtype) if copies else getattr(np, line.name)(*given)
        if line in self.totals:
            start, total = self.totals[line]
            # Lanes beyond the row's end are filled from `start`, which changes no total.
            order = [i if i < count else self.lanes + i for i in range(self.lanes)]
            real = given[0].shuffled(order, start)
            return total.set(REDUCTIONS[line.name](start.named(total.get()), real).name)
        pointer = self.pointers[line.array]
        if line.name in ("take", "add_at"):
            pointer, given = self.code.at(pointer, given[0].lane(0)), given[1:]
        runs = self.runs(line, pointer, column, count)
        if line.name == "store":
            return self.store(given[0], runs)
        old = self.load(line.dtype, runs)
        if given:  # a reduction, or "add_at"
            self.store(REDUCTIONS.get(line.name, np.add)(old, given[0]), runs)
        return old

    def runs(self, line: Line, row: str, column: str, count: int) -> list[tuple[str, int]]:
        """Say where the elements lie, as a pointer and a count for each unbroken run of them."""
        code, walk = self.code, self.loop.walks[line.array]
        if walk is Walk.ADJACENT:
            return [(code.at(row, column, element(line.dtype)), count)]
        gap = self.gaps.get(line.array, 0)
        pointers = [code.at(row, code.value(f"mul i64 {column}, {gap}"))]
        for _ in range(1, count):
            pointers.append(code.at(pointers[-1], gap))
        return [(pointer, 1) for pointer in pointers]

    def load(self, dtype: Any, runs: list[tuple[str, int]]) -> Vector:
        first, *others = (load(self.code, pointer, dtype, count) for pointer, count in runs)
        vector = first.resized(self.lanes)
        for i, one in enumerate(others, 1):
            vector = vector.then(f"insertelement {vector}, {one.element} {one.lane(0)}, i64 {i}")
        return vector

    def store(self, vector: Vector, runs: list[tuple[str, int]]) -> None:
        for i, (pointer, count) in enumerate(runs):
            (vector.shuffled([i]) if i else vector).store(pointer, count)

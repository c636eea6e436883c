"""Writing a function in LLVM's language, a line at a time.

A kernel takes two pointers. The first leads to its arguments, a row of 64-bit words. An array among
them is two words: the number of a stream, and a distance from where that stream has got to. The
second leads to those places. So the arguments never change, however the data moves on.
"""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from potatolemon.support.arrays import Array


class Code:
    """The text of one function. Values go by their names, such as `%v7`."""

    def __init__(self, parameters: str = "ptr %words, ptr %streams") -> None:
        self.parameters = parameters
        self.locals: list[str] = []
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.numbers, self.words = itertools.count(), itertools.count()

    def text(self, name: str) -> str:
        body = "\n  ".join([*self.locals, *self.lines, "ret void"])
        return f"define void @{name}({self.parameters}) #0 {{\n  {body}\n}}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def value(self, instruction: str) -> str:
        name = f"%v{next(self.numbers)}"
        self.do(f"{name} = {instruction}")
        return name

    def call(self, result: str, function: str, *arguments: tuple[str, str]) -> str:
        """Call a function from outside. Each argument is a type and a value."""
        self.declarations.add(f"declare {result} @{function}({', '.join(t for t, _ in arguments)})")
        return self.value(f"call {result} @{function}({', '.join(map(' '.join, arguments))})")

    def at(self, pointer: str, index: object, unit: str = "i8") -> str:
        return self.value(f"getelementptr {unit}, ptr {pointer}, i64 {index}")

    def entry(self, table: str, index: object, kind: str = "i64") -> str:
        """`table[index]`, in a table of words."""
        return self.value(f"load {kind}, ptr {self.at(table, index, 'i64')}")

    def next_number(self) -> str:
        return self.entry("%words", next(self.words))

    def next_array(self) -> str:
        return self.at(self.entry("%streams", self.next_number(), "ptr"), self.next_number())

    def local(self, kind: str, first: object) -> "Local":
        local = Local(self, kind, f"%v{next(self.numbers)}")
        self.locals.append(f"{local.place} = alloca {kind}")
        local.set(first)
        return local

    @contextlib.contextmanager
    def when(self, condition: str, again: str = "") -> Iterator[None]:
        """`if condition:`, which then goes back to the label `again`, if there is one."""
        inside, after = f"then{next(self.numbers)}", f"after{next(self.numbers)}"
        self.do(f"br i1 {condition}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.do(f"br label %{again or after}\n{after}:")

    def label(self) -> str:
        name = f"top{next(self.numbers)}"
        self.do(f"br label %{name}\n{name}:")
        return name

    @contextlib.contextmanager
    def count(
        self, stop: object, start: object = 0, step: int = 1, never_empty: bool = False
    ) -> Iterator[str]:
        """`for i in range(start, stop, step):`."""
        counter = self.local("i64", start)
        with self.when("true" if never_empty else self.value(f"icmp slt i64 {start}, {stop}")):
            top, i = self.label(), counter.get()
            yield i
            counter.set(following := self.value(f"add nsw i64 {i}, {step}"))
            with self.when(self.value(f"icmp slt i64 {following}, {stop}"), again=top):
                pass

    @contextlib.contextmanager
    def walk(self, pointers: Sequence[str], depth: int) -> Iterator[Sequence[str]]:
        """Nest `depth` loops that move the pointers on. The next arguments come from `walking`."""
        if not depth:
            yield pointers
            return
        length, *strides = (self.next_number() for _ in range(1 + len(pointers)))
        places = [self.local("ptr", pointer) for pointer in pointers]
        with self.count(length, never_empty=True):
            here = [place.get() for place in places]
            with self.walk(here, depth - 1) as inner:
                yield inner
            for place, pointer, stride in zip(places, here, strides):
                place.set(self.at(pointer, stride))


def walking(lengths: Sequence[int], strides: Sequence[Sequence[int]]) -> list[int]:
    """The arguments for `Code.walk`: each loop's length, and every pointer's stride in it."""
    return [number for axis in zip(lengths, *strides) for number in axis]


class Local(NamedTuple):
    """A value that changes. LLVM keeps it in a register."""

    code: Code
    kind: str
    place: str

    def get(self) -> str:
        return self.code.value(f"load {self.kind}, ptr {self.place}")

    def set(self, value: object) -> None:
        self.code.do(f"store {self.kind} {value}, ptr {self.place}")


class Kernel(Protocol):
    """A description of a function. Equal descriptions share their machine code."""

    def write(self) -> Code: ...


class Call(NamedTuple):
    kernel: Any
    arrays: Sequence[Array]
    numbers: Sequence[int]

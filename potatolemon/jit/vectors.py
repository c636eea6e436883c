"""A register full of numbers. NumPy's functions on it write the instructions that compute them."""

import struct
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from potatolemon.jit.code import Code
from potatolemon.jit.machine import c_function
from potatolemon.jit.recording import RecordingError
from potatolemon.support.lookalike import Lookalike, Options, astype

# For floats, signed integers, unsigned integers and booleans.
INSTRUCTIONS: dict[Any, tuple[str, ...]] = {
    np.add: ("fadd", "add", "add", "or"),
    np.subtract: ("fsub", "sub", "sub", ""),
    np.multiply: ("fmul", "mul", "mul", "and"),
    np.divide: ("fdiv", "sdiv", "udiv", ""),
    np.bitwise_and: ("", "and", "and", "and"),
    np.bitwise_or: ("", "or", "or", "or"),
    np.bitwise_xor: ("", "xor", "xor", "xor"),
    np.equal: ("fcmp oeq", "icmp eq", "icmp eq", "icmp eq"),
    np.not_equal: ("fcmp une", "icmp ne", "icmp ne", "icmp ne"),
    np.less: ("fcmp olt", "icmp slt", "icmp ult", "icmp ult"),
    np.less_equal: ("fcmp ole", "icmp sle", "icmp ule", "icmp ule"),
    np.greater: ("fcmp ogt", "icmp sgt", "icmp ugt", "icmp ugt"),
    np.greater_equal: ("fcmp oge", "icmp sge", "icmp uge", "icmp uge"),
}
INTRINSICS = np.sqrt, np.fabs, np.floor, np.ceil, np.trunc, np.rint, np.copysign  # for floats
FORMULAS: dict[Any, Callable[..., Any]] = {}  # the others, in terms of those: see `maths.py`


def element(dtype: np.dtype[Any]) -> str:
    """LLVM's name for a dtype, as it lies in memory."""
    return {"f": "float", "d": "double"}.get(dtype.char) or f"i{8 * dtype.itemsize}"


class Vector(Lookalike):
    level = 1

    def __init__(self, code: Code, dtype: Any, lanes: int, name: str = "poison") -> None:
        self.code, self.dtype, self.lanes, self.name = code, np.dtype(dtype), lanes, name
        self.shape = (lanes,)
        self.element = "i1" if self.dtype.kind == "b" else element(self.dtype)
        self.type = f"<{lanes} x {self.element}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def named(self, name: str, dtype: Any = None) -> "Vector":
        return Vector(self.code, self.dtype if dtype is None else dtype, self.lanes, name)

    def then(self, instruction: str, dtype: Any = None) -> "Vector":
        """Write an instruction, and return its result."""
        return self.named(self.code.value(instruction), dtype)

    def like(self, value: Any) -> "Vector":
        """Return a vector as it is, and repeat a number in every lane."""
        if isinstance(value, Vector):
            return value
        number = self.dtype.type(value).item()
        text = "0x" + struct.pack(">d", number).hex() if self.dtype.kind == "f" else int(number)
        return self.named(f"splat ({self.element} {text})")

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        if function is astype:
            return self._converted(args[1])
        if function is np.where:
            typed = next(one for one in args[1:] if isinstance(one, Vector))
            return typed.then(f"select {args[0]}, {typed.like(args[1])}, {typed.like(args[2])}")
        a, *others = vectors = [self.like(one) for one in args]
        if all(one.dtype == a.dtype for one in others):
            if function in INSTRUCTIONS:
                instruction = INSTRUCTIONS[function]["fiub".index(a.dtype.kind)]
                compares = " " in instruction
                return a.then(f"{instruction} {a}, {others[0].name}", bool if compares else None)
            if function in INTRINSICS:  # an integer is its own floor
                return a.intrinsic(function.__name__, *others) if a.dtype.kind == "f" else a
            if function in FORMULAS:
                return FORMULAS[function](*vectors)
        dtypes = " and ".join(str(one.dtype) for one in vectors)
        raise RecordingError(f"Can't compile np.{function.__name__} of {dtypes}.")

    def _converted(self, dtype: np.dtype[Any]) -> Any:
        if dtype == self.dtype or dtype.kind == "b":
            return self if dtype == self.dtype else np.not_equal(self, 0)
        sign, to = "s" if self.dtype.kind == "i" else "u", self.named("", dtype).type
        wider = dtype.itemsize > self.dtype.itemsize or self.dtype.kind == "b"
        if self.dtype.kind == "f" and dtype.kind != "f":  # out of range, any number will do
            cast = "fptosi" if dtype.kind == "i" else "fptoui"
            return self.then(f"freeze {self.then(f'{cast} {self} to {to}', dtype)}", dtype)
        if self.dtype.kind == "f":
            cast = "fpext" if wider else "fptrunc"
        elif dtype.kind == "f":
            cast = f"{sign}itofp"
        elif wider:
            cast = "sext" if sign == "s" else "zext"
        else:
            cast = "bitcast" if to == self.type else "trunc"
        return self.then(f"{cast} {self} to {to}", dtype)

    def view(self, dtype: Any) -> "Vector":
        return self.then(f"bitcast {self} to {self.named('', dtype).type}", dtype)

    def __lshift__(self, bits: Any) -> "Vector":
        return self.then(f"shl {self}, {self.like(bits).name}")

    def __rshift__(self, bits: Any) -> "Vector":
        instruction = "ashr" if self.dtype.kind == "i" else "lshr"
        return self.then(f"{instruction} {self}, {self.like(bits).name}")

    def intrinsic(self, name: str, *others: Any) -> "Vector":
        arguments = [(self.type, self.like(one).name) for one in (self, *others)]
        function = f"llvm.{name}.v{self.lanes}f{8 * self.dtype.itemsize}"
        return self.named(self.code.call(self.type, function, *arguments))

    def times_plus(self, factor: Any, term: Any) -> "Vector":
        """`self * factor + term`, as one instruction where the processor has it."""
        return self.intrinsic("fmuladd", factor, term)

    def in_c(self, name: str, *others: "Vector") -> "Vector":
        """Apply a function of the C library, which takes one number at a time."""
        result, *_ = wide = [one.astype(np.float64) for one in (self, *others)]
        for i in range(self.lanes):
            arguments = ", ".join(f"double {one.lane(i)}" for one in wide)
            number = self.code.value(f"call double {c_function(name)}({arguments})")
            result = result.then(f"insertelement {result}, double {number}, i64 {i}")
        return result.astype(self.dtype)  # type: ignore[no-any-return]

    def lane(self, i: int) -> str:
        return self.code.value(f"extractelement {self}, i64 {i}")

    def shuffled(self, order: Iterable[int], other: "Vector | None" = None) -> "Vector":
        """Pick lanes from this vector, followed by the other one or by zeros."""
        picks = [f"i32 {i}" for i in order]
        both = f"{self}, {self.like(0) if other is None else other}"
        name = self.code.value(f"shufflevector {both}, <{len(picks)} x i32> <{', '.join(picks)}>")
        return Vector(self.code, self.dtype, len(picks), name)

    def resized(self, lanes: int) -> "Vector":
        if lanes == self.lanes:
            return self
        return self.shuffled(min(i, self.lanes) for i in range(lanes))

    def repeated(self, lanes: int) -> "Vector":
        return self.shuffled([0] * lanes)

    def store(self, pointer: str, count: int) -> None:
        """Write the first `count` lanes, and touch nothing beyond them."""
        stored = self.astype(np.uint8) if self.dtype.kind == "b" else self
        self.code.do(f"store {stored.resized(count)}, ptr {pointer}, align 1")


def load(code: Code, pointer: str, dtype: Any, count: int) -> Vector:
    stored = Vector(code, np.uint8 if dtype == np.bool_ else dtype, count)
    vector: Vector = stored.then(f"load {stored.type}, ptr {pointer}, align 1").astype(dtype)
    return vector


def whole_registers(count: int) -> int:
    """Round a number of lanes up to a power of two."""
    return 1 << (count - 1).bit_length()

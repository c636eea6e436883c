"""Arrays that write ONNX operators instead of computing.

So no formula is written a second time, and a user's own code is exported like ours. Each wire holds
two examples, made from inputs of different sizes. A size on which they disagree is free.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from potatolemon.export.graph import OnnxGraph
from potatolemon.jit import RecordingError
from potatolemon.support import nest
from potatolemon.support.lazy import lazy
from potatolemon.support.lookalike import Lookalike, Options, add_in_place_operators, astype

# For each NumPy function: from the result's wire and the arguments, the name of the ONNX value.
TRANSLATIONS: dict[Any, Callable[..., str]] = {}


def example(value: Any, which: int) -> Any:
    if isinstance(value, slice):
        return slice(*(example(end, which) for end in (value.start, value.stop, value.step)))
    return value.examples[which] if isinstance(value, Wire) else value


def _on_examples(function: Any, args: Any, options: Options, which: int) -> Any:
    args, options = nest.mapped(lambda value: example(value, which), (args, options))
    if function is astype:
        args = np.asarray(args[0]), *args[1:]  # a size is a plain number, which has no astype
    return function(*args, **options)


class Wire(Lookalike):
    level = 1
    shared = False  # whether it is a view, or has one

    def __init__(self, graph: OnnxGraph, examples: list[Any], name: str | None = None) -> None:
        self.graph, self.examples, self.dtype = graph, examples, np.asarray(examples[0]).dtype
        self.constant = name is None
        if name:
            self.name = name

    @lazy
    def name(self) -> str:
        return self.graph.constant(self.examples[0], self.dtype)

    @lazy
    def shape(self) -> tuple[Any, ...]:
        def size(axis: int, *sizes: int) -> Any:
            if sizes[0] == sizes[1]:
                return sizes[0]
            whole = self.graph.node("Shape", [self.name], np.int64)
            return Wire(self.graph, list(sizes), self.graph.add("Gather", whole, axis))

        return tuple(size(i, *sizes) for i, sizes in enumerate(zip(*map(np.shape, self.examples))))

    @property
    def ndim(self) -> int:
        return np.ndim(self.examples[0])

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        out = nest.leaves(options.pop("out", None))[0]
        given = nest.leaves((args, options))
        given += [end for one in given if isinstance(one, slice) for end in (one.start, one.stop)]
        examples = [_on_examples(function, args, options, which) for which in range(2)]
        of_numbers = all(type(example(one, 0)) in (int, float) for one in args)
        if of_numbers and isinstance(function, np.ufunc):
            examples = [one.item() for one in examples]  # sizes stay Python's numbers
        result = Wire(self.graph, examples)
        if not all(one.constant for one in given if isinstance(one, Wire)):
            translate = TRANSLATIONS.get(function) or TRANSLATIONS.get(type(function))
            if translate is None or "where" in options:
                self.refuse(f"np.{function.__name__}, which has no translation to ONNX")
            if function not in TRANSLATIONS:  # all ufuncs share one, which must be told which
                args = function, *args
            name = translate(result, *args, **options)
            result.name, result.constant = self.graph.cast(name, result.dtype), False
        for one in given:
            if isinstance(one, Wire) and np.may_share_memory(one.examples[0], examples[0]):
                one.shared = result.shared = True
        return result if out is None else _overwrite(out, result)

    def __setitem__(self, index: Any, value: Any) -> None:
        by_mask = getattr(index, "dtype", None) == np.bool_ and np.ndim(value) == 0
        if index is not ... and not by_mask:
            self.refuse("an assignment to part of an array. Use np.where")
        _overwrite(self, np.where(True if index is ... else index, value, self))

    def refuse(self, what: str) -> NoReturn:
        raise RecordingError(f"It uses {what}.")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if not self.constant:
            self.refuse(
                "a Python number or a plain array (len, range, float, np.asarray) in place of a "
                "value or of a size that is left free. Use x.shape[i] and ops.arange"
            )
        return np.asarray(self.examples[0], dtype)

    def __float__(self) -> float:
        return float(self.__array__())

    def __index__(self) -> int:
        return int(self.__array__())

    def __bool__(self) -> bool:
        from_sizes = all(type(one) in (bool, int) for one in self.examples)
        if not (self.constant or (from_sizes and bool(self.examples[0]) == bool(self.examples[1]))):
            self.refuse("a Python branch on values, or on a free size. Use np.where")
        return bool(self.examples[0])


def _overwrite(out: Any, result: Any) -> Any:
    if not isinstance(out, Wire) or out.shared:
        result.refuse("an assignment into another array, or into a view")
    result = result.astype(out.dtype, copy=False)
    vars(out).update(vars(result), name=result.name)
    return out


# A single number is replaced rather than changed, as Python's and NumPy's are.
add_in_place_operators(Wire, lambda ufunc, a, b: ufunc(a, b, out=a) if a.ndim else ufunc(a, b))

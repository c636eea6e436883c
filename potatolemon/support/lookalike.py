"""Objects that pass for NumPy arrays, and hear of everything that is done to them.

NumPy hands any call that involves a foreign object to that object's `__array_ufunc__` or
`__array_function__`. Here those, the operators and the array methods all arrive at `primitive`.
That is how unchanged NumPy code is differentiated, compiled, exported and wired into models.
"""

import math
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from potatolemon.support.composites import COMPOSITES, index_parts

Options = dict[str, Any]


def astype(a: Any, dtype: Any) -> Any:
    """The method as a function, by which `primitive` can be told of it."""
    return a.astype(dtype)


class Lookalike:
    """Subclass this with `shape`, `dtype`, `primitive` and a `level`.

    Where two kinds meet in one call, the higher level takes it. Level 1 stands in for an array's
    numbers, for a compiler. Level 2 wraps those, to find gradients. Level 3 has only a shape.
    """

    level: ClassVar[int]
    shape: tuple[Any, ...]
    dtype: np.dtype[Any]

    def primitive(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        """Stand in for `function(*args, **options)`."""
        raise NotImplementedError

    def handle(self, function: Any, args: tuple[Any, ...], options: Options) -> Any:
        """Spell the function in simpler ones if we can. Each of those comes back here."""
        if function in COMPOSITES and "out" not in options:
            return COMPOSITES[function](*args, **options)
        return self.primitive(function, args, options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if any(level_of(arg) > self.level for arg in args):
            return NotImplemented
        return self.handle(ufunc if method == "__call__" else getattr(ufunc, method), args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Options) -> Any:
        if any(getattr(kind, "level", 0) > self.level for kind in types):
            return NotImplemented
        return self.handle(function, args, options)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        return np.transpose(self)

    @property
    def mT(self) -> Any:
        return np.swapaxes(self, -1, -2)

    def reshape(self, *shape: Any) -> Any:
        return np.reshape(self, _one_or_many(shape))

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, _one_or_many(axes) or None)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        if not copy and dtype == self.dtype:
            return self
        return self.handle(astype, (self, np.dtype(dtype)), {})

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return np.clip(self, min, max)

    def flatten(self) -> Any:
        return np.ravel(self).copy()

    def __getitem__(self, index: Any) -> Any:
        highest = max([self, *index_parts(index)], key=level_of)
        return highest.handle(operator.getitem, (self, index), {})

    def __len__(self) -> int:
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    __hash__ = object.__hash__

    if TYPE_CHECKING:  # the loops below add the operators and the other methods

        def __getattr__(self, name: str) -> Any: ...
        def __array__(self) -> Any: ...
        def __neg__(self) -> Any: ...
        def __add__(self, other: Any) -> Any: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__
        __pow__ = __matmul__ = __rmatmul__ = __lt__ = __le__ = __gt__ = __ge__ = __add__


def level_of(value: Any) -> int:
    return value.level if isinstance(value, Lookalike) else 0


def _one_or_many(values: tuple[Any, ...]) -> Any:
    return tuple(values[0]) if len(values) == 1 and isinstance(values[0], tuple | list) else values


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    # A ufunc, unlike a Python function, is not given `self` when it is an attribute of a class.
    return lambda self, *args, **options: function(self, *args, **options)  # noqa: PLW0108


def _operator(ufunc: np.ufunc, swapped: bool) -> Callable[[Lookalike, Any], Any]:
    def apply(self: Lookalike, other: Any) -> Any:
        declines = getattr(other, "__array_ufunc__", True) is None  # NumPy's way to opt out
        if declines or other is None or isinstance(other, str):
            return NotImplemented
        higher = other if level_of(other) > self.level else self
        return higher.primitive(ufunc, (other, self) if swapped else (self, other), {})

    return apply


OPERATORS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.abs, "invert": np.invert}
_COMPARISONS = np.less, np.less_equal, np.equal, np.not_equal, np.greater_equal, np.greater
_METHODS = (
    "all any argmax argmin argsort copy cumsum diagonal dot max mean min prod ravel repeat "
    "round squeeze std sum swapaxes take trace var"
)

for _name, _ufunc in OPERATORS.items():
    setattr(Lookalike, f"__{_name}__", _operator(_ufunc, swapped=False))
    setattr(Lookalike, f"__r{_name}__", _operator(_ufunc, swapped=True))
for _name, _ufunc in zip(("lt", "le", "eq", "ne", "ge", "gt"), _COMPARISONS):
    setattr(Lookalike, f"__{_name}__", _operator(_ufunc, swapped=False))
for _name, _ufunc in _UNARY.items():
    setattr(Lookalike, f"__{_name}__", _method(_ufunc))
for _name in _METHODS.split():
    setattr(Lookalike, _name, _method(getattr(np, _name)))


def add_in_place_operators(cls: type[Lookalike], apply: Callable[..., Any] | None = None) -> None:
    """Make `a += b` and its kin call `np.add(a, b, out=a)`, or else `apply(np.add, a, b)`."""

    def method(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
        return lambda a, b: apply(ufunc, a, b) if apply else ufunc(a, b, out=a)

    for name, ufunc in OPERATORS.items():
        setattr(cls, f"__i{name}__", method(ufunc))

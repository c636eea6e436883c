"""NumPy's elementwise functions as ONNX operators."""

import math
from collections.abc import Callable

import numpy as np

from potatolemon.export.graph import OnnxGraph
from potatolemon.jit import RecordingError

_SAME_NAME = "ceil cos cosh equal exp floor greater less log reciprocal sign sin sinh sqrt tan tanh"
_OPERATORS = {name: name.capitalize() for name in _SAME_NAME.split()} | {
    "absolute": "Abs",
    "add": "Add",
    "arccos": "Acos",
    "arccosh": "Acosh",
    "arcsin": "Asin",
    "arcsinh": "Asinh",
    "arctan": "Atan",
    "arctanh": "Atanh",
    "divide": "Div",
    "fabs": "Abs",
    "greater_equal": "GreaterOrEqual",
    "isnan": "IsNaN",
    "less_equal": "LessOrEqual",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "positive": "Identity",
    "power": "Pow",
    "rint": "Round",
    "subtract": "Sub",
}
_LOGIC = {"invert": "Not", "logical_not": "Not"} | {
    f"{family}_{name}": name.capitalize()
    for family in ("logical", "bitwise")
    for name in ("and", "or", "xor")
}


def _log1p(op: Callable[..., str], a: str) -> str:
    """ln u for u = 1 + a, times a / (u − 1), which undoes the rounding of u."""
    u = op("Add", a, 1)
    mended = op("Mul", op("Log", u), op("Div", a, op("Sub", u, 1)))
    return op("Where", op("Or", op("Equal", u, 1), op("Equal", u, math.inf)), a, mended)


def _expm1(op: Callable[..., str], a: str) -> str:
    """u − 1 for u = eᵃ. Near 0 that cancels, and a factor of a / ln u undoes the rounding of u."""
    u = op("Exp", a)
    plain = op("Sub", u, 1)
    mended = op("Where", op("Equal", u, 1), a, op("Mul", plain, op("Div", a, op("Log", u))))
    return op("Where", op("Less", op("Abs", a), 1), mended, plain)


def _logaddexp(op: Callable[..., str], a: str, b: str) -> str:
    gap = op("Where", op("Equal", a, b), 0, op("Abs", op("Sub", a, b)))  # ∞ − ∞ would be NaN
    return op("Add", op("Max", a, b), _log1p(op, op("Exp", op("Neg", gap))))


def _hypot(op: Callable[..., str], a: str, b: str) -> str:
    """√(a² + b²), in units of the larger, so that no square overflows."""
    unit = op("Max", op("Abs", a), op("Abs", b), 1e-30)
    a, b = op("Div", a, unit), op("Div", b, unit)
    return op("Mul", unit, op("Sqrt", op("Add", op("Mul", a, a), op("Mul", b, b))))


def _remainder(op: Callable[..., str], a: str, b: str) -> str:
    """ONNX's has the sign of a, and NumPy's that of b. a − b⌊a / b⌋ would lose digits."""
    rest = op("Mod", a, b, fmod=1)
    return op("Where", op("Less", op("Mul", rest, op("Sign", b)), 0), op("Add", rest, b), rest)


def _floor_divide(op: Callable[..., str], a: str, b: str) -> str:
    """⌊a / b⌋, without a rounding of a / b that might carry it up to a whole number."""
    return op("Round", op("Div", op("Sub", a, _remainder(op, a, b)), b))


# What ONNX lacks, in terms of what it has. `op` is `OnnxGraph.add`.
_SPELT_OUT: dict[str, Callable[..., str]] = {
    "cbrt": lambda op, a: op("Mul", op("Sign", a), op("Pow", op("Abs", a), 1 / 3)),
    "exp2": lambda op, a: op("Pow", 2, a),
    "expm1": _expm1,
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "heaviside": lambda op, a, b: op("Where", op("Equal", a, 0), b, op("Max", op("Sign", a), 0)),
    "hypot": _hypot,
    "log10": lambda op, a: op("Div", op("Log", a), math.log(10)),
    "log1p": _log1p,
    "log2": lambda op, a: op("Div", op("Log", a), math.log(2)),
    "logaddexp": _logaddexp,
    "not_equal": lambda op, a, b: op("Not", op("Equal", a, b)),
    "square": lambda op, a: op("Mul", a, a),
    "trunc": lambda op, a: op("Mul", op("Sign", a), op("Floor", op("Abs", a))),
}


def apply(graph: OnnxGraph, name: str, operands: list[str]) -> str:
    kinds = {graph.dtypes[x].kind for x in operands}
    if name in _LOGIC and (name.startswith("logical") or kinds == {"b"}):
        return graph.add(_LOGIC[name], *(graph.cast(x, bool) for x in operands))
    # Runtimes do little arithmetic on booleans and integers, so those travel as floats.
    condition = [operands.pop(0)] if name == "where" else []
    floats = [x if graph.dtypes[x].kind == "f" else graph.cast(x, np.float64) for x in operands]
    if name == "where":
        return graph.add("Where", *condition, *floats)
    if name in _OPERATORS:
        return graph.add(_OPERATORS[name], *floats)
    if name in _SPELT_OUT:
        return _SPELT_OUT[name](graph.add, *floats)
    raise RecordingError(f"It uses np.{name}, which has no translation to ONNX.")

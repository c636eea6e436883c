"""NumPy's functions, as formulas in the few instructions that vector registers have.

The C library's exp takes one number at a time, which is several times slower. These are right to a
few units in the last place, and treat NaN and infinity as NumPy does.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from potatolemon.jit.vectors import FORMULAS, Vector

LN2 = math.log(2)
# Constants in parts. The first ones are short, so that their products with a count are exact.
LN2_PARTS = 2839 / 4096, 3.1946184945309417e-05
PI_PARTS = 3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21
_LEFT_TO_C = "arcsin arccos arctan2 arcsinh arccosh arctanh cbrt exp2 hypot"


def polynomial(x: Vector, coefficients: Iterable[float]) -> Vector:
    """c₀ + c₁·x + c₂·x² + …, from the inside out."""
    *others, last = coefficients
    return functools.reduce(lambda p, c: p.times_plus(x, c), others[::-1], x.like(last))


def terms(x: Vector, single: int, double: int) -> range:
    """Count as many terms of a series as the precision needs."""
    return range(single if x.dtype == np.float32 else double)


def bits_of(x: Vector) -> Any:
    """View floats as integers. A float is `(exponent + bias) << digits`, plus its digits."""
    return x.view(f"i{x.dtype.itemsize}")


def exp_parts(x: Any) -> tuple[Any, Any, Any]:
    """From x = n·ln 2 + r, return eʳ − 1, and 2ⁿ in two factors, as it may be out of range."""
    digits, bias = np.finfo(x.dtype).nmant, np.finfo(x.dtype).maxexp - 1
    reach = (bias + digits + 2) * LN2  # beyond ±reach, eˣ is infinity or 0
    x = np.where(x > reach, reach, x)
    x = np.where(x < -reach, -reach, x)
    rounder = x.like(1.5 * 2**digits)  # adding this rounds to an integer, in the lowest bits
    rounded = x.times_plus(1 / LN2, rounder)
    whole, r = rounded - rounder, x
    for part in LN2_PARTS:
        r = whole.times_plus(-part, r)
    series = polynomial(r, (1 / math.factorial(n + 1) for n in terms(x, 7, 13)))
    both = bits_of(rounded) - (bits_of(rounder) - 2 * bias)
    half = both >> 1
    return series * r, (half << digits).view(x.dtype), ((both - half) << digits).view(x.dtype)


def exp(x: Any) -> Any:
    p, a, b = exp_parts(x)
    return p.times_plus(a, a) * b


def expm1(x: Any) -> Any:
    p, a, b = exp_parts(x)
    return np.where(x > 50, p.times_plus(a, a) * b, p.times_plus(a * b, a * b - 1))


def tanh(x: Any) -> Any:
    p, a, b = exp_parts(-2 * abs(x))
    t = p.times_plus(a * b, a * b - 1)
    return np.copysign(t / (t + 2), x)


def log(x: Any) -> Any:
    """From x = m·2ⁿ with m near 1, and ln m = 2·atanh((m − 1) / (m + 1))."""
    digits, subnormal = np.finfo(x.dtype).nmant, x < np.finfo(x.dtype).tiny
    bits = bits_of(np.where(subnormal, x * 2.0**digits, x))
    n = (bits - bits_of(x.like(0.5**0.5))) >> digits
    m = (bits - (n << digits)).view(x.dtype)
    s = (m - 1) / (m + 1)
    series = polynomial(s * s, (2 / (2 * k + 1) for k in terms(x, 5, 10)))
    y = np.where(subnormal, n - digits, n).astype(np.int32).astype(x.dtype)
    y = np.where(x < np.inf, y.times_plus(LN2, s * series), x)
    return np.where(x == 0, -np.inf, np.where(x < 0, np.nan, y))


def log1p(x: Any) -> Any:
    u = 1 + x
    y = log(u) * (x / (u - 1))  # the ratio undoes the rounding of u
    return np.where((u == 1) | (u == np.inf), x, y)


def logaddexp(a: Any, b: Any) -> Any:
    return np.where(a == b, a + LN2, np.where(a > b, a, b) + log1p(exp(-abs(a - b))))


def wave(x: Any, name: str) -> Any:
    """sin or cos. Take off half turns, which each change the sign, and sum the sine's series."""
    shift, r, rounder = 0.5 * (name == "cos"), x.astype(np.float64), 1.5 * 2**52
    rounded = r.times_plus(1 / math.pi, shift) + rounder
    half_turns = rounded - rounder - shift
    for part in PI_PARTS:
        r = half_turns.times_plus(-part, r)
    r = (bits_of(r) ^ (bits_of(rounded) << 63)).view(np.float64).astype(x.dtype)
    series = ((-1) ** (k + 1) / math.factorial(2 * k + 3) for k in terms(x, 6, 11))
    y = polynomial(r * r, series).times_plus(r * r * r, r)
    # Far from 0, the parts of π are too few. That is rare enough to leave to the C library.
    code, far = x.code, abs(x) > 1e6
    result = code.local(y.type, y.name)
    with code.when(code.call("i1", f"llvm.vector.reduce.or.v{x.lanes}i1", (far.type, far.name))):
        result.set(np.where(far, x.in_c(name), y).name)  # type: ignore[attr-defined]
    return y.named(result.get())


def arctan(x: Any) -> Any:
    """Bring the angle under π/8, where the series is short."""
    a = abs(x)
    steep, middling = a > math.tan(3 * math.pi / 8), a > math.tan(math.pi / 8)
    t = np.where(steep, -1, np.where(middling, a - 1, a))
    t = t / np.where(steep, a, np.where(middling, a + 1, 1))
    start = np.where(steep, math.pi / 2, np.where(middling, x.like(math.pi / 4), 0))
    series = polynomial(t * t, ((-1) ** k / (2 * k + 1) for k in terms(x, 9, 20)))  # type: ignore[arg-type]
    return np.copysign(series.times_plus(t, start), x)


def cosh(x: Any) -> Any:
    p, a, b = exp_parts(abs(x))
    half = p.times_plus(a, a) * (b * 0.5)
    return half + 0.25 / half


def extreme(a: Any, b: Any, a_wins: Any) -> Any:
    """A comparison with NaN is false, and so picks a NaN in `b`. One in `a` needs a second look."""
    chosen = np.where(a_wins, a, b)
    return np.where(np.isnan(a), a, chosen) if a.dtype.kind == "f" else chosen


def fmod(a: Any, b: Any) -> Any:
    if a.dtype.kind == "f":
        return a.in_c("fmod", b)
    return np.where(b == 0, 0, a - truncated_quotient(a, b) * b)


def truncated_quotient(a: Any, b: Any) -> Any:
    """The processor would stop at a division by 0, or of the lowest integer by −1."""
    awkward = (b == 0) | (b + 1 == 0) if a.dtype.kind == "i" else b == 0
    return np.where(awkward, a * b, a / np.where(awkward, 1, b))


def floor_division(a: Any, b: Any) -> tuple[Any, Any]:
    rest = fmod(a, b)
    wraps = (rest != 0) & ((rest < 0) != (b < 0))
    if a.dtype.kind == "f":
        quotient = np.where(b == 0, a / b, np.rint((a - rest) / b))
    else:
        quotient = truncated_quotient(a, b)
    return np.where(wraps & (b != 0), quotient - 1, quotient), np.where(wraps, rest + b, rest)


def power(a: Any, b: Any) -> Any:
    if a.dtype.kind == "f":
        return a.in_c("pow", b)
    result = a.like(1)
    for bit in range(8 * a.dtype.itemsize):  # by repeated squaring
        result, a = np.where((b >> bit) & 1 != 0, result * a, result), a * a
    return result


def shifted(a: Any, bits: Any, shift: Any) -> Any:
    """LLVM leaves a shift by the whole width undefined, where NumPy shifts everything out."""
    last = 8 * a.dtype.itemsize - 1
    return np.where((bits >= 0) & (bits <= last), shift(a, bits), shift(shift(a, last), 1))


def from_c(name: str) -> Any:
    return lambda x, *others: x.in_c(name.replace("arc", "a"), *others)


def truth(x: Any) -> Any:
    return x.astype(bool)


FORMULAS |= {
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.negative: lambda x: x.then(f"fneg {x}") if x.dtype.kind == "f" else 0 - x,
    np.absolute: lambda x: (
        np.fabs(x) if x.dtype.kind == "f" else np.maximum(x, -x) if x.dtype.kind == "i" else x
    ),
    np.sign: lambda x: np.where(x > 0, 1, np.where(x < 0, x.like(0) - 1, x)),
    np.heaviside: lambda x, at_zero: np.where(x == 0, at_zero, np.maximum(np.sign(x), 0)),
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x if x.dtype.kind == "f" else truncated_quotient(x.like(1), x),
    np.maximum: lambda a, b: extreme(a, b, a > b),
    np.minimum: lambda a, b: extreme(a, b, a < b),
    np.fmax: lambda a, b: np.where((a > b) | np.isnan(b), a, b),
    np.fmin: lambda a, b: np.where((a < b) | np.isnan(b), a, b),
    np.isnan: lambda x: np.not_equal(x, x),
    np.isinf: lambda x: abs(x) == np.inf if x.dtype.kind == "f" else np.isnan(x),
    np.isfinite: lambda x: abs(x) < np.inf if x.dtype.kind == "f" else ~np.isnan(x),
    np.signbit: lambda x: bits_of(x) < 0,
    np.invert: lambda x: x ^ np.invert(x.dtype.type(0)),
    np.logical_not: lambda x: ~truth(x),
    np.logical_and: lambda a, b: truth(a) & truth(b),
    np.logical_or: lambda a, b: truth(a) | truth(b),
    np.logical_xor: lambda a, b: truth(a) ^ truth(b),
    np.left_shift: lambda a, bits: shifted(a, bits, Vector.__lshift__),
    np.right_shift: lambda a, bits: shifted(a, bits, Vector.__rshift__),
    np.fmod: fmod,
    np.floor_divide: lambda a, b: floor_division(a, b)[0],
    np.remainder: lambda a, b: floor_division(a, b)[1],
    np.power: power,
    np.float_power: power,
    np.exp: exp,
    np.expm1: expm1,
    np.log: log,
    np.log1p: log1p,
    np.log2: lambda x: log(x) / LN2,
    np.log10: lambda x: log(x) / math.log(10),
    np.logaddexp: logaddexp,
    np.logaddexp2: lambda a, b: logaddexp(a * LN2, b * LN2) / LN2,
    np.tanh: tanh,
    np.cosh: cosh,
    np.sinh: lambda x: tanh(x) * cosh(x),
    np.sin: lambda x: wave(x, "sin"),
    np.cos: lambda x: wave(x, "cos"),
    np.tan: lambda x: wave(x, "sin") / wave(x, "cos"),
    np.arctan: arctan,
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.radians: np.deg2rad,
    np.degrees: np.rad2deg,
}
FORMULAS |= {getattr(np, name): from_c(name) for name in _LEFT_TO_C.split()}

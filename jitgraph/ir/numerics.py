"""The scalar meaning of the pointwise primitives and of Philox, in NumPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jitgraph.ir.primitives import Prim

PHILOX_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
PHILOX_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
PHILOX_ROUNDS = 10


def philox(key: int, counter_high: int, counter_low: np.ndarray) -> np.ndarray:
    """Philox-4x32-10: four uint32 words for each of the uint64 values in `counter_low`."""
    low = 0xFFFFFFFF
    words = [counter_low & low, counter_low >> 32, np.uint64(counter_high & low), np.uint64(counter_high >> 32)]
    keys = [key & low, key >> 32]
    for _ in range(PHILOX_ROUNDS):
        first, second = words[0] * PHILOX_MULTIPLIERS[0], words[2] * PHILOX_MULTIPLIERS[1]
        words = [second >> 32 ^ words[1] ^ keys[0], second & low, first >> 32 ^ words[3] ^ keys[1], first & low]
        keys = [(k + step) & low for k, step in zip(keys, PHILOX_KEY_STEPS)]
    return np.stack(words, -1).astype(np.uint32)


def cast(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Like `astype`, but a float that does not fit gives what it gives on x86, whatever the machine."""
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    carrier: np.dtype = np.dtype(np.int32 if np.can_cast(dtype, np.int32) else np.int64)
    least = np.iinfo(carrier).min
    if dtype == np.uint64:
        x = np.where(x >= 2.0**63, x - 2.0**64, x)
    return np.where(np.abs(x) < -np.float64(least), x, np.float64(least)).astype(carrier).astype(dtype)


def identity(combine: Prim, dtype: np.dtype) -> np.ndarray:
    """What a reduction of nothing gives."""
    if combine in (Prim.MAX, Prim.MIN):
        low, high = (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.array(low if combine is Prim.MAX else high, dtype)
    return np.array(combine in (Prim.MUL, Prim.AND)).astype(dtype)


def from_math(function: Callable[[float], float]) -> Callable[[np.ndarray], np.ndarray]:
    """A function that NumPy lacks, element by element. Poles and overflows give infinity."""

    def scalar(value: float) -> float:
        try:
            return function(value)
        except (ValueError, OverflowError):
            return math.inf

    return lambda x: np.array([scalar(value) for value in x.ravel().tolist()]).astype(x.dtype).reshape(x.shape)


def _divisor(b: np.ndarray) -> np.ndarray:
    return b if b.dtype.kind == "f" else np.where(b == 0, np.ones_like(b), b)


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, _divisor(b))) // _divisor(b)


def _shift_count(b: np.ndarray) -> np.ndarray:
    return b & (8 * b.dtype.itemsize - 1)


POINTWISE: dict[Prim, Callable[..., Any]] = {
    Prim.COPY: np.copy,
    Prim.NEG: np.negative,
    Prim.ABS: np.abs,
    Prim.NOT: np.invert,
    Prim.FLOOR: np.floor,
    Prim.CEIL: np.ceil,
    Prim.ROUND: np.rint,
    Prim.SQRT: np.sqrt,
    Prim.EXP: np.exp,
    Prim.EXPM1: np.expm1,
    Prim.LOG: np.log,
    Prim.LOG1P: np.log1p,
    Prim.TANH: np.tanh,
    Prim.SIGMOID: lambda x: 1 / (1 + np.exp(-x)),
    Prim.ERF: from_math(math.erf),
    Prim.ERFC: from_math(math.erfc),
    Prim.SIN: np.sin,
    Prim.COS: np.cos,
    Prim.TAN: np.tan,
    Prim.ASIN: np.arcsin,
    Prim.ACOS: np.arccos,
    Prim.ATAN: np.arctan,
    Prim.SINH: np.sinh,
    Prim.COSH: np.cosh,
    Prim.ASINH: np.arcsinh,
    Prim.ACOSH: np.arccosh,
    Prim.ATANH: np.arctanh,
    Prim.LGAMMA: from_math(math.lgamma),
    Prim.ADD: np.add,
    Prim.SUB: np.subtract,
    Prim.MUL: np.multiply,
    Prim.DIV: _divide,
    Prim.REM: lambda a, b: np.fmod(a, _divisor(b)),
    Prim.FLOORDIV: lambda a, b: a // _divisor(b),
    Prim.MOD: lambda a, b: a % _divisor(b),
    Prim.POW: np.power,
    Prim.ATAN2: np.arctan2,
    Prim.MAX: lambda a, b: np.where(a < b, b, a),
    Prim.MIN: lambda a, b: np.where(b < a, b, a),
    Prim.AND: np.bitwise_and,
    Prim.OR: np.bitwise_or,
    Prim.XOR: np.bitwise_xor,
    Prim.SHL: lambda a, b: a << _shift_count(b),
    Prim.SHR: lambda a, b: a >> _shift_count(b),
    Prim.EQ: np.equal,
    Prim.NE: np.not_equal,
    Prim.LT: np.less,
    Prim.LE: np.less_equal,
    Prim.SELECT: np.where,
}

COMBINERS: dict[Prim, np.ufunc] = {
    Prim.ADD: np.add,
    Prim.SUB: np.subtract,
    Prim.MUL: np.multiply,
    Prim.MAX: np.maximum,
    Prim.MIN: np.minimum,
    Prim.AND: np.logical_and,
    Prim.OR: np.logical_or,
}

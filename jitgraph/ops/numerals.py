"""Numbers written as strings, and read back."""

import math
import re

import numpy as np

from jitgraph.graph.dtypes import DType
from jitgraph.ops.strings import define_text_op, each

LONGEST_NUMERAL = 1 << 16  # The most that a width or a precision may ask for.

_INTEGER = re.compile(rb"[-+]?\d+")
_DECIMAL = re.compile(rb"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_HEXADECIMAL = re.compile(rb"[-+]?0x[\da-f]+", re.IGNORECASE)


def parse_number(text: bytes, dtype: np.dtype) -> int | float | None:
    """The number that a string spells, or None if it spells none of that type."""
    text = text.strip()
    if dtype.kind == "f":
        if _HEXADECIMAL.fullmatch(text):
            return float.fromhex(text.decode())
        return float(text) if _DECIMAL.fullmatch(text) else None
    limits = np.iinfo(dtype)
    return int(text) if _INTEGER.fullmatch(text) and limits.min <= int(text) <= limits.max else None


def _to_number(x: np.ndarray, *, out_type: DType) -> np.ndarray:
    def number(text: bytes) -> int | float:
        if (value := parse_number(text, out_type.numpy)) is None:
            raise ValueError(f"StringToNumberOp could not correctly convert string: {text.decode(errors='replace')}")
        return value

    return each(number, x)


def _as_string(
    x: np.ndarray, *, precision: int, scientific: bool, shortest: bool, width: int, fill: bytes
) -> np.ndarray:
    kind = x.dtype.kind
    if kind not in "fc" and (scientific or shortest or precision >= 0):
        raise ValueError(f"precision, scientific and shortest are not supported for datatype {x.dtype}")
    if scientific and shortest:
        raise ValueError("Cannot select both scientific and shortest notation")
    if fill not in (b"", b" ", b"+", b"-", b"0", b"#"):
        raise ValueError(f"Fill argument not supported: {fill!r}")
    if max(width, precision) > LONGEST_NUMERAL:
        raise ValueError(f"The width and the precision must be at most {LONGEST_NUMERAL}")
    if kind == "O":
        return each(lambda text: text.rjust(width), x)
    if kind == "b":
        return each(lambda flag: b"true" if flag else b"false", x)
    form = b"%" + fill + (b"%d" % width if width > 0 else b"") + (b".%d" % precision if precision >= 0 else b"")
    form += b"d" if kind in "iu" else b"g" if shortest else b"e" if scientific else b"f"
    if kind == "c":
        return each(lambda z: b"(%b,%b)" % (form % z.real, form % z.imag), x)
    spaced = form.replace(b"%0", b"%")  # Only digits are padded with zeros.
    return each(lambda number: (form if math.isfinite(number) else spaced) % number, x)


define_text_op(
    "StringToNumber(string_tensor: string) -> output: out_type; "
    "out_type: float32 | float64 | index | uint32 | uint64 = float32",
    _to_number,
)
define_text_op(
    "AsString(input: T) -> output: string; T: numeric | bool | string; precision: int = -1; "
    "scientific: bool = False; shortest: bool = False; width: int = -1; fill: string = ''",
    _as_string,
)

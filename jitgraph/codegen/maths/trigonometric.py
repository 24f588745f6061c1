"""The sine and the cosine."""

from __future__ import annotations

import math

from jitgraph.codegen.llvm import Value, Variable
from jitgraph.codegen.maths import coefficients, libm
from jitgraph.codegen.maths.floats import nearest_integer, polynomial, subtract_multiple

# Up to here, the number of quarter turns times a piece of pi / 2 is exact.
_REDUCIBLE = {32: 1.5 * 2**12, 64: 1.5 * 2**20}


def _shifted_sine(x: Value, quarter_turns: int, libm_name: str) -> Value:
    bits = x.type.bits
    k, quadrant = nearest_integer(x, 2 / math.pi, quarter_turns)
    r = subtract_multiple(x, k, coefficients.HALF_PI_PIECES[bits])
    square = r * r
    sine = r * polynomial(square, coefficients.SIN[bits])
    cosine = polynomial(square, coefficients.COS[bits])
    unsigned = (quadrant & 1).eq(0).select(sine, cosine)
    sign = (quadrant & 2) << (bits - 2)
    result = Variable((unsigned.bitcast("u") ^ sign).bitcast("f"))
    huge = abs(x) > _REDUCIBLE[bits]
    with x.fn.when(huge.any(), rare=True):
        result.value = huge.select(libm.call(libm_name, x), result.value)
    return result.value


def sin(x: Value) -> Value:
    return _shifted_sine(x, 0, "sin")


def cos(x: Value) -> Value:
    return _shifted_sine(x, 1, "cos")

"""Elementwise arithmetic on two or more tensors."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.tensor import Tensor
from jitgraph.ir.builder import Builder
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.broadcasting import broadcast_sizes, broadcastable_shapes, check_broadcast, unbroadcast
from jitgraph.ops.record import Rule, Sizes, define, no_gradient, same_shape
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import shape_text
from jitgraph.ops.unary import holomorphic, real_only

Values = Callable[[Draw, tuple[int, ...]], np.ndarray]

_ADDABLE = "inexact|index|int8|int16|uint8"
_ARITHMETIC = f"{_ADDABLE}|uint16"
_DIVISIBLE = "floating|index|int8|int16|uint8|uint16"
_ZERO_DIVISOR = "Integer division by zero"
_NEGATIVE_POWER = "Integers to negative integer powers are not allowed"


def between(low: float, high: float) -> Values:
    """Draws an operand from a range."""
    return lambda draw, shape: draw.array(shape, low, high)


def _nonzero(draw: Draw, shape: tuple[int, ...]) -> np.ndarray:
    signs = (1,) if draw.dtype.kind == "u" else (1, -1)
    return np.asarray(draw.array(shape, 0.5, 4) * draw.rng.choice(signs, shape), draw.dtype)


_ANY = between(-9, 9)


def define_binary(
    declaration: str,
    reference: Rule,
    lower: Prim | Rule,
    gradient: Rule | None = no_gradient,
    left: Values = _ANY,
    right: Values = _ANY,
) -> None:
    """Defines an op that broadcasts its two operands. `left` and `right` draw them for the tests."""

    def checked(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        check_broadcast(x.shape, y.shape)
        return reference(x, y)

    def sample(draw: Draw) -> Sample:
        shapes = broadcastable_shapes(draw)
        return Sample(left(draw, shapes[0]), right(draw, shapes[1]))

    define(
        declaration,
        shape=lambda x, y: broadcast_sizes(x.shape.sizes, y.shape.sizes),
        reference=checked,
        lower=(lambda b, x, y: b.apply(lower, x, y)) if isinstance(lower, Prim) else lower,
        gradient=gradient,
        sample=sample,
    )


def _binary(name: str, types: str, *rules: Any, **values: Values) -> None:
    define_binary(f"{name}(x: T, y: T) -> z: T; T: {types}", *rules, **values)


def _summed_back(backward: Rule) -> Rule:
    """Makes a gradient of `backward(grad, x, y, z)`, whose two results have the shape of `z`."""

    @holomorphic
    def gradient(op: Operation, grad: Tensor) -> list[Tensor]:
        x, y = op.inputs
        for_x, for_y = backward(grad, x, y, op.outputs[0])
        return [unbroadcast(for_x, x, y), unbroadcast(for_y, y, x)]

    return gradient


def _refuse(b: Builder, bad: Node, result: Node, message: str) -> Node:
    """`result`, unless one of its elements was computed from an operand that is `bad`."""
    b.check(~b.reduce(Prim.OR, bad, range(bad.ndim)) | b.dim(result.size).eq(0), lambda: message)
    return result


# Sums and products.


def _add(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.asarray(x + y, x.dtype)  # The sum of two scalar strings is not an array.


def _squared_difference(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (x - y) * np.conj(x - y)


def _squared_difference_backward(grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    for_x = 2 * grad * (x - y)
    return for_x, -for_x


_add_gradient = _summed_back(lambda grad, x, y, z: (grad, grad))
_binary("Add", f"{_ADDABLE}|string", _add, Prim.ADD, _add_gradient)
_binary("AddV2", _ADDABLE, np.add, Prim.ADD, _add_gradient)
_binary("Sub", _ARITHMETIC, np.subtract, Prim.SUB, _summed_back(lambda grad, x, y, z: (grad, -grad)))
_binary("Mul", _ARITHMETIC, np.multiply, Prim.MUL, _summed_back(lambda grad, x, y, z: (grad * y, grad * x)))
_binary(
    "SquaredDifference",
    "inexact|index",
    _squared_difference,
    lambda b, x, y: (difference := x - y) * difference,
    real_only(_summed_back(_squared_difference_backward)),
)


# Divisions.


def _division(name: str, types: str, reference: Rule, lower: Rule, gradient: Rule | None) -> None:
    def checked(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if y.dtype.kind in "iu" and x.size and not y.all():
            raise ValueError(_ZERO_DIVISOR)
        return reference(x, y)

    def lower_checked(b: Builder, x: Node, y: Node) -> Node:
        result = lower(b, x, y)
        return result if y.dtype.kind == "f" else _refuse(b, y.eq(0), result, _ZERO_DIVISOR)

    _binary(name, types, checked, lower_checked, gradient, right=_nonzero)


def divide(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Division as in C: integers round towards zero."""
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def _floor_divide(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.floor(x / y) if x.dtype.kind == "f" else x // y


def _lower_floor_divide(b: Builder, x: Node, y: Node) -> Node:
    return b.apply(Prim.FLOOR, x / y) if x.dtype.kind == "f" else b.apply(Prim.FLOORDIV, x, y)


def _floor_mod(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    rest = np.fmod(x, y)
    return np.where(rest == 0, rest, np.mod(x, y))  # A zero keeps the dividend's sign.


def _lower_floor_mod(b: Builder, x: Node, y: Node) -> Node:
    if x.dtype.kind != "f":
        return b.apply(Prim.MOD, x, y)
    rest = b.apply(Prim.REM, x, y)
    return b.select(rest.ne(0) & ((rest < 0) ^ (y < 0)), rest + y, rest)


_quotient_gradient = _summed_back(lambda grad, x, y, z: (grad / y, -grad * (z / y)))
_floor_mod_gradient = _summed_back(lambda grad, x, y, z: (grad, -grad * (x // y)))
_division("RealDiv", "inexact", divide, lambda b, x, y: x / y, _quotient_gradient)
_division("Div", _ARITHMETIC, divide, lambda b, x, y: x / y, _quotient_gradient)
_division("TruncateDiv", _ARITHMETIC, divide, lambda b, x, y: x / y, no_gradient)
_division("FloorDiv", _DIVISIBLE, _floor_divide, _lower_floor_divide, no_gradient)
_division("FloorMod", "floating|index", _floor_mod, _lower_floor_mod, _floor_mod_gradient)
_division("TruncateMod", "floating|index", np.fmod, lambda b, x, y: b.apply(Prim.REM, x, y), None)
_division("Mod", "floating|index", np.fmod, lambda b, x, y: b.apply(Prim.REM, x, y), None)


# Ops in which a zero wins over infinity and NaN.


def _is_nonzero(x: Tensor) -> Tensor:
    return raw.Cast(raw.NotEqual(x, 0), DstT=x.dtype)


_binary(
    "DivNoNan",
    "inexact",
    lambda x, y: np.where(y == 0, 0, x / y),
    lambda b, x, y: b.select(y.eq(0), 0, x / y),
    _summed_back(lambda grad, x, y, z: (raw.DivNoNan(grad, y), -grad * raw.DivNoNan(z, y))),
    right=_nonzero,
)
_binary(
    "MulNoNan",
    "inexact",
    lambda x, y: np.where(y == 0, 0, x * y),
    lambda b, x, y: b.select(y.eq(0), 0, x * y),
    _summed_back(lambda grad, x, y, z: (raw.MulNoNan(grad, y), raw.MulNoNan(x, grad))),
)
_binary(
    "Xlogy",
    "inexact",
    lambda x, y: np.where(x == 0, 0, x * np.log(y)),
    lambda b, x, y: b.select(x.eq(0), 0, x * b.apply(Prim.LOG, y)),
    _summed_back(lambda grad, x, y, z: (grad * raw.Xlogy(_is_nonzero(x), y), grad * raw.Xdivy(x, y))),
    right=between(0.3, 4),
)
_binary(
    "Xdivy",
    "inexact",
    lambda x, y: np.where(x == 0, 0, x / y),
    lambda b, x, y: b.select(x.eq(0), 0, x / y),
    _summed_back(lambda grad, x, y, z: (grad * raw.Xdivy(_is_nonzero(x), y), -grad * raw.Xdivy(x, y * y))),
    right=_nonzero,
)


# Powers and angles.


def _power(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "i" and x.size and (y < 0).any():
        raise ValueError(_NEGATIVE_POWER)
    # NumPy takes a square root for a scalar exponent of 0.5, which differs at -inf and -0.
    return np.power(x, np.broadcast_to(y, np.broadcast_shapes(x.shape, y.shape)).copy())


def _lower_power(b: Builder, x: Node, y: Node) -> Node:
    if x.dtype.kind == "f":
        return b.apply(Prim.POW, x, y)
    largest = y.attr.max(initial=0) if y.prim is Prim.CONSTANT else np.iinfo(y.dtype).max
    result = b.full(b.broadcast_shapes(x.shape, y.shape), 1, x.dtype)
    for bit in range(int(largest).bit_length()):
        result = b.select((y & (1 << bit)).ne(0), result * x, result)
        x = x * x
    return _refuse(b, y < 0, result, _NEGATIVE_POWER)


def _power_backward(grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    log = raw.Log(raw.SelectV2(x > 0, x, 1))  # Where there is no real logarithm, the exponent gets no gradient.
    return grad * y * x ** (y - 1), grad * z * log


def _angle_backward(grad: Tensor, y: Tensor, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    scaled = grad / (x * x + y * y)
    return scaled * x, -scaled * y


def _exponents(draw: Draw, shape: tuple[int, ...]) -> np.ndarray:
    return draw.array(shape, 0, 9) if draw.dtype.kind == "i" else draw.array(shape)


_binary(
    "Pow",
    "inexact|index",
    _power,
    _lower_power,
    real_only(_summed_back(_power_backward)),
    left=between(0.5, 3),
    right=_exponents,
)
define_binary("Atan2(y: T, x: T) -> z: T; T: floating", np.arctan2, Prim.ATAN2, _summed_back(_angle_backward), _nonzero)


# Extremes.


def _maximum(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(x < y, y, x)


def _minimum(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(y < x, y, x)


def _route(grad: Tensor, to_first: Tensor) -> tuple[Tensor, Tensor]:
    zeros = raw.ZerosLike(grad)
    return raw.Select(to_first, grad, zeros), raw.Select(to_first, zeros, grad)


def _clip(t: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    if not {low.shape, high.shape} <= {(), t.shape}:
        raise ValueError("clip_value_min and clip_value_max must be either of the same shape as input, or a scalar")
    return _maximum(_minimum(t, high), low)


def _lower_clip(b: Builder, t: Node, low: Node, high: Node) -> Node:
    low, high = (b.conform(bound, t.shape) if bound.ndim else bound for bound in (low, high))
    return b.apply(Prim.MAX, b.apply(Prim.MIN, t, high), low)


def _clip_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    t, low, high = op.inputs
    for_low, rest = _route(grad, t < low)
    for_high, for_t = _route(rest, t > high)
    return [for_t, unbroadcast(for_low, low), unbroadcast(for_high, high)]


def _clip_sample(draw: Draw) -> Sample:
    t = draw.array(None, 0, 9)
    return Sample(t, draw.array(draw.choice([(), t.shape]), 1, 4), draw.array(draw.choice([(), t.shape]), 5, 8))


_binary("Maximum", "floating|index", _maximum, Prim.MAX, _summed_back(lambda grad, x, y, z: _route(grad, x >= y)))
_binary("Minimum", "floating|index", _minimum, Prim.MIN, _summed_back(lambda grad, x, y, z: _route(grad, x <= y)))
define(
    "ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> output: T; T: real",
    shape=same_shape,
    reference=_clip,
    lower=_lower_clip,
    gradient=_clip_gradient,
    sample=_clip_sample,
)


# Sums of many.


def _common_shape(terms: list[Tensor]) -> Sizes:
    return functools.reduce(TensorShape.merge_with, (term.shape for term in terms)).sizes


def _add_all(terms: list[np.ndarray]) -> np.ndarray:
    for k, term in enumerate(terms):
        if term.shape != terms[0].shape:
            shapes = f"Input 0: {shape_text(terms[0].shape)} != input {k}: {shape_text(term.shape)}"
            raise ValueError(f"Inputs must have the same size and shape. {shapes}")
    return functools.reduce(np.add, terms)


def _terms(draw: Draw) -> list[np.ndarray]:
    shape = draw.shape()
    return [draw.array(shape) for _ in range(draw.integer(1, 5))]


_define_sum = functools.partial(
    define,
    reference=_add_all,
    lower=lambda b, terms: functools.reduce(operator.add, (b.conform(term, terms[0].shape) for term in terms)),
    gradient=lambda op, grad: [grad] * len(op.inputs),
)
_define_sum(
    "AddN(inputs: N*T) -> sum: T; N: int; T: numeric",
    shape=_common_shape,
    sample=lambda draw: Sample(_terms(draw)),
)
_define_sum(
    "AccumulateNV2(inputs: N*T) -> sum: T; N: int; T: numeric; shape: shape",
    shape=lambda terms, *, shape: shape.merge_with(_common_shape(terms)).sizes,
    sample=lambda draw: Sample(terms := _terms(draw), shape=terms[0].shape),
)

"""Ops that make a tensor from a few numbers: one value repeated, or evenly spaced values."""

import math

import numpy as np

from jitgraph.graph.operation import Operation
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.dims import Dim
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import INDEX, Node
from jitgraph.ops import raw
from jitgraph.ops.record import Sizes, define, no_gradient, same_shape
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import check_rank, described_shape, insist, lowered_shape, zeros_of
from jitgraph.ops.static import constant_shape, known_elements, known_scalar, known_value


def _fill_shape(shape: Tensor, value: Tensor) -> Sizes:
    check_rank(0, value)
    if any(size is not None and size < 0 for size in known_elements(shape) or ()):
        raise ValueError("Fill dimensions must be >= 0")
    return constant_shape(shape)


def _fill(shape: np.ndarray, value: np.ndarray) -> np.ndarray:
    check_rank(0, value)
    return np.full(described_shape(shape), value)


def _lower_fill(b: Builder, shape: Node, value: Node) -> Node:
    return b.broadcast_to(b.conform(value, ()), lowered_shape(b, shape))


def _fill_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    return [None, raw.Sum(grad, raw.Range(0, raw.Rank(grad), 1))]


define(
    "Fill(dims: index_type, value: T) -> output: T; T: type; index_type: index = int32",
    shape=_fill_shape,
    reference=_fill,
    lower=_lower_fill,
    gradient=_fill_gradient,
    sample=lambda draw: Sample(np.array(draw.shape(), np.int32), draw.array(())),
)
define(
    "ZerosLike(x: T) -> y: T; T: type",
    shape=same_shape,
    reference=lambda x: zeros_of(x.shape, x.dtype),
    lower=lambda b, x: b.full(x.shape, 0, x.dtype),
    gradient=no_gradient,
    sample=lambda draw: Sample(draw.array()),
)
define(
    "OnesLike(x: T) -> y: T; T: inexact | int8 | int16 | int32 | int64 | uint8 | uint16 | bool",
    shape=same_shape,
    reference=lambda x: np.ones(x.shape, x.dtype),
    lower=lambda b, x: b.full(x.shape, 1, x.dtype),
    gradient=no_gradient,
    sample=lambda draw: Sample(draw.array()),
)


def _range_problem(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> str:
    """Why these numbers make no range; empty if they make one."""
    if delta == 0:
        return "Requires delta != 0"
    if delta > 0 and not start <= limit:
        return f"Requires start <= limit when delta > 0: {start}/{limit}"
    if delta < 0 and not start >= limit:
        return f"Requires start >= limit when delta < 0: {start}/{limit}"
    with np.errstate(all="ignore"):
        return "" if np.isfinite((limit - start) / delta) else "Requires a finite number of elements"


def _range_count(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> int:
    check_rank(0, start, limit, delta)
    if problem := _range_problem(start, limit, delta):
        raise ValueError(problem)
    if start.dtype.kind == "f":
        return math.ceil((limit - start) / delta)
    return len(range(int(start), int(limit), int(delta)))


def _range_shape(*operands: Tensor) -> Sizes:
    check_rank(0, *operands)
    values = [value for value in map(known_value, operands) if value is not None]
    return (_range_count(*values) if len(values) == len(operands) else None,)


def _range(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> np.ndarray:
    # TensorFlow adds the steps up one by one, and the rounding errors with them.
    steps = np.full(_range_count(start, limit, delta), delta)
    steps[:1] = start
    return np.cumsum(steps, dtype=steps.dtype)


def _lower_range(b: Builder, start: Node, limit: Node, delta: Node) -> Node:
    insist(start.ndim == limit.ndim == delta.ndim == 0, "a range is described by scalars")
    count = (_float_count if start.dtype.kind == "f" else _integer_count)(b, start, limit, delta)
    return b.iota((count,), 0, start.dtype) * delta + start


def _integer_count(b: Builder, start: Node, limit: Node, delta: Node) -> Dim:
    (first,), (last,), (step,) = map(b.sizes, (start, limit, delta))
    stride = b.facts.maximum(step, -step)
    b.require(stride - 1, "the step of a range must not be zero")
    distance = (last - first) * dims.floordiv(step, stride)
    b.require(distance, "a range must step towards its limit")
    return dims.ceildiv(distance, stride)


def _float_count(b: Builder, start: Node, limit: Node, delta: Node) -> Dim:
    steps = (limit - start) / delta
    b.check((steps >= 0) & (steps < math.inf), _range_problem, start, limit, delta)
    (count,) = b.sizes(b.cast(b.apply(Prim.CEIL, steps), INDEX))
    b.require(count, "a range is too long")
    return count


def _range_sample(draw: Draw) -> Sample:
    start, delta = draw.integer(-5, 5), draw.choice((1, 2, 3, -1, -2))
    limit = start + draw.integer(0, 40) * np.sign(delta)
    scale = 0.25 if draw.dtype.kind == "f" else 1
    return Sample(*(np.array(number * scale, draw.dtype) for number in (start, limit, delta)))


define(
    "Range(start: Tidx, limit: Tidx, delta: Tidx) -> output: Tidx; Tidx: float32 | float64 | index = int32",
    shape=_range_shape,
    reference=_range,
    lower=_lower_range,
    gradient=no_gradient,
    sample=_range_sample,
)


def _check_points(count: int | None) -> None:
    if count is not None and count <= 0:
        raise ValueError(f"Requires num > 0: {count}")


def _linspace_shape(start: Tensor, stop: Tensor, num: Tensor) -> Sizes:
    check_rank(0, start, stop, num)
    _check_points(count := known_scalar(num))
    return (count,)


def _linspace(start: np.ndarray, stop: np.ndarray, num: np.ndarray) -> np.ndarray:
    check_rank(0, start, stop, num)
    _check_points(count := int(num))
    points = start + (stop - start) / (count - 1) * np.arange(count, dtype=start.dtype)
    points[-1] = stop
    points[0] = start
    return points


def _lower_linspace(b: Builder, start: Node, stop: Node, num: Node) -> Node:
    insist(start.ndim == stop.ndim == num.ndim == 0, "evenly spaced points are described by scalars")
    (count,) = b.sizes(num)
    b.require(count - 1, "there must be at least one point")
    position, last = b.iota((count,)), b.dim(count - 1)
    points = start + (stop - start) / b.cast(last, start.dtype) * b.cast(position, start.dtype)
    return b.select(position.eq(0), start, b.select(position.eq(last), stop, points))


define(
    "LinSpace(start: T, stop: T, num: Tidx) -> output: T; T: float32 | float64; Tidx: index = int32",
    shape=_linspace_shape,
    reference=_linspace,
    lower=_lower_linspace,
    gradient=no_gradient,
    sample=lambda draw: Sample(draw.array(()), draw.array(()), np.array(draw.choice((1, 2, 5, 37)), np.int32)),
)

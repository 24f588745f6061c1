"""Ops that combine the elements along some axes."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from jitgraph.graph import dtypes
from jitgraph.graph.dtypes import DType
from jitgraph.graph.operation import Operation
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.tensor import Tensor
from jitgraph.ir import dims
from jitgraph.ir.builder import Builder
from jitgraph.ir.facts import InvalidOperands
from jitgraph.ir.primitives import Prim
from jitgraph.ir.program import Node
from jitgraph.ops import raw
from jitgraph.ops.binary import divide
from jitgraph.ops.broadcasting import shape_of
from jitgraph.ops.record import Rule, Sizes, define, no_gradient
from jitgraph.ops.samples import Draw, Sample
from jitgraph.ops.sizes import shape_text
from jitgraph.ops.static import constant_value, known_value
from jitgraph.ops.unary import real_only

Axes = tuple[int, ...]


def _distinct_axes(axes: Iterable[int], rank: int) -> Axes:
    """The axes counted from the front, in order, each once."""
    distinct = set()
    for axis in axes:
        if not -rank <= axis < rank:
            raise ValueError(f"Invalid reduction dimension {axis} for input with {rank} dimensions")
        distinct.add(int(axis) % rank)
    return tuple(sorted(distinct))


def _static_axes(x: Tensor, value: np.ndarray | None) -> Axes | None:
    return None if value is None or x.shape.rank is None else _distinct_axes(np.ravel(value), x.shape.rank)


def _reduced_shape(x: Tensor, axes: Tensor, *, keep_dims: bool) -> Sizes:
    if (axes.shape.rank or 0) > 1:
        raise ValueError(f"Shape must be at most rank 1 but is rank {axes.shape.rank}")
    sizes, reduced = x.shape.sizes, _static_axes(x, known_value(axes))
    if sizes is None:
        return None
    if reduced is None:
        return (None,) * len(sizes) if keep_dims else None
    if keep_dims:
        return tuple(1 if axis in reduced else size for axis, size in enumerate(sizes))
    return tuple(size for axis, size in enumerate(sizes) if axis not in reduced)


def _some_axes(draw: Draw, rank: int) -> np.ndarray:
    axes = [axis - rank * draw.flag() for axis in draw.rng.permutation(rank) if draw.integer(0, 2)]
    return np.array(axes[0] if len(axes) == 1 and draw.flag() else axes, draw.choice([np.int32, np.int64]))


def _reduction(
    name: str,
    types: str | None,
    combine: Rule,
    lower: Prim | Rule,
    gradient: Rule = no_gradient,
    values: Rule = Draw.array,
) -> None:
    """`combine` and `lower` take the operand, its distinct axes and `keepdims`. No `types` means bool alone."""

    def reference(x: np.ndarray, axes: np.ndarray, *, keep_dims: bool) -> np.ndarray:
        return combine(x, _distinct_axes(axes.flat, x.ndim), keepdims=keep_dims)

    def lowering(b: Builder, x: Node, axes: Node, *, keep_dims: bool) -> Node:
        distinct = sorted({b.axis(axis, x.ndim) for axis in b.ints(axes)})
        return b.reduce(lower, x, distinct, keep_dims) if isinstance(lower, Prim) else lower(b, x, distinct, keep_dims)

    element, type_attr = ("T", f"T: {types}; ") if types else ("bool", "")
    define(
        f"{name}(input: {element}, reduction_indices: Tidx) -> output: {element}; "
        f"keep_dims: bool = False; {type_attr}Tidx: index = int32",
        shape=_reduced_shape,
        reference=reference,
        lower=lowering,
        gradient=gradient,
        sample=lambda draw: Sample(x := values(draw), _some_axes(draw, x.ndim), keep_dims=draw.flag()),
    )


# Values.


def _sum(x: np.ndarray, axes: Axes, keepdims: bool) -> np.ndarray:
    """Floats add up in double precision, so that long sums do not drift. Integers wrap around."""
    accumulator = x.dtype if x.dtype.kind in "iu" else np.promote_types(x.dtype, np.float64)
    return np.sum(x, axes, accumulator, keepdims=keepdims)


def _mean(x: np.ndarray, axes: Axes, keepdims: bool) -> np.ndarray:
    total, count = _sum(x, axes, keepdims), math.prod(x.shape[axis] for axis in axes)
    if x.dtype.kind not in "iu":
        return total / count
    wide = _wide(x.dtype)
    return divide(total.astype(wide), np.array(max(count, 1), wide))


def _lower_mean(b: Builder, x: Node, axes: Axes, keepdims: bool) -> Node:
    total, count = b.reduce(Prim.ADD, x, axes, keepdims), dims.product(x.shape[axis] for axis in axes)
    wide = _wide(x.dtype)
    return b.cast(b.cast(total, wide) / b.dim(count, wide), x.dtype)


def _wide(dtype: np.dtype) -> np.dtype:
    """A type that holds both the values of `dtype` and their number."""
    return np.dtype(f"{dtype.kind}8") if dtype.kind in "iu" else dtype


def _product(x: np.ndarray, axes: Axes, keepdims: bool) -> np.ndarray:
    return np.prod(x, axes, x.dtype, keepdims=keepdims)


def _finite_range(dtype: np.dtype) -> Any:
    return np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)


def _max(x: np.ndarray, axes: Axes, keepdims: bool) -> np.ndarray:
    return np.max(x, axes, keepdims=keepdims, initial=-np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)


def _min(x: np.ndarray, axes: Axes, keepdims: bool) -> np.ndarray:
    return np.min(x, axes, keepdims=keepdims, initial=np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max)


# Gradients.


def _aligned(op: Operation, reduced: Tensor) -> Tensor:
    """A tensor of the result's shape, given the axes that it needs to broadcast against the operand."""
    x, axes = op.inputs
    if op.attrs["keep_dims"] or op.outputs[0].shape.rank == 0:
        return reduced
    known = _static_axes(x, constant_value(axes))
    if known is None:  # Compiled code never computes this sum, since only its shape is used.
        return raw.Reshape(reduced, raw.Shape(raw.Sum(x, axes, keep_dims=True)))
    if known != tuple(range(len(known))):
        for axis in known:
            reduced = raw.ExpandDims(reduced, axis)
    return reduced


def _sum_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x = op.inputs[0]
    spread = raw.BroadcastTo(_aligned(op, grad), shape_of(x))
    spread.set_shape(x.shape)
    return [spread, None]


def _mean_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x, axes = op.inputs
    known = _static_axes(x, constant_value(axes))
    count = None if known is None else TensorShape([x.shape[axis] for axis in known]).num_elements()
    if count is not None:
        return _sum_gradient(op, grad / max(count, 1))
    before, after = (raw.Cast(raw.Size(t, out_type=dtypes.int64), DstT=dtypes.float64) for t in (x, op.outputs[0]))
    return _sum_gradient(op, grad / raw.Cast(raw.Maximum(before, 1) / after, DstT=grad.dtype))


def _others(x: Tensor, axis: Any) -> Tensor:
    """The product of the other elements along an axis: those before, times those after. Nothing is divided."""
    return raw.Cumprod(x, axis, exclusive=True) * raw.Cumprod(x, axis, exclusive=True, reverse=True)


@real_only
def _product_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x, axes = op.inputs
    grad, count = _aligned(op, grad), axes.shape.num_elements()
    if count is not None:
        for axis in raw.Unpack(raw.Reshape(axes, [count]), num=count) if count else ():
            grad, x = grad * _others(x, axis), raw.Prod(x, axis, keep_dims=True)
        return [grad, None]
    if op.outputs[0].shape.rank == 0:
        return [grad * raw.Reshape(_others(raw.Reshape(x, [-1]), 0), raw.Shape(x)), None]
    # Sorting the axes by their sizes in the result moves the reduced ones to the back, where they merge into one.
    kept = raw.Shape(raw.Sum(x, axes, keep_dims=True))
    order = raw.TopKV2(kept, raw.Rank(x))[1]
    moved, rows = raw.Transpose(x, order), raw.Prod(kept, 0)
    others = _others(raw.Reshape(moved, [rows, raw.Size(x) // raw.Maximum(rows, 1)]), 1)
    return [grad * raw.Transpose(raw.Reshape(others, raw.Shape(moved)), raw.InvertPermutation(order)), None]


def _extreme_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    """Tied elements share the gradient."""
    x, axes = op.inputs
    chosen = raw.Cast(raw.Equal(x, _aligned(op, op.outputs[0])), DstT=grad.dtype)
    return [chosen / raw.Sum(chosen, axes, keep_dims=True) * _aligned(op, grad), None]


def _factors(draw: Draw) -> np.ndarray:
    x = draw.array(None, 0.7, 1.3) if draw.dtype.kind == "f" else draw.array(None, -2, 3)
    if x.size and draw.flag():
        x.flat[draw.integer(0, x.size - 1)] = 0
    return x


def _mostly(flag: bool) -> Rule:
    return lambda draw: np.asarray((draw.rng.random(draw.shape()) < 0.8) == flag)


_reduction("Sum", "numeric", _sum, Prim.ADD, _sum_gradient)
_reduction("Mean", "numeric", _mean, _lower_mean, _mean_gradient)
_reduction("Prod", "numeric", _product, Prim.MUL, _product_gradient, _factors)
_reduction("Max", "real", _max, Prim.MAX, _extreme_gradient)
_reduction("Min", "real", _min, Prim.MIN, _extreme_gradient)
_reduction("All", None, np.all, Prim.AND, values=_mostly(True))
_reduction("Any", None, np.any, Prim.OR, values=_mostly(False))
define(
    "L2Loss(t: T) -> output: T; T: floating",
    shape=lambda t: (),
    reference=lambda t: np.square(t, dtype=np.float64).sum() / 2,
    lower=lambda b, t: b.reduce(Prim.ADD, t * t, range(t.ndim)) * 0.5,
    gradient=lambda op, grad: op.inputs[0] * grad,
    sample=lambda draw: Sample(draw.array()),
)


# Positions of extremes.


def _position_shape(x: Tensor, dimension: Tensor) -> Sizes:
    if dimension.shape.rank:
        raise ValueError(f"Shape must be rank 0 but is rank {dimension.shape.rank}")
    sizes, axis = x.shape.sizes, known_value(dimension)
    if sizes is None:
        return None
    rank = len(sizes)
    if rank <= 1 or axis is None:
        return (None,) * (rank - 1)
    if not -rank <= axis < rank:
        raise ValueError(f"Dimension ({axis}) must be in the range [{-rank}, {rank})")
    return tuple(size for k, size in enumerate(sizes) if k != axis % rank)


def _position_sample(draw: Draw) -> Sample:
    shape = draw.shape(least_rank=1, empty=False)
    axis = draw.integer(-len(shape), len(shape) - 1)
    x = draw.rng.random(shape).argsort(axis).astype(draw.dtype)  # No ties: TensorFlow's kernels disagree on them.
    return Sample(x, np.array(axis, np.int32), output_type=draw.choice([dtypes.int32, dtypes.int64]))


def _position(name: str, extreme: Prim, find: Rule, better: Rule) -> None:
    """The first position of the best value. A NaN counts as the worst finite value, as does anything worse."""

    def worst(dtype: np.dtype) -> Any:
        return _finite_range(dtype).min if extreme is Prim.MAX else _finite_range(dtype).max

    def reference(x: np.ndarray, dimension: np.ndarray) -> np.ndarray:
        if dimension.ndim:
            raise ValueError(f"dim must be a scalar, but received tensor of shape: {shape_text(dimension.shape)}")
        axis = int(dimension)
        if not -x.ndim <= axis < x.ndim:
            raise ValueError(f"Expected dimension in the range [{-x.ndim}, {x.ndim}), but got {axis}")
        if not x.shape[axis]:
            raise ValueError(f"Reduction axis {axis} is empty in shape {shape_text(x.shape)}")
        return find(np.where(better(x, worst(x.dtype)), x, worst(x.dtype)), axis)

    def lower(b: Builder, x: Node, dimension: Node, *, output_type: DType) -> Node:
        if dimension.ndim:
            raise InvalidOperands("the axis must be a scalar")
        axis = b.axis(b.ints(dimension)[0], x.ndim)
        last = x.shape[axis] - 1
        b.require(last, "the axis must not be empty")
        x = b.apply(extreme, worst(x.dtype), x)
        is_best = x.eq(b.reduce(extreme, x, [axis], keepdims=True))
        positions = b.select(is_best, b.iota(x.shape, axis, output_type.numpy), b.dim(last, output_type.numpy))
        return b.reduce(Prim.MIN, positions, [axis])

    define(
        f"{name}(input: T, dimension: Tidx) -> output: output_type; T: real; Tidx: index = int32; "
        "output_type: index = int64",
        shape=_position_shape,
        reference=reference,
        lower=lower,
        gradient=no_gradient,
        sample=_position_sample,
    )


_position("ArgMax", Prim.MAX, np.argmax, np.greater)
_position("ArgMin", Prim.MIN, np.argmin, np.less)
